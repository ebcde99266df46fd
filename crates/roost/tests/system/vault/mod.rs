//! The vault. Its formats and its reading of mail are tested in `roost-vault` and `roost-office`.

pub mod filling;
pub mod sites;

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use self::sites::PASSWORD;
use self::sites::shop::CARD;
use crate::assistant::Talk;
use crate::support::host::holds;
use crate::support::model::KEY;
use crate::support::{Roost, eventually};

const SEED: &str = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";

#[test]
fn the_vault_is_filled_by_its_user_and_gives_an_agent_no_secret() {
    let mut roost = Roost::start("gvisor");
    an_export_is_imported_once(&roost);
    it_outlives_a_new_key_and_an_export(&mut roost);
    let model = roost.model(KEY);
    an_agent_neither_reads_moves_nor_destroys_one(&roost);
    model.script("from vault", "say Heard.");
    a_link_works_once_and_wakes_its_agent(&mut roost);
    for secret in [PASSWORD, CARD[0], SEED] {
        let is_stored = ["roost.db", "roost.db-wal"].iter().any(|file| {
            let path = roost.home.join("server").join(file);
            path.exists() && holds(&path, secret)
        });
        assert!(!is_stored && !roost.log().contains(secret) && !model.last().contains(secret), "{secret}");
    }
}

fn an_export_is_imported_once(roost: &Roost) {
    let rows = format!(
        "\u{feff}Title;URL;Username;Password;Notes;OTPAuth\r\n\
         Bank;https://bank.example.org/;me;{PASSWORD};a private note;{SEED}\r\n\
         Lost;https://example.org/;me;#NAME?;;\r\nSafe;;;;a private note;\r\n"
    );
    let said = roost.feed("vault import -", &[], rows.clone()).ok();
    assert!(
        said.contains("skipped line 3 (Lost): a spreadsheet") && said.contains("Safari: 2 added"),
        "{said}"
    );
    assert!(roost.feed("vault import -", &[], rows).ok().contains("0 added, 0 updated, 2 unchanged"));
    roost.feed("vault import -", &[], "a,b\n").fails(&["not a password manager's export", "hint:"]);
    roost.feed("vault add-card Visa", &[], "4242 4242 4242 4241 12/31").fails(&["wrong digit"]);
    roost.feed("vault add-card Visa", &[], CARD.join(" ")).ok();
    let listed = roost.ok("vault ls") + &roost.json("vault ls").to_string();
    assert!(
        listed.contains("example.org") && !listed.contains(PASSWORD) && !listed.contains(CARD[0]),
        "{listed}"
    );
}

fn it_outlives_a_new_key_and_an_export(roost: &mut Roost) {
    let all =
        |roost: &Roost| ["Bank", "Safe", "Visa"].map(|name| roost.json(&format!("vault reveal {name}")));
    let before = all(roost);
    assert_eq!((&before[0]["password"], &before[2]["cvc"]), (&json!(PASSWORD), &json!(CARD[2])));
    roost.ok("vault rotate");
    roost.restart(Signal::KILL);
    assert_eq!(all(roost), before);
    for file in ["all.json", "all.csv"].map(|name| roost.path(name)) {
        roost.ok(&format!("vault export {}", file.display()));
        roost.run(&format!("vault export {}", file.display())).fails(&["exists"]);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        ["Bank", "Safe", "Visa"].iter().for_each(|name| drop(roost.ok(&format!("vault rm {name}"))));
        roost.ok(&format!("vault import {}", file.display()));
        assert_eq!(all(roost), before);
    }
}

fn an_agent_neither_reads_moves_nor_destroys_one(roost: &Roost) {
    let talk = Talk(roost, "assistant");
    talk.chat("hello\nrun true").ok();
    let listed = talk
        .sh("tools vault list; tools vault add new.example.com me; tools vault update Bank --name Savings");
    assert!(listed.contains("\"last_digits\":\"4242\"") && listed.contains("Savings"), "{listed}");
    let made = roost.json("vault reveal new.example.com")["password"].as_str().unwrap().to_owned();
    for hidden in [PASSWORD, SEED, CARD[0], "private note", "Safe", &made] {
        assert!(made.len() == 20 && !listed.contains(hidden), "{listed}");
    }
    let computer = talk.field("computer");
    roost.try_sh(&computer, "tools vault update Savings --site example.net").fails(&["site"]);
    roost.try_sh(&computer, "tools vault delete Safe").fails(&["neither a login nor a card"]);
    for command in ["delete Savings", "update Savings --new-password"] {
        let asking = roost.bash(&computer, &format!("tools vault {command}"));
        let asked =
            eventually("the user is asked", || roost.http("GET", "requests", json!(null)).1.get(0).cloned());
        roost.ok(&format!("answer {} no", asked["id"].as_str().unwrap()));
        crate::support::Ran::of(asking).fails(&["did not approve"]);
    }
    assert_eq!(roost.json("vault reveal Savings")["password"], PASSWORD);
}

fn a_link_works_once_and_wakes_its_agent(roost: &mut Roost) {
    let ask = |roost: &Roost, words: &str| {
        let made: Value =
            serde_json::from_str(&Talk(roost, "assistant").sh(&format!("tools vault {words}"))).unwrap();
        made["url"].as_str().unwrap().split_once("/#/").unwrap().1.to_owned()
    };
    let link = ask(
        roost,
        "request 'https://bank.example.org@shöp.example.com/bank.example.org' --reason 'To order'",
    );
    assert_eq!(ask(roost, "request shöp.example.com"), link);
    let (declined, lapsed) = (ask(roost, "request --kind card"), ask(roost, "import --seconds 2"));
    roost.restart(Signal::KILL);
    let (talk, shown) = (Talk(roost, "assistant"), roost.http("GET", &link, json!(null)).1);
    assert_eq!(
        (&shown["site"], &shown["address"]),
        (&json!("example.com"), &json!("https://xn--shp-tna.example.com/"))
    );
    talk.sees("notice", &link);

    let login = json!({ "username": "me", "password": PASSWORD });
    let unsigned = reqwest::Client::new().post(format!("{}v1/{link}", roost.owner("url"))).json(&login);
    assert_eq!(crate::support::RUNTIME.block_on(async { unsigned.send().await }).unwrap().status(), 401);
    let invitation: Value = serde_json::from_str(&roost.ok("tools generate_referral_link")).unwrap();
    let member = roost.join(invitation["url"].as_str().unwrap(), "member");
    assert_eq!(member.json("vault ls"), json!([]));
    member.run("vault reveal Savings").fails(&["has no item"]);
    let statuses =
        [json!({ "username": "me" }), login.clone(), login].map(|body| roost.http("POST", &link, body).0);
    assert_eq!((statuses, roost.http("DELETE", &declined, json!(null)).0), ([400, 200, 404], 200));
    for heard in [
        "a login for example.com. The user has put it",
        "a card. The user has declined",
        "export. The link has expired",
    ] {
        assert_eq!(talk.outcome(&talk.sees("message", heard)["seq"]), "done");
    }
    assert_eq!((roost.http("GET", &lapsed, json!(null)).0, talk.entries("message").len()), (404, 4));
    assert_eq!(roost.json("vault reveal xn--shp-tna.example.com")["password"], PASSWORD);
}
