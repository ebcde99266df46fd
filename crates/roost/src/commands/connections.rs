//! `roost connect` and `roost connections`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::time::Duration;

use reqwest::Method;
use roost_connectors::api::{
    Catalogue, ConnectedTool, Connection, ConnectionChanges, ConnectionDetail, ConnectionKind,
    ConnectionStatus, NewConnection, NewSignIn, Service,
};
use roost_wire::{Error, Result};

use super::terminal::read_secret;
use crate::client::Client;
use crate::output::{Output, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Connect a mail account, an MCP server or an API; with no service, list them
    Connect {
        service: Option<String>,
        /// A value may be @FILE, or - for stdin. Secrets must be, or are asked for
        #[arg(value_name = "FIELD=VALUE")]
        fields: Vec<String>,
        /// What it and its tools are called [default: the service's id]
        #[arg(long, requires = "service")]
        name: Option<String>,
        /// Only show the service's steps and fields
        #[arg(long, requires = "service")]
        steps: bool,
    },
    /// List, check and remove what is connected
    Connections {
        #[command(subcommand)]
        command: Option<Manage>,
    },
}

#[derive(clap::Subcommand)]
pub enum Manage {
    /// Lists them
    Ls,
    /// Lists its tools, and which of them wait for approval
    Show { name: String },
    /// Checks it, and lists its tools again
    Refresh { name: String },
    /// Signs in again in a browser, or reads a new key or password from stdin
    SignIn {
        name: String,
        /// Read a key, though it signs in by a browser now
        #[arg(long)]
        key: bool,
        /// Use a browser, though it has a key or no login now
        #[arg(long, conflicts_with = "key")]
        browser: bool,
    },
    /// Lets these actions run without approval, or with none, those that say that they only read
    Trust { name: String, actions: Vec<String> },
    /// Makes every action wait for approval again
    Distrust { name: String },
    /// Removes it, with its login and its permissions
    Rm { name: String },
}

pub async fn run(client: &Client, command: Command, output: Output) -> Result<()> {
    let (id, given, name, steps) = match command {
        Command::Connections { command } => {
            return manage(client, command.unwrap_or(Manage::Ls), output).await;
        }
        Command::Connect { service, fields, name, steps } => (service, fields, name, steps),
    };
    let catalogue: Catalogue = client.call(Method::GET, &["catalogue"]).await?;
    let Some(id) = id else {
        let row = |it: &Service| [it.id.clone(), it.title.clone(), it.about.clone()];
        return output
            .show(&catalogue.services, |all| table(["SERVICE", "TITLE", "ABOUT"], all.iter().map(row)));
    };
    let Some(service) = catalogue.services.iter().find(|service| service.id.eq_ignore_ascii_case(&id)) else {
        return Err(Error::not_found(format_args!("the catalogue has no {id:?}")).hint(
            "`roost connect` lists it; for any other server, use `roost connect mcp url=URL --name NAME`",
        ));
    };
    if steps {
        let fields = service.fields.iter().map(|field| {
            [field.name.clone(), if field.optional { "" } else { "yes" }.into(), field.label.clone()]
        });
        return output
            .show(service, |_| guide(service, &catalogue) + &table(["FIELD", "NEEDED", "WHAT"], fields));
    }
    if io::stdin().is_terminal() {
        eprint!("{}", guide(service, &catalogue));
    }
    let new = NewConnection { service: id, name, fields: fill(service, &given)? };
    let made = output.waiting("Connecting", client.call_with(Method::POST, &["connections"], &new)).await?;
    report(client, made, output).await
}

fn guide(service: &Service, catalogue: &Catalogue) -> String {
    let mut text = format!("{}: {}\n", service.title, service.about);
    for (number, step) in (1..).zip(&service.steps) {
        let link =
            step.url.iter().filter(|_| !step.text.contains("https://")).map(|url| format!("\n   {url}"));
        text += &format!("{number}. {}{}\n", step.text, link.collect::<String>());
    }
    let registers = service.fields.iter().any(|field| field.name == "client_id");
    text.extend(
        catalogue.redirect_url.iter().filter(|_| registers).map(|url| format!("Redirect address: {url}\n")),
    );
    text + "\n"
}

fn fill(service: &Service, given: &[String]) -> Result<BTreeMap<String, String>> {
    let mut fields = BTreeMap::new();
    for word in given {
        let unnamed = || {
            Error::invalid("a field is written FIELD=VALUE")
                .hint(format_args!("`roost connect {} --steps` lists them", service.id))
        };
        let (name, value) =
            word.split_once('=').map(|(name, value)| (name.replace('-', "_"), value)).ok_or_else(unnamed)?;
        let value = match value.strip_prefix('@') {
            Some(file) => crate::read_text(file)?,
            None if value == "-" && name == "description" => io::read_to_string(io::stdin())?,
            None if value == "-" => read_secret(&format!("{name}: "))?,
            None if service.fields.iter().any(|field| field.secret && field.name == name) => {
                return Err(Error::invalid(format_args!(
                    "others on this machine can read a command line, so {name} stays off it"
                ))
                .hint(format_args!("write {name}=- and give it on stdin, or {name}=@FILE")));
            }
            None => value.to_owned(),
        };
        fields.insert(name, value);
    }
    let (has_terminal, has_client) = (io::stdin().is_terminal(), fields.contains_key("client_id"));
    for field in &service.fields {
        let offers_key = has_terminal && field.name == if has_client { "client_secret" } else { "key" };
        if fields.contains_key(&field.name) || (field.optional && !offers_key) {
            continue;
        }
        let prompt = format!("{}{}: ", field.label, if field.optional { " (Enter for none)" } else { "" });
        if field.secret {
            fields.insert(field.name.clone(), read_secret(&prompt)?);
        } else if has_terminal {
            eprint!("{prompt}");
            fields.insert(field.name.clone(), io::stdin().lines().next().transpose()?.unwrap_or_default());
        }
    }
    Ok(fields)
}

