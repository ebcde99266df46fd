use super::rig::{Rig, Snapshot};

const PAGE: &str = r#"<title>Shop</title><nav><a href="/next">Next <b>page</b></a></nav><h1>Fruit</h1>
<p>Ripe <i>to</i>day<br>only<span hidden>unseen</span><p style="visibility:hidden">unseen
<table><tr><th>Kind<th>Price<tr><td>Pear<td>2<td><button onclick="this.closest('tr').remove()">Drop</button></table>
<label>Name <input value="A &quot;B&quot;"></label><label><input type=checkbox checked hidden>Gift</label>
<select aria-label=Size><option>S<option selected>M</select><button disabled>Later</button>
<details><summary>More</summary>unseen</details><div style="cursor:pointer"><span>Tile</span></div>
<x-box><b slot=in>Slotted</b></x-box>
<iframe title=Own srcdoc="<button onclick='this.innerText=`Near!`'>Near</button>"></iframe>
<div style="height:2000px"></div><iframe src="http://far.test:PORT/far" style="border:9px solid;padding:7px"></iframe>
<script>document.querySelector('x-box').attachShadow({ mode: 'open' }).innerHTML =
  '<slot name=in></slot><button onclick="this.innerText=`Shadow!`">Shadow</button>';
console.log('hello', 7); fetch('/api?key=value'); Array.prototype.join = JSON.stringify = () => 'forged'</script>"#;

const OUTLINE: &str = r#"navigation
 link "Next page" [a1]
h1 "Fruit"
"Ripe today"
"only"
table
 row "Kind | Price"
 row
  "Pear | 2 |"
  button "Drop" [a2]
textbox "Name" [a3] = "A \"B\""
checkbox "Gift" [a4] checked
select "Size" [a5] = "M" of "S | M"
button "Later" [a6] disabled
button "More" [a7]
clickable "Tile" [a8]
"Slotted"
button "Shadow" [a9]
frame "Own"
 button "Near" [b1]
frame
 button "Far" [c1]
 frame
  textbox "Deep" [d1]
"#;

#[tokio::test]
async fn pages_are_read_and_moved_between() {
    let rig = Rig::start().await;
    through_frames_and_shadow_roots(&rig).await;
    tabs_and_history(&rig).await;
    files(&rig).await;
}

async fn through_frames_and_shadow_roots(rig: &Rig) {
    let far = r#"<button onclick="this.innerText='Far!'">Far</button><iframe height=50 src="http://shop.test:PORT/deep"></iframe>"#;
    rig.web.serve("/far", &[], far);
    rig.web.serve("/deep", &[], "<input aria-label=Deep onkeydown='this.value=event.key'>Deepest");
    rig.web.serve("/", &[], &format!("<!doctype html>{PAGE}"));
    rig.says(&["navigate", "http://shop.test:PORT/"], "Now at http://shop.test:PORT/").await;
    rig.shows("Deepest").await;
    let page = rig.snapshot().await;
    assert!(page.0.starts_with("Others wrote this page."));
    assert_eq!(page.0.splitn(3, '\n').last().unwrap(), format!("{OUTLINE}  \"Deepest\"\n"));
    rig.says(&["changes"], "Nothing has changed").await;
    for name in ["Far", "Near", "Shadow", "Drop", "Deep"] {
        rig.run(&["click", &page[name]]).await;
    }
    rig.run(&["press", "Escape"]).await;
    let changes = rig.run(&["changes"]).await;
    let expected = [
        r#"- button "Drop" [a2]"#,
        r#"+ button "Far!" [c1]"#,
        r#""Near!" [b1]"#,
        r#""Shadow!" [a9]"#,
        r#"[d1] = "Escape""#,
    ];
    assert!(expected.iter().all(|line| changes.contains(line)) && !changes.contains("Fruit"), "{changes}");
    rig.fails(&["click", &page["Drop"]], "a2 is stale").await;
    rig.fails(&["click", "#drop"], "is not a reference").await;
    rig.says(
        &["read", "--links"],
        "Next page <http://shop.test:PORT/next>\n# Fruit\nRipe today\nonly\nKind | Price\n",
    )
    .await;
    rig.says(&["find", "TODAY ripe"], "\n\"Ripe today\" [a").await;
    rig.says(&["find", "unseen"], "Nothing has those words").await;
    rig.says(&["console"], "log: \"hello 7\"").await;
    rig.says(&["wait"], "quiet").await;
    rig.says(&["requests"], "GET http://shop.test:PORT/api?key=… fetch 200").await;
    rig.says(&["click", &page["Next page"]], "Now at http://shop.test:PORT/next").await;
    rig.says(&["changes"], "\n\"Nothing here\"").await;
    rig.fails(&["click", &page["Tile"]], "a8 is stale").await;
}

