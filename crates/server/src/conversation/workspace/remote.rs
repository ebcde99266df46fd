//! The names of repositories and branches.

use roost_api::network::Rule;
use roost_wire::{Error, Result};
use url::Url;

pub const GITHUB: &str = "github.com";

pub struct Remote(Url);

impl Remote {
    /// Takes an HTTPS URL, the same without its scheme, SSH's `git@host:path`, or GitHub's `owner/name`.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let whole = match (text.strip_prefix("git@"), text.split_once('/')) {
            _ if text.contains("://") => text.to_owned(),
            (Some(place), _) => format!("https://{}", place.replacen(':', "/", 1)),
            (None, Some((owner, _))) if !owner.contains('.') => format!("https://{GITHUB}/{text}"),
            (None, _) => format!("https://{text}"),
        };
        let wrong = |cause: &str| {
            Error::invalid(format_args!("the repository's address {cause}"))
                .hint("write it as in `https://github.com/owner/name`")
        };
        let mut url = Url::parse(&whole).map_err(|_| wrong("is not a URL"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(wrong("holds a login, which the computer must not see")
                .hint("connect GitHub, or give the token to `roost secret set`"));
        }
        if url.scheme() != "https" || url.query().is_some() || url.fragment().is_some() {
            return Err(wrong("is not a plain HTTPS URL"));
        }
        url.path_segments_mut().map_err(|()| wrong("has no path"))?.pop_if_empty();
        let remote = Self(url);
        remote.rule("push ").map_err(|_| wrong("names no repository"))?;
        if remote.name().is_empty() { Err(wrong("names no repository")) } else { Ok(remote) }
    }

    pub fn url(&self) -> String {
        self.0.to_string()
    }

    fn path(&self) -> &str {
        self.0.path().trim_start_matches('/').trim_end_matches(".git")
    }

    /// What its folder is called.
    pub fn name(&self) -> &str {
        self.path().rsplit('/').next().unwrap_or_default().trim_start_matches(['.', '~'])
    }

    pub fn rule(&self, scope: &str) -> Result<Rule> {
        format!("{scope}{}", self.0).parse()
    }

    /// Its `owner/name`, if it is on GitHub.
    pub fn on_github(&self) -> Option<&str> {
        let is_plain = |part: &str| part.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(&c));
        let (owner, name) = self.path().split_once('/')?;
        (self.0.authority() == GITHUB && is_plain(owner) && is_plain(name)).then(|| self.path())
    }
}

/// Leaves the finer rules to git, but lets nothing pass for an option or a refspec.
pub fn check_branch(name: &str) -> Result<()> {
    let is_odd = |c: char| c.is_control() || c.is_whitespace() || "~^:?*[\\".contains(c);
    if name.is_empty()
        || name.len() > 200
        || name.starts_with(['-', '+'])
        || name.contains(is_odd)
        || name.contains("..")
    {
        return Err(Error::invalid(format_args!(
            "{:?} is not a branch's name",
            crate::conversation::one_line(name)
        )));
    }
    Ok(())
}

/// A title as the name of a computer or a branch.
pub fn slug(title: &str) -> String {
    let mut slug = String::new();
    for word in title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if !slug.is_empty() && slug.len() + word.len() >= 32 {
            break;
        }
        slug.extend(slug.chars().next().map(|_| '-'));
        slug.extend(word.to_lowercase().chars().take(32));
    }
    if slug.is_empty() { "chat".into() } else { slug }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_usual_spelling_names_the_same_repository() {
        for text in [
            "o/r",
            "github.com/o/r",
            "https://github.com/o/r/",
            "https://GitHub.com/o/r.git",
            "git@github.com:o/r.git",
        ] {
            let remote = Remote::parse(text).unwrap();
            assert_eq!((remote.on_github(), remote.name()), (Some("o/r"), "r"), "{text}");
            assert_eq!(remote.rule("push ").unwrap().to_string(), "push github.com/o/r");
        }
        assert_eq!(Remote::parse("https://git.example.com/o/r").unwrap().on_github(), None);
        for text in [
            "",
            "--upload-pack=x",
            "file:///etc",
            "ext::sh",
            "https://me:key@example.com/r",
            "https://example.com/",
        ] {
            assert!(Remote::parse(text).is_err(), "{text}");
        }
    }
}
