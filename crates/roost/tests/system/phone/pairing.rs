//! Links, codes, devices and keys, and the app and description that they lead to.

use futures_util::{SinkExt, StreamExt};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::browser::{Browser, soon};
use crate::support::host::holds;
use crate::support::{Ran, Roost, eventually};

fn offer(roost: &Roost) -> (String, String) {
    let pairing = roost.json("pair");
    let secret = pairing["url"].as_str().unwrap().split_once("/#/pair/").unwrap().1;
    (secret.to_owned(), pairing["code"].as_str().unwrap().to_owned())
}

#[test]
fn a_link_or_code_pairs_one_device_and_cannot_be_guessed() {
    let mut roost = Roost::start("gvisor");
    let url = roost.owner("url");
    let new = || Browser::new(&url, None);
    let (phone, (secret, code)) = (new(), offer(&roost));
    phone.api("GET", "me", json!({})).is_refused(401, "not paired");
    phone.pair(&secret, &"x".repeat(5000)).is_refused(400, "4 KiB");
    phone.pair(&secret, "").is_refused(400, "name");
    let paired = phone.pair(&secret, "Phone");
    assert!(paired.header("set-cookie").contains("; HttpOnly; SameSite=Strict"), "{paired:?}");
    new().pair(&secret, "Again").is_refused(401, "has been used");
    new().pair(&code, "Again").is_refused(401, "has been used");

    let typed = phone.api("POST", "pairings", json!({})).json()["code"].as_str().unwrap().to_lowercase();
    new().pair(&typed, "Home Screen").json();

    let (secret, code) = offer(&roost);
    let guess = |code: &str| new().pair(code, "Stranger");
    std::thread::scope(|threads| {
        for number in 0..20 {
            threads.spawn(move || assert!([401, 429].contains(&guess(&format!("{number:08}")).status)));
        }
    });
    assert!(guess(&code).text.contains("too many wrong codes"));
    new().pair(&secret, "Tablet").json();

    roost.restart(Signal::KILL);
    let me = phone.api("GET", "me", json!({}));
    assert_eq!(me.json(), json!({ "name": "owner", "device": paired.json()["id"] }));
    assert_eq!(me.header("set-cookie"), paired.header("set-cookie"));
    let devices = phone.api("GET", "devices", json!({})).json();
    let current: Vec<_> =
        devices.as_array().unwrap().iter().filter(|device| device["current"] == true).collect();
    assert_eq!((devices.as_array().unwrap().len(), current), (3, vec![&paired.json()]));

    let cookie = phone.cookies.lock().values().next().unwrap().clone();
    assert!(!holds(&roost.home.join("server"), &cookie[6..]));
    eventually("it has greeted", || roost.log().contains("to pair a phone").then_some(()));
    assert!(!roost.log().contains("#/pair/"), "{}", roost.log());
}

#[test]
fn the_qr_code_holds_the_link() {
    let roost = Roost::start("gvisor");
    let shown = roost.ok("pair");
    // As a dark terminal draws it, with four pixels to a module.
    let rows = shown.lines().filter(|line| line.contains(['█', '▀', '▄'])).flat_map(|line| {
        ["█▀", "█▄"]
            .map(|lit| line.chars().flat_map(|c| [if lit.contains(c) { 255 } else { 0 }; 4]).collect())
    });
    let rows: Vec<Vec<u8>> = rows.flat_map(|row: Vec<u8>| vec![row; 4]).collect();
    let header = format!("P5 {} {} 255\n", rows[0].len(), rows.len());
    std::fs::write(roost.path("qr.pgm"), [header.into_bytes(), rows.concat()].concat()).unwrap();
    let mut scan = std::process::Command::new("zbarimg");
    let scan = scan.args(["--quiet", "--raw", "--nodbus"]).arg(roost.path("qr.pgm"));
    let link = Ran::of(scan.stdout(std::process::Stdio::piped()).spawn().unwrap()).ok();
    assert!(
        shown.contains(&format!("open {link}\n")) && shown.contains("cannot reach this address"),
        "{shown}"
    );
    Browser::new(&link, None).pair(link.rsplit('/').next().unwrap(), "Phone").json();
}

