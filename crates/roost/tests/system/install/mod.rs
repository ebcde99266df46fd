//! Installing roost, setting it up, and removing it.

mod ways;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::host::{entries, processes_of};
use crate::support::{PROGRAM, Ran, Roost};

fn shell(roost: &Roost, script: &str) -> Ran {
    let mut bash = Command::new("bash");
    roost.isolate(&mut bash).args(["-euo", "pipefail", "-c", script, PROGRAM]);
    Ran::of(bash.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
}

#[test]
fn the_example_settings_hold_and_a_mistake_is_named_by_its_line() {
    let roost = Roost::new("gvisor");
    let example = roost.ok("config");
    let enabled: Vec<_> = example.lines().map(|line| line.strip_prefix("# ").unwrap_or(line)).collect();
    let check = |text: &str| {
        fs::create_dir_all(&roost.home).and(fs::write(roost.home.join("roost.toml"), text)).unwrap();
        roost.run("config --check")
    };
    check(&example).ok();
    check(&format!("\u{feff}{}", enabled.join("\r\n"))).ok();

    for (key, wrong, cause) in [
        ("pool", "pool = 'two'", "invalid type"),
        ("pool", "pol = 2", "unknown field"),
        ("backend", "backend = 'docker'", "not one of"),
        ("database", "database = 'mysql://roost@127.0.0.1/roost'", "not an address of PostgreSQL"),
        ("harnesses", "harnesses = ['clod']", "clod"),
        ("cpus", "cpus = 0", "0 cpus"),
        ("disk", "disk = '4'", "disk size"),
        ("idle", "idle = 'soon'", "length of time"),
        ("budget", "budget = 32G", "TOML parse error"),
        ("[agents.mine]", "[agents.codex]", "a name of roost's own"),
        ("## [https]", "[https]\nproxy = true", "`domain` or `tailscale`"),
    ] {
        let mut lines = enabled.clone();
        let index = lines.iter().position(|line| line.starts_with(key)).unwrap();
        lines[index] = wrong;
        check(&lines.join("\n")).fails(&["roost.toml", &format!("line {}", index + 1), cause]);
    }
}

#[test]
fn bash_completes_commands_and_every_command_has_a_manual_page() {
    let roost = Roost::new("gvisor");
    let complete = r#"source <("$0" completions bash)
        COMP_WORDS=(roost memory imp) COMP_CWORD=2; _roost roost imp memory; echo "${COMPREPLY[@]}""#;
    assert_eq!(shell(&roost, complete).ok(), "import");
    assert!(roost.ok("completions zsh").starts_with("#compdef roost"));
    assert!(roost.ok("completions fish").contains("complete -c roost"));

    assert!(roost.ok("manual").contains("ROOST_HOME"));
    roost.ok("manual --into pages");
    assert!(fs::read_to_string(roost.path("pages/roost-memory-import.1")).unwrap().contains(".SH SYNOPSIS"));
    assert!(!roost.path("pages/roost-service.1").exists());
}

#[test]
fn uninstalling_removes_all_that_roost_made_and_nothing_else() {
    let mut roost = Roost::new("gvisor");
    roost.configure("pool = 0");
    roost.seed();
    // A cache and a program of its own, which cost only links.
    let copy = r#"mkdir cache other; cp -al "${ROOST_CACHE:-/var/cache/roost}"/*-????????????/ cache
        ln "$0" roost || cp "$0" roost"#;
    shell(&roost, copy).ok();
    let (cache, program) = (roost.path("cache"), roost.path("roost"));
    roost.env.push(("ROOST_CACHE", cache.display().to_string()));
    roost.up();
    roost.ok("create a");
    let folder = roost.folder("a");
    fs::create_dir_all(roost.home.join("skills/mine")).unwrap();
    let names = |folder: &Path| -> Vec<_> {
        entries(folder).iter().map(|path| path.file_name().unwrap().to_owned()).collect()
    };

    shell(&roost, "./roost uninstall").fails(&["deletes every computer", "--yes"]);
    let other = shell(&roost, "mkdir other/node; ROOST_HOME=other ./roost uninstall --yes").ok();
    assert!(
        other.contains("no home of roost's") && other.contains("the cache and the program serve"),
        "{other}"
    );
    assert!(roost.path("other/node").exists() && program.exists());
    assert_eq!(roost.sh("a", "echo still here"), "still here");

    // As if it had been on a disk that is not mounted now.
    shell(&roost, "ln -s $(pwd -P)/away/home cache/homes/1-away").ok();
    let other = shell(&roost, "ROOST_HOME=other ./roost uninstall --yes; readlink cache/homes/*").ok();
    assert!(other.contains("away/home"), "{other}");
    shell(&roost, "ROOST_HOME=away/home ./roost uninstall --yes").ok();

    let said = shell(&roost, "./roost uninstall --yes").ok();
    roost.wait();
    assert_eq!(names(&roost.home), ["skills"], "{said}");
    assert!(!cache.exists() && !program.exists(), "{said}");
    assert_eq!(processes_of(&folder), [0; 0]);
}
