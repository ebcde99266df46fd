//! `roost cp` of a tree of small files, into a computer and out again.

use std::path::Path;

use roost_wire::Result;

use super::{Round, time_command};
use crate::bench::rig::{KEPT, Rig};

/// Files of 4 KiB, twenty to a folder, two folders deep.
pub fn plant(root: &Path, files: usize) -> Result<()> {
    for number in 0..files {
        let folder = root.join(format!("package-{}/module-{}", number / 400, number / 20));
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join(format!("file-{number}")), format!("{number:15}\n").repeat(256))?;
    }
    Ok(())
}

pub async fn measure(rig: &Rig, files: usize, rounds: u32) -> Result<Vec<Round>> {
    let folder = rig.home.0.join("trees");
    plant(&folder.join("tree"), files)?;
    let mut all = Vec::new();
    for round in 0..=rounds {
        // The copies stay, since ext4 is slow to make files where some have just been deleted.
        let (there, back) = (format!("{KEPT}:copy-{round}"), format!("copy-{round}"));
        let inward = time_command(rig, &folder, &["cp", "tree", &there]).await?;
        all.push([inward, time_command(rig, &folder, &["cp", &there, &back]).await?]);
    }
    Ok(all)
}
