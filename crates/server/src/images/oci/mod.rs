//! OCI images, from a registry or an archive. The server reads their descriptions, and passes
//! their layers on to a builder as streams.

mod archive;
mod reference;
mod registry;
mod streams;

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use roost_api::image::Login;
use roost_wire::guest::Defaults;
use roost_wire::{Context, Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use self::archive::Archive;
use self::reference::Reference;
use self::registry::Registry;
pub use self::streams::decompressed;
use self::streams::verified;
use roost_outside::{Chunks, Outside, gather};

const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
const MAX_LAYERS: usize = 256;

const MAX_INDEXES: usize = 4;

pub struct Oci {
    store: Store,
    pub layers: Vec<Layer>,
    pub defaults: Defaults,
}

#[derive(Clone)]
pub struct Layer {
    blob: String,
    /// The digest of its tar, which is the same however it is stored.
    pub content: String,
}

enum Store {
    Registry(Box<Registry>),
    Archive(Archive),
}

/// An image's manifest, or an index of them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    manifests: Vec<Descriptor>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    platform: Option<Platform>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
}

#[derive(Deserialize)]
struct Configuration {
    #[serde(flatten)]
    platform: Platform,
    config: Option<Execution>,
    rootfs: Contents,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Execution {
    env: Option<Vec<String>>,
    user: Option<String>,
    working_dir: Option<String>,
}

#[derive(Deserialize)]
struct Contents {
    diff_ids: Option<Vec<String>>,
}

impl Platform {
    fn is_ours(&self) -> bool {
        matches!(&*self.os, "linux" | "") && matches!(&*self.architecture, ARCHITECTURE | "")
    }
}

impl Oci {
    pub async fn pull(outside: Arc<dyn Outside>, reference: &str, login: Option<Login>) -> Result<Self> {
        let reference = Reference::parse(reference)?;
        let version = reference.version.clone();
        let mut store = Store::Registry(Box::new(Registry::new(outside, reference, login)));
        let manifest = store.document("manifests", &version).await?;
        Self::with_manifest(store, manifest).await
    }

    pub async fn read(path: PathBuf) -> Result<Self> {
        let archive = Archive::open(path).await?;
        if let Some((configuration, layers)) = archive.saved_by_docker().await? {
            return Self::with_configuration(Store::Archive(archive), &configuration, layers).await;
        }
        let mut store = Store::Archive(archive);
        let index = store
            .document("", "index.json")
            .await
            .hint("give an OCI archive, or what `docker save` writes")?;
        Self::with_manifest(store, index).await
    }

    async fn with_manifest(mut store: Store, mut manifest: Manifest) -> Result<Self> {
        for _ in 0..MAX_INDEXES {
            if let Some(configuration) = manifest.config {
                let layers = manifest
                    .layers
                    .into_iter()
                    .flatten()
                    .map(|layer| checked(layer.digest))
                    .collect::<Result<_>>()?;
                return Self::with_configuration(store, &checked(configuration.digest)?, layers).await;
            }
            if manifest.manifests.iter().filter(|image| image.platform.is_none()).count() > 1 {
                return Err(Error::invalid("it holds several images").hint("save one by itself"));
            }
            let mut listed = manifest.manifests.into_iter();
            let ours = listed.find(|image| image.platform.as_ref().is_none_or(Platform::is_ours));
            let ours =
                ours.ok_or_else(|| Error::invalid(format_args!("it has no image for linux/{ARCHITECTURE}")))?;
            manifest = store.document("manifests", &checked(ours.digest)?).await?;
        }
        Err(Error::invalid("its indexes lead only to more indexes"))
    }

    async fn with_configuration(mut store: Store, name: &str, blobs: Vec<String>) -> Result<Self> {
        let Configuration { platform, config, rootfs } = store.document("blobs", name).await?;
        if !platform.is_ours() {
            let Platform { os, architecture } = platform;
            return Err(Error::invalid(format_args!(
                "it is for {os:.20}/{architecture:.20}, and this host runs linux/{ARCHITECTURE}"
            )));
        }
        let contents = rootfs.diff_ids.unwrap_or_default();
        if contents.len() != blobs.len() || blobs.len() > MAX_LAYERS {
            return Err(Error::invalid(format_args!(
                "it has over {MAX_LAYERS} layers, or its configuration lists others"
            )));
        }
        let layers = blobs
            .into_iter()
            .zip(contents)
            .map(|(blob, content)| Ok(Layer { blob, content: checked(content)? }));
        let Execution { env, user, working_dir } = config.unwrap_or_default();
        let pairs = env.iter().flatten().filter_map(|pair| pair.split_once('='));
        let defaults = Defaults {
            env: pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            user: user.filter(|user| !user.is_empty()),
            cwd: working_dir
                .map(|path| format!("/{}", path.trim_start_matches('/')))
                .filter(|path| path != "/"),
        };
        if serde_json::to_vec(&defaults)?.len() > super::steps::MAX_ENVIRONMENT {
            return Err(Error::invalid("its variables are over 512 KiB long"));
        }
        Ok(Self { store, layers: layers.collect::<Result<_>>()?, defaults })
    }

    /// The layer's tar, which ends in an error unless it is what the configuration says.
    pub async fn open(&mut self, layer: &Layer) -> Result<Chunks> {
        Ok(verified(decompressed(self.store.open("blobs", &layer.blob).await?), layer.content.clone()))
    }
}

impl Store {
    /// `name` is a digest, a tag, or a path in an archive.
    async fn open(&mut self, kind: &str, name: &str) -> Result<Chunks> {
        let chunks = match self {
            Self::Registry(registry) => registry.get(kind, name).await?,
            Self::Archive(archive) => archive.get(&name.replace("sha256:", "blobs/sha256/")).await?,
        };
        Ok(if name.starts_with("sha256:") { verified(chunks, name.to_owned()) } else { chunks })
    }

    async fn document<T: DeserializeOwned>(&mut self, kind: &str, name: &str) -> Result<T> {
        parse(&gather(self.open(kind, name).await?).await?)
    }
}

/// The parser's own message may quote any length of the document.
fn parse<T: DeserializeOwned>(json: &Bytes) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        Error::invalid(format_args!("its description is malformed: {:.200}", error.to_string()))
    })
}

fn checked(digest: String) -> Result<String> {
    match digest.strip_prefix("sha256:") {
        Some(hex) if hex.len() == 64 && hex.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
            Ok(digest.to_ascii_lowercase())
        }
        _ => Err(Error::invalid(format_args!("`{digest:.80}` is not a SHA-256 digest"))),
    }
}
