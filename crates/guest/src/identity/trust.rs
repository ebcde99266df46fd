//! Makes every runtime trust the gateway's authority, whether or not it is installed yet.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{edit, edit_bytes};

/// The system's certificates, with the gateway's authority among them.
const BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
/// Where `update-ca-certificates` finds it again.
const AUTHORITY: &str = "/usr/local/share/ca-certificates/roost.crt";
const JAVA_STORE: &str = "/etc/roost/cacerts";
const CHROMES: [&str; 3] = ["/etc/chromium", "/etc/opt/chrome", "/etc/opt/chrome_for_testing"];

/// For runtimes with a trust store of their own.
pub const VARIABLES: [(&str, &str); 9] = [
    ("SSL_CERT_FILE", BUNDLE),
    ("REQUESTS_CA_BUNDLE", BUNDLE),
    ("CURL_CA_BUNDLE", BUNDLE),
    ("AWS_CA_BUNDLE", BUNDLE),
    ("CARGO_HTTP_CAINFO", BUNDLE),
    ("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", BUNDLE),
    ("NODE_EXTRA_CA_CERTS", AUTHORITY),
    ("DENO_CERT", AUTHORITY),
    ("JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore=/etc/roost/cacerts"),
];

pub fn install(authority: &str) {
    let (mut is_new, mut bundle) = (false, authority.to_owned());
    edit(AUTHORITY, 0o644, |_| authority.to_owned());
    edit(BUNDLE, 0o644, |old| {
        is_new = !old.contains(authority);
        bundle = if is_new { old.to_owned() + authority } else { old.to_owned() };
        bundle.clone()
    });
    edit_bytes(
        JAVA_STORE,
        0o644,
        |old| if is_new || old.is_empty() { key_store(&bundle) } else { old.to_vec() },
    );
    let policy = serde_json::json!({ "CACertificates": certificates(authority).collect::<Vec<_>>() });
    for chrome in CHROMES {
        edit(&format!("{chrome}/policies/managed/roost.json"), 0o644, |_| policy.to_string());
    }
}

/// Each in base64.
fn certificates(pem: &str) -> impl Iterator<Item = String> {
    let blocks = pem.split("-----BEGIN CERTIFICATE-----").skip(1);
    blocks.filter_map(|block| Some(block.split_once('-')?.0.split_ascii_whitespace().collect()))
}

/// Java's JKS format, version 2, with its customary password.
fn key_store(bundle: &str) -> Vec<u8> {
    const TRUSTED: u32 = 2;
    let all: Vec<_> = certificates(bundle).filter_map(|text| BASE64_STANDARD.decode(text).ok()).collect();
    let mut store = [0xfeed_feed, 2, all.len() as u32].map(u32::to_be_bytes).concat();
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    for (number, der) in all.iter().enumerate() {
        let (alias, created, length) = (text(&number.to_string()), [0; 8], (der.len() as u32).to_be_bytes());
        store.extend([&TRUSTED.to_be_bytes()[..], &alias, &created, &text("X.509"), &length, der].concat());
    }
    let password: Vec<_> = "changeit".encode_utf16().flat_map(u16::to_be_bytes).collect();
    store.extend(
        sha1_smol::Sha1::from([&password[..], b"Mighty Aphrodite", &store].concat()).digest().bytes(),
    );
    store
}
