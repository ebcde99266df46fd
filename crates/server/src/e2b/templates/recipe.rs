//! From the template that an SDK describes to roost's own recipe.

use roost_api::image::{Action, BuildStep, Copied, Login, Recipe, Source, Stage, Stock};
use roost_wire::{Error, Result};
use serde::Deserialize;

/// Runs `$0` as E2B does, or as near as the image allows.
const LOGIN_SHELL: &str = r#"[ -x /bin/bash ] && exec /bin/bash -l -c "$0"; exec /bin/sh -l -c "$0""#;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Template {
    from_image: Option<String>,
    from_template: Option<String>,
    from_image_registry: Option<Registry>,
    force: Option<bool>,
    steps: Vec<Step>,
    start_cmd: Option<String>,
    ready_cmd: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Registry {
    #[serde(rename = "registry")]
    Plain(Login),
    Gcp {
        service_account_json: String,
    },
    Aws {},
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    r#type: String,
    #[serde(default)]
    args: Vec<String>,
    files_hash: Option<String>,
    force: Option<bool>,
}

pub fn of(template: Template, stock: &Stock) -> Result<Recipe> {
    let login = template.from_image_registry.map(login).transpose()?;
    let from = match (template.from_template, template.from_image) {
        (Some(name), _) => Source::Image(name),
        (None, reference) => {
            let reference = reference.unwrap_or_else(|| "base".to_owned());
            stock_for(&reference, stock).map_or(Source::Registry { reference, login }, Source::Image)
        }
    };
    let force = template.force.unwrap_or_default();
    let steps = template.steps.into_iter().map(|given| step(given, force)).collect::<Result<_>>()?;
    let [start, ready] = [template.start_cmd, template.ready_cmd]
        .map(|script| script.filter(|script| !script.is_empty()).as_deref().map(shell));
    Ok(Recipe { stages: vec![Stage { from, steps }], start, ready })
}

/// E2B's own images stand for roost's.
fn stock_for(reference: &str, stock: &Stock) -> Option<String> {
    let name = match reference.trim_start_matches("docker.io/").split(':').next()? {
        "e2bdev/code-interpreter" => "code-interpreter-v1",
        name => name.trim_start_matches("e2bdev/"),
    };
    stock.images.iter().map(|(stock, _)| stock).find(|stock| *stock == name).cloned()
}

fn login(registry: Registry) -> Result<Login> {
    match registry {
        Registry::Plain(login) => Ok(login),
        Registry::Gcp { service_account_json } => {
            Ok(Login { username: "_json_key".into(), password: service_account_json })
        }
        Registry::Aws {} => Err(Error::invalid("roost does not log in to a registry with AWS keys").hint(
            "give the image the username AWS, and the password that `aws ecr get-login-password` prints",
        )),
    }
}

fn step(Step { r#type, args, files_hash, force }: Step, force_all: bool) -> Result<BuildStep> {
    let (kind, given) =
        (r#type.to_ascii_uppercase(), |at: usize| args.get(at).filter(|arg| !arg.is_empty()).cloned());
    let (shown, action) = match (&*kind, &args[..], files_hash) {
        ("RUN", [script, ..], _) => (script.clone(), Action::Run { argv: shell(script), user: given(1) }),
        ("COPY" | "ADD", [source, target, ..], Some(key)) => {
            // The client has matched the wildcards, and what it found keeps its path below them.
            let fixed = source.split('/').take_while(|part| !part.contains(['*', '?', '[', '{']));
            let mut path = vec!["."];
            fixed.for_each(
                |part| if part == ".." { path.truncate(path.len().max(2) - 1) } else { path.push(part) },
            );
            let sources = vec![Copied::Upload { key, path: path.join("/"), keeps_owners: false }];
            let owner = given(2).as_deref().map(word);
            (
                format!("{source} {target}"),
                Action::Copy { sources, target: word(target), owner, mode: given(3) },
            )
        }
        ("ENV" | "ARG", [_, _, ..], _) if args.len() % 2 == 0 => {
            let pairs = args.chunks(2).map(|pair| (pair[0].clone(), word(&pair[1])));
            (args.iter().step_by(2).cloned().collect::<Vec<_>>().join(" "), Action::Env(pairs.collect()))
        }
        ("WORKDIR", [path, ..], _) => (path.clone(), Action::Workdir(word(path))),
        ("USER", [name, ..], _) => (name.clone(), Action::User(word(name))),
        _ => {
            return Err(Error::invalid(format_args!("the step {kind:.20} is unknown, or lacks an argument")));
        }
    };
    Ok(BuildStep {
        title: format!("{kind} {shown:.500}"),
        action,
        force: force_all || force.unwrap_or_default(),
    })
}

fn shell(script: &str) -> Vec<String> {
    ["/bin/sh", "-c", LOGIN_SHELL, script].map(str::to_owned).to_vec()
}

/// Variables are expanded, and all else stands for itself.
fn word(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('\'', r"\'")
}

/// Programs look for this wording when a step names a user that does not exist.
pub fn in_their_words(error: &Error) -> String {
    let unknown = error
        .message
        .strip_prefix("RUN ")
        .and_then(|rest| rest.strip_suffix('`')?.rsplit_once(": the computer has no user `"));
    unknown.map_or_else(
        || crate::e2b::in_words(error),
        |(script, user)| format!("failed to run command '{script}': command failed: unauthenticated: invalid username: '{user}'"),
    )
}
