mod formats;
mod mailed;
mod merging;
mod spreadsheets;

use serde_json::{Value, json};
use url::Url;

use crate::*;

const SEED: &str = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";
const NUMBER: &str = "4242424242424242";

fn import(vault: &mut Vault, export: impl AsRef<[u8]>) -> ImportReport {
    vault.import(Import::read(export.as_ref()).unwrap(), 0)
}

fn imported(export: impl AsRef<[u8]>) -> (Vec<Item>, ImportReport) {
    let mut vault = Vault::default();
    let report = import(&mut vault, export);
    (items(&vault), report)
}

fn items(vault: &Vault) -> Vec<Item> {
    vault.entries.iter().map(|entry| entry.item.clone()).collect()
}

fn changes(fields: Value) -> ItemChanges {
    serde_json::from_value(fields).unwrap()
}

fn url(text: &str) -> Url {
    text.parse().unwrap()
}

/// Each row's place, and some words of its reason.
#[track_caller]
fn assert_rows(rows: &[ReportedRow], expected: &[(&str, &str)]) {
    let fits = |(row, (place, words)): (&ReportedRow, &(&str, &str))| {
        row.place == *place && row.reason.contains(words)
    };
    assert!(rows.len() == expected.len() && rows.iter().zip(expected).all(fits), "{rows:#?}");
}

#[test]
fn a_site_is_a_registrable_domain_on_one_port_and_never_loses_its_tls() {
    for (typed, written, covered, others) in [
        (
            " Shop.Example.com/login?next=http://x ",
            "example.com",
            "https://a.b.example.com./",
            "http://example.com",
        ),
        ("example.com", "example.com", "https://example.com:443", "https://example.com:8443"),
        ("example.com", "example.com", "https://www.example.com", "https://example.com.example.net"),
        ("example.com", "example.com", "https://x@example.com", "https://example.com@example.net"),
        ("example.com", "example.com", "https://example.com", "https://notexample.com"),
        ("http://example.com", "http://example.com", "https://example.com", "ftp://example.com"),
        ("example.com:8443", "example.com:8443", "https://a.example.com:8443", "https://example.com"),
        ("shop.example.co.uk", "example.co.uk", "https://example.co.uk", "https://other.co.uk"),
        ("one.github.io", "one.github.io", "https://www.one.github.io", "https://two.github.io"),
        ("github.io", "github.io", "https://github.io", "https://two.github.io"),
        ("192.0.2.7", "192.0.2.7", "https://192.0.2.7", "https://198.51.2.7"),
        ("[2001:db8::1]:81", "[2001:db8::1]:81", "https://[2001:db8::1]:81", "https://[2001:db8::2]:81"),
        ("exаmple.com", "xn--exmple-4nf.com", "https://exаmple.com", "https://example.com"),
    ] {
        let site: Site = typed.parse().unwrap();
        assert_eq!((site.to_string(), written.parse()), (written.to_owned(), Ok(site.clone())));
        assert!(site.covers(&url(covered)) && !site.covers(&url(others)), "{typed}");
    }
    for wrong in ["", "owner@example.com", "file:///etc", "android://x@com.example", "a b", "about:blank"] {
        assert!(wrong.parse::<Site>().is_err(), "{wrong}");
    }
    let site: Site = "example.com".parse().unwrap();
    assert!(site.has_host(".Mail.example.com") && !site.has_host("com") && !site.has_host("example.net"));
}

#[test]
fn codes_are_those_of_the_standard() {
    let code = |totp: &str, now| Item { totp: totp.into(), ..Item::default() }.code_at(now);
    assert_eq!(code(SEED, 59), Some(("287082".into(), 1)));
    assert_eq!(code("gezd gnbv gy3t qojq gezd gnbv gy3t qojq", 1_111_111_109).unwrap().0, "081804");
    let long = format!(
        "otpauth://totp/One:me?issuer=Other&secret={SEED}GEZDGNBVGY3TQOJQGEZA%3D%3D&algorithm=sha256&digits=8"
    );
    assert_eq!(code(&long, 59).unwrap().0, "46119246");
    assert_eq!(code(&format!("key={SEED}&size=8&step=60"), 118), Some(("94287082".into(), 2)));
    // The standard's number for that step is 1094287082, here in Steam's base 26.
    assert_eq!(code(&format!("steam://{SEED}"), 59).unwrap().0, "PV9M4");
    let with = |more| format!("otpauth://totp/?secret={SEED}&{more}");
    for wrong in
        ["234567", "not a seed 1", &with("period=0"), &with("digits=10"), &with("").replace("totp", "hotp")]
    {
        assert_eq!(code(wrong, 59), None, "{wrong}");
    }
}

