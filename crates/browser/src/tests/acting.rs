use roost_tools::Effect;
use roost_wire::Kind;

use super::rig::Rig;

#[tokio::test]
async fn actions_wait_for_the_page_and_outlast_it() {
    let mut rig = Rig::start().await;
    forms(&rig).await;
    pointing(&rig).await;
    dialogs(&rig).await;

    let page = rig.open("<button onclick='for (;;);'>Hang</button>").await;
    rig.fails(&["click", &page["Hang"], "--timeout", "0"], "does not answer").await;
    rig.says(&["snapshot"], "Hang").await;

    let session = rig.browser.0.pages.borrow().tab().unwrap().session().to_owned();
    rig.browser.0.devtools.tell(&session, "Page.crash", serde_json::json!({}));
    rig.browser.until(|pages| pages.tab().unwrap().is_crashed.then_some(())).await.unwrap();
    rig.fails(&["snapshot"], "has crashed").await;
    rig.run(&["reload"]).await;
    rig.says(&["snapshot"], "Hang").await;

    let waiting = tokio::spawn(rig.plan(&["wait", "Never", "--timeout", "300"]).await.unwrap().run);
    tokio::task::yield_now().await;
    rig.chromium.kill().unwrap();
    assert_eq!(waiting.await.unwrap().unwrap_err().kind, Kind::Disconnected);
    rig.browser.closed().await;
    rig.fails(&["snapshot"], "the browser has ended").await;
}

async fn forms(rig: &Rig) {
    let page = rig
        .open(
            "<form action=/found role=search><input name=q aria-label=Words value=old><input name=k aria-label=Keys onkeyup='n.value++'>\
            <input type=hidden name=n id=n value=0><input type=date name=d aria-label=Day><input aria-label=Short maxlength=2>\
            <label><input type=checkbox name=c style='opacity:0;position:absolute;width:0'>Gift</label>\
            <input type=checkbox name=e aria-label=Fast checked><input type=checkbox name=f aria-label=Wrap>\
            <select name=s multiple aria-label=Sizes><option>S<option value=m>Medium<option>L</select><button>Go</button></form>\
            <div><div><div><div><div><div><div contenteditable aria-label=Rich>old</div></div></div></div></div></div></div>",
        )
        .await;
    rig.run(&["type", &page["Keys"], "a1é", "--slowly"]).await;
    rig.run(&["press", "Backspace"]).await;
    let pair = |name, value| format!("{}={value}", &page[name]);
    rig.run(&["fill", &pair("Words", "x=' \"y"), &pair("Day", "2030-12-31"), &pair("Wrap", "true")]).await;
    rig.run(&["check", &page["Gift"]]).await;
    rig.run(&["check", &page["Gift"]]).await;
    rig.run(&["uncheck", &page["Fast"]]).await;
    rig.run(&["select", &page["Sizes"], "medium", "L"]).await;
    rig.run(&["type", &page["Rich"], "new"]).await;
    rig.says(&["snapshot", &page["Rich"]], "= \"new\"").await;
    rig.fails(&["type", &page["Day"], "31.12.2030"], "2030-12-31").await;
    rig.fails(&["type", &page["Short"], "abc"], "at most 2").await;
    rig.fails(&["type", &page["Go"], "abc"], "is not a field").await;
    rig.fails(&["select", &page["Sizes"], "XL", "--timeout", "0"], "S | Medium | L").await;
    rig.fails(&["press", "Hyper+x"], "is not a key").await;
    rig.says(
        &["press", "Enter", &page["Words"]],
        "/found?q=x%3D%27+%22y&k=a1&n=4&d=2030-12-31&c=on&f=on&s=m&s=L",
    )
    .await;
}

async fn pointing(rig: &Rig) {
    let page = rig
        .open(
            "<style>#menu b { display: none } #menu:hover b { display: block } @keyframes slide { to { margin-left: 600px } }</style>\
            <script>const say = (text) => out.append(`${text}. `)</script><p id=out style='height:60px'></p>\
            <button id=late disabled onclick='say(`late ${cover.hidden}`)'>Late</button>\
            <button onclick='setTimeout(() => late.disabled = false, 100); setTimeout(() => cover.hidden = true, 300); cover.hidden = false'>Start</button>\
            <div id=cover hidden style='position:fixed;inset:0'>Cover</div><button onclick='cover.hidden = false'>Block</button>\
            <button ondblclick='say(`twice`)' oncontextmenu='say(`right`); return false'>Twice</button>\
            <button onmousemove='trap.hidden = false; setTimeout(() => trap.hidden = true, 200); this.onmousemove = null' onclick='say(`meant`)'>Meant</button>\
            <button id=trap hidden style='position:fixed;inset:0;width:100%' onclick='say(`trapped`)'>Trap</button>\
            <div draggable=true ondragstart='event.dataTransfer.setData(`text`, `cargo`)'>Cargo</div>\
            <div ondragover='return false' ondrop='say(event.dataTransfer.getData(`text`)); return false' onmouseup='say(`let go`)'>Dock</div>\
            <button>Knob</button><a id=menu href=/>Menu<b>Opened</b></a>\
            <div style='height:50px;overflow:auto'><button style='height:250px'>Tall</button></div><div style='height:3000px'></div>",
        )
        .await;
    rig.fails(&["click", &page["Late"], "--timeout", "0"], "is disabled").await;
    rig.run(&["click", &page["Start"]]).await;
    rig.run(&["click", &page["Late"]]).await;
    rig.run(&["double_click", &page["Twice"]]).await;
    rig.run(&["click", &page["Twice"], "--right"]).await;
    rig.run(&["click", &page["Meant"]]).await;
    let dock = super::rig::Snapshot(rig.run(&["find", "dock"]).await);
    rig.run(&["drag", &page["Cargo"], &dock["Dock"]]).await;
    rig.run(&["drag", &page["Knob"], &dock["Dock"]]).await;
    rig.says(&["read"], "late true. twice. right. meant. cargo. let go.").await;
    rig.run(&["hover", &page["Menu"]]).await;
    rig.shows("Opened").await;
    rig.says(&["scroll", &page["Tall"], "--down", "2"], "to 100 of 200").await;
    rig.says(&["scroll"], "to 720 of").await;
    rig.run(&["click", &page["Block"]]).await;
    rig.fails(&["click", &page["Twice"], "--timeout", "0"], "is covered by <div> \"Cover\"").await;
}

async fn dialogs(rig: &Rig) {
    let page = rig
        .open(
            "<button onclick='alert(`Hello`)'>Greet</button><button onclick='document.body.append(`Named ${prompt(`Name?`)}`)'>Ask</button>\
            <button onclick='if (confirm(`Sure?`)) location = `/gone`'>Delete it</button><script>onbeforeunload = () => true</script>",
        )
        .await;
    rig.says(&["click", &page["Greet"]], "a dialog, alert \"Hello\"").await;
    rig.fails(&["snapshot"], "shows a dialog").await;
    rig.run(&["dialog", "accept"]).await;
    rig.fails(&["dialog", "accept"], "no dialog").await;
    rig.run(&["click", &page["Ask"]]).await;
    let answer = rig.plan(&["dialog", "accept", "Blue"]).await.unwrap();
    assert_eq!(answer.effect, Effect::Unknown);
    answer.run.await.unwrap();
    rig.shows("Named Blue").await;
    rig.plan(&["click", &page["Delete it"]]).await.unwrap().run.await.unwrap();
    // The approval of the click covers the page's own question.
    rig.says(&["dialog", "accept"], "/gone").await;
}
