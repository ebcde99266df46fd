//! A home that is backed up, restored, upgraded, and moved to PostgreSQL and S3.

mod migrate;
mod upgrade;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::assistant::Talk;
use crate::support::database::POSTGRES;
use crate::support::host::entries;
use crate::support::model::KEY;
use crate::support::{Ran, Roost, read_json};

const PASSPHRASE: &str = "ROOST_BACKUP_PASSPHRASE";
/// PostgreSQL's text cannot hold the first of these.
const ODD: &str = "\0\u{1}\u{2} 'é'";

/// Gives the home a conversation, a note, a browser profile and a password.
fn furnish(roost: &Roost) {
    let talk = Talk(roost, "assistant");
    talk.chat("say Noted").ok();
    talk.outcome(&talk.post(&format!("Keep {ODD}\nsay Kept")));
    fs::create_dir(roost.path("notes")).unwrap();
    fs::write(roost.path("notes/shed.md"), "The ladder is in the shed").unwrap();
    roost.ok("memory import notes");
    roost.ok("browser profile work --locale de-DE");
    roost.feed("vault add example.com colleague", &[], "made-up-password").ok();
}

/// All of that, as users read it.
fn furniture(roost: &Roost) -> Value {
    let (entries, vault) = (Talk(roost, "assistant").entries(""), roost.ok("vault export -"));
    assert!(vault.contains("made-up-password") && roost.ok("memory search ladder").contains("shed"));
    assert!(entries.iter().any(|entry| entry["text"].as_str().is_some_and(|text| text.contains(ODD))));
    // This answers once the observations are stored.
    roost.ok("memory retention");
    let profiles = roost.json("browser profiles");
    assert!(profiles.to_string().contains("de-DE"));
    let observed = roost.json("memory observations Kept");
    json!([entries, vault, observed, roost.json("memory log shed.md"), roost.json("key ls"), profiles])
}

#[test]
fn a_backup_of_a_running_home_comes_back_whole_in_the_other_database() {
    let mut old = Roost::start_with("gvisor", "pool = 0 # as the operator wrote it");
    let _model = old.model(KEY);
    furnish(&old);
    old.ok("create a");
    old.sh("a", "echo earlier > note");
    old.ok("checkpoint a earlier");
    old.python("Volume.create('data').write_file('/kept', 'in a volume')");
    let key = old.json("key add laptop")["key"].as_str().unwrap().to_owned();
    old.owners_client().is_refused("POST /v1/backup", Value::Null, 403, "only root on the server");
    old.ok("create b");
    old.sh("b", "echo at rest > note");
    old.ok("stop b");
    // This unmounts the volume, which is then read in place like that disk.
    old.restart(rustix::process::Signal::TERM);
    let runs = old.background("a", "while :; do date > clock; sleep 0.1; done");
    old.sh("a", "echo unsynced > note");
    let before = furniture(&old);

    old.run("backup notes/shed.md").fails(&["is not a backup"]);
    old.env.push((PASSPHRASE, "made up".into()));
    assert_eq!(old.json("backup all")["is_encrypted"], true);
    assert_eq!(old.path("all").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    old.sh("a", &format!("{runs}; echo later > note"));
    old.run("restore all").fails(&["is in use"]);

    let mut new = Roost::new("gvisor");
    new.database = old.database.is_none().then(|| POSTGRES.database().unwrap());
    let restore = format!("restore {}", old.path("all").display());
    new.run(&restore).fails(&["is encrypted", PASSPHRASE]);
    new.env = vec![(PASSPHRASE, "wrong".into())];
    new.run(&restore).fails(&["passphrase is wrong"]);
    new.env.clone_from(&old.env);
    let mut start = Vec::new();
    std::io::copy(&mut std::io::Read::take(fs::File::open(old.path("all")).unwrap(), 1 << 20), &mut start)
        .unwrap();
    for (bytes, cause) in
        [(&start[..], "cut short"), (b"roost backup 2\n", "has format 2"), (b"", "not a backup")]
    {
        fs::write(new.path("bad"), bytes).unwrap();
        new.run("restore bad").fails(&[cause]);
        assert!(!new.home.exists());
    }

    new.ok(&restore);
    assert!(fs::read_to_string(new.home.join("roost.toml")).unwrap().contains("as the operator wrote it"));
    let ledgers = |roost: &Roost| -> Vec<_> {
        let shelves = entries(&roost.home.join("server/notes"));
        shelves.iter().map(|shelf| read_json(&shelf.join("imported.json"))).collect()
    };
    assert_eq!(ledgers(&new), ledgers(&old));
    new.seed();
    new.up();
    assert_eq!((furniture(&new), new.owner("token")), (before, old.owner("token")));
    Ran::of(new.command("ls", &[]).env("ROOST_TOKEN", key).spawn().unwrap()).ok();
    assert_eq!(new.field("a", "state"), "stopped");
    assert_eq!(new.sh("a", "cat note"), "unsynced");
    assert_eq!([old.sh("b", "cat note"), new.sh("b", "cat note")], ["at rest"; 2]);
    new.ok("rollback a earlier");
    assert_eq!(new.sh("a", "cat note"), "earlier");
    assert_eq!(
        new.python("print(Volume.connect(Volume.list()[0].volume_id).read_file('/kept'))"),
        "in a volume"
    );
    assert!(Talk(&new, "assistant").chat("again").ok().contains("again"));
    assert_eq!(old.sh("a", "cat note"), "later");
}

#[test]
fn a_server_refuses_what_is_newer_and_a_database_that_is_not_its_own() {
    let mut roost = Roost::start("gvisor");
    roost.ok("down");
    roost.wait();
    let up = "up --listen 127.0.0.1:0 --backend gvisor";
    let mut secrets = read_json(&roost.home.join("secrets.json"));
    secrets["format"] = json!(2);
    for (name, newer) in [("format", "2\n".to_owned()), ("secrets.json", secrets.to_string())] {
        let (path, own) = (roost.home.join(name), fs::read(roost.home.join(name)).unwrap());
        fs::write(&path, &newer).unwrap();
        roost.run(up).fails(&["has format 2", "run the newer roost"]);
        assert_eq!(fs::read_to_string(&path).unwrap(), newer);
        fs::write(path, own).unwrap();
    }
    roost.sql("INSERT INTO migrations VALUES (2)");
    roost.run(up).fails(&["cannot open the database: it has format 2"]);
    roost.sql("DELETE FROM migrations WHERE number = 2");

    let other = roost.database.is_none().then(|| POSTGRES.database().unwrap());
    let own = std::mem::replace(&mut roost.database, other);
    roost.run(up).fails(&[if own.is_some() { "is in PostgreSQL" } else { "roost migrate" }]);
    roost.database = own;

    let key = roost_wire::random::<32>();
    (secrets["format"], secrets["sealing_key"]) = (json!(1), json!(key));
    fs::write(roost.home.join("secrets.json"), secrets.to_string()).unwrap();
    roost.run(up).fails(&["belongs to another home"]);
    if roost.database.is_some() {
        let migrate = format!("migrate --bucket s3://unused/fleet --endpoint {}", roost.owner("url"));
        roost.run(&migrate).fails(&["belongs to another home"]);
        roost.configure("database = 'postgres://roost@127.0.0.1/another'");
        roost.run(&migrate).fails(&["in another PostgreSQL database"]);
    }
}
