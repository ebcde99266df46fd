//! `roost cp`.

use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::{Method, RequestBuilder};
use roost_api::http::FileQuery;
use roost_wire::{Context, Error, Result, archive};
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};

use crate::client::Client;
use crate::output::Output;

const BUFFER: usize = 256 << 10;

/// A local path with a colon in it is written with a slash before that.
fn in_computer(place: &str) -> Option<(&str, &str)> {
    place.split_once(':').filter(|(name, _)| !name.is_empty() && !name.contains('/'))
}

pub fn progress() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {binary_bytes}, {binary_bytes_per_sec}")?;
    Ok(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear))
}

/// Sends as the body whatever `write` writes, on a thread of its own.
pub async fn send_written(
    client: &Client,
    request: RequestBuilder,
    progress: &ProgressBar,
    write: impl FnOnce(&mut dyn Write) -> Result<()> + Send + 'static,
) -> Result<()> {
    let (packed, packing) = tokio::io::duplex(BUFFER);
    let packer = tokio::task::spawn_blocking(move || {
        let mut to = BufWriter::with_capacity(BUFFER, SyncIoBridge::new(packing));
        write(&mut to).and_then(|()| Ok(to.flush()?))
    });
    // A failure to pack must cut the upload, or half a folder would pass for all of it.
    let (failures, mut failure) = tokio::sync::mpsc::channel(1);
    let verdict = stream::once(async move {
        let Err(error) = packer.await? else { return Ok(bytes::Bytes::new()) };
        let _ = failures.try_send(error);
        Err(io::Error::other("packing failed"))
    });
    let counter = progress.clone();
    let chunks =
        ReaderStream::with_capacity(packed, BUFFER).inspect_ok(move |chunk| counter.inc(chunk.len() as u64));
    let sent = client.send(request.body(reqwest::Body::wrap_stream(chunks.chain(verdict)))).await;
    sent.map(drop).map_err(|error| failure.try_recv().unwrap_or(error))
}

pub async fn run(
    client: &Client,
    source: &str,
    destination: &str,
    user: Option<String>,
    output: Output,
) -> Result<()> {
    let progress = progress()?;
    let request = |method, (name, path): (&str, &str), copy_name: Option<&str>| {
        let query =
            FileQuery { path: path.to_owned(), user: user.clone(), name: copy_name.map(str::to_owned) };
        Ok::<_, Error>(client.request(method, &["computers", name, "archive"])?.query(&query))
    };
    let counter = progress.clone();
    let count = move |chunk: &bytes::Bytes| counter.inc(chunk.len() as u64);
    match (in_computer(source), in_computer(destination)) {
        (None, None) => {
            return Err(Error::invalid("neither side is in a computer").hint("write that side as NAME:PATH"));
        }
        (None, Some(to)) => {
            let path = PathBuf::from(source);
            path.metadata().context(format_args!("cannot read {source}"))?;
            send_written(client, request(Method::PUT, to, Some(source))?, &progress, move |to| {
                archive::pack(&path, to)
            })
            .await?;
        }
        (Some(from), Some(to)) => {
            let chunks =
                client.send(request(Method::GET, from, None)?).await?.bytes_stream().inspect_ok(count);
            client
                .send(request(Method::PUT, to, Some(from.1))?.body(reqwest::Body::wrap_stream(chunks)))
                .await?;
        }
        (Some(from), None) => {
            let chunks =
                client.send(request(Method::GET, from, None)?).await?.bytes_stream().inspect_ok(count);
            let reader = SyncIoBridge::new(StreamReader::new(chunks.map_err(io::Error::other)));
            let target = archive::target(Path::new(destination), Path::new(from.1));
            let unpack = move || {
                let mut reader = BufReader::with_capacity(BUFFER, reader);
                archive::unpack(&mut reader, &target)?;
                // An archive is closed properly even when packing fails. The body is then cut.
                io::copy(&mut reader, &mut io::sink())
                    .context("the computer could not read all of it")
                    .hint("try `--user root`")
            };
            tokio::task::spawn_blocking(unpack).await??;
        }
    }
    progress.finish_and_clear();
    if output.json {
        output.show(&serde_json::json!({ "bytes": progress.position() }), |_| String::new())
    } else {
        Ok(())
    }
}
