//! The `tools` command line, which is read here and not in the guest.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use roost_tools::{Line, Output, command_help, help};
use roost_wire::tools::{File, Invocation, MAX_FILES, Reply};
use roost_wire::{Context, Error, Kind, Result};
use serde_json::json;

use super::Source;
use super::running::{Order, Progress, Running};
use crate::App;

/// Then the caller is told to ask again, before any proxy gives up on it.
const HOLD: Duration = Duration::from_secs(25);
const MAX_WORDS: usize = 10_000;

const ASYNC: &str = "\
Usage: tools async list          the calls made with --async, one line of JSON each
       tools async wait [ID…]    waits for these, or for all, and prints what they give

A result waits for an hour. One of a call that only reads is lost if the server restarts.
";

pub async fn execute(app: &Arc<App>, source: Source, invocation: Invocation) -> Reply {
    interpret(app, source, invocation).await.unwrap_or_else(|error| failure(&error))
}

fn said(stdout: String) -> Reply {
    Reply { stdout, ..Reply::default() }
}

/// 2 is a mistake in the command, 3 a refusal, and 1 any other failure.
fn failure(error: &Error) -> Reply {
    let hint = error.hint.as_ref().map(|hint| format!("hint: {hint}\n")).unwrap_or_default();
    let status = match error.kind {
        Kind::Invalid => 2,
        Kind::Forbidden => 3,
        _ => 1,
    };
    Reply { stderr: format!("error: {error}\n{hint}"), status, ..Reply::default() }
}

async fn interpret(
    app: &Arc<App>,
    source: Source,
    Invocation { id, argv, files }: Invocation,
) -> Result<Reply> {
    if argv.len() > MAX_WORDS || files.len() > MAX_WORDS {
        return Err(Error::invalid(format_args!("a command may have {MAX_WORDS} words")));
    }
    let is_help = |word: &str| matches!(word, "help" | "--help" | "-h");
    let words: Vec<_> = argv.iter().map(String::as_str).collect();
    match words[..] {
        ["async", "list"] => return Ok(list(app, &source)),
        ["async", "wait", ref ids @ ..] if !ids.iter().any(|id| is_help(id)) => {
            return wait(app, &source, ids).await;
        }
        ["async", ..] | ["help", "async", ..] => return Ok(said(ASYNC.into())),
        _ => {}
    }
    if let Some(call) = app.tools.running.find(&source, &id).filter(|call| !call.order.is_async) {
        return Ok(collect(app, &[call]).await);
    }
    let user = source.user();
    let registry = app.registry(&user).await?;
    let rights = async || app.tool_caller(&source).await.map(|caller| caller.rights);
    let (command, rest) = match (&words[..], registry.find(&argv)) {
        ([], _) => return help(&registry, &rights().await?, &[]).map(said),
        ([first, ..], _) if is_help(first) => return help(&registry, &rights().await?, &argv[1..]).map(said),
        (_, Ok(found)) => found,
        ([path @ .., last], _) if is_help(last) => {
            return help(&registry, &rights().await?, &argv[..path.len()]).map(said);
        }
        (_, Err(unknown)) => return Err(unknown),
    };
    let path = command.path();
    let hint = || format!("`tools help {path}` shows its options");
    let Line { arguments, needs, is_async, wants_help, output } =
        Line::parse(command.action, rest, &files).hint(hint())?;
    if wants_help {
        return Ok(said(command_help(command, &rights().await?)));
    }
    if !needs.is_empty() {
        // All that it names, since the caller sends only what it is asked for.
        let needs = files.into_iter().map(|file| file.path).chain(needs).collect();
        return command.check(&rights().await?).map(|()| Reply { needs, ..Reply::default() });
    }
    let arguments = arguments.into();
    if let Err(wrong) = command.action.schema.check(&arguments) {
        return command.check(&rights().await?).and(Err(wrong).hint(hint()));
    }
    let call = app.begin_call(Order { source, id, command: path, arguments, is_async, output })?;
    if is_async {
        return Ok(said(format!("{}\n", call.order.id)));
    }
    let mut progress = call.progress.subscribe();
    let news =
        tokio::time::timeout(HOLD, progress.wait_for(|progress| !matches!(progress, Progress::Working)));
    let stderr = match news.await.ok().and_then(Result::ok).map(|progress| progress.clone()) {
        Some(Progress::Ended(_)) => return Ok(collect(app, &[call]).await),
        Some(Progress::Asking(title)) => format!("Waiting for the user to approve: {title}\n"),
        _ => String::new(),
    };
    Ok(Reply { stderr, waiting: true, ..Reply::default() })
}

