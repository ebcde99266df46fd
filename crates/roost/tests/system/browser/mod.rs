//! Leased browsers. One server has all of it, since the browser's template is much of the cost.

mod faults;
mod journey;
mod queue;
mod viewer;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use axum::Router;
use axum::extract::State;
use axum::response::Html;
use axum::routing::get;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::assistant::errand::servers::{self, Server};
use crate::support::model::{KEY, Model};
use crate::support::{Ran, Roost, site};
use crate::vault::filling;
use crate::vault::sites::django;
use crate::vault::sites::shop::{self, Shop};

const NOTES: &str = "notes.example";
/// The same page on another site.
const DRAFTS: &str = "drafts.example";

/// `/?WORD` keeps the word in a cookie, local storage and IndexedDB. The text and the address show what the three hold.
const KEEPER: &str = r#"<!doctype html><input aria-label=Answer style="position: fixed; top: 0; left: 0" oninput="location.hash = 'typed-' + value.length">
<script>
const word = location.search.slice(1), opening = indexedDB.open('notes');
if (word) (document.cookie = `word=${word}; Max-Age=9999`), (localStorage.word = word);
opening.onupgradeneeded = () => opening.result.createObjectStore('words');
opening.onsuccess = () => {
  const work = opening.result.transaction('words', 'readwrite'), words = work.objectStore('words');
  if (word) words.put(word, 'word');
  const read = words.get('word');
  work.oncomplete = () => {
    const held = [document.cookie.slice(5), localStorage.word, read.result].join('/');
    location.hash = held;
    document.body.append(`holds ${held}.`);
  };
};
</script>"#;

struct Town {
    roost: Roost,
    model: Model,
    shop: Arc<Shop>,
    /// A request for `/held` has come, which is never answered.
    is_held: Arc<AtomicBool>,
    _django: Server,
}

impl Town {
    fn new() -> Self {
        let (roost, dovecot) = (Roost::start("gvisor"), Arc::new(Server::dovecot()));
        let (host, cert) = (servers::HOST, dovecot.path("cert"));
        roost.ok(&format!("route set {host}:993 tcp://127.0.0.1:{} --ca {}", dovecot.port, cert.display()));
        let connect = format!("connect mail address={} imap={host}", servers::ADDRESS);
        roost.feed(&connect, &[], servers::PASSWORD).ok();
        let shop = Shop::open(&roost, move |mail| dovecot.deliver("", SystemTime::now(), mail));
        let is_held = Arc::<AtomicBool>::default();
        let hold = async |State(is_held): State<Arc<AtomicBool>>| {
            is_held.store(true, Ordering::Relaxed);
            std::future::pending::<()>().await
        };
        let keeper = Router::new().route("/", get(async || Html(KEEPER))).route("/held", get(hold));
        let keeper = site::serve(keeper.with_state(Arc::clone(&is_held)));
        for host in [NOTES, DRAFTS] {
            roost.ok(&format!("route set {host} {keeper}"));
        }
        for command in only_the_town() {
            roost.ok(&command);
        }
        Self { _django: django::start(&roost), model: roost.model(KEY), roost, shop, is_held }
    }
}

/// A browser reaches whatever is not denied, and Chromium has errands of its own.
fn only_the_town() -> [String; 2] {
    let hosts = [shop::HOST, shop::PAY_HOST, django::HOST, NOTES, DRAFTS].join(" ");
    ["deny --default *".into(), format!("allow --default {hosts}")]
}

impl Roost {
    #[track_caller]
    fn acquire(&self, options: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("tools cloud_browser_scheduler acquire {options}"))).unwrap()
    }

    fn browse(&self, words: &str) -> Ran {
        self.run(&format!("tools cloud_browser {words}"))
    }

    /// The reference of the first control whose line has these words.
    #[track_caller]
    fn control(&self, words: &str) -> String {
        let snapshot = self.browse("snapshot").ok();
        let line = snapshot.lines().find(|line| line.contains(words) && line.contains('['));
        line.unwrap_or_else(|| panic!("{snapshot}")).split(['[', ']']).nth(1).unwrap().to_owned()
    }

    fn leases(&self) -> Vec<Value> {
        serde_json::from_value(self.http("GET", "browser/leases", json!(null)).1).unwrap()
    }

    /// Theirs have no record, and neither have the machines of the node's own pool.
    fn browser_folders(&self) -> Vec<PathBuf> {
        self.folders().into_iter().filter(|folder| !folder.join("computer.json").exists()).collect()
    }
}

