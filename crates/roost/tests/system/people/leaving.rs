//! Suspending a user, and deleting them.

use rustix::process::Signal;
use serde_json::json;

use crate::operate::{answer, text};
use crate::support::host::entries;
use crate::support::model::KEY;
use crate::support::{Ran, Roost};

const THEIRS: &str = "theirs-5c2e77";

#[test]
fn suspension_ends_tokens_and_deletion_leaves_nothing() {
    let mut roost = Roost::start("gvisor");
    roost.model(KEY);
    roost.ok("people terms --allowance 1");
    let user = roost.new_member("leaver");
    let id = text(&user.get("/v1/profile")["id"]);
    let friend = roost.join(&text(&user.ok("POST /v1/invitations", json!({}))["url"]), "friend").token;
    user.ok("PUT /v1/notes/note", json!({ "path": "notes/plan.md", "text": THEIRS }));
    user.get(&format!("/v1/notes/search?text={THEIRS}"));
    user.ok("POST /v1/schedules", json!({ "text": THEIRS, "in": "1h" }));
    user.ok("POST /v1/feedback", json!({ "text": THEIRS }));
    user.ok("POST /v3/templates", json!({ "name": "image" }));
    user.ok("PUT /v1/uploads/context", json!(THEIRS));
    let mut chat = roost.command("chat --agent assistant", &[&format!("say {THEIRS}")]);
    Ran::of(chat.env("ROOST_TOKEN", &user.key).spawn().unwrap()).ok();
    let volume = user.ok("POST /volumes", json!({ "name": "data" }));
    let sandbox = user.ok("POST /sandboxes", json!({ "templateID": "base", "timeout": 3600 }));

    let by_tokens = |roost: &Roost| {
        let folder = format!("GET /volumecontent/{}/dir?path=/", text(&volume["volumeID"]));
        let file = roost.with_key("").request("GET /files?path=/etc/hostname");
        let file = file.header("e2b-sandbox-id", text(&sandbox["sandboxID"]));
        let file = file.header("x-access-token", text(&sandbox["envdAccessToken"]));
        [roost.with_key(&text(&volume["token"])).status(&folder), answer(file).0]
    };
    assert_eq!(by_tokens(&roost), [200; 2]);
    roost.ok("people suspend leaver");
    assert_eq!(by_tokens(&roost), [403; 2]);
    roost.restart(Signal::KILL);
    assert_eq!(by_tokens(&roost), [403; 2]);
    roost.ok("people restore leaver");
    assert_eq!(by_tokens(&roost), [200; 2]);

    roost.run("people rm leaver").fails(&["for good", "--yes"]);
    roost.run("people rm owner --yes").fails(&["cannot be deleted"]);
    roost.ok("people rm leaver --yes");
    assert_eq!((user.status("GET /v1/me"), by_tokens(&roost)), (401, [404, 502]));
    assert_eq!(roost.with_key(&friend).get("/v1/me")["name"], "friend");
    assert_eq!(roost.json("feedback ls"), json!([]));
    assert_ne!(roost.new_member("leaver").get("/v1/profile")["id"], id);
    roost.ok("down");
    roost.wait();
    assert_eq!(roost.folders().len(), 0);
    let mut find = std::process::Command::new("find");
    let left = find.arg(&roost.home).args(["-type", "f", "-path", &format!("*{id}*")]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&left.stdout), "");
    assert_eq!(entries(&roost.home.join("node/volumes")), [roost.home.join("node/volumes/drafts")]);
}
