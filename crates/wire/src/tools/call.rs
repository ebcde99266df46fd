//! The caller's side of one call, with its files. How the bytes travel is left to the caller.

use std::fs::{self, File as Opened};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::{File, Invocation, MAX_FILES, MUTATION, Reply};
use crate::{Context, Error, Kind, Result};

const STANDARD_STREAM: &str = "-";

pub struct Call {
    invocation: Invocation,
    /// The bytes that more files may hold.
    room: usize,
    /// What was last said while waiting, which is not said twice.
    said: String,
}

/// What to print. Without a status, the call is to be sent again.
#[derive(Debug, Default, PartialEq)]
pub struct Step {
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub status: Option<u8>,
}

#[derive(Serialize)]
struct Request<'a> {
    query: &'a str,
    variables: Variables<'a>,
}

#[derive(Serialize)]
struct Variables<'a> {
    input: &'a Invocation,
}

/// GraphQL's answer, or else an [`Error`] from the way there.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    data: Option<Data>,
    errors: Vec<Complaint>,
    kind: Option<Kind>,
    message: String,
    hint: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    tool_execute: Option<Reply>,
}

#[derive(Deserialize)]
struct Complaint {
    message: String,
}

impl Call {
    pub fn new(argv: Vec<String>) -> Self {
        let invocation = Invocation { id: crate::random_hex::<16>(), argv, ..Invocation::default() };
        Self { invocation, room: MAX_FILES, said: String::new() }
    }

    /// The body to post.
    pub fn request(&self) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(&Request {
            query: MUTATION,
            variables: Variables { input: &self.invocation },
        })?)
    }

    /// Reads the files that the answer asks for, and writes those that it brings.
    pub fn take(&mut self, answer: &[u8]) -> Result<Step> {
        let Answer { data, errors, kind, message, hint } =
            serde_json::from_slice(answer).context("cannot read roost's answer")?;
        let reply = match (data.and_then(|data| data.tool_execute), kind) {
            (Some(reply), _) => reply,
            (None, Some(Kind::Disconnected)) => {
                return Ok(self.wait("roost cannot be reached. The call goes on once it can.\n".into()));
            }
            (None, Some(kind)) => return Err(Error { kind, message, hint }),
            (None, None) => {
                let first = errors.into_iter().next().map(|complaint| complaint.message);
                return Err(Error::failed(first.as_deref().unwrap_or("roost's answer is empty")));
            }
        };
        if reply.waiting || !reply.needs.is_empty() {
            reply.needs.into_iter().try_for_each(|path| self.attach(path))?;
            return Ok(self.wait(reply.stderr));
        }
        let status = Some(u8::try_from(reply.status).unwrap_or(1));
        let mut step = Step { stdout: reply.stdout.into_bytes(), stderr: reply.stderr, status };
        for file in reply.files {
            self.keep(&file, &mut step)
                .context(format_args!("the call ran, but {:?} was not written", file.path))?;
        }
        Ok(step)
    }

    fn wait(&mut self, notice: String) -> Step {
        if notice.is_empty() || notice == self.said {
            return Step::default();
        }
        self.said.clone_from(&notice);
        Step { stderr: notice, ..Step::default() }
    }

    /// No answer may reach a file that the caller did not name.
    fn check_named(&self, path: &str) -> Result<()> {
        let names = |word: &String| {
            word.strip_suffix(path).is_some_and(|before| before.is_empty() || before.ends_with(['=', '@']))
        };
        match self.invocation.argv.iter().any(names) {
            true => Ok(()),
            false => {
                Err(Error::new(Kind::Forbidden, format_args!("the command line does not name {path:?}")))
            }
        }
    }

    fn attach(&mut self, path: String) -> Result<()> {
        self.check_named(&path)?;
        if self.invocation.files.iter().any(|sent| sent.path == path) {
            return Ok(());
        }
        let read = || {
            let source: Box<dyn Read> =
                if path == STANDARD_STREAM { Box::new(io::stdin()) } else { Box::new(Opened::open(&path)?) };
            let mut bytes = Vec::new();
            source.take(self.room as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
        };
        let bytes = read().map_err(|error| Error::invalid(format_args!("cannot read {path:?}: {error}")))?;
        self.room = self.room.checked_sub(bytes.len()).ok_or_else(|| {
            Error::invalid(format_args!(
                "with {path:?}, the files of this call are over {} MiB",
                MAX_FILES >> 20
            ))
        })?;
        self.invocation.files.push(File { path, base64: STANDARD.encode(bytes), replaces: false });
        Ok(())
    }

    fn keep(&self, File { path, base64, replaces }: &File, step: &mut Step) -> Result<()> {
        let bytes = STANDARD.decode(base64)?;
        if path == STANDARD_STREAM {
            step.stdout.extend(bytes);
        } else if *replaces {
            self.check_named(path)?;
            fs::write(path, bytes)?;
        } else {
            let name = write_new(Path::new(""), path, &bytes)?;
            if name != *path {
                step.stderr += &format!("{path:?} was saved as {name:?}.\n");
            }
        }
        Ok(())
    }
}

