//! Rows and cells, from CSV as a password manager or a spreadsheet saved it.

use crate::pattern;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// A title, or Excel's `sep=`, may stand above the header.
const MAX_ABOVE: usize = 20;
const MAX_CELLS: usize = 1000;

pub struct Sheet {
    pub header: Vec<String>,
    /// Something shows that a spreadsheet has saved it.
    pub is_resaved: bool,
    delimiter: u8,
    header_line: usize,
    is_padded: bool,
}

pub struct Line {
    pub number: usize,
    pub cells: Vec<String>,
    /// It opens a quotation that runs to the end of the file.
    pub is_unclosed: bool,
}

fn lines(text: &str, delimiter: u8) -> impl Iterator<Item = Line> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader =
        builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let (mut record, mut start, mut number) = (csv::StringRecord::new(), 0, 1);
    // A Mac's spreadsheet ends rows with CR and the lines of a cell with LF.
    let endings = move |from: usize, to: usize| {
        let is_ending = |at: &usize| match text.as_bytes()[*at] {
            b'\n' => !text[..*at].ends_with('\r'),
            byte => byte == b'\r',
        };
        (from..to).filter(is_ending).count()
    };
    std::iter::from_fn(move || {
        reader.read_record(&mut record).ok().filter(|has_one| *has_one)?;
        let end = reader.position().byte() as usize;
        let raw = text[start..end].trim_start_matches(['\r', '\n']);
        let line = Line {
            number: number + endings(start, end - raw.len()),
            cells: record.iter().take(MAX_CELLS).map(str::to_owned).collect(),
            is_unclosed: end == text.len() && is_open(raw, char::from(delimiter)),
        };
        (start, number) = (end, number + endings(start, end));
        Some(line)
    })
}

/// The library takes the end of the file for a closing quote.
fn is_open(raw: &str, delimiter: char) -> bool {
    let (mut is_open, mut may_open) = (false, true);
    for letter in raw.chars() {
        let toggles = letter == '"' && (is_open || may_open);
        is_open ^= toggles;
        may_open = toggles || letter == delimiter;
    }
    is_open
}

/// A spreadsheet that expects another delimiter puts a whole line in one cell, and saves it so.
fn unwrapped(cells: &[String]) -> Option<Vec<String>> {
    let (first, rest) = cells.split_first()?;
    (first.contains(',') && rest.iter().all(String::is_empty))
        .then(|| Some(lines(first, b',').next()?.cells))?
}

impl Sheet {
    pub fn find(text: &str, is_header: impl Fn(&[String]) -> bool) -> Option<Self> {
        let with = |delimiter| {
            lines(text, delimiter).take(MAX_ABOVE).find_map(|Line { number, cells, .. }| {
                let is_wrapped = !is_header(&cells);
                let header =
                    if is_wrapped { unwrapped(&cells).filter(|inner| is_header(inner))? } else { cells };
                let is_padded = header.iter().filter(|name| name.trim() != *name).count() > 1;
                let marks = pattern!(r"(?-u),(?:TRUE|FALSE),|\dE\+\d\d\b|#NAME\?");
                let is_resaved = delimiter != b',' || is_wrapped || marks.is_match(text);
                Some(Self { header, is_resaved, delimiter, header_line: number, is_padded })
            })
        };
        let is_mixed = |sheet: &Self| sheet.header.concat().bytes().any(|byte| DELIMITERS.contains(&byte));
        DELIMITERS.into_iter().filter_map(with).min_by_key(is_mixed)
    }

    /// Whether the cell looks like the end of one row and the start of another.
    pub fn holds_rows(&self, cell: &str) -> bool {
        let delimiters = [',', char::from(self.delimiter)];
        cell.contains(['\r', '\n']) && cell.matches(delimiters).count() >= 2
    }

    /// Without empty ones, and without the header of another export that was pasted below.
    pub fn rows(&self, text: &str) -> impl Iterator<Item = Line> {
        let below = lines(text, self.delimiter).filter(|line| line.number > self.header_line);
        let rows = below.map(|Line { mut cells, number, is_unclosed }| {
            cells = unwrapped(&cells).filter(|inner| inner.len() == self.header.len()).unwrap_or(cells);
            let is_blank = cells.iter().all(|cell| cell.trim().is_empty());
            let is_wanted = !is_blank && cells != self.header;
            if self.is_padded {
                cells = cells.iter().map(|cell| cell.trim().to_owned()).collect();
            }
            is_wanted.then_some(Line { number, cells, is_unclosed })
        });
        rows.flatten()
    }
}

/// What a spreadsheet leaves of a long number, or of text that it took for a formula.
pub fn is_mangled(cell: &str) -> bool {
    let mangled = pattern!(
        r"^(?:-?[0-9](?:[.,][0-9]+)?E[+-][0-9]{2,3}|Err:[0-9]{3}|#N/A|#DIV/0!"
        r"|#(?:NAME|NOM ?|NOME|NAAM|¿NOMBRE|ИМЯ)\?|#(?:VALUE|REF|NUM|NULL|ERROR|WERT|VALEUR|¡?VALOR)!)$"
    );
    mangled.is_match(cell)
}

/// A spreadsheet drops a number's leading zeros, and respells dates and truth values.
pub fn may_be_respelled(cell: &str) -> bool {
    let respelled = pattern!(
        r"^(?:-?[0-9][-0-9.,/:%]*|TRUE|FALSE|[0-9]{1,2}-[A-Z][a-z]{2}(?:-[0-9]+)?|[A-Z][a-z]{2}-[0-9]{2})$"
    );
    respelled.is_match(cell)
}

/// The same for a cell before and after a spreadsheet has read it as a number or a truth value.
pub fn as_value(cell: &str) -> &str {
    match cell.trim_start_matches(['+', '0']) {
        digits if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => digits,
        "TRUE" | "True" => "true",
        "FALSE" | "False" => "false",
        _ => cell,
    }
}
