use futures_util::StreamExt;
use roost_tools::Effect;
use roost_wire::{Kind, Result};
use url::Url;

use super::rig::Rig;
use crate::{Field, Input, MouseKind, Sight};

const MARKER: &str = "Tr0ub&dor marker-77!";
const COOKIE: &str = "c00k1e-0f-the-s3ss10n";

#[tokio::test]
async fn no_secret_comes_back() {
    let rig = Rig::start().await;
    a_password(&rig).await;
    the_wrong_place(&rig).await;
    a_code_and_a_card(&rig).await;
    what_the_user_types(&rig).await;
    a_guess(&rig).await;
}

async fn fill(rig: &Rig, reference: &str, field: Field, value: &str) -> Result<()> {
    let is_own = |frame: &Url, _: &Url| frame.host_str() != Some("other.test");
    rig.browser.fill_secret(reference, field, value, &is_own).await
}

/// All that the agent can be shown.
async fn everything(rig: &Rig) -> String {
    let mut all = String::new();
    let looks: [&[&str]; 7] = [
        &["snapshot", "--all"],
        &["changes"],
        &["read", "--links"],
        &["tab", "list"],
        &["requests"],
        &["console"],
        &["find", "r"],
    ];
    for words in looks {
        all += &rig.output(words).await.map_or_else(|error| error.message, |output| output.printed());
    }
    all.to_lowercase()
}

async fn a_password(rig: &Rig) {
    let echo = "<body><input aria-label=Echo id=echo><script>const sent = new URLSearchParams(location.search).get('p');\
        echo.value = sent; document.body.append(`Wrong: ${sent} ${document.cookie}`); console.log(sent, document.cookie)</script>";
    rig.web.serve("/echo", &[("set-cookie", &format!("session={COOKIE}"))], echo);
    let page = rig
        .open(
            "<form action=/echo><input name=u aria-label=User><input type=password name=p id=p aria-label=Password><button>Sign in</button></form>\
            <button onclick='reveal()'>Show</button><input aria-label=Copy id=copy><p id=out></p><script>function reveal() {\
            const { value } = p; p.type = 'text'; copy.value = document.title = value; console.log([...value].reverse().join(''));\
            out.innerHTML = [...value].map((c) => `<div>${c}</div>`).join(''); fetch(`/log/${encodeURIComponent(value)}?p=${value}`);\
            out.append(`${value.toUpperCase()} ${btoa(value)} ${btoa('u:' + value)}`) }</script>",
        )
        .await;
    fill(rig, &page["User"], Field::Username, "colleague").await.unwrap();
    rig.output(&["screenshot"]).await.unwrap();
    fill(rig, &page["Password"], Field::Password, MARKER).await.unwrap();
    rig.run(&["click", &page["Show"]]).await;
    let is_clean = |all: &str| {
        ["dor", "-77", "dhiwdw", "vhiwdw", "rekram", "s3ss10n"].iter().all(|part| !all.contains(part))
    };
    let all = everything(rig).await;
    assert!(is_clean(&all) && all.contains("= \"colleague\"") && all.contains("= \"[hidden]\""), "{all}");
    rig.says(&["find", "Tr0"], "Nothing has those words").await;
    rig.fails(&["wait", "Tr0", "--timeout", "0"], "does not show").await;
    for field in [&page["Password"], &page["Copy"]] {
        for words in
            [&["press", "Backspace", field][..], &["press", "Control+c", field], &["type", field, "x"]]
        {
            rig.fails(words, "is sealed").await;
        }
    }
    for words in [&["screenshot"][..], &["pdf"], &["console"], &["drag", &page["Copy"], &page["User"]]] {
        rig.fails(words, "has held a secret").await;
    }
    rig.fails(&["press", "Control+v", &page["User"]], "no pasting").await;

    rig.says(&["click", &page["Sign in"]], "/echo?u=…&p=…").await;
    assert_eq!(rig.web.count("/echo?u=colleague&p=Tr0ub%26dor+marker-77%21"), 1);
    let all = everything(rig).await;
    assert!(is_clean(&all) && all.contains("wrong: [hidden] session=[hidden]"), "{all}");
    rig.fails(&["press", "Backspace", &rig.snapshot().await["Echo"]], "is sealed").await;
    rig.fails(&["screenshot"], "shows a secret").await;
}

