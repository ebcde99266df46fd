//! Codes, and links that let in, reach the vault and no agent.

use std::time::{Duration, SystemTime};

use chrono::{TimeDelta, Utc};

use super::*;
use crate::Inbox;

const CODE: &str = "739154";
const TOKEN: &str = "9f8a7b6c5d4e3f2a";

fn mail(from: &str, subject: &str, more: &str, text: &str) -> String {
    format!("From: <{from}>\nTo: {ADDRESS}\nSubject: {subject}\n{more}\n{text}\n")
}

fn with_parts(subject: &str, parts: &[(&str, &str)]) -> String {
    let parts: String =
        parts.iter().map(|(kind, text)| format!("--part\nContent-Type: {kind}\n\n{text}\n")).collect();
    mail(
        "orders@example.net",
        subject,
        "Content-Type: multipart/mixed; boundary=part\n",
        &(parts + "--part--"),
    )
}

#[tokio::test]
async fn no_way_of_reading_gives_a_code_or_a_reset_link() {
    let dovecot = Server::dovecot();
    let tools = Tools::new(json!({ "imap": at(dovecot.port, "tls") }), trusting(&dovecot));
    let mut inbox = Inbox::open(&tools.1, None).await.unwrap();
    let coded =
        mail("accounts@example.net", &format!("Shop {CODE}"), "", &format!("Your sign-in code is {CODE}."));
    let pictured = format!("Hello <a href=\"https://example.net/reset?token={TOKEN}\"><img src=a.png></a>");
    let receipt = format!("Teapot 58213\n\nForgot your password? https://example.net/c/{TOKEN}");
    let mails = [
        mail("news@example.net", "Pictured", "Content-Type: text/html\n", &pictured),
        with_parts(
            "Receipt 58213",
            &[("text/plain", &receipt), ("application/pdf; name=receipt.pdf", "%PDF")],
        ),
        with_parts(
            "Passed on",
            &[("text/plain", "See this"), ("message/rfc822", &coded), ("text/csv; name=a.csv", "a,b")],
        ),
        coded,
    ];
    for (age, mail) in (1..5).rev().zip(mails) {
        dovecot.deliver("", SystemTime::now() - Duration::from_secs(age), mail);
    }
    let mut seen = String::new();
    while seen.matches("<end>").count() < 4 {
        let letters = inbox.next().await.unwrap().letters;
        seen.extend(letters.iter().map(|letter| format!("{} {}<end>", letter.subject, letter.text)));
    }

    let subjects = tools.column("mail search", json!({}), "subject").await;
    assert_eq!(subjects, ["Shop [withheld]", "Passed on", "Receipt 58213", "Pictured"]);
    let [coded, passed_on, receipt, pictured] =
        tools.column("mail search", json!({}), "id").await.try_into().unwrap();
    for id in [&coded, &passed_on, &receipt, &pictured] {
        seen += &tools.run("mail read", json!({ "id": id, "html": true })).await.to_string();
        seen += &tools.run("mail thread", json!({ "id": id })).await.to_string();
        seen += &tools.plan("mail delete", json!({ "ids": [id] })).await.title;
        tools.fails("mail read", json!({ "id": id, "raw": true }), "one-time code").await;
    }
    assert!(seen.contains("Your sign-in code is [withheld].") && seen.contains("Teapot 58213"), "{seen}");

    // The second time, they have been screened before.
    for guess in [json!({ "words": "7391" }), json!({ "subject": "739" }), json!({ "words": &TOKEN[..5] })] {
        let fresh = Tools::new(json!({ "imap": at(dovecot.port, "tls") }), trusting(&dovecot));
        for _ in 0..2 {
            assert_eq!(fresh.run("mail search", guess.clone()).await, json!([]));
        }
    }
    assert_eq!(tools.column("mail search", json!({ "words": "\"your SIGN-IN\"" }), "id").await, [&*coded]);
    assert_eq!(tools.column("mail search", json!({ "words": "58213 teapot" }), "id").await, [&*receipt]);

    let some = tools.output("mail attachment", json!({ "id": passed_on })).await;
    assert_eq!(
        (some.files.len(), &*some.files[0].name, &some.value["withheld"]),
        (1, "a.csv", &json!(["mail.eml"]))
    );
    assert_eq!(tools.output("mail attachment", json!({ "id": receipt })).await.files[0].bytes, "%PDF");
    for id in [&coded, &passed_on] {
        tools.fails("mail draft", json!({ "forward": id }), "one-time code").await;
    }
    tools.run("mail draft", json!({ "forward": receipt })).await;
    tools.run("mail draft", json!({ "reply": coded })).await;
    let drafts = ["cur", "new"]
        .iter()
        .flat_map(|part| std::fs::read_dir(dovecot.path("mail/.Drafts").join(part)).unwrap());
    seen.extend(drafts.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap().replace("=\n", "")));
    assert!(seen.contains("Re: Shop [withheld]") && !seen.contains(CODE) && !seen.contains(TOKEN), "{seen}");
}

#[tokio::test]
async fn the_vault_gets_only_a_fresh_code_from_the_site_itself() {
    let dovecot = Server::dovecot();
    let tools = Tools::new(json!({ "imap": at(dovecot.port, "tls") }), trusting(&dovecot));
    let (sites, since) = (["shop.example.net".parse().unwrap()], Utc::now() - TimeDelta::minutes(10));
    let found = async || tools.1.mailed_code(&sites, since).await.unwrap().map(|mailed| mailed.code);
    let deliver = |folder, age, from, results: &str, text: &str| {
        let results: String =
            results.lines().map(|line| format!("Authentication-Results: {HOST}; {line}\n")).collect();
        dovecot.deliver(
            folder,
            SystemTime::now() - Duration::from_secs(age),
            mail(from, "Hello", &results, text),
        );
    };
    let (own, wrong) = ("accounts@mail.example.net", "Your sign-in code is 111222.");
    deliver("", 900, own, "", wrong);
    deliver("", 0, "accounts@example.net.example.org", "dmarc=pass", wrong);
    deliver("", 0, "example.net@example.org", "", wrong);
    deliver("", 0, own, "dmarc=fail header.from=example.net\ndmarc=pass", wrong);
    deliver("", 0, own, "dkim=pass header.d=example.org; spf=pass smtp.mailfrom=a@example.org", wrong);
    deliver("", 0, own, "", "Use this code to reset your password: 111222");
    deliver("Junk", 0, own, "", wrong);
    assert_eq!(found().await, None);
    for (folder, age, results, code) in [
        ("", 90, "", "100001"),
        ("", 60, "dkim=pass header.i=@example.net; dmarc=none", "100002"),
        ("Junk", 30, "spf=fail;\tdmarc=pass", "100003"),
    ] {
        deliver(folder, age, own, results, &format!("Your sign-in code is {code}."));
        assert_eq!(found().await.unwrap(), code);
    }
}
