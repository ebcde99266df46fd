//! Links that let whoever opens them into an account.

use regex::Regex;

use super::{WITHHELD, end, is_about_entering, is_about_resetting, start};
use crate::pattern;

fn link() -> &'static Regex {
    pattern!(r#"(?i-u:[a-z]{2,20}://|(?:[a-z0-9-]+\.)+[a-z]{2,}/)[^ \t\r\n<>")]+"#)
}

pub fn has_any(text: &str) -> bool {
    link().is_match(text)
}

pub fn left_out(text: &str) -> String {
    link().replace_all(text, "").into_owned()
}

/// Many senders wrap each link in one that counts clicks, so the words around it count too.
fn lets_in(url: &str, before: &str, after: &str) -> bool {
    let url = url.to_lowercase();
    let is_opaque = |run: &str| {
        run.len() >= 12 && (run.len() >= 20 || run.contains(|digit: char| digit.is_ascii_digit()))
    };
    let has_token = url.split(|letter: char| !letter.is_ascii_alphanumeric()).any(is_opaque)
        || pattern!(r"(?:token|code|key|otp|ticket)=[^&]|/(?:reset|magic)[a-z_-]*/[^/]").is_match(&url);
    let says_so = pattern!(
        r"reset|passw|recover|magic|log[-_]?[io]n|sign[-_]?[io]n|verif|activat|[^a-z](?:otp|auth|sso)[^a-z]"
        r"|confirm[-_/]?(?:e-?mail|account)|confirmation_token"
    );
    let (before, after) = (end(before, 250).to_lowercase(), start(after, 80).to_lowercase());
    let is_announced = || {
        is_about_resetting(&before)
            || is_about_entering(end(&before, 120))
            || after.lines().next().is_some_and(is_about_entering)
    };
    has_token && (says_so.is_match(&url) || is_announced())
}

pub fn withhold(text: &str, all: bool) -> String {
    let (mut shown, mut from, mut links) = (String::new(), 0, link().find_iter(text).peekable());
    let mut withheld = std::collections::HashSet::new();
    while let Some(found) = links.next() {
        let next = links.peek().map_or(text.len(), regex::Match::start);
        let (url, before) = (found.as_str(), &text[from..found.start()]);
        // What follows a bracket is the next link's label.
        let after = text[found.end()..next].split('[').next().unwrap_or_default();
        let is_withheld = all || withheld.contains(url) || lets_in(url, before, after);
        withheld.extend(is_withheld.then_some(url));
        shown.extend([before, if is_withheld { WITHHELD } else { url }]);
        from = found.end();
    }
    shown + &text[from..]
}
