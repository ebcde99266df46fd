//! What can go wrong with a bucket, against MinIO.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Request, Response};
use roost_outside::loopback::{Loopback, program};
use roost_outside::{Chunks, Connection, Outside, gather};
use roost_wire::Result;
use tempfile::TempDir;

use super::{bash, edit, says};
use crate::bucket::{Account, Bucket, Location, Minio, S3};
use crate::{Credentials, Forget, Memory, Observations};

/// The way to the bucket.
#[derive(Default)]
struct Line {
    /// If it is positive, so many more writes arrive. The last is not answered, and nothing after it.
    writes_left: AtomicI64,
    is_cut: AtomicBool,
    sessions: AtomicUsize,
    has_short_sessions: AtomicBool,
}

#[async_trait]
impl Outside for Line {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Chunks>> {
        let answer = |status, text: String| {
            Ok(Response::builder().status(status).body(stream::iter([Ok(text.into())]).boxed())?)
        };
        let refusal =
            || answer(403, "<Error><Code>AccessDenied</Code><Message>Cut off</Message></Error>".into());
        if self.is_cut.load(Relaxed) {
            return refusal();
        }
        let (is_sts, is_write) = (request.uri().path() == "/", !request.method().is_safe());
        let response = Loopback::default().send(request).await?;
        if is_sts {
            self.sessions.fetch_add(1, Relaxed);
            if self.has_short_sessions.load(Relaxed) {
                let xml = String::from_utf8(gather(response.into_body()).await?.into())?;
                let soon = format!(
                    "<Expiration>{}<",
                    (chrono::Utc::now() + chrono::TimeDelta::minutes(1)).to_rfc3339()
                );
                return answer(200, regex::Regex::new("<Expiration>.*?<")?.replace(&xml, soon).into());
            }
        } else if is_write && self.writes_left.fetch_sub(1, Relaxed) == 1 {
            self.is_cut.store(true, Relaxed);
            return refusal();
        }
        Ok(response)
    }

    async fn dial(&self, host: &str, port: u16) -> Result<Connection> {
        Loopback::default().dial(host, port).await
    }
}

struct Rig {
    minio: Minio,
    folder: TempDir,
}

impl Rig {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { minio: Minio::start(&program("minio"), folder.path()).unwrap(), folder }
    }

    fn s3(&self, line: &Arc<Line>) -> S3 {
        let variables = self.minio.variables();
        let account =
            Account::new(|name| Some(variables.iter().find(|(known, _)| *known == name)?.1.clone()));
        let location = Location::parse("s3://memories/roost/", account.endpoint.clone()).unwrap();
        S3 { location: Location { is_scoped: true, ..location }, account, outside: line.clone() }
    }

    fn bucket(&self, user: &str) -> Bucket {
        self.s3(&Arc::default()).open(user)
    }

    /// The bucket as the holder of these credentials finds it.
    fn with(&self, credentials: &Credentials, user: &str) -> Bucket {
        self.s3(&Arc::default()).with(credentials).open(user)
    }

    fn place(&self) -> PathBuf {
        self.folder.path().join(roost_wire::random_hex::<4>())
    }

    /// A server with no copy of its own.
    fn server(&self, user: &str) -> (Arc<Memory>, Arc<Line>) {
        let line = Arc::default();
        (Memory::new(self.place(), self.s3(&line).open(user)), line)
    }

    async fn fresh(&self, user: &str) -> Arc<Memory> {
        let memory = self.server(user).0;
        memory.ready().await.map(|()| memory).unwrap()
    }

    /// A server that starts with a copy of another's folder.
    fn restored(&self, other: &Memory, bucket: Bucket) -> Arc<Memory> {
        let place = self.place();
        bash(other.folder(), &[], &format!("cp -r . {}", place.display()));
        Memory::new(place, bucket)
    }
}

#[tokio::test]
async fn a_bucket_loses_nothing_that_was_acknowledged() {
    let rig = Rig::start();
    racing_pushers_are_killed_after_each_write(&rig).await;
    forgetting_is_killed_after_each_write(&rig).await;
    no_copy_replaces_the_buckets_history(&rig).await;
    a_refusal_is_shown_and_outlasted(&rig).await;
    credentials_are_scoped_and_renewed(&rig).await;
    stock_tools_read_it_and_their_remotes_are_imported(&rig).await;
}

