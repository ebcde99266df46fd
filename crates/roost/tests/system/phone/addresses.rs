//! The four ways to an HTTPS address.

use std::fs;
use std::process::{Command, Stdio};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustix::process::Signal;
use serde_json::json;

use super::browser::{Browser, soon};
use super::previews::{check_previews, serve_in_guest};
use super::{Daemon, free_port, stand_in};
use crate::support::{Roost, eventually};

/// Writes `cert.pem` and `key.pem` for these names, and returns the new authority that signed them.
pub fn certify(roost: &Roost, names: &[&str]) -> String {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let (key, names) = (KeyPair::generate().unwrap(), names.iter().map(|name| name.to_string()));
    let leaf =
        CertificateParams::new(names.collect::<Vec<_>>()).unwrap().signed_by(&key, &authority).unwrap();
    fs::write(roost.path("cert.pem"), leaf.pem()).unwrap();
    fs::write(roost.path("key.pem"), key.serialize_pem()).unwrap();
    authority.pem()
}

/// Each call makes a new connection.
fn is_trusted(origin: &str, authority: &str) -> Option<()> {
    let browser = Browser::new(origin, Some(authority));
    soon(async { browser.http.get(format!("{origin}/healthz")).send().await }).ok().map(drop)
}

fn listening_on(port: u16) -> String {
    format!("pool = 0\n[https]\nhttps_listen = '127.0.0.1:{port}'\n")
}

#[test]
fn a_domain_gets_certificates_and_renews_them() {
    let mut roost = Roost::start("gvisor");
    let [port, dns, dns_control, acme, acme_control] = [(); 5].map(|()| free_port());
    let (pebbles_own, here) =
        (certify(&roost, &["127.0.0.1", "acme.test"]), |port| format!("127.0.0.1:{port}"));
    let mut resolver = Command::new("pebble-challtestsrv");
    resolver.args(["-http01=", "-https01=", "-tlsalpn01=", "-defaultIPv6="]);
    let _dns =
        Daemon::start(resolver.args(["-dns01", &here(dns), "-management", &here(dns_control)]), dns_control);
    let (config, cert, key) = (roost.path("pebble.json"), roost.path("cert.pem"), roost.path("key.pem"));
    // Returns the root that it issues under, which is new at each start.
    let pebble = |tls_port: u16, seconds: u32| {
        let settings = json!({ "pebble": {
            "listenAddress": here(acme), "managementListenAddress": here(acme_control), "tlsPort": tls_port,
            "certificate": cert, "privateKey": key, "certificateValidityPeriod": seconds,
        }});
        fs::write(&config, settings.to_string()).unwrap();
        let mut command = Command::new("pebble");
        command.args(["-strict", "-dnsserver", &here(dns), "-config"]).arg(&config).stderr(Stdio::null());
        let daemon =
            Daemon::start(command.env("PEBBLE_VA_NOSLEEP", "1").env("PEBBLE_WFE_NONCEREJECT", "0"), acme);
        let control = Browser::new(&format!("https://{}", here(acme_control)), Some(&pebbles_own));
        eventually("Pebble answers", || is_trusted(&control.origin, &pebbles_own));
        (daemon, control.get(&format!("{}/roots/0", control.origin)).text)
    };
    fs::write(roost.path("ca.pem"), &pebbles_own).unwrap();
    roost.ok(&format!("route set acme.test https://{} --ca ca.pem", here(acme)));
    roost.configure(&format!(
        "{}domain = 'roost.test:{port}'\nacme = 'https://acme.test/dir'",
        listening_on(port)
    ));
    let origin = format!("https://roost.test:{port}");

    let (misled, _) = pebble(dns_control, 3600);
    roost.restart(Signal::TERM);
    roost.run("pair").fails(&["cannot get a certificate for roost.test", "Failed to connect", "port 443"]);
    drop(misled);

    // Nobody asks for the first certificate, or for the second.
    let (brief, root) = pebble(port, 6);
    roost.restart(Signal::TERM);
    eventually("it is renewed", || (roost.log().matches("got a certificate").count() >= 2).then_some(()));
    eventually("the renewal is served", || is_trusted(&origin, &root));
    roost.signal(Signal::TERM);
    drop(brief);

    let (lasting, root) = pebble(port, 3600);
    roost.up();
    eventually("it is renewed after a restart", || is_trusted(&origin, &root));
    serve_in_guest(&roost);
    let phone = Browser::paired(&roost, "Phone", Some(&root));
    assert_eq!(phone.origin, origin);
    let [one, _] = check_previews(&roost, &phone);
    assert_eq!(one, format!("https://3000-{}.roost.test:{port}", roost.field("a", "id")));
    assert_eq!(is_trusted(&one.replace("3000", "4000"), &root), None);

    drop(lasting);
    roost.restart(Signal::KILL);
    assert_eq!((phone.get(&one).status, phone.api("GET", "me", json!({})).status), (200, 200));
}

