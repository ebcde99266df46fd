//! What the errand in `browser` does not fill. It runs there, where a browser's template is ready.

use roost_vault::Item;
use serde_json::{Value, json};

use super::SEED;
use super::sites::shop::{HOST, Shop};
use super::sites::{PASSWORD, django};
use crate::support::Roost;

/// It needs the errand's items, and no lease to be held. `control` finds a reference by its line's words.
pub fn each_secret_goes_only_where_it_belongs(roost: &Roost, shop: &Shop, control: impl Fn(&str) -> String) {
    roost.ok(&format!("tools cloud_browser_scheduler acquire {HOST}"));
    let open = |address: &str| roost.ok(&format!("tools cloud_browser navigate {address}"));
    // `@Label` stands for that control's reference.
    let fill = |line: &str| {
        let word =
            |word: &str| word.strip_prefix('@').map_or(word.into(), |label| control(&format!("\"{label}")));
        roost.run(&format!("tools vault fill {}", line.split(' ').map(word).collect::<Vec<_>>().join(" ")))
    };
    let posted = |name: &str| shop.account.lock()[name].clone();

    open(&format!("{}/admin/login/", django::HOST));
    fill("--password @Password").fails(&["not among this lease's sites"]);
    open(&format!("{HOST}/account"));
    fill(&format!("{} --password @New", django::HOST))
        .fails(&["that login is not for https://shop.example.com"]);
    fill("Visa --password @New").fails(&["a card goes only"]);
    for wrong in ["--password @Comment", "--number @Comment", "--code @Comment"] {
        assert_ne!(fill(wrong).code, 0, "{wrong}");
    }
    fill("--old-password @Old").fails(&["has no old password"]);

    roost.ok(&format!("tools vault update {HOST} --new-password"));
    roost.feed(&format!("vault set {HOST} --totp"), &[], SEED).ok();
    let began = roost_api::now();
    fill("--old-password @Old --password @New --password @Again --code @Code --submit @Save").ok();
    let item: Item = serde_json::from_value(roost.json(&format!("vault reveal {HOST}"))).unwrap();
    assert_eq!(
        ["old", "new", "again", "comment"].map(posted),
        [PASSWORD, &item.password, &item.password, ""]
    );
    assert!((began..=roost_api::now()).any(|second| item.code_at(second).unwrap().0 == posted("code")));

    let asked: Value =
        serde_json::from_str(&roost.ok(&format!("tools vault request {HOST} --kind code"))).unwrap();
    let link = asked["url"].as_str().unwrap().split_once("/#/").unwrap().1;
    assert_eq!(roost.http("POST", link, json!({ "code": "550 172" })).0, 200);
    assert!(fill("--code @Code --submit @Save").ok().contains("that the user gave"));
    assert_eq!(posted("code"), "550172");
    assert!(fill("--code @Code").ok().contains("seed"), "a given code is typed once");
    roost.ok("tools cloud_browser_scheduler release");
}
