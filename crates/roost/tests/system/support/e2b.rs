//! E2B's own clients, pointed at a server as `roost env` points them.

use std::path::Path;
use std::process::{Command, Stdio};

use super::{PROGRAM, Ran, Roost, patience};

/// Where `scripts/testing.sh` installs them.
const CLIENTS: &str = "/var/cache/roost-test/e2b";
pub const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2b");

#[derive(Clone, Copy)]
pub enum Sdk {
    Current,
    Older,
}

impl Roost {
    /// `program` is in the folder of clients.
    pub fn client(&self, program: &str) -> Command {
        let variables = self.json("env");
        let variables =
            variables.as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap()));
        let (own, path) = (Path::new(PROGRAM).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("timeout");
        self.isolate(&mut command)
            .arg((3 * patience()).to_string())
            .arg(format!("{CLIENTS}/{program}"))
            .envs(variables);
        command.env("PATH", format!("{own}:{CLIENTS}/node_modules/.bin:{path}")).env("E2B_CLIENTS", CLIENTS);
        // Whatever misses roost finds nothing, and not E2B's own cloud.
        command.envs([
            ("E2B_DOMAIN", "localhost:1"),
            ("NO_UPDATE_NOTIFIER", "1"),
            ("PYTHONDONTWRITEBYTECODE", "1"),
        ]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs the tests with these marks in these files of `tests/e2b`.
    pub fn pytest(&self, sdk: Sdk, files: &[&str], marks: &str) {
        let mut pytest =
            self.client(if let Sdk::Older = sdk { "older/bin/pytest" } else { "current/bin/pytest" });
        pytest.args(["-q", "-m", marks]).args(files.iter().map(|file| format!("{TESTS}/{file}")));
        let ran = Ran::of(pytest.spawn().unwrap());
        println!("{}{}", ran.stdout, ran.stderr);
        assert!(ran.code == 0 && !ran.stdout.contains(" skipped"), "pytest ended with {}", ran.code);
    }

    /// What a script prints that starts with the current SDK imported.
    #[track_caller]
    pub fn python(&self, script: &str) -> String {
        let mut python = self.client("current/bin/python");
        Ran::of(python.args(["-c", &format!("from e2b import *\n{script}")]).spawn().unwrap()).ok()
    }
}
