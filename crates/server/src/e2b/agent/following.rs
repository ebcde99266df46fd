//! A process's output and end, as a stream of events.

use std::time::Duration;

use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::Stream;
use roost_wire::channel::Lane;
use roost_wire::guest::{Exit, Killed};
use roost_wire::{Error, Kind, Result};
use serde_json::{Value, json};

use super::connect::Pace;
use crate::e2b::Sandbox;
use crate::process::{Output, Process};

/// The longest that a terminal's start waits for its shell's prompt.
const PROMPT: Duration = Duration::from_secs(3);

pub struct Followed {
    pub process: Process,
    pub pid: i32,
    pub is_terminal: bool,
    /// Keys that come before the prompt are echoed twice, or eaten by what the shell runs first.
    pub awaits_prompt: bool,
    /// Set for the call that started it, whose timeout is the process's too.
    pub started_in: Option<Sandbox>,
}

pub async fn pid_of(process: &mut Process) -> Result<i32> {
    match process.next().await? {
        Output::Attached { pid, .. } => Ok(pid),
        _ => Err(Error::failed("the process has no pid")),
    }
}

pub fn follow(pace: Pace, begin: impl Future<Output = Result<Followed>> + Send + 'static) -> Response {
    pace.answer(json!({ "event": { "keepalive": {} } }), events(begin))
}

/// A computer that has gone, or has booted again, has taken the process with it.
async fn next(process: &mut Process) -> Result<Output> {
    process.next().await.map_err(|error| match error.kind {
        Kind::NotFound => Error { kind: Kind::Disconnected, ..error },
        _ => error,
    })
}

fn events(begin: impl Future<Output = Result<Followed>>) -> impl Stream<Item = Result<String>> {
    async_stream::try_stream! {
        let Followed { mut process, pid, is_terminal, awaits_prompt, started_in } = begin.await?;
        let mut early = None;
        if awaits_prompt {
            early = tokio::time::timeout(PROMPT, next(&mut process)).await.ok();
        }
        yield json!({ "event": { "start": { "pid": pid } } }).to_string();
        let exit = loop {
            match if let Some(output) = early.take() { output } else { next(&mut process).await }? {
                Output::Attached { .. } => {}
                Output::Data(lane, bytes) => {
                    let lane = if is_terminal { "pty" } else if lane == Lane::Main { "stdout" } else { "stderr" };
                    yield format!(r#"{{"event":{{"data":{{"{lane}":"{}"}}}}}}"#, BASE64_STANDARD.encode(bytes));
                }
                Output::Exited(exit) => break exit,
            }
        };
        let (end, status) = ending(exit);
        if let Some(sandbox) = started_in {
            sandbox.journal.note(format_args!("process {pid} ended: {status}"));
            if exit.killed == Some(Killed::Timeout) {
                // The call's own deadline says so.
                std::future::pending::<()>().await;
            }
        }
        yield json!({ "event": { "end": end } }).to_string();
    }
}

fn ending(Exit { code, killed, signal }: Exit) -> (Value, String) {
    let status = match (killed, signal) {
        (Some(Killed::OutOfMemory), _) => "signal: killed, out of memory".to_owned(),
        (_, Some(9)) => "signal: killed".to_owned(),
        (_, Some(15)) => "signal: terminated".to_owned(),
        (_, Some(number)) => format!("signal: {number}"),
        (_, None) => format!("exit status {code}"),
    };
    let (code, error) = (if signal.is_some() { -1 } else { code }, (code != 0).then_some(&status));
    (json!({ "exitCode": code, "exited": signal.is_none(), "status": status, "error": error }), status)
}
