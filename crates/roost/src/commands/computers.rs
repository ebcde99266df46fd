//! Commands that make, describe and change computers.

use std::time::Duration;

use reqwest::Method;
use roost_api::computer::{Backend, Computer, ComputerDetail, Fork, NewComputer, OnIdle, Size, State};
use roost_wire::{Error, Result};
use serde::Deserialize;

use crate::cli::Command;
use crate::client::Client;
use crate::output::{Output, table};

pub async fn run(client: &Client, command: Command, output: Output) -> Result<()> {
    let act = async |method, path: &[&str], doing| {
        let computer = output.waiting(doing, client.call(method, &[&["computers"], path].concat())).await?;
        output.show(&computer, state)
    };
    match command {
        Command::Create { name, image, with_memory, settings } => {
            let path: &[_] = if with_memory { &["memory", "computers"] } else { &["computers"] };
            let new = NewComputer { name, image, changes: settings.changes() };
            output.show(
                &super::images::creating(client, client.call_with(Method::POST, path, &new)).await?,
                state,
            )
        }
        Command::Ls => {
            let all = client.send(client.request(Method::GET, &["computers"])?).await?.bytes().await?;
            output.show_encoded(&all, listing)
        }
        Command::Show { name } => {
            output.show(&client.call(Method::GET, &["computers", &name]).await?, detail)
        }
        Command::Set { name, settings } => {
            let change = client.request(Method::PATCH, &["computers", &name])?.json(&settings.changes());
            output.show_encoded(&client.send(change).await?.bytes().await?, |row| listing(vec![row]))
        }
        Command::Rm { names } => {
            let mut removed = Vec::<Computer>::new();
            for name in &names {
                removed.push(
                    output.waiting("removing", client.call(Method::DELETE, &["computers", name])).await?,
                );
            }
            output.show(&removed, |removed| {
                removed.iter().map(|computer| format!("{} is removed\n", computer.name)).collect()
            })
        }
        Command::Sleep { name } => act(Method::POST, &[&name, "sleep"], "saving").await,
        Command::Stop { name } => act(Method::POST, &[&name, "stop"], "stopping").await,
        Command::Wake { name } => act(Method::POST, &[&name, "wake"], "waking").await,
        Command::Checkpoint { name, label, remove } => {
            let method = if remove { Method::DELETE } else { Method::PUT };
            let computer = output
                .waiting("saving", client.call(method, &["computers", &name, "checkpoints", &label]))
                .await?;
            output.show(&computer, |computer: &Computer| {
                format!("{}'s checkpoints: {}", computer.name, list(&computer.checkpoints))
            })
        }
        Command::Rollback { name, label } => {
            act(Method::POST, &[&name, "checkpoints", &label, "rollback"], "rolling back").await
        }
        Command::Fork { name, new } => {
            let forks: Vec<_> = output
                .waiting(
                    "forking",
                    client.call_with(Method::POST, &["computers", &name, "fork"], &Fork { names: new }),
                )
                .await?;
            output.show(&forks, |forks| forks.iter().map(state).collect())
        }
        Command::Logs { name } => {
            let computer: Computer = client.call(Method::GET, &["computers", &name]).await?;
            let console = client
                .send(client.request(Method::GET, &["computers", &name, "console"])?)
                .await?
                .text()
                .await?;
            let both = serde_json::json!({ "timeline": computer.timeline, "console": console });
            output.show(&both, |_| format!("last start: {}\n{console}", timeline(&computer)))
        }
        _ => Err(Error::invalid("that is not a command about computers")),
    }
}

fn state(computer: &Computer) -> String {
    let note = computer.note.iter().map(|note| format!("; {note}")).collect::<String>();
    format!("{} is {}{note}\n", computer.name, computer.state)
}

fn idle(seconds: u64, then: OnIdle) -> String {
    match seconds {
        0 => "stay awake".into(),
        _ => format!("{then} after {}", humantime::format_duration(Duration::from_secs(seconds))),
    }
}

/// What a list shows of a [`Computer`]. It is read several times as fast as the whole.
#[derive(Deserialize)]
struct Row {
    name: String,
    state: State,
    backend: Backend,
    image: String,
    cpus: u32,
    memory: u64,
    disk: u64,
    idle_seconds: u64,
    on_idle: OnIdle,
}

fn listing(rows: Vec<Row>) -> String {
    let cells = |Row { name, state, backend, image, cpus, memory, disk, idle_seconds, on_idle }| {
        let [state, backend, cpus, memory, disk] =
            [&state as &dyn ToString, &backend, &cpus, &Size(memory), &Size(disk)].map(ToString::to_string);
        [name, state, backend, image, cpus, memory, disk, idle(idle_seconds, on_idle)]
    };
    table(
        ["NAME", "STATE", "BACKEND", "IMAGE", "CPUS", "MEMORY", "DISK", "IDLE"],
        rows.into_iter().map(cells),
    )
}

pub fn list<T: ToString>(items: &[T]) -> String {
    if items.is_empty() {
        "none".into()
    } else {
        items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
    }
}

fn timeline(computer: &Computer) -> String {
    list(&computer.timeline.iter().map(|step| format!("{} {} ms", step.name, step.ms)).collect::<Vec<_>>())
}

fn detail(ComputerDetail { computer, network }: &ComputerDetail) -> String {
    let shape = computer.spec.shape;
    let fields = [
        ("id", computer.id.clone()),
        ("backend", computer.backend.to_string()),
        ("image", computer.spec.image.clone()),
        (
            "size",
            format!("{} cpus, {} of memory, {} of disk", shape.cpus, Size(shape.memory), Size(shape.disk)),
        ),
        ("when idle", idle(computer.spec.idle_seconds, computer.spec.on_idle)),
        ("last start", timeline(computer)),
        ("checkpoints", list(&computer.checkpoints)),
    ];
    state(computer)
        + &fields.map(|(name, value)| format!("{name:13}{value}\n")).concat()
        + &super::egress::network::describe(network)
}
