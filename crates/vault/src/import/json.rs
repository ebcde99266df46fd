//! Bitwarden's JSON, 1Password's `export.data`, and Safari's cards.

use std::collections::HashMap;

use roost_wire::{Error, Result};
use serde_json::Value;

use super::{ATTACHED, BINNED, Import, Row};
use crate::export::MATCH_HOST;
use crate::{Item, ItemKind};

const MATCH_NEVER: u64 = 5;
const MAX_PARTS: usize = 8_000_000;

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// One that has parts, such as a postal address, comes as those.
fn text(value: &Value) -> String {
    match value {
        Value::Null | Value::Array(_) => String::new(),
        Value::String(text) => text.clone(),
        Value::Object(parts) => {
            parts.values().map(text).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

fn expiry(month: &Value, year: &Value) -> String {
    format!("{}/{}", text(month), text(year)).trim_matches('/').to_owned()
}

pub fn read(import: &mut Import, json: &str) -> Result<()> {
    // Parsed, an object takes ten times the memory of another value.
    if json.matches(',').count() + 10 * json.matches(['{', '[']).count() > MAX_PARTS {
        return Err(crate::vault::full());
    }
    let all: Value = serde_json::from_str(json).map_err(|error| {
        Error::invalid(format_args!("the JSON is damaged or cut short: {error}")).hint("export it afresh")
    })?;
    if all["encrypted"] == true {
        return Err(Error::invalid("that export is encrypted").hint("in Bitwarden, export as plain .json"));
    }
    let (source, unit, rows): (_, _, Box<dyn Iterator<Item = Row>>) = if all["items"].is_array() {
        let folders = [&all["folders"], &all["collections"]].into_iter().flat_map(list);
        let folders: HashMap<_, _> =
            folders.map(|folder| (text(&folder["id"]), text(&folder["name"]))).collect();
        ("Bitwarden", "item", Box::new(list(&all["items"]).iter().map(move |item| bitwarden(item, &folders))))
    } else if all["accounts"].is_array() {
        let vaults = list(&all["accounts"]).iter().flat_map(|account| list(&account["vaults"]));
        let rows =
            vaults.flat_map(|vault| list(&vault["items"]).iter().map(|item| one_password(item, vault)));
        ("1Password", "item", Box::new(rows))
    } else if all["payment_cards"].is_array() {
        ("Safari", "card", Box::new(list(&all["payment_cards"]).iter().map(safari_card)))
    } else {
        return Ok(());
    };
    import.report.source = source.into();
    rows.zip(1..).try_for_each(|(row, number)| import.add(format!("{unit} {number}"), row))
}

fn bitwarden(found: &Value, folders: &HashMap<String, String>) -> Row {
    let (login, card) = (&found["login"], &found["card"]);
    let folder =
        [&found["folderId"], &found["collectionIds"][0]].into_iter().find_map(|id| folders.get(id.as_str()?));
    let mut item = Item {
        kind: match (login.is_object(), card.is_object()) {
            (true, _) => ItemKind::Login,
            (_, true) => ItemKind::Card,
            _ => ItemKind::Note,
        },
        name: text(&found["name"]),
        folder: folder.cloned().unwrap_or_default(),
        username: text(&login["username"]),
        password: text(&login["password"]),
        old_passwords: list(&found["passwordHistory"]).iter().map(|old| text(&old["password"])).collect(),
        totp: text(&login["totp"]),
        holder: text(&card["cardholderName"]),
        number: text(&card["number"]),
        expiry: expiry(&card["expMonth"], &card["expYear"]),
        cvc: text(&card["code"]),
        notes: text(&found["notes"]),
        ..Item::default()
    };
    for uri in list(&login["uris"]) {
        // 2 and 3 match by the start of an address and by all of it, and 4 by a regular expression.
        match uri["match"].as_u64() {
            Some(4 | MATCH_NEVER) => item.note("Address", &text(&uri["uri"])),
            rule => {
                item.exact |= matches!(rule, Some(MATCH_HOST..=3));
                item.urls.push(text(&uri["uri"]));
            }
        }
    }
    let details = ["identity", "sshKey"].into_iter().filter_map(|key| found[key].as_object()).flatten();
    details.for_each(|(label, value)| item.note(label, &text(value)));
    list(&found["fields"]).iter().for_each(|field| item.note(&text(&field["name"]), &text(&field["value"])));
    let lost = [(&login["fido2Credentials"], "its passkey was left out"), (&found["attachments"], ATTACHED)];
    Row {
        item,
        skip: found["deletedDate"].is_string().then(|| BINNED.into()),
        warnings: lost
            .iter()
            .filter(|(some, _)| !list(some).is_empty())
            .map(|(_, warning)| *warning)
            .collect(),
    }
}

fn one_password(found: &Value, vault: &Value) -> Row {
    // Early exports wrap each item.
    let found = found.get("item").unwrap_or(found);
    let (overview, details) = (&found["overview"], &found["details"]);
    let urls = list(&overview["urls"]).iter().map(|url| &url["url"]);
    let mut item = Item {
        kind: match found["categoryUuid"].as_str() {
            Some("001" | "005") => ItemKind::Login,
            Some("002") => ItemKind::Card,
            _ => ItemKind::Note,
        },
        name: text(&overview["title"]),
        folder: text(&vault["attrs"]["name"]),
        urls: [&overview["url"]].into_iter().chain(urls).map(text).collect(),
        password: text(&details["password"]),
        old_passwords: list(&details["passwordHistory"]).iter().map(|old| text(&old["value"])).collect(),
        notes: text(&details["notesPlain"]),
        ..Item::default()
    };
    for field in list(&details["loginFields"]) {
        match (field["designation"].as_str(), text(&field["value"])) {
            (Some("username"), value) if item.username.is_empty() => item.username = value,
            (Some("password"), value) if item.password.is_empty() => item.password = value,
            (_, value) => item.note(&text(&field["name"]), &value),
        }
    }
    let (is_card, mut has_files) = (item.kind == ItemKind::Card, details["documentAttributes"].is_object());
    for field in list(&details["sections"]).iter().flat_map(|section| list(&section["fields"])) {
        let (id, value) = (text(&field["id"]), text(&field["value"]));
        match &*id {
            _ if field["value"]["file"].is_object() => has_files = true,
            _ if field["value"]["totp"].is_string() && item.totp.is_empty() => item.totp = value,
            "cardholder" if is_card => item.holder = value,
            "ccnum" if is_card => item.number = value,
            "cvv" if is_card => item.cvc = value,
            "expiry" if is_card => item.expiry = value,
            _ => item.note(field["title"].as_str().filter(|title| !title.is_empty()).unwrap_or(&id), &value),
        }
    }
    let is_binned = found["trashed"] == true || found["state"] == "trashed";
    Row {
        item,
        skip: is_binned.then(|| BINNED.into()),
        warnings: has_files.then_some(ATTACHED).into_iter().collect(),
    }
}

fn safari_card(found: &Value) -> Row {
    let item = Item {
        kind: ItemKind::Card,
        name: text(&found["card_name"]),
        holder: text(&found["cardholder_name"]),
        number: text(&found["card_number"]),
        expiry: expiry(&found["card_expiration_month"], &found["card_expiration_year"]),
        ..Item::default()
    };
    Row { item, ..Row::default() }
}
