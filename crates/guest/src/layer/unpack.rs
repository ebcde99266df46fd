//! Laying a tar stream over the files that are there: a layer of an OCI image, or a `COPY`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Component, Path, PathBuf};

use roost_wire::guest::MOUNTS;
use roost_wire::{Context, Error, Result};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use tar::{Archive, Entry, EntryType};

use super::make_folders;

/// What every boot provides, and so no layer does.
const RESERVED: [&str; 8] =
    ["/dev", "/proc", "/sys", "/run", MOUNTS, "/etc/hostname", "/etc/hosts", "/etc/resolv.conf"];

/// Applies a layer as the OCI image specification says, with `root` for the image's root.
pub fn layer(from: impl Read, root: &Path) -> Result<()> {
    let reserved = RESERVED.map(|path| root.join(&path[1..]));
    // Whiteouts hide only what lower layers have, wherever they come in this one.
    let mut laid = HashSet::new();
    each_entry(from, |name, entry| {
        let path = root.join(name);
        let (folder, leaf) = (path.parent().unwrap_or(root), name.file_name().unwrap_or_default().as_bytes());
        if reserved.iter().any(|reserved| path.starts_with(reserved)) {
            return Ok(());
        }
        match leaf.strip_prefix(b".wh.") {
            Some(b".wh..opq") => hide_inside(folder, &laid, &reserved),
            Some(b"" | b"." | b"..") => Err(Error::invalid("it is a whiteout of nothing")),
            Some(hidden) => hide(&folder.join(OsStr::from_bytes(hidden)), &laid, &reserved),
            None => {
                let is_folder = entry.header().entry_type().is_dir();
                // A folder replaces a link, and anything else replaces a folder.
                if path.symlink_metadata().is_ok_and(|old| old.is_dir() != is_folder) {
                    hide(&path, &HashSet::new(), &reserved)?;
                }
                laid.extend(
                    path.ancestors()
                        .map(Path::to_owned)
                        .take_while(|path| !laid.contains(path))
                        .collect::<Vec<_>>(),
                );
                place(entry, &path, |link| Ok(root.join(link)), None, None)
            }
        }
    })
}

fn hide(path: &Path, laid: &HashSet<PathBuf>, reserved: &[PathBuf]) -> Result<()> {
    let Ok(old) = path.symlink_metadata() else { return Ok(()) };
    if reserved.iter().any(|reserved| reserved == path) {
        Ok(())
    } else if laid.contains(path) || reserved.iter().any(|reserved| reserved.starts_with(path)) {
        if old.is_dir() { hide_inside(path, laid, reserved) } else { Ok(()) }
    } else {
        Ok(if old.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?)
    }
}

fn hide_inside(folder: &Path, laid: &HashSet<PathBuf>, reserved: &[PathBuf]) -> Result<()> {
    let inside: Vec<_> = fs::read_dir(folder).into_iter().flatten().collect::<io::Result<_>>()?;
    inside.iter().try_for_each(|entry| hide(&entry.path(), laid, reserved))
}

/// A folder's contents are merged into the target. A file becomes the target, or goes into it.
pub struct Copy {
    /// The entry that is copied. Without one, it is the first.
    pub root: Option<PathBuf>,
    /// What a file is called if it goes into a folder.
    pub name: PathBuf,
    pub target: PathBuf,
    pub is_into_folder: bool,
    /// Without these, the archive's own count.
    pub owner: Option<(u32, u32)>,
    pub mode: Option<u32>,
}

