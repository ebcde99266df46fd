//! What commands print: text for people, or JSON.

use std::io::Write;

use roost_wire::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

/// Text from a guest or a model must not be able to drive the user's terminal.
pub fn inert(text: &str) -> String {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    match text.contains(is_unsafe) {
        true => text.replace("\r\n", "\n").replace(is_unsafe, "\u{fffd}"),
        false => text.to_owned(),
    }
}

fn print(text: &str) {
    // A reader that has gone, such as `head`, is no failure.
    let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
}

impl Output {
    pub fn show<T: Serialize>(self, value: &T, describe: impl FnOnce(&T) -> String) -> Result<()> {
        print(&if self.json { serde_json::to_string_pretty(value)? } else { inert(&describe(value)) });
        Ok(())
    }

    /// For an answer of which the text needs only a part.
    pub fn show_encoded<T: DeserializeOwned>(
        self,
        json: &[u8],
        describe: impl FnOnce(T) -> String,
    ) -> Result<()> {
        match self.json {
            true => print(&serde_json::to_string_pretty(&serde_json::from_slice::<Value>(json)?)?),
            false => print(&inert(&describe(serde_json::from_slice(json)?))),
        }
        Ok(())
    }

    pub fn fail(self, error: &Error) {
        if self.json {
            return eprintln!("{}", serde_json::json!({ "error": error }));
        }
        eprintln!("error: {}", inert(error.message.trim_end()));
        error.hint.iter().for_each(|hint| eprintln!("hint: {}", inert(hint)));
    }

    /// Shows a spinner on a terminal once the work has taken long enough to wonder about.
    pub async fn waiting<T>(self, what: &'static str, work: impl Future<Output = T>) -> T {
        let spin = async {
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            let spinner = indicatif::ProgressBar::new_spinner()
                .with_message(what)
                .with_finish(indicatif::ProgressFinish::AndClear);
            loop {
                spinner.tick();
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            }
        };
        tokio::select! { done = work => done, never = spin => never }
    }
}

/// Aligned columns. The first row is the header.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    // The cells wait in one string. A long list would otherwise spend its time on fresh pages.
    let (mut cells, mut lengths, mut widths) = (String::new(), Vec::new(), [0; N]);
    for row in std::iter::once(header.map(str::to_owned)).chain(rows) {
        for (cell, width) in row.iter().zip(&mut widths) {
            cells.push_str(cell);
            *width = cell.chars().count().max(*width);
        }
        lengths.push(row.map(|cell| cell.len()));
    }
    let (mut text, mut rest) = (String::new(), cells.as_str());
    for row in lengths {
        for (length, width) in row.into_iter().zip(widths) {
            let cell;
            (cell, rest) = rest.split_at(length);
            text.push_str(cell);
            text.extend(std::iter::repeat_n(' ', width + 2 - cell.chars().count()));
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}
