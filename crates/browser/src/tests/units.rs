use std::time::Duration;

use roost_wire::Kind;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::devtools::{Devtools, ROOT};
use crate::difference::difference;
use crate::scrub::Secrets;
use crate::{Settings, State};

#[test]
fn a_secret_is_found_however_it_is_spelled() {
    let mut secrets = Secrets::default();
    secrets.add("¡pä ss(word)9!");
    let spellings =
        ["¡pä ss(word)9!", "¡PÄ\nSS(WORD)9!", "%C2%A1p%C3%A4%20ss(word)9!", "%c2%a1p%c3%a4+ss%28word%299%21"];
    for spelling in spellings {
        let mut text = format!("é {spelling} {spelling}.");
        secrets.scrub(&mut text);
        assert_eq!(text, "é [hidden] [hidden].");
    }
    assert!(secrets.are_in("c2a170c3a420737328776f7264293921") && !secrets.are_in("password 9"));
}

#[test]
fn a_difference_counts_repeats_and_gives_way_to_a_new_order() {
    let rest = "a line that stays the same\n";
    assert_eq!(difference(&format!("{rest}x\nx\ny"), &format!("{rest}x\n z\ny")).unwrap(), "- x\n+ z");
    assert_eq!(difference("x\ny", "y\nx"), None);
}

#[test]
fn bad_settings_and_states_are_refused() {
    let wrong = [
        json!({ "locale": "de_DE.UTF-8" }),
        json!({ "zone": "Berlin" }),
        json!({ "user_agent": "a\r\nCookie: b" }),
        json!({ "viewport": { "width": 0, "height": 800 } }),
        json!({ "proxy": { "server": "proxy.example.com:3128" } }),
        json!({ "proxy": { "server": "http://name:word@proxy.example.com" } }),
        json!({ "proxy": { "server": "socks5://proxy.example.com:1080", "username": "name" } }),
    ];
    for settings in wrong {
        assert!(serde_json::from_value::<Settings>(settings.clone()).unwrap().check().is_err(), "{settings}");
    }
    let refusal = |bytes: &[u8]| State::from_bytes(bytes).err().unwrap().message;
    assert!(refusal(br#"{"format":2,"state":7}"#).contains("newer"));
    assert!(refusal(br#"{"format":1,"state":{"cookies":"secret"}}"#).ends_with("damaged"));
}

#[tokio::test]
async fn garbage_from_the_browser_is_passed_over() {
    let ((ours, mut theirs), mut events) = (tokio::io::duplex(1 << 20), 0);
    let (answers, commands) = tokio::io::split(ours);
    let devtools = Devtools::new(commands);
    let (first, second) = (devtools.ask(ROOT, "A", json!({})), devtools.ask(ROOT, "B", json!({})));
    let flood = async move {
        let long = format!(r#"{{"id":0,"result":"{}"}}"#, "x".repeat(17 << 20));
        for message in [
            &long,
            "\u{1}{",
            &"[".repeat(100_000),
            r#"{"id":77}"#,
            r#"{"method":"C"}"#,
            r#"{"id":0,"result":5}"#,
        ] {
            theirs.write_all(format!("{message}\0").as_bytes()).await.unwrap();
        }
    };
    let both = async { tokio::join!(flood, devtools.listen(answers, |_| events += 1)) };
    tokio::time::timeout(Duration::from_secs(120), both).await.unwrap();
    assert_eq!(
        (first.await.unwrap(), second.await.unwrap_err().kind, events),
        (json!(5), Kind::Disconnected, 1)
    );
}
