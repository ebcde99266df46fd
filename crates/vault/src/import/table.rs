//! Every manager's CSV. Columns are known by their names, in any order.

use roost_wire::Result;

use super::sheet::{self, Line, Sheet};
use super::{BINNED, Import, Row};
use crate::{Item, ItemKind};

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Name,
    Url,
    Username,
    Password,
    Totp,
    Notes,
    Folder,
    Kind,
    Exact,
    OldPasswords,
    Holder,
    Number,
    Expiry,
    Cvc,
    /// Of use only to the manager that wrote it.
    Ignored,
    Other,
}

/// A column that only that manager has. The first that is there counts.
const SOURCES: [(&str, &str); 8] = [
    ("roostkind", "roost"),
    ("loginpassword", "Bitwarden"),
    ("httprealm", "Firefox"),
    ("grouping", "LastPass"),
    ("group", "KeePassXC"),
    ("archived", "1Password"),
    ("otpauth", "Safari"),
    ("note", "Chrome"),
];

fn folded(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "").to_lowercase()
}

fn column(name: &str) -> Column {
    match &*folded(name) {
        "name" | "title" | "account" => Column::Name,
        "url" | "urls" | "loginuri" | "loginurl" | "website" => Column::Url,
        "username" | "loginusername" | "loginname" => Column::Username,
        "password" | "loginpassword" => Column::Password,
        "totp" | "logintotp" | "otpauth" | "onetimepassword" => Column::Totp,
        "notes" | "note" | "notesplain" | "extra" | "comments" | "fields" => Column::Notes,
        "folder" | "grouping" | "group" | "collections" | "tags" => Column::Folder,
        "type" | "roostkind" => Column::Kind,
        "exact" => Column::Exact,
        "oldpasswords" => Column::OldPasswords,
        "cardholder" => Column::Holder,
        "cardnumber" => Column::Number,
        "cardexpiry" => Column::Expiry,
        "cardcode" => Column::Cvc,
        ""
        | "fav"
        | "favorite"
        | "reprompt"
        | "archived"
        | "archiveddate"
        | "icon"
        | "created"
        | "lastmodified"
        | "httprealm"
        | "formactionorigin"
        | "guid"
        | "uuid"
        | "timecreated"
        | "timelastused"
        | "timepasswordchanged" => Column::Ignored,
        _ => Column::Other,
    }
}

fn is_header(cells: &[String]) -> bool {
    let has = |wanted: &[Column]| cells.iter().any(|name| wanted.contains(&column(name)));
    has(&[Column::Password]) && has(&[Column::Url, Column::Username, Column::Name])
}

struct Table {
    sheet: Sheet,
    columns: Vec<Column>,
    source: &'static str,
}

pub fn read(import: &mut Import, text: &str) -> Result<()> {
    let Some(sheet) = Sheet::find(text, is_header) else { return Ok(()) };
    let known = SOURCES.iter().find(|(own, _)| sheet.header.iter().any(|name| folded(name) == *own));
    let named = sheet.header.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
    let columns = sheet.header[..named].iter().map(|name| column(name)).collect();
    let table = Table { source: known.map_or("CSV", |(_, source)| source), columns, sheet };
    import.report.source = table.source.into();
    table.sheet.rows(text).try_for_each(|line| import.add(format!("line {}", line.number), table.row(line)))
}

impl Table {
    fn row(&self, Line { cells, is_unclosed, .. }: Line) -> Row {
        let (mut row, mut others) = (Row::default(), Vec::new());
        for ((cell, column), name) in cells.iter().zip(&self.columns).zip(&self.sheet.header) {
            let guarded = cell.strip_prefix('\'').filter(|_| self.source == "roost");
            if guarded.is_none() {
                self.judge(&mut row, *column, cell);
            }
            match column {
                Column::Other => others.push((name.trim(), guarded.unwrap_or(cell))),
                _ => self.put(&mut row.item, *column, guarded.unwrap_or(cell)),
            }
        }
        others.into_iter().for_each(|(name, cell)| row.item.note(name, cell));
        let missing = self.columns.get(cells.len()..).unwrap_or_default();
        let with_rows = |column: Column| {
            let mut own = cells.iter().zip(&self.columns).filter(|(_, own)| **own == column);
            self.source != "roost" && own.any(|(cell, _)| self.sheet.holds_rows(cell))
        };
        let has_run_on = [Column::Name, Column::Folder, Column::Url].into_iter().any(with_rows);
        if with_rows(Column::Notes)
            && cells.iter().any(|cell| crate::pattern!(r"\n.*[,;\t]https?://").is_match(cell))
        {
            row.warnings.push("its notes seem to have taken in other rows, by a quote that is out of place");
        }
        if has_run_on && !is_unclosed {
            row.skip = Some("a quote is out of place, so it takes in the lines after it".into());
        } else if is_unclosed {
            row.skip =
                Some("it opens a quote that is never closed, and so takes in all lines after it".into());
        } else if cells.iter().skip(self.columns.len()).any(|cell| !cell.trim().is_empty()) {
            row.skip = Some("it has more cells than the header, so some are in the wrong column".into());
        } else if missing.contains(&Column::Password) {
            row.skip = Some("it ends before the column of passwords".into());
        }
        if row.skip.is_some() && (cells.len() != self.columns.len() || is_unclosed || has_run_on) {
            // A password may have slipped into the column of names, which the report shows.
            row.item = Item { urls: row.item.urls, ..Item::default() };
        }
        match self.source {
            "LastPass" => last_pass(&mut row.item),
            "KeePassXC" => {
                let folder = &mut row.item.folder;
                *folder = folder.split_once('/').map_or("", |(_, below_root)| below_root).to_owned();
                if folder.split('/').next() == Some("Recycle Bin") {
                    row.skip = Some(BINNED.into());
                }
            }
            _ => {}
        }
        row
    }

