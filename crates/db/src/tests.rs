#![allow(clippy::unwrap_used)]

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, LazyLock};

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::testing::Cluster;
use crate::{Database, Place, Postgres, dump, query, query_as, query_scalar};

const SCHEMA: &str = "CREATE TABLE notes (name TEXT PRIMARY KEY, size BIGINT, bytes BYTEA, \
                      parent TEXT REFERENCES notes (name));
                      CREATE TABLE counts (count BIGINT NOT NULL);";

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start().unwrap());

fn in_term(url: &str, term: i64) -> Place {
    Place::Postgres(Postgres { url: url.to_owned(), term })
}

fn both(folder: &tempfile::TempDir) -> [Place; 2] {
    [Place::Sqlite(folder.path().join("db")), in_term(&CLUSTER.database().unwrap(), 0)]
}

async fn open(place: &Place) -> Database {
    Database::open(place, &[SCHEMA]).await.unwrap()
}

fn add(name: &str) -> crate::Query<crate::Row> {
    query("INSERT INTO notes (name) VALUES ($1)").bind(name)
}

async fn names(db: &Database) -> Vec<String> {
    query_scalar("SELECT name FROM notes ORDER BY name").fetch_all(&db.read).await.unwrap()
}

#[tokio::test]
async fn values_and_failures_mean_the_same_on_both() {
    let folder = tempfile::tempdir().unwrap();
    for place in both(&folder) {
        let db = open(&place).await;
        let mut texts = ["a", "B", "é", "", "\0", "a\0b", "\x01", "\x01\x02", "\x01\0\x03", "\x02", "007"];
        let mut tx = db.write.begin().await.unwrap();
        for text in texts {
            add(text).execute(&mut *tx).await.unwrap();
            let twice = add(text).execute(&mut *tx).await.map(drop).unwrap_err();
            assert!(twice.as_database_error().unwrap().is_unique_violation());
        }
        tx.commit().await.unwrap();
        let mut dropped = db.write.begin().await.unwrap();
        add("dropped").execute(&mut *dropped).await.unwrap();
        drop(dropped);
        texts.sort_unstable();
        assert_eq!(names(&db).await, texts);

        let set = query("UPDATE notes SET size = $1, bytes = $2, parent = $3 WHERE name = $4").bind(i64::MIN);
        let set = set.bind(&b"12"[..]).bind(None::<&str>).bind("a\0b").execute(&db.write).await;
        assert_eq!(set.unwrap().rows_affected(), 1);
        let find = query_as("SELECT size, bytes, parent, size < 0, 1 FROM notes WHERE size IS NOT NULL");
        let row: (i64, Vec<u8>, Option<String>, bool, i64) = find.fetch_one(&db.read).await.unwrap();
        assert_eq!(row, (i64::MIN, b"12".to_vec(), None, true, 1));
        let first = query_scalar::<String>("SELECT name FROM notes WHERE name > 'A' ORDER BY name").up_to(2);
        assert_eq!(first.fetch_all(&db.read).await.unwrap(), ["B", "a"]);
    }
}

#[tokio::test]
async fn an_older_format_is_migrated_and_a_newer_one_refused() {
    let (folder, both_steps) =
        (tempfile::tempdir().unwrap(), [SCHEMA, "INSERT INTO notes (name) VALUES ('new')"]);
    for mut place in both(&folder) {
        open(&place).await;
        let newer = Database::open(&place, &both_steps).await.unwrap();
        if let Place::Postgres(postgres) = &mut place {
            postgres.term += 1;
        }
        let refusal = Database::open(&place, &[SCHEMA]).await.map(drop).unwrap_err();
        assert!(refusal.message.contains("has format 2, and this roost reads up to 1"), "{refusal}");
        add("still leading").execute(&newer.write).await.unwrap();
        assert_eq!(names(&newer).await, ["new", "still leading"]);
    }
}

#[tokio::test]
async fn a_deposed_leader_writes_nothing() {
    let url = CLUSTER.database().unwrap();
    let old = open(&in_term(&url, 1)).await;
    add("before").execute(&old.write).await.unwrap();
    // It freezes in the middle of a transaction.
    let mut frozen = old.write.begin().await.unwrap();
    add("during").execute(&mut *frozen).await.unwrap();
    let new = open(&in_term(&url, 2)).await;
    assert!(frozen.commit().await.unwrap_err().to_string().contains("another server leads"));
    assert!(add("after").execute(&old.write).await.is_err());
    assert!(Database::open(&in_term(&url, 1), &[SCHEMA]).await.is_err());
    add("new").execute(&new.write).await.unwrap();
    assert_eq!(names(&new).await, ["before", "new"]);
}

async fn lines_of(db: &Database) -> Vec<Vec<u8>> {
    dump::read(&db.read, &[]).try_collect().await.unwrap()
}

