//! Uploads and downloads, which stream in flat memory.

use std::io;
use std::time::Duration;

use async_compression::tokio::bufread::GzipDecoder;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use axum::routing::get;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use roost_wire::channel::{Lane, MAX_PAYLOAD, Message, Sender};
use roost_wire::filesystem::{Metadata, Op, Upload};
use roost_wire::{Error, Kind, Result};
use serde::Deserialize;
use serde_json::json;
use tokio_util::io::{ReaderStream, StreamReader};

use super::Guest;
use super::filesystem::{gather, name_of};
use super::pacer::Pacer;
use crate::access::origin::text;
use crate::e2b::Routes;
use crate::http::extract::{Answer, Asked};

/// Less than ext4 stores with one file.
const MAX_METADATA: usize = 3500;
const MAX_FILES: usize = 1_000_000;

pub fn routes() -> Routes {
    Routes::new().route("/files", get(download).post(upload))
}

/// A signed URL is for any page to use, and brings no cookie.
pub fn reshaped(response: Response) -> Response {
    let mut response = crate::e2b::reshaped(response);
    response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    response.headers_mut().insert("cross-origin-resource-policy", HeaderValue::from_static("cross-origin"));
    response
}

#[derive(Deserialize)]
struct Place {
    path: Option<String>,
    username: Option<String>,
}

impl Place {
    /// The query alone says who and where, since that is what a signature covers.
    fn enter(self, guest: Guest) -> (Guest, Option<String>) {
        (
            Guest { user: self.username.filter(|name| !name.is_empty()), ..guest },
            self.path.filter(|path| !path.is_empty()),
        )
    }
}

fn no_path() -> Error {
    Error::invalid("the file has no path")
}

async fn download(guest: Guest, Asked(place): Asked<Place>) -> Answer<Response> {
    let (guest, path) = place.enter(guest);
    let path = path.ok_or_else(no_path)?;
    let disposition =
        format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(name_of(&path), NON_ALPHANUMERIC));
    let mut stream = guest.files(Op::Read { path }).await?;
    let length: Option<u64> = stream.rx.reply().await?;
    let bytes = async_stream::try_stream! {
        loop {
            match stream.rx.next().await?.ok_or_else(|| Error::failed("the download was cut short"))? {
                Message::Data(_, bytes) => yield bytes,
                Message::Control(last) => break serde_json::from_slice::<Result<()>>(&last)??,
            }
        }
    };
    let response = Response::builder().header(header::CONTENT_TYPE, "application/octet-stream");
    let response =
        length.into_iter().fold(response, |response, length| response.header(header::CONTENT_LENGTH, length));
    let body = Body::from_stream(bytes.map_err(|error: Error| io::Error::other(error.message)));
    Ok(response.header(header::CONTENT_DISPOSITION, disposition).body(body)?)
}

fn metadata(headers: &HeaderMap) -> Result<Metadata> {
    let pair = |(name, value): (&http::HeaderName, &HeaderValue)| {
        let key = name.as_str().strip_prefix("x-metadata-")?;
        Some((key.to_owned(), String::from_utf8_lossy(value.as_bytes()).into_owned()))
    };
    let all: Metadata = headers.iter().filter_map(pair).collect();
    let size: usize = all.iter().map(|(key, value)| key.len() + value.len() + 32).sum();
    if size > MAX_METADATA || all.keys().any(|key| !(1..=240).contains(&key.len())) {
        return Err(Error::invalid(format_args!(
            "a file's metadata may take {MAX_METADATA} bytes, and a key 1 to 240"
        )));
    }
    Ok(all)
}

fn decoded(headers: &HeaderMap, body: Body) -> Result<BoxStream<'static, io::Result<Bytes>>> {
    let raw = body.into_data_stream().map_err(io::Error::other);
    match text(headers, "content-encoding") {
        None | Some("identity") => Ok(raw.boxed()),
        Some("gzip") => {
            let mut decoder = GzipDecoder::new(StreamReader::new(raw));
            decoder.multiple_members(true);
            Ok(ReaderStream::with_capacity(decoder, MAX_PAYLOAD).boxed())
        }
        Some(other) => Err(Error::invalid(format_args!("an upload is plain or gzip, and not {other:?}"))),
    }
}

async fn upload(guest: Guest, Asked(place): Asked<Place>, request: Request) -> Answer<Response> {
    let ((guest, path), (head, body)) = (place.enter(guest), request.into_parts());
    let (metadata, mut body) = (metadata(&head.headers)?, decoded(&head.headers, body)?);
    let boundary = text(&head.headers, "content-type").and_then(|kind| multer::parse_boundary(kind).ok());
    let mut stream = guest.files(Op::Write { metadata: metadata.clone() }).await?;
    let send = async {
        match boundary {
            Some(boundary) => send_parts(&stream.tx, &mut body, boundary, path).await,
            None => send_file(&stream.tx, path.ok_or_else(no_path)?, &mut body).await,
        }?;
        stream.tx.control(&Upload::End).await
    };
    let sent = send.await;
    // A client that is still sending would get a reset in place of the answer.
    let _ = tokio::time::timeout(Duration::from_secs(10), body.try_for_each(async |_| Ok(()))).await;
    match sent {
        // The guest has hung up, and has said why.
        Err(error) if error.kind == Kind::Disconnected => stream.rx.reply::<()>().await.and(Err(error))?,
        sent => sent?,
    }
    let shown = |path: String| {
        let mut shown = json!({ "name": name_of(&path), "path": path, "type": "file" });
        if !metadata.is_empty() {
            shown["metadata"] = json!(metadata);
        }
        shown
    };
    gather(stream, ["[", "]"], shown).await
}

/// A path in the query is for one file, since a signature allows no other.
async fn send_parts(
    tx: &Sender,
    body: impl Stream<Item = io::Result<Bytes>> + Send + Unpin,
    boundary: String,
    path: Option<String>,
) -> Result<()> {
    let pacer = &Pacer::default();
    let mut parts = multer::Multipart::new(pacer.feed(body), boundary);
    let mut count = 0;
    while let Some(mut part) = pacer.pull(parts.next_field()).await.map_err(Error::invalid)? {
        if part.name() != Some("file") {
            continue;
        }
        count += 1;
        if count > if path.is_some() { 1 } else { MAX_FILES } {
            return Err(Error::invalid(format_args!(
                "an upload has one file with a path in its query, or else up to {MAX_FILES}"
            )));
        }
        let named = part.file_name().filter(|name| !name.is_empty()).map(|name| name.replace("%22", "\""));
        let chunks = async_stream::stream! {
            while let Some(chunk) = pacer.pull(part.chunk()).await.transpose() {
                yield chunk;
            }
        };
        send_file(tx, path.clone().or(named).ok_or_else(no_path)?, chunks).await?;
    }
    Ok(())
}

async fn send_file<E: std::fmt::Display>(
    tx: &Sender,
    path: String,
    bytes: impl Stream<Item = Result<Bytes, E>>,
) -> Result<()> {
    let mut bytes = std::pin::pin!(bytes);
    tx.control(&Upload::Begin(path)).await?;
    while let Some(chunk) = bytes.next().await {
        let chunk = chunk.map_err(|error| {
            Error::invalid(format_args!("the upload was cut short, or is damaged: {error}"))
        })?;
        tx.send(Message::Data(Lane::Main, chunk)).await?;
    }
    tx.control(&Upload::End).await
}