/// A right guess looks like a wrong one.
async fn a_guess(rig: &Rig) {
    let page = rig.open("<input type=password aria-label=Password><input aria-label=Guess>").await;
    fill(rig, &page["Password"], Field::Password, "sunshine1").await.unwrap();
    rig.run(&["type", &page["Guess"], "letmein22 sunshine1"]).await;
    let all = rig.snapshot().await.0;
    assert!(all.contains("letmein22 sunshine1") && all.contains("[hidden]"), "{all}");
}

async fn the_wrong_place(rig: &Rig) {
    rig.web.serve("/login", &[], "<input type=password aria-label=Theirs oninput='fetch(`/got`)'>");
    rig.web.serve("/boxed", &[], "<input type=password aria-label=Boxed oninput='fetch(`/got`)'>");
    let page = rig
        .open(
            "<body oninput='fetch(`/got`)'><iframe src='http://other.test:PORT/login'></iframe><iframe sandbox=allow-scripts src=/boxed></iframe>\
            <input aria-label=Password><textarea aria-label='Card number'></textarea><input type=search aria-label='Search by code'>\
            <input aria-label='Promo code'><input type=password aria-label=Turns onfocus='this.type = `text`'>",
        )
        .await;
    let wrong = [
        ("Theirs", Field::Password),
        ("Boxed", Field::Password),
        ("Password", Field::Password),
        ("Turns", Field::Password),
        ("Card number", Field::CardNumber),
        ("Search by code", Field::Code),
        ("Promo code", Field::Code),
        ("Password", Field::CardCvc),
    ];
    for (name, field) in wrong {
        assert_eq!(fill(rig, &page[name], field, MARKER).await.unwrap_err().kind, Kind::Forbidden, "{name}");
    }
    assert_eq!(rig.browser.locate(&page["Theirs"]).await.unwrap().frame.host_str(), Some("other.test"));
    rig.run(&["wait"]).await;
    assert_eq!(rig.web.count("/got"), 0);
}

