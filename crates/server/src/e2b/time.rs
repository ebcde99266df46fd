//! Times, which roost counts in milliseconds since 1970 and E2B spells as RFC 3339 does.

use roost_wire::{Error, Result};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

pub fn now_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}

pub fn spell(ms: i64) -> String {
    spell_exactly(i128::from(ms) * 1_000_000)
}

/// A time that RFC 3339 has no words for becomes 1970.
pub fn spell_exactly(nanoseconds: i128) -> String {
    let time = OffsetDateTime::from_unix_timestamp_nanos(nanoseconds).ok();
    time.and_then(|time| time.format(&Rfc3339).ok()).unwrap_or_else(|| "1970-01-01T00:00:00Z".to_owned())
}

pub fn parse(text: &str) -> Result<i64> {
    let wrong =
        |_| Error::invalid(format_args!("{text:?} is not a time with a zone, such as 2030-01-31T12:00:00Z"));
    Ok((OffsetDateTime::parse(text, &Rfc3339).map_err(wrong)?.unix_timestamp_nanos() / 1_000_000) as i64)
}
