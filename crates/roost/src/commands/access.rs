//! `roost pair`, `device`, `key` and `preview`.

use std::io::IsTerminal;
use std::num::NonZeroU16;
use std::time::{Duration, UNIX_EPOCH};

use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use reqwest::Method;
use roost_api::access::{self, MadeKey, NewKey, NewPreview, Pairing, Preview, Scope};
use roost_wire::Result;

use crate::client::Client;
use crate::output::{Output, inert, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a one-use link and its QR code for a phone
    Pair,
    /// List or revoke paired devices
    #[command(subcommand)]
    Device(Device),
    /// Make, list or revoke API keys
    #[command(subcommand)]
    Key(Key),
    /// Print a one-use link to a web server in a computer
    Preview {
        name: String,
        port: NonZeroU16,
        /// Where to start [default: /]
        path: Option<String>,
    },
}

#[derive(clap::Subcommand)]
pub enum Device {
    /// Lists the paired devices
    Ls,
    /// Takes an id or a name. What the device has open is cut
    Rm { device: String },
}

#[derive(clap::Subcommand)]
pub enum Key {
    /// Prints the key, which is not shown again
    Add {
        label: String,
        /// Hold it to these parts of the API: computers, sandboxes, chat, memory, tools, browser, vault,
        /// account, metrics or admin [default: all]
        #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ',', value_parser = scope)]
        scopes: Vec<Scope>,
        /// Let it change nothing
        #[arg(long)]
        read_only: bool,
        /// End it after this long, such as 12h or 90d
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        expires: Option<Duration>,
    },
    /// Lists them, without their secrets
    Ls,
    /// Takes an id or a label. What the key has open is cut
    Rm { key: String },
}

fn scope(text: &str) -> Result<Scope, serde::de::value::Error> {
    text.trim().to_lowercase().parse()
}

pub async fn run(client: &Client, command: Command, output: Output) -> Result<()> {
    match command {
        Command::Pair => pair(client, &["pairings"], output).await,
        Command::Device(Device::Ls) => output.show(&client.call(Method::GET, &["devices"]).await?, devices),
        Command::Device(Device::Rm { device }) => {
            output.show(&client.call(Method::DELETE, &["devices", &device]).await?, devices)
        }
        Command::Key(Key::Add { label, scopes, read_only, expires }) => {
            let scopes = (!scopes.is_empty()).then(|| scopes.into_iter().collect());
            let expires_at = expires.map(|after| roost_api::now().saturating_add(after.as_secs()));
            let new = NewKey { label, scopes, read_only, expires_at };
            let made: MadeKey = client.call_with(Method::POST, &["keys"], &new).await?;
            output.show(&made, |made| made.key.clone())
        }
        Command::Key(Key::Ls) => output.show(&client.call(Method::GET, &["keys"]).await?, keys),
        Command::Key(Key::Rm { key }) => {
            output.show(&client.call(Method::DELETE, &["keys", &key]).await?, keys)
        }
        Command::Preview { name, port, path } => {
            let (route, new) = (["computers", &name, "previews"], NewPreview { port, path });
            let preview: Preview =
                output.waiting("getting a certificate", client.call_with(Method::POST, &route, &new)).await?;
            output.show(&preview, |preview| preview.url.to_string())
        }
    }
}

pub async fn pair(client: &Client, route: &[&str], output: Output) -> Result<()> {
    let pairing = output.waiting("getting a certificate", client.call(Method::POST, route)).await?;
    match std::io::stdout().is_terminal() && !output.json {
        true => invitation(&pairing, true).map(|text| println!("{text}")),
        false => invitation(&pairing, false).and_then(|text| output.show(&pairing, |_| text)),
    }
}

/// A camera wants dark on light. Without colours, the terminal is taken to be dark.
pub fn invitation(Pairing { url, code, .. }: &Pairing, has_colour: bool) -> Result<String> {
    let symbol = QrCode::with_error_correction_level(url.as_str(), EcLevel::L)?;
    let drawn = symbol.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    let (white_on_black, plain) = if has_colour { ("\x1b[38;5;231;48;5;16m", "\x1b[0m") } else { ("", "") };
    let drawn: String = drawn.lines().map(|line| format!("  {white_on_black}{line}{plain}\n")).collect();
    let only_here = match url.scheme() {
        "http" => {
            "\n\nA phone cannot reach this address. `sudo roost up --setup` gives roost one that it can."
        }
        _ => "",
    };
    Ok(format!(
        "\n{drawn}\nScan this, or open {url}\nIn an app on the Home Screen, type {} instead.\n\
         Either pairs one device, within 10 minutes.{only_here}",
        inert(code)
    ))
}

pub fn time(seconds: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds.min(u32::MAX.into())))
        .to_string()
}

#[allow(clippy::ptr_arg, reason = "it is what `show` passes")]
fn devices(all: &Vec<access::Device>) -> String {
    let row = |device: &access::Device| {
        let push = if device.push { "on" } else { "off" }.to_owned();
        [device.id.clone(), device.name.clone(), time(device.paired_at), time(device.seen_at), push]
    };
    table(["ID", "NAME", "PAIRED", "SEEN", "NOTIFICATIONS"], all.iter().map(row))
}

#[allow(clippy::ptr_arg, reason = "it is what `show` passes")]
fn keys(all: &Vec<access::Key>) -> String {
    let row = |access::Key { id, label, created_at, limits }: &access::Key| {
        let named: Vec<_> = limits.scopes.iter().flatten().map(Scope::to_string).collect();
        let scopes = if named.is_empty() { "all".to_owned() } else { named.join(",") };
        let scopes = if limits.read_only { scopes + " (read only)" } else { scopes };
        [id.clone(), label.clone(), scopes, time(*created_at), limits.expires_at.map_or("never".into(), time)]
    };
    table(["ID", "LABEL", "SCOPES", "CREATED", "EXPIRES"], all.iter().map(row))
}
