//! `roost.toml`. Every setting has a default, so the file need not exist.

mod values;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use roost_api::computer::{Changes, GIB, Size, Spec};
use roost_api::conversation::{AcpProgram, Harness};
use roost_api::gateway::Api;
use roost_node::SnapshotPolicy;
use roost_wire::{Context, Error, Result};
use serde::Deserialize;

pub use self::values::{Span, parse_address};
use crate::cli::{Choice, Settings};

/// Every setting with its default, as comments.
pub const EXAMPLE: &str = include_str!("roost.toml");

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    pub backend: Choice,
    database: Option<String>,
    pub https: crate::https::Settings,
    pub fleet: crate::commands::fleet::Settings,
    pool: u8,
    boot_deadline: Span,
    kernel_args: String,
    memory_limit: Option<Size>,
    computer: Settings,
    sleep: Sleep,
    harnesses: Vec<String>,
    agents: BTreeMap<String, OtherAgent>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sleep {
    compress_after: Span,
    drop_after: Span,
    budget: Size,
}

/// A program that speaks the Agent Client Protocol.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OtherAgent {
    title: Option<String>,
    api: Api,
    command: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    folder: Option<PathBuf>,
}

/// Each is a drive, and Firecracker has room for 19 devices.
const MAX_AGENT_FOLDERS: usize = 4;

impl OtherAgent {
    /// `folders` counts the agents that have one, up to and with this one.
    fn check(&self, name: &str, folders: usize) -> Result<()> {
        roost_api::check_name("agent", name)?;
        let cause = match &self.folder {
            _ if built_in(name).is_some() || name == "platform" || name == "assistant" => {
                "has a name of roost's own".to_owned()
            }
            _ if self.command.is_empty() => "has an empty command".to_owned(),
            Some(folder) if !folder.is_absolute() => "needs an absolute path as its folder".to_owned(),
            Some(_) if folders > MAX_AGENT_FOLDERS => {
                format!("has a folder, and only {MAX_AGENT_FOLDERS} agents may")
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format_args!("the agent {name} {cause}")).hint("see docs/agents/coding-agents.md"))
    }
}

fn built_in(name: &str) -> Option<Harness> {
    Harness::BUILT_IN.into_iter().find(|harness| harness.name() == name)
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7420).into(),
            backend: Choice(None),
            database: None,
            https: Default::default(),
            fleet: Default::default(),
            pool: 2,
            boot_deadline: Span(Duration::from_secs(120)),
            kernel_args: String::new(),
            memory_limit: None,
            computer: Settings::default(),
            sleep: Sleep::default(),
            harnesses: Harness::BUILT_IN.iter().map(|harness| harness.name().to_owned()).collect(),
            agents: BTreeMap::new(),
        }
    }
}

impl Default for Sleep {
    fn default() -> Self {
        let hours = |hours: u64| Span(Duration::from_secs(hours * 3600));
        Self { compress_after: hours(6), drop_after: hours(14 * 24), budget: Size(32 * GIB) }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let text = std::fs::read_to_string(path).context(path.display())?;
        let config: Self = toml::from_str(&text)
            .map_err(Error::invalid)
            .context(path.display())
            .hint("`roost config` prints every setting")?;
        for (keys, verdict) in config.verdicts() {
            let line = line_of(&text, &keys).map(|line| format!(", line {line}")).unwrap_or_default();
            verdict.context(format_args!("{}{line}", path.display()))?;
        }
        Ok(config)
    }

    /// What a setting's type alone does not check, each with the keys that lead to it.
    fn verdicts(&self) -> Vec<(Vec<&str>, Result<()>)> {
        let Changes { cpus, memory, disk, .. } = self.computer.changes();
        let fits = |changes: Changes| changes.applied_to(&Spec::default()).map(drop);
        let mut all = vec![
            (vec!["computer", "cpus"], fits(Changes { cpus, ..Default::default() })),
            (vec!["computer", "memory"], fits(Changes { memory, ..Default::default() })),
            (vec!["computer", "disk"], fits(Changes { disk, ..Default::default() })),
            (vec!["database"], self.check_database()),
            (vec!["harnesses"], self.built_in_harnesses().map(drop)),
        ];
        all.extend(self.https.verdicts().map(|(key, verdict)| (vec!["https", key], verdict)));
        all.extend(self.fleet.verdicts().map(|(key, verdict)| (vec!["fleet", key], verdict)));
        let mut folders = 0;
        for (name, agent) in &self.agents {
            folders += usize::from(agent.folder.is_some());
            all.push((vec!["agents", name], agent.check(name, folders)));
        }
        all
    }