#[test]
fn other_origins_and_rebound_names_are_refused() {
    let roost = Roost::with_computer("gvisor");
    let phone = Browser::paired(&roost, "Phone", None);
    let (port, make_key) = (phone.origin.rsplit(':').next().unwrap(), json!({ "label": "stolen" }));
    let foreign = [
        ("origin", "https://evil.test"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
        ("sec-fetch-site", "cross-site"),
    ];
    let (secret, _) = offer(&roost);
    let pair = json!({ "code": secret, "name": "Evil" });
    for (name, value) in foreign {
        for (method, path, body) in
            [("GET", "devices", &Value::Null), ("POST", "keys", &make_key), ("POST", "pair", &pair)]
        {
            let page = phone.send(phone.bare(method, &phone.url(path)).header(name, value).json(body));
            page.is_refused(403, "did not come from");
            assert_eq!(page.header("access-control-allow-origin"), "");
        }
    }
    phone.send(phone.bare("POST", &phone.url("keys")).json(&make_key)).is_refused(403, "did not come from");
    assert_eq!(phone.socket(&phone.url("computers/a/exec"), "http://127.0.0.1:1").err(), Some(403));
    assert_eq!(roost.json("key ls"), json!([]));

    // A rebound name is its page's own origin, and here it is even given the cookie.
    let rebound = Browser::new(&format!("http://evil.test:{port}"), None);
    for ((_, name), value) in phone.cookies.lock().iter() {
        rebound.cookies.lock().insert(("evil.test".into(), name.clone()), value.clone());
    }
    assert_eq!(rebound.api("GET", "computers", json!({})).status, 401);
    rebound.pair(&secret, "Evil").is_refused(403, "serves no browser");
    let with_key = rebound.bare("GET", &rebound.url("computers")).bearer_auth(roost.owner("token"));
    assert_eq!(rebound.send(with_key).json()[0]["name"], "a");

    roost.sh("a", "echo '<script>alert(1)</script>' > page.html");
    let file = phone.get(&phone.url("computers/a/file?path=page.html"));
    assert_eq!(file.header("content-type"), "application/octet-stream");
    assert!(file.header("content-security-policy").starts_with("sandbox;"), "{file:?}");
}

#[test]
fn revoking_cuts_what_is_open() {
    let roost = Roost::with_computer("gvisor");
    let (lost, kept) = (Browser::paired(&roost, "Lost", None), Browser::paired(&roost, "Kept", None));
    let its_pairing = lost.api("POST", "pairings", json!({})).json();
    roost.sh("a", "mkfifo endless");
    roost.background("a", "exec >endless; echo start; head -c 300000 /dev/zero; sleep 1000");
    let mut download = lost.start(lost.request("GET", &lost.url("computers/a/file?path=endless")));
    assert!(soon(download.chunk()).unwrap().is_some());
    let mut terminal = lost.socket(&lost.url("computers/a/exec"), &lost.origin).unwrap();
    soon(terminal.send(json!({ "start": { "argv": ["sleep", "1000"] } }).to_string().into())).unwrap();
    assert!(soon(terminal.next()).unwrap().unwrap().to_string().contains("started"));

    assert!(!roost.ok("device rm Lost").contains("Lost"));
    assert!(soon(download.bytes()).is_err());
    let said: String = soon(terminal.filter_map(async |message| Some(message.ok()?.to_string())).collect());
    assert!(said.contains("revoked"), "{said}");
    lost.api("GET", "me", json!({})).is_refused(401, "revoked");
    lost.pair(its_pairing["code"].as_str().unwrap(), "Back").is_refused(401, "wrong");
    roost.run("device rm Lost").fails(&["no device named", "roost device ls"]);

    let own = kept.api("GET", "me", json!({})).json()["device"].as_str().unwrap().to_owned();
    assert_eq!(kept.api("DELETE", &format!("devices/{own}"), json!({})).json(), json!([]));
}

#[test]
fn keys_are_shown_once_and_can_be_revoked() {
    let roost = Roost::start("gvisor");
    let [key, twin] = [(); 2].map(|()| roost.json("key add ci"));
    let secret = key["key"].as_str().unwrap();
    let list = || Ran::of(roost.command("ls", &[]).env("ROOST_TOKEN", secret).spawn().unwrap());
    list().ok();
    assert!(!roost.ok("--json key ls").contains(secret) && !holds(&roost.home.join("server"), &secret[6..]));
    roost.run("key rm ci").fails(&["more than one"]);
    roost.run("key rm home").fails(&["no key named"]);
    assert_eq!(roost.json(&format!("key rm {}", key["id"].as_str().unwrap()))[0]["id"], twin["id"]);
    list().fails(&["missing or wrong"]);
}

#[test]
fn the_description_is_complete() {
    let roost = Roost::start("gvisor");
    let (api, stranger) = (roost.json("openapi"), Browser::new(&roost.owner("url"), None));
    assert_eq!(stranger.get(&stranger.url("openapi.json")).json(), api);
    let mut unfit = Vec::new();
    for (path, methods) in api["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let in_path =
                operation["parameters"].as_array().unwrap().iter().filter(|one| one["in"] == "path");
            let is_complete = operation["summary"].is_string()
                && in_path.count() == path.matches('{').count()
                && ["101", "200", "201"].iter().any(|status| operation["responses"][status].is_object())
                && operation["responses"]["default"].is_object();
            unfit.extend((!is_complete).then(|| format!("{method} {path}")));
        }
    }
    assert_eq!(unfit, Vec::<String>::new());
    for reference in api.to_string().split(r##""$ref":"#"##).skip(1) {
        assert!(api.pointer(reference.split('"').next().unwrap()).is_some(), "{reference}");
    }
}