    fn judge(&self, row: &mut Row, column: Column, cell: &str) {
        let what = match column {
            Column::Password => "password",
            Column::Username => "username",
            Column::Number => "card number",
            _ => return,
        };
        if sheet::is_mangled(cell) {
            let reason =
                format!("a spreadsheet has made a number or a formula of its {what}: export it afresh");
            row.skip = Some(reason);
        } else if cell.trim().contains('\n') && self.source != "roost" {
            row.skip = Some(format!("its {what} runs over several lines, so a quote is out of place"));
        } else if column == Column::Password && self.sheet.is_resaved && sheet::may_be_respelled(cell) {
            row.warnings
                .push("its password looks like a number or a date, which a spreadsheet may have changed");
        }
    }

    fn put(&self, item: &mut Item, column: Column, cell: &str) {
        let field = match column {
            Column::Name => &mut item.name,
            Column::Username => &mut item.username,
            Column::Password => &mut item.password,
            Column::Totp => &mut item.totp,
            Column::Folder => &mut item.folder,
            Column::Holder => &mut item.holder,
            Column::Number => &mut item.number,
            Column::Expiry => &mut item.expiry,
            Column::Cvc => &mut item.cvc,
            Column::Url if self.source == "Bitwarden" => return item.urls.extend(joined_addresses(cell)),
            Column::Url => return item.urls.extend((!cell.trim().is_empty()).then(|| cell.to_owned())),
            Column::Exact => return item.exact = !cell.is_empty(),
            Column::OldPasswords => {
                return item.old_passwords = serde_json::from_str(cell).unwrap_or_default();
            }
            Column::Kind if folded(cell) == "card" => return item.kind = ItemKind::Card,
            Column::Kind if folded(cell) == "note" => return item.kind = ItemKind::Note,
            Column::Notes => return item.note("", cell),
            Column::Kind | Column::Ignored | Column::Other => return,
        };
        if field.is_empty() { *field = cell.to_owned() } else { item.note("", cell) }
    }
}

/// Bitwarden joins them with commas, which a path or a query may hold too.
fn joined_addresses(cell: &str) -> Vec<String> {
    let mut urls: Vec<String> = Vec::new();
    let mut has_path = false;
    for piece in cell.split(',').filter(|piece| !piece.trim().is_empty()) {
        let starts = crate::pattern!(r"^ *[a-zA-Z]+://").find(piece);
        match urls.last_mut().filter(|_| has_path && starts.is_none()) {
            Some(last) => last.extend([",", piece]),
            None => {
                has_path = piece[starts.map_or(0, |scheme| scheme.end())..].contains(['/', '?']);
                urls.push(piece.to_owned());
            }
        }
    }
    urls
}

/// Its notes have the address `http://sn`, and its cards are notes with a `Label:value` on each line.
fn last_pass(item: &mut Item) {
    let is_note = item.urls.iter().any(|url| url.trim() == "http://sn");
    item.urls.retain(|url| !matches!(url.trim(), "http://sn" | "http://group" | "http://"));
    if is_note && item.notes.starts_with("NoteType:Credit Card") {
        item.kind = ItemKind::Card;
        let notes = std::mem::take(&mut item.notes);
        let (fields, own) = notes.split_once("\nNotes:").unwrap_or((&notes, ""));
        item.note("", own);
        for (label, value) in fields.lines().filter_map(|line| line.split_once(':')) {
            match (label, value.trim()) {
                ("NoteType" | "Language", _) | (_, ",") => {}
                ("Name on Card", value) => item.holder = value.into(),
                ("Number", value) => item.number = value.into(),
                ("Security Code", value) => item.cvc = value.into(),
                ("Expiration Date", value) => item.expiry = value.into(),
                (label, value) => item.note(label, value),
            }
        }
    } else if is_note {
        item.kind = ItemKind::Note;
    }
}
