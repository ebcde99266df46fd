//! `ROOST_HOME`: where one server keeps its state, and how other commands find that server.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use roost_api::http::Owner;
use roost_gateway::Authority;
use roost_wire::{Context, Error, Kind, Result};
use rustix::fs::FlockOperation;
use rustix::process::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::Config;

/// Of the home as a whole, and of each file in it that has no format of its own.
const FORMAT: usize = 1;
/// It has its own, since the servers of a fleet each get a copy.
const SECRETS_FORMAT: usize = 1;
/// A restore that is whole, and whose files only have to be moved up into the home.
pub const RESTORED: &str = "restored";

pub struct Home(pub PathBuf);

/// Made at the first start, and readable by root alone.
#[derive(Serialize, Deserialize)]
pub struct Secrets {
    pub owner_key: String,
    pub sealing_key: [u8; 32],
    pub authority: Authority,
}

#[derive(Serialize, Deserialize)]
pub struct Versioned<T> {
    #[serde(default)]
    pub format: usize,
    #[serde(flatten)]
    pub rest: T,
}

impl Secrets {
    pub fn generate() -> Result<Versioned<Self>> {
        let owner_key = format!("roost_{}", roost_wire::random_hex::<20>());
        let secrets =
            Self { owner_key, sealing_key: roost_wire::random(), authority: Authority::generate()? };
        Ok(Versioned { format: SECRETS_FORMAT, rest: secrets })
    }
}

pub fn read_versioned<T: DeserializeOwned>(path: &Path, newest: usize) -> Result<T> {
    let unreadable = format!("cannot read {}", path.display());
    let Versioned { format, rest } = serde_json::from_str(&crate::read_text(path)?).context(&unreadable)?;
    roost_db::check_format(path.display(), format, newest)?;
    serde_json::from_value(rest).context(unreadable)
}

fn folder(variable: &str, default: &str) -> PathBuf {
    let path = std::env::var_os(variable).filter(|path| !path.is_empty()).unwrap_or(default.into());
    std::path::absolute(&path).unwrap_or(path.into())
}

pub fn cache() -> PathBuf {
    folder("ROOST_CACHE", "/var/cache/roost")
}

pub fn require_root(command: &str) -> Result<()> {
    if rustix::process::geteuid().is_root() {
        // Jails read the cache under ids of their own. What is private is made so by its mode.
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
        return Ok(());
    }
    Err(Error::new(
        Kind::Forbidden,
        format_args!("`roost {command}` needs root, to give computers their namespaces and disks"),
    )
    .hint(format_args!("run `sudo roost {command}`")))
}

impl Home {
    pub fn from_env() -> Self {
        Self(folder("ROOST_HOME", "/var/lib/roost"))
    }

    pub fn config(&self) -> Result<Config> {
        // A newer roost's settings would only be called mistakes.
        self.check_format()?;
        Config::load(&self.0.join("roost.toml"))
    }

    pub fn node(&self) -> PathBuf {
        self.0.join("node")
    }

    /// The process that is serving this home.
    pub fn holder(&self) -> Option<Pid> {
        roost_node::jail::lock_holder(&self.0.join("lock"))
    }

    /// Says whether it has one.
    pub fn check_format(&self) -> Result<bool> {
        let path = self.0.join("format");
        if !path.exists() {
            return Ok(false);
        }
        let format = crate::read_text(&path)?.trim().parse().context(path.display())?;
        roost_db::check_format(format_args!("the home {}", self.0.display()), format, FORMAT).map(|()| true)
    }

    pub fn check_free(&self) -> Result<()> {
        let Some(pid) = self.holder() else { return Ok(()) };
        Err(Error::conflict(format_args!("roost is already up in {}, as process {pid}", self.0.display()))
            .hint("end it with `roost down`, or set ROOST_HOME to run another"))
    }

    /// Makes the home this process's own, for as long as the file stays open.
    pub fn take(&self) -> Result<File> {
        let lock = self.lock()?;
        self.finish_restore()?;
        if !self.check_format()? {
            let write = |file: &mut File| Ok(writeln!(file, "{FORMAT}")?);
            roost_wire::archive::replace(&self.0.join("format"), Some(0o644), write)?;
        }
        Ok(lock)
    }

    /// What the operator has already put in the home stays, and the backup's goes beside it.
    pub fn finish_restore(&self) -> Result<()> {
        let Ok(entries) = fs::read_dir(self.0.join(RESTORED)) else { return Ok(()) };
        for entry in entries {
            let entry = entry?;
            let place = self.0.join(entry.file_name());
            let is_taken =
                place.is_file() || fs::read_dir(&place).is_ok_and(|mut held| held.next().is_some());
            fs::rename(entry.path(), if is_taken { place.with_added_extension(RESTORED) } else { place })?;
        }
        fs::remove_dir(self.0.join(RESTORED))?;
        Ok(File::open(&self.0)?.sync_all()?)
    }

    /// Like `take`, but puts nothing in the home besides the lock.
    pub fn lock(&self) -> Result<File> {
        self.check_format()?;
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o755)
            .create(&self.0)
            .context(format_args!("cannot make {}", self.0.display()))?;
        let lock = File::create(self.0.join("lock"))?;
        match rustix::fs::fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => Ok(lock),
            Err(error) => self.check_free().and(Err(error.into())),
        }
    }

    pub fn secrets_file(&self) -> PathBuf {
        let given = std::env::var_os("ROOST_SECRETS").filter(|path| !path.is_empty());
        given.map_or_else(|| self.0.join("secrets.json"), PathBuf::from)
    }

    pub fn secrets(&self) -> Result<Secrets> {
        let path = self.secrets_file();
        if !path.exists() && path == self.0.join("secrets.json") {
            write_private(&path, &Secrets::generate()?, None)?;
        }
        read_versioned(&path, SECRETS_FORMAT)
    }

    /// Whoever ran `sudo roost up` can then use the other commands without sudo.
    pub fn publish(&self, owner: &Owner) -> Result<()> {
        write_private(
            &self.0.join("owner.json"),
            owner,
            std::env::var("SUDO_UID").ok().and_then(|uid| uid.parse().ok()),
        )
    }

    pub fn owner(&self) -> Result<Owner> {
        let home = self.0.display();
        match fs::read(self.0.join("owner.json")) {
            Ok(json) => Ok(serde_json::from_slice(&json)?),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(Error::not_found(format_args!("roost has never been up in {home}"))
                    .hint("run `sudo roost up`, or set ROOST_URL and ROOST_TOKEN for a remote server"))
            }
            Err(error) => Err(error)
                .context(format_args!("cannot read the owner's key in {home}"))
                .hint("run this with sudo, or as the user who started roost"),
        }
    }
}

pub fn write_private(path: &Path, value: &impl Serialize, owner: Option<u32>) -> Result<()> {
    let write = || -> Result<()> {
        let draft = path.with_extension("draft");
        let _ = fs::remove_file(&draft);
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        file.write_all(&serde_json::to_vec(value)?)?;
        std::os::unix::fs::fchown(&file, owner, None)?;
        file.sync_all()?;
        fs::rename(draft, path)?;
        Ok(File::open(path.parent().unwrap_or(path))?.sync_all()?)
    };
    write().context(format_args!("cannot write {}", path.display()))
}
