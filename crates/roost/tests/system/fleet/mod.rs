//! Two servers and two nodes on loopback, with real computers, PostgreSQL and MinIO.
//!
//! Leases and placement have their own tests in `roost-fleet`, and `cluster` has the faults under Nomad.

use std::fs::File;
use std::process::{Child, Command};

use axum::Router;
use axum::http::HeaderMap;
use axum::routing::get;
use roost_memory::bucket::Minio;
use roost_outside::loopback::program;
use serde_json::{Value, json};

use crate::support::database::POSTGRES;
use crate::support::host::processes_of;
use crate::support::{PROGRAM, Roost, eventually};

/// A server or a node. Dropping its process kills it, and leaves its computers.
struct Part {
    process: Option<Process>,
    roost: Roost,
    words: String,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and(self.0.wait());
    }
}

impl Part {
    fn start(roost: Roost, words: String) -> Self {
        roost.configure("pool = 0\nharnesses = []");
        let mut part = Self { process: None, roost, words };
        part.launch();
        part
    }

    fn launch(&mut self) {
        let (mut command, log) = (Command::new(PROGRAM), File::create(self.roost.path("log")).unwrap());
        self.roost.isolate(&mut command).args(self.words.split(' ')).stderr(log);
        self.process = Some(Process(command.spawn().unwrap()));
    }

    /// The rest of the line on which it says this.
    fn says(&mut self, start: &str) -> String {
        eventually(start, || {
            let log = self.roost.log();
            assert!(self.process.as_mut().unwrap().0.try_wait().unwrap().is_none(), "{log}");
            Some(log.split_once(start)?.1.split_once('\n')?.0.to_owned())
        })
    }
}

fn state(server: &Roost, node: &str) -> Value {
    let nodes = server.json("nodes ls");
    nodes
        .as_array()
        .unwrap()
        .iter()
        .find(|found| found["name"] == node)
        .map_or(Value::Null, |node| node["state"].clone())
}

#[test]
fn a_computer_outlasts_a_drain_the_leader_and_its_node() {
    let scratch = Roost::new("gvisor");
    let minio = Minio::start(&program("minio"), &scratch.path("")).unwrap();
    let (database, secrets) = (POSTGRES.database().unwrap(), scratch.path("secrets.json"));
    std::fs::write(&secrets, scratch.ok("server --print-secrets")).unwrap();
    let server = || {
        let mut roost = Roost::new("gvisor");
        roost.database = Some(database.clone());
        roost.env = minio.variables();
        roost.env.push(("ROOST_SECRETS", secrets.display().to_string()));
        let addresses = "--listen 127.0.0.1:0 --fleet-listen 127.0.0.1:0";
        Part::start(
            roost,
            format!("server {addresses} --bucket s3://{}/fleet --lease 30s --upload-every 2s", Minio::BUCKET),
        )
    };
    let mut first = server();
    first.says("this server leads");
    let mut second = server();
    let servers = [&mut first, &mut second].map(|server| server.says("to the fleet at ")).join(",");
    // All goes through the one that follows.
    let roost = &second.roost;
    roost.run("create a").fails(&["no node", "roost nodes token"]);
    scratch.run(&format!("node --server {servers}")).fails(&["has not joined", "--join"]);

    let token = roost.ok("nodes token");
    let node = |name: &str| {
        let mut home = Roost::new("gvisor");
        home.seed();
        home.env.push(("ROOST_JOIN", token.clone()));
        let part = Part::start(home, format!("node --server {servers} --name {name} --backend gvisor"));
        eventually("the node is ready", || (state(roost, name) == "ready").then_some(()));
        part
    };
    let one = node("one");
    roost.ok("create a --idle never");
    let echo = get(async |headers: HeaderMap| (headers["x-key"] == "made-up-key").to_string());
    roost.site("a", "api.example.com", Router::new().route("/", echo));
    roost
        .feed("secret set key --host api.example.com --computer a --header", &["X-Key: {}"], "made-up-key")
        .ok();
    let fetch = "curl -sS https://api.example.com/";
    assert_eq!(roost.sh("a", fetch), "true");
    roost.sh("a", "echo before > kept");
    let process = roost.background("a", "sleep 100000");
    let is_whole = |roost: &Roost| {
        assert_eq!(roost.sh("a", &format!("{process} && cat kept && {fetch}")), "before\ntrue")
    };

    let mut two = node("two");
    assert_eq!(roost.json("nodes drain one")["state"], "drained");
    assert_eq!(roost.json("nodes where a")["node"], "two");
    is_whole(roost);
    assert!(one.roost.folders().is_empty());
    let traffic = roost.json("traffic a");
    assert_eq!(traffic.as_array().unwrap().iter().filter(|line| line["status"] == 200).count(), 2);
    roost.ok("nodes resume one");

    first.process = None;
    second.says("this server leads");
    let roost = &second.roost;
    is_whole(roost);
    assert_eq!(roost.http("POST", "down", Value::Null).0, 400);
    assert_eq!(roost.http("GET", "fleet", Value::Null).1["term"], json!(2));

    // The first upload to be accepted may have begun before the write.
    roost.sh("a", "echo after >> kept && sync");
    for _ in 0..2 {
        let uploaded = || roost.json("nodes where a")["uploaded_at"].clone();
        let last = uploaded();
        eventually("it is uploaded", || {
            roost.sh("a", "date +%N > stir");
            (uploaded() != last).then_some(())
        });
    }
    two.process = None;
    assert_eq!(roost.sh("a", &format!("cat kept && {fetch}")), "before\nafter\ntrue");
    assert_eq!((&roost.json("nodes where a")["node"], state(roost, "two")), (&json!("one"), json!("lost")));
    assert!(
        two.roost.folders().iter().all(|folder| processes_of(folder).is_empty()),
        "its keeper ended it, with no node to tell it so"
    );
    two.roost.run("up").fails(&["fleet's node", "roost node"]);

    two.launch();
    eventually("the node is back", || (state(roost, "two") == "ready").then_some(()));
    assert!(two.roost.folders().is_empty());
    roost.ok("rm a");
    assert_eq!(roost.json("ls"), json!([]));
}

#[test]
fn a_single_machine_is_one_node_that_cannot_be_drained() {
    let roost = Roost::with_computer("gvisor");
    let node = &roost.json("nodes ls")[0];
    assert_eq!(
        (&node["state"], &node["running"], &node["computers"]),
        (&json!("ready"), &json!(1), &json!(1))
    );
    assert!(node["free_memory"].as_u64() < node["memory"].as_u64());
    roost.run("nodes drain local").fails(&["single machine", "roost migrate"]);
}