/// What a lease finds at the site, after leaving `word` there.
#[track_caller]
fn kept(run: impl Fn(&str) -> Ran, word: &str) -> String {
    run(&format!("navigate {NOTES}/?{word}")).ok();
    run("wait holds").ok();
    let page = run("read").ok();
    page.rsplit_once("holds ").unwrap().1.trim_end_matches('.').to_owned()
}

#[test]
fn browsers_are_leased_signed_in_and_give_no_secret_away() {
    let mut town = Town::new();
    journey::a_task_buys_with_one_approval(&town);
    journey::after_a_restart_it_is_still_signed_in(&mut town);
    faults::a_password_goes_only_to_its_site_and_is_never_shown(&town);
    faults::no_lease_inherits_from_another(&town.roost);
    filling::each_secret_goes_only_where_it_belongs(&town.roost, &town.shop, |words| {
        town.roost.control(words)
    });
    queue::twenty_race_for_five(&town.roost);
    town.roost.configure("pool = 1");
    town.roost.restart(Signal::TERM);
    viewer::the_user_opens_one_by_hand(&town.roost);
    faults::a_crash_fails_the_command_and_leaves_nothing(&town);
    faults::going_down_saves_and_signing_out_drops(&mut town.roost);
    journey::no_secret_is_anywhere(&town);
    town.roost.assert_nothing_left_behind();
}

#[test]
fn profiles_and_guidance_need_no_browser() {
    let roost = Roost::start("gvisor");
    let proxy = "browser profile Work --zone berlin --proxy http://proxy.example:3128 --proxy-user me";
    roost.feed(proxy, &[], "proxy-marker-5120\n").ok();
    let work = roost.json("browser profile work --viewport 390x844")["settings"].clone();
    assert_eq!((&work["zone"], &work["viewport"]["width"]), (&json!("Europe/Berlin"), &json!(390)));
    assert_eq!(
        work["proxy"],
        json!({ "server": "http://proxy.example:3128", "username": "me", "password": null })
    );
    assert!(!crate::support::host::holds(&roost.home.join("server"), "proxy-marker-5120"));
    roost.run("browser profile work --locale en_GB").fails(&["not a locale", "en-GB"]);
    roost.run("browser sign-out example.com").fails(&["holds nothing of example.com"]);
    roost.run("tools cloud_browser_scheduler acquire --profile play").fails(&["no browser profile"]);
    roost.run("tools cloud_browser_scheduler acquire --time 3h").fails(&["up to 2 hours"]);
    roost.browse("snapshot").fails(&["you hold no lease", "acquire"]);
    roost.run("create a --image browser").fails(&["no image"]);

    let search = |query: &str| roost.ok(&format!("tools browser_guidance search {query}"));
    assert!(search("example.com").contains("Nothing is known"));
    roost.ok("browser note www.example.com Receipts are under Orders.");
    for visit in 0..12 {
        roost.ok(&format!(
            "tools browser_guidance record shop.example.com blocked CAPTCHA {visit} --profile work"
        ));
    }
    let known: Value = serde_json::from_str(&search("https://shop.example.com/basket")).unwrap();
    assert_eq!(known["operators_note"], "Receipts are under Orders.");
    assert_eq!(
        (known["outcomes"].as_array().unwrap().len(), &known["outcomes"][0]["note"]),
        (10, &json!("CAPTCHA 11"))
    );
    assert!(search("captcha").contains("example.com") && search("ample.com").contains("Nothing is known"));
    assert!(!search("example.com --profile default").contains("CAPTCHA"));

    let member = roost.join(&faults::invitation(&roost), "member");
    let theirs = member.run("tools browser_guidance search example.com").ok();
    assert!(theirs.contains("Receipts") && !theirs.contains("CAPTCHA"), "{theirs}");
    member.run("browser note example.com Mine.").fails(&["owner"]);
    member.run("browser rm work").fails(&["no browser profile"]);
    roost.ok("browser rm work");
    assert_eq!(roost.json("browser outcomes"), json!([]));
}

mod soak {
    use super::*;

    /// On a VM, Chromium starts only after the restore.
    #[test]
    #[ignore = "takes minutes under emulation; run by scripts/soak"]
    fn a_lease_on_qemu() {
        let roost = Roost::start("qemu");
        roost.ok(&format!(
            "route set {NOTES} {}",
            site::serve(Router::new().route("/", get(async || Html(KEEPER))))
        ));
        only_the_town().iter().for_each(|command| drop(roost.ok(command)));
        roost.acquire(NOTES);
        assert_eq!(kept(|words| roost.browse(&format!("{words} --timeout 300")), "one"), "one/one/one");
        roost.ok("tools cloud_browser_scheduler release");
        assert!(roost.ok("browser profiles").contains(NOTES));
    }
}
