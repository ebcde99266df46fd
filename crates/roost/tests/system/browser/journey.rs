//! An errand at a shop and at Django's admin, by a task agent that knows only what its commands print.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::Town;
use super::viewer::Viewer;
use crate::assistant::Talk;
use crate::support::host::holds;
use crate::support::{Roost, eventually};
use crate::vault::sites::shop::{CARD, CODE, RECEIPT, SESSION};
use crate::vault::sites::{PASSWORD, USERNAME, django};

/// `b` drives the browser, and `r` finds a control's reference.
const HELPERS: &str = r#"b() { tools cloud_browser "$@"; }; lease() { tools cloud_browser_scheduler "$@"; }; r() { b snapshot | sed -n "s/.*$1\" \[\([^]]*\)\].*/\1/p" | head -1; }"#;

const ARRIVE: &str = "lease acquire shop.example.com admin.example.org
b navigate shop.example.com; b snapshot; tools vault list shop.example.com
tools vault request shop.example.com --reason 'To buy a teapot'";

const BUY: &str = r#"tools vault fill --username "$(r Username)" --password "$(r Password)"; b click "$(r 'Show password')"; b snapshot
b click "$(r 'Sign in')"; tools vault fill --code "$(r Code)" --submit "$(r Verify)"
b click "$(r checkout)"; b wait 'Card number'; b snapshot
tools vault fill --number "$(r 'Card number')" --expiry "$(r Expiry)" --cvc "$(r 'Security code')" --submit "$(r 'Pay now')"
b wait 'Thank you'; b download "$(r receipt)" --output ~/receipt.txt; b requests; b console
b navigate admin.example.org/admin/; tools vault fill --username "$(r Username:)" --password "$(r Password:)" --submit "$(r 'Log in')"; b read
tools browser_guidance record shop.example.com worked 'It mails a code.'; lease release"#;

const RETURN: &str = "lease acquire shop.example.com
b navigate shop.example.com; b read
lease extend --site admin.example.org; b navigate admin.example.org/admin/; b read
b navigate notes.example/?composed; echo \"composed $?\"
b navigate shop.example.com/login; lease hand_over 'Please sign in.'; b snapshot";

fn script(lines: &str, last: &str) -> String {
    lines.lines().map(|line| format!("run {HELPERS}; {line}\n")).collect::<String>() + "say " + last
}

fn task(roost: &Roost) -> String {
    let listed =
        || Talk(roost, "assistant").call("GET", "/tasks", json!(null))[0]["id"].as_str().map(str::to_owned);
    eventually("there is a task agent", listed)
}

/// All that the task agent's commands have printed.
fn transcript(roost: &Roost) -> String {
    let entries = Talk(roost, &task(roost)).entries("");
    entries.iter().filter_map(|entry| entry["output"].as_str()).collect::<Vec<_>>().join("\n")
}

/// Waits for something, unless the task agent ends by saying `last` without it.
fn before<T>(roost: &Roost, last: &str, what: &str, attempt: impl Fn() -> Option<T>) -> T {
    let task = task(roost);
    eventually(what, || {
        let is_over = Talk(roost, &task).field("preview").contains(last);
        attempt().or_else(|| is_over.then(|| panic!("it ended before {what}:\n{}", transcript(roost))))
    })
}

/// Returns what was asked.
fn answer(roost: &Roost, last: &str, answer: &str) -> Value {
    let request = before(roost, last, "the user is asked", || roost.json("requests").get(0).cloned());
    roost.ok(&format!("answer {} {answer}", request["id"].as_str().unwrap()));
    request["ask"].clone()
}

fn finishes(roost: &Roost, last: &str) -> String {
    let task = task(roost);
    eventually(&format!("the task agent says {last:?}"), || {
        assert_eq!(roost.json("requests"), json!([]), "one question too many:\n{}", transcript(roost));
        Talk(roost, &task).field("preview").contains(last).then(|| transcript(roost))
    })
}

fn post(roost: &Roost, path: &str, body: Value) {
    let (status, answer) = roost.http("POST", path, body);
    assert!(matches!(status, 200 | 201), "{answer}");
}

/// Waits only for the main agent's turn.
fn tell(roost: &Roost, text: &str) {
    let talk = Talk(roost, "assistant");
    talk.outcome(&talk.post(text));
}

