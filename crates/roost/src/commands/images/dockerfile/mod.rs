//! From a Dockerfile to a recipe.

mod copy;

use std::collections::BTreeMap;

use parse_dockerfile::{self as syntax, Command, Flag, HealthcheckArguments, Instruction};
use roost_api::image::{Action, BuildStep, Recipe, Source, Stage, expand, split_words};
use roost_wire::{Error, Result};

use super::context::BuildContext;

type Variables = BTreeMap<String, String>;

/// What a stage passes on to those that are built on it.
#[derive(Clone)]
struct Inherited {
    /// Those that the file itself sets. The server knows the image's too, and expands all but local paths.
    variables: Variables,
    shell: Vec<String>,
    entrypoint: Vec<String>,
    /// An entry point in shell form takes no arguments.
    takes_command: bool,
    command: Vec<String>,
    healthcheck: Option<Vec<String>>,
}

struct Reader<'a> {
    context: &'a mut BuildContext,
    given: Variables,
    globals: Variables,
    stages: Vec<Stage>,
    /// For each `FROM` so far: its name, and its place in `stages`.
    declared: Vec<(Option<String>, usize, Inherited)>,
}

pub fn read(text: &str, given: Variables, context: &mut BuildContext) -> Result<Recipe> {
    let file = syntax::parse(text).map_err(Error::invalid)?;
    if file.parser_directives.escape.as_ref().is_some_and(|escape| escape.value.value != '\\') {
        return Err(unsupported("an escape character other than the backslash"));
    }
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let platform = [("OS", "linux"), ("ARCH", architecture), ("PLATFORM", &format!("linux/{architecture}"))];
    let globals = ["BUILD", "TARGET"]
        .iter()
        .flat_map(|side| platform.map(|(name, value)| (format!("{side}{name}"), value.into())));
    let mut reader =
        Reader { context, given, globals: globals.collect(), stages: Vec::new(), declared: Vec::new() };
    for arg in file.global_args() {
        for (name, word) in reader.arguments(&arg.arguments.value) {
            reader.globals.insert(name, expand(&word, &reader.globals)?);
        }
    }
    for stage in file.stages() {
        let reference = expand(&stage.from.image.value, &reader.globals)?;
        let (from, mut state) = match reader.named(&reference) {
            Some((_, number, state)) => (Source::Stage(*number), state.clone()),
            None => (Source::Either { reference, login: None }, Inherited::new()),
        };
        let mut steps = Vec::new();
        for instruction in stage.instructions {
            steps.extend(reader.step(instruction, &mut state)?);
        }
        let name = stage.from.as_.as_ref().map(|(_, name)| name.value.to_ascii_lowercase());
        reader.declared.push((name, reader.stages.len(), state));
        reader.stages.push(Stage { from, steps });
    }
    let last = reader.declared.pop().map_or_else(Inherited::new, |(.., state)| state);
    let start = [last.entrypoint, if last.takes_command { last.command } else { Vec::new() }].concat();
    let start = Some(start).filter(|argv| !argv.is_empty());
    Ok(Recipe { stages: reader.stages, ready: last.healthcheck.filter(|_| start.is_some()), start })
}

impl Inherited {
    fn new() -> Self {
        let (shell, variables) = (vec!["/bin/sh".into(), "-c".into()], Variables::new());
        Self {
            variables,
            shell,
            entrypoint: Vec::new(),
            takes_command: true,
            command: Vec::new(),
            healthcheck: None,
        }
    }

    fn argv(&self, command: &Command) -> Vec<String> {
        match command {
            Command::Exec(words) => words.value.iter().map(|word| word.value.to_string()).collect(),
            Command::Shell(script) => [&self.shell[..], &[joined(script.value)]].concat(),
            _ => Vec::new(),
        }
    }

    fn learn(&mut self, words: &Variables) -> Result<()> {
        let values = words.iter().map(|(name, word)| Ok((name.clone(), expand(word, &self.variables)?)));
        values.collect::<Result<Vec<_>>>().map(|values| self.variables.extend(values))
    }
}

