//! `roost up` on a terminal.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::json;

use super::addresses::certify;
use super::browser::Browser;
use super::{Daemon, free_port, stand_in};
use crate::support::{PROGRAM, Roost, eventually};

/// A stand-in that starts the unit's command in the unit's environment.
const SYSTEMCTL: &str = r#"
    [ "$*" = 'enable --now roost' ] || exit 0
    setting() { sed -n "s/^$1=//p" /etc/systemd/system/roost.service; }
    env -i setsid -f sh -c "set -a; . $(setting EnvironmentFile | cut -c2-); exec $(setting ExecStart)" >>log 2>&1 </dev/null
"#;

struct Terminal<'a> {
    roost: &'a Roost,
    session: Daemon,
    /// How much of the screen has been dealt with.
    read: usize,
}

impl<'a> Terminal<'a> {
    /// systemd's folders are private to it, so that the machine's own are neither seen nor changed.
    fn open(roost: &'a Roost, has_systemd: bool, options: &str) -> Self {
        let private =
            "for folder in /run/systemd /etc/systemd; do mkdir -p $folder; mount -t tmpfs none $folder; done";
        let systemd = if has_systemd { "mkdir /run/systemd/system /etc/systemd/system" } else { ":" };
        let script = format!("set -e; {private}; {systemd}; exec {PROGRAM} up {options}");
        let mut command = Command::new("unshare");
        command.args(["--mount", "script", "-qefc", &script, "/dev/null"]).current_dir(roost.path(""));
        command.env_remove("ANTHROPIC_API_KEY").env_remove("OPENAI_API_KEY").env("SHELL", "/bin/sh");
        command.env("ROOST_HOME", &roost.home).envs(roost.env.clone());
        command.env("ROOST_DATABASE", roost.database.as_deref().unwrap_or_default());
        command.stdin(Stdio::piped()).stdout(fs::File::create(roost.path("screen")).unwrap());
        Self { roost, session: Daemon(command.spawn().unwrap()), read: 0 }
    }

    fn screen(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.roost.path("screen")).unwrap()).into_owned()
    }

    /// Returns what came before these words.
    fn sees(&mut self, words: &str) -> String {
        let before = eventually(words, || {
            let (has_ended, screen) = (self.session.0.try_wait().unwrap().is_some(), self.screen());
            let found = screen[self.read..].split_once(words).map(|(before, _)| before.to_owned());
            assert!(found.is_some() || !has_ended, "{words}: {screen}");
            found
        });
        self.read += before.len() + words.len();
        before
    }

    fn answers(&mut self, prompt: &str, answer: &str) {
        self.sees(prompt);
        writeln!(self.session.0.stdin.as_ref().unwrap(), "{answer}").unwrap();
    }

    fn link(&mut self) -> String {
        assert!(self.sees("Scan this, or open ").contains('█'));
        self.sees("\r\n")
    }

    fn goes_down(mut self) -> String {
        self.roost.ok("down");
        assert!(self.session.0.wait().unwrap().success(), "{}", self.screen());
        self.screen()
    }
}

/// Has its template already, to spare the time.
fn prepared() -> Roost {
    let mut roost = Roost::start("gvisor");
    roost.signal(Signal::TERM);
    fs::remove_file(roost.path("log")).unwrap();
    roost.configure(&format!("# Mine.\npool = 0\nbackend = 'gvisor'\nlisten = '127.0.0.1:{}'", free_port()));
    roost
}

#[test]
fn the_first_run_asks_and_the_next_remembers() {
    let roost = prepared();
    let mut terminal = Terminal::open(&roost, false, "--listen 127.0.0.1:0");
    assert!(terminal.link().starts_with("http://127.0.0.1:"));
    assert!(!terminal.goes_down().contains("Choose"));

    let mut terminal = Terminal::open(&roost, false, "");
    terminal.answers("Choose 1 to 5: ", "9");
    terminal.answers("Choose 1 to 5: ", "4");
    terminal.answers("The domain", "not a name");
    terminal.sees("is not a domain");
    terminal.answers("Choose 1 to 5: ", "4");
    terminal.answers("The domain", "https://roost.test/");
    terminal.answers("Choose 1 to 3: ", "1");
    terminal.answers("API key: ", "sk-made-up");
    assert!(terminal.link().starts_with("https://roost.test/#/pair/"));
    assert_eq!(roost.json("model ls")[0]["api"], "anthropic");
    assert!(!terminal.goes_down().contains("systemd"));
    assert!(fs::read_to_string(roost.home.join("roost.toml")).unwrap().contains("# Mine."));

    let mut terminal = Terminal::open(&roost, false, "");
    assert!(terminal.link().starts_with("https://roost.test/#/pair/"));
    assert!(!terminal.goes_down().contains("Choose"));
    roost.run("up --setup").fails(&["needs a terminal"]);
}

#[test]
fn it_can_become_a_service_whose_log_holds_no_link() {
    let (mut roost, port) = (prepared(), free_port());
    stand_in(&mut roost, "systemctl", SYSTEMCTL);
    let authority = certify(&roost, &["roost.test"]);
    let address =
        format!("--domain roost.test:{port} --https-listen 127.0.0.1:{port} --cert cert.pem --key key.pem");
    let mut terminal = Terminal::open(&roost, true, &address);
    terminal.answers("Choose 1 to 2: ", "1");
    terminal.answers("Choose 1 to 3: ", "2");
    terminal.answers("API key: ", "sk-made-up");
    let link = terminal.link();
    assert!(terminal.session.0.wait().unwrap().success());

    let phone = Browser::new(&link, Some(&authority));
    phone.pair(link.rsplit('/').next().unwrap(), "Phone").json();
    assert_eq!(phone.api("GET", "models", json!({})).json()[0]["api"], "openai");
    eventually("the service has greeted", || roost.log().contains("to pair a phone").then_some(()));
    assert!(!roost.log().contains("#/pair/"), "{}", roost.log());
}
