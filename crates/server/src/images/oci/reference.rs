//! `[HOST/]REPOSITORY[:TAG][@DIGEST]`, as Docker reads it.

use roost_wire::{Error, Result};

#[derive(Debug, PartialEq)]
pub struct Reference {
    pub host: String,
    pub repository: String,
    /// A digest, or else a tag.
    pub version: String,
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self> {
        let (name, digest) = text.split_once('@').map_or((text, None), |(name, digest)| (name, Some(digest)));
        let (name, tag) =
            name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, "latest"));
        let named_host =
            name.split_once('/').filter(|(host, _)| host.contains(['.', ':']) || *host == "localhost");
        let (host, repository) = match named_host.unwrap_or(("docker.io", name)) {
            ("docker.io" | "index.docker.io", path) if path.contains('/') => {
                ("registry-1.docker.io", path.to_owned())
            }
            ("docker.io" | "index.docker.io", path) => ("registry-1.docker.io", format!("library/{path}")),
            (host, path) => (host, path.to_owned()),
        };
        let is_fit = |part: &str, others: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && part.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        if text.len() > 512
            || !is_fit(host, ".-:")
            || !repository.split('/').chain([tag]).all(|part| is_fit(part, "._-"))
        {
            return Err(Error::invalid("that is not the name of an image")
                .hint("write it as in `ubuntu:24.04` or `ghcr.io/owner/name`"));
        }
        let version =
            digest.map_or_else(|| Ok(tag.to_owned()), |digest| super::checked(digest.to_owned()))?;
        Ok(Self { host: host.to_ascii_lowercase(), repository, version })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_read_as_docker_reads_them() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (text, meaning) in [
            ("ubuntu", "registry-1.docker.io library/ubuntu latest"),
            ("docker.io/owner/name:1.2", "registry-1.docker.io owner/name 1.2"),
            ("localhost:5000/a/b/c", "localhost:5000 a/b/c latest"),
            (&format!("ghcr.io/a/b:v1@{digest}"), &format!("ghcr.io a/b {digest}")),
        ] {
            let Reference { host, repository, version } = Reference::parse(text).unwrap();
            assert_eq!(format!("{host} {repository} {version}"), meaning);
        }
        for text in ["", "a:", "a/../b", "a.io/b?c", "a@sha256:../x", "a b", "https://a.io/b"] {
            assert!(Reference::parse(text).is_err(), "{text}");
        }
    }
}
