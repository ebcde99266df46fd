//! What one more idle computer costs the host.

use std::time::Duration;

use roost_api::computer::{Changes, MIB};
use roost_node::Bare;
use roost_wire::Result;

use super::Sample;
use super::rig::Rig;

const COUNT: u64 = 8;
const WATCHED: Duration = Duration::from_secs(5);

pub async fn round(rig: &mut Rig, name: &str) -> Result<Sample> {
    let with_machines = matches!(name, "idle-memory" | "idle-cpu");
    rig.settle().await?;
    let (before, names) =
        (rig.private_memory(with_machines)?, (0..COUNT).map(|number| format!("idle-{number}")));
    for name in names.clone() {
        rig.create(&name, Changes::default()).await?;
        rig.first_output(&name).await?;
    }
    rig.bare.restore_template().await?;
    rig.settle().await?;
    let mib = |bytes| bytes as f64 / MIB as f64;
    let each = mib(rig.private_memory(with_machines)?.saturating_sub(before) / COUNT);
    let sample = match name {
        "idle-memory" => Sample { roost: each, peer: Some(("bare machine", mib(rig.bare.memory()))) },
        "idle-overhead" => Sample { roost: each, peer: Some(("its budget", 2.0)) },
        _ => {
            let folders: Vec<_> = names.clone().map(|name| rig.folder(&name)).collect::<Result<_>>()?;
            let used = || -> Result<Duration> {
                let (own, machines) =
                    (rig.processor_time()?, folders.iter().map(|it| Bare::processor_time(it)));
                Ok(if with_machines { (own + machines.sum::<Duration>()) / COUNT as u32 } else { own })
            };
            let earlier = used()?;
            tokio::time::sleep(WATCHED).await;
            let share = used()?.saturating_sub(earlier).div_duration_f64(WATCHED);
            Sample { roost: 100.0 * share, peer: Some(("its budget", 0.1)) }
        }
    };
    for name in names {
        rig.remove(&name).await;
    }
    Ok(sample)
}
