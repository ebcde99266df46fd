//! One of each thing that a path can name, made for a user through the API.

use std::collections::BTreeMap;

use axum::Router;
use serde_json::{Value, json};

use super::{Client, text};
use crate::phone::browser::Browser;
use crate::support::{Roost, eventually, site};

/// It is in the names and contents of the user's things, and so in no answer to anyone else.
pub const MARK: &str = "theirs9d41";

/// What names each thing, by the path that leads up to it.
pub struct Belongings<'a> {
    user: &'a Client,
    pub ids: BTreeMap<&'static str, String>,
}

impl<'a> Belongings<'a> {
    #[track_caller]
    fn make(&mut self, place: &'static str, line: &str, body: Value, field: &str) -> String {
        let answer = self.user.ok(&line.replace("MARK", MARK), body);
        let id = text(answer.pointer(field).unwrap_or_else(|| panic!("{line} gives no {field}: {answer}")));
        self.ids.insert(place, id.clone());
        id
    }

    /// Waits for the first in a list.
    fn find(&mut self, place: &'static str) -> String {
        let id = eventually(place, || self.user.get(place).pointer("/0/id").map(text));
        self.ids.insert(place, id.clone());
        id
    }

    pub fn of(roost: &Roost, user: &'a Client) -> Self {
        let mut all = Self { user, ids: BTreeMap::new() };
        let person = all.make("/v1/people", "GET /v1/profile", json!({}), "/id");
        roost.ok(&format!("people set {person} --routes true --allowance 1"));
        roost.ok(&format!("route set docs.test {}", site::serve(Router::new().fallback("A page"))));
        all.add_work();
        all.add_settings();
        all.add_memory();
        all.add_sandbox();
        all.add_vault(roost);
        all.add_browser(roost);
        all
    }

    fn add_work(&mut self) {
        let new = json!({ "name": MARK, "idle_seconds": 0 });
        let computer = self.make("/v1/computers", "POST /v1/computers", new, "/id");
        let open = json!({ "name": MARK, "agent": "claude", "computer": computer });
        self.make("/v1/conversations", "POST /v1/conversations", open, "/id");
        let attach = "PUT /v1/conversations/MARK/attachments?name=MARK";
        self.make("/v1/conversations/{conversation}/attachments", attach, json!(MARK), "/id");
        let user = self.user;
        user.ok(&format!("PUT /v1/computers/{MARK}/checkpoints/named"), json!({}));
        user.ok(&format!("PUT /v1/computers/{MARK}/tools"), json!(["web"]));
        let run =
            |argv: Value| drop(user.ok(&format!("POST /v1/computers/{MARK}/exec"), json!({ "argv": argv })));
        std::thread::scope(|threads| {
            threads.spawn(|| run(json!(["tools", "web", "fetch", "docs.test/page"])));
            user.ok(
                &format!("POST /v1/requests/{}", self.find("/v1/requests")),
                json!({ "answer": "always" }),
            );
        });
        self.find("/v1/permissions");
        run(json!(["curl", "https://docs.test"]));
        self.find("/v1/requests");
    }

    fn add_settings(&mut self) {
        self.make("/v1/keys", "POST /v1/keys", json!({ "label": MARK }), "/id");
        self.make("/v1/invitations", "POST /v1/invitations", json!({ "label": MARK }), "/id");
        self.make("/v1/feedback", "POST /v1/feedback", json!({ "text": MARK }), "/id");
        self.make("/v1/schedules", "POST /v1/schedules", json!({ "text": MARK, "in": "9h" }), "/id");
        self.make("/v1/environments", "PUT /v1/environments/named", json!({ "script": MARK }), "/name");
        let secret = json!({ "value": MARK, "hosts": [format!("{MARK}.test")], "header": "X-Key: {}" });
        self.make("/v1/secrets", "PUT /v1/secrets/named", secret, "/0/name");
        let get = json!({ "get": { "operationId": "list", "summary": MARK } });
        let description = json!({
            "openapi": "3.0.0",
            "info": { "title": MARK, "version": "1" },
            "servers": [{ "url": "https://docs.test" }],
            "paths": { "/things": get },
        });
        let new = json!({ "service": "openapi", "name": "named", "fields": { "description": description.to_string() } });
        let connection = self.make("/v1/connections", "POST /v1/connections", new, "/name");
        self.ids.insert("/v1/tools", connection);
        let link = text(&self.user.ok("POST /v1/pairings", json!({}))["url"]);
        Browser::new(&link, None).pair(link.rsplit('/').next().unwrap(), MARK).json();
        self.find("/v1/devices");
    }

    fn add_memory(&mut self) {
        let note = json!({ "path": format!("notes/{MARK}.md"), "text": MARK });
        self.make("/v1/memory/history", "PUT /v1/notes/note", note, "/commit");
        self.find("/v1/observations");
        self.ids.insert("/v1/memory/computers", self.ids["/v1/computers"].clone());
    }

    fn add_vault(&mut self, roost: &Roost) {
        let login = json!({ "kind": "login", "name": MARK, "urls": ["https://docs.test"], "password": MARK });
        self.make("/v1/vault/items", "POST /v1/vault/items", login, "/id");
        self.user.run(roost, &format!("tools vault request {MARK}.test --reason {MARK}"));
        self.find("/v1/vault/requests");
    }

    fn add_browser(&mut self, roost: &Roost) {
        self.make(
            "/v1/browser/profiles",
            "PUT /v1/browser/profiles/named",
            json!({ "user_agent": MARK }),
            "/name",
        );
        self.user.run(roost, &format!("tools browser_guidance record {MARK}.test worked {MARK}"));
        self.find("/v1/browser/outcomes");
        self.make("/v1/browser/leases", "POST /v1/browser/leases", json!({}), "/id");
    }

    fn add_sandbox(&mut self) {
        self.make(
            "/sandboxes",
            "POST /sandboxes",
            json!({ "templateID": "base", "timeout": 3600 }),
            "/sandboxID",
        );
        self.make("/volumes", "POST /volumes", json!({ "name": MARK }), "/volumeID");
        self.make("/secrets", "POST /secrets", json!({ "name": MARK, "value": MARK }), "/secretID");
        self.make("/v1/builds", "POST /v3/templates", json!({ "name": MARK }), "/buildID");
        let image = self.make("/templates", "POST /v3/templates", json!({ "name": MARK }), "/templateID");
        self.ids.insert("/v1/images", image);
        self.user.ok("PUT /v1/uploads/named", json!(MARK));
        self.ids.insert("/v1/uploads", "named".into());
    }
}
