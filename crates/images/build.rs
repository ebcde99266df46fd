//! Compiles the guest program and the keeper as static executables, and lists the files of `stock`.
//! All are carried inside `roost`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    for input in ["../guest", "../keeper", "../sys", "../wire", "../../Cargo.lock", "stock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let (out, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    // The outer build has locked its own folder. This one, beside it, serves every profile.
    let built = out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target folder")?.join("static");
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--locked", "--profile=guest", "-p", "roost-guest", "-p", "roost-keeper"])
        .args(["--target", &target, "--target-dir"])
        .arg(&built)
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static\x1f-Crelocation-model=static")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("the static programs did not compile".into());
    }
    for program in ["roost-guest", "roost-keeper"] {
        fs::copy(built.join(&target).join("guest").join(program), out.join(program))?;
    }
    let stock = Path::new("stock").canonicalize()?;
    Ok(fs::write(out.join("stock.rs"), format!("[{}]", list(&stock, &stock)?))?)
}

/// `("name", include_bytes!("path")),` for each file below `folder`.
fn list(root: &Path, folder: &Path) -> Result<String> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| !path.ends_with("__pycache__") && !path.ends_with(".mypy_cache"));
    paths.sort();
    let entry = |path: &PathBuf| match path.is_dir() {
        true => list(root, path),
        false => Ok(format!("({:?}, include_bytes!({path:?})),", path.strip_prefix(root)?)),
    };
    paths.iter().map(entry).collect()
}
