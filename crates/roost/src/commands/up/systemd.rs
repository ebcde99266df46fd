//! roost as a systemd service.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use roost_wire::{Context, Error, Result};

use crate::home::{self, Home};

const FILE: &str = "/etc/systemd/system/roost.service";
/// The Debian package's unit, which suits its program and the default home. Any other is made from it.
const PACKAGED: &str = include_str!("../../../../../packaging/roost.service");
const PACKAGED_FILE: &str = "/usr/lib/systemd/system/roost.service";
/// What the service keeps of this shell's variables, in either case. `SUDO_UID` lets that user go on
/// using the other commands.
const KEPT: &str = "PATH SUDO_UID ROOST_FIRECRACKER ROOST_DATABASE ROOST_LOG ROOST_LOG_FORMAT ROOST_DEBIAN_MIRROR \
    ROOST_SECRETS HTTPS_PROXY HTTP_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR";

pub struct Unit {
    home: PathBuf,
}

impl Unit {
    /// None without systemd, or if the service is another home's.
    pub fn for_home(home: &Home) -> Option<Self> {
        let unit = Self { home: home.0.clone() };
        let installed = [FILE, PACKAGED_FILE].into_iter().find_map(|file| std::fs::read_to_string(file).ok());
        let is_anothers = installed.is_some_and(|text| !text.contains(&unit.environment_line()));
        (Path::new("/run/systemd/system").is_dir() && !is_anothers).then_some(unit)
    }

    /// Stops for good the units of a fleet that serve this home, which would otherwise start it again.
    pub fn disable_fleets(home: &Home) -> Result<()> {
        let line = Self { home: home.0.clone() }.environment_line();
        // This shows a unit with its overrides, and fails without systemd.
        let is_its_own = |name: &&str| {
            let shown = Command::new("systemctl").args(["cat", name]).output();
            shown.is_ok_and(|shown| String::from_utf8_lossy(&shown.stdout).contains(&line))
        };
        ["roost-server", "roost-node"]
            .into_iter()
            .filter(is_its_own)
            .try_for_each(|name| systemctl(&["disable", "--now", name]))
    }

    /// Apart from the unit, which anyone can read, since a proxy's URL may hold a password.
    fn environment_file(&self) -> PathBuf {
        self.home.join("service.env")
    }

    fn environment_line(&self) -> String {
        format!("EnvironmentFile=-{}\n", self.environment_file().display()).replace('%', "%%")
    }

    /// `options` follow `roost up`.
    pub fn start(&self, options: &str) -> Result<()> {
        let folders = [("ROOST_HOME", &self.home), ("ROOST_CACHE", &home::cache())];
        let folders = folders.map(|(name, path)| format!("{name}={}\n", quoted(&path.to_string_lossy())));
        let names = KEPT.split_whitespace().flat_map(|name| [name.to_owned(), name.to_lowercase()]);
        let kept = names.filter_map(|name| Some(format!("{name}={}\n", quoted(&std::env::var(&name).ok()?))));
        let options = format!("ROOST_OPTIONS={}\n", quoted(options.trim()));
        self.write_environment(folders.into_iter().chain(kept).chain([options]))?;

        let program = std::env::current_exe()?;
        if program != Path::new("/usr/bin/roost") || !Path::new(PACKAGED_FILE).exists() {
            let unit = PACKAGED
                .replace("/usr/bin/roost", &quoted(&program.to_string_lossy()).replace('%', "%%"))
                .replace("EnvironmentFile=-/var/lib/roost/service.env\n", &self.environment_line());
            std::fs::write(FILE, unit).context(format_args!("cannot write {FILE}"))?;
        }
        systemctl(&["daemon-reload"])?;
        systemctl(&["enable", "--now", "roost"])
    }

    /// Adds this shell's settings for S3 and for traces, and keeps the lines of all other variables.
    fn write_environment(&self, lines: impl Iterator<Item = String>) -> Result<()> {
        let traces = std::env::vars().filter(|(name, _)| name.starts_with("OTEL_"));
        let shells = super::aws::settings().into_iter().chain(traces);
        let new: Vec<_> =
            lines.chain(shells.map(|(name, value)| format!("{name}={}\n", quoted(&value)))).collect();
        let file = self.environment_file();
        let before = if file.exists() { crate::read_text(file)? } else { String::new() };
        let name = |line: &str| line.split_once('=').map(|(name, _)| name.to_owned());
        let kept = before.lines().filter(|old| new.iter().all(|line| name(line) != name(old)));
        let lines = kept.map(|line| format!("{line}\n")).chain(new.iter().cloned());
        let mut draft = tempfile::NamedTempFile::new_in(&self.home)?;
        draft.write_all(lines.collect::<String>().as_bytes())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(self.environment_file()).map(drop)?)
    }

    pub fn restart(&self) -> Result<()> {
        self.write_environment(std::iter::empty())?;
        systemctl(&["restart", "roost"])
    }

    pub fn is_running(&self) -> bool {
        systemctl(&["is-active", "roost"]).is_ok()
    }

    /// Stops the service for good. Returns its file, unless that is the package's.
    pub fn remove(&self) -> Result<Option<PathBuf>> {
        if [FILE, PACKAGED_FILE].iter().any(|file| Path::new(file).exists()) {
            systemctl(&["disable", "--now", "roost"])?;
        }
        if std::fs::remove_file(FILE).is_err() {
            return Ok(None);
        }
        systemctl(&["daemon-reload"]).map(|()| Some(FILE.into()))
    }

    pub fn check_running(&self) -> Result<()> {
        systemctl(&["is-active", "roost"])
            .map_err(|_| Error::failed("the service has stopped").hint("`journalctl -u roost` says why"))
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

fn systemctl(args: &[&str]) -> Result<()> {
    let ran = Command::new("systemctl").args(args).output().context("cannot run systemctl")?;
    if ran.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&ran.stderr);
    Err(Error::failed(format_args!("`systemctl {}` failed: {}", args.join(" "), said.trim())))
}
