//! A real project's clone, install, build and tests: in a computer, on the bare backend, and on the host.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use roost_api::computer::Backend;
use roost_wire::{Error, Result};
use tokio::process::Command;

use super::rig::{ECHO, KEPT, Rig, roost};
use super::{Sample, repeat, time_program};

const WORK: &str = include_str!("work.sh");
const IN_A_GUEST: [&str; 5] = ["/bin/bash", "-c", WORK, "work", "/var/tmp/project"];
const NOBODY: u32 = 65534;

pub fn check_installed() -> Result<()> {
    let probe = "import ensurepip, os, sysconfig; os.stat(sysconfig.get_path('include') + '/Python.h')";
    let has_python = std::process::Command::new("/usr/bin/python3").args(["-c", probe]).output();
    if has_python.is_ok_and(|ran| ran.status.success()) && Path::new("/usr/bin/gcc").exists() {
        return Ok(());
    }
    Err(Error::not_found("the workload needs Python and a C compiler on the host")
        .hint("run `scripts/setup python3-dev python3-venv`"))
}

pub async fn sample(rig: &mut Rig, name: &str, rounds: u32) -> Result<Vec<Sample>> {
    let folder = tempfile::tempdir_in("/var/tmp")?;
    std::fs::set_permissions(&folder, std::fs::Permissions::from_mode(0o755))?;
    time_program(Command::new("bash").args(["-c", include_str!("fetch.sh")]).current_dir(&folder)).await?;
    let (project, archive) =
        (folder.path().join("project"), std::fs::read(folder.path().join("project.tar"))?);
    time_program(roost(&rig.home).arg("cp").arg(&project).arg(format!("{KEPT}:/var/tmp/"))).await?;
    rig.bare.pipe(&["tar", "-xC", "/var/tmp"], [archive.into()]).await?;
    let round = async || {
        let ours = rig.time(rig.output(KEPT, &IN_A_GUEST)).await?.0;
        rig.settle().await?;
        let (peer, theirs) = match name {
            "workload-host" => ("the host", on_the_host(&project).await?),
            _ if rig.backend == Backend::Gvisor => {
                let starting = rig.bare.runsc(&ECHO, true).await?;
                ("runsc run", rig.bare.runsc(&IN_A_GUEST, true).await?.saturating_sub(starting))
            }
            _ => ("bare machine", rig.bare.pipe(&IN_A_GUEST, []).await?),
        };
        Ok(Sample { roost: ours.as_secs_f64(), peer: Some((peer, theirs.as_secs_f64())) })
    };
    repeat(rounds, round).await
}

async fn on_the_host(project: &Path) -> Result<Duration> {
    let mut bash = Command::new("/bin/bash");
    bash.args(["-c", WORK, "work"]).arg(project).env_clear().current_dir("/").uid(NOBODY).gid(NOBODY);
    time_program(&mut bash).await
}
