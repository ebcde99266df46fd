//! Servers on loopback that play the sites a guest visits.

use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::http::request::Parts;
use axum::response::Response;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;

use super::{RUNTIME, Ran, Roost};

fn on_loopback() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

fn adopt(listener: TcpListener) -> tokio::net::TcpListener {
    listener.set_nonblocking(true).unwrap();
    RUNTIME.block_on(async { listener.try_into().unwrap() })
}

/// Returns the URL.
pub fn serve(router: Router) -> String {
    let (listener, address) = on_loopback();
    serve_on(listener, router);
    format!("http://{address}")
}

pub fn serve_on(listener: TcpListener, router: Router) {
    RUNTIME.spawn(
        axum::serve(adopt(listener), router.layer(axum::extract::DefaultBodyLimit::disable())).into_future(),
    );
}

/// Serves HTTP/2 and HTTP/1.1 over TLS. Returns the URL, and the certificate to trust as PEM.
pub fn serve_tls(router: Router) -> (String, String) {
    let (listener, address) = on_loopback();
    (format!("https://{address}"), serve_tls_on(listener, &["127.0.0.1"], &["h2", "http/1.1"], router))
}

pub fn serve_tls_on(listener: TcpListener, names: &[&str], protocols: &[&str], router: Router) -> String {
    let made =
        rcgen::generate_simple_self_signed(names.iter().map(|name| name.to_string()).collect::<Vec<_>>())
            .unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config =
        rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let mut config = config
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], made.signing_key.into())
        .unwrap();
    config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let listener = adopt(listener);
    RUNTIME.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (acceptor, service) = (acceptor.clone(), TowerToHyperService::new(router.clone()));
            tokio::spawn(async move {
                let stream = TokioIo::new(acceptor.accept(stream).await?);
                auto::Builder::new(TokioExecutor::new()).serve_connection_with_upgrades(stream, service).await
            });
        }
    });
    made.cert.pem()
}

/// A server that speaks first, with `hello`, and then echoes.
pub fn greet_and_echo() -> SocketAddr {
    let (listener, address) = on_loopback();
    greet_and_echo_on(listener);
    address
}

pub fn greet_and_echo_on(listener: TcpListener) {
    let talk = |mut stream: TcpStream| {
        stream.write_all(b"hello\n").and_then(|()| std::io::copy(&mut &stream, &mut &stream))
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| drop(std::thread::spawn(move || talk(stream))))
    });
}

/// Serves a folder. A file named `index.html` stands for its own.
pub fn files(root: PathBuf) -> Router {
    Router::new().fallback(async move |request: Parts| {
        let path = root.join(&request.uri.path()[1..]);
        let (path, kind) = if path.is_dir() {
            (path.join("index.html"), "text/html")
        } else {
            (path, "application/octet-stream")
        };
        std::fs::read(path)
            .map(|bytes| ([("content-type", kind)], bytes))
            .map_err(|_| axum::http::StatusCode::NOT_FOUND)
    })
}

/// The same bytes each time, which do not compress.
pub fn noise(length: usize) -> Vec<u8> {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1));
    std::iter::successors(Some(1), next).map(|state| (state >> 56) as u8).take(length).collect()
}

/// Makes `project.git` under `root`, with one commit of these files, and serves it with git's own server.
pub fn git(root: &Path, files: &[(&str, &str)]) -> Router {
    let work = root.join("work");
    std::fs::create_dir_all(&work).unwrap();
    for (name, text) in files {
        std::fs::write(work.join(name), text).unwrap();
    }
    let script = "git init -qb main && git add . && git -c user.name=test -c user.email=test@roost.invalid commit -qm start \
        && git clone -q --bare . ../project.git";
    Ran::of(Command::new("sh").args(["-c", script]).current_dir(work).spawn().unwrap()).ok();
    let root = root.to_owned();
    Router::new().fallback(async move |request: Parts, body: Bytes| {
        tokio::task::block_in_place(|| git_backend(root, &request, body))
    })
}

fn git_backend(root: PathBuf, request: &Parts, body: Bytes) -> Response {
    let header = |name| request.headers.get(name).map_or("", |value| value.to_str().unwrap());
    let cgi = [
        ("REQUEST_METHOD", request.method.as_str()),
        ("PATH_INFO", &request.uri.path()[request.uri.path().find("/project.git").unwrap_or(0)..]),
        ("QUERY_STRING", request.uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", header("git-protocol")),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "test"),
    ];
    let mut git = Command::new("git");
    let mut git = git
        .arg("http-backend")
        .envs(cgi)
        .env("GIT_PROJECT_ROOT", root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = git.stdin.take().unwrap();
    std::thread::spawn(move || stdin.write_all(&body));
    let output = git.wait_with_output().unwrap().stdout;
    let end = memchr::memmem::find(&output, b"\r\n\r\n").unwrap();
    let headers = str::from_utf8(&output[..end]).unwrap().lines().map(|line| line.split_once(": ").unwrap());
    let response = headers.fold(Response::builder(), |response, (name, value)| match name {
        "Status" => response.status(&value[..3]),
        _ => response.header(name, value),
    });
    response.body(output[end + 4..].to_vec().into()).unwrap()
}

impl Roost {
    /// Serves `router` as `https://HOST`, and allows the computer to reach it.
    pub fn site(&self, computer: &str, host: &str, router: Router) {
        self.ok(&format!("route set {host} {}", serve(router)));
        self.ok(&format!("allow {computer} {host}"));
    }
}
