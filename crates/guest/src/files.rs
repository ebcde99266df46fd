//! File transfers. Each runs as an ordinary command, so it has exactly its user's rights.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use roost_wire::guest::{FileKind, Folder, FolderEntry};
use roost_wire::{Context, Error, Result, archive};

const BUFFER: usize = 256 << 10;
const MAX_LISTED: usize = 2000;

pub fn run(args: &[&str]) -> Result<()> {
    // The standard handles would look for line ends.
    let mut input = BufReader::with_capacity(BUFFER, File::from(io::stdin().as_fd().try_clone_to_owned()?));
    let mut output = BufWriter::with_capacity(BUFFER, File::from(io::stdout().as_fd().try_clone_to_owned()?));
    match *args {
        ["pack", path] => archive::pack(Path::new(path), output),
        ["unpack", path, name] => archive::unpack(input, &archive::target(Path::new(path), Path::new(name))),
        ["list", path] => {
            serde_json::to_writer(&mut output, &list(path).context(format_args!("cannot list {path}"))?)?;
            Ok(output.flush()?)
        }
        ["read", path] => {
            let copied = File::open(path).and_then(|file| copy(file, &mut output));
            copied.context(format_args!("cannot read {path}"))
        }
        ["write", path, end] => archive::replace(Path::new(path), None, |file| {
            // An input that merely stops may have been cut, so the host follows a whole one with `end`.
            copy(&mut input, file)?;
            let (length, mut last) =
                (file.stream_position()?.saturating_sub(end.len() as u64), end.as_bytes().to_vec());
            if file.read_exact_at(&mut last, length).is_err() || last != end.as_bytes() {
                return Err(Error::failed("the upload was cut short"));
            }
            Ok(file.set_len(length)?)
        }),
        _ => Err(Error::invalid("usage: files pack|list|read PATH | unpack PATH NAME | write PATH END")),
    }
}

fn list(path: &str) -> io::Result<Folder> {
    let path = Path::new(path).canonicalize()?;
    let kind = |entry: &std::fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_file() => FileKind::File,
        Ok(kind) if kind.is_dir() => FileKind::Folder,
        Ok(kind) if kind.is_symlink() => FileKind::Link,
        _ => FileKind::Other,
    };
    let mut all = path.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    all.sort_by_cached_key(|entry| (kind(entry) != FileKind::Folder, entry.file_name().to_ascii_lowercase()));
    let describe = |entry: &std::fs::DirEntry| {
        // It may have gone since.
        let (size, modified) = entry.metadata().map_or((0, 0), |about| (about.len(), about.mtime()));
        FolderEntry {
            name: entry.file_name().to_string_lossy().into_owned(),
            kind: kind(entry),
            size,
            modified,
        }
    };
    let entries = all.iter().take(MAX_LISTED).map(describe).collect();
    Ok(Folder { path: path.to_string_lossy().into_owned(), entries, truncated: all.len() > MAX_LISTED })
}

/// Opaque types keep `io::copy` from splicing, which gVisor does a page at a time.
fn copy(mut from: impl Read, to: &mut dyn Write) -> io::Result<()> {
    io::copy(&mut BufReader::with_capacity(BUFFER, &mut from as &mut dyn Read), to)?;
    to.flush()
}
