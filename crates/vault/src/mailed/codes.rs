//! One-time codes, by their shape and by the words around them.

use regex::{Captures, Match, Regex};

use super::{WITHHELD, end, start};
use crate::pattern;

/// Digits that stand apart, groups of digits, or a word with all that hangs on it.
fn token() -> &'static Regex {
    pattern!(
        r"[0-9](?:[ \t\n|*\u{a0}]{1,8}[0-9]){3,9}(?-u:\b)|\+?[0-9]{2,4}(?:[ \u{a0}][0-9]{2,4})+(?-u:\b)"
        r"|[$€£#+]?[A-Za-z0-9]+(?:[-.,/@][A-Za-z0-9]+)*"
    )
}

/// Words that hardly stand for anything else. Like the next two, it takes lower case.
fn sure_words() -> &'static Regex {
    pattern!(
        r"(?:verification|verify|security|authentication|authori[sz]ation|(?:log|sign)[- ]?(?:in|on)|activation|one[- ]time"
        r"|single[- ]use|temporary|2fa|mfa|two[- ](?:factor|step)|reset|recovery|guard)[ \n](?:(?:pass)?code|pin|password)"
        r"|(?-u:\b)otp(?-u:\b)|code (?:below )?to (?:sign|log|verify|finish|reset)|code (?:will )?expires? in"
        r"|(?:bestätigungs|sicherheits|anmelde|einmal|verifizierungs|verificatie|beveiligings|inlog)-?(?:code|passwort|kennwort)"
        r"|(?:code|código|codice) d[ei] (?:v[eé]rifica|s[eé]curit|segur|sicurezza|connexion|acces|inicio)"
        r"|код (?:подтверждения|для входа)|(?:認証|確認)コード|ワンタイム|验证码|驗證碼|인증 ?(?:번호|코드)"
    )
}

fn possible_words() -> &'static Regex {
    pattern!(r"(?-u:\b)(?:(?:pass)?code|pin|kod|codice)(?-u:\b)|código|код|コード|코드")
}

fn innocent_words() -> &'static Regex {
    pattern!(
        r"(?-u:\b)(?:promo(?:tion)?|discount|coupon|voucher|gift|checkout|booking|reservation|flight|ticket|tracking|parcel|pick-?up"
        r"|order|invoice|meeting|webinar|dial|door|gate|lock ?box|wi-?fi|zip|postal|réservation|reserva)s?(?-u:\b)|% off|buchung|gutschein"
        r"|(?:post|area|country|error|exit|status|source|product|item|tax|sort|swift|bank|qr|dress|referral) code"
    )
}

/// As it is typed, if it has the shape of a code.
fn shaped(token: &str) -> Option<String> {
    let groups: Vec<_> = token
        .split(|letter: char| letter.is_whitespace() || "|*-".contains(letter))
        .filter(|group| !group.is_empty())
        .collect();
    // Google writes G-123456, of which only the digits are typed.
    let groups = if groups.len() == 2 && groups[0].len() == 1 { &groups[1..] } else { &groups[..] };
    let code = groups.concat();
    let is_even = groups.iter().all(|group| group.len() == groups[0].len());
    let digits = code.bytes().filter(u8::is_ascii_digit).count();
    let turns = code.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit()).count();
    let is_capitals = !code.contains(|letter: char| letter.is_ascii_lowercase());
    let fits = match code.len() {
        length @ 4..=10 if digits == length => true,
        5..=12 => turns > 2 || (is_capitals && (digits > 0 || groups.len() > 1)),
        _ => false,
    };
    (fits && is_even && code.bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some(code)
}

fn stands_alone(text: &str, token: &Match) -> bool {
    let is_bare = |rest: Option<&str>| !rest.unwrap_or_default().contains(char::is_alphanumeric);
    is_bare(end(&text[..token.start()], 40).rsplit('\n').next())
        && is_bare(start(&text[token.end()..], 40).lines().next())
}

fn is_pointed_at(text: &str, token: &Match) -> bool {
    let before = pattern!(r"(?: is| ist| lautet| est| es| é| è|[:：は为])[ \t\n*`]*$");
    before.is_match(end(&text[..token.start()], 24))
        || pattern!(r"^[* ]*(?:is your|ist dein|ist Ihr|est votre|es tu)")
            .is_match(start(&text[token.end()..], 24))
}

