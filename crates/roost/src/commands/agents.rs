//! The commands about agents, and what a user saves for their tasks.

use std::path::PathBuf;

use reqwest::Method;
use roost_api::conversation::{Agent, Author, Environment, Github, MAX_SKILL, NewGithub, Setup, Skill};
use roost_wire::{Context, Error, Result, archive};

use super::chat::{self, Chat};
use super::terminal;
use crate::client::Client;
use crate::output::{Output, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Talk to a coding agent, or to the assistant
    Chat(Chat),
    /// List the coding agents
    Agents,
    /// Folders of instructions that every agent finds in /mnt/skills
    #[command(subcommand)]
    Skill(SkillCommand),
    /// Saved set-up scripts and variables for new tasks
    #[command(subcommand)]
    Environment(EnvironmentCommand),
    /// Show or set who commits are by
    Identity {
        #[arg(requires = "email")]
        name: Option<String>,
        email: Option<String>,
    },
    /// Show, connect or disconnect a GitHub account
    Github {
        #[command(subcommand)]
        change: Option<GithubCommand>,
    },
}

#[derive(clap::Subcommand)]
pub enum SkillCommand {
    /// Add or replace the skill in a folder, under the folder's name
    Add { folder: PathBuf },
    /// List the skills
    Ls,
    /// Remove a skill
    Rm { name: String },
}

#[derive(clap::Subcommand)]
pub enum EnvironmentCommand {
    /// Save an environment
    Set {
        name: String,
        /// Run by Bash in a task's folder, before its first turn
        #[arg(long, value_name = "FILE")]
        script: Option<PathBuf>,
        #[arg(value_name = "VARIABLE=VALUE", value_parser = parse_variable)]
        variables: Vec<(String, String)>,
    },
    /// List the environments
    Ls,
    /// Remove an environment
    Rm { name: String },
}

#[derive(clap::Subcommand)]
pub enum GithubCommand {
    /// Read a personal access token from stdin
    Connect,
    /// Forget the token
    Disconnect,
}

fn parse_variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as VARIABLE=VALUE")
}

pub async fn run(client: &Client, command: Command, output: Output) -> Result<()> {
    match command {
        Command::Chat(chat) => chat::run(client, chat, output).await,
        Command::Agents => {
            output.show(&client.call::<Vec<Agent>>(Method::GET, &["agents"]).await?, |agents| {
                let row = |Agent { name, title, api, ready }: &Agent| {
                    [
                        name.clone(),
                        title.clone(),
                        api.to_string(),
                        if *ready { "yes" } else { "no model" }.into(),
                    ]
                };
                table(["NAME", "TITLE", "API", "READY"], agents.iter().map(row))
            })
        }
        Command::Skill(command) => skill(client, command, output).await,
        Command::Environment(command) => environment(client, command, output).await,
        Command::Identity { name, email } => {
            let author = match name.zip(email) {
                Some((name, email)) => {
                    client.call_with(Method::PUT, &["identity"], &Author { name, email }).await
                }
                None => client.call(Method::GET, &["identity"]).await,
            };
            output.show(&author?, |Author { name, email }| match name.is_empty() {
                true => "none is set".into(),
                false => format!("{name} <{email}>"),
            })
        }
        Command::Github { change } => {
            let account = match change {
                None => client.call(Method::GET, &["github"]).await,
                Some(GithubCommand::Disconnect) => client.call(Method::DELETE, &["github"]).await,
                Some(GithubCommand::Connect) => {
                    let token = terminal::read_secret("GitHub token: ")?;
                    client.call_with(Method::PUT, &["github"], &NewGithub { token }).await
                }
            };
            output.show(&account?, |Github { login }| {
                login
                    .as_ref()
                    .map_or("no account is connected".into(), |login| format!("connected as {login}"))
            })
        }
    }
}

async fn skill(client: &Client, command: SkillCommand, output: Output) -> Result<()> {
    match command {
        SkillCommand::Ls => {
            output.show(&client.call::<Vec<Skill>>(Method::GET, &["skills"]).await?, |skills| {
                let row = |skill: &Skill| {
                    [skill.name.clone(), skill.source.to_string(), format!("{:.80}", skill.description)]
                };
                table(["NAME", "SOURCE", "DESCRIPTION"], skills.iter().map(row))
            })
        }
        SkillCommand::Rm { name } => output
            .show(&client.call::<Skill>(Method::DELETE, &["skills", &name]).await?, |_| {
                format!("removed {name}")
            }),
        SkillCommand::Add { folder } => {
            let folder = folder.canonicalize().context(format_args!("cannot read {}", folder.display()))?;
            let (name, mut packed) = (folder.file_name().unwrap_or_default().to_string_lossy(), Vec::new());
            if !folder.join("SKILL.md").exists() {
                return Err(Error::invalid(format_args!("{} has no SKILL.md", folder.display()))
                    .hint("name one skill's folder"));
            }
            archive::pack(&folder, &mut packed)?;
            if packed.len() > MAX_SKILL {
                return Err(Error::invalid(format_args!("a skill may take {} MiB", MAX_SKILL >> 20)));
            }
            let added = client.send(client.request(Method::PUT, &["skills", &name])?.body(packed)).await?;
            output.show(&added.json::<Skill>().await?, |_| {
                format!("added {name}; new computers have it, and others will once they have been stopped")
            })
        }
    }
}

async fn environment(client: &Client, command: EnvironmentCommand, output: Output) -> Result<()> {
    let (changed, verb): (Environment, _) = match command {
        EnvironmentCommand::Ls => {
            return output.show(
                &client.call::<Vec<Environment>>(Method::GET, &["environments"]).await?,
                |all| {
                    let row = |Environment { name, script, variables }: &Environment| {
                        let names: Vec<_> = variables.keys().map(String::as_str).collect();
                        [
                            name.clone(),
                            names.join(","),
                            format!("{:.60}", script.lines().next().unwrap_or_default()),
                        ]
                    };
                    table(["NAME", "VARIABLES", "SCRIPT"], all.iter().map(row))
                },
            );
        }
        EnvironmentCommand::Rm { name } => {
            (client.call(Method::DELETE, &["environments", &name]).await?, "removed")
        }
        EnvironmentCommand::Set { name, script, variables } => {
            let script = script.map(crate::read_text).transpose()?.unwrap_or_default();
            let setup = Setup { script, variables: variables.into_iter().collect() };
            (client.call_with(Method::PUT, &["environments", &name], &setup).await?, "saved")
        }
    };
    output.show(&changed, |changed| format!("{verb} {}", changed.name))
}
