//! One module for each group of commands.

pub mod access;
pub mod agents;
mod chat;
mod computers;
mod cp;
mod doctor;
mod down;
pub mod egress;
mod exec;
pub mod images;
mod terminal;
pub mod up;

use roost_wire::Result;
use serde_json::json;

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
        other => computers::run(&client()?, other, output).await,
    }
    .map(|()| 0)
}

fn env(client: &Client, output: Output) -> Result<()> {
    let (url, token) = (client.owner.url.as_str().trim_end_matches('/'), &client.owner.token);
    let e2b_key = token.replacen("roost_", "e2b_", 1);
    let variables = json!({ "ROOST_URL": url, "ROOST_TOKEN": token, "E2B_API_URL": url, "E2B_SANDBOX_URL": url, "E2B_VOLUME_API_URL": url, "E2B_API_KEY": e2b_key });
    output.show(&variables, |variables| {
        let quoted =
            |value: &str| match value.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-.:/".contains(&c)) {
                true => value.to_owned(),
                false => format!("'{}'", value.replace('\'', r"'\''")),
            };
        let line = |(name, value): (&String, &serde_json::Value)| {
            format!("export {name}={}\n", quoted(value.as_str().unwrap_or_default()))
        };
        variables.as_object().into_iter().flatten().map(line).collect()
    })
}
