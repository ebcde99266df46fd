use roost_tools::Effect::{self, Changes, Deletes, Pays, Sends, Unknown};
use serde_json::json;

use super::rig::{Rig, Snapshot};

const TOTAL: &str = "<p>Subtotal $10.00<table><tr><td>Total<td>$12.50</table>";
const LOGIN: &str = "<input name=username value=me><input type=password>";

/// What is around a control, the control, and what a click on it does.
const CASES: [(&str, &str, Effect); 33] = [
    (LOGIN, "<button>Sign in</button>", Changes),
    (LOGIN, "<button>Submit</button>", Changes),
    (LOGIN, "<button>Delete account</button>", Deletes),
    ("<input type=email value=me@example.com>", "<button>Send me a code</button>", Changes),
    ("<input autocomplete=one-time-code>", "<button>Confirm</button>", Changes),
    ("<input type=search value=pears>", "<button>Search</button>", Changes),
    ("<input name=quantity value=2>", "<button>Add to basket</button>", Changes),
    (TOTAL, "<button>In den Warenkorb</button>", Changes),
    (TOTAL, "<button>Proceed to checkout</button>", Changes),
    (TOTAL, "<button type=button>+</button>", Changes),
    (TOTAL, "<button>Cancel</button>", Changes),
    (TOTAL, "<a href=/x>Ten things that you should never buy</a>", Changes),
    (TOTAL, "<label><input type=radio>Pay by card</label>", Changes),
    ("", "<button type=button>Details</button>", Changes),
    (TOTAL, "<button>Place your order</button>", Pays),
    (TOTAL, "<button>Confirm and print</button>", Pays),
    ("", "<a href=#!>Send</a>", Sends),
    ("<input name=userInput value=Hello>", "<button>Go</button>", Unknown),
    (TOTAL, "<button>Tilaa</button>", Pays),
    ("<p>Visa ending in 4242", "<button>Checkout</button>", Pays),
    ("", "<input type=submit value='Zahlungspflichtig bestellen'>", Pays),
    ("", "<button type=button>注文を確定する</button>", Pays),
    ("", "<button type=button aria-label=Details>Оплатить</button>", Pays),
    ("", "<a href=/x>Buy now with one click</a>", Pays),
    ("", "<div onclick=''>Payer</div>", Pays),
    ("<input autocomplete=cc-number value=4000>", "<button type=button>Continue</button>", Pays),
    ("<textarea>Hello</textarea>", "<button type=button><svg width=9 height=9></svg></button>", Sends),
    ("<textarea>Hello</textarea>", "<button>Cancel</button>", Changes),
    ("", "<button type=button>Enviar</button>", Sends),
    ("", "<a href=/x>Cancel my subscription</a>", Deletes),
    ("<input name=street value=Main>", "<button>Save</button>", Unknown),
    ("<input type=password value=a><input type=password value=b>", "<button>Next</button>", Unknown),
    ("", "<button type=button>Yes</button>", Unknown),
];

#[tokio::test]
async fn what_pays_or_sends_asks_first() {
    let rig = Rig::start().await;
    let forms: Vec<_> = CASES
        .iter()
        .map(|(around, control, _)| format!("<form method=post>{around}{control}</form>"))
        .collect();
    let script = format!(
        "<div id=case></div><script>const forms = {}; let n = 0;\
        (onkeydown = () => document.getElementById('case').innerHTML = forms[n++] ?? '')()</script>",
        json!(forms)
    );
    rig.open(&script).await;
    let mut wrong = Vec::new();
    for (around, control, effect) in CASES {
        let page = rig.snapshot().await.0;
        let last = page.rsplit('[').next().unwrap().split(']').next().unwrap();
        let judged = rig.plan(&["click", last]).await.unwrap().effect;
        wrong.extend((judged != effect).then(|| format!("{around}{control}: {judged:?}")));
        rig.run(&["press", "Escape"]).await;
    }
    assert!(wrong.is_empty(), "{wrong:#?}");

    let page = rig
        .open(
            "<p>Total <b id=sum>$12.50</b></p><button onclick='sum.innerText = `$99.00`'>Apply</button>\
            <form method=post action=/pay><input aria-label=Street value=Main><input type=hidden value=unseen><button>Pay</button></form>\
            <div style='text-align:center;width:300px'>Or<div style='margin-top:-9px'><button style='width:280px' onclick='fetch(`/pay`)'>Buy</button></div></div>",
        )
        .await;
    let (click, enter) = (
        rig.plan(&["click", &page["Pay"]]).await.unwrap(),
        rig.plan(&["press", "Enter", &page["Street"]]).await.unwrap(),
    );
    let site = rig.web.site("shop.test");
    assert_eq!(
        click.shown,
        json!({ "site": site, "control": "Pay", "total": "Total $12.50", "fields": ["Street: Main"] })
    );
    assert_eq!((enter.effect, &enter.shown["control"]), (Pays, &json!("Enter, for Pay")));
    assert_eq!(rig.plan(&["press", "Space", &page["Pay"]]).await.unwrap().effect, Pays);
    assert_eq!(rig.plan(&["press", "Alt+s", &page["Street"]]).await.unwrap().effect, Unknown);
    let after_fill = rig.browser.plan_click(&page["Pay"]).await.unwrap();
    rig.run(&["type", &page["Street"], "Elsewhere"]).await;
    assert!(after_fill.run.await.unwrap_err().message.contains("has changed"));
    rig.run(&["type", &page["Street"], "Main"]).await;
    assert!(rig.plan(&["double_click", &page["Pay"]]).await.is_err());
    rig.run(&["click", &page["Apply"]]).await;
    for approved in [click, enter] {
        assert!(approved.run.await.unwrap_err().message.contains("has changed"));
    }
    // The middle of this text's element is on the button.
    let around = Snapshot(rig.run(&["find", "or"]).await);
    rig.plan(&["click", &around["Or"]]).await.unwrap().run.await.unwrap();
    assert_eq!(rig.web.count("/pay"), 0);
    rig.plan(&["click", &page["Pay"]]).await.unwrap().run.await.unwrap();
    assert_eq!(rig.web.count("/pay"), 1);
    assert_eq!(rig.plan(&["reload"]).await.unwrap().effect, Unknown);

    rig.web.serve("/form", &[], "<input aria-label=Note>");
    for address in ["http://other.test:PORT/form?notes", "http://other.test:PORT/form#notes"] {
        assert_eq!(rig.plan(&["navigate", address]).await.unwrap().effect, Sends);
    }
    let page = rig.open("<iframe src='http://other.test:PORT/form'></iframe>").await;
    let note = &page["Note"];
    for words in [
        &["type", note, "notes"][..],
        &["fill", &format!("{note}=notes")],
        &["press", "n", note],
        &["upload", note, "note.txt"],
    ] {
        let plan = rig.plan(words).await.unwrap();
        assert!(plan.effect == Sends && plan.title.contains("other.test"), "{words:?}");
    }
}