impl Reader<'_> {
    fn named(&self, name: &str) -> Option<&(Option<String>, usize, Inherited)> {
        self.declared
            .iter()
            .find(|(known, ..)| known.as_ref().is_some_and(|known| known.eq_ignore_ascii_case(name)))
    }

    /// The word for each of an `ARG`'s names that has a value.
    fn arguments(&self, line: &str) -> Variables {
        let literal = |value: &String| format!("'{}'", value.replace('\'', r"'\''"));
        let word = |declared: &str| {
            let (name, default) = declared
                .split_once('=')
                .map_or((declared, None), |(name, word)| (name, Some(word.to_owned())));
            Some((
                name.to_owned(),
                self.given.get(name).map(literal).or(default).or(self.globals.get(name).map(literal))?,
            ))
        };
        split_words(line).into_iter().filter_map(word).collect()
    }

    fn step(&mut self, instruction: &Instruction, state: &mut Inherited) -> Result<Option<BuildStep>> {
        let names = |words: &Variables| words.keys().cloned().collect::<Vec<_>>().join(" ");
        let (title, action) = match instruction {
            Instruction::Run(run) => {
                let mut argv = state.argv(&run.arguments);
                if let (Some(document), Some(script)) = (run.here_docs.first(), argv.last_mut()) {
                    *script = with_document(script.trim(), &document.value, document.expand);
                }
                let shown = if matches!(run.arguments, Command::Shell(_)) {
                    &argv[state.shell.len()..]
                } else {
                    &argv
                };
                let title =
                    format!("RUN {:.200}", shown.join(" ").split_whitespace().collect::<Vec<_>>().join(" "));
                // A cache only saves time.
                let is_harmless = |flag: &Flag| {
                    flag.name.value == "mount" && value(flag).split(',').any(|part| part == "type=cache")
                };
                if let Some(flag) = run.options.iter().find(|flag| !is_harmless(flag)) {
                    return Err(unsupported(&format!("RUN --{}={}", flag.name.value, value(flag))));
                }
                (title, Action::Run { argv, user: None })
            }
            Instruction::Copy(copy) => {
                self.copy("COPY", &copy.options, &copy.src, &copy.dest.value, state)?
            }
            Instruction::Add(add) => self.copy("ADD", &add.options, &add.src, &add.dest.value, state)?,
            Instruction::Env(env) => {
                let words = assignments(&env.arguments.value)?;
                state.learn(&words)?;
                (format!("ENV {}", names(&words)), Action::Env(words))
            }
            Instruction::Arg(arg) => {
                let words = self.arguments(&arg.arguments.value);
                state.learn(&words)?;
                (format!("ARG {}", names(&words)), Action::Arg(words))
            }
            Instruction::Workdir(to) => {
                (format!("WORKDIR {}", to.arguments.value), Action::Workdir(to.arguments.value.to_string()))
            }
            Instruction::User(to) => {
                (format!("USER {}", to.arguments.value), Action::User(to.arguments.value.to_string()))
            }
            Instruction::Onbuild(_) => return Err(unsupported("ONBUILD")),
            other => {
                match other {
                    Instruction::Shell(shell) => {
                        state.shell = shell.arguments.iter().map(|word| word.value.to_string()).collect()
                    }
                    Instruction::Cmd(command) => state.command = state.argv(&command.arguments),
                    Instruction::Entrypoint(entry) => {
                        state.entrypoint = state.argv(&entry.arguments);
                        state.takes_command = matches!(entry.arguments, Command::Exec(_));
                    }
                    Instruction::Healthcheck(check) => {
                        state.healthcheck = match &check.arguments {
                            HealthcheckArguments::Cmd { arguments, .. } => Some(state.argv(arguments)),
                            _ => None,
                        };
                    }
                    // Labels, ports, volumes and signals mean nothing to a computer.
                    _ => {}
                }
                return Ok(None);
            }
        };
        Ok(Some(BuildStep { title, action, force: false }))
    }
}

fn value<'a>(flag: &'a Flag) -> &'a str {
    flag.value.as_ref().map_or("", |value| &value.value)
}

/// `NAME=WORD ...`, or the older `NAME REST OF THE LINE`.
fn assignments(line: &str) -> Result<Variables> {
    let pair = |(name, word): (&str, &str)| (name.to_owned(), word.trim_start().to_owned());
    match line.split_once(char::is_whitespace).filter(|(first, _)| !first.contains('=')) {
        Some(older) => Some([pair(older)].into()),
        None => split_words(line).into_iter().map(|word| word.split_once('=').map(pair)).collect(),
    }
    .ok_or_else(|| Error::invalid(format_args!("ENV {line}: a name has no value")))
}

/// Continued lines as one, without the comments between them.
fn joined(script: &str) -> String {
    let kept =
        script.lines().enumerate().filter(|(at, line)| *at == 0 || !line.trim_start().starts_with('#'));
    kept.map(|(_, line)| line.trim_end().strip_suffix('\\').unwrap_or(line)).collect()
}

/// By itself a here-document is the script. Otherwise it is the command's input.
fn with_document(command: &str, document: &str, expands: bool) -> String {
    const END: &str = "ROOST_END_OF_DOCUMENT";
    let interpreter = document.strip_prefix("#!").and_then(|rest| rest.lines().next());
    match (command, interpreter) {
        ("", None) => document.to_owned(),
        ("", Some(interpreter)) => format!(
            "cat <<'{END}' >/tmp/{END}\n{document}{END}\ntrap 'rm /tmp/{END}' EXIT\n{interpreter} /tmp/{END}"
        ),
        _ => format!("<<{0}{END}{0} {command}\n{document}{END}", if expands { "" } else { "'" }),
    }
}

fn unsupported(what: &str) -> Error {
    Error::invalid(format_args!("{what} is not supported"))
        .hint("build it with Docker, and give what `docker save` writes to `roost image import`")
}
