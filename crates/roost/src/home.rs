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
use serde::{Deserialize, Serialize};

use crate::config::Config;

pub struct Home(pub PathBuf);

/// Made at the first start, and readable by root alone.
#[derive(Serialize, Deserialize)]
pub struct Secrets {
    pub owner_key: String,
    pub sealing_key: [u8; 32],
    pub authority: Authority,
}

fn folder(variable: &str, default: &str) -> PathBuf {
    let path = std::env::var_os(variable).filter(|path| !path.is_empty()).unwrap_or(default.into());
    std::path::absolute(&path).unwrap_or(path.into())
}

pub fn cache() -> PathBuf {
    folder("ROOST_CACHE", "/var/cache/roost")
}

/// Where a single machine keeps its database, if not in its home.
pub fn postgres() -> Option<roost_db::Postgres> {
    let url = std::env::var("ROOST_DATABASE").ok().filter(|url| !url.is_empty())?;
    Some(roost_db::Postgres { url, term: 0 })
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
        Config::load(&self.0.join("roost.toml"))
    }

    pub fn node(&self) -> PathBuf {
        self.0.join("node")
    }

    /// The process that is serving this home.
    pub fn holder(&self) -> Option<Pid> {
        roost_node::jail::lock_holder(&self.0.join("lock"))
    }

    pub fn check_free(&self) -> Result<()> {
        let Some(pid) = self.holder() else { return Ok(()) };
        Err(Error::conflict(format_args!("roost is already up in {}, as process {pid}", self.0.display()))
            .hint("end it with `roost down`, or set ROOST_HOME to run another"))
    }

    /// Makes the home this process's own, for as long as the file stays open.
    pub fn take(&self) -> Result<File> {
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

    pub fn secrets(&self) -> Result<Secrets> {
        let path = self.0.join("secrets.json");
        if !path.exists() {
            let owner_key = format!("roost_{}", roost_wire::random_hex::<20>());
            write_private(
                &path,
                &Secrets { owner_key, sealing_key: roost_wire::random(), authority: Authority::generate()? },
                None,
            )?;
        }
        serde_json::from_slice(&fs::read(&path)?).context(format_args!("cannot read {}", path.display()))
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

fn write_private(path: &Path, value: &impl Serialize, owner: Option<u32>) -> Result<()> {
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