/// The higher, the likelier that this is the mail's code.
fn rank(text: &str, token: &Match) -> Option<(usize, String)> {
    // A sign may stand before it, and the next sentence may follow without a space.
    let digits = pattern!(r"^#?([0-9]{4,10})(?:[.,][A-Z][a-z]*)?$").captures(token.as_str());
    let word = digits.as_ref().map_or(token.as_str(), |found| &found[1]);
    // Only its place tells a code of letters from a word.
    let is_lettered = pattern!(r"^(?:[A-Z]{5,8}|[a-z]{3,6}(?:-[a-z]{3,6}){2,})$").is_match(word);
    let code = shaped(word).or(is_lettered.then(|| word.to_owned()))?;
    let is_marked = stands_alone(text, token) || is_pointed_at(text, token);
    let around = |before, after| {
        format!("{} {}", end(&text[..token.start()], before), start(&text[token.end()..], after))
            .to_lowercase()
    };
    let is_digits = code.bytes().all(|byte| byte.is_ascii_digit());
    let is_year = code.len() == 4 && (code.starts_with("19") || code.starts_with("20"));
    if (is_lettered || is_year) && !is_marked || is_labelled_otherwise(text, token) {
        return None;
    }
    let is_possible = |before, after| {
        let is_plain = is_digits && pattern!(r"your code(?: is|:)[:* \n]*$").is_match(&around(30, 0));
        let is_innocent = || innocent_words().is_match(&around(160, 80).replace("in order to", ""));
        is_plain || possible_words().is_match(&around(before, after)) && !is_innocent()
    };
    let rank = match is_marked {
        true if sure_words().is_match(&around(60, 60)) => 4,
        true if sure_words().is_match(&around(400, 200)) => 3,
        false if sure_words().is_match(&around(50, 50)) => 2,
        true if !is_lettered && is_possible(120, 60) => 1,
        false if is_digits && is_possible(20, 0) => 1,
        _ => return None,
    };
    Some((if is_lettered { rank } else { 4 + 2 * rank + usize::from(is_digits) }, code))
}

/// Such as an order's number, in a mail whose footer warns against sharing codes.
fn is_labelled_otherwise(text: &str, token: &Match) -> bool {
    let label =
        pattern!(r"(?:order|booking|invoice|ticket|reference|customer)(?: number| no\.?| id)?[: *]*$");
    let before = end(&text[..token.start()], 80).to_lowercase();
    let sentence = before.rsplit(['\n', '.']).next().unwrap_or_default();
    label.is_match(&before) && !sure_words().is_match(sentence)
}

pub fn likeliest(text: &str) -> Option<String> {
    let lower = text.to_lowercase();
    if !sure_words().is_match(&lower) && !possible_words().is_match(&lower) {
        return None;
    }
    let ranked = token().find_iter(text).filter_map(|token| rank(text, &token));
    let best = ranked.min_by_key(|(rank, _)| std::cmp::Reverse(*rank)).map(|(_, code)| code);
    best.or_else(|| Some(given_password().captures(text)?[2].to_owned()))
}

fn given_password() -> &'static Regex {
    pattern!(r"((?i-u:(?:temporary|one[- ]time|new) password)(?: is:?|:)[ \t\n*`]*)([a-z]*[!-`{-~][!-~]{4,})")
}

/// All that could be one, since the likeliest may not be it.
pub fn withhold(text: &str) -> String {
    let text = given_password().replace_all(text, format!("${{1}}{WITHHELD}"));
    let shown = token().replace_all(&text, |found: &Captures| {
        let (token, word) = (found.get_match(), &found[0]);
        let digits = word.bytes().filter(u8::is_ascii_digit).count();
        let is_odd =
            word.len() >= 5 && (word.matches('-').count() > 1 || word == word.to_uppercase() && digits == 0);
        let is_suspect = (digits >= 3 && !word.starts_with(['$', '€', '£']) && !word.contains('@'))
            || shaped(word).is_some()
            || (is_odd || digits > 0 && word.len() >= 5)
                && (stands_alone(&text, &token) || is_pointed_at(&text, &token));
        if is_suspect { WITHHELD } else { word }.to_owned()
    });
    shown.into_owned()
}
