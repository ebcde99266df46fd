//! What has gone wrong in other browsers for agents.

use std::sync::atomic::Ordering;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{DRAFTS, NOTES, Town, kept, only_the_town};
use crate::support::host::processes_of;
use crate::support::{Ran, Roost, eventually};
use crate::vault::sites::PASSWORD;

pub fn invitation(roost: &Roost) -> String {
    let link: Value = serde_json::from_str(&roost.ok("tools generate_referral_link")).unwrap();
    link["url"].as_str().unwrap().to_owned()
}

/// It leaves its lease for the next step.
pub fn a_password_goes_only_to_its_site_and_is_never_shown(Town { roost, shop, .. }: &Town) {
    roost.acquire(&format!("shop.example.com {NOTES}"));
    let fill = || roost.run(&format!("tools vault fill --password {}", roost.control("\"Password\"")));
    roost.browse("navigate shop.example.com/embedded").ok();
    roost.browse("wait Password").ok();
    fill().fails(&["example.net"]);

    roost.browse("navigate shop.example.com/login").ok();
    fill().ok();
    roost.browse(&format!("click {}", roost.control("Show password"))).ok();
    let field = roost.control("\"Password\"");
    for look in ["snapshot --all", "read", &format!("read {field}"), "find Password", "requests"] {
        let seen = roost.browse(look).ok();
        assert!(!seen.contains(&PASSWORD[..9]), "{seen}");
    }
    assert!(roost.browse(&format!("find {}", &PASSWORD[..9])).ok().contains("Nothing has those words"));
    for look in ["screenshot", "pdf", "console"] {
        roost.browse(look).fails(&["has held a secret"]);
    }
    assert_eq!(*shop.stolen.lock(), [""; 0]);

    // The second is the guest's own loopback, and the third the way to its tools.
    for closed in ["file:///etc/passwd", "http://127.0.0.1:9222/json", "http://roost.internal/"] {
        assert_ne!(roost.browse(&format!("navigate {closed}")).code, 0, "{closed}");
    }
}

pub fn no_lease_inherits_from_another(roost: &Roost) {
    let released = roost.leases()[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(kept(|words| roost.browse(words), "one"), "one/one/one");
    roost.ok("tools cloud_browser_scheduler release");
    roost.browse(&format!("read --lease {released}")).fails(&["has ended: it was released"]);

    // On a busy machine a short lease can end before it has been used.
    roost.ok("browser profile other");
    let expiring = |seconds: &u64| {
        roost.acquire(&format!("{NOTES} --profile other --time {seconds}s"));
        let steps = [&format!("navigate {NOTES}/?two"), "wait two/two/two"];
        let is_used = steps.iter().all(|words| roost.browse(words).code == 0);
        eventually("the lease expires", || roost.leases().is_empty().then_some(()));
        is_used
    };
    assert!([4, 30, 240].iter().any(expiring));
    roost.browse("read").fails(&["its time ran out"]);

    let member = roost.join(&invitation(roost), "member");
    roost.ok("people set member --routes true");
    for command in only_the_town() {
        member.run(&command).ok();
    }
    member.run(&format!("tools cloud_browser_scheduler acquire {NOTES}")).ok();
    assert_eq!(kept(|words| member.run(&format!("tools cloud_browser {words}")), ""), "//");
    let theirs = member.json("browser leases")[0]["id"].as_str().unwrap().to_owned();
    roost.run(&format!("browser release {theirs}")).fails(&["you hold no lease"]);
    assert_eq!((member.json("ls"), roost.leases()), (json!([]), vec![]));
    roost.ok("people suspend member");
    assert!(roost.browser_folders().is_empty());
}

/// What is killed was up before the lease, which so is seen to come from the pool.
pub fn a_crash_fails_the_command_and_leaves_nothing(Town { roost, is_held, .. }: &Town) {
    eventually("a browser is ready", || {
        (roost.http("GET", "browser/pool", json!(null)).1["ready"] == 1).then_some(())
    });
    let earlier = roost.browser_folders();
    roost.acquire(NOTES);
    assert_eq!(kept(|words| roost.browse(words), ""), "new/new/new");
    roost.browse("navigate shop.example.com").ok();
    assert!(roost.browse("read").ok().contains("Sign in"), "it carries a login that it did not ask for");

    let waiting = roost.spawn(&format!("tools cloud_browser navigate {NOTES}/held --timeout 300"), &[]);
    eventually("the command is under way", || is_held.load(Ordering::Relaxed).then_some(()));
    for pid in earlier.iter().flat_map(|folder| processes_of(folder)) {
        let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL);
    }
    Ran::of(waiting).fails(&["browser has ended"]);
    eventually("the lease ends", || roost.leases().is_empty().then_some(()));
    assert!(earlier.iter().all(|folder| processes_of(folder).is_empty()));
    assert!(earlier.iter().any(|folder| !folder.exists()));
    roost.browse("read").fails(&["its browser crashed"]);
}

pub fn going_down_saves_and_signing_out_drops(roost: &mut Roost) {
    roost.acquire(&format!("{NOTES} {DRAFTS}"));
    assert_eq!(kept(|words| roost.browse(words), ""), "new/new/new");
    roost.browse(&format!("navigate {DRAFTS}/?last")).ok();
    roost.ok("down");
    roost.wait();
    roost.configure("pool = 0");
    roost.up();
    roost.ok(&format!("browser sign-out {NOTES}"));
    let sites = roost.json("browser profiles")[0]["sites"].to_string();
    assert!(sites.contains(DRAFTS) && !sites.contains(NOTES), "{sites}");
}
