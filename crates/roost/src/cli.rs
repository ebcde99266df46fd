//! The commands and their options.

use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use roost_api::computer::{Backend, Changes, OnIdle, Size};

use crate::config::Span;
use crate::service::Role;

const VARIABLES: &str = "Variables:
  ROOST_HOME              One server's state and roost.toml [default: /var/lib/roost]
  ROOST_CACHE             Built images, kernels and VMMs [default: /var/cache/roost]
  ROOST_URL, ROOST_TOKEN  A server elsewhere, and a key for it";

/// Self-hosted computers for AI agents
///
/// Each agent gets a computer with its own kernel, which sleeps when idle and wakes on a message. Start with
/// `sudo roost up`, which prepares this machine and pairs a phone.
#[derive(Parser)]
#[command(name = "roost", version, after_long_help = VARIABLES)]
pub struct Cli {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Prepare what is missing, then serve in the foreground
    Up(Box<crate::commands::up::Options>),
    /// Put every computer to sleep, and end every process of this home
    Down,
    /// Say which backends work here, by booting each
    Doctor,
    /// Print the variables that lead other programs to this server
    Env,
    #[command(flatten)]
    Access(crate::commands::access::Command),
    #[command(flatten)]
    Agents(crate::commands::agents::Command),
    /// Make a computer
    Create {
        name: String,
        /// One of those that `roost image ls` lists [default: base]
        #[arg(long)]
        image: Option<String>,
        /// Start it with your notes in /memory
        #[arg(long)]
        with_memory: bool,
        #[command(flatten)]
        settings: Settings,
    },
    /// Build, import, list and remove images
    #[command(subcommand)]
    Image(crate::commands::images::Command),
    /// List the computers
    Ls,
    /// Describe a computer
    Show { name: String },
    /// Change a computer's size, or what it does when idle
    Set {
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Delete computers and their disks
    Rm {
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Run a command in a computer
    Exec(Exec),
    /// Open a terminal in a computer
    Shell {
        name: String,
        #[arg(long, short)]
        user: Option<String>,
    },
    /// Copy a file or folder into or out of a computer, written NAME:PATH
    Cp {
        source: String,
        destination: String,
        /// The user to be in the computer
        #[arg(long, short)]
        user: Option<String>,
    },
    /// Save a computer's memory, and free it
    Sleep { name: String },
    /// End a computer's processes, and keep its disk
    Stop { name: String },
    /// Wake or boot a computer
    Wake { name: String },
    /// Copy a computer with its running processes, up to twenty times
    Fork {
        name: String,
        #[arg(required = true)]
        new: Vec<String>,
    },
    /// Keep a computer's memory and disk as they are now
    Checkpoint {
        name: String,
        label: String,
        /// Delete the checkpoint instead
        #[arg(long)]
        remove: bool,
    },
    /// Take a computer back to a checkpoint
    Rollback { name: String, label: String },
    /// Print a computer's last start, step by step, and its console
    Logs { name: String },
    #[command(flatten)]
    Egress(crate::commands::egress::Command),
    /// Bring notes in, search them, and keep or take away the memory
    #[command(subcommand)]
    Memory(crate::commands::memory::Command),
    /// Call a tool as yourself; `roost tools help` lists them
    #[command(disable_help_flag = true)]
    Tools {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<String>,
    },
    #[command(flatten)]
    Permits(crate::commands::permits::Command),
    #[command(flatten)]
    Connections(crate::commands::connections::Command),
    #[command(flatten)]
    People(crate::commands::people::Command),
    #[command(flatten)]
    Voice(crate::commands::voice::Command),
    #[command(flatten)]
    Browser(crate::commands::browser::Command),
    #[command(flatten)]
    Vault(crate::commands::vault::Command),
    #[command(flatten)]
    Fleet(crate::commands::fleet::Command),
    #[command(flatten)]
    Backup(crate::commands::backup::Command),
    #[command(flatten)]
    Operate(crate::commands::operate::Command),
    #[command(flatten)]
    Install(crate::commands::install::Command),
    /// Print the OpenAPI description of the HTTP API
    Openapi,
    /// Compile the lean kernel, which VMs then boot from
    LeanKernel,
    /// Time roost beside its peers, on a server of its own
    Bench(crate::bench::Options),
    #[command(hide = true)]
    Service { role: Role },
}

/// A backend, or none for `auto`.
#[derive(Clone, Copy, Default, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Choice(pub Option<Backend>);

impl std::str::FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = (text != "auto").then(|| text.parse()).transpose();
        named.map(Self).map_err(|_| format!("{text:?} is not one of auto, firecracker, qemu and gvisor"))
    }
}

impl TryFrom<String> for Choice {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[derive(Args, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[arg(long, value_name = "N")]
    cpus: Option<u32>,
    /// Such as 512M or 4G
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// The most that the disk can hold. It takes only what is written
    #[arg(long, value_name = "SIZE")]
    disk: Option<Size>,
    /// How long the computer may go unused, such as 30s or 2h, or never
    #[arg(long, value_name = "TIME")]
    idle: Option<Span>,
    /// What idleness does: sleep, stop or delete
    #[arg(long, value_name = "ACTION")]
    on_idle: Option<OnIdle>,
}

impl Settings {
    pub fn changes(&self) -> Changes {
        let (memory, disk) = (self.memory.map(|size| size.0), self.disk.map(|size| size.0));
        let seconds = |Span(idle)| if idle == Duration::MAX { 0 } else { idle.as_secs_f64().ceil() as u64 };
        Changes { cpus: self.cpus, memory, disk, idle_seconds: self.idle.map(seconds), on_idle: self.on_idle }
    }
}

#[derive(Args)]
pub struct Exec {
    pub name: String,
    #[arg(long, short)]
    pub user: Option<String>,
    /// The folder to run in [default: the user's home]
    #[arg(long, value_name = "PATH")]
    pub cwd: Option<String>,
    /// Set a variable
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = parse_variable)]
    pub env: Vec<(String, String)>,
    /// Kill the command, and all that it started, after this long
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Span>,
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<String>,
}

pub fn parse_variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write it as NAME=VALUE")
}
