//! One module for each group of commands.

pub mod access;
pub mod agents;
pub mod backup;
pub mod browser;
mod chat;
mod computers;
pub mod connections;
mod cp;
mod doctor;
mod down;
pub mod egress;
mod exec;
pub mod fleet;
pub mod images;
pub mod install;
pub mod memory;
pub mod operate;
pub mod people;
pub mod permits;
mod terminal;
mod tools;
pub mod up;
pub mod vault;
pub mod voice;

use std::collections::BTreeMap;

use roost_wire::Result;

use crate::cli::Command;
use crate::client::Client;
use crate::output::Output;

/// Returns the exit status.
pub async fn run(command: Command, output: Output) -> Result<i32> {
    let client = Client::from_env;
    match command {
        Command::Up(options) => up::up(*options, output).await,
        Command::Down => down::down(output).await,
        Command::Doctor => doctor::doctor(output).await,
        Command::LeanKernel => doctor::lean_kernel(output),
        Command::Bench(options) => crate::bench::run(options, output).await,
        Command::Env => env(&client()?, output),
        Command::Exec(exec) => return exec::exec(&client()?, exec).await,
        Command::Shell { name, user } => return exec::shell(&client()?, &name, user).await,
        Command::Openapi => Output { json: true }.show(&roost_server::openapi()?, |_| String::new()),
        Command::Access(command) => access::run(&client()?, command, output).await,
        Command::Agents(command) => agents::run(&client()?, command, output).await,
        Command::Cp { source, destination, user } => {
            cp::run(&client()?, &source, &destination, user, output).await
        }
        Command::Egress(command) => egress::run(&client()?, command, output).await,
        Command::Image(command) => images::run(&client()?, command, output).await,
        Command::Tools { words } => return tools::run(&client()?, words, output).await,
        Command::Memory(command) => memory::run(&client()?, command, output).await,
        Command::Permits(command) => permits::run(&client()?, command, output).await,
        Command::Connections(command) => connections::run(&client()?, command, output).await,
        Command::People(command) => people::run(command, output).await,
        Command::Voice(command) => voice::run(&client()?, command, output).await,
        Command::Browser(command) => browser::run(command, output).await,
        Command::Vault(command) => vault::run(command, output).await,
        Command::Fleet(command) => fleet::run(command, output).await,
        Command::Backup(command) => backup::run(command, output).await,
        Command::Operate(command) => operate::run(command, output).await,
        Command::Install(command) => install::run(command, output).await,
        other => computers::run(&client()?, other, output).await,
    }
    .map(|()| 0)
}

/// What leads other programs to the client's server.
pub fn variables(client: &Client) -> BTreeMap<&'static str, String> {
    let (url, token) = (client.owner.url.as_str().trim_end_matches('/'), &client.owner.token);
    let urls = ["ROOST_URL", "E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"]
        .map(|name| (name, url.to_owned()));
    let keys = [("ROOST_TOKEN", token.clone()), ("E2B_API_KEY", token.replacen("roost_", "e2b_", 1))];
    urls.into_iter().chain(keys).collect()
}

fn env(client: &Client, output: Output) -> Result<()> {
    output.show(&variables(client), |variables| {
        let quoted =
            |value: &str| match value.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-.:/".contains(&c)) {
                true => value.to_owned(),
                false => format!("'{}'", value.replace('\'', r"'\''")),
            };
        variables.iter().map(|(name, value)| format!("export {name}={}\n", quoted(value))).collect()
    })
}
