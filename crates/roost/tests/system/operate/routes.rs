//! Every route in the API's description, tried by those whom it must refuse.
//!
//! A new route is tried without a change here. One whose path names a new kind of thing fails the test until
//! `belongings.rs` makes such a thing.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::belongings::{Belongings, MARK};
use super::{Client, answer, text};
use crate::support::Roost;

/// These check a code, a ticket or a signature of their own, or hold nothing private.
const OPEN: [&str; 5] = ["/v1/join", "/v1/join/key", "/v1/oauth/callback", "/v1/openapi.json", "/v1/pair"];
/// Each user has these names to themselves, so another's request is about a thing of their own.
const OWN_NAMES: [&str; 5] = [
    "/v1/browser/profiles/",
    "/v1/environments/",
    "/v1/secrets/",
    "/v1/uploads/",
    "/v1/images/{image}/builds",
];
/// What the owner may see of others.
const OWNERS_TO_SEE: [&str; 3] = ["/v1/people", "/v1/feedback", "/v1/overview"];
/// E2B describes its own API, and MCP is a protocol, so roost's description leaves these out.
const UNDESCRIBED: &str = "GET /sandboxes, POST /sandboxes, GET /v2/sandboxes, GET /sandboxes/{id}, \
    DELETE /sandboxes/{id}, POST /sandboxes/{id}/connect, POST /sandboxes/{id}/timeout, POST /sandboxes/{id}/pause, \
    PUT /sandboxes/{id}/paused-retention, PUT /sandboxes/{id}/network, POST /sandboxes/{id}/fork, \
    GET /sandboxes/{id}/metrics, GET /sandboxes/{id}/logs, POST /sandboxes/{id}/snapshots, GET /snapshots, \
    GET /secrets, GET /secrets/{id}, DELETE /secrets/{id}, GET /volumes, GET /volumes/{id}, DELETE /volumes/{id}, \
    GET /templates, GET /templates/{id}, DELETE /templates/{id}, GET /templates/{id}/tags, \
    GET /templates/{id}/builds, GET /templates/{id}/files/{hash}, POST /v1/mcp";

struct Route<'a> {
    api: &'a Value,
    method: String,
    path: String,
    operation: Value,
}

impl Route<'_> {
    fn scope(&self) -> &str {
        self.operation["x-scope"].as_str().unwrap()
    }

    fn is_socket(&self) -> bool {
        self.operation["responses"]["101"].is_object()
    }

    /// Whether it is about the server, and not about its caller's things.
    fn is_operators(&self) -> bool {
        ["admin", "metrics"].contains(&self.scope())
            || ["/v1/people", "/v1/nodes", "/v1/backup"].iter().any(|start| self.path.starts_with(start))
    }

    fn body(&self) -> &Value {
        self.resolved(&self.operation["requestBody"]["content"]["application/json"]["schema"])
    }

    fn resolved<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let schema = ["oneOf", "anyOf", "allOf"].iter().find_map(|any| schema[any].get(0)).unwrap_or(schema);
        schema["$ref"].as_str().map_or(schema, |to| self.resolved(self.api.pointer(&to[1..]).unwrap()))
    }

    /// The least that the schema takes, so that a request is not refused for its form alone.
    fn example(&self, schema: &Value) -> Value {
        let schema = self.resolved(schema);
        let field = |name: &Value| (text(name), self.example(&schema["properties"][text(name)]));
        let fixed = schema["enum"].get(0).or(schema.get("const")).cloned();
        fixed.unwrap_or_else(|| match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
            Some("string") => "example".into(),
            Some("integer" | "number") => 1.into(),
            Some("boolean") => false.into(),
            Some("array") => json!([]),
            _ => Value::Object(schema["required"].as_array().into_iter().flatten().map(field).collect()),
        })
    }

    /// The fields of its body that name a thing, with that thing.
    fn named_in_body(&self, things: &Belongings) -> Vec<(String, String)> {
        let fields = self.body()["properties"].as_object().into_iter().flatten();
        fields
            .filter_map(|(name, _)| Some((name.clone(), things.ids.get(&*format!("/v1/{name}s"))?.clone())))
            .collect()
    }

    fn aimed_at(&self, things: &Belongings) -> String {
        let mut path = String::new();
        for (at, segment) in self.path.match_indices('/').map(|(at, _)| at).zip(self.path.split('/').skip(1))
        {
            let (place, is_first) = (&self.path[..at], !self.path[..at].contains('{'));
            let filled = match things.ids.get(place) {
                _ if !segment.starts_with('{') => segment,
                Some(id) => id,
                None if segment == "{computer}" => &things.ids["/v1/computers"],
                None if segment == "{approval}" => "1",
                None if !is_first || self.is_operators() => "named",
                None => panic!("belongings.rs makes nothing for {}", self.path),
            };
            path = format!("{path}/{filled}");
        }
        path
    }

    fn try_as(&self, who: &Client, things: &Belongings) -> (u16, String) {
        let parameters = self.operation["parameters"].as_array().into_iter().flatten();
        let required = parameters.filter(|one| one["in"] == "query" && one["required"] == true);
        let query: Vec<_> =
            required.map(|one| (text(&one["name"]), text(&self.example(&one["schema"])))).collect();
        let mut body = self.example(self.body());
        if self.body()["properties"]["text"].is_object() {
            body["text"] = "example".into();
        }
        self.named_in_body(things).into_iter().for_each(|(field, id)| body[field] = id.into());
        let request = who.request(&format!("{} {}", self.method, self.aimed_at(things))).query(&query);
        let upgrade = [
            ("connection", "upgrade"),
            ("upgrade", "websocket"),
            ("sec-websocket-version", "13"),
            ("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="),
        ];
        answer(match self.is_socket() {
            true => upgrade.into_iter().fold(request, |request, (name, value)| request.header(name, value)),
            false if self.method == "GET" => request,
            false => request.json(&body),
        })
    }
}

