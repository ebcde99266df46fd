//! Listing, creating and waking among many computers, against the same among ten.
//!
//! Making the crowd takes most of the time, so one pass takes the figures of all of these benchmarks.

use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use roost_api::computer::Changes;
use roost_wire::{Context, Result};
use serde::de::IgnoredAny;
use tokio::sync::OnceCell;

use super::rig::{KEPT, Rig, roost};
use super::{Sample, ms, time_program};

/// In the order of a round's figures.
const NAMES: [&str; 4] = ["scale-list", "scale-list-page", "scale-create", "scale-wake"];
const FEW: usize = 10;
const MADE_AT_ONCE: usize = 4;

/// Milliseconds.
type Round = [f64; NAMES.len()];

pub async fn sample(rig: &Rig, name: &str, rounds: u32) -> Result<Vec<Sample>> {
    static PASS: OnceCell<[Vec<Round>; 2]> = OnceCell::const_new();
    let [few, many] = PASS.get_or_try_init(|| pass(rig, rounds)).await?;
    let which = NAMES.iter().position(|known| *known == name).unwrap_or_default();
    let sample =
        |(few, many): (&Round, &Round)| Sample { roost: many[which], peer: Some(("among ten", few[which])) };
    Ok(few.iter().zip(many).map(sample).collect())
}

async fn pass(rig: &Rig, rounds: u32) -> Result<[Vec<Round>; 2]> {
    let asleep = std::env::var("ROOST_BENCH_ASLEEP").map_or(Ok(1000), |count| count.parse::<usize>());
    let asleep = asleep.context("ROOST_BENCH_ASLEEP is not a number")?.max(FEW);
    // The rig's own computer is the first that is awake.
    add(rig, "asleep", 0..FEW - 1).await?;
    let few = measure(rig, rounds).await?;
    tracing::info!("making {asleep} computers that sleep, and {} that are awake", asleep / 10);
    add(rig, "asleep", FEW - 1..asleep).await?;
    add(rig, "awake", 1..asleep / 10).await?;
    Ok([few, measure(rig, rounds).await?])
}

async fn add(rig: &Rig, state: &str, numbers: std::ops::Range<usize>) -> Result<()> {
    let one = async |number| {
        let name = format!("{state}-{number}");
        rig.create(&name, Changes { idle_seconds: Some(0), ..Changes::default() }).await?;
        if state == "asleep" { call(rig, Method::POST, &[&name, "sleep"]).await } else { Ok(()) }
    };
    stream::iter(numbers).map(one).buffer_unordered(MADE_AT_ONCE).try_collect().await
}

async fn call(rig: &Rig, method: Method, path: &[&str]) -> Result<()> {
    rig.client.call::<IgnoredAny>(method, &[&["computers"], path].concat()).await.map(drop)
}

async fn measure(rig: &Rig, rounds: u32) -> Result<Vec<Round>> {
    let mut all = Vec::new();
    for _ in 0..=rounds {
        let page = rig.client.request(Method::GET, &["computers"])?.query(&[("limit", FEW)]);
        let list = timed(rig, time_program(roost(&rig.home).arg("ls"))).await?;
        let page = timed(rig, async { Ok(rig.client.send(page).await?.bytes().await?) }).await?;
        let create = timed(rig, rig.create("new", Changes::default())).await?;
        call(rig, Method::DELETE, &["new"]).await?;
        call(rig, Method::POST, &[KEPT, "sleep"]).await?;
        all.push([list, page, create, timed(rig, call(rig, Method::POST, &[KEPT, "wake"])).await?]);
    }
    Ok(all)
}

async fn timed<T>(rig: &Rig, work: impl Future<Output = Result<T>>) -> Result<f64> {
    Ok(ms(rig.time(work).await?.0))
}