async fn racing_pushers_are_killed_after_each_write(rig: &Rig) {
    for (is_populated, writes) in
        [false, true].into_iter().flat_map(|is| (1..=6).map(move |writes| (is, writes)))
    {
        let user = format!("race-{is_populated}-{writes}");
        if is_populated {
            rig.fresh(&user).await;
        }
        let ((loser, line), (winner, _)) = (rig.server(&user), rig.server(&user));
        line.writes_left.store(writes, Relaxed);
        let push = async |memory: &Memory, name| {
            memory.ready().await?;
            let committed = memory.commit(edit(None, &[(name, "text\n")])).await?;
            let _ = memory.compact().await;
            Ok::<_, roost_wire::Error>(committed.head)
        };
        let (lost, won) = tokio::join!(push(&loser, "loser.md"), push(&winner, "winner.md"));
        let fresh = rig.fresh(&user).await;
        for acknowledged in lost.into_iter().chain([won.unwrap()]) {
            assert!(fresh.contains(&acknowledged).await, "{user}");
        }
        let retried = Memory::new(loser.folder().to_owned(), rig.bucket(&user));
        push(&retried, "loser.md").await.unwrap();
        let fresh = rig.fresh(&user).await;
        assert_eq!(fresh.text("loser.md").await + &fresh.text("winner.md").await, "text\ntext\n", "{user}");
        assert!(fresh.is_compact(), "{user}");
    }
}

async fn forgetting_is_killed_after_each_write(rig: &Rig) {
    let what = Forget { texts: vec!["flowerpot".into()], ..Forget::default() };
    for writes in 1.. {
        let (user, observations) = (format!("forget-{writes}"), Observations::scratch(&rig.place()).unwrap());
        let (memory, line) = rig.server(&user);
        memory.ready().await.unwrap();
        memory.write(&[("key.md", "under the flowerpot\n")]).await;
        line.writes_left.store(writes, Relaxed);
        if memory.forget(&what, &observations).await.is_ok() {
            return assert!(writes > 4);
        }
        let expected = if writes == 1 { "under the flowerpot\n" } else { "under the [forgotten]\n" };
        assert_eq!(rig.fresh(&user).await.text("key.md").await, expected);
        Memory::new(memory.folder().to_owned(), rig.bucket(&user))
            .forget(&what, &observations)
            .await
            .unwrap();
        let left = rig.bucket(&user).list("").await.unwrap();
        assert_eq!(left.len(), 4, "the format, HEAD, a bundle and a marker: {left:?}");
    }
}

async fn no_copy_replaces_the_buckets_history(rig: &Rig) {
    let memory = rig.fresh("history").await;
    let stale = rig.restored(&memory, rig.bucket("history"));
    let names: Vec<_> = (0..50).map(|number| format!("{number}.md")).collect();
    let head =
        memory.write(&names.iter().map(|name| (name.as_str(), "text\n")).collect::<Vec<_>>()).await.head;
    stale.ready().await.unwrap();
    assert_eq!([stale.head(), rig.fresh("history").await.head()], [&*head; 2]);

    let other = Memory::scratch(&rig.place()).await.unwrap();
    let own = other.write(&[("other.md", "other\n")]).await.head;
    let unrelated = rig.restored(&other, rig.bucket("history"));
    unrelated.ready().await.unwrap();
    says(unrelated.failure().unwrap(), "unrelated");
    says(unrelated.commit(edit(None, &[("more.md", "more\n")])).await.unwrap_err(), "unrelated");
    says(unrelated.compact().await.unwrap_err(), "unrelated");
    assert_eq!(rig.fresh("history").await.head(), head);
    unrelated.copy_to(rig.bucket("history"), true).await.unwrap();
    let joined = rig.fresh("history").await;
    assert!(joined.contains(&head).await && joined.contains(&own).await);
}