/// Returns the name that it got. A mail's sender may have chosen the wanted one.
fn write_new(folder: &Path, wanted: &str, bytes: &[u8]) -> Result<String> {
    let plain = crate::text::bare_name(wanted);
    let plain = if plain.is_empty() { "file" } else { &plain };
    let (stem, ending) =
        plain.split_at(plain.rfind('.').filter(|at| plain.len() - at < 16).unwrap_or(plain.len()));
    let stem = &stem[..stem.floor_char_boundary(200)];
    let numbered = (2..10_000).map(|number| format!("{stem}-{number}{ending}"));
    for name in [format!("{stem}{ending}")].into_iter().chain(numbered) {
        match Opened::create_new(folder.join(&name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return Ok(created?.write_all(bytes).map(|()| name)?),
        }
    }
    Err(Error::conflict("the folder has too many files of that name"))
}

/// A reader that has gone, such as `head`, is no failure.
pub fn print(stdout: &[u8], stderr: &str) -> Result<()> {
    let _ = io::stderr().write_all(stderr.as_bytes());
    match io::stdout().write_all(stdout).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn answer(call: &mut Call, reply: Reply) -> Result<Step> {
        call.take(json!({ "data": { "toolExecute": reply } }).to_string().as_bytes())
    }

    fn needs(path: &str) -> Reply {
        Reply { needs: vec![path.into()], ..Reply::default() }
    }

    #[test]
    fn only_files_that_the_caller_named_are_read_or_replaced() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let [named, other] = ["named", "other"].map(|name| folder.path().join(name).display().to_string());
        fs::write(&named, "mine")?;
        fs::write(&other, "private")?;
        let mut call = Call::new(vec![format!("--file={named}"), format!("see{other}")]);
        assert_eq!(answer(&mut call, needs(&other)).map_err(|error| error.kind), Err(Kind::Forbidden));
        assert_eq!(answer(&mut call, needs(&named))?, Step::default());
        let sent: Value = serde_json::from_slice(&call.request()?)?;
        assert_eq!(sent["variables"]["input"]["files"][0]["base64"], STANDARD.encode("mine"));

        let brings = |path: &str| Reply {
            files: vec![File { path: path.into(), base64: STANDARD.encode("new"), replaces: true }],
            ..Reply::default()
        };
        assert!(answer(&mut call, brings(&other)).is_err());
        assert_eq!(answer(&mut call, brings(&named))?.status, Some(0));
        assert_eq!([fs::read_to_string(named)?, fs::read_to_string(other)?], ["new", "private"]);
        Ok(())
    }

    #[test]
    fn an_endless_file_is_refused() {
        let refusal = answer(&mut Call::new(vec!["/dev/zero".into()]), needs("/dev/zero")).err();
        assert!(refusal.is_some_and(|refusal| refusal.message.contains("over 48 MiB")));
    }

    #[test]
    fn a_name_that_a_tool_chose_harms_nothing() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let wanted = ["a.pdf", "a.pdf", "../a.pdf", ".bashrc", "-rf", "..", "été\n.txt"];
        let got = wanted.into_iter().map(|name| write_new(folder.path(), name, b"x"));
        let expected = ["a.pdf", "a-2.pdf", "_a.pdf", "bashrc", "rf", "file", "été_.txt"];
        assert_eq!(got.collect::<Result<Vec<_>>>()?, expected);
        Ok(())
    }

    #[test]
    fn a_wait_is_told_once_and_a_refusal_keeps_its_hint() -> Result<()> {
        let mut call = Call::new(Vec::new());
        let waiting = Reply { waiting: true, stderr: "waiting\n".into(), ..Reply::default() };
        assert_eq!(answer(&mut call, waiting.clone())?.stderr, "waiting\n");
        assert_eq!(answer(&mut call, waiting)?, Step::default());
        assert_eq!(call.take(&serde_json::to_vec(&Error::new(Kind::Disconnected, "cut"))?)?.status, None);
        let refusal = Error::invalid("no").hint("try this");
        assert_eq!(call.take(&serde_json::to_vec(&refusal)?), Err(refusal));
        Ok(())
    }
}
