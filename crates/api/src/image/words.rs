//! A Dockerfile's words: quotes, backslashes, and `$NAME`, `${NAME}`, `${NAME:-default}` and the like.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use roost_wire::{Error, Result};

type Variables = BTreeMap<String, String>;

/// The longest argument or variable that Linux passes to a program.
const MAX_LENGTH: usize = 128 << 10;
const MAX_DEPTH: usize = 16;

pub fn expand(word: &str, variables: &Variables) -> Result<String> {
    Reader { rest: word.chars().peekable(), variables, depth: 0 }.until(None, true)
}

/// Quotes are ordinary characters, as in a here-document.
pub fn expand_text(text: &str, variables: &Variables) -> Result<String> {
    Reader { rest: text.chars().peekable(), variables, depth: 0 }.until(None, false)
}

/// Splits at spaces that are neither quoted nor escaped. The words keep their quotes.
pub fn split_words(line: &str) -> Vec<&str> {
    let (mut quote, mut is_escaped) = (None, false);
    let is_gap = |c: char| {
        match (std::mem::take(&mut is_escaped), quote, c) {
            (true, ..) => {}
            (_, None | Some('"'), '\\') => is_escaped = true,
            (_, None, '"' | '\'') => quote = Some(c),
            (_, None, _) => return c.is_whitespace(),
            (_, Some(open), _) => quote = quote.filter(|_| c != open),
        }
        false
    };
    line.split(is_gap).filter(|word| !word.is_empty()).collect()
}

struct Reader<'a> {
    rest: Peekable<Chars<'a>>,
    variables: &'a Variables,
    depth: usize,
}

impl Reader<'_> {
    fn until(&mut self, end: Option<char>, is_bare: bool) -> Result<String> {
        let mut text = String::new();
        self.depth += 1;
        while text.len() <= MAX_LENGTH && self.depth <= MAX_DEPTH {
            match self.rest.next() {
                next if next == end => {
                    self.depth -= 1;
                    return Ok(text);
                }
                None => return Err(unclosed(end.unwrap_or_default())),
                Some('$') => text += &self.variable()?,
                Some('\\') => {
                    let escaped = self.rest.next_if(|c| is_bare || "$\\".contains(*c) || Some(*c) == end);
                    text.push(escaped.unwrap_or('\\'));
                }
                Some('"') if is_bare => text += &self.until(Some('"'), false)?,
                Some('\'') if is_bare => {
                    text.extend(std::iter::from_fn(|| self.rest.next_if(|c| *c != '\'')));
                    self.rest.next().ok_or_else(|| unclosed('\''))?;
                }
                Some(c) => text.push(c),
            }
        }
        Err(Error::invalid("a value is over 128 KiB long, or is nested too deeply"))
    }

    fn variable(&mut self) -> Result<String> {
        let is_braced = self.rest.next_if_eq(&'{').is_some();
        let name: String =
            std::iter::from_fn(|| self.rest.next_if(|c| c.is_ascii_alphanumeric() || *c == '_')).collect();
        let mut value = self.variables.get(&name).cloned();
        if !is_braced {
            return Ok(if name.is_empty() { "$".to_owned() } else { value.unwrap_or_default() });
        }
        if self.rest.next_if_eq(&':').is_some() {
            value.take_if(|value| value.is_empty());
        }
        match self.rest.next().ok_or_else(|| unclosed('}'))? {
            '}' => Ok(value.unwrap_or_default()),
            '-' => self.until(Some('}'), true).map(|other| value.unwrap_or(other)),
            '+' => self.until(Some('}'), true).map(|other| value.map(|_| other).unwrap_or_default()),
            '?' => {
                let complaint = self.until(Some('}'), true)?;
                value.ok_or_else(|| Error::invalid(format_args!("{name} is not set: {complaint}")))
            }
            other => Err(Error::invalid(format_args!("`${{{name}{other}...}}` is not supported"))
                .hint("`-`, `+` and `?` are, with or without a colon")),
        }
    }
}

fn unclosed(by: char) -> Error {
    Error::invalid(format_args!("a closing {by} is missing"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_read_as_docker_reads_them() {
        let variables = [("A", "a b"), ("EMPTY", "")].map(|(name, value)| (name.into(), value.into())).into();
        for (word, meaning) in [
            ("$A/${A}x$NONE", "a b/a bx"),
            (r#"'$A'"$A \" \n"\$A\ "#, r#"$Aa b " \n$A "#),
            ("${EMPTY:-x}${EMPTY-y}${NONE-${A:+z}}${NONE+w}", "xz"),
            ("5$ $(id)", "5$ $(id)"),
        ] {
            assert_eq!(expand(word, &variables).unwrap(), meaning);
        }
        for word in ["'a", "\"a", "${A", "${A#a}", "${NONE:?needed}", &"${A:-".repeat(10_000)] {
            assert!(expand(word, &variables).is_err(), "{word}");
        }
        assert_eq!(expand_text(r#"it's "$A" \d"#, &variables).unwrap(), r#"it's "a b" \d"#);
        assert_eq!(split_words(r#" a="b c"  d=e\ f 'g\' h"#), [r#"a="b c""#, r"d=e\ f", r"'g\'", "h"]);
    }
}