async fn a_refusal_is_shown_and_outlasted(rig: &Rig) {
    let first = rig.fresh("refused").await.write(&[("a.md", "a\n")]).await.head;
    let ((memory, line), (tell, mut told)) = (rig.server("refused"), tokio::sync::mpsc::unbounded_channel());
    let tending = tokio::spawn(Arc::clone(&memory).tend(move |error| tell.send(error).unwrap()));
    line.is_cut.store(true, Relaxed);
    says(memory.ready().await.unwrap_err(), "cannot load the memory: STS answered AccessDenied");
    says(told.recv().await.unwrap(), "cannot load");
    line.is_cut.store(false, Relaxed);
    memory.ready().await.unwrap();
    assert_eq!((memory.head(), memory.failure()), (first, None));

    let _ = memory.compact().await;
    line.is_cut.store(true, Relaxed);
    says(
        memory.commit(edit(None, &[("b.md", "b\n")])).await.unwrap_err(),
        "the bucket answered AccessDenied",
    );
    says(told.recv().await.unwrap(), "cannot save");
    assert_eq!((memory.unsaved().await, memory.text("b.md").await), (Ok(1), "b\n".into()));
    line.is_cut.store(false, Relaxed);
    memory.failures.subscribe().wait_for(|failures| failures.first().is_none()).await.unwrap();
    assert_eq!(rig.fresh("refused").await.text("b.md").await, "b\n");
    tending.abort();
}

async fn credentials_are_scoped_and_renewed(rig: &Rig) {
    let line = Arc::<Line>::default();
    let s3 = rig.s3(&line).negotiate().await.unwrap();
    assert!(s3.location.is_scoped);
    let (one, other) = (s3.open("user1"), s3.open("user10"));
    other.put("private", "other's".into()).await.unwrap();
    one.put("private", "own".into()).await.unwrap();
    one.list("").await.unwrap();
    assert_eq!(line.sessions.load(Relaxed), 3);

    let read_only = s3.read_only("user1", 900).await.unwrap();
    assert_eq!(rig.with(&read_only, "user1").get("private").await.unwrap(), "own");
    says(rig.with(&read_only, "user1").put("private", "new".into()).await.unwrap_err(), "AccessDenied");
    for foreign in [rig.with(&read_only, "user10"), rig.with(&read_only, ""), one.aimed_at("roost/user10")] {
        says(foreign.list("").await.unwrap_err(), "AccessDenied");
        says(foreign.get("private").await.unwrap_err(), "AccessDenied");
        says(foreign.put("private", "new".into()).await.unwrap_err(), "AccessDenied");
    }

    line.has_short_sessions.store(true, Relaxed);
    let before = line.sessions.load(Relaxed);
    let renewed = s3.open("user1");
    for _ in 0..2 {
        renewed.list("").await.unwrap();
    }
    assert_eq!(line.sessions.load(Relaxed), before + 2);
}

async fn stock_tools_read_it_and_their_remotes_are_imported(rig: &Rig) {
    let script = "git init -qb master stock; cd stock; echo old > old.md; ln -s old.md link; git add -A
        git commit -qm Old; git push -q s3://memories/roost/stock master";
    bash(rig.folder.path(), &rig.minio.variables(), script);
    let memory = rig.fresh("importer").await;
    let imported = memory.import(rig.bucket("stock")).await.unwrap();
    assert_eq!(imported.committed.changed, ["old.md"]);
    says(&imported.left_out[0], "link is a link");
    assert_eq!(memory.import(rig.bucket("stock")).await.unwrap().committed.head, imported.committed.head);
    says(memory.import(rig.bucket("nothing")).await.unwrap_err(), "no bundle");

    memory.compact().await.unwrap();
    let log = bash(
        rig.folder.path(),
        &rig.minio.variables(),
        "git clone -q s3://memories/roost/importer c; git -C c log",
    );
    says(String::from_utf8(log).unwrap(), "Old");
}

#[tokio::test]
#[ignore = "waits for STS's shortest lifetime, which is 15 minutes"]
async fn expired_credentials_fail_while_the_server_renews_its_own() {
    let rig = Rig::start();
    let memory = rig.fresh("user").await;
    let held = rig.with(&rig.s3(&Arc::default()).read_only("user", 900).await.unwrap(), "user");
    held.get("HEAD").await.unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(905)).await;
    says(held.get("HEAD").await.unwrap_err(), "the bucket answered");
    memory.write(&[("a.md", "a\n")]).await;
}
