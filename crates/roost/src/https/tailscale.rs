//! This machine's name, address and certificate on its tailnet.
//!
//! roost listens there itself. `tailscale serve` would need root for each preview's port.

use std::net::IpAddr;
use std::process::Stdio;
use std::time::Duration;

use roost_wire::{Context, Error, Result};
use serde::Deserialize;

/// A first certificate takes a while.
const DEADLINE: Duration = Duration::from_secs(180);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Status {
    backend_state: String,
    #[serde(rename = "TailscaleIPs")]
    addresses: Option<Vec<IpAddr>>,
    cert_domains: Option<Vec<String>>,
}

pub async fn name_and_address() -> Result<(String, IpAddr)> {
    let status: Status =
        serde_json::from_str(&run(&["status", "--json"]).await?).context("Tailscale's status")?;
    let address = status.addresses.into_iter().flatten().min_by_key(IpAddr::is_ipv6);
    let address = address.filter(|_| status.backend_state == "Running").ok_or_else(|| {
        Error::conflict(format_args!("Tailscale is not connected, but {}", status.backend_state))
            .hint("run `sudo tailscale up`")
    })?;
    let name = status.cert_domains.into_iter().flatten().next().ok_or_else(|| {
        Error::conflict("this tailnet gives no certificates")
            .hint("turn on MagicDNS and HTTPS Certificates on the DNS page of Tailscale's admin console")
    })?;
    Ok((name, address))
}

/// Tailscale keeps it, and renews it when asked near its end.
pub async fn certificate(name: &str) -> Result<String> {
    run(&["cert", "--cert-file", "-", "--key-file", "-", name]).await
}

async fn run(args: &[&str]) -> Result<String> {
    let what = format!("`tailscale {}` failed", args[0]);
    let mut command = tokio::process::Command::new("tailscale");
    let running = command.args(args).stdin(Stdio::null()).kill_on_drop(true).output();
    let ran = tokio::time::timeout(DEADLINE, running).await.context(&what)?;
    let ran = ran.context(&what).hint("install Tailscale, from https://tailscale.com/download")?;
    if !ran.status.success() {
        return Err(Error::failed(String::from_utf8_lossy(&ran.stderr).trim())).context(what);
    }
    Ok(String::from_utf8(ran.stdout)?)
}