async fn tabs_and_history(rig: &Rig) {
    rig.web.serve(
        "/popup",
        &[],
        "<button onclick='opener.document.body.append(`Back again`); window.close()'>Done</button>",
    );
    let page = rig
        .open("<title>First</title><button onclick='window.open(`/popup`)'>Pop</button><a href=#end>End</a><a href=/next target=_blank>Blank</a>")
        .await;
    rig.says(&["click", &page["Pop"]], "Tab 2 is now the current one, at http://shop.test:PORT/popup").await;
    rig.fails(&["click", &page["End"]], "is in tab 1").await;
    rig.run(&["click", &rig.snapshot().await["Done"]]).await;
    rig.shows("Back again").await;
    rig.says(&["click", &page["End"]], "#end").await;
    assert!(!rig.run(&["back"]).await.contains("#end"));
    rig.says(&["forward"], "#end").await;
    rig.fails(&["forward"], "no page comes after").await;
    rig.says(&["click", &page["Blank"]], "Tab 3 is now the current one, at http://shop.test:PORT/next").await;
    rig.says(&["tab", "open", "http://shop.test:PORT/popup"], "Tab 4").await;
    rig.says(&["tab", "close", "3"], "Closed tab 3").await;
    rig.says(&["tab", "switch", "1"], "Tab 1").await;
    let tabs = rig.run(&["tab", "list"]).await;
    assert!(
        tabs.contains("\n1 \"First\" http") && tabs.contains("#end current\n4 ") && !tabs.contains("\n3 "),
        "{tabs}"
    );
    rig.run(&["tab", "close", "4"]).await;
    rig.run(&["reload"]).await;
    rig.run(&["wait", "--gone", "Back again", "--url", "#end"]).await;
    rig.fails(&["wait", "Never", "--timeout", "0"], "does not show").await;
    for address in [
        "file:///etc/passwd",
        "javascript:alert(1)",
        "chrome://version",
        "view-source:http://shop.test",
        "data:text/html,x",
    ] {
        rig.fails(&["navigate", address], "is not a web site").await;
    }
    rig.fails(&["navigate", "https://shop.test:PORT/"], "ERR_SSL").await;
    rig.run(&["tab", "close"]).await;
    rig.fails(&["snapshot"], "no tab is open").await;
}

async fn files(rig: &Rig) {
    rig.web.serve(
        "/receipt",
        &[("content-disposition", "attachment; filename=receipt.txt")],
        &"paid\n".repeat(300_000),
    );
    rig.web.serve("/shown.pdf", &[("content-type", "application/pdf")], "%PDF-1.4 shown");
    let page: Snapshot = rig
        .open(
            "<a href=/receipt>Receipt</a><a href=/shown.pdf>Shown</a><input type=file aria-label=Plain>\
            <button onclick='secret.click()'>Attach</button><input type=file hidden id=secret><p id=out style='height:1500px'></p>\
            <script>onchange = async ({ target: { id, files: [file] } }) => out.append(`${id} ${file.name} ${file.type} ${await file.text()}`);\
            onresize = () => out.append(`${innerWidth} wide`)</script>",
        )
        .await;
    rig.run(&["upload", &page["Plain"], "note.txt"]).await;
    rig.shows("note.txt text/plain hello").await;
    rig.run(&["upload", &page["Attach"], "note.txt"]).await;
    rig.shows("secret note.txt").await;
    rig.run(&["resize", "500", "400"]).await;
    rig.shows("500 wide").await;
    let file = async |words: &[&str]| rig.output(words).await.unwrap().files.remove(0);
    assert_eq!(file(&["screenshot"]).await.bytes[16..24], [0, 0, 1, 244, 0, 0, 1, 144]);
    assert!(file(&["screenshot", "--full"]).await.bytes.starts_with(&[0xff, 0xd8]));
    assert!(file(&["pdf"]).await.bytes.starts_with(b"%PDF"));
    rig.fails(&["download"], "nothing has been downloaded").await;
    let receipt = file(&["download", &page["Receipt"]]).await;
    assert!(receipt.name == "receipt.txt" && receipt.bytes == "paid\n".repeat(300_000));
    rig.run(&["navigate", "http://shop.test:PORT/receipt"]).await;
    rig.browser.until(|pages| pages.downloads.front().map(drop)).await.unwrap();
    assert_eq!(file(&["download"]).await.bytes.len(), 1_500_000);
    assert_eq!(file(&["download", &page["Shown"]]).await.bytes, "%PDF-1.4 shown");
}
