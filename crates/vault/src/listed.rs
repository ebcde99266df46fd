//! What the HTTP API says about the vault.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Entry, ItemKind, Site};

/// An item without its secrets.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ListedItem {
    pub id: String,
    pub kind: ItemKind,
    pub name: String,
    pub folder: String,
    pub sites: Vec<Site>,
    pub username: String,
    pub has_password: bool,
    pub has_totp: bool,
    /// A card's last four.
    pub last_digits: String,
    pub expiry: String,
    pub changed_at: u64,
}

impl From<&Entry> for ListedItem {
    fn from(Entry { id, changed_at, item }: &Entry) -> Self {
        Self {
            id: id.clone(),
            kind: item.kind,
            name: item.name.clone(),
            folder: item.folder.clone(),
            sites: item.sites(),
            username: item.username.clone(),
            has_password: !item.password.is_empty(),
            has_totp: !item.totp.is_empty(),
            last_digits: item.number[item.number.len().saturating_sub(4)..].to_owned(),
            expiry: item.expiry.clone(),
            changed_at: *changed_at,
        }
    }
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImportReport {
    /// Whose export it seems to be.
    pub source: String,
    pub added: usize,
    pub updated: usize,
    pub unchanged: usize,
    pub skipped: Vec<ReportedRow>,
    /// These were imported.
    pub warnings: Vec<ReportedRow>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReportedRow {
    /// Such as `line 7` or `item 3`.
    pub place: String,
    pub name: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    #[default]
    Login,
    Card,
    /// One that came by text message, or from an app.
    Code,
    /// A password manager's export.
    Import,
}

/// Something that an agent lacks, and asks its user for.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct VaultRequest {
    pub id: String,
    pub kind: Wanted,
    /// A login or a code will be typed on this site and on no other.
    pub site: Option<Site>,
    /// The origin that the agent named.
    pub address: Option<Url>,
    /// The agent's guess.
    pub username: String,
    /// The agent's own words.
    pub reason: String,
    pub expires_at: u64,
}

/// A login has the first three, a card the next five, and a code the last.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VaultAnswer {
    pub username: Option<String>,
    pub password: Option<String>,
    pub totp: Option<String>,
    pub name: Option<String>,
    pub holder: Option<String>,
    pub number: Option<String>,
    pub expiry: Option<String>,
    pub cvc: Option<String>,
    pub code: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExportFormat {
    /// Bitwarden's, which most password managers read.
    #[default]
    Json,
    /// For a spreadsheet.
    Csv,
}
