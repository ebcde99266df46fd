//! A client that sends what a browser would, and can be made to send what one would not.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use url::Url;

use crate::support::{RUNTIME, Roost};

pub type Socket = WebSocketStream<reqwest::Upgraded>;

struct AllHere;

impl Resolve for AllHere {
    fn resolve(&self, _: Name) -> Resolving {
        Box::pin(async { Ok(Box::new([SocketAddr::from(([127, 0, 0, 1], 0))].into_iter()) as Addrs) })
    }
}

pub struct Browser {
    pub http: reqwest::Client,
    /// The app's, once it is paired.
    pub origin: String,
    /// By host and name. As in a browser, ports share them.
    pub cookies: Mutex<BTreeMap<(String, String), String>>,
}

#[derive(Debug)]
pub struct Page {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Page {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.status < 300, "{self:#?}");
        serde_json::from_str(&self.text).unwrap()
    }

    pub fn header(&self, name: &str) -> String {
        let values: Vec<_> = self.headers.get_all(name).iter().map(|value| value.to_str().unwrap()).collect();
        values.join("\n")
    }

    #[track_caller]
    pub fn is_refused(&self, status: u16, saying: &str) {
        assert!(self.status == status && self.text.contains(saying), "{status} {saying}: {self:#?}");
    }
}

pub fn origin_of(url: &str) -> String {
    Url::parse(url).unwrap().origin().ascii_serialization()
}

impl Browser {
    /// It trusts only `authority`, which is PEM.
    pub fn new(origin: &str, authority: Option<&str>) -> Self {
        let trusted = authority.map(|pem| reqwest::Certificate::from_pem(pem.as_bytes()).unwrap());
        let http =
            reqwest::Client::builder().no_proxy().dns_resolver(Arc::new(AllHere)).tls_certs_only(trusted);
        let http = http.redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { http, origin: origin_of(origin), cookies: Mutex::default() }
    }

    pub fn paired(roost: &Roost, name: &str, authority: Option<&str>) -> Self {
        let link = roost.json("pair")["url"].as_str().unwrap().to_owned();
        let browser = Self::new(&link, authority);
        browser.pair(link.split_once("/#/pair/").unwrap().1, name).json();
        browser
    }

    pub fn pair(&self, code: &str, name: &str) -> Page {
        self.api("POST", "pair", json!({ "code": code, "name": name }))
    }

    /// With cookies, and no word of which page asks.
    pub fn bare(&self, method: &str, url: &str) -> RequestBuilder {
        let (host, all) = (Url::parse(url).unwrap().host_str().unwrap().to_owned(), self.cookies.lock());
        let own =
            all.iter().filter(|((of, _), _)| *of == host).map(|((_, name), value)| format!("{name}={value}"));
        self.http.request(method.parse().unwrap(), url).header("cookie", own.collect::<Vec<_>>().join("; "))
    }

    /// From a page of the same origin.
    pub fn request(&self, method: &str, url: &str) -> RequestBuilder {
        self.bare(method, url).header("origin", origin_of(url)).header("sec-fetch-site", "same-origin")
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}/v1/{path}", self.origin)
    }

    pub fn api(&self, method: &str, path: &str, body: Value) -> Page {
        self.send(self.request(method, &self.url(path)).json(&body))
    }

    pub fn get(&self, url: &str) -> Page {
        self.send(self.request("GET", url))
    }

    pub fn start(&self, request: RequestBuilder) -> Response {
        let response = RUNTIME.block_on(async { request.send().await }).unwrap();
        for set in response.headers().get_all("set-cookie") {
            let (name, value) = set.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies
                .lock()
                .insert((response.url().host_str().unwrap().into(), name.into()), value.into());
        }
        response
    }

    pub fn send(&self, request: RequestBuilder) -> Page {
        let response = self.start(request);
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Page { status, headers, text: RUNTIME.block_on(response.text()).unwrap() }
    }

    /// A WebSocket opened by a page of `origin`, or the status that refused it.
    pub fn socket(&self, url: &str, origin: &str) -> Result<Socket, u16> {
        let request = self.bare("GET", url).header("origin", origin).header("connection", "upgrade");
        let request = request.header("upgrade", "websocket").header("sec-websocket-version", "13");
        let response = self.start(request.header("sec-websocket-key", generate_key()));
        if response.status() != 101 {
            return Err(response.status().as_u16());
        }
        RUNTIME.block_on(async {
            Ok(Socket::from_raw_socket(response.upgrade().await.unwrap(), Role::Client, None).await)
        })
    }

    pub fn preview_link(&self, computer: &str, port: u16) -> String {
        let made =
            self.api("POST", &format!("computers/{computer}/previews"), json!({ "port": port })).json();
        made["url"].as_str().unwrap().to_owned()
    }

    /// Returns the preview's origin.
    pub fn open_preview(&self, computer: &str, port: u16) -> String {
        let link = self.preview_link(computer, port);
        let entered = self.send(self.bare("GET", &link));
        assert_eq!(
            (entered.status, entered.header("location")),
            (303, origin_of(&link) + "/"),
            "{entered:?}"
        );
        origin_of(&link)
    }
}

/// Waits for it, but not for ever.
pub fn soon<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(std::time::Duration::from_secs(120), work).await }).unwrap()
}
