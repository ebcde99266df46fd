//! `deploy/cluster`, and requests to it.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::model::{KEY, Model};
use crate::support::{PROGRAM, RUNTIME, Ran, Roost, eventually, read_json};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/cluster");
const SERVERS: [&str; 2] = ["10.77.0.11", "10.77.0.12"];
/// The switch's own address.
const HERE: &str = "10.77.0.1";

pub struct Cluster {
    pub folder: PathBuf,
    /// For its scratch folder.
    scratch: Roost,
    client: reqwest::Client,
    requests: AtomicUsize,
}

impl Cluster {
    /// Moves this thread onto the cluster's network, and so the threads that it starts.
    pub fn up() -> Self {
        let scratch = Roost::new("gvisor");
        let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0);
        let client =
            client.connect_timeout(Duration::from_secs(2)).timeout(Duration::from_secs(30)).build().unwrap();
        let cluster =
            Self { client, folder: scratch.path("cluster"), scratch, requests: AtomicUsize::new(0) };
        // PostgreSQL does not run as root.
        let passable = std::os::unix::fs::PermissionsExt::from_mode(0o711);
        std::fs::set_permissions(cluster.scratch.path(""), passable).unwrap();
        // Its threads must stay on this machine's loopback, for other tests.
        RUNTIME.block_on(async {});
        cluster.script(&["up", "--lease", "20s", "--upload-every", "5s"]);
        let network = std::fs::File::open(cluster.script(&["network"])).unwrap();
        rustix::thread::move_into_link_name_space(network.as_fd(), None).unwrap();
        cluster
    }

    fn try_script(&self, words: &[&str]) -> Ran {
        let folders = [Path::new(PROGRAM), &roost_outside::loopback::program("nomad")]
            .map(|program| program.parent().unwrap().display().to_string());
        let mut command = Command::new(SCRIPT);
        self.scratch.isolate(&mut command).args(words).env("ROOST_CLUSTER", &self.folder);
        command.env("PATH", format!("{}:{}", folders.join(":"), std::env::var("PATH").unwrap()));
        Ran::of(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    #[track_caller]
    pub fn script(&self, words: &[&str]) -> String {
        self.try_script(words).ok()
    }

    #[track_caller]
    pub fn roost(&self, words: &[&str]) -> String {
        self.script(&[&["run", "roost"], words].concat())
    }

    /// One try, at each server in turn.
    pub fn attempt(&self, method: &str, path: &str, body: &Value) -> Option<Value> {
        let server = SERVERS[self.requests.fetch_add(1, SeqCst) % SERVERS.len()];
        self.attempt_at(server, method, path, body)
    }

    fn attempt_at(&self, server: &str, method: &str, path: &str, body: &Value) -> Option<Value> {
        let key = read_json(&self.folder.join("secrets.json"))["owner_key"].as_str().unwrap().to_owned();
        let request = self.client.request(method.parse().unwrap(), format!("http://{server}:7420/v1/{path}"));
        // The connection is made by this thread, and so on its network.
        RUNTIME.block_on(async {
            request.bearer_auth(key).json(body).send().await.ok()?.error_for_status().ok()?.json().await.ok()
        })
    }

    #[track_caller]
    pub fn insist(&self, method: &str, path: &str, body: &Value) -> Value {
        eventually(&format!("{method} {path} succeeds"), || self.attempt(method, path, body))
    }

    pub fn whereabouts(&self, computer: &str) -> Value {
        self.insist("GET", &format!("computers/{computer}/node"), &Value::Null)
    }

    /// Waits until every host is back, and each computer has been uploaded twice more.
    pub fn settle(&self, computers: &[&str]) {
        for server in SERVERS {
            eventually(&format!("{server} sees three nodes"), || {
                let nodes = self.attempt_at(server, "GET", "nodes", &Value::Null)?;
                (nodes.as_array()?.iter().filter(|node| node["state"] == "ready").count() == 3).then_some(())
            });
        }
        for _ in 0..2 {
            let uploaded = |name: &&str| self.whereabouts(name)["uploaded_at"].clone();
            let before: Vec<_> = computers.iter().map(uploaded).collect();
            let have_all_changed = || computers.iter().zip(&before).all(|(name, old)| uploaded(name) != *old);
            eventually("each is uploaded", || have_all_changed().then_some(()));
        }
    }

    /// The scripted model serves on the switch's loopback, and this leads the hosts to it.
    pub fn add_model(&self) {
        let model = Model::default().url()["http://".len()..].to_owned();
        let listener = TcpListener::bind((HERE, 0)).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let far = TcpStream::connect(&model).unwrap();
                for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)]
                {
                    std::thread::spawn(move || {
                        io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write))
                    });
                }
            }
        });
        self.insist("PUT", "models/mock", &json!({ "api": "anthropic", "url": url, "key": KEY }));
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = "tail -n 40 */nomad/alloc/*/alloc/logs/{server,node}.stderr.0";
            let _ = Command::new("bash").args(["-c", logs]).current_dir(&self.folder).status();
        }
        self.try_script(&["down"]);
    }
}