impl Copy {
    pub fn run(self, from: impl Read) -> Result<()> {
        let (mut root, mut is_found) = (self.root.as_deref().map(confined).transpose()?, false);
        each_entry(from, |name, entry| {
            let root = root.get_or_insert_with(|| name.to_owned());
            let Ok(inside) = name.strip_prefix(&root) else { return Ok(()) };
            is_found = true;
            let is_folder = entry.header().entry_type().is_dir();
            let path = match inside.as_os_str().is_empty() {
                true if is_folder => return Ok(make_folders(&self.target, self.owner)?),
                true if self.is_into_folder || self.target.is_dir() => self.target.join(&self.name),
                true => self.target.clone(),
                false => self.target.join(inside),
            };
            // Folders that exist keep their owners and modes, and links to them are followed.
            if is_folder && path.is_dir() {
                return Ok(());
            }
            let linked = |link: &Path| Ok(self.target.join(link.strip_prefix(&root)?));
            place(entry, &path, linked, self.owner, self.mode)
        })?;
        if is_found { Ok(()) } else { Err(Error::invalid("the archive does not hold what is to be copied")) }
    }
}

fn each_entry<R: Read>(from: R, mut work: impl FnMut(&Path, &mut Entry<R>) -> Result<()>) -> Result<()> {
    let mut archive = Archive::new(from);
    for entry in archive.entries()? {
        let mut entry = entry.context("the archive is damaged")?;
        let name = confined(&entry.path()?)?;
        work(&name, &mut entry).context(format_args!("cannot unpack {}", name.display()))?;
    }
    // The sender does not expect the padding to be refused.
    Ok(io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)?)
}

fn confined(name: &Path) -> Result<PathBuf> {
    if name.components().any(|part| part == Component::ParentDir) {
        return Err(Error::invalid(format_args!("{} leads out of the archive", name.display())));
    }
    Ok(name.components().filter(|part| matches!(part, Component::Normal(_))).collect())
}

/// Replaces what is at `path`, and never writes through it. Devices and pipes are left out.
fn place(
    entry: &mut Entry<impl Read>,
    path: &Path,
    linked: impl Fn(&Path) -> Result<PathBuf>,
    owner: Option<(u32, u32)>,
    mode: Option<u32>,
) -> Result<()> {
    let (header, link) = (entry.header().clone(), entry.link_name()?.unwrap_or_default().into_owned());
    let kind = header.entry_type();
    // Nearly always the folder is there and the name is free, and on gVisor each call counts.
    let create = |make: &dyn Fn() -> io::Result<Option<File>>| match make() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            make_folders(path.parent().unwrap_or(path), owner).and_then(|()| make())
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => fs::remove_file(path).and_then(|()| make()),
        made => made,
    };
    let file = match kind {
        EntryType::Directory if path.is_dir() => None,
        EntryType::Directory => create(&|| fs::create_dir(path).map(|()| None))?,
        EntryType::Symlink => create(&|| symlink(&link, path).map(|()| None))?,
        EntryType::Link => {
            let original = linked(&confined(&link)?)?;
            return Ok(create(&|| fs::hard_link(&original, path).map(|()| None)).map(drop)?);
        }
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            create(&|| File::create_new(path).map(Some))?
        }
        _ => return Ok(()),
    };
    if let Some(file) = file {
        let mut file = BufWriter::with_capacity(entry.size().clamp(1, 256 << 10) as usize, file);
        if io::copy(entry, &mut file)? != entry.size() {
            return Err(Error::invalid("the archive was cut short"));
        }
        file.flush()?;
    }
    let own = || (header.uid().unwrap_or(0) as u32, header.gid().unwrap_or(0) as u32);
    let (uid, gid) = owner.unwrap_or_else(own);
    if (uid, gid) != (0, 0) || kind.is_dir() {
        match lchown(path, Some(uid), Some(gid)) {
            // gVisor has no such ids. They come from the machine that packed the files, and mean nothing here.
            Err(_) if owner.is_none() && uid.max(gid) > u16::MAX.into() => {}
            changed => changed?,
        }
    }
    // After the owner, whose change clears the setuid bit.
    if !kind.is_symlink() {
        fs::set_permissions(
            path,
            fs::Permissions::from_mode(mode.map_or_else(|| header.mode(), Ok)? & 0o7777),
        )?;
    }
    let time = Timespec { tv_sec: header.mtime().unwrap_or(0) as i64, tv_nsec: 0 };
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}
