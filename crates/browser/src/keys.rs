//! Keys by their names, as a US keyboard sends them.

use roost_wire::{Error, Result};
use serde_json::{Value, json};

const NAMED: [(&str, u8); 14] = [
    ("Backspace", 8),
    ("Tab", 9),
    ("Enter", 13),
    ("Escape", 27),
    ("Space", 32),
    ("PageUp", 33),
    ("PageDown", 34),
    ("End", 35),
    ("Home", 36),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
    ("Delete", 46),
];
/// Each is a bit, in this order.
const MODIFIERS: [&[&str]; 4] = [&["alt"], &["control", "ctrl"], &["meta", "cmd"], &["shift"]];
const ALT: u8 = 1;
const SHIFT: u8 = 8;

pub struct Key {
    /// One of [`NAMED`], or a character.
    pub name: String,
    modifiers: u8,
}

impl Key {
    /// Such as `Enter`, `a` or `Control+Shift+ArrowLeft`.
    pub fn parse(chord: &str) -> Result<Self> {
        let unknown = || {
            let names = NAMED.map(|(name, _)| name).join(", ");
            Error::invalid(format_args!("{chord:.80?} is not a key")).hint(format_args!(
                "give a character or one of {names}, after any of Control+, Alt+, Meta+ and Shift+"
            ))
        };
        let (mut name, mut modifiers) = (chord, 0);
        while let Some((first, rest)) = name.split_once('+').filter(|(_, rest)| !rest.is_empty()) {
            let bit = MODIFIERS.iter().position(|names| names.contains(&&*first.to_lowercase()));
            (name, modifiers) = (rest, modifiers | 1 << bit.ok_or_else(unknown)?);
        }
        match (NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)), name.parse::<char>()) {
            (Some((name, _)), _) => Ok(Self { name: (*name).to_owned(), modifiers }),
            (None, Ok(character)) if !character.is_control() => Ok(Self { modifiers, ..Self::of(character) }),
            _ => Err(unknown()),
        }
    }

    pub fn of(character: char) -> Self {
        Self { name: if character == ' ' { "Space".into() } else { character.into() }, modifiers: 0 }
    }

    pub fn is_character(&self) -> bool {
        self.name.chars().count() == 1
    }

    /// Whether a page may take it as a command, as opposed to writing or editing.
    pub fn is_shortcut(&self, is_in_field: bool) -> bool {
        let is_plain = self.modifiers & !SHIFT == 0;
        let edits = self.modifiers & ALT == 0 && "acxyz".contains(&self.name.to_lowercase());
        self.is_character() && if is_plain { !is_in_field } else { !edits }
    }

    pub fn pastes(&self) -> bool {
        self.modifiers & !SHIFT != 0 && self.name.eq_ignore_ascii_case("v")
    }

    /// Down, and then up.
    pub fn events(&self) -> [(&'static str, Value); 2] {
        let first = self.name.chars().next().unwrap_or_default().to_ascii_uppercase();
        let (code, number) = match NAMED.iter().find(|(name, _)| *name == self.name) {
            Some((name, number)) => ((*name).to_owned(), *number),
            None if first.is_ascii_uppercase() => (format!("Key{first}"), first as u8),
            None if first.is_ascii_digit() => (format!("Digit{first}"), first as u8),
            None => (String::new(), 0),
        };
        let key = if self.name == "Space" { " " } else { &self.name };
        let text = match key {
            _ if self.modifiers & !SHIFT != 0 => "",
            "Enter" => "\r",
            _ if key.chars().count() == 1 => key,
            _ => "",
        };
        let event = |kind: &str, text: &str| {
            let params = json!({
                "type": kind, "key": key, "code": code, "windowsVirtualKeyCode": number,
                "modifiers": self.modifiers, "text": text,
            });
            ("Input.dispatchKeyEvent", params)
        };
        [event(if text.is_empty() { "rawKeyDown" } else { "keyDown" }, text), event("keyUp", "")]
    }
}
