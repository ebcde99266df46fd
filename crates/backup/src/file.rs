//! Writing a backup, and unpacking one.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path};

use roost_wire::{Context, Error, Result};
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::parts::{self, Parts};
use crate::seal::{Header, Opening, Sealing};
use crate::{DATABASE, MEMORY, NODE, NOTES};

const HOME: &str = "home/";
/// The operator's own, which may be links to anywhere.
const SETTINGS: [&str; 2] = ["format", "roost.toml"];
const SKILLS: &str = "skills";
/// The gateway writes here, and is not trusted to name a file for root to read.
const TRAFFIC: &str = "traffic";

/// `served` is what the server sends.
pub fn write(home: &Path, secrets: &Path, served: impl Read, passphrase: &str, to: impl Write) -> Result<()> {
    // The bulk, which is the node's archive, is compressed already.
    let mut out = zstd::Encoder::new(Sealing::new(to, passphrase)?, 1)?;
    parts::write(&format!("{HOME}secrets.json"), File::open(secrets).context(secrets.display())?, &mut out)?;
    for name in SETTINGS.into_iter().filter(|name| home.join(name).exists()) {
        parts::write(&format!("{HOME}{name}"), File::open(home.join(name)).context(name)?, &mut out)?;
    }
    if home.join(SKILLS).is_dir() {
        let mut tar = Vec::new();
        roost_wire::archive::pack(&home.join(SKILLS), &mut tar)?;
        parts::write(SKILLS, &tar[..], &mut out)?;
    }
    write_traffic(home, &mut out).context("cannot read the audit logs")?;
    let mut served = Parts::new(served);
    while let Some(name) = served.advance()? {
        if name != DATABASE && name != NODE && !name.starts_with(MEMORY) && !name.starts_with(NOTES) {
            return Err(Error::failed(format_args!("the server sent a part named {name:?}")));
        }
        parts::write(&name, &mut served, &mut out)?;
    }
    out.write_all(&parts::end(&Ok(())))?;
    out.finish()?.finish()
}

fn write_traffic(home: &Path, out: &mut impl Write) -> Result<()> {
    let Ok(folder) = File::open(home.join(TRAFFIC)) else { return Ok(()) };
    for entry in fs::read_dir(home.join(TRAFFIC))? {
        let (name, flags) = (entry?.file_name(), OFlags::NONBLOCK | OFlags::CLOEXEC);
        let file = match rustix::fs::openat2(&folder, &name, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
        {
            Err(Errno::NOENT | Errno::LOOP) => continue,
            opened => File::from(opened?),
        };
        if file.metadata()?.is_file() {
            parts::write(&format!("{HOME}{TRAFFIC}/{}", name.to_string_lossy()), file, out)?;
        }
    }
    Ok(())
}

/// Where the parts of a backup go.
pub struct Contents<'a> {
    pub home: &'a Path,
    pub dump: &'a Path,
    /// The server's folder.
    pub server: &'a Path,
    pub node: &'a mut dyn FnMut(&mut dyn Read) -> Result<()>,
}

/// `from` is what follows the header. After a failure, what has been written must not be used.
pub fn unpack(header: &Header, from: impl Read, passphrase: &str, into: Contents) -> Result<()> {
    let mut parts = Parts::new(zstd::Decoder::new(Opening::new(from, header, passphrase)?)?);
    while let Some(name) = parts.advance()? {
        match (&*name, name.strip_prefix(HOME), name.strip_prefix(MEMORY)) {
            (DATABASE, ..) => create(into.dump, &mut parts)?,
            (NODE, ..) => (into.node)(&mut parts)?,
            (SKILLS, ..) => roost_wire::archive::unpack(&mut parts, &into.home.join(SKILLS))?,
            (_, Some(path), _) => create(&into.home.join(below(path)?), &mut parts)?,
            (_, _, Some(path)) => create(&into.server.join("bucket").join(below(path)?), &mut parts)?,
            _ if name.starts_with(NOTES) => create(&into.server.join(below(&name)?), &mut parts)?,
            _ => return Err(Error::invalid(format_args!("it has a part named {name:?}"))),
        }
    }
    // Commands read it without root.
    Ok(fs::set_permissions(into.home.join(SETTINGS[0]), PermissionsExt::from_mode(0o644))?)
}

/// No link can be on the way, since only `skills` may hold any.
fn below(path: &str) -> Result<&Path> {
    let (path, is_plain) = (Path::new(path), |part| matches!(part, Component::Normal(_)));
    if path.components().all(is_plain) && !path.starts_with(SKILLS) {
        return Ok(path);
    }
    Err(Error::invalid(format_args!("it names the file {path:?}")))
}

fn create(path: &Path, from: &mut impl Read) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let file = File::options().write(true).create_new(true).mode(0o600).open(path);
    Ok(io::copy(from, &mut file.context(path.display())?).map(drop)?)
}
