//! Podman as a peer, with roost's own build of gVisor, an image that holds one program, and no network.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use roost_api::computer::Backend;
use roost_wire::{Context, Error, Result};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::rig::{KEPT, Rig, roost};

pub struct Podman {
    /// The path of its runtime folder may not be long.
    folder: tempfile::TempDir,
    runsc: PathBuf,
}

impl Podman {
    /// If it is installed, and the backend is one that it can use.
    pub async fn prepare(rig: &Rig) -> Result<Option<Self>> {
        if rig.backend != Backend::Gvisor || !super::is_installed("podman") {
            return Ok(None);
        }
        let podman = Self { folder: tempfile::tempdir_in("/var/tmp")?, runsc: rig.bare.runsc_path()? };
        let pack = "tar -chP /bin/echo $(ldd /bin/echo | grep -o '/[^ ]*')";
        let archive = podman.folder.path().join("image.tar");
        std::fs::write(
            &archive,
            roost(&rig.home).args(["exec", KEPT, "--", "sh", "-c", pack]).output().await?.stdout,
        )?;
        super::time_program(podman.command().args(["import", "--quiet"]).arg(archive).arg("echo")).await?;
        Ok(Some(podman))
    }

    fn command(&self) -> Command {
        let mut command = Command::new("podman");
        for part in ["root", "runroot", "tmpdir"] {
            command.arg(format!("--{part}")).arg(self.folder.path().join(part));
        }
        command.args([
            "--events-backend=none",
            "--runtime-flag=network=none",
            "--runtime-flag=ignore-cgroups",
        ]);
        command.arg("--runtime").arg(&self.runsc).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// Until each of `count` containers has printed something.
    pub async fn run(&self, count: usize) -> Result<Duration> {
        let started = Instant::now();
        let one = async |_| {
            let run = ["run", "--rm", "--network=none", "--pull=never", "echo", "/bin/echo", "hello"];
            let mut child = self.command().args(run).stdout(Stdio::piped()).spawn()?;
            if let Some(output) = &mut child.stdout {
                output.read_u8().await.context("podman printed nothing")?;
            }
            let took = started.elapsed();
            Ok::<_, Error>(child.wait().await.map(|_| took)?)
        };
        Ok(futures_util::future::try_join_all((0..count).map(one))
            .await?
            .into_iter()
            .max()
            .unwrap_or_default())
    }
}
