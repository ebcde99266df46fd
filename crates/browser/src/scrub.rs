//! The second line of defence: known secrets are taken out of whatever a page shows.
//!
//! Only letters and digits are compared, in one case. So spacing, quoting and markup do not disguise one.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;

use crate::state::Cookie;

pub const HIDDEN: &str = "[hidden]";
/// Shorter ones would be found all over ordinary text. The page's script veils those where they were filled.
const MIN_LETTERS: usize = 5;
const MAX_SECRET: usize = 4096;
const MAX_KEPT: usize = 1000;

#[derive(Default)]
pub struct Secrets {
    filled: BTreeSet<String>,
    /// By field, since each keystroke reports the whole value.
    typed: BTreeMap<String, String>,
    /// The newer and the older half.
    cookies: [BTreeSet<String>; 2],
    matcher: Option<Matcher>,
}

struct Matcher {
    patterns: Option<AhoCorasick>,
    /// For each pattern, how many other characters its secret has before and after it.
    edges: Vec<[usize; 2]>,
}

fn counts(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

fn letters(text: &(impl AsRef<[u8]> + ?Sized)) -> Vec<u8> {
    text.as_ref().iter().filter(|byte| counts(byte)).map(u8::to_ascii_lowercase).collect()
}

/// As it is, in an address, in hexadecimal, and at each of the three places in base64.
fn spellings(secret: &str) -> Vec<String> {
    let encoded: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let decoded = percent_encoding::percent_decode_str(secret).decode_utf8_lossy().into_owned();
    let component = secret.chars().map(|c| match "!'()~".contains(c) {
        true => c.to_string(),
        false => url::form_urlencoded::byte_serialize(c.to_string().as_bytes())
            .collect::<String>()
            .replace('+', "%20"),
    });
    let mut all = vec![
        secret.to_owned(),
        secret.to_uppercase(),
        component.collect(),
        encoded,
        decoded,
        hex::encode(secret),
    ];
    all.extend((0..3).filter_map(|skipped| {
        let rest = secret.as_bytes().get(skipped..)?;
        Some(BASE64_STANDARD_NO_PAD.encode(&rest[..rest.len() / 3 * 3]))
    }));
    all
}

/// Other cookies hold things like a language or the last address, which pages rightly show.
fn may_sign_in(cookie: &Cookie) -> bool {
    let (name, value) = (cookie.name.to_lowercase(), &cookie.value);
    let is_named = ["sess", "sid", "token", "auth", "jwt"].iter().any(|word| name.contains(word));
    let is_token =
        value.len() >= 20 && value.contains(|c: char| c.is_ascii_digit()) && !value.contains([' ', '@']);
    let is_address = value.starts_with(['/']) || value.starts_with("http") || value.starts_with("%2F");
    value.len() >= 8 && !is_address && (cookie.http_only || is_named || is_token)
}

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        if secret.len() <= MAX_SECRET && self.filled.insert(secret.to_owned()) {
            self.matcher = None;
        }
    }

    pub fn add_typed(&mut self, field: String, value: &str) {
        if value.len() <= MAX_SECRET && (self.typed.len() < MAX_KEPT || self.typed.contains_key(&field)) {
            self.typed.insert(field, value.to_owned());
            self.matcher = None;
        }
    }

    /// To hide what the agent wrote itself would tell it that a guess was right, or that a word is a password.
    pub fn note_told(&mut self, text: &str) {
        if self.are_in(text) {
            let text = letters(text);
            let is_told = |secret: &str| {
                let all = spellings(secret).into_iter().map(|it| letters(&it));
                all.filter(|it| it.len() >= MIN_LETTERS).any(|it| memchr::memmem::find(&text, &it).is_some())
            };
            self.filled.retain(|secret| !is_told(secret));
            self.typed.retain(|_, secret| !is_told(secret));
            self.matcher = None;
        }
    }

    pub fn add_cookies(&mut self, cookies: &[Cookie]) {
        let secret = cookies.iter().filter(|cookie| cookie.value.len() <= MAX_SECRET && may_sign_in(cookie));
        for Cookie { value, .. } in secret.take(MAX_KEPT) {
            if self.cookies[0].len() > MAX_KEPT {
                self.cookies[1] = std::mem::take(&mut self.cookies[0]);
            }
            if !self.cookies[0].contains(value) {
                self.cookies[0].insert(value.clone());
                self.matcher = None;
            }
        }
    }

    fn matcher(&mut self) -> &Matcher {
        self.matcher.get_or_insert_with(|| {
            let secrets = self.filled.iter().chain(self.typed.values()).chain(self.cookies.iter().flatten());
            let mut all = BTreeMap::new();
            for spelling in
                secrets.filter(|secret| letters(secret).len() >= MIN_LETTERS).flat_map(|it| spellings(it))
            {
                let edges = [
                    spelling.bytes().position(|it| counts(&it)),
                    spelling.bytes().rev().position(|it| counts(&it)),
                ];
                all.entry(letters(&spelling)).or_insert(edges.map(Option::unwrap_or_default));
            }
            all.retain(|pattern, _| pattern.len() >= MIN_LETTERS);
            let mut builder = AhoCorasick::builder();
            builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::NoncontiguousNFA));
            let patterns = (!all.is_empty()).then(|| builder.build(all.keys()).ok()).flatten();
            Matcher { patterns, edges: all.into_values().collect() }
        })
    }

    /// A test for those that are known now, which another thread can run.
    pub fn search(&mut self) -> impl Fn(&[u8]) -> bool + Send + use<> {
        let patterns = self.matcher().patterns.clone();
        move |bytes| patterns.as_ref().is_some_and(|patterns| patterns.is_match(&letters(bytes)))
    }

    pub fn are_in(&mut self, text: &str) -> bool {
        self.search()(text.as_bytes())
    }

    pub fn scrub(&mut self, text: &mut String) {
        let Matcher { patterns: Some(patterns), edges } = self.matcher() else { return };
        let (bytes, mut clean, mut copied) = (text.as_bytes(), String::new(), 0);
        let mut places = bytes.iter().enumerate().filter(|(_, byte)| counts(byte)).map(|(place, _)| place);
        let mut passed = 0;
        for found in patterns.find_iter(&letters(bytes)) {
            let (Some(first), Some(last)) = (places.nth(found.start() - passed), places.nth(found.len() - 2))
            else {
                break;
            };
            passed = found.end();
            let ([before, after], is_edge) =
                (edges[found.pattern()], |byte: &&u8| !counts(byte) && **byte != b'\n');
            let start = first - bytes[copied..first].iter().rev().take(before).take_while(is_edge).count();
            clean.extend([&text[copied..start], HIDDEN]);
            copied = last + 1 + bytes[last + 1..].iter().take(after).take_while(is_edge).count();
        }
        if copied > 0 {
            *text = clean + &text[copied..];
        }
    }

    pub fn scrub_value(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => self.scrub(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.scrub_value(field)),
            _ => {}
        }
    }
}
