//! Password managers' exports. Each format's reader makes rows, and `merge` puts those in a vault.

mod json;
mod keepass;
mod merge;
mod sheet;
mod table;

use std::collections::HashMap;
use std::io::{Cursor, Read};

use aws_lc_rs::digest::SHA256;
use roost_wire::{Context, Error, Result};

use crate::item::one_line;
use crate::vault::MAX_ITEMS;
use crate::{ImportReport, Item, ItemKind, ReportedRow};

/// Of a file, which as an archive may also hold attachments.
pub const MAX_EXPORT: usize = 256 << 20;
const MAX_TEXT: usize = 64 << 20;
const KDBX: &[u8] = &[0x03, 0xd9, 0xa2, 0x9a];
const BINNED: &str = "it was in the trash";
const ATTACHED: &str = "its attachments were left out";

/// An export that has been read.
#[derive(Default)]
pub struct Import {
    report: ImportReport,
    rows: Vec<(String, Item)>,
    /// Where each was first found.
    places: HashMap<Digest, String>,
}

/// One item of an export, as it was found.
#[derive(Default)]
struct Row {
    item: Item,
    skip: Option<String>,
    warnings: Vec<&'static str>,
}

type Digest = Vec<u8>;

fn digest(value: impl serde::Serialize) -> Digest {
    aws_lc_rs::digest::digest(&SHA256, &serde_json::to_vec(&value).unwrap_or_default()).as_ref().to_vec()
}

fn unknown() -> Error {
    Error::invalid("that is not a password manager's export").hint(
        "give the CSV, JSON, 1PUX, XML or ZIP file that Bitwarden, 1Password, Chrome, Firefox, Safari, \
         LastPass or KeePassXC exports. A CSV file needs its header, with a column named password",
    )
}

fn reported(place: &str, item: &Item, reason: impl Into<String>) -> ReportedRow {
    ReportedRow { place: place.to_owned(), name: one_line(&item.name), reason: reason.into() }
}

impl Import {
    /// Tells the format from the contents. A large file takes a while, so call it off the runtime's thread.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut import = Self::default();
        if bytes.starts_with(KDBX) {
            return Err(Error::invalid("that is KeePass's encrypted database")
                .hint("in KeePassXC, choose Database, Export, and XML or CSV"));
        } else if bytes.starts_with(b"PK\x03\x04") {
            import.archive(bytes)?;
        } else {
            import.text(bytes)?;
        }
        if import.report.source.is_empty() { Err(unknown()) } else { Ok(import) }
    }

    /// Does nothing with text that is no export.
    fn text(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() > MAX_TEXT {
            return Err(Error::invalid(format_args!("an export may hold {} MiB of text", MAX_TEXT >> 20)));
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        match text.trim_start().chars().next() {
            Some('{') => json::read(self, text.trim_start()),
            Some('<') => keepass::read(self, text.trim_start()),
            _ => table::read(self, &text),
        }
    }

    /// 1Password's, Bitwarden's or Safari's. Safari names its files in the user's language.
    fn archive(&mut self, bytes: &[u8]) -> Result<()> {
        let damaged = |error| Error::invalid(format_args!("the archive cannot be read: {error}"));
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let mut left = MAX_EXPORT as u64;
        for index in 0..archive.len() {
            let file = archive.by_index(index).map_err(damaged)?;
            let name = file.name().map_err(damaged)?.to_lowercase();
            if matches!(&*name, "[content_types].xml" | "mimetype") || name.ends_with(".iwa") {
                return Err(
                    Error::invalid("that is a spreadsheet's own file").hint("save it as CSV, in UTF-8")
                );
            }
            let is_aside =
                ["files/", "attachments/", "__macosx/"].iter().any(|start| name.starts_with(start));
            // Safari's other JSON, its history, is large.
            let is_wanted = ["export.data", "data.json", ".csv"].iter().any(|end| name.ends_with(end))
                || (name.ends_with(".json") && file.size() < 1 << 20);
            if is_wanted && !is_aside {
                let mut contents = Vec::new();
                let length = file.take(MAX_TEXT as u64 + 1).read_to_end(&mut contents);
                let length = length.map_err(|error| damaged(error.into()))?;
                let swollen =
                    || Error::invalid(format_args!("the archive holds over {} MiB", MAX_EXPORT >> 20));
                left = left.checked_sub(length as u64).ok_or_else(swollen)?;
                self.text(&contents).context(format_args!("{name:.100}"))?;
            }
        }
        Ok(())
    }

    fn add(&mut self, place: String, Row { mut item, skip, mut warnings }: Row) -> Result<()> {
        if self.rows.len() + self.report.skipped.len() >= 2 * MAX_ITEMS {
            return Err(crate::vault::full());
        }
        let has_login =
            [&item.username, &item.password, &item.totp].iter().any(|text| !text.trim().is_empty());
        if item.kind == ItemKind::Login && !has_login && item.urls.is_empty() {
            item.kind = ItemKind::Note;
        }
        let problems = item.tidy();
        let texts = [&item.name, &item.username, &item.password, &item.holder, &item.notes, &item.folder];
        let is_garbled = texts.into_iter().chain(&item.urls).any(|text| text.contains('\u{fffd}'));
        let garbled =
            is_garbled.then(|| "some of its letters are not UTF-8: save the file as UTF-8".to_owned());
        let fault = skip.or(garbled).or(item.check().err().map(|error| error.message));
        let repeat = || Some(format!("it repeats {}", self.places.get(&digest(&item))?));
        if let Some(reason) = fault.or_else(repeat) {
            self.report.skipped.push(reported(&place, &item, reason));
            return Ok(());
        }
        if item.kind == ItemKind::Login && item.sites().is_empty() {
            warnings.push("it has no web address, so it is filled nowhere");
        }
        let problems = problems.iter().map(|problem| format!("{problem}, so that field went to its notes"));
        let reasons = problems.chain(warnings.into_iter().map(str::to_owned));
        self.report.warnings.extend(reasons.map(|reason| reported(&place, &item, reason)));
        self.places.insert(digest(&item), place.clone());
        self.rows.push((place, item));
        Ok(())
    }
}
