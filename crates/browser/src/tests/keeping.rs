use super::rig::{Rig, Web};
use crate::{Proxy, Settings, State, Viewport};

const WRITE: &str = "<body><script>localStorage.note = `kept at ${location.hostname} \\ud800`; const opening = indexedDB.open('base', 3);\
    opening.onupgradeneeded = () => { const store = opening.result.createObjectStore('things', { keyPath: 'id' });\
    store.createIndex('when', 'when'); store.put({ id: 1, when: new Date(5), all: new Map([[1n, [new Uint8Array([7]), new Blob(['b'])]]]) });\
    opening.result.createObjectStore('loose').put(NaN, ['key']) };\
    opening.onsuccess = () => document.body.append('Written')</script>";
const READ: &str = "<body><script>const say = (...all) => document.body.append(all.join(' ') + ' ');\
    say(localStorage.note?.slice(0, -2) ?? 'no note'); const opening = indexedDB.open('base');\
    opening.onsuccess = ({ target: { result: base } }) => base.version == 1 ? say('no base') :\
    base.transaction('things').objectStore('things').index('when').get(new Date(5)).onsuccess = async ({ target: { result } }) =>\
    say(base.version, result.all.get(1n)[0][0], await result.all.get(1n)[1].text())</script>";

#[tokio::test]
async fn the_next_browser_gets_only_its_sites() {
    let web = Web::start().await;
    let sites = ["shop.test", "bank.test", "idle.test"].map(|host| web.site(host));
    web.serve(
        "/write",
        &[("set-cookie", "login=yes; HttpOnly"), ("set-cookie", "taste=pear; Max-Age=9999")],
        WRITE,
    );
    web.serve("/read", &[], READ);
    let first = Rig::beside(web.clone()).await;
    for site in &sites {
        first.run(&["navigate", &format!("{site}/write")]).await;
        first.shows("Written").await;
    }
    let early = first.browser.export(&sites[..1]).await.unwrap();
    // A dialog stops its page, and must not keep that page's storage from being saved.
    first.web.serve("/ask", &[], "<script>alert(1); for (;;);</script>");
    first.says(&["navigate", "http://idle.test:PORT/ask"], "dialog").await;
    let saved = State::from_bytes(&first.browser.finish(&sites).await.unwrap().to_bytes()).unwrap();
    assert!(early == saved.only(&sites[..1]) && saved.sites().len() == 3 && saved.origins.len() == 3);
    drop(first);

    let (second, carried) = (Rig::beside(web.clone()).await, [sites[0].clone(), sites[2].clone()]);
    let proxy = Proxy {
        server: web.with_port("http://proxy.test:PORT"),
        username: Some("proxy".into()),
        password: Some("open".into()),
    };
    let settings = Settings {
        locale: Some("de-DE".into()),
        zone: Some("Asia/Tokyo".into()),
        viewport: Some(Viewport { width: 640, height: 480 }),
        proxy: Some(proxy),
        user_agent: None,
    };
    web.seen.lock().clear();
    second.browser.configure(&settings).await.unwrap();
    second.browser.import(saved.only(&carried)).await.unwrap();
    assert_eq!(web.count(".test"), 0);
    second.run(&["navigate", "http://shop.test:PORT/read"]).await;
    second.shows("kept at shop.test 3 7 b").await;
    assert!(
        web.count(&web.with_port("http://shop.test:PORT/read login=yes"))
            + web.count("/read taste=pear; login=yes")
            > 0
    );
    second.run(&["navigate", "http://bank.test:PORT/read"]).await;
    second.shows("no note no base").await;
    assert!(web.seen.lock().iter().all(|line| !line.contains("bank.test") || !line.contains("login")));
    let about = "<script>document.write([navigator.language, (1234.5).toLocaleString(), new Date(0).getHours(), innerWidth, /Headless/.test(navigator.userAgent)].join(' '))</script>";
    assert!(second.open(about).await.0.contains("de-DE 1.234,5 9 640 false"));
    // One site has been through the browser, and the other has not been visited.
    let again = second.browser.export(&carried).await.unwrap();
    assert!(again.origins == saved.only(&carried).origins && again.cookies.len() == 4);
    assert_eq!(web.count("roost-storage"), 0);

    second.browser.forget(&sites[..1]).await.unwrap();
    assert_eq!(second.browser.status().url, "about:blank");
    let mut merged = saved.clone();
    merged.replace(&sites[..1], second.browser.export(&carried).await.unwrap());
    assert!(merged == saved.only(&sites[1..]));
    second.run(&["navigate", "http://shop.test:PORT/read"]).await;
    second.shows("no note no base").await;
}