async fn manage(client: &Client, command: Manage, output: Output) -> Result<()> {
    let find = async |name: &str| client.call::<ConnectionDetail>(Method::GET, &["connections", name]).await;
    let change = async |name: &str, trusts_hints, reads| {
        client
            .call_with(Method::PATCH, &["connections", name], &ConnectionChanges { trusts_hints, reads })
            .await
    };
    let changed = match command {
        Manage::Ls => return list(client.call(Method::GET, &["connections"]).await?, output),
        Manage::Rm { name } => {
            return list(client.call(Method::DELETE, &["connections", &name]).await?, output);
        }
        Manage::Show { name } => return output.show(&find(&name).await?, detail),
        Manage::Refresh { name } => {
            output.waiting("Checking", client.call(Method::POST, &["connections", &name, "refresh"])).await
        }
        Manage::SignIn { name, key, browser } => {
            let has_key = key || !(browser || find(&name).await?.connection.oauth);
            let secret = has_key.then(|| read_secret("Key or password: ")).transpose()?;
            client.call_with(Method::POST, &["connections", &name, "sign-in"], &NewSignIn { secret }).await
        }
        Manage::Trust { name, actions } if actions.is_empty() => change(&name, Some(true), None).await,
        Manage::Trust { name, actions } => {
            change(&name, None, Some([find(&name).await?.connection.reads, actions].concat())).await
        }
        Manage::Distrust { name } => change(&name, Some(false), Some(Vec::new())).await,
    };
    report(client, changed?, output).await
}

/// On a terminal, it first waits for the user to sign in.
async fn report(client: &Client, mut connection: Connection, output: Output) -> Result<()> {
    if let Some(url) = connection.sign_in_url.as_ref().filter(|_| io::stdout().is_terminal() && !output.json)
    {
        eprintln!("Sign in at\n{url}");
        let name = connection.name.clone();
        let signed_in = async {
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                let now: Connection = client.call(Method::GET, &["connections", &name]).await?;
                if now.sign_in_url.is_none() && (now.status == ConnectionStatus::Ready || now.error.is_some())
                {
                    return Ok::<_, Error>(now);
                }
            }
        };
        connection = output.waiting("Waiting for you", signed_in).await?;
    }
    match connection.error.clone().filter(|_| connection.sign_in_url.is_none()) {
        Some(error) => Err(error.hint(format_args!(
            "once that is mended, run `roost connections refresh {0}`; or give up with `roost connections rm {0}`",
            connection.name
        ))),
        None => output.show(&connection, summary),
    }
}

fn summary(connection: &Connection) -> String {
    let Connection { name, address, actions, hinted, .. } = connection;
    let actions = if *actions == 1 { "1 action".into() } else { format!("{actions} actions") };
    match (&connection.sign_in_url, &connection.error) {
        (Some(url), _) => format!("To finish connecting {name}, sign in at\n{url}\n"),
        (_, Some(error)) => format!("{name} ({address}) {}: {error}\n", status(connection)),
        _ if connection.kind == ConnectionKind::Account || connection.status != ConnectionStatus::Ready => {
            format!("{name} ({address}) {}.\n", status(connection))
        }
        _ if *hinted > 0 && !connection.trusts_hints => format!(
            "{name} has {actions}, and {hinted} say that they only read.\n\
             To let agents call those without approval, run `roost connections trust {name}`.\n"
        ),
        _ => format!("{name} has {actions}. `roost tools help {name}` lists them.\n"),
    }
}

fn status(connection: &Connection) -> &'static str {
    match connection.status {
        ConnectionStatus::Ready => "is ready",
        ConnectionStatus::NeedsSignIn => "needs a sign-in",
        ConnectionStatus::Failed => "has failed",
    }
}

fn detail(ConnectionDetail { connection, tools, left_out }: &ConnectionDetail) -> String {
    let row = |tool: &ConnectedTool| {
        [tool.name.clone(), if tool.needs_approval { "asks" } else { "no" }.into(), tool.summary.clone()]
    };
    let mut text = summary(connection);
    text.extend(connection.computer.iter().map(|computer| format!("It runs in the computer {computer}.\n")));
    text.extend((!tools.is_empty()).then(|| table(["ACTION", "APPROVAL", "WHAT"], tools.iter().map(row))));
    text.extend(left_out.iter().map(|why| format!("Left out: {why}\n")));
    text
}

fn list(connections: Vec<Connection>, output: Output) -> Result<()> {
    let row = |it: &Connection| {
        let status = status(it).trim_start_matches("is ").trim_start_matches("has ").to_owned();
        [it.name.clone(), it.service.clone(), status, it.actions.to_string(), it.address.clone()]
    };
    output.show(&connections, |all| {
        table(["NAME", "SERVICE", "STATUS", "ACTIONS", "ADDRESS"], all.iter().map(row))
    })
}
