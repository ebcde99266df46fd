//! A server in a home of its own, driven through the command line.

pub mod database;
pub mod e2b;
pub mod host;
pub mod model;
pub mod site;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_roost");
pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// The length of a test in CI, or in a soak.
pub fn scaled<T>(short: T, soak: T) -> T {
    if std::env::var_os("ROOST_SOAK").is_some() { soak } else { short }
}

/// The seconds that anything may take. It only keeps a failure from hanging.
pub fn patience() -> u64 {
    std::env::var("ROOST_TEST_PATIENCE").map_or(900, |seconds| seconds.parse().unwrap())
}

/// Polls until `attempt` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(patience()) {
        if let Some(found) = attempt() {
            return found;
        }
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_secs(1)));
    }
    panic!("gave up waiting until {what}");
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout.trim_end().to_owned()
    }

    /// Checks that it failed and said each of these things.
    #[track_caller]
    pub fn fails(self, saying: &[&str]) {
        assert!(
            self.code != 0 && saying.iter().all(|words| self.stderr.contains(words)),
            "{saying:?}: {self:#?}"
        );
    }
}

pub struct Roost {
    pub backend: &'static str,
    pub home: PathBuf,
    pub env: Vec<(&'static str, String)>,
    /// The address of its database, if that is in PostgreSQL.
    pub database: Option<String>,
    /// What `up` runs.
    pub program: PathBuf,
    server: Option<Child>,
    scratch: tempfile::TempDir,
}

/// One that the kernel gives to no connection, so that it is still free at a restart.
fn spare_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> =
        LazyLock::new(|| AtomicU16::new(u16::from_le_bytes(roost_wire::random())));
    // Browsers refuse 10080.
    let ports = std::iter::repeat_with(|| 10_100 + NEXT.fetch_add(1, Ordering::Relaxed) % 8_000);
    ports.take(8_000).find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

fn scratch_root() -> PathBuf {
    std::env::var_os("ROOST_TEST_DIR").map_or(PathBuf::from("/var/tmp"), PathBuf::from)
}

impl Roost {
    /// A home that has never been up.
    pub fn new(backend: &'static str) -> Self {
        let scratch = tempfile::Builder::new().prefix("roost-test-").tempdir_in(scratch_root()).unwrap();
        Self {
            backend,
            home: scratch.path().join("home"),
            env: Vec::new(),
            database: database::chosen(),
            program: PROGRAM.into(),
            server: None,
            scratch,
        }
    }

    /// A running server without a pool, which would only take processor time from other tests.
    pub fn start(backend: &'static str) -> Self {
        Self::start_with(backend, "pool = 0")
    }

    pub fn start_with(backend: &'static str, config: &str) -> Self {
        let mut roost = Self::new(backend);
        roost.configure(config);
        roost.up();
        roost
    }

    /// A running server with one computer, `a`.
    pub fn with_computer(backend: &'static str) -> Self {
        let roost = Self::start(backend);
        roost.ok("create a");
        roost
    }

    pub fn configure(&self, config: &str) {
        let common = std::env::var("ROOST_TEST_CONFIG").unwrap_or_default();
        let common: String = common
            .lines()
            .filter(|line| !config.contains(line.split(' ').next().unwrap()))
            .map(|line| format!("{line}\n"))
            .collect();
        fs::create_dir_all(&self.home).unwrap();
        fs::write(self.home.join("roost.toml"), common + config).unwrap();
    }

    /// Copies in the default template, which is built once for each backend and build.
    pub fn seed(&self) {
        let kept = scratch_root().join(format!("roost-test-templates/{}", self.backend));
        fs::create_dir_all(kept.parent().unwrap()).unwrap();
        let turn = fs::File::create(kept.with_extension("lock")).unwrap();
        turn.lock().unwrap();
        let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        if modified(&kept) < modified(PROGRAM.as_ref()) {
            let mut first = Self::new(self.backend);
            first.configure("pool = 0");
            first.launch();
            let _ = fs::remove_dir_all(&kept);
            fs::create_dir_all(&kept).unwrap();
            fs::rename(first.home.join("node/templates"), kept.join("templates")).unwrap();
        }
        fs::create_dir_all(self.home.join("node")).unwrap();
        // On another filesystem this fails, and the template is built again.
        Command::new("cp")
            .arg("-al")
            .arg(kept.join("templates"))
            .arg(self.home.join("node"))
            .output()
            .unwrap();
    }

    pub fn up(&mut self) {
        if !self.home.join("node").exists() {
            self.seed();
        }
        self.launch();
    }

    /// Keeps the address across restarts, as clients expect.
    fn launch(&mut self) {
        let address = if self.home.join("owner.json").exists() {
            self.owner("url")[7..].trim_end_matches('/').to_owned()
        } else {
            format!("127.0.0.1:{}", spare_port())
        };
        let log = fs::File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut up = Command::new(&self.program);
        self.isolate(&mut up).args(["up", "--listen", &address, "--backend", self.backend]).stderr(log);
        let mut server = up.spawn().unwrap();
        eventually("the server is up", || {
            assert!(server.try_wait().unwrap().is_none(), "{}", self.log());
            let health =
                self.home.join("owner.json").exists().then(|| reqwest::get(self.owner("url") + "healthz"))?;
            RUNTIME.block_on(health).ok().filter(|response| response.status() == 200)
        });
        self.server = Some(server);
    }

