//! `roost image`.

mod context;
mod dockerfile;
mod upload;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::Method;
use roost_api::computer::Size;
use roost_api::image::{Build, Image, ImageKind, Level, Login, NewBuild, Recipe, Source, Stage, Status};
use roost_wire::{Context, Error, Result};

use self::context::BuildContext;
use crate::client::Client;
use crate::output::{Output, inert, table};

const POLL: Duration = Duration::from_millis(100);

#[derive(Subcommand)]
pub enum Command {
    /// Build an image from a Dockerfile
    Build {
        /// NAME or NAME:TAG
        name: String,
        /// The folder that COPY reads from
        #[arg(default_value = ".")]
        context: PathBuf,
        /// [default: CONTEXT/Dockerfile]
        #[arg(long, short, value_name = "DOCKERFILE")]
        file: Option<PathBuf>,
        /// Give an ARG its value
        #[arg(long, value_name = "NAME=VALUE", value_parser = crate::cli::parse_variable)]
        build_arg: Vec<(String, String)>,
        /// Run every step, even if its result is cached
        #[arg(long)]
        no_cache: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Make an image of one in a registry, an OCI archive or folder, or what `docker save` wrote
    Import {
        /// NAME or NAME:TAG
        name: String,
        /// A path, or a name such as ubuntu:24.04
        #[arg(value_name = "REF")]
        reference: String,
        #[command(flatten)]
        options: Options,
    },
    /// List the images
    Ls,
    /// Delete images, or single tags of them. Their computers go on
    Rm {
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Free the space that the cached results of steps take
    Prune,
}

#[derive(Args)]
pub struct Options {
    /// A shell command that is already running in each new computer, in place of CMD. Empty for none
    #[arg(long, value_name = "COMMAND")]
    start: Option<String>,
    /// A shell command that succeeds once the start command is ready, in place of HEALTHCHECK
    #[arg(long, value_name = "COMMAND")]
    ready: Option<String>,
    /// What the image's computers get unless they ask for another number
    #[arg(long, value_name = "N")]
    cpus: Option<u32>,
    /// What the image's computers get unless they ask for another size
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// Log in to the registry of the first image that is pulled, with the password on stdin
    #[arg(long, value_name = "USERNAME")]
    login: Option<String>,
    /// The registry that the login is for, if the build uses several
    #[arg(long, value_name = "HOST", requires = "login")]
    login_host: Option<String>,
}

pub async fn run(client: &Client, command: Command, output: Output) -> Result<()> {
    match command {
        Command::Build { name, context, file, build_arg, no_cache, options } => {
            let file = file.unwrap_or_else(|| context.join("Dockerfile"));
            let text = std::fs::read_to_string(&file).context(format_args!("cannot read {}", file.display()));
            let (text, mut context) =
                (text.hint("name the Dockerfile with `--file`")?, BuildContext::open(&context)?);
            let mut recipe = dockerfile::read(&text, build_arg.into_iter().collect(), &mut context)
                .context(file.display())?;
            recipe
                .stages
                .iter_mut()
                .flat_map(|stage| &mut stage.steps)
                .for_each(|step| step.force = no_cache);
            for bundle in context.bundles {
                upload::bundle(client, bundle).await?;
            }
            build(client, &name, recipe, options, output).await
        }
        Command::Import { name, reference, options } => {
            let from = match local_path(&reference) {
                Some(path) => Source::Archive(upload::archive(client, path).await?),
                None => Source::Registry {
                    reference: reference.trim_start_matches("docker://").to_owned(),
                    login: None,
                },
            };
            let recipe = Recipe { stages: vec![Stage { from, steps: Vec::new() }], ..Recipe::default() };
            build(client, &name, recipe, options, output).await
        }
        Command::Ls => output.show(&list(client).await?, |all| listing(all)),
        Command::Rm { names } => {
            for name in &names {
                output.waiting("removing", client.call::<()>(Method::DELETE, &["images", name])).await?;
            }
            output.show(&names, |names| names.iter().map(|name| format!("{name} is removed\n")).collect())
        }
        Command::Prune => {
            output.waiting("removing", client.call::<()>(Method::DELETE, &["build-cache"])).await?;
            output.show(&(), |()| "no step is cached any more".to_owned())
        }
    }
}

/// The prefixes are those of skopeo and podman.
fn local_path(reference: &str) -> Option<PathBuf> {
    let prefixed =
        ["oci-archive:", "docker-archive:", "oci:"].iter().find_map(|prefix| reference.strip_prefix(prefix));
    let path = PathBuf::from(prefixed.unwrap_or(reference));
    let looks_local = reference.starts_with(['/', '.'])
        || [".tar", ".gz", ".tgz"].iter().any(|end| reference.ends_with(end));
    (prefixed.is_some() || looks_local || path.is_file() || path.join("oci-layout").exists()).then_some(path)
}

/// One registry's password is no business of another's.
fn log_in(recipe: &mut Recipe, given: &Login, host: Option<&str>) -> Result<()> {
    let registry = |reference: &str| {
        let first = reference.split_once('/').map(|(first, _)| first);
        first
            .filter(|first| first.contains(['.', ':']) || *first == "localhost")
            .unwrap_or("docker.io")
            .to_lowercase()
    };
    let mut pulls: Vec<_> = (recipe.stages.iter_mut())
        .filter_map(|stage| match &mut stage.from {
            Source::Registry { reference, login } | Source::Either { reference, login } => {
                Some((registry(reference), login))
            }
            _ => None,
        })
        .collect();
    let all: BTreeSet<_> = pulls.iter().map(|(registry, _)| registry.clone()).collect();
    if host.map_or(all.len() != 1, |host| !all.contains(host)) {
        return Err(Error::invalid(format_args!(
            "the login is for one registry, and the build uses {all:?}"
        ))
        .hint("name it with `--login-host`"));
    }
    pulls.retain(|(registry, _)| host.is_none_or(|host| host == registry));
    pulls.into_iter().for_each(|(_, login)| *login = Some(given.clone()));
    Ok(())
}

async fn build(
    client: &Client,
    name: &str,
    mut recipe: Recipe,
    options: Options,
    output: Output,
) -> Result<()> {
    let shell = |script: String| (!script.is_empty()).then(|| vec!["/bin/sh".into(), "-c".into(), script]);
    if let Some(start) = options.start {
        (recipe.start, recipe.ready) = (Some(shell(start).unwrap_or_default()), None);
    }
    recipe.ready = options.ready.map_or(recipe.ready, shell);
    if let Some(username) = options.login {
        let mut password = String::new();
        std::io::stdin().read_to_string(&mut password).context("cannot read the password")?;
        let password = password.trim_end_matches(['\r', '\n']).to_owned();
        log_in(&mut recipe, &Login { username, password }, options.login_host.as_deref())?;
    }
    let new = NewBuild { cpus: options.cpus, memory: options.memory.map(|size| size.0), recipe };
    let (mut build, mut seen): (Build, _) =
        (client.call_with(Method::POST, &["images", name, "builds"], &new).await?, 0);
    let started = Instant::now();
    while build.status == Status::Building || !build.lines.is_empty() {
        if build.lines.is_empty() {
            // A cached build takes only a few of the longest pauses.
            tokio::time::sleep((started.elapsed() / 20).clamp(POLL / 10, POLL)).await;
        }
        let request = client.request(Method::GET, &["builds", &build.id])?.query(&[("after", seen)]);
        build = client.send(request).await?.json().await?;
        seen += build.lines.len();
        for line in build.lines.iter().filter(|_| !output.json) {
            let mark = match line.level {
                Level::Output => "    ",
                Level::Info => "",
                Level::Warn => "warning: ",
            };
            eprintln!("{mark}{}", inert(&line.text));
        }
    }
    build.error.map_or(Ok(()), Err)?;
    let name = name.to_ascii_lowercase();
    let image = list(client).await?.into_iter().find(|image| image.name == name.trim_end_matches(":default"));
    output.show(&image, |_| format!("{name} is ready"))
}

async fn list(client: &Client) -> Result<Vec<Image>> {
    client.call(Method::GET, &["images"]).await
}

fn listing(images: &[Image]) -> String {
    let row = |image: &Image| {
        let (kind, size) = match image.kind {
            ImageKind::Stock => ("stock", String::new()),
            ImageKind::Built => ("built", Size(image.size).to_string()),
            ImageKind::Snapshot => ("snapshot", Size(image.size).to_string()),
        };
        let status = match (image.kind, image.status) {
            (ImageKind::Stock, Status::Waiting) => "built on first use".to_owned(),
            (_, status) => status.to_string(),
        };
        let made = |at| {
            humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(at)).to_string()
        };
        [image.name.clone(), kind.to_owned(), status, size, image.created_at.map(made).unwrap_or_default()]
    };
    table(["NAME", "KIND", "STATUS", "SIZE", "MADE"], images.iter().map(row))
}

/// Shows a spinner while a computer is made, and how far its image is if that must be built first.
pub async fn creating<T>(client: &Client, work: impl Future<Output = Result<T>>) -> Result<T> {
    let report = async {
        tokio::time::sleep(5 * POLL).await;
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")?;
        let spinner = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        spinner.enable_steady_tick(POLL);
        let mut is_announced = false;
        loop {
            let progress =
                list(client).await.unwrap_or_default().into_iter().find_map(|image| image.progress);
            if progress.is_some() && spinner.is_hidden() && !std::mem::replace(&mut is_announced, true) {
                eprintln!("a stock image is being built, once; that takes some minutes");
            }
            spinner.set_message(
                progress.map_or_else(|| "creating".to_owned(), |line| format!("building {}", inert(&line))),
            );
            tokio::time::sleep(5 * POLL).await;
        }
    };
    tokio::select! { done = work => done, failed = report => failed }
}