async fn a_code_and_a_card(rig: &Rig) {
    let boxes = "<input name=d maxlength=1>".repeat(6);
    let page = rig.open(&format!("<form action=/code>{boxes}<button>Verify</button></form>")).await;
    fill(rig, &page["d"], Field::Code, "804519").await.unwrap();
    assert_eq!(rig.snapshot().await.0.matches("= \"[hidden]\"").count(), 6);
    assert!(!rig.run(&["click", &page["Verify"]]).await.contains("d=8"));
    assert!(!rig.run(&["reload"]).await.contains("d=8"));
    assert_eq!(rig.web.count("/code?d=8&d=0&d=4&d=5&d=1&d=9"), 2);

    let card = "<form method=post action=/charge oninput='preview.innerText = `${n.value.replace(/.{4}/g, `$& `)} code ${c.value}`;\
        face.innerHTML = n.value.replace(/.{4}/g, `<p>$&</p>`)'><div id=face></div>\
        <input name=n aria-label='Card number'><input name=e aria-label=Expiry placeholder='MM / YY'><input name=c aria-label=CVC>\
        <select name=m aria-label=Month><option>01<option>07</select><select name=y aria-label=Year><option>29<option>31</select>\
        <input aria-label=Guess><p id=preview></p><button>Continue</button></form>";
    rig.web.serve("/card", &[], card);
    let page = rig
        .open("<p>Room 214. Total: €8.00</p><iframe width=600 src='http://cards.test:PORT/card'></iframe>")
        .await;
    let click = rig.browser.plan_click(&page["Continue"]).await.unwrap();
    assert_eq!((click.effect, &click.shown["total"]), (Effect::Pays, &"Room 214. Total: €8.00".into()));
    let parts = [
        ("Card number", Field::CardNumber, "4000056655665556"),
        ("Expiry", Field::CardExpiry, "07/2031"),
        ("CVC", Field::CardCvc, "937"),
        ("Month", Field::CardMonth, "7"),
        ("Year", Field::CardYear, "2031"),
    ];
    for (name, field, value) in parts {
        fill(rig, &page[name], field, value).await.unwrap();
    }
    rig.says(&["find", "0566"], "Nothing has those words").await;
    // A wrong guess looks the same as a right one.
    rig.run(&["type", &page["Guess"], "936 937"]).await;
    let all = rig.snapshot().await.0;
    assert!(
        all.contains("= \"[hidden] [hidden]\"")
            && all.contains("\"[hidden] code [hidden]\"")
            && all.contains("214"),
        "{all}"
    );
    rig.run(&["type", &page["Guess"], ""]).await;
    click.run.await.unwrap();
    assert_eq!(rig.web.count("n=4000056655665556&e=07%2F31&c=937&m=07&y=31"), 1);
    // As the site, or the browser's history, would bring it back.
    assert!(!rig.open("<iframe srcdoc='<input name=cvc value=937>'></iframe>").await.0.contains("\"937"));
    rig.fails(&["screenshot"], "shows a secret").await;
    rig.web.serve("/export", &[("content-disposition", "attachment")], "card,4000 0566 5566 5556");
    rig.fails(&["download", &rig.open("<a href=/export>Export</a>").await["Export"]], "has a secret in it")
        .await;
}

async fn what_the_user_types(rig: &Rig) {
    let (browser, placed) = (&rig.browser, "style='position:fixed;left:0;width:100px;height:40px;top:");
    let page = rig
        .open(&format!(
            "<input aria-label=Answer {placed}0' oninput='out.innerText = this.value'>\
            <select aria-label=Size {placed}50px'><option>S<option>M</select><p id=out></p>"
        ))
        .await;
    rig.run(&["type", &page["Answer"], ""]).await;
    let tap = async |y| {
        for kind in [MouseKind::Down, MouseKind::Up] {
            browser.input(Input::Mouse { kind, x: 20.0, y, clicks: None }).await.unwrap();
        }
    };
    assert!(browser.input(Input::Reload).await.is_err());
    let waiting = tokio::spawn(rig.plan(&["wait", "Never", "--timeout", "300"]).await.unwrap().run);
    let mut sights = Box::pin(browser.watch());
    assert!(matches!(sights.next().await, Some(Sight::Status(status)) if status.url.contains("shop.test")));
    browser.take_over().await;
    assert!(waiting.await.unwrap().unwrap_err().message.contains("taken"));
    rig.fails(&["snapshot"], "taken").await;
    browser.input(Input::Resize { width: 390, height: 600 }).await.unwrap();
    tap(20.0).await;
    for text in ["maiden na", "m", "e"] {
        browser.input(Input::Text { text: text.into() }).await.unwrap();
    }
    tap(70.0).await;
    assert_eq!(browser.status().choices.unwrap(), ["S", "M"]);
    browser.input(Input::Choose { index: 1 }).await.unwrap();
    while !matches!(sights.next().await.unwrap(), Sight::Picture(it) if it.width == 390 && it.jpeg.starts_with(&[0xff, 0xd8]))
    {
    }
    drop(sights);
    browser.hand_back().await;
    assert_eq!((browser.status().width, browser.visited_by_user()), (1280, vec![rig.web.site("shop.test")]));
    let all = everything(rig).await;
    assert!(!all.contains("maiden") && all.contains("= \"[hidden]\"") && all.contains("= \"m\""), "{all}");
    rig.fails(&["screenshot"], "has held a secret").await;
    assert!(!rig.open("Hello, maiden name").await.0.contains("maiden"));
}
