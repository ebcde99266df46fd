//! The stock images.

use roost_wire::{Error, Result};

use crate::cache::{Artifact, Cache};
use crate::debian::SUITE;

const PACKAGES: &str = "bash,bash-completion,build-essential,ca-certificates,curl,file,git,iproute2,jq,less,nano,\
    netbase,nodejs,npm,openssh-client,pkg-config,procps,python-is-python3,python3,python3-dev,python3-pip,\
    python3-venv,ripgrep,strace,sudo,unzip,wget,xz-utils,zip";

/// Whether an image boots its own init, which needs a real Linux kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Init {
    Never,
    Required,
    OnVm,
}

#[derive(Debug)]
pub struct Image {
    pub name: &'static str,
    pub init: Init,
    /// A shell command, run as root at each boot. A template is saved once `ready` succeeds.
    pub start: Option<&'static str>,
    pub ready: Option<&'static str>,
    pub env: &'static [(&'static str, &'static str)],
    /// The least memory that a computer gets unless it asks for a size.
    pub memory: u64,
    extra_packages: &'static str,
}

const BASE: Image = Image {
    name: "base",
    init: Init::Never,
    start: None,
    ready: None,
    env: &[],
    memory: 0,
    extra_packages: "",
};

static IMAGES: [Image; 2] = [
    BASE,
    Image {
        name: "systemd",
        init: Init::Required,
        extra_packages: ",dbus,docker-cli,docker.io,e2fsprogs,kmod,systemd-sysv",
        ..BASE
    },
];

impl Image {
    pub fn named(name: &str) -> Result<&'static Self> {
        IMAGES.iter().find(|image| image.name == name).ok_or_else(|| {
            let names = IMAGES.each_ref().map(|image| image.name).join(", ");
            Error::not_found(format_args!("there is no image named {name:?}"))
                .hint(format_args!("the images are: {names}"))
        })
    }
}

impl Cache {
    pub fn image(&self, image: &Image) -> Result<Artifact> {
        let (packages, script) = (format!("{PACKAGES}{}", image.extra_packages), include_str!("base.sh"));
        self.get(image.name, &[SUITE, &packages, script].map(str::as_bytes), |build| {
            let (tree, hook) = (build.scratch.join("tree"), format!("--customize-hook={script}"));
            let unread = ["man", "info", "locale", "doc"]
                .map(|part| format!("--dpkgopt=path-exclude=/usr/share/{part}/*"));
            let mut options = unread.each_ref().map(String::as_str).to_vec();
            options.extend([
                "--dpkgopt=path-include=/usr/share/doc/*/copyright",
                "--dpkgopt=force-unsafe-io",
                &hook,
            ]);
            build.debian("minbase", &packages, &options, &tree)?;
            build.pack(&tree, None)
        })
    }
}