fn routes(api: &Value) -> Vec<Route<'_>> {
    let mut all = Vec::new();
    // First, before a request to build gives the other user an image with the same name.
    for (method, path) in UNDESCRIBED.split(", ").filter_map(|line| line.split_once(' ')) {
        let operation = json!({ "x-scope": if path == "/v1/mcp" { "tools" } else { "sandboxes" } });
        all.push(Route { api, method: method.into(), path: path.into(), operation });
    }
    for (path, methods) in api["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            all.push(Route {
                api,
                method: method.to_uppercase(),
                path: format!("/v1{path}"),
                operation: operation.clone(),
            });
        }
    }
    all
}

#[test]
fn every_route_refuses_strangers_other_users_and_narrow_keys() {
    let roost = Roost::start("gvisor");
    roost.model(crate::support::model::KEY);
    let (api, owner) = (roost.json("openapi"), roost.owners_client());
    let (open, routes): (Vec<_>, Vec<_>) =
        routes(&api).into_iter().partition(|route| route.operation["security"] == json!([]));
    assert_eq!(open.iter().map(|route| &*route.path).collect::<BTreeSet<_>>(), OPEN.into());

    let [user, other] = ["user", "other"].map(|name| roost.new_member(name));
    roost.ok("people set other --computers 0");
    let things = Belongings::of(&roost, &user);
    // Memory goes on writing its timeline, and the lease is still starting.
    let is_steady = |route: &&Route| {
        things.ids.contains_key(&*route.path) && route.scope() != "memory" && !route.path.ends_with("/leases")
    };
    let lists = || -> Vec<_> {
        routes
            .iter()
            .filter(|route| route.method == "GET")
            .filter(is_steady)
            .map(|route| route.try_as(&user, &things))
            .collect()
    };

    // They are the owner's, so that nothing but the key stands in the way.
    let scopes: Vec<_> =
        api["components"]["schemas"]["Scope"]["enum"].as_array().unwrap().iter().map(text).collect();
    let without = |lacking: &str| {
        let rest: Vec<_> = scopes.iter().filter(|scope| *scope != lacking).collect();
        (lacking.to_owned(), owner.limited(json!({ "scopes": rest })))
    };
    let narrow: BTreeMap<_, _> = scopes.iter().map(String::as_str).chain(["full"]).map(without).collect();
    let (reader, nobody, before) = (owner.limited(json!({ "read_only": true })), roost.with_key(""), lists());

    let mut faults = Vec::new();
    for route in &routes {
        let mut expect = |who: &str, client: &Client, holds: &dyn Fn(u16, &str) -> bool| {
            let (status, said) = route.try_as(client, &things);
            if !holds(status, &said) {
                faults.push(format!("{} {}, for {who}: {status} {said:.200}", route.method, route.path));
            }
        };
        let by_key = |status, said: &str| status == 403 && said.contains("roost key add");
        expect("nobody", &nobody, &|status, _| status == 401);
        if route.scope() != "any" {
            expect("a key without the scope", &narrow[route.scope()], &by_key);
        }
        if route.method != "GET" || route.is_socket() {
            expect("a key that only reads", &reader, &by_key);
        }
        if route.is_operators() {
            expect("a member", &other, &|status, _| status == 403);
            continue;
        }
        let names_a_thing = route.path.contains('{') || !route.named_in_body(&things).is_empty();
        if !names_a_thing && route.method != "GET" {
            continue;
        }
        if route.method == "GET" && route.path.matches('{').count() == 1 && route.path.ends_with('}') {
            expect("its own user", &user, &|status, _| status == 200);
        }
        let is_own_name = OWN_NAMES.iter().any(|start| route.path.starts_with(start));
        // A request that is not there is taken to have lapsed.
        let unknown = if route.path.starts_with("/v1/requests/") { 409 } else { 404 };
        let is_kept_out = |status, said: &str| {
            (!names_a_thing || is_own_name || [403, unknown].contains(&status))
                && !said.contains(MARK)
                && status != 500
        };
        expect("another user", &other, &is_kept_out);
        // The owner has no quota to stop them from making things, and those are then their own.
        if !OWNERS_TO_SEE.iter().any(|start| route.path.starts_with(start))
            && (route.method == "GET" || route.path.contains('{'))
        {
            expect("the owner", &owner, &is_kept_out);
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    assert_eq!(lists(), before);

    // The user has a row in most tables by now.
    let computer = roost.folder(MARK);
    roost.ok("people rm user --yes");
    assert!(!computer.exists());
}