#[test]
fn typed_items_are_checked_and_a_wrong_change_loses_nothing() {
    let mut vault = Vault::default();
    for expiry in ["3/31", " 03 / 2031", "0331", "2031-03", "203103", "March,2031", "032031"] {
        let card =
            vault.add(changes(json!({ "number": "4242 4242-4242 4242", "expiry": expiry })), 0).unwrap();
        assert_eq!((card.kind, &*card.last_digits, &*card.expiry), (ItemKind::Card, "4242", "03/2031"));
    }
    assert!(vault.find("card").err().unwrap().message.contains("several"));
    let id =
        vault.add(changes(json!({ "urls": ["shop.example.com"], "password": " first " })), 0).unwrap().id;
    let before = items(&vault);
    for (wrong, words) in [
        (json!({ "number": "4242424242424241" }), "wrong digit"),
        (json!({ "number": "42é" }), "12 to 19"),
        (json!({ "number": NUMBER, "expiry": "13/31" }), "month"),
        (json!({ "number": NUMBER, "cvc": "12" }), "3 or 4"),
        (json!({ "password": "x", "totp": "123456" }), "seed"),
        (json!({ "password": "x", "urls": ["not a site"] }), "web site"),
        (json!({ "name": "Nothing" }), "no username"),
        (json!({ "notes": "x".repeat(200_001) }), "200 kB"),
    ] {
        assert!(vault.add(changes(wrong), 0).err().unwrap().message.contains(words), "{words}");
    }
    assert!(vault.change(&id, changes(json!({ "password": "second", "totp": "1" })), 0).is_err());
    assert_eq!(items(&vault), before);
    vault.change("Shop.example.com", changes(json!({ "password": "second" })), 0).unwrap();
    assert_eq!(vault.find(&id).unwrap().item.old_passwords, [" first "]);
    let made = generate_password(8, true);
    assert!(
        made.len() == 8 && made != generate_password(8, true) && !made.chars().all(char::is_alphanumeric)
    );
}

#[test]
fn a_frame_gets_the_login_of_its_own_host_first_and_none_of_another_site() {
    let mut vault = Vault::default();
    for (name, address, exact) in [
        ("shop", "shop.example.com", false),
        ("mail", "mail.example.com", false),
        ("bank", "bank.example.com", true),
    ] {
        vault
            .add(changes(json!({ "name": name, "urls": [address], "exact": exact, "password": "x" })), 0)
            .unwrap();
    }
    let found =
        |at| vault.logins_for(&url(at)).iter().map(|entry| &*entry.item.name).collect::<Vec<_>>().join(" ");
    assert_eq!(found("https://bank.example.com/a"), "bank");
    assert_eq!(found("https://www.example.com"), "shop mail");
    assert_eq!(found("http://shop.example.com") + &found("https://shop.example.net"), "");
}

#[test]
fn an_answer_goes_to_the_site_that_was_asked_for_and_a_code_soon_lapses() {
    let (mut vault, shop) = (Vault::default(), url("https://shop.example.com"));
    let mut answer = |kind, fields| {
        let (site, address, (id, username, reason)) =
            (Site::of(&shop), Some(shop.clone()), Default::default());
        let request = VaultRequest { id, kind, site, address, username, reason, expires_at: 0 };
        vault
            .answer(&request, serde_json::from_value(fields).unwrap(), 100)
            .map(|item| item.map(|item| item.id))
    };
    assert!(answer(Wanted::Login, json!({ "username": "me" })).is_err());
    let first = answer(Wanted::Login, json!({ "username": "me ", "password": "mistyped" })).unwrap();
    assert_eq!(answer(Wanted::Login, json!({ "username": "me", "password": "right" })).unwrap(), first);
    assert_eq!(
        answer(Wanted::Card, json!({ "number": NUMBER })),
        answer(Wanted::Card, json!({ "number": NUMBER, "cvc": "123" }))
    );
    answer(Wanted::Code, json!({ "code": "123 456" })).unwrap();
    let mut vault = Vault::from_bytes(Some(&vault.to_bytes().unwrap())).unwrap();
    assert_eq!((vault.entries.len(), &*vault.logins_for(&shop)[0].item.password), (2, "right"));
    assert_eq!(vault.given_code(&shop, 101).unwrap(), "123456");
    assert_eq!(
        (vault.given_code(&url("https://example.net"), 101), vault.given_code(&shop, 700)),
        (None, None)
    );
    vault.spend_code("123456");
    assert_eq!(vault.given_code(&shop, 101), None);
}