    /// The address of the database, unless that is in the home.
    pub fn database(&self) -> Option<String> {
        self.databases().next()
    }

    /// That of the environment, and then that of the file.
    pub fn databases(&self) -> impl Iterator<Item = String> {
        std::env::var("ROOST_DATABASE").into_iter().chain(self.database.clone()).filter(|url| !url.is_empty())
    }

    /// The address is not quoted, since it may hold a password.
    fn check_database(&self) -> Result<()> {
        let is_postgres =
            |url: url::Url| ["postgres", "postgresql"].contains(&url.scheme()) && url.has_authority();
        match self.database.as_deref() {
            Some(url) if !url.is_empty() && !url.parse().is_ok_and(is_postgres) => {
                Err(Error::invalid("`database` is not an address of PostgreSQL")
                    .hint("write it as postgres://USER:PASSWORD@HOST/NAME, or leave it out for SQLite"))
            }
            _ => Ok(()),
        }
    }

    fn built_in_harnesses(&self) -> Result<Vec<Harness>> {
        let find = |(index, name): (usize, &String)| {
            let harness = built_in(name).filter(|_| !self.harnesses[..index].contains(name));
            let wrong = || Error::invalid(format_args!("`harnesses` names {name:?}"));
            harness.ok_or_else(wrong).hint("it lists any of claude, codex and opencode, once")
        };
        self.harnesses.iter().enumerate().map(find).collect()
    }

    fn harnesses(&self) -> Result<Vec<(Harness, Option<PathBuf>)>> {
        let others = self.agents.iter().map(|(name, OtherAgent { title, api, command, env, folder })| {
            let (name, title) = (name.clone(), title.as_ref().unwrap_or(name).clone());
            let program = AcpProgram { name, title, api: *api, command: command.clone(), env: env.clone() };
            (Harness::Other(program), folder.clone())
        });
        Ok(self.built_in_harnesses()?.into_iter().map(|harness| (harness, None)).chain(others).collect())
    }

    fn defaults(&self) -> Result<Spec> {
        // A small host gives each computer half of what it has.
        let half = (rustix::system::sysinfo().totalram as u64 / 2).next_multiple_of(GIB / 4);
        let mut spec = Spec::default();
        spec.shape.memory = spec.shape.memory.min(half);
        self.computer.changes().applied_to(&spec)
    }

    pub fn node(&self, root: PathBuf, authority: String) -> Result<roost_node::Config> {
        let Sleep {
            compress_after: Span(compress_after),
            drop_after: Span(drop_after),
            budget: Size(budget),
        } = self.sleep;
        Ok(roost_node::Config {
            skills: root.with_file_name("skills"),
            harnesses: self.harnesses()?,
            root,
            cache: crate::home::cache(),
            backend: self.backend.0,
            defaults: self.defaults()?,
            pool_size: self.pool.into(),
            authority,
            boot_deadline: self.boot_deadline.0.min(Duration::from_secs(3600)),
            kernel_args: self.kernel_args.clone(),
            memory_limit: self.memory_limit.map(|size| size.0),
            snapshots: SnapshotPolicy { compress_after, drop_after, budget },
        })
    }
}

/// The line of the last of these nested keys that the text has.
fn line_of(text: &str, keys: &[&str]) -> Option<usize> {
    let document = toml_edit::Document::parse(text).ok()?;
    let (mut item, mut span) = (document.as_item(), None);
    for key in keys {
        let Some((key, inner)) = item.as_table_like().and_then(|table| table.get_key_value(key)) else {
            break;
        };
        (item, span) = (inner, key.span());
    }
    Some(text[..span?.start].matches('\n').count() + 1)
}
