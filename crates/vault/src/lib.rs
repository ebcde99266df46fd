//! Logins, cards and one-time codes. Nothing here does I/O: the server stores a [`Vault`] as bytes.

mod card;
mod cipher;
mod export;
mod import;
mod item;
mod listed;
mod mailed;
mod site;
#[cfg(test)]
mod tests;
mod totp;
mod vault;

pub use self::cipher::Cipher;
pub use self::import::{Import, MAX_EXPORT};
pub use self::item::{Item, ItemChanges, ItemKind, generate_password};
pub use self::listed::{
    ExportFormat, ImportReport, ListedItem, ReportedRow, VaultAnswer, VaultRequest, Wanted,
};
pub use self::mailed::Screen;
pub use self::site::{Site, address};
pub use self::vault::{CODE_LIFE, Entry, Vault};

/// A pattern that is compiled at its first use.
macro_rules! pattern {
    ($($piece:literal)+) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(concat!($($piece),+)).expect("the pattern is sound")
        });
        &*PATTERN
    }};
}
pub(crate) use pattern;
