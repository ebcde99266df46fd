//! Files and folders in and out, streamed through the guest program's `files` command.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use roost_api::http::FileQuery;
use roost_wire::channel::Lane;
use roost_wire::guest::{Command, Folder, PROGRAM};
use roost_wire::{Context, Error, Kind, Result};

use super::answers::Download;
use super::extract::{Answer, Asked, Upload};
use super::leashed::Leashed;
use super::{Routes, Shared, table};
use crate::App;
use crate::db::Owned;
use crate::process::Output;

pub fn routes() -> Routes {
    table! {
        GET "/computers/{computer}/file" => read, "Read a file";
        PUT "/computers/{computer}/file" => write, "Replace a file whole";
        GET "/computers/{computer}/folder" => list, "List a folder";
        GET "/computers/{computer}/archive" => pack, "Read a file or folder as a tar stream";
        PUT "/computers/{computer}/archive" => unpack, "Write a file or folder from a tar stream";
    }
}

async fn read(State(app): Shared, computer: Owned, Asked(query): Asked<FileQuery>) -> Answer<Download> {
    download(start(&app, &computer, query, "read", None)).await
}

async fn list(State(app): Shared, computer: Owned, Asked(query): Asked<FileQuery>) -> Answer<Json<Folder>> {
    match start(&app, &computer, query, "list", None).collect().await? {
        ran if ran.exit.code == 0 => {
            Ok(Json(serde_json::from_str(&ran.stdout).context("the listing is malformed")?))
        }
        ran => Err(failure(&ran.stderr).into()),
    }
}

async fn pack(State(app): Shared, computer: Owned, Asked(query): Asked<FileQuery>) -> Answer<Download> {
    download(start(&app, &computer, query, "pack", None)).await
}

async fn write(
    State(app): Shared,
    computer: Owned,
    Asked(query): Asked<FileQuery>,
    Upload(body): Upload,
) -> Answer<Json<()>> {
    let end = roost_wire::random_hex::<16>();
    upload(start(&app, &computer, query, "write", Some(end.clone())), body, end.into()).await
}

async fn unpack(
    State(app): Shared,
    computer: Owned,
    Asked(mut query): Asked<FileQuery>,
    Upload(body): Upload,
) -> Answer<Json<()>> {
    let name = query.name.take().unwrap_or_default();
    upload(start(&app, &computer, query, "unpack", Some(name)), body, Bytes::new()).await
}

fn start(app: &Arc<App>, computer: &Owned, query: FileQuery, verb: &str, last: Option<String>) -> Leashed {
    // Paths start at the user's home.
    let path = match query.path.strip_prefix("~/").unwrap_or(&query.path) {
        "" | "~" => ".",
        path => path,
    };
    let argv = [PROGRAM, "files", verb, path].map(str::to_owned).into_iter().chain(last).collect();
    Leashed::start(app, computer, Command { argv, user: query.user, ..Command::default() })
}

/// Turns what the command said into an error of the right kind.
fn failure(said: &str) -> Error {
    let causes = [
        ("No such file", Kind::NotFound),
        ("Permission denied", Kind::Forbidden),
        ("No space left", Kind::Exhausted),
    ];
    let kind =
        causes.into_iter().find(|(cause, _)| said.contains(cause)).map_or(Kind::Invalid, |(_, kind)| kind);
    let error = Error::new(kind, if said.is_empty() { "the transfer was killed" } else { said.trim() });
    if kind == Kind::Forbidden { error.hint("copy as another user, with `--user root`") } else { error }
}

async fn next_chunk(process: &mut Leashed) -> Result<Option<Bytes>> {
    let mut said = Vec::new();
    loop {
        match process.next().await? {
            Output::Data(Lane::Main, bytes) => return Ok(Some(bytes)),
            Output::Data(Lane::Stderr, bytes) if said.len() < 4096 => said.extend_from_slice(&bytes),
            Output::Exited(exit) if exit.code == 0 => return Ok(None),
            Output::Exited(_) => return Err(failure(&String::from_utf8_lossy(&said))),
            _ => {}
        }
    }
}

/// A failure before the first byte is an error status. A later one cuts the body.
async fn download(mut process: Leashed) -> Answer<Download> {
    let first = next_chunk(&mut process).await?;
    let rest = stream::try_unfold(process, async |mut process| match process.process {
        None => Ok(None),
        Some(_) => {
            Ok(next_chunk(&mut process).await.map_err(|error| error.message)?.map(|bytes| (bytes, process)))
        }
    });
    Ok(Download(Body::from_stream(stream::iter(first.map(Ok::<_, String>)).chain(rest))))
}

async fn upload(mut process: Leashed, body: Body, end: Bytes) -> Answer<Json<()>> {
    let input = process.input()?;
    let send = async {
        let (mut chunks, mut outcome) = (body.into_data_stream().chain(stream::iter([Ok(end)])), Ok(()));
        while let Some(chunk) = chunks.next().await {
            match chunk {
                // The rest is read even if the command has failed, so that the client hears why.
                Ok(chunk) if !chunk.is_empty() => drop(input.send(chunk).await),
                Ok(_) => {}
                Err(cut) => {
                    outcome = Err(Error::invalid(format_args!("the upload was cut short: {cut}")));
                    break;
                }
            }
        }
        let _ = input.send(Bytes::new()).await;
        outcome
    };
    let (sent, ran) = tokio::join!(send, process.collect());
    match sent.and(ran)? {
        ran if ran.exit.code == 0 => Ok(Json(())),
        ran => Err(failure(&ran.stderr).into()),
    }
}
