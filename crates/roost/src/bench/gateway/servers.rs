//! The upstream and the peers, on loopback, set up as their docs advise for speed.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use roost_api::computer::GIB;
use roost_wire::{Error, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};

use super::HOST;
use crate::bench::is_installed;

pub struct Servers {
    pub upstream: u16,
    pub nginx: u16,
    pub mitmproxy: Option<u16>,
    /// What the upstream's certificate is signed by, as PEM.
    pub authority: String,
    /// The upstream passes requests for `/events` on to this.
    pub events: TcpListener,
    _running: Vec<Child>,
}

pub fn check_installed() -> Result<()> {
    match ["nginx", "h2load"].into_iter().find(|program| !is_installed(program)) {
        Some(missing) => Err(Error::not_found(format_args!("the gateway's benchmarks need {missing}"))
            .hint("run `scripts/setup nginx nghttp2-client`")),
        None => Ok(()),
    }
}

/// It ends with this process, and so do its children.
fn tied(program: &str) -> Command {
    let mut command = Command::new("setpriv");
    command
        .args(["--pdeathsig", "KILL", "unshare", "--pid", "--kill-child", program])
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

async fn listening(port: u16, child: &mut Child) -> Result<()> {
    while TcpStream::connect(("127.0.0.1", port)).await.is_err() {
        if let Some(status) = child.try_wait()? {
            return Err(Error::failed(format_args!("a peer did not start, with {status}")));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

impl Servers {
    pub async fn start(folder: &Path, with_mitmproxy: bool) -> Result<Self> {
        fs::create_dir_all(folder)?;
        File::create(folder.join("large"))?.set_len(GIB)?;
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let authority = rcgen::CertificateParams::new(["127.0.0.1".to_owned(), HOST.to_owned()])?
            .self_signed(&key)?
            .pem();
        fs::write(folder.join("certificate.pem"), &authority)?;
        fs::write(folder.join("key.pem"), key.serialize_pem())?;
        let free = || std::net::TcpListener::bind("127.0.0.1:0")?.local_addr().map(|address| address.port());
        let (events, upstream, nginx) = (TcpListener::bind("127.0.0.1:0").await?, free()?, free()?);

        let serving = format!(
            "server {{
                listen 127.0.0.1:{upstream} ssl http2 backlog=4096;
                location /small {{ return 200 '{}'; }}
                location /large {{ root .; output_buffers 2 256k; }}
                location /events {{ proxy_pass http://{}; proxy_http_version 1.1; proxy_buffering off; }}
            }}",
            "x".repeat(256),
            events.local_addr()?
        );
        let proxying = format!(
            "upstream kept {{ server 127.0.0.1:{upstream}; keepalive 64; keepalive_requests 100000000; }}
            server {{
                listen 127.0.0.1:{nginx} ssl http2;
                location / {{
                    proxy_pass https://kept; proxy_http_version 1.1; proxy_set_header Connection '';
                    proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_name {HOST};
                    proxy_ssl_trusted_certificate certificate.pem;
                    proxy_max_temp_file_size 0; proxy_buffer_size 64k; proxy_buffers 8 64k;
                }}
            }}"
        );
        let mut running = Vec::new();
        for (name, workers, port, servers) in
            [("upstream", "1", upstream, serving), ("proxy", "auto", nginx, proxying)]
        {
            let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
                .map(|kind| format!("{kind}_temp_path temporary;"));
            let config = format!(
                "daemon off; user root; error_log stderr crit; pid {name}.pid; worker_processes {workers};
                events {{ worker_connections 8192; }}
                http {{
                    access_log off; keepalive_requests 100000000; {}
                    ssl_certificate certificate.pem; ssl_certificate_key key.pem;
                    ssl_protocols TLSv1.3; ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
                    {servers}
                }}",
                temporary.concat()
            );
            fs::write(folder.join(name), config)?;
            let mut child = tied("nginx").args(["-e", "stderr", "-c", name, "-p"]).arg(folder).spawn()?;
            listening(port, &mut child).await?;
            running.push(child);
        }

        let mitmproxy = (with_mitmproxy && is_installed("mitmdump")).then(free).transpose()?;
        if let Some(port) = mitmproxy {
            let mode = format!("--mode=reverse:https://127.0.0.1:{upstream}@127.0.0.1:{port}");
            let settings = [
                "--set=confdir=.",
                "--set=ssl_verify_upstream_trusted_ca=certificate.pem",
                "--set=stream_large_bodies=1m",
            ];
            let mut child =
                tied("mitmdump").args(["--quiet", &mode]).args(settings).current_dir(folder).spawn()?;
            listening(port, &mut child).await?;
            running.push(child);
        }
        Ok(Self { upstream, nginx, mitmproxy, authority, events, _running: running })
    }
}
