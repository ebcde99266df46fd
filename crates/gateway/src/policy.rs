//! Which hosts a computer may reach, and for what. No I/O.

use roost_api::gateway::{Api, Pattern, Rules};

/// Every computer may fetch from these, without credentials.
const CODE_HOSTS: [&str; 8] = [
    "github.com",
    "codeload.github.com",
    "raw.githubusercontent.com",
    "objects.githubusercontent.com",
    "release-assets.githubusercontent.com",
    "gitlab.com",
    "bitbucket.org",
    "codeberg.org",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The user allowed the host.
    Full,
    /// Downloads and git fetches only.
    Fetch,
    /// Inference only, with the boot token.
    Model(Api),
}

/// The only way to name an upstream. Only [`authorize`] makes one.
pub struct Permit<'a> {
    host: &'a str,
    access: Access,
}

impl Permit<'_> {
    pub fn host(&self) -> &str {
        self.host
    }

    pub fn access(&self) -> Access {
        self.access
    }
}

pub fn authorize<'a>(rules: &Rules, host: &'a str) -> Option<Permit<'a>> {
    let best = |patterns: &[Pattern]| patterns.iter().filter_map(|pattern| pattern.fit(host)).max();
    let (allowed, denied) = (best(&rules.allow), best(&rules.deny));
    let access = match Api::ALL.into_iter().find(|api| api.host() == host) {
        _ if denied.is_some() && denied >= allowed => return None,
        Some(api) => Access::Model(api),
        None if allowed.is_some() => Access::Full,
        None if CODE_HOSTS.contains(&host) => Access::Fetch,
        None => return None,
    };
    Some(Permit { host, access })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_exact_pattern_decides() {
        let patterns =
            |texts: &[&str]| texts.iter().map(|text| text.to_string().try_into().unwrap()).collect();
        let rules = Rules {
            allow: patterns(&["*.a.test", "OK.bad.a.test.", "gitlab.com"]),
            deny: patterns(&["*.bad.a.test", "github.com"]),
        };
        for (host, expected) in [
            ("x.a.test", Some(Access::Full)),
            ("a.test", None),
            ("xa.test", None),
            ("x.bad.a.test", None),
            ("ok.bad.a.test", Some(Access::Full)),
            ("github.com", None),
            ("gitlab.com", Some(Access::Full)),
            ("codeberg.org", Some(Access::Fetch)),
            ("api.anthropic.com", Some(Access::Model(Api::Anthropic))),
        ] {
            assert_eq!(authorize(&rules, host).map(|permit| permit.access()), expected, "{host}");
        }
    }
}
