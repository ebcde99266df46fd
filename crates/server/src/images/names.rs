//! `NAME` or `NAME:TAG`.

use std::fmt;

use roost_wire::{Error, Result};

pub const DEFAULT_TAG: &str = "default";

pub struct Name {
    pub image: String,
    pub tag: Option<String>,
}

impl Name {
    /// Case does not count. Nor does the `TEAM/` that E2B puts in front: a user sees only their own.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim().to_ascii_lowercase();
        let text = text.split_once('/').map_or(&*text, |(_team, rest)| rest);
        let (image, tag) = text.split_once(':').map_or((text, None), |(image, tag)| (image, Some(tag)));
        Ok(Self { image: checked("name of an image", image)?, tag: tag.map(self::tag).transpose()? })
    }

    /// No image has a name that is unfit.
    pub fn to_find(text: &str) -> Result<Self> {
        Self::parse(text).map_err(|error| Error { kind: roost_wire::Kind::NotFound, ..error })
    }

    pub fn missing(&self) -> Error {
        Error::not_found(format_args!("there is no image named \"{self}\""))
            .hint("`roost image ls` lists them")
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.image)?;
        self.tag.iter().filter(|tag| *tag != DEFAULT_TAG).try_for_each(|tag| write!(f, ":{tag}"))
    }
}

pub fn tag(text: &str) -> Result<String> {
    checked("tag", &text.to_ascii_lowercase())
}

fn checked(what: &str, text: &str) -> Result<String> {
    let is_fit = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if (1..=128).contains(&text.len()) && text.chars().all(is_fit) && !text.starts_with('.') {
        return Ok(text.to_owned());
    }
    let shown: String = text.chars().take(130).collect();
    Err(Error::invalid(format_args!("{shown:?} cannot be the {what}"))
        .hint("use up to 128 letters, digits, hyphens, underscores and dots"))
}
