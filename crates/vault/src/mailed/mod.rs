//! What in a mail would let its reader into an account: a one-time code, or a link that resets a
//! password or signs in.
//!
//! A mail that exists to carry one is guarded, and loses every link and all that is shaped like a
//! code. Any other loses only the links that look the part, so that receipts and tickets stay whole.

mod codes;
mod links;

use crate::pattern;

const WITHHELD: &str = "[withheld]";
/// Such a mail comes to its point early.
const MAX_EXAMINED: usize = 20_000;

#[derive(Clone, Default)]
pub struct Screen {
    /// The likeliest one-time code, as it is to be typed.
    pub code: Option<String>,
    pub is_guarded: bool,
    /// Whoever used its code could choose the account's password.
    pub is_reset: bool,
    /// Anything at all is withheld.
    pub withholds: bool,
}

fn start(text: &str, most: usize) -> &str {
    &text[..text.floor_char_boundary(most)]
}

fn end(text: &str, most: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(most))..]
}

/// Mails pad their previews, and part their digits, with characters that show as nothing.
fn visible(text: &str) -> String {
    text.replace(['\u{ad}', '\u{34f}', '\u{200b}', '\u{200c}', '\u{200d}', '\u{2060}', '\u{feff}'], "")
}

/// Takes lower case.
fn is_about_resetting(text: &str) -> bool {
    let reset = pattern!(
        r"(?:reset|recover|chang|forgot|choose|set up|create)[^\n,]{0,30} password|new password|password (?:reset|recovery|change)"
        r"|account recovery|recover your|(?:reset|recovery) code|zurücksetz|zurückzusetz|réinitialis|restablec"
        r"|redefini|reimpost|wachtwoord[a-z ]{0,20}(?:herstel|opnieuw)|сброс|再設定|重置|재설정"
    );
    reset.is_match(text)
}

/// Takes lower case.
fn is_about_entering(text: &str) -> bool {
    let entering = pattern!(
        r"(?-u:\b)(?:sign|log)[- ]?(?:in|on)(?:to)?(?-u:\b)|magic link|(?:verify|confirm|activate)[a-z ]{0,20} (?:e-?mail|account|identity|device)"
        r"|anmeld|einlogg|inlog|connexion|connecter|iniciar sesi|inicio de sesi|accedi|войти|ログイン|登录|로그인"
    );
    entering.is_match(text) || is_about_resetting(text)
}

impl Screen {
    /// `texts` are its plain part and its HTML as Markdown.
    pub fn of(subject: &str, texts: &[&str]) -> Self {
        let bodies: Vec<_> = texts.iter().map(|text| links::left_out(&visible(text))).collect();
        let subject = visible(subject);
        let whole = |body: &String| format!("{subject}\n{}", start(body, MAX_EXAMINED));
        let code = bodies.iter().chain([&String::new()]).find_map(|body| codes::likeliest(&whole(body)));
        let openings: Vec<_> = bodies.iter().map(|body| start(body, 1000).to_lowercase()).collect();
        let asked = pattern!(
            r"(?:request(?:ed)?|asked|(?:code|link|button)(?: below)?) (?:to|a|for) (?:[^.,]|\.[a-z]){0,50}"
        );
        let requests =
            || openings.iter().flat_map(|opening| asked.find_iter(opening)).map(|found| found.as_str());
        let subject = subject.to_lowercase();
        let is_reset = is_about_resetting(&subject) || requests().any(is_about_resetting);
        let invites = pattern!(
            r"(?:sign|log)[- ]?(?:in|on) ?(?:to|link|request|with)|your [a-z ]{0,20}(?:sign-?in|login)|magic link"
            r"|(?:verify|confirm|activate) your[a-z ]{0,20} (?:e-?mail|account|identity|device)|anmelde-?link"
            r"|bei .{1,30} anmelden|lien de connexion|connectez-vous|inicia.? sesi|accedi a|войти|ログイン|登录|로그인"
        );
        let is_invitation = invites.is_match(&subject) && texts.iter().any(|text| links::has_any(text));
        let is_guarded = code.is_some() || is_reset || is_invitation;
        Self {
            code,
            is_guarded,
            is_reset,
            withholds: is_guarded || texts.iter().any(|text| Self::has_link(text)),
        }
    }

    /// One that would be withheld from any mail.
    pub fn has_link(text: &str) -> bool {
        links::withhold(text, false) != text
    }

    /// For the mail's subject or any of its texts.
    pub fn withhold(&self, text: &str) -> String {
        match self {
            Self { is_guarded: true, .. } => codes::withhold(&links::withhold(&visible(text), true)),
            Self { withholds: true, .. } => links::withhold(text, false),
            _ => text.to_owned(),
        }
    }
}
