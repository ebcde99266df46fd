//! Keys' limits, roles and rates. `routes.rs` shows that each route heeds them.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::{Client, answer};
use crate::support::{RUNTIME, Ran, Roost};

/// The statuses of the same request, sent many times at once.
fn rush(client: &Client, line: &str, body: &Value, times: usize) -> Vec<u16> {
    let one = async |_| client.request(line).json(body).send().await.unwrap().status().as_u16();
    RUNTIME.block_on(stream::iter(0..times).map(one).buffer_unordered(50).collect())
}

#[test]
fn keys_roles_and_rates_hold_each_to_their_share() {
    let roost = Roost::with_computer("gvisor");
    keys_have_limits(&roost);
    admins_manage_only_members(&roost);
    failures_are_limited_and_lock_nobody_out(&roost);
}

fn keys_have_limits(roost: &Roost) {
    let (owner, null) = (roost.owners_client(), Value::Null);
    let reader = roost.with_key(&roost.ok("key add ci --scope Computers,chat --read-only --expires 90d"));
    assert!(roost.ok("key ls").contains("computers,chat (read only)"));
    assert_eq!(reader.get("/v1/computers?limit=1")[0]["name"], "a");
    assert_eq!(reader.get("/v1/computers?after=a"), json!([]));
    reader.is_refused("POST /v1/computers/a/stop", null.clone(), 403, "may only read");
    reader.is_refused("GET /v1/computers/a/ports", null.clone(), 403, "may only read");
    let writer = owner.limited(json!({ "scopes": ["memory", "tools"] }));
    writer.is_refused("POST /v1/memory/computers", json!({ "name": "b" }), 403, "--scope computers");
    let mut invite = roost.command("tools generate_referral_link", &[]);
    Ran::of(invite.env("ROOST_TOKEN", &writer.key).spawn().unwrap()).fails(&["has no scope"]);
    reader.is_refused("GET /v1/memory", null.clone(), 403, "--scope memory");
    assert_eq!(reader.status("GET /v1/memory.git/info/refs?service=git-upload-pack"), 403);
    roost.run("key add ci --scope everything").fails(&["expected one of", "sandboxes"]);
    for (wrong, saying) in [
        (json!({ "label": "x", "scope": ["chat"] }), "unknown field"),
        (json!({ "label": "x", "scopes": [] }), "could do nothing"),
        (json!({ "label": "x", "expires_at": 1 }), "in the future"),
        (json!({ "label": "x", "expires_at": roost_api::now() * 1000 }), "in seconds"),
    ] {
        owner.is_refused("POST /v1/keys", wrong, 400, saying);
    }

    let (worker, run) = (owner.limited(json!({ "scopes": ["computers"] })), json!({ "argv": ["true"] }));
    worker.ok("POST /v1/computers/a/exec", run.clone());
    worker.is_refused("PUT /v1/computers/a/tools", json!(["schedule"]), 403, "`tools`");
    owner.ok("PUT /v1/computers/a/tools", json!(["schedule"]));
    worker.is_refused("POST /v1/computers/a/exec", run, 403, "the computer can call tools");

    let brief = owner.limited(json!({ "expires_at": roost_api::now() + 3 }));
    // On a slow machine it may have expired already.
    assert!([401, 403].contains(&brief.send("POST /v1/keys", &json!({ "label": "lasting" })).0));
    let events = RUNTIME
        .block_on(async { brief.request("GET /v1/events").send().await?.error_for_status()?.text().await });
    assert!(events.is_err(), "{events:?}");
    brief.is_refused("GET /v1/me", null, 401, "has expired");
}

fn admins_manage_only_members(roost: &Roost) {
    let [admin, member] = ["helper", "guest"].map(|name| roost.new_member(name));
    admin.is_refused("PATCH /v1/people/helper", json!({ "role": "admin" }), 403, "owner or an admin");
    let narrow = roost.owners_client().limited(json!({ "scopes": ["admin"] }));
    narrow.is_refused("PATCH /v1/people/helper", json!({ "role": "admin" }), 403, "has no scope");
    assert_eq!(roost.json("people set helper --role admin")["role"], "admin");
    roost.run("people set helper --role owner").fails(&["one owner"]);
    roost.run("people set owner --role member").fails(&["keeps their role"]);
    admin.get("/v1/overview");
    admin.ok("PATCH /v1/people/guest", json!({ "images": 1 }));
    for (line, body) in [
        ("PATCH /v1/people/guest", json!({ "role": "admin" })),
        ("PATCH /v1/people/guest", json!({ "routes": true })),
        ("PATCH /v1/terms", json!({ "routes": true })),
        ("PATCH /v1/people/helper", json!({ "dollars": 1000 })),
        ("PATCH /v1/people/owner", json!({ "allowance": 0 })),
        ("DELETE /v1/people/guest", json!({})),
        ("POST /v1/people/guest/pairings", json!({})),
        ("GET /v1/models", json!({})),
    ] {
        admin.is_refused(line, body, 403, "only the server's owner may");
    }
    for _version in 0..2 {
        member.ok("POST /v3/templates", json!({ "name": "first" }));
    }
    member.is_refused("POST /v3/templates", json!({ "name": "second" }), 403, "quota is 1 images");
    assert_eq!(member.status("GET /templates/second"), 404);
    roost.ok("people set helper --role member");
    assert_eq!(admin.status("GET /v1/overview"), 403);
}

fn failures_are_limited_and_lock_nobody_out(roost: &Roost) {
    let (stranger, link) = (roost.with_key("roost_wrong"), roost.ok("invite add"));
    let statuses = rush(&stranger, "GET /v1/me", &Value::Null, 25);
    let fetches = rush(&stranger, "GET /v1/memory.git/info/refs?service=git-upload-pack", &Value::Null, 25);
    assert!(fetches.contains(&429), "{fetches:?}");
    assert!(statuses.contains(&401) && statuses.contains(&429), "{statuses:?}");
    let joining = |code: &str| json!({ "code": code, "name": "late", "device": "laptop" });
    assert!(rush(&stranger, "POST /v1/join/key", &joining("wrong"), 50).contains(&429));
    assert_eq!(roost.with_key("").status("GET /v1/me"), 401);
    assert_eq!(roost.owners_client().get("/v1/me")["name"], "owner");
    stranger.ok("POST /v1/join/key", joining(link.rsplit('/').next().unwrap()));
    let (_, metrics) = answer(roost.owners_client().request("GET /metrics"));
    assert!(metrics.contains(r#"roost_refusals_total{reason="sign_in"} 10"#), "{metrics}");
}
