//! What each kind of step means: how it changes the image's settings, and what it runs. No I/O.

use std::collections::BTreeMap;
use std::path::Path;

use roost_api::image::{Action, Copied, Settings, Stack, expand};
use roost_wire::guest::{Command, DEFAULT_USER};
use roost_wire::{Error, Result};
use serde::{Serialize, Serializer};

use super::builder::own;
use super::builds::Manner;

/// What `$PATH` stands for in an image that sets none.
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Of all variables together. Each command is started with them.
pub const MAX_ENVIRONMENT: usize = 512 << 10;

/// A stage, as far as it has come.
#[derive(Clone)]
pub struct State {
    /// Only its files count.
    pub stack: Stack,
    pub settings: Settings,
    args: BTreeMap<String, String>,
    manner: Manner,
}

#[derive(Serialize)]
pub struct Task {
    pub command: Command,
    /// A tar for `layer copy`, whose last two arguments are then still to come.
    pub input: Option<Input>,
}

#[derive(Serialize)]
pub enum Input {
    Upload { key: String, path: String },
    Stage { stack: Box<Files>, pattern: String },
}

/// Serializes as what decides an image's files, so that a new name for the same ones finds the cache.
pub struct Files(pub Stack);

impl Serialize for Files {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Stack { id, base, layers, has_disk, .. } = &self.0;
        (base, layers, id.as_ref().filter(|_| *has_disk)).serialize(to)
    }
}

impl From<Command> for Task {
    fn from(command: Command) -> Self {
        Self { command, input: None }
    }
}

impl State {
    pub fn new(stack: Stack, manner: Manner) -> Self {
        Self { settings: stack.settings.clone(), stack, args: BTreeMap::new(), manner }
    }

    pub fn of_stage(done: &[Self], number: usize) -> Result<&Self> {
        done.get(number).ok_or_else(|| Error::invalid(format_args!("stage {number} does not come earlier")))
    }

    /// Changes the settings, and returns what must be done to the files.
    pub fn take(&mut self, action: Action, done: &[Self]) -> Result<Vec<Task>> {
        let is_e2b = self.manner == Manner::E2b;
        let defaults = &self.settings.defaults;
        let user = defaults.user.clone().unwrap_or_else(|| if is_e2b { DEFAULT_USER } else { "root" }.into());
        let cwd = defaults.cwd.clone().or((!is_e2b).then(|| "/".into()));
        let env: BTreeMap<_, _> = self.args.clone().into_iter().chain(defaults.env.clone()).collect();
        let mut variables = env.clone();
        variables.entry("PATH".into()).or_insert_with(|| PATH.into());
        let word = |word: &str| expand(word, &variables);
        let values = |pairs: BTreeMap<String, String>| -> Result<Vec<_>> {
            let mut room = MAX_ENVIRONMENT
                .saturating_sub(env.iter().map(|(name, value)| name.len() + value.len()).sum());
            let pair = |(name, value): (String, String)| {
                if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                    return Err(Error::invalid(format_args!("{name:?} cannot be a variable")));
                }
                let value = word(&value)?;
                room = room
                    .checked_sub(name.len() + value.len())
                    .ok_or_else(|| Error::invalid("the variables are over 512 KiB long"))?;
                Ok((name, value))
            };
            pairs.into_iter().map(pair).collect()
        };

        let command = match action {
            Action::Run { argv, user: other } => Some(Command {
                argv,
                env: env.clone(),
                cwd,
                user: other.or(Some(user)),
                ..Command::default()
            }),
            Action::Arg(pairs) => {
                self.args.extend(values(pairs)?);
                None
            }
            Action::Env(pairs) => {
                self.settings.defaults.env.extend(values(pairs)?);
                None
            }
            Action::User(name) => {
                let name = word(&name)?;
                let may_be_new = is_e2b && name != "root" && name != DEFAULT_USER;
                let add = may_be_new.then(|| own(&["layer", "account", &name]));
                self.settings.defaults.user = Some(name);
                add
            }
            Action::Workdir(path) => {
                let path = Path::new(defaults.cwd.as_deref().unwrap_or("/")).join(word(&path)?);
                let path = path.components().collect::<std::path::PathBuf>().display().to_string();
                let make = (path != "/").then(|| own(&["layer", "folder", &user, &path]));
                self.settings.defaults.cwd = Some(path);
                make
            }
            Action::Copy { sources, target, owner, mode } => {
                let (target, owner) = (word(&target)?, owner.as_deref().map(word).transpose()?);
                let copy = |source| {
                    let (input, keeps_owners) = match source {
                        Copied::Upload { key, path, keeps_owners } => {
                            (Input::Upload { key, path }, keeps_owners)
                        }
                        Copied::Stage { stage, path } => {
                            let stack = Box::new(Files(Self::of_stage(done, stage)?.stack.clone()));
                            (Input::Stage { stack, pattern: word(&path)? }, true)
                        }
                    };
                    let usual = if keeps_owners {
                        ""
                    } else if is_e2b {
                        &user
                    } else {
                        "root"
                    };
                    let [cwd, mode] = [&cwd, &mode].map(|text| text.as_deref().unwrap_or_default());
                    let command =
                        own(&["layer", "copy", &user, cwd, &target, owner.as_deref().unwrap_or(usual), mode]);
                    Ok(Task { command, input: Some(input) })
                };
                return sources.into_iter().map(copy).collect();
            }
        };
        Ok(command.into_iter().map(Task::from).collect())
    }
}
