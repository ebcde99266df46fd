//! Calls on files, and watches.

use axum::Json;
use axum::response::Response;
use axum::routing::post;
use roost_wire::channel::{Message, Stream};
use roost_wire::filesystem::{Change, Entry, Happened, Op, Watch};
use roost_wire::{Error, Kind, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Guest;
use super::connect::Opened;
use crate::e2b::Routes;
use crate::e2b::time::spell_exactly;
use crate::http::extract::{Answer, Given};

/// Of a list, as the guest sends it. That is over a million entries.
const MAX_GATHERED: usize = 256 << 20;

pub fn routes() -> Routes {
    let describing = |op: fn(Args) -> Op| {
        post(async move |guest: Guest, Given(args): Given<Args>| -> Answer<_> {
            Ok(Json(json!({ "entry": shown(guest.files(op(args)).await?.rx.reply().await?) })))
        })
    };
    let silent = |op: fn(Args) -> Op| {
        post(async move |guest: Guest, Given(args): Given<Args>| -> Answer<_> {
            Ok(guest.files(op(args)).await?.rx.reply().await.map(|()| Json(json!({})))?)
        })
    };
    Routes::new()
        .route("/filesystem.Filesystem/Stat", describing(|args| Op::Stat { path: args.path }))
        .route("/filesystem.Filesystem/MakeDir", describing(|args| Op::MakeFolder { path: args.path }))
        .route(
            "/filesystem.Filesystem/Move",
            describing(|args| Op::Move { from: args.source, to: args.destination }),
        )
        .route("/filesystem.Filesystem/Remove", silent(|args| Op::Remove { path: args.path }))
        .route("/filesystem.Filesystem/ListDir", post(list))
        .route("/filesystem.Filesystem/WatchDir", post(watch))
        .route("/filesystem.Filesystem/CreateWatcher", post(create_watcher))
        .route("/filesystem.Filesystem/GetWatcherEvents", post(watcher_events))
        .route("/filesystem.Filesystem/RemoveWatcher", silent(|args| Op::Forget { watcher: args.watcher_id }))
}

/// Each call has some of these.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Args {
    path: String,
    source: String,
    destination: String,
    depth: u32,
    recursive: bool,
    include_entry: bool,
    watcher_id: String,
}

impl From<Args> for Watch {
    fn from(Args { path, recursive, include_entry, .. }: Args) -> Self {
        Self { path, recursive, with_entries: include_entry }
    }
}

pub fn name_of(path: &str) -> &str {
    path.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("/")
}

fn shown(Entry { path, is_folder, size, mode, owner, group, modified, target, metadata }: Entry) -> Value {
    let kind = if target.is_some() {
        'L'
    } else if is_folder {
        'd'
    } else {
        '-'
    };
    let bits =
        "rwxrwxrwx".char_indices().map(|(at, letter)| if mode & (0o400 >> at) == 0 { '-' } else { letter });
    json!({
        "name": name_of(&path),
        "path": path,
        "type": if is_folder { "FILE_TYPE_DIRECTORY" } else { "FILE_TYPE_FILE" },
        "size": size.to_string(),
        "mode": mode & 0o777,
        "permissions": std::iter::once(kind).chain(bits).collect::<String>(),
        "owner": owner,
        "group": group,
        "modifiedTime": spell_exactly(i128::from(modified.0) * 1_000_000_000 + i128::from(modified.1)),
        "isSymlink": target.is_some(),
        "symlinkTarget": target,
        "metadata": metadata,
    })
}

fn event(Change { name, what, entry }: Change) -> Value {
    let kind = match what {
        Happened::Create => "EVENT_TYPE_CREATE",
        Happened::Write => "EVENT_TYPE_WRITE",
        Happened::Remove => "EVENT_TYPE_REMOVE",
        Happened::Rename => "EVENT_TYPE_RENAME",
        Happened::Chmod => "EVENT_TYPE_CHMOD",
    };
    json!({ "name": name, "type": kind, "entry": entry.map(shown) })
}

/// Joins the guest's batches between `open` and `close`, as text, which takes a tenth of the memory.
pub async fn gather<T: DeserializeOwned>(
    mut stream: Stream,
    [open, close]: [&str; 2],
    show: impl Fn(T) -> Value,
) -> Answer<Response> {
    let mut json = open.as_bytes().to_vec();
    while let Some(Message::Control(batch)) = stream.rx.next().await? {
        let batch = serde_json::from_slice::<Result<Vec<T>>>(&batch)??;
        if batch.is_empty() {
            json.pop_if(|last| *last == b',');
            json.extend(close.as_bytes());
            return Ok(Response::builder().header("content-type", "application/json").body(json.into())?);
        }
        for item in batch {
            serde_json::to_writer(&mut json, &show(item))?;
            json.push(b',');
            if json.len() > MAX_GATHERED {
                Err(Error::invalid(format_args!("the answer takes over {} MiB", MAX_GATHERED >> 20))
                    .hint("ask for less at once"))?;
            }
        }
    }
    Err(Error::new(Kind::Disconnected, "the answer was cut short").into())
}

async fn list(guest: Guest, Given(Args { path, depth, .. }): Given<Args>) -> Answer<Response> {
    gather(guest.files(Op::List { path, depth }).await?, [r#"{"entries":["#, "]}"], shown).await
}

async fn create_watcher(guest: Guest, Given(args): Given<Args>) -> Answer<Json<Value>> {
    Ok(Json(
        json!({ "watcherId": guest.files(Op::Remember(args.into())).await?.rx.reply::<String>().await? }),
    ))
}

async fn watcher_events(guest: Guest, Given(args): Given<Args>) -> Answer<Response> {
    gather(guest.files(Op::Recall { watcher: args.watcher_id }).await?, [r#"{"events":["#, "]}"], event).await
}

async fn watch(guest: Guest, opened: Opened<Args>) -> Response {
    let (args, pace) = opened.alone().await;
    let events = async_stream::try_stream! {
        let mut stream = guest.files(Op::Watch(args.into())).await?;
        stream.rx.reply::<()>().await?;
        yield json!({ "start": {} }).to_string();
        loop {
            for change in stream.rx.reply::<Vec<Change>>().await? {
                yield json!({ "filesystem": event(change) }).to_string();
            }
        }
    };
    pace.answer(json!({ "keepalive": {} }), events)
}