async fn load(place: &Place, lines: &[Vec<u8>]) -> roost_wire::Result<()> {
    dump::write(place, &[SCHEMA], stream::iter(lines.to_vec()).map(Ok).boxed()).await
}

#[tokio::test]
async fn a_dump_goes_from_one_kind_to_the_other_and_back() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [sqlite, postgres] = both(&folders[0]);
    let first = open(&sqlite).await;
    let mut tx = first.write.begin().await.unwrap();
    for number in 0..1500_i64 {
        let add =
            query("INSERT INTO notes (name, size, bytes) VALUES ($1, $2, $3)").bind(format!("'\0\n{number}"));
        let bytes = (number % 2 == 0).then(|| number.to_le_bytes().to_vec());
        add.bind((number % 3 == 0).then_some(i64::MAX - number)).bind(bytes).execute(&mut *tx).await.unwrap();
    }
    // Each refers to one that comes later.
    query("UPDATE notes SET parent = $1").bind("'\0\n1499").execute(&mut *tx).await.unwrap();
    tx.commit().await.unwrap();

    let mut reading = dump::read(&first.read, &[]);
    let mut lines = vec![reading.try_next().await.unwrap().unwrap()];
    add("too late").execute(&first.write).await.unwrap();
    lines.extend(reading.try_collect::<Vec<_>>().await.unwrap());

    let (_, orphans) = lines.split_last().unwrap();
    assert!(load(&postgres, orphans).await.is_err());
    let newer = load(&postgres, &[br#"{"format":2}"#.to_vec()]).await.unwrap_err();
    assert!(newer.message.contains("has format 2"), "{newer}");
    load(&postgres, &lines).await.unwrap();
    assert!(load(&postgres, &lines).await.unwrap_err().message.contains("is not empty"));
    let second = open(&postgres).await;
    assert!(query("DELETE FROM notes WHERE size IS NULL").execute(&second.write).await.is_err());
    let back = Place::Sqlite(folders[1].path().join("db"));
    load(&back, &lines_of(&second).await).await.unwrap();
    let third = open(&back).await;
    assert_eq!((names(&third).await.len(), lines_of(&third).await), (1500, lines));
}

const CUT_BEFORE: u8 = 1;
const CUT_AFTER: u8 = 2;
const FALL_SILENT: u8 = 3;

/// Passes connections on, and cuts one at its next COMMIT when `cut` says so.
async fn relay(listener: TcpListener, port: u16, cut: Arc<AtomicU8>) {
    while let Ok((mut client, _)) = listener.accept().await {
        let (mut server, cut) = (TcpStream::connect(("127.0.0.1", port)).await.unwrap(), Arc::clone(&cut));
        tokio::spawn(async move {
            let ((mut asked, mut told), (mut answers, mut onward)) = (client.split(), server.split());
            let forward = async {
                let mut bytes = [0; 4096];
                while let Ok(length @ 1..) = asked.read(&mut bytes).await {
                    let is_commit = bytes[..length].ends_with(b"COMMIT\0");
                    let when = if is_commit { cut.swap(0, Ordering::Relaxed) } else { 0 };
                    if when == FALL_SILENT {
                        return true;
                    }
                    if when == CUT_BEFORE || onward.write_all(&bytes[..length]).await.is_err() || when != 0 {
                        break;
                    }
                }
                false
            };
            if tokio::select! { held = forward => held, _ = tokio::io::copy(&mut answers, &mut told) => false }
            {
                std::future::pending::<()>().await;
            }
        });
    }
}

#[tokio::test]
async fn a_write_lands_once_through_a_restart_a_lost_commit_or_a_silent_host() {
    let (cluster, cut) = (Cluster::start().unwrap(), Arc::new(AtomicU8::new(0)));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let url = cluster.database().unwrap().replace(&format!(":{}/", cluster.port), &format!(":{port}/"));
    tokio::spawn(relay(listener, cluster.port, Arc::clone(&cut)));
    let db = open(&in_term(&url, 1)).await;
    let count = || query_scalar::<i64>("SELECT COUNT(*) FROM counts").fetch_one(&db.read);
    let one_more = || query("INSERT INTO counts VALUES (1)");
    for (before, when) in (0..).zip([CUT_BEFORE, CUT_AFTER, FALL_SILENT]) {
        cut.store(when, Ordering::Relaxed);
        one_more().execute(&db.write).await.unwrap();
        assert_eq!((count().await.unwrap(), cut.load(Ordering::Relaxed)), (before + 1, 0));
    }
    let mut tx = db.write.begin().await.unwrap();
    one_more().execute(&mut *tx).await.unwrap();
    cluster.restart().unwrap();
    one_more().execute(&mut *tx).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!(count().await.unwrap(), 5);
}
