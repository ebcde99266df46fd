//! The folder that a build's `COPY` reads from, less what its `.dockerignore` names.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context as Digest, SHA256};
use glob::{MatchOptions, Pattern};
use roost_api::image::Copied;
use roost_wire::{Context, Error, Result};

const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

pub struct BuildContext {
    root: PathBuf,
    /// Each with whether it ignores what it matches. The last that matches counts.
    rules: Vec<(Pattern, bool)>,
    /// What the server needs for the steps so far.
    pub bundles: Vec<Bundle>,
}

pub struct Bundle {
    /// A digest that leaves times and owners out, so that a new checkout finds the cache.
    pub key: String,
    pub contents: Contents,
}

pub enum Contents {
    /// Each name in the tar, and its file.
    Files(Vec<(PathBuf, PathBuf)>),
    Text(String),
    /// A tar already.
    Archive(PathBuf),
}

/// The name of a here-document in its tar.
pub const TEXT: &str = "text";

impl BuildContext {
    pub fn open(folder: &Path) -> Result<Self> {
        let root = folder.canonicalize().context(format_args!("cannot read {}", folder.display()))?;
        let list = root.join(".dockerignore");
        let list = if list.exists() {
            fs::read_to_string(list).context("cannot read .dockerignore")?
        } else {
            String::new()
        };
        let lines =
            list.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#')).map(str::trim);
        let mut rules = Vec::new();
        for line in lines.filter(|line| !line.is_empty()) {
            let (text, ignores) = line.strip_prefix('!').map_or((line, true), |text| (text.trim(), false));
            rules.push((
                Pattern::new(&cleaned(text)).context(format_args!(".dockerignore has {line:?}"))?,
                ignores,
            ));
        }
        Ok(Self { root, rules, bundles: Vec::new() })
    }

    /// The files and folders that a source names. None lies outside, whatever links lead there.
    pub fn find(&self, source: &str) -> Result<Vec<PathBuf>> {
        let pattern = format!("{}/{}", Pattern::escape(&self.root.to_string_lossy()), cleaned(source));
        let mut found =
            glob::glob_with(pattern.trim_end_matches('/'), MATCHING)?.collect::<Result<Vec<_>, _>>()?;
        // An exception may bring back something in an ignored folder.
        let has_exceptions = self.rules.iter().any(|(_, ignores)| !ignores);
        found.retain(|path| !self.ignores(path) || (has_exceptions && path.is_dir()));
        for path in &found {
            if !path
                .canonicalize()
                .context(format_args!("cannot read {}", path.display()))?
                .starts_with(&self.root)
            {
                return Err(Error::invalid(format_args!("{source} leads out of the build's folder")));
            }
        }
        if found.is_empty() && !source.contains(['*', '?', '[']) {
            return Err(Error::not_found(format_args!("there is no {source} in {}", self.root.display()))
                .hint("paths start at the build's folder, and .dockerignore hides some"));
        }
        Ok(found)
    }

    /// As Docker copies them: of a folder, what is in it.
    pub fn files(&mut self, found: &[PathBuf]) -> Result<Copied> {
        let is_one_file = matches!(found, [only] if !only.is_dir());
        let mut files = Vec::from_iter((!is_one_file).then(|| (".".into(), self.root.clone())));
        for path in found {
            match path.file_name().filter(|_| !path.is_dir()) {
                Some(name) => files.push((name.into(), path.canonicalize()?)),
                None => self.walk(path, Path::new(""), &mut files)?,
            }
        }
        let path = files[0].0.to_string_lossy().into_owned();
        self.add(Contents::Files(files), path, false)
    }

    pub fn text(&mut self, text: String) -> Result<Copied> {
        self.add(Contents::Text(text), TEXT.into(), false)
    }

    pub fn archive(&mut self, path: PathBuf) -> Result<Copied> {
        self.add(Contents::Archive(path), ".".into(), true)
    }

    fn add(&mut self, contents: Contents, path: String, keeps_owners: bool) -> Result<Copied> {
        let key = contents.key()?;
        self.bundles.push(Bundle { key: key.clone(), contents });
        Ok(Copied::Upload { key, path, keeps_owners })
    }

    fn walk(&self, folder: &Path, name: &Path, files: &mut Vec<(PathBuf, PathBuf)>) -> Result<()> {
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut entries = entries.context(format_args!("cannot read {}", folder.display()))?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let (path, name, kind) = (entry.path(), name.join(entry.file_name()), entry.file_type()?);
            let is_ignored = self.ignores(&path);
            if !is_ignored && (kind.is_dir() || kind.is_file() || kind.is_symlink()) {
                files.push((name.clone(), path.clone()));
            }
            // An exception may name something in an ignored folder.
            if kind.is_dir() && (!is_ignored || self.rules.iter().any(|(_, ignores)| !ignores)) {
                self.walk(&path, &name, files)?;
            }
        }
        Ok(())
    }

    fn ignores(&self, path: &Path) -> bool {
        let inside = path.strip_prefix(&self.root).unwrap_or(path);
        let matches = |pattern: &Pattern| {
            inside
                .ancestors()
                .any(|part| !part.as_os_str().is_empty() && pattern.matches_path_with(part, MATCHING))
        };
        self.rules.iter().rfind(|(pattern, _)| matches(pattern)).is_some_and(|(_, ignores)| *ignores)
    }
}

/// From Go's patterns to the `glob` crate's, relative to the folder.
fn cleaned(pattern: &str) -> String {
    let parts = pattern.split('/').filter(|part| !matches!(*part, "" | ".")).map(|part| {
        match part.strip_prefix("**") {
            Some(rest) if !rest.is_empty() => format!("**/*{rest}"),
            _ => part.replace("[^", "[!"),
        }
    });
    parts.collect::<Vec<_>>().join("/")
}

impl Contents {
    pub fn key(&self) -> Result<String> {
        let mut digest = Digest::new(&SHA256);
        match self {
            Self::Text(text) => digest.update(format!("text {text}").as_bytes()),
            Self::Archive(path) => absorb(&mut digest, path)?,
            Self::Files(files) => {
                for (name, path) in files {
                    let about = path.symlink_metadata()?;
                    let size = about.is_file().then_some(about.len());
                    let link = about.is_symlink().then(|| fs::read_link(path)).transpose()?;
                    digest.update(format!("{:?}", (name, about.mode(), size, link)).as_bytes());
                    size.map_or(Ok(()), |_| absorb(&mut digest, path))?;
                }
            }
        }
        Ok(hex::encode(digest.finish()))
    }
}

fn absorb(digest: &mut Digest, path: &Path) -> Result<()> {
    let (mut file, mut buffer) =
        (File::open(path).context(format_args!("cannot read {}", path.display()))?, [0; 64 << 10]);
    while let length @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..length]);
    }
    Ok(())
}
