//! `roost uninstall`. A home or a cache may be a folder with other things in it, so only what roost makes is deleted.

use std::fs;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;

use roost_node::Node;
use roost_wire::{Context, Error, Result};
use serde::Serialize;

use super::homes;
use crate::commands::down;
use crate::commands::terminal::read_line;
use crate::commands::up::Unit;
use crate::home::{Home, cache, require_root};
use crate::output::Output;

const IN_A_HOME: &str = "errands fleet.json format lock node owner.json restored restoring roost.toml roost.toml.restored root \
    secrets.json server service.env skills.restored traffic";

#[derive(Default, Serialize)]
struct Report {
    removed: Vec<PathBuf>,
    /// What stays, each with the reason.
    kept: Vec<String>,
}

pub async fn run(is_confirmed: bool, output: Output) -> Result<()> {
    require_root("uninstall")?;
    let (home, mut report) = (Home::from_env(), Report::default());
    let own = home.0.canonicalize().unwrap_or_else(|_| home.0.clone());
    let is_another = |other: &PathBuf| *other != own && !other.starts_with(cache());
    let all = homes::all();
    let is_known = (all.contains(&own) && own.exists()) || home.owner().is_ok();
    let others: Vec<_> = all.into_iter().filter(is_another).collect();
    if !is_confirmed {
        confirm(&home, others.is_empty())?;
    }
    if let Some(unit) = Unit::for_home(&home) {
        report.removed.extend(unit.remove()?);
    }
    Unit::disable_fleets(&home)?;
    // In a folder that roost never ran in, a `node` or a `server` is somebody else's.
    if is_known {
        down::terminate(&home).await?;
        let _lock = home.take()?;
        Node::erase(&home.node())?;
        report.empty(&home.0, |path| IN_A_HOME.split(' ').any(|name| path.ends_with(name)))?;
    } else if home.0.exists() {
        report.kept.push(format!("{} is no home of roost's", home.0.display()));
    }
    homes::forget(&own)?;
    match others.first() {
        Some(other) => report.kept.push(format!("the cache and the program serve {}", other.display())),
        None => {
            report.empty(&cache(), is_cached)?;
            report.remove_program()?;
        }
    }
    output.show(&report, |Report { removed, kept }| {
        let removed = removed.iter().map(|path| format!("removed {}\n", path.display()));
        removed.chain(kept.iter().map(|why| format!("kept: {why}\n"))).collect()
    })
}

fn confirm(home: &Home, is_last: bool) -> Result<()> {
    let rest = if is_last { format!(", then {} and this program", cache().display()) } else { String::new() };
    let warning =
        format!("this deletes every computer, conversation, note and password in {}{rest}", home.0.display());
    if !std::io::stdin().is_terminal() {
        return Err(Error::invalid(warning).hint("keep a copy with `roost backup`, then add `--yes`"));
    }
    eprintln!("Warning: {warning}. `roost backup` keeps a copy.");
    match read_line("Type delete to go on: ")?.as_str() {
        "delete" => Ok(()),
        _ => Err(Error::invalid("nothing was deleted")),
    }
}

/// An artifact, the lock or the remains of its build, a probe's verdict, or one of roost's own folders.
fn is_cached(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let artifact = name.rsplit_once('-').map(|(artifact, _)| format!("{artifact}-"));
    let is_artifact =
        artifact.zip(fs::read_to_string(path.join("id")).ok()).is_some_and(|(a, id)| id.starts_with(&a));
    is_artifact
        || (name.ends_with(".lock") && path.metadata().is_ok_and(|lock| lock.len() == 0))
        || (name.ends_with(".partial") && path.is_dir())
        || (name.starts_with("kvm-") && name.ends_with(".json"))
        || [homes::FOLDER, "bench", "doctor"].contains(&&*name)
}

impl Report {
    /// Removes the folder too, if nothing else is in it.
    fn empty(&mut self, folder: &Path, is_ours: impl Fn(&Path) -> bool) -> Result<()> {
        let Ok(entries) = fs::read_dir(folder) else { return Ok(()) };
        for path in entries.flatten().map(|entry| entry.path()).filter(|path| is_ours(path)) {
            let is_folder = path.symlink_metadata()?.is_dir();
            let removed = if is_folder { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
            removed.context(format_args!("cannot remove {}", path.display()))?;
        }
        match fs::remove_dir(folder) {
            Ok(()) => self.removed.push(folder.to_owned()),
            Err(_) => self.kept.push(format!("{}, with what roost did not put there", folder.display())),
        }
        Ok(())
    }

    fn remove_program(&mut self) -> Result<()> {
        let program = std::env::current_exe()?;
        let owner = Command::new("dpkg-query").arg("--search").arg(&program).output();
        if owner.is_ok_and(|found| found.status.success()) {
            self.kept.push("the package, which `apt purge roost` removes".into());
        } else {
            fs::remove_file(&program).context(format_args!("cannot remove {}", program.display()))?;
            self.removed.push(program);
        }
        Ok(())
    }
}
