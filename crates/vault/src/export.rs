//! Everything in a vault, in a form that imports again whole.

use std::collections::BTreeSet;

use roost_wire::Result;
use serde_json::{Value, json};

use crate::{ExportFormat, Item, ItemKind, Vault, pattern};

/// By the last, an import knows that an apostrophe in front of a cell is no part of it.
const COLUMNS: [&str; 14] = [
    "name",
    "url",
    "username",
    "password",
    "totp",
    "notes",
    "folder",
    "exact",
    "old_passwords",
    "card_holder",
    "card_number",
    "card_expiry",
    "card_code",
    "roost_kind",
];
/// Bitwarden's way to say that an address stands only for its host.
pub(crate) const MATCH_HOST: u64 = 1;

impl Vault {
    pub fn export(&self, format: ExportFormat) -> Result<Vec<u8>> {
        let items = self.entries.iter().map(|entry| &entry.item);
        match format {
            ExportFormat::Json => {
                let folders: BTreeSet<_> = items.clone().map(|item| &item.folder).collect();
                let folders = folders.iter().filter(|name| !name.is_empty());
                let folders: Vec<_> = folders.map(|name| json!({ "id": name, "name": name })).collect();
                let items: Vec<_> = items.map(as_bitwarden).collect();
                Ok(serde_json::to_vec(&json!({ "encrypted": false, "folders": folders, "items": items }))?)
            }
            ExportFormat::Csv => {
                // Without the mark, a spreadsheet does not read it as UTF-8.
                let start = Vec::from("\u{feff}");
                let mut writer =
                    csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(start);
                writer.write_record(COLUMNS)?;
                for item in items {
                    writer.write_record(cells(item).map(as_text))?;
                }
                Ok(writer.into_inner()?)
            }
        }
    }
}

fn as_bitwarden(item: &Item) -> Value {
    let (number, key, details) = match item.kind {
        ItemKind::Login => {
            let uri = |url| json!({ "uri": url, "match": item.exact.then_some(MATCH_HOST) });
            let uris: Vec<_> = item.urls.iter().map(uri).collect();
            let Item { username, password, totp, .. } = item;
            (1, "login", json!({ "uris": uris, "username": username, "password": password, "totp": totp }))
        }
        ItemKind::Note => (2, "secureNote", json!({ "type": 0 })),
        ItemKind::Card => {
            let (month, year) = item.expiry.trim_start_matches('0').split_once('/').unzip();
            let card = json!({
                "cardholderName": item.holder, "number": item.number, "code": item.cvc,
                "expMonth": month, "expYear": year,
            });
            (3, "card", card)
        }
    };
    let history: Vec<_> = item.old_passwords.iter().map(|old| json!({ "password": old })).collect();
    json!({
        "type": number, "name": item.name, "notes": item.notes, "passwordHistory": history,
        "folderId": Some(&item.folder).filter(|name| !name.is_empty()), key: details,
    })
}

fn cells(item: &Item) -> [String; COLUMNS.len()] {
    let Item { kind, name, folder, urls, exact, username, password, old_passwords, totp, .. } = item.clone();
    let Item { holder, number, expiry, cvc, notes, .. } = item.clone();
    let history = if old_passwords.is_empty() { String::new() } else { json!(old_passwords).to_string() };
    let (exact, kind) = (if exact { "yes" } else { "" }.to_owned(), format!("{kind:?}").to_lowercase());
    let urls = urls.join("\n");
    [name, urls, username, password, totp, notes, folder, exact, history, holder, number, expiry, cvc, kind]
}

/// So that a spreadsheet takes it for neither a formula, a number, a date nor a truth value.
fn as_text(cell: String) -> String {
    let is_read = pattern!(
        r"(?i-u)^(?:(?:true|false)$|err:|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/., ]*\d)"
    );
    let is_odd = cell.starts_with(|first: char| !first.is_alphabetic());
    if is_odd || is_read.is_match(&cell) { format!("'{cell}") } else { cell }
}
