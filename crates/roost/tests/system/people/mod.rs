//! Several users on one server: invitations, quotas, what is the owner's alone, and feedback.

mod leaving;
mod schedules;

use std::thread::scope;

use axum::Router;
use axum::routing::get;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::host::holds;
use crate::support::{RUNTIME, Ran, Roost, site};

/// Someone who has joined with `roost join`.
pub struct Member<'a> {
    roost: &'a Roost,
    pub token: String,
}

impl Roost {
    fn try_to_join(&self, link: &str, name: &str) -> Ran {
        Ran::of(self.spawn("--json join", &[link, name]))
    }

    pub fn join(&self, link: &str, name: &str) -> Member<'_> {
        let variables: Value = serde_json::from_str(&self.try_to_join(link, name).ok()).unwrap();
        Member { roost: self, token: variables["ROOST_TOKEN"].as_str().unwrap().to_owned() }
    }
}

impl Member<'_> {
    pub fn run(&self, words: &str) -> Ran {
        Ran::of(self.roost.command(words, &[]).env("ROOST_TOKEN", &self.token).spawn().unwrap())
    }

    #[track_caller]
    pub fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.run(&format!("--json {words}")).ok()).unwrap()
    }

    fn status(&self, method: &str, path: &str) -> u16 {
        let url = format!("{}{path}", self.roost.owner("url"));
        let request = reqwest::Client::new().request(method.parse().unwrap(), url);
        RUNTIME
            .block_on(async {
                request
                    .header("x-api-key", &self.token)
                    .json(&json!({ "name": "v", "templateID": "base" }))
                    .send()
                    .await
            })
            .unwrap()
            .status()
            .as_u16()
    }
}

fn url_in(printed: &str) -> String {
    serde_json::from_str::<Value>(printed).unwrap()["url"].as_str().unwrap().to_owned()
}

#[test]
fn an_allowance_is_for_life_and_a_revoked_link_is_dead() {
    let mut roost = Roost::start("gvisor");
    roost.ok("people set owner --allowance 3");
    let link = url_in(&roost.ok("tools generate_referral_link family"));
    assert_eq!(roost.ok("invite add family"), link);
    let first = roost.join(&link, " Neighbour ");
    assert_eq!(first.json("account")["invited_by"], "owner");
    for name in ["neighbour", "OWNER"] {
        roost.try_to_join(&link, name).fails(&["is taken"]);
    }
    roost.try_to_join(&link, "").fails(&["your name"]);
    roost.try_to_join(&format!("{link}0"), "Stranger").fails(&["wrong, or was revoked"]);
    first.run("invite add").fails(&["may invite 0 people", "--allowance"]);
    first.run("invite rm family").fails(&["no invitation"]);

    roost.ok(&format!("tools revoke_referral_link {link}"));
    roost.try_to_join(&link, "Latecomer").fails(&["wrong, or was revoked"]);
    let second = roost.ok("invite add family");
    assert_ne!(second, link);
    roost.restart(Signal::KILL);
    assert!(!holds(&roost.home.join("server"), second.rsplit('/').next().unwrap()));

    let rush: Vec<_> = scope(|threads| {
        let join = |number| {
            let (roost, second) = (&roost, &second);
            threads.spawn(move || roost.try_to_join(second, &format!("guest {number}")))
        };
        (0..6).map(join).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let (let_in, turned_away): (Vec<_>, Vec<_>) = rush.into_iter().partition(|ran| ran.code == 0);
    assert_eq!(let_in.len(), 2, "{turned_away:#?}");
    turned_away.into_iter().for_each(|ran| ran.fails(&["no places left"]));
    roost.run("tools generate_referral_link").fails(&["may invite 3 people"]);
    assert_eq!(roost.json("people ls").as_array().unwrap().len(), 4);
}

#[test]
fn an_invited_user_has_their_own_things_within_a_quota() {
    let roost = Roost::with_computer("gvisor");
    roost.ok("people terms --computers 1 --volumes 0");
    roost
        .ok(&format!("route set private.test {}", site::serve(Router::new().route("/", get("the owner's")))));
    let guest = roost.join(&roost.ok("invite add"), "guest");

    roost.ok("key add laptop");
    roost.ok("tools schedule add private --in 1h");
    let theirs = roost.field("a", "id");
    assert_eq!([guest.json("ls"), guest.json("invite ls")], [json!([]), json!([])]);
    assert_eq!(guest.json("key ls").as_array().unwrap().len(), 1);
    assert_eq!(guest.run("tools schedule list").ok(), "");
    guest.run(&format!("exec {theirs} -- true")).fails(&["no computer"]);
    guest.run("memory store s3://bucket/prefix").fails(&["only the server's owner"]);

    guest.run("create a --memory 8G").fails(&["quota is 4 GiB of memory"]);
    guest.run("create a").ok();
    guest.run("set a --cpus 3").fails(&["quota is 2 cpus"]);
    guest.run("create b").fails(&["quota is 1 computers", "--computers"]);
    guest.run("fork a b").fails(&["quota is 1 computers"]);
    assert_eq!([guest.status("POST", "sandboxes"), guest.status("POST", "volumes")], [403; 2]);
    assert_eq!(guest.json("ls").as_array().unwrap().len(), 1);

    roost.ok("people set guest --routes true --dollars 0 --computers 2");
    guest.run("allow a private.test").ok();
    assert_eq!(guest.run("exec a -- curl -sf https://private.test").ok(), "the owner's");
    let model = roost.model(crate::support::model::KEY);
    guest.run("network --cap 1000").ok();
    guest.run("chat --agent assistant hello").fails(&["quota is $0.00"]);
    assert!(model.seen.lock().is_empty());

    roost.ok("people suspend guest");
    guest.run("ls").fails(&["key is missing or wrong"]);
    roost.run("people suspend owner").fails(&["cannot be suspended"]);
    roost.ok("people restore guest");
    assert_eq!(guest.json("show a")["state"], "stopped");
    assert_eq!(roost.field("a", "state"), "running");
}

#[test]
fn feedback_is_between_one_user_and_the_owner() {
    let roost = Roost::start("gvisor");
    let link = roost.ok("invite add");
    let [asker, other] = ["asker", "other"].map(|name| roost.join(&link, name));
    let sent: Value = serde_json::from_str(&asker.run("tools feedback send Slow").ok()).unwrap();
    let id = sent["id"].as_str().unwrap();
    assert_eq!(other.json("feedback ls"), json!([]));
    other.run(&format!("feedback reply {id} Mine")).fails(&["no feedback"]);
    assert_eq!(roost.json(&format!("feedback close {id} Mended"))["is_open"], false);
    asker.run(&format!("tools feedback follow-up {id} Still")).ok();
    let thread = &roost.json("feedback ls")[0];
    let remarks =
        thread["remarks"].as_array().unwrap().iter().map(|remark| json!([remark["by"], remark["text"]]));
    assert_eq!(
        json!([thread["from"], thread["is_open"], remarks.collect::<Vec<_>>()]),
        json!(["asker", true, [["user", "Slow"], ["owner", "Mended"], ["user", "Still"]]])
    );
    asker.run(&format!("feedback send {}", "x".repeat(8001))).fails(&["1 to 8000"]);
}
