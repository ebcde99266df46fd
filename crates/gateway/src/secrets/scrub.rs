//! Masking secrets in a stream, however it is cut into pieces. A mask is as long as what it hides, so
//! lengths and framing stay true.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use bytes::Bytes;
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// The end of a piece waits for the next only if it is this much of a secret. Holding back less
/// would now and then stall a dialogue whose message happens to end as a secret starts.
const HELD_FROM: usize = 4;
/// Anything shorter turns up in any large download.
const MIN_NEEDLE: usize = 6;
const IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A secret in each spelling that a server is likely to echo it in.
pub struct Needles(Vec<Finder<'static>>);

impl Needles {
    pub fn new(secrets: &[String]) -> Self {
        let mut spellings = Vec::new();
        for secret in secrets {
            let json = secret.replace('\\', r"\\").replace('"', "\\\"");
            spellings.extend([
                secret.clone(),
                json.replace('/', r"\/"),
                json,
                utf8_percent_encode(secret, IN_URLS).to_string(),
            ]);
            // Inside a longer text in base64, it starts at one of three places in a group.
            let groups =
                (0..3).filter_map(|skipped| secret.as_bytes().get(skipped..)).filter(|rest| rest.len() >= 9);
            spellings.extend(groups.map(|rest| BASE64_STANDARD_NO_PAD.encode(&rest[..rest.len() / 3 * 3])));
        }
        spellings.retain(|spelling| spelling.len() >= MIN_NEEDLE);
        spellings.sort_unstable();
        spellings.dedup();
        Self(spellings.iter().map(|spelling| Finder::new(spelling).into_owned()).collect())
    }
}

#[derive(Clone, Default)]
pub struct Scrubber {
    needles: Vec<Arc<Needles>>,
    /// The end of the stream so far, which is the start of a secret.
    tail: Vec<u8>,
    /// How much of it has been passed on already.
    passed: usize,
    pub has_found: bool,
}

impl Scrubber {
    pub fn add(&mut self, needles: &Arc<Needles>) {
        if !self.needles.iter().any(|known| Arc::ptr_eq(known, needles)) {
            self.needles.push(Arc::clone(needles));
        }
    }

    fn finders(&self) -> impl Iterator<Item = &Finder<'static>> {
        self.needles.iter().flat_map(|needles| &needles.0)
    }

    /// The masked text, if there is anything to mask.
    pub fn mask(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut masked = None;
        for finder in self.finders() {
            for at in finder.find_iter(text) {
                masked.get_or_insert_with(|| text.to_vec())[at..][..finder.needle().len()].fill(b'*');
            }
        }
        masked
    }

    /// Returns what can be passed on now.
    pub fn feed(&mut self, mut piece: Bytes) -> Bytes {
        if !self.tail.is_empty() {
            piece = [&std::mem::take(&mut self.tail)[..], &piece].concat().into();
        }
        if let Some(masked) = self.mask(&piece) {
            (piece, self.has_found) = (masked.into(), true);
        }
        let begun = |needle: &[u8]| {
            let end = &piece[piece.len().saturating_sub(needle.len() - 1)..];
            memchr::memchr_iter(needle[0], end)
                .find(|at| needle.starts_with(&end[*at..]))
                .map(|at| end.len() - at)
        };
        let begun = self.finders().filter_map(|finder| begun(finder.needle())).max().unwrap_or(0);
        let (start, tail) = (self.passed, piece.len() - begun);
        let end = if begun < HELD_FROM { piece.len() } else { tail.max(start) };
        (self.tail, self.passed) = (piece[tail..].to_vec(), end - tail);
        piece.slice(start..end)
    }

    /// Returns what was held back.
    pub fn finish(&mut self) -> Bytes {
        Bytes::from(std::mem::take(&mut self.tail)).split_off(std::mem::take(&mut self.passed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "sk-sk-made/up+0123";

    fn scrubber() -> Scrubber {
        let mut scrubber = Scrubber::default();
        scrubber.add(&Arc::new(Needles::new(&[SECRET.into()])));
        scrubber
    }

    fn scrub(text: &str, size: usize) -> String {
        let mut scrubber = scrubber();
        let mut pieces: Vec<_> =
            text.as_bytes().chunks(size).map(|piece| scrubber.feed(piece.to_vec().into())).collect();
        pieces.push(scrubber.finish());
        String::from_utf8(pieces.concat()).unwrap()
    }

    #[test]
    fn a_secret_is_masked_and_all_else_is_kept_however_it_is_cut() {
        let text = format!("s sk-{SECRET}{SECRET} sk-sk-mad sk-sk-made/up+012");
        for size in 1..=text.len() {
            let scrubbed = scrub(&text, size);
            assert_eq!(scrubbed.len(), text.len());
            assert!(scrubbed.bytes().zip(text.bytes()).all(|(new, old)| new == old || new == b'*'));
            assert!(scrubbed.matches('*').count() >= 2 * (SECRET.len() - 3), "{scrubbed}");
            assert!(
                scrubbed.starts_with("s sk-") && scrubbed.ends_with("* sk-sk-mad sk-sk-made/up+012"),
                "{scrubbed}"
            );
        }
    }

    #[test]
    fn other_spellings_are_masked() {
        let in_base64 =
            ["", "a", "ab"].map(|before| BASE64_STANDARD_NO_PAD.encode(format!("{before}{SECRET}")));
        for spelling in
            in_base64.iter().map(String::as_str).chain([r"sk-sk-made\/up+0123", "sk-sk-made%2Fup%2B0123"])
        {
            assert!(scrub(spelling, 99).matches('*').count() >= SECRET.len(), "{spelling}");
        }
    }

    #[test]
    fn a_message_that_ends_as_the_secret_starts_is_not_held_back() {
        assert_eq!(scrubber().feed("asks".into()), "asks");
    }
}
