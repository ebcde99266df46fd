//! Following a recipe. Each step that changes files runs in a new builder, and its result is cached
//! under a hash of the disks that it started from and of all that it was told.

mod sources;

use std::sync::Arc;

use futures_util::TryStreamExt;
use roost_api::computer::{Backend, Changes};
use roost_api::image::{self, Level, Order, Recipe, Stack, Start};
use roost_api::node::{Info, Request};
use roost_wire::guest::{Command, DEFAULT_USER};
use roost_wire::{Context, Error, Kind, Result};
use serde::Serialize;

use super::builder::{Builder, as_root, own};
use super::builds::{Manner, Running};

use super::oci;
use super::steps::{Input, State, Task};
use crate::App;
use crate::db::User;
use crate::db::images::{Build, Details};
use roost_outside::gather;

pub struct Work<'a> {
    app: &'a Arc<App>,
    user: &'a User,
    running: &'a Running,
    manner: Manner,
    backend: Backend,
    /// Of each builder.
    size: Changes,
}

impl<'a> Work<'a> {
    pub async fn new(
        app: &'a Arc<App>,
        user: &'a User,
        running: &'a Running,
        manner: Manner,
        asked: &Details,
    ) -> Result<Self> {
        let Info { backend, defaults, .. } = app.node.call(&Request::Info).await?;
        // What runs in little memory is often built in much.
        let (cpus, memory) =
            (asked.cpus.max(Some(defaults.shape.cpus)), asked.memory.max(Some(defaults.shape.memory)));
        Ok(Self {
            app,
            user,
            running,
            manner,
            backend,
            size: Changes { cpus, memory, idle_seconds: Some(0), ..Changes::default() },
        })
    }

    /// Counts the steps in `build` as it goes.
    pub async fn follow(self, Recipe { stages, start, ready }: Recipe, build: &mut Build) -> Result<Stack> {
        let (mut done, count) = (Vec::new(), stages.iter().map(|stage| stage.steps.len()).sum::<usize>());
        for stage in stages {
            let mut state = self.begin(stage.from, &done).await?;
            for step in stage.steps {
                build.details.step += 1;
                self.say(Level::Info, format_args!("[{}/{count}] {}", build.details.step, step.title));
                let tasks = state.take(step.action, &done).context(&step.title)?;
                state.stack = self.apply(&state.stack, tasks, step.force).await.context(&step.title)?;
            }
            done.push(state);
        }
        build.details.step += 1;
        let State { stack, mut settings, .. } =
            done.pop().ok_or_else(|| Error::invalid("there is no stage"))?;
        if start.is_some() || ready.is_some() {
            // A template that is built on this one may change these, and still inherit the command.
            let (user, cwd) =
                (settings.defaults.user.as_deref().unwrap_or(DEFAULT_USER), &settings.defaults.cwd);
            let command =
                |argv| Command { argv, user: Some(user.to_owned()), cwd: cwd.clone(), ..Command::default() };
            let run = start.map(command).or(settings.start.run.take()).filter(|run| !run.argv.is_empty());
            settings.start = Start { run, ready: ready.map(command) };
        }
        (settings.cpus, settings.memory) =
            (build.details.cpus.or(settings.cpus), build.details.memory.or(settings.memory));
        self.say(
            Level::Info,
            if settings.start == Start::default() {
                "saving a template"
            } else {
                "starting it, and saving a template once it is ready"
            },
        );
        self.app.let_image_online(self.user, &build.id).await?;
        let finish =
            Order::Finish { from: stack.reference(), id: build.id.clone(), settings: Box::new(settings) };
        let (stack, unsaved): (_, Option<Error>) = self.app.about_images(finish).await?;
        if let Some(why) = unsaved {
            self.say(
                Level::Warn,
                format_args!(
                    "each computer will run the start command itself, since no template can be saved: {why}"
                ),
            );
        }
        Ok(stack)
    }

    async fn apply(&self, parent: &Stack, tasks: Vec<Task>, force: bool) -> Result<Stack> {
        if tasks.is_empty() {
            return Ok(parent.clone());
        }
        let hash = self.hash(parent, &tasks)?;
        if !force && let Some(stack) = self.cached(&hash).await? {
            return Ok(stack);
        }
        let builder = Builder::start(self.app, self.user, parent, &self.size).await?;
        let perform = async {
            for task in tasks {
                self.perform(&builder, task).await?;
            }
            Ok(())
        };
        let performed = perform.await;
        self.keep(builder, performed, &hash).await
    }

    async fn perform(&self, builder: &Builder, Task { command, input }: Task) -> Result<()> {
        let log = &self.running.log;
        let naming = |root: &str, path: &str| {
            let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            Command {
                argv: [&command.argv[..], &[root.to_owned(), name.to_owned()]].concat(),
                ..command.clone()
            }
        };
        match input {
            None => builder.run(command, None, log).await,
            Some(Input::Upload { key, path }) => {
                let tar = oci::decompressed(
                    super::uploads::read(&self.app.images.uploads.find(self.user, &key)?, 0, u64::MAX)
                        .await?,
                );
                builder.run(naming(&path, &path), Some(tar), log).await
            }
            Some(Input::Stage { stack, pattern }) => {
                let stage = Builder::start(self.app, self.user, &stack.0, &self.size).await?;
                let list = as_root(&["/bin/sh", "-c", r#"IFS=; printf '%s\0' $0"#, &pattern]);
                let listed = if pattern.contains(['*', '?', '[']) {
                    gather(stage.read(list)).await?
                } else {
                    pattern.into()
                };
                for path in String::from_utf8_lossy(&listed).split_terminator('\0') {
                    let tar = stage
                        .read(own(&["files", "pack", path]))
                        .map_err(|error| Error { kind: Kind::Invalid, ..error });
                    builder.run(naming("", path), Some(Box::pin(tar)), log).await?;
                }
                stage.remove().await
            }
        }
    }

    fn hash(&self, parent: &Stack, told: &impl Serialize) -> Result<String> {
        Ok(roost_wire::sha256(serde_json::to_vec(&(
            &self.user.0,
            self.backend,
            super::steps::Files(parent.clone()),
            told,
        ))?))
    }

    async fn cached(&self, hash: &str) -> Result<Option<Stack>> {
        let _turn = self.app.images.sweeping.lock().await;
        let Some(id) = self.app.db.cached_step(hash).await? else { return Ok(None) };
        self.running.claimed.lock().push(id.clone());
        let stack = self.app.about_images(Order::Describe(image::reference("step", &id))).await.ok();
        Ok(stack.inspect(|_| self.say(Level::Info, "cached")))
    }

    async fn keep(&self, builder: Builder, outcome: Result<()>, hash: &str) -> Result<Stack> {
        if let Err(error) = outcome {
            let _ = builder.remove().await;
            return Err(error);
        }
        let id = roost_wire::random_hex::<10>();
        self.running.claimed.lock().push(id.clone());
        let stack = builder.commit(id.clone()).await?;
        self.app.db.cache_step(self.user, hash, &id, &stack).await.map(|()| stack)
    }

    fn say(&self, level: Level, text: impl ToString) {
        self.running.log.say(level, text);
    }
}
