//! Compiles the guest program and the keeper as static executables, to be carried inside `roost`.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for input in ["../guest", "../keeper", "../sys", "../wire", "../../Cargo.lock"] {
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
    Ok(())
}
