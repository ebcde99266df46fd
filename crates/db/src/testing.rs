//! For tests: a real PostgreSQL on loopback. It ends with its value, or with this process.

use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use roost_outside::loopback::program;
use roost_wire::{Context, Error, Result};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Cluster {
    pub port: u16,
    folder: PathBuf,
    /// Cleans up when its input closes.
    guard: Child,
}

fn unprivileged(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.uid(NOBODY).gid(NOBODY).current_dir("/").stdin(Stdio::null());
    command
}

fn run(name: &str, arguments: &[&str], folder: &Path) -> Result<String> {
    let output = unprivileged(&program(name)).args(arguments).env("PGDATA", folder).output().context(name)?;
    if !output.status.success() {
        let log = std::fs::read_to_string(folder.join("log")).unwrap_or_default();
        return Err(Error::failed(format_args!("{name}: {}{log}", String::from_utf8_lossy(&output.stderr))));
    }
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

impl Cluster {
    pub fn start() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("roost-postgres-").tempdir_in("/tmp")?.keep();
        std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY))?;
        let mut guard = unprivileged("/bin/sh".as_ref());
        guard.args(["-c", r#"read -r _; "$0" stop -D "$1" -m immediate; rm -rf "$1""#]);
        guard.arg(program("pg_ctl")).arg(&folder).process_group(0);
        let guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        // A locale in which text does not sort by its bytes, as most databases have.
        let locale = ["--locale=C", "--encoding=UTF8", "--locale-provider=icu", "--icu-locale=en"];
        run("initdb", &[&["--username=roost", "--auth=trust", "--no-sync"][..], &locale].concat(), &folder)?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let settings = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\n\
             max_connections = 300\nshared_buffers = 16MB\n"
        );
        std::fs::write(folder.join("postgresql.conf"), settings)?;
        let cluster = Self { port, folder, guard };
        cluster.control(&["start"]).map(|()| cluster)
    }

    /// The address of a new, empty database.
    pub fn database(&self) -> Result<String> {
        let url = |name: &str| format!("postgres://roost@127.0.0.1:{}/{name}", self.port);
        let name = format!("test_{}", roost_wire::random_hex::<6>());
        self.psql(&url("postgres"), &format!("CREATE DATABASE {name}"))?;
        Ok(url(&name))
    }

    pub fn psql(&self, url: &str, sql: &str) -> Result<String> {
        run("psql", &["--no-psqlrc", "--tuples-only", "--no-align", "--command", sql, url], &self.folder)
    }

    /// As after a crash.
    pub fn restart(&self) -> Result<()> {
        self.control(&["restart", "--mode=immediate"])
    }

    fn control(&self, arguments: &[&str]) -> Result<()> {
        let log = format!("--log={}/log", self.folder.display());
        run("pg_ctl", &[arguments, &[&log, "--timeout=120"]].concat(), &self.folder).map(drop)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.guard.wait();
    }
}