    pub fn pid(&self) -> u32 {
        self.server.as_ref().unwrap().id()
    }

    pub fn gateway_pid(&self) -> u32 {
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.pid())).unwrap();
        let is_gateway = |pid: &&str| {
            fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.contains("gateway"))
        };
        children.split_whitespace().find(is_gateway).unwrap().parse().unwrap()
    }

    pub fn signal(&mut self, signal: Signal) {
        rustix::process::kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
        self.wait();
    }

    pub fn wait(&mut self) {
        self.server.take().unwrap().wait().unwrap();
    }

    pub fn restart(&mut self, signal: Signal) {
        self.signal(signal);
        self.up();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// A place for the test's own files.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn owner(&self, field: &str) -> String {
        read_json(&self.home.join("owner.json"))[field].as_str().unwrap().to_owned()
    }

    pub fn isolate<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for name in
            "ROOST_URL ROOST_TOKEN ANTHROPIC_API_KEY ANTHROPIC_BASE_URL OPENAI_API_KEY OPENAI_BASE_URL"
                .split(' ')
        {
            command.env_remove(name);
        }
        command
            .env("ROOST_HOME", &self.home)
            .env("ROOST_DATABASE", self.database.as_deref().unwrap_or_default())
            .envs(self.env.clone())
            .current_dir(self.scratch.path())
            .stdin(Stdio::null())
    }

    /// `words` are split at spaces, and `rest` are not.
    pub fn command(&self, words: &str, rest: &[&str]) -> Command {
        let mut command = Command::new("timeout");
        self.isolate(&mut command)
            .args(["--foreground", &patience().to_string(), PROGRAM])
            .args(words.split_whitespace())
            .args(rest);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, words: &str, rest: &[&str]) -> Child {
        self.command(words, rest).spawn().unwrap()
    }

    pub fn run(&self, words: &str) -> Ran {
        Ran::of(self.spawn(words, &[]))
    }

    pub fn feed(&self, words: &str, rest: &[&str], input: impl Into<Vec<u8>>) -> Ran {
        let (mut child, input) =
            (self.command(words, rest).stdin(Stdio::piped()).spawn().unwrap(), input.into());
        let mut stdin = child.stdin.take().unwrap();
        std::thread::spawn(move || stdin.write_all(&input));
        Ran::of(child)
    }

    #[track_caller]
    pub fn ok(&self, words: &str) -> String {
        self.run(words).ok()
    }

    #[track_caller]
    pub fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {words}"))).unwrap()
    }

    pub fn bash(&self, computer: &str, script: &str) -> Child {
        self.spawn(&format!("exec {computer} -- bash -euo pipefail -c"), &[script])
    }

    pub fn try_sh(&self, computer: &str, script: &str) -> Ran {
        Ran::of(self.bash(computer, script))
    }

    #[track_caller]
    pub fn sh(&self, computer: &str, script: &str) -> String {
        self.try_sh(computer, script).ok()
    }

    /// Starts something that outlives its command, and returns a script that checks it still runs.
    pub fn background(&self, computer: &str, script: &str) -> String {
        format!(
            "kill -0 {}",
            self.sh(computer, &format!("setsid bash -c '{script}' </dev/null &>/dev/null & echo $!"))
        )
    }

    pub fn field(&self, computer: &str, field: &str) -> String {
        self.json(&format!("show {computer}"))[field].as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn becomes(&self, computer: &str, state: &str) {
        eventually(&format!("{computer} is {state}"), || {
            (self.field(computer, "state") == state).then_some(())
        });
    }

    pub fn request(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        let url = format!("{}v1/{path}", self.owner("url"));
        reqwest::Client::new().request(method.parse().unwrap(), url).bearer_auth(self.owner("token"))
    }

    pub fn http(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        RUNTIME.block_on(async {
            let response = self.request(method, path).json(&body).send().await.unwrap();
            (response.status().as_u16(), response.json().await.unwrap())
        })
    }

    /// Makes the node fail at a point, once. `how` is `fail` or `die`.
    pub fn inject(&self, point: &str, how: &str) -> PathBuf {
        fs::create_dir_all(self.home.join("faults")).unwrap();
        let path = self.home.join("faults").join(point);
        fs::write(&path, how).unwrap();
        path
    }
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

impl Drop for Roost {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", self.log());
        }
        if let Some(mut server) = self.server.take() {
            let _ = server.kill().and(server.wait());
        }
        // Without their records the computers are garbage, which is quicker to remove than to save.
        for folder in self.folders() {
            let _ = fs::remove_file(folder.join("computer.json"));
        }
        let _ = fs::remove_file(self.home.join("roost.toml"));
        self.run("down");
    }
}
