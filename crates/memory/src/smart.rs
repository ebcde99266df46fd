//! Git's smart HTTP. Fetches are git's own work. Pushes are taken here, so that they can be screened,
//! merged, and answered only when they are stored.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use roost_outside::Chunks;
use roost_wire::{Error, Kind, Result};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio_util::io::{ReaderStream, StreamReader};
use tokio_util::task::AbortOnDropHandle;

use crate::git::BRANCH;
use crate::limits::{MAX_PUSH, check_id, is_id};
use crate::{Committed, Memory};

/// A push to this ref is merged into the branch, however far behind it is.
const FOR_MERGING: &str = "refs/for/main";
const NOTHING: &str = "0000000000000000000000000000000000000000";
const SILENCE: Duration = Duration::from_secs(120);
/// The most lines that come before a push's pack.
const MAX_LINES: usize = 1000;
const MAX_TOLD: usize = 1000;

fn packet(line: impl AsRef<str>) -> String {
    format!("{:04x}{}", line.as_ref().len() + 4, line.as_ref())
}

/// None ends the list.
async fn read_packet(body: &mut (impl AsyncRead + Unpin)) -> Result<Option<String>> {
    let mut length = [0; 4];
    body.read_exact(&mut length).await?;
    let Some(length) = usize::from_str_radix(std::str::from_utf8(&length)?, 16)?.checked_sub(4) else {
        return Ok(None);
    };
    let mut line = vec![0; length];
    body.read_exact(&mut line).await?;
    Ok(Some(String::from_utf8(line)?))
}

/// What a client asked for, and so how it is to be answered.
#[derive(Default)]
pub struct Push {
    /// The old id, the new one, and the ref.
    updates: Vec<[String; 3]>,
    has_bands: bool,
}

impl Push {
    async fn read(body: &mut (impl AsyncRead + Unpin)) -> Result<Self> {
        let mut push = Self::default();
        for _ in 0..MAX_LINES {
            let Some(line) = read_packet(body).await? else { return Ok(push) };
            let (line, abilities) = line.split_once('\0').unwrap_or((&line, ""));
            push.has_bands |= abilities.contains("side-band-64k");
            match line.trim_end().split(' ').collect::<Vec<_>>()[..] {
                ["shallow", _] => {}
                [old, new, name] if is_id(old) && is_id(new) && name.len() < 1000 => {
                    push.updates.push([old, new, name].map(str::to_owned));
                }
                _ => break,
            }
        }
        Err(Error::invalid("its lines are not git's"))
    }

    /// A refusal starts with a word for programs: `unsaved`, `forgotten`, `refused` or `failed`.
    pub fn answer(&self, outcome: Result<&Committed, &Error>, remarks: &[String]) -> Bytes {
        if self.updates.is_empty() {
            return Bytes::new();
        }
        let one_line = |text: &str| roost_wire::text::one_line(text, MAX_TOLD);
        let verdict = |[.., name]: &[String; 3]| match outcome {
            Ok(_) => packet(format!("ok {name}\n")),
            Err(error) => {
                let word = match error.kind {
                    Kind::Disconnected => "unsaved",
                    Kind::Forbidden | Kind::NotFound => "forgotten",
                    Kind::Invalid | Kind::Conflict | Kind::Exhausted => "refused",
                    _ => "failed",
                };
                packet(format!("ng {name} {word}: {}\n", one_line(&error.message)))
            }
        };
        let verdicts = self.updates.iter().map(verdict);
        let report = [packet("unpack ok\n")].into_iter().chain(verdicts).chain(["0000".to_owned()]);
        if !self.has_bands {
            return report.collect::<String>().into();
        }
        let conflicts = outcome.iter().flat_map(|committed| committed.conflicts.iter().take(100));
        let conflicts = conflicts.map(|path| {
            format!("conflict: {path}: another writer changed it too, and both versions are kept")
        });
        let hint = outcome.err().and_then(|error| Some(format!("hint: {}", error.hint.as_ref()?)));
        let told = conflicts
            .chain(remarks.iter().cloned())
            .chain(hint)
            .map(|line| format!("\x02{}\n", one_line(&line)));
        (told.chain(report.map(|part| format!("\x01{part}"))).map(packet).collect::<String>() + "0000").into()
    }
}

impl Memory {
    fn upload_pack(&self, protocol: &str, options: &[&str]) -> Command {
        let mut command = self.git.command(&[&["upload-pack", "--stateless-rpc"], options, &["."]].concat());
        command.env("GIT_PROTOCOL", if protocol.contains("version=2") { "version=2" } else { "" });
        command
    }