#[test]
fn an_own_certificate_is_checked_and_followed() {
    let (mut roost, port) = (Roost::new("gvisor"), free_port());
    let authority = certify(&roost, &["roost.test", "*.roost.test"]);
    let up =
        |options: &str| roost.run(&format!("up --listen 127.0.0.1:0 --https-listen 127.0.0.1:0 {options}"));
    up("--domain other.test --cert cert.pem --key key.pem").fails(&["not for other.test"]);
    up("--domain roost.test --cert cert.pem").fails(&["no unencrypted private key"]);
    up("--domain roost.test --cert cert.pem --key key.pem --previews *.other.test")
        .fails(&["not for *.other.test"]);
    up("--domain roost.test --cert cert.pem --proxy").fails(&["only one of"]);
    up("--cert cert.pem").fails(&["`domain` or `tailscale`"]);
    assert!(!roost.home.exists());

    let files = format!("cert = {:?}\nkey = {:?}", roost.path("cert.pem"), roost.path("key.pem"));
    roost.configure(&format!("{}domain = 'roost.test:{port}'\n{files}", listening_on(port)));
    roost.up();
    serve_in_guest(&roost);
    let phone = Browser::paired(&roost, "Phone", Some(&authority));
    assert!(phone.cookies.lock().keys().all(|(_, name)| name.starts_with("__Host-Http-")));
    assert!(check_previews(&roost, &phone)[0].starts_with("https://3000-"));

    fs::write(roost.path("key.pem"), KeyPair::generate().unwrap().serialize_pem()).unwrap();
    eventually("it is noticed", || roost.log().contains("keeping the last certificate").then_some(()));
    assert_eq!(is_trusted(&phone.origin, &authority), Some(()));
    let next = certify(&roost, &["roost.test", "*.roost.test"]);
    eventually("the new one is served", || is_trusted(&phone.origin, &next));
}

/// A certificate of the user's own for a single name is served in the same way.
#[test]
fn on_tailscale_each_preview_has_a_port_that_is_never_used_again() {
    let (mut roost, port) = (Roost::new("gvisor"), free_port());
    let authority = certify(&roost, &["box.tailnet.test"]);
    let script = r#"case "$*" in
        'status --json') cat status.json;;
        'cert --cert-file - --key-file - box.tailnet.test') cat cert.pem key.pem;;
        *) exit 1;;
    esac"#;
    stand_in(&mut roost, "tailscale", script);
    let status = |state, names| {
        let status =
            json!({ "BackendState": state, "TailscaleIPs": ["127.0.0.1", "::1"], "CertDomains": names });
        fs::write(roost.path("status.json"), status.to_string()).unwrap();
    };
    status("NeedsLogin", json!(null));
    roost.run("up --listen 127.0.0.1:0 --tailscale").fails(&["NeedsLogin", "tailscale up"]);
    status("Running", json!(null));
    roost.run("up --listen 127.0.0.1:0 --tailscale").fails(&["HTTPS Certificates"]);
    status("Running", json!(["box.tailnet.test"]));

    let _taken = std::net::TcpListener::bind("127.0.0.1:20000");
    roost.configure(&format!("{}tailscale = true", listening_on(port)));
    roost.up();
    serve_in_guest(&roost);
    let phone = Browser::paired(&roost, "Phone", Some(&authority));
    let [one, other] = check_previews(&roost, &phone);
    assert!(one.starts_with("https://box.tailnet.test:2") && !one.ends_with(":20000"), "{one}");

    roost.restart(Signal::KILL);
    assert_eq!((phone.get(&one).status, phone.open_preview("a", 3000)), (200, one.clone()));
    roost.ok("rm a");
    phone.get(&one).is_refused(401, "private");
    roost.ok("create a");
    assert!(![one, other].contains(&phone.open_preview("a", 3000)));
}

#[test]
fn nginx_works_as_the_docs_set_it_up() {
    let (mut roost, port) = (Roost::new("gvisor"), free_port());
    let authority = certify(&roost, &["roost.test", "*.roost.test"]);
    roost.configure(&format!("pool = 0\n[https]\ndomain = 'roost.test:{port}'\nproxy = true"));
    roost.up();
    let docs = include_str!("../../../../../docs/phone/setup.md");
    let site = docs.split("```nginx").nth(1).unwrap().split("```").next().unwrap();
    let site = site
        .replace("listen 443", &format!("listen 127.0.0.1:{port}"))
        .replace("roost.example.com", "roost.test")
        .replace("/etc/ssl/roost/", "")
        .replace("http://127.0.0.1:7420", roost.owner("url").trim_end_matches('/'));
    let own = "daemon off; master_process off; user root; pid nginx.pid; events {}";
    fs::write(roost.path("nginx.conf"), format!("{own} http {{ access_log off; {site} }}")).unwrap();
    let mut nginx = Command::new("nginx");
    let _nginx =
        Daemon::start(nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(roost.path("")), port);

    serve_in_guest(&roost);
    let phone = Browser::paired(&roost, "Phone", Some(&authority));
    check_previews(&roost, &phone);
    assert!(phone.socket(&phone.url("computers/a/exec"), &phone.origin).is_ok());
    let upload = phone.request("PUT", &phone.url("computers/a/file?path=photo")).body(vec![7; 5 << 20]);
    assert_eq!(phone.send(upload).status, 200);
}
