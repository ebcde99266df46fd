//! The benchmarks that go through E2B's Python SDK, which `client.py` drives.

use std::process::Stdio;

use roost_api::computer::{Backend, MIB};
use roost_wire::{Context, Error, Result};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::Sample;
use super::podman::Podman;
use super::rig::Rig;

const SMALL_FILES: f64 = 10_000.0;
/// Makes the same files as the client does, with no transfer at all.
const WRITE_SMALL: &str = "import os, tempfile
os.chdir(tempfile.mkdtemp(dir='.'))
for n in range(10_000):
    n % 100 or os.mkdir(str(n // 100))
    file = os.open(f'{n // 100}/{n}.txt', os.O_CREAT | os.O_WRONLY); os.write(file, b' ' * 1024); os.close(file)";

pub fn check_installed() -> Result<()> {
    let found = std::process::Command::new("python3").args(["-c", "import e2b, e2b_desktop"]).output();
    if found.is_ok_and(|found| found.status.success()) {
        return Ok(());
    }
    Err(Error::not_found("E2B's benchmarks need its Python SDKs")
        .hint("run `pip install e2b e2b-desktop`, for the python3 on PATH"))
}

pub struct Bench {
    client: Child,
    tasks: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
    podman: Option<Podman>,
}

impl Bench {
    pub async fn start(rig: &Rig, name: &str) -> Result<Self> {
        let mut python = Command::new("python3");
        python.args(["-c", include_str!("client.py")]).envs(crate::commands::variables(&rig.client));
        let mut client = python.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (tasks, answers) =
            client.stdin.take().zip(client.stdout.take()).ok_or_else(|| Error::failed("no pipes"))?;
        let podman = if name.starts_with("e2b-create") { Podman::prepare(rig).await? } else { None };
        Ok(Self { client, tasks, answers: BufReader::new(answers).lines(), podman })
    }

    pub async fn end(mut self) -> Result<()> {
        drop(self.tasks);
        Ok(self.client.wait().await.map(drop)?)
    }

    async fn seconds(&mut self, rig: &Rig, task: &str) -> Result<f64> {
        rig.settle().await?;
        self.tasks.write_all(format!("{task}\n").as_bytes()).await?;
        let seconds =
            self.answers.next_line().await?.unwrap_or_default().parse().context("E2B's SDK failed")?;
        rig.settle().await.map(|()| seconds)
    }

    pub async fn round(&mut self, rig: &mut Rig, name: &str) -> Result<Sample> {
        if name == "e2b-files-memory" {
            self.seconds(rig, "e2b-files").await?;
            self.seconds(rig, "e2b-files-down").await?;
            return Ok(Sample {
                roost: rig.peak_memory()? as f64 / MIB as f64,
                peer: Some(("its budget", 100.0)),
            });
        }
        let peer_s_file = match name {
            "e2b-files" => "rm -f large",
            "e2b-files-down" => "[ -e large ] || { head -c 1G /dev/zero >large; sync; }",
            _ => "",
        };
        rig.bare.pipe(&["sh", "-c", peer_s_file], []).await?;
        let ours = self.seconds(rig, name).await?;
        let peer = match (name, &self.podman) {
            ("e2b-create", Some(podman)) => Some(("podman run", podman.run(1).await?)),
            ("e2b-create-burst", Some(podman)) => Some(("podman run", podman.run(20).await?)),
            ("e2b-exec", _) if rig.backend == Backend::Gvisor => {
                Some(("runsc exec", rig.bare.runsc(&["/bin/bash", "-lc", "/bin/echo hello"], false).await?))
            }
            ("e2b-files", _) => {
                let gib = std::iter::repeat_n(vec![1; MIB as usize].into(), 1024);
                Some(("bare channel", rig.bare.pipe(&["dd", "of=large", "bs=256K"], gib).await?))
            }
            ("e2b-files-down", _) => {
                Some(("bare channel", rig.bare.pipe(&["dd", "if=large", "bs=256K"], []).await?))
            }
            ("e2b-files-small", _) => {
                Some(("the guest itself", rig.bare.pipe(&["python3", "-c", WRITE_SMALL], []).await?))
            }
            ("e2b-files-call", _) => {
                Some(("bare command", rig.bare.pipe(&["cat", "/etc/hostname"], []).await?))
            }
            ("desktop", _) => Some((
                "cold start",
                std::time::Duration::from_secs_f64(self.seconds(rig, "desktop-cold").await?),
            )),
            _ => None,
        };
        let figure = |seconds: f64| match name {
            "e2b-files" | "e2b-files-down" => 1024.0 / seconds,
            "e2b-files-small" => SMALL_FILES / seconds,
            _ => seconds * 1e3,
        };
        Ok(Sample { roost: figure(ours), peer: peer.map(|(peer, took)| (peer, figure(took.as_secs_f64()))) })
    }
}
