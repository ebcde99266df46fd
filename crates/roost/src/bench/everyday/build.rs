//! `roost image build` of a tree: once it has changed, and then again.

use roost_wire::Result;

use super::{Round, time_command, tree};
use crate::bench::rig::Rig;

const DOCKERFILE: &str = "FROM base\nCOPY . /app\nRUN ls /app >/var/tmp/listing\n";
const BUILD: [&str; 3] = ["image", "build", "everyday"];

pub async fn measure(rig: &Rig, files: usize, rounds: u32) -> Result<Vec<Round>> {
    let context = rig.home.0.join("context");
    tree::plant(&context, files)?;
    std::fs::write(context.join("Dockerfile"), DOCKERFILE)?;
    let mut all = Vec::new();
    for round in 0..=rounds {
        // With `--no-cache`, the upload would still be found.
        std::fs::write(context.join("round"), round.to_string())?;
        all.push([time_command(rig, &context, &BUILD).await?, time_command(rig, &context, &BUILD).await?]);
    }
    Ok(all)
}
