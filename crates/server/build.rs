//! Builds the web app, and lists its files for `src/http/web.rs`. With `ROOST_WEB=FOLDER`, that
//! folder is taken as the built app, and Node.js is not needed.

use std::fmt::Write as _;
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    println!("cargo::rerun-if-env-changed=ROOST_WEB");
    let (out, project) = (PathBuf::from(env::var("OUT_DIR")?), Path::new("../..").canonicalize()?);
    let built = match env::var_os("ROOST_WEB").filter(|folder| !folder.is_empty()) {
        Some(folder) => {
            watch(&project.join(&folder));
            project.join(folder)
        }
        None => build(&project.join("web"), out.join("web"))?,
    };
    let mut list = String::new();
    for (number, file) in files_below(&built)?.into_iter().enumerate() {
        let (bytes, mut hasher) = (fs::read(&file)?, DefaultHasher::new());
        hasher.write(&bytes);
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(&bytes)?;
        let (packed, kept) = (encoder.finish()?, out.join(format!("{number}.gz")));
        let gzipped = match packed.len() < bytes.len() * 9 / 10 {
            true => fs::write(&kept, packed).map(|()| format!("Some(include_bytes!({kept:?}))"))?,
            false => "None".into(),
        };
        let (path, media_type) = (Path::new("/").join(file.strip_prefix(&built)?), media_type(&file));
        writeln!(
            list,
            "File {{ path: {path:?}, media_type: {media_type:?}, etag: \"{:016x}\", \
             bytes: include_bytes!({file:?}), gzipped: {gzipped} }},",
            hasher.finish()
        )?;
    }
    Ok(fs::write(out.join("web.rs"), format!("[{list}]"))?)
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn build(web: &Path, built: PathBuf) -> Result<PathBuf> {
    if built.exists() {
        fs::remove_dir_all(&built)?;
    }
    // Not the folder as a whole, since building writes to it.
    for entry in fs::read_dir(web)? {
        let name = entry?.file_name();
        if !["node_modules", "dist", "tests"].iter().any(|other| name == *other)
            && !name.as_encoded_bytes().starts_with(b".")
        {
            watch(&web.join(name));
        }
    }
    let modified = |name| web.join(name).metadata().and_then(|file| file.modified()).ok();
    if modified("node_modules/.package-lock.json") < modified("package-lock.json") {
        run(npm(web).args(["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"]))?;
    }
    run(npm(web).args(["run", "build", "--", "--outDir"]).arg(&built))?;
    Ok(built)
}

fn npm(folder: &Path) -> Command {
    let mut npm = Command::new("npm");
    // Cargo takes stdout as orders.
    npm.current_dir(folder).stdout(std::io::stderr());
    npm
}

fn run(npm: &mut Command) -> Result {
    let status =
        npm.status().map_err(|error| format!("cannot run npm, which scripts/setup installs: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{npm:?} failed").into()) }
}

fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))? {
        let path = entry?.path();
        if path.is_dir() { files.extend(files_below(&path)?) } else { files.push(path) }
    }
    files.sort();
    Ok(files)
}

fn media_type(file: &Path) -> &'static str {
    match file.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
        "html" => "text/html; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "txt" => "text/plain; charset=utf-8",
        "json" => "application/json",
        "webmanifest" => "application/manifest+json",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "ico" => "image/x-icon",
        "woff2" => "font/woff2",
        _ => "application/octet-stream",
    }
}
