use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use async_trait::async_trait;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse};
use command_fds::{CommandFdExt, FdMapping};
use parking_lot::Mutex;
use roost_tools::{Call, Line, Namespace, Output, Plan, Registry, Role};
use roost_vault::Site;
use roost_wire::{Error, Result};
use tokio::net::{TcpListener, UnixStream};
use url::Url;

use crate::{Browser, Lease, Leases};

type Page = (Vec<(&'static str, String)>, Vec<u8>);

/// It answers for every host.
#[derive(Clone, Default)]
pub struct Web {
    pub port: u16,
    pages: Arc<Mutex<HashMap<String, Page>>>,
    /// Each request as its method, host, path, cookies and body.
    pub seen: Arc<Mutex<Vec<String>>>,
}

pub struct Rig {
    pub browser: Browser,
    pub web: Web,
    pub chromium: Child,
    registry: Registry,
    _folder: tempfile::TempDir,
}

/// It has every site but `other.test`.
#[derive(Clone)]
struct Granted(Browser);

#[async_trait]
impl Leases for Granted {
    async fn resolve(&self, _: &Call, _: Option<&str>) -> Result<Arc<dyn Lease>> {
        Ok(Arc::new(self.clone()))
    }
}

impl Lease for Granted {
    fn browser(&self) -> &Browser {
        &self.0
    }

    fn is_granted(&self, url: &Url) -> bool {
        url.host_str() != Some("other.test")
    }

    fn is_vouched(&self, url: &Url) -> bool {
        url.query().is_none()
    }
}

impl Web {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let web = Self { port: listener.local_addr().unwrap().port(), ..Self::default() };
        let serving = web.clone();
        let answer = async move |request: Request| {
            let (head, body) = request.into_parts();
            let header = |name| head.headers.get(name).map_or("", |value| value.to_str().unwrap()).to_owned();
            let body = axum::body::to_bytes(body, 1 << 20).await.unwrap();
            let (host, cookies, body) = (header("host"), header("cookie"), String::from_utf8_lossy(&body));
            serving.seen.lock().push(format!("{} {host} {} {cookies} {body}", head.method, head.uri));
            // A whole address is a request to a proxy, whose login is proxy:open.
            if head.uri.host().is_some() && header("proxy-authorization") != "Basic cHJveHk6b3Blbg==" {
                return (StatusCode::PROXY_AUTHENTICATION_REQUIRED, [("proxy-authenticate", "Basic")])
                    .into_response();
            }
            let found = serving.pages.lock().get(head.uri.path()).cloned();
            let (headers, body) = found.unwrap_or((Vec::new(), "<p>Nothing here".into()));
            let mut response = (AppendHeaders(headers), body).into_response();
            let kind = response.headers().get_all("content-type").iter().nth(1).cloned();
            response
                .headers_mut()
                .insert("content-type", kind.unwrap_or("text/html; charset=utf-8".parse().unwrap()));
            response
        };
        tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(answer)).await });
        web
    }

    /// `:PORT` in it stands for this server's.
    pub fn serve(&self, path: &str, headers: &[(&'static str, &str)], body: &str) {
        let headers = headers.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        self.pages.lock().insert(path.into(), (headers, self.with_port(body).into()));
    }

    pub fn with_port(&self, text: &str) -> String {
        text.replace(":PORT", &format!(":{}", self.port))
    }

    pub fn site(&self, host: &str) -> Site {
        format!("http://{host}:{}", self.port).parse().unwrap()
    }

    pub fn count(&self, part: &str) -> usize {
        self.seen.lock().iter().filter(|line| line.contains(part)).count()
    }
}

impl Rig {
    pub async fn start() -> Self {
        Self::beside(Web::start().await).await
    }

    pub async fn beside(web: Web) -> Self {
        let (folder, (ours, theirs)) =
            (tempfile::tempdir().unwrap(), std::os::unix::net::UnixStream::pair().unwrap());
        let mapping =
            |child_fd| FdMapping { parent_fd: OwnedFd::from(theirs.try_clone().unwrap()), child_fd };
        let chromium = Command::new("/usr/lib/chromium/chromium")
            .args(crate::flags())
            .args(["--no-sandbox", "--no-proxy-server", "--host-resolver-rules=MAP * 127.0.0.1"])
            .arg(format!("--user-data-dir={}", folder.path().display()))
            .envs(["HOME", "TMPDIR"].map(|name| (name, folder.path())))
            .fd_mappings(vec![mapping(3), mapping(4)])
            .unwrap()
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        drop(theirs);
        ours.set_nonblocking(true).unwrap();
        let (answers, commands) = UnixStream::from_std(ours).unwrap().into_split();
        let browser = Browser::connect(answers, commands).await.unwrap();
        let actions = crate::actions(Arc::new(Granted(browser.clone())));
        let registry = Registry::new([Namespace::new("browser", "", actions)]);
        Self { browser, web, chromium, registry, _folder: folder }
    }

    pub async fn plan(&self, words: &[&str]) -> Result<Plan> {
        let words: Vec<_> = ["browser"].iter().chain(words).map(|word| self.web.with_port(word)).collect();
        let (command, rest) = self.registry.find(&words)?;
        let files =
            [roost_wire::tools::File { path: "note.txt".into(), base64: "aGVsbG8=".into(), replaces: false }];
        let arguments = Line::parse(command.action, rest, &files)?.arguments;
        let call =
            Call { id: String::new(), role: Role::Task, agent: None, computer: None, zone: chrono_tz::UTC };
        command.action.plan(call, arguments.into()).await
    }

    /// Of a step that must need no approval.
    pub async fn output(&self, words: &[&str]) -> Result<Output> {
        let plan = self.plan(words).await?;
        assert!(!plan.effect.needs_consent(), "{words:?} asks: {} {}", plan.title, plan.shown);
        plan.run.await
    }

    pub async fn run(&self, words: &[&str]) -> String {
        self.output(words).await.unwrap_or_else(|error| panic!("{words:?}: {error}")).printed()
    }

    pub async fn says(&self, words: &[&str], part: &str) {
        let printed = self.run(words).await;
        assert!(printed.contains(&self.web.with_port(part)), "{words:?} lacks {part:?}:\n{printed}");
    }

    pub async fn fails(&self, words: &[&str], part: &str) -> Error {
        let error = self.output(words).await.map(|output| output.printed()).expect_err(&words.join(" "));
        assert!(error.message.contains(part), "{words:?}: {error}");
        error
    }

    /// Returns its snapshot.
    pub async fn open(&self, html: &str) -> Snapshot {
        let path = format!("/page{}", self.web.pages.lock().len());
        self.web.serve(&path, &[], &format!("<!doctype html>{html}"));
        self.run(&["navigate", &format!("http://shop.test:PORT{path}")]).await;
        self.snapshot().await
    }

    pub async fn snapshot(&self) -> Snapshot {
        Snapshot(self.run(&["snapshot"]).await)
    }

    pub async fn shows(&self, text: &str) {
        if let Err(error) = self.output(&["wait", text]).await {
            panic!("{error}:\n{}", self.run(&["read"]).await);
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let _ = Command::new("kill").args(["-KILL", "--", &format!("-{}", self.chromium.id())]).output();
        let _ = self.chromium.wait();
        let _ = std::fs::remove_dir_all(self.browser.download_folder());
    }
}

pub struct Snapshot(pub String);

/// The reference of what has this name.
impl std::ops::Index<&str> for Snapshot {
    type Output = str;

    fn index(&self, name: &str) -> &str {
        let (_, rest) =
            self.0.split_once(&format!("\"{name}\" [")).unwrap_or_else(|| panic!("no {name}:\n{}", self.0));
        rest.split(']').next().unwrap()
    }
}