pub fn a_task_buys_with_one_approval(Town { roost, model, shop, .. }: &Town) {
    let [number, expiry, cvc] = CARD;
    post(
        roost,
        "vault/items",
        json!({ "kind": "card", "name": "Visa", "number": number, "expiry": expiry, "cvc": cvc }),
    );
    post(roost, "vault/items", json!({ "urls": [django::HOST], "username": USERNAME, "password": PASSWORD }));
    model.script("buy a teapot", &script(ARRIVE, "I wait for the login."));
    model.script("from vault", &script(BUY, "It is bought."));
    model.script("from task", "say Noted.");
    model.script("from mail", "run tools mail read \"$(tools mail search | jq -r .id)\"\nsay Noted.");
    let spawn = "errand\nrun tools cloud_browser_scheduler acquire\nrun tools agent_message spawn errand 'buy a teapot'";
    post(roost, "conversations", json!({ "name": "assistant", "agent": "assistant" }));
    tell(roost, spawn);
    Talk(roost, "assistant").sees("", "is for task agents");

    let grant = answer(roost, "I wait", "always");
    assert_eq!(grant["shown"], json!({ "sites": ["example.com", "example.org"], "profile": "default" }));
    assert!(finishes(roost, "I wait").contains("Sign in"));
    let request = roost.http("GET", "vault/requests", json!(null)).1[0]["id"].clone();
    let login = json!({ "username": USERNAME, "password": PASSWORD });
    post(roost, &format!("vault/requests/{}", request.as_str().unwrap()), login);

    let payment = answer(roost, "It is bought.", "once");
    assert!(payment["effect"] == "pays" && payment["shown"].to_string().contains("$24.00"), "{payment}");
    let seen = finishes(roost, "It is bought.");
    assert!(seen.contains("Site administration") && seen.contains(r#""saved":true"#), "{seen}");
    assert_eq!(*shop.orders.lock(), 1);
    assert_eq!(Talk(roost, &task(roost)).sh("cat ~/receipt.txt"), RECEIPT.trim_end());
    assert_eq!((roost.leases(), roost.browser_folders()), (vec![], vec![]));
}

/// The grants for always stand too, so the only question is about a site that has none.
pub fn after_a_restart_it_is_still_signed_in(Town { roost, model, .. }: &mut Town) {
    roost.restart(Signal::KILL);
    let (roost, last) = (&*roost, "I am back.");
    model.script("look again", &script(RETURN, last));
    let earlier = transcript(roost).len();
    tell(roost, "again\nrun tools agent_message send errand 'look again'");
    assert_eq!(answer(roost, last, "no")["shown"]["address"], "https://notes.example/?composed");

    let asking = || roost.leases().into_iter().find(|lease| lease["asks"] == "Please sign in.");
    let lease =
        before(roost, last, "the user is asked to take over", asking)["id"].as_str().unwrap().to_owned();
    let (mut viewer, task) = (Viewer::of(roost, &lease), task(roost));
    viewer.sees_a_picture();
    viewer.send(json!("take_over"));
    viewer.hears("lease", |lease| lease["is_taken_over"] == true);
    let computer = Talk(roost, &task).field("computer");
    roost.try_sh(&computer, "tools cloud_browser snapshot").fails(&["the user has taken this browser over"]);
    roost.browse(&format!("snapshot --lease {lease}")).fails(&["you hold no lease"]);
    viewer.send(json!({ "input": { "type": "key", "key": "Tab" } }));
    viewer.send(json!({ "input": { "type": "text", "text": PASSWORD } }));
    viewer.send(json!("hand_back"));

    let seen = finishes(roost, last).split_off(earlier);
    for words in ["It mails a code.", "Welcome back", "Site administration", "composed 3", "handed it back"] {
        assert!(seen.contains(words), "{words}: {seen}");
    }
    let search =
        format!("sync; grep -rlsF -e {PASSWORD} -e {SESSION} /home /tmp /run /memory /var/tmp || true");
    assert_eq!(roost.sh(&computer, &search), "");
    tell(roost, "done\nrun tools agent_message cleanup errand");
    viewer.hears("ended", |why| why == "its agent was cleaned up");
}

pub fn no_secret_is_anywhere(Town { roost, model, .. }: &Town) {
    let (heard, log) = (model.bodies.lock().join("\n"), roost.log());
    assert!(heard.contains("Site administration"));
    for secret in [PASSWORD, SESSION, CARD[0]] {
        for spelled in [secret.to_owned(), BASE64_STANDARD_NO_PAD.encode(secret), hex::encode(secret)] {
            assert!(!heard.contains(&spelled) && !log.contains(&spelled), "{spelled}");
            for folder in ["server", "traffic", "node/machines"] {
                assert!(!holds(&roost.home.join(folder), &spelled), "{spelled} is in {folder}");
            }
        }
    }
    assert!(!heard.contains(&format!("{CODE} is")) && !heard.contains(&format!("n{CODE}")));
}
