//! E2B's routes for a volume's files. They take the volume's token, and involve no sandbox.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use futures_util::{StreamExt, stream};
use roost_api::volume::{Action, Entry, Rights};
use roost_wire::channel::{Lane, Message, Stream};
use roost_wire::guest::FileKind;
use roost_wire::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::App;
use crate::e2b::{Routes, time};
use crate::http::extract::{Answer, Asked, Given, Refusal, Upload, segment};
use crate::volumes::Unlocked;

const MAX_PATH: usize = 4095;
const MAX_DEPTH: u32 = 10;
/// In bytes of JSON, which is about 150,000 entries.
const MAX_LISTING: usize = 32 << 20;

pub fn open_routes() -> Routes {
    Routes::new()
        .route("/volumecontent/{volume}/file", get(read).put(write))
        .route("/volumecontent/{volume}/dir", get(list).post(make_folder))
        .route("/volumecontent/{volume}/path", get(show).patch(change).delete(remove))
}

/// A path in a volume that the request may use.
struct Target {
    app: Arc<App>,
    volume: Unlocked,
    path: String,
}

impl FromRequestParts<Arc<App>> for Target {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        #[derive(Deserialize)]
        struct At {
            path: String,
        }
        let id = segment(parts, "volume").await?;
        let bearer = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let token = bearer.and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default();
        let volume = app.unlock_volume(&id, token).await?;
        let Asked(At { path }) = Asked::from_request_parts(parts, app).await?;
        if !(1..=MAX_PATH).contains(&path.len()) || path.contains('\0') {
            return Err(Error::invalid(format_args!("a path has 1 to {MAX_PATH} bytes, and no NUL")).into());
        }
        Ok(Self { app: Arc::clone(app), volume, path })
    }
}

impl Target {
    async fn start(self, action: Action) -> Result<Stream> {
        self.app.node.request(&self.volume.request(self.path, action)).await
    }

    async fn entry(self, action: Action) -> Answer<Json<Value>> {
        Ok(Json(shown(self.start(action).await?.rx.reply().await?)))
    }
}

#[derive(Deserialize)]
struct Options {
    #[serde(default)]
    force: bool,
    depth: Option<u32>,
}

async fn show(target: Target) -> Answer<Json<Value>> {
    target.entry(Action::Show).await
}

async fn change(target: Target, Given(rights): Given<Rights>) -> Answer<Json<Value>> {
    target.entry(Action::Change(checked(rights)?)).await
}

async fn remove(target: Target) -> Answer<StatusCode> {
    target.start(Action::Remove).await?.rx.reply::<()>().await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn make_folder(
    target: Target,
    Asked(rights): Asked<Rights>,
    Asked(Options { force, .. }): Asked<Options>,
) -> Answer<impl IntoResponse> {
    Ok((StatusCode::CREATED, target.entry(Action::MakeFolder { rights: checked(rights)?, force }).await?))
}

async fn list(target: Target, Asked(options): Asked<Options>) -> Answer<impl IntoResponse> {
    let depth = options.depth.unwrap_or(1).max(1);
    if depth > MAX_DEPTH {
        return Err(Error::invalid(format_args!("the depth is at most {MAX_DEPTH}, not {depth}")).into());
    }
    let (mut entries, mut lines, mut size) = (target.start(Action::List { depth }).await?, Vec::new(), 0);
    while let Some(entry) = entries.rx.reply::<Option<Entry>>().await? {
        let (path, line) = (entry.path.clone(), shown(entry).to_string());
        size += line.len();
        if size > MAX_LISTING {
            let error = Error::invalid(format_args!("the listing is over {} MiB", MAX_LISTING >> 20));
            return Err(error.hint("ask for less depth, or list it in a sandbox").into());
        }
        lines.push((std::path::PathBuf::from(path), line));
    }
    lines.sort_unstable();
    let lines: Vec<_> = lines.into_iter().map(|(_, line)| line).collect();
    Ok(([(header::CONTENT_TYPE, "application/json")], format!("[{}]", lines.join(","))))
}

/// The length is promised, so a client notices if the body ends early.
async fn read(target: Target) -> Answer<impl IntoResponse> {
    let mut file = target.start(Action::Read).await?;
    let Entry { size, .. } = file.rx.reply().await?;
    let chunks = stream::unfold(file, async |mut file| match file.rx.next().await {
        Ok(Some(Message::Data(_, bytes))) => Some((Ok::<_, std::convert::Infallible>(bytes), file)),
        _ => None,
    });
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_LENGTH, size.to_string()),
    ];
    Ok((headers, Body::from_stream(chunks)))
}

async fn write(
    target: Target,
    Asked(rights): Asked<Rights>,
    Asked(Options { force, .. }): Asked<Options>,
    Upload(body): Upload,
) -> Answer<impl IntoResponse> {
    let Stream { tx, mut rx } = target.start(Action::Write { rights: checked(rights)?, force }).await?;
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|cut| Error::invalid(format_args!("the upload was cut short: {cut}")))?;
        // The rest is read even if the node has refused it, so that the client hears why.
        let _ = tx.send(Message::Data(Lane::Main, chunk)).await;
    }
    let _ = tx.control(&()).await;
    Ok((StatusCode::CREATED, Json(shown(rx.reply().await?))))
}

fn checked(rights: Rights) -> Result<Rights> {
    if rights.mode.is_some_and(|mode| mode > 0o7777) {
        return Err(Error::invalid("a mode is at most 0o7777"));
    }
    if [rights.uid, rights.gid].contains(&Some(u32::MAX)) {
        return Err(Error::invalid(format_args!("{} is not the id of a user or group", u32::MAX)));
    }
    Ok(rights)
}

fn shown(Entry { path, kind, size, mode, uid, gid, times, target }: Entry) -> Value {
    let kind = match kind {
        FileKind::File => "file",
        FileKind::Folder => "directory",
        FileKind::Link => "symlink",
        FileKind::Other => "unknown",
    };
    let name = path.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("/");
    let [atime, mtime, ctime] = times.map(time::spell);
    let mut entry = json!({
        "name": name, "type": kind, "path": path, "size": size, "mode": mode, "uid": uid, "gid": gid,
        "atime": atime, "mtime": mtime, "ctime": ctime,
    });
    if let Some(target) = target {
        entry["target"] = target.into();
    }
    entry
}