#[test]
fn the_app_is_served_compressed_and_under_a_strict_policy() {
    let roost = Roost::start("gvisor");
    let browser = Browser::new(&roost.owner("url"), None);
    let home = browser.get(&browser.origin);
    assert_eq!((home.status, &*home.header("cache-control")), (200, "no-cache"));
    let policy = home.header("content-security-policy");
    assert!(
        policy.starts_with("default-src 'self';") && policy.contains("frame-ancestors 'none'"),
        "{policy}"
    );
    let again = browser.request("GET", &browser.origin).header("if-none-match", home.header("etag"));
    assert_eq!(browser.send(again).status, 304);

    let script =
        home.text.split('"').find(|part| part.starts_with("/assets/") && part.ends_with(".js")).unwrap();
    let script = browser.origin.clone() + script;
    let packed =
        soon(browser.start(browser.request("GET", &script).header("accept-encoding", "gzip")).bytes());
    let plain = browser.get(&script);
    assert_eq!(
        std::io::read_to_string(flate2::read::GzDecoder::new(&packed.unwrap()[..])).unwrap(),
        plain.text
    );
    assert!(plain.header("cache-control").contains("immutable"));
    browser.get(&browser.origin.replace("127.0.0.1", "evil.test")).is_refused(403, "serves no browser");
    browser.get(&browser.url("nothing")).is_refused(404, "does not serve");
}

#[test]
fn folders_are_listed_with_their_users_rights() {
    let roost = Roost::with_computer("gvisor");
    roost.sh(
        "a",
        r"mkdir -p few/z many; printf abc > few/$'<b>\n'; ln -s z few/link; cd many; touch $(seq 2001)",
    );
    let list = |path| roost.http("GET", &format!("computers/a/folder?path={path}"), Value::Null);
    let few = list("~/few/link/..").1;
    let brief = |entry: &Value| json!([entry["name"], entry["kind"]]);
    let entries: Value = few["entries"].as_array().unwrap().iter().map(brief).collect();
    assert_eq!(entries, json!([["z", "folder"], ["<b>\n", "file"], ["link", "link"]]));
    assert_eq!(
        json!([few["path"], few["entries"][1]["size"], few["truncated"]]),
        json!(["/home/user/few", 3, false])
    );
    let many = list("many").1;
    assert_eq!((many["entries"].as_array().unwrap().len(), &many["truncated"]), (2000, &json!(true)));
    assert_eq!((list("/root").0, list("missing").0), (403, 404));
}