fn list(app: &App, source: &Source) -> Reply {
    let row = |call: &Arc<Running>| {
        let state = match &*call.progress.borrow() {
            Progress::Working => "working",
            Progress::Asking(_) => "waiting for approval",
            Progress::Ended(outcome) if outcome.is_ok() => "done",
            Progress::Ended(_) => "failed",
        };
        let Order { id, command, .. } = &call.order;
        format!(
            "{}\n",
            json!({ "id": id, "command": command, "state": state, "seconds": call.since.elapsed().as_secs() })
        )
    };
    said(app.tools.running.of(source).iter().filter(|call| call.order.is_async).map(row).collect())
}

async fn wait(app: &Arc<App>, source: &Source, ids: &[&str]) -> Result<Reply> {
    let mut calls = app.tools.running.of(source);
    calls.retain(|call| call.order.is_async && ids.is_empty());
    let mut seen = std::collections::HashSet::new();
    for id in ids.iter().filter(|id| seen.insert(**id)) {
        calls.push(match app.tools.running.find(source, id) {
            Some(call) => call,
            None => recorded(app, source, id).await?,
        });
    }
    Ok(collect(app, &calls).await)
}

/// A call that ended before a restart, or has been collected once.
async fn recorded(app: &Arc<App>, source: &Source, id: &str) -> Result<Arc<Running>> {
    let record = app.db.tool_call(&source.key(id)).await?.ok_or_else(|| {
        Error::not_found(format_args!("there is no call {id:.80?}, or it has been collected"))
            .hint("`tools async list` lists them")
    })?;
    let outcome = super::call::recorded_outcome(app, &record).await;
    let (source, id, command) = (source.clone(), id.to_owned(), record.title);
    let order = Order { source, id, command, arguments: json!({}), is_async: true, output: None };
    Ok(Running::new(order, Progress::Ended(Arc::new(outcome))))
}

/// Their outcomes in order, once all have one.
async fn collect(app: &App, calls: &[Arc<Running>]) -> Reply {
    let all = futures_util::future::join_all(calls.iter().map(|call| call.ended()));
    if tokio::time::timeout(HOLD, all).await.is_err() {
        return Reply { waiting: true, ..Reply::default() };
    }
    let mut whole = Reply::default();
    for (call, outcome) in calls.iter().filter_map(|call| Some((call, call.outcome()?))) {
        app.tools.running.remove(call);
        let part = (*outcome).as_ref().map_err(Clone::clone).and_then(|output| success(output, &call.order));
        let part = part.unwrap_or_else(|error| failure(&error));
        whole.stdout += &part.stdout;
        whole.stderr += &part.stderr;
        whole.files.extend(part.files);
        whole.status = whole.status.max(part.status);
    }
    whole
}

fn success(output: &Output, order: &Order) -> Result<Reply> {
    if output.files.iter().map(|file| file.bytes.len()).sum::<usize>() > MAX_FILES {
        return Err(Error::failed(format_args!("it ran, but its files are over {} MiB", MAX_FILES >> 20)));
    }
    let file =
        |path: String, bytes: &[u8], replaces| File { path, base64: BASE64_STANDARD.encode(bytes), replaces };
    let (printed, mut reply) = (output.printed(), Reply::default());
    match (&order.output, &output.files[..]) {
        (Some(path), []) => reply.files.push(file(path.clone(), printed.as_bytes(), true)),
        (Some(path), [only]) => {
            reply.files.push(file(path.clone(), &only.bytes, true));
            *(if path == "-" { &mut reply.stderr } else { &mut reply.stdout }) = printed;
        }
        (path, several) => {
            reply.files.extend(several.iter().map(|given| file(bare_name(&given.name), &given.bytes, false)));
            reply.stderr.extend(path.iter().map(|_| "It gave several files, which keep their own names.\n"));
            reply.stdout = printed;
        }
    }
    Ok(reply)
}

/// A mail or a site may have chosen it, so it is no path, option or hidden file.
fn bare_name(name: &str) -> String {
    let name = roost_wire::text::bare_name(name);
    match &name[name.ceil_char_boundary(name.len().saturating_sub(200))..] {
        "" => "file".into(),
        end => end.trim_start_matches(['.', '-']).into(),
    }
}