    /// `protocol` is the client's `Git-Protocol` header.
    pub fn advertise_fetch(&self, protocol: &str) -> Chunks {
        let title = (!protocol.contains("version=2")).then(|| packet("# service=git-upload-pack\n") + "0000");
        let refs = self.stream(self.upload_pack(protocol, &["--advertise-refs"]), Bytes::new());
        stream::iter(title).map(|title| Ok(title.into())).chain(refs).boxed()
    }

    pub fn fetch(&self, protocol: &str, request: Bytes) -> Chunks {
        self.stream(self.upload_pack(protocol, &[]), request)
    }

    /// A thin pack of what leads to `tip`, and not to `have`.
    pub fn pack(&self, tip: &str, have: Option<&str>) -> Result<Chunks> {
        have.into_iter().chain([tip]).try_for_each(check_id)?;
        let (command, range) = self.git.packing(tip, have);
        Ok(self.stream(command, range.into()))
    }

    fn stream(&self, command: Command, input: Bytes) -> Chunks {
        let ((reader, writer), git) = (tokio::io::duplex(256 << 10), self.git.clone());
        let turn = Arc::clone(&self.transfers).acquire_owned();
        let running = AbortOnDropHandle::new(tokio::spawn(async move {
            let _turn = turn.await?;
            git.pipe(command, &input[..], writer, u64::MAX).await?.ok()
        }));
        let end = stream::once(async { running.await?.map(|()| Bytes::new()) });
        ReaderStream::with_capacity(reader, 64 << 10).map(|chunk| Ok(chunk?)).chain(end).boxed()
    }

    pub fn advertise_push(&self) -> Bytes {
        let state = self.state.lock();
        // Were this the head, a push that was refused as unsaved would pass when tried again.
        let (id, name) = state.saved.as_deref().map_or((NOTHING, "capabilities^{}"), |saved| (saved, BRANCH));
        let abilities = "report-status side-band-64k ofs-delta object-format=sha1 agent=roost";
        let first =
            packet("# service=git-receive-pack\n") + "0000" + &packet(format!("{id} {name}\0{abilities}\n"));
        // A client that is behind knows one of these, and so does not send all of its history.
        let earlier = (0..16).chain((4..12).map(|power| 1 << power)).filter_map(|age| state.past.get(age));
        let earlier = earlier.chain(state.past.back()).map(|id| packet(format!("{id} .have\n")));
        (first + &earlier.collect::<String>() + "0000").into()
    }

    /// Moves the head, and leaves it to [`Memory::save`] to say when that is stored.
    pub async fn receive(&self, body: Chunks) -> Result<(Push, Result<Committed>)> {
        let _turn = self.transfers.acquire().await?;
        let patient = stream::unfold(body.fuse(), |mut body| async {
            let chunk = tokio::time::timeout(SILENCE, body.next()).await;
            let chunk = chunk.unwrap_or_else(|_| Some(Err(Error::failed("the push stalled"))))?;
            Some((chunk.map_err(|error| io::Error::other(error.message)), body))
        });
        let mut body = StreamReader::new(patient.fuse().boxed());
        let push = Push::read(&mut body).await;
        let push = push.map_err(|error| Error::invalid(format_args!("that is not a push: {error}")))?;
        let taken = async {
            let (old, new) = match &push.updates[..] {
                [[old, new, name]] if new != NOTHING && name == BRANCH => {
                    (Some(old).filter(|old| *old != NOTHING), new)
                }
                [[_, new, name]] if new != NOTHING && name == FOR_MERGING => (None, new),
                _ => return Err(Error::invalid("a memory has one branch, main, which only grows")),
            };
            let staging = self.git.stage()?;
            let pack = staging.git.take_pack(&mut body, MAX_PUSH).await;
            // Git words both a fault in the pack and one of this machine alike.
            let is_ours = |error: &Error| {
                !error.message.starts_with("git index-pack") || error.message.contains("No space")
            };
            pack.map_err(|error| if is_ours(&error) { Error::failed(error) } else { Error::invalid(error) })?;
            self.land(staging, new, old.map(String::as_str), false).await
        };
        let taken = taken.await;
        // Git reads no answer before it has sent everything.
        let _ = tokio::io::copy(&mut body.take(MAX_PUSH), &mut tokio::io::sink()).await;
        Ok((push, taken))
    }
}
