//! A large computer against a small one: what is configured, or lies on the disk, should cost nothing.

use std::time::Duration;

use roost_api::computer::{Changes, GIB};
use roost_wire::Result;
use tokio::process::Command;

use super::rig::{KEPT, NEW, Rig, roost};
use super::{Sample, ms, repeat, time_program};

/// Of the computer, or the image.
const LARGE: &str = "large";
/// Not with zeros, which a copy could leave out.
const FILL: &str = r#"python3 -c "import os; file, block = open('/var/tmp/ballast', 'wb'), os.urandom(4 << 20); file.writelines([block] * 2560); os.fsync(file)""#;

pub async fn sample(rig: &Rig, name: &str, rounds: u32) -> Result<Vec<Sample>> {
    prepare(rig, name).await?;
    let round = async || {
        let (large, small) = (time(rig, name, LARGE).await?, time(rig, name, KEPT).await?);
        let copying = if name == "fork-large" { copy(rig).await? } else { Duration::ZERO };
        Ok(Sample { roost: ms(large), peer: Some(("a small one", ms(small + copying))) })
    };
    let samples = repeat(rounds, round).await;
    match name {
        "create-large" => time_program(roost(&rig.home).args(["image", "rm", LARGE])).await.map(drop)?,
        _ => rig.remove(LARGE).await,
    }
    samples
}

async fn prepare(rig: &Rig, name: &str) -> Result<()> {
    if name == "create-large" {
        let context = tempfile::tempdir()?;
        std::fs::write(context.path().join("Dockerfile"), format!("FROM base\nRUN {FILL}\n"))?;
        let build = ["image", "build", LARGE, "--file", "Dockerfile"];
        return time_program(roost(&rig.home).args(build).current_dir(&context)).await.map(drop);
    }
    let memory = (name == "sleep-large").then_some(8 * GIB);
    rig.create(LARGE, Changes { memory, idle_seconds: Some(0), ..Changes::default() }).await?;
    if memory.is_none() {
        rig.output(LARGE, &["sh", "-c", FILL]).await?;
    }
    Ok(())
}

async fn time(rig: &Rig, name: &str, which: &str) -> Result<Duration> {
    let took = match name {
        "sleep-large" => rig.there_and_back(which, "sleep").await?.0,
        "wake-large" => rig.there_and_back(which, "sleep").await?.1.0,
        "fork-large" => rig.time_fork(which).await?,
        _ => rig.time_unpooled((which == LARGE).then_some(LARGE)).await?.0,
    };
    rig.remove(NEW).await;
    Ok(took)
}

/// What any fork must pay for the disk on this filesystem.
async fn copy(rig: &Rig) -> Result<Duration> {
    let (disk, copy) = (rig.folder(LARGE)?.join("disk"), rig.home.0.join("copy"));
    let script = r#"cp --reflink=auto "$0" "$1" && sync "$1""#;
    let took = time_program(Command::new("sh").args(["-c", script]).arg(disk).arg(&copy)).await?;
    Ok(std::fs::remove_file(copy).map(|()| took)?)
}
