//! Following a recipe. Each step that changes files runs in a new builder, and its result is cached
//! under a hash of the disks that it started from and of all that it was told.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use roost_api::computer::{Backend, Changes};
use roost_api::image::{self, Level, Order, Recipe, SCRATCH, Source, Stack, Start};
use roost_api::node::{Info, Request};
use roost_wire::guest::{Command, DEFAULT_USER};
use roost_wire::{Context, Error, Kind, Result};
use serde::Serialize;

use super::builder::{Builder, as_root, own};
use super::builds::{Manner, Running};
use super::names::Name;
use super::oci::{self, Oci};
use super::steps::{Input, State, Task};
use crate::App;
use crate::db::User;
use crate::db::images::{Build, Details};
use crate::egress::fetch::gather;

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
            settings.start =
                Start { run: start.map(command).or(settings.start.run.take()), ready: ready.map(command) };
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

    async fn begin(&self, source: Source, done: &[State]) -> Result<State> {
        let (app, user) = (self.app, self.user);
        let oci = match source {
            Source::Stage(number) => return State::of_stage(done, number).cloned(),
            Source::Image(name) => return self.begin_with_own(&Name::to_find(&name)?).await,
            Source::Either { reference, .. } if self.is_own(&reference).await? => {
                return self.begin_with_own(&Name::parse(&reference)?).await;
            }
            Source::Either { reference, login } | Source::Registry { reference, login } => {
                self.say(Level::Info, format_args!("FROM {reference}"));
                Oci::pull(app, &reference, login).await.context(format_args!("cannot pull {reference}"))?
            }
            Source::Archive(key) => {
                Oci::read(app.images.uploads.find(user, &key)?).await.context("cannot read the archive")?
            }
        };
        let mut state = State::new(self.describe(SCRATCH).await?, self.manner);
        state.settings.defaults = oci.defaults.clone();
        state.stack = self.unpack(&state.stack, oci).await?;
        if self.manner == Manner::E2b {
            let install = Command {
                timeout_ms: Some(600_000),
                env: state.settings.defaults.env.clone(),
                ..as_root(&["/bin/sh", "-c", include_str!("provision.sh")])
            };
            self.say(Level::Info, "installing what sandboxes expect");
            match self.apply(&state.stack, vec![install.into()], false).await {
                Ok(stack) => state.stack = stack,
                Err(error) => self.say(Level::Warn, format_args!("going on without it: {error}")),
            }
        }
        self.with_user(state).await
    }

    async fn is_own(&self, reference: &str) -> Result<bool> {
        let Some(name) = Name::parse(reference).ok().filter(|_| !reference.contains('/')) else {
            return Ok(false);
        };
        let images = self.app.db.images(self.user, Some(&name.image)).await?;
        Ok(images.iter().any(|image| image.tagged(name.tag.as_deref()).is_ok())
            || self.app.is_stock(&name.image).await?)
    }

    async fn begin_with_own(&self, name: &Name) -> Result<State> {
        self.say(Level::Info, format_args!("FROM {name}"));
        let turn = self.app.images.sweeping.lock().await;
        let (found, build) = self.app.look_up(self.user, name).await?;
        self.running.claimed.lock().extend(build);
        drop(turn);
        self.with_user(State::new(self.describe(&found.for_node).await?, self.manner)).await
    }

    /// Only stock images are known to have roost's usual user.
    async fn with_user(&self, mut state: State) -> Result<State> {
        match self.manner {
            _ if state.stack.stock != SCRATCH => {}
            Manner::Docker => drop(state.settings.defaults.user.get_or_insert_with(|| "root".into())),
            Manner::E2b => {
                state.stack = self
                    .apply(&state.stack, vec![own(&["layer", "admin", DEFAULT_USER]).into()], false)
                    .await?
            }
        }
        Ok(state)
    }

    /// A stock image may have to be built first.
    async fn describe(&self, image: &str) -> Result<Stack> {
        let report = async {
            loop {
                tokio::time::sleep(Duration::from_secs(3)).await;
                self.app.stock_images().await?.progress.iter().for_each(|line| self.say(Level::Output, line));
            }
        };
        tokio::select! { stack = self.app.about_images(Order::Describe(image.to_owned())) => stack, failed = report => failed }
    }

    async fn unpack(&self, scratch: &Stack, mut oci: Oci) -> Result<Stack> {
        let (layers, log) = (oci.layers.clone(), &self.running.log);
        let hash = self.hash(scratch, &layers.iter().map(|layer| &layer.content).collect::<Vec<_>>())?;
        if let Some(stack) = self.cached(&hash).await? {
            return Ok(stack);
        }
        let builder = Builder::start(self.app, self.user, scratch, &self.size).await?;
        let fill = async {
            for (number, layer) in (1..).zip(&layers) {
                self.say(Level::Info, format_args!("unpacking layer {number} of {}", layers.len()));
                let unpack =
                    async { builder.run(own(&["layer", "unpack"]), Some(oci.open(layer).await?), log).await };
                unpack.await.context(format_args!("cannot unpack layer {number}"))?;
            }
            builder.run(own(&["layer", "keep-path"]), None, log).await
        };
        let filled = fill.await;
        self.keep(builder, filled, &hash).await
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
        Ok(oci::sha256(&serde_json::to_vec(&(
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
        self.app.db.cache_step(self.user, hash, &id, stack.top_size).await.map(|()| stack)
    }

    fn say(&self, level: Level, text: impl ToString) {
        self.running.log.say(level, text);
    }
}
