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
    /// The start command keeps its input open, and the server finds its process by the image's name.
    pub is_spoken_to: bool,
    pub env: &'static [(&'static str, &'static str)],
    /// The least memory that a computer gets unless it asks for a size.
    pub memory: u64,
    /// The image whose recipe and built disk it shares.
    disk_of: Option<&'static str>,
    extra_packages: &'static str,
    /// A script that runs after the one that all images share.
    finish: Option<&'static str>,
}

const BASE: Image = Image {
    name: "base",
    init: Init::Never,
    start: None,
    ready: None,
    is_spoken_to: false,
    env: &[],
    memory: 0,
    disk_of: None,
    extra_packages: "",
    finish: None,
};

const DESKTOP: Image = Image {
    name: "desktop",
    init: Init::OnVm,
    start: Some("/opt/roost/platform/desktop/start"),
    ready: Some("/opt/roost/platform/desktop/ready"),
    env: &[
        ("DBUS_SESSION_BUS_ADDRESS", "unix:path=/run/desktop/bus"),
        ("DISPLAY", ":0"),
        // dconf keeps a deleted file open, with which gVisor cannot save a computer.
        ("GSETTINGS_BACKEND", "keyfile"),
        ("NO_AT_BRIDGE", "1"),
        ("XDG_CURRENT_DESKTOP", "XFCE"),
    ],
    memory: 2 << 30,
    extra_packages: ",adwaita-icon-theme,chromium,dbus,dbus-x11,fonts-dejavu-core,fonts-liberation,\
        fonts-noto-color-emoji,kmod,libgtk-3-bin,librsvg2-common,mousepad,net-tools,novnc,ristretto,scrot,\
        systemd-sysv,thunar,tigervnc-standalone-server,x11-utils,x11-xserver-utils,x11vnc,xclip,xdg-utils,\
        xdotool,xfce4-appfinder,xfce4-panel,xfce4-session,xfce4-settings,xfce4-terminal,xfdesktop4,xfwm4,xvfb",
    finish: Some(include_str!("desktop.sh")),
    ..BASE
};

/// For leased browsers. It is never saved, so it is not among those that users choose from.
static BROWSER: Image = Image {
    name: "browser",
    init: Init::Never,
    start: Some("exec /opt/roost/platform/browser/start"),
    ready: Some("/opt/roost/platform/browser/ready"),
    is_spoken_to: true,
    env: &[],
    disk_of: Some("desktop"),
    ..DESKTOP
};

static IMAGES: [Image; 4] = [
    BASE,
    Image {
        name: "systemd",
        init: Init::Required,
        extra_packages: ",dbus,docker-cli,docker.io,e2fsprogs,kmod,systemd-sysv",
        ..BASE
    },
    Image {
        name: "code-interpreter-v1",
        start: Some("/opt/roost/platform/interpreter/start"),
        ready: Some("curl -fsS http://127.0.0.1:49999/health || { tail /run/interpreter/log; false; }"),
        memory: 1 << 30,
        extra_packages: ",esbuild,libopenblas0-pthread,node-acorn,python3-aiohttp,python3-bs4,python3-docx,\
            python3-ipykernel,python3-matplotlib,python3-openpyxl,python3-pandas,python3-requests,python3-scipy,\
            python3-seaborn,python3-sklearn,python3-sympy",
        finish: Some(include_str!("interpreter.sh")),
        ..BASE
    },
    DESKTOP,
];

impl Image {
    pub fn all() -> &'static [Self] {
        &IMAGES
    }

    pub fn named(name: &str) -> Result<&'static Self> {
        IMAGES.iter().chain([&BROWSER]).find(|image| image.name == name).ok_or_else(|| {
            let names = IMAGES.each_ref().map(|image| image.name).join(", ");
            Error::not_found(format_args!("there is no image named {name:?}"))
                .hint(format_args!("the images are: {names}"))
        })
    }

    fn disk(&self) -> &'static str {
        self.disk_of.unwrap_or(self.name)
    }

    fn packages(&self) -> String {
        format!("{PACKAGES}{}", self.extra_packages)
    }

    fn scripts(&self) -> impl Iterator<Item = &'static str> {
        [include_str!("base.sh")].into_iter().chain(self.finish)
    }

    fn recipe<'a>(&self, packages: &'a str) -> Vec<&'a [u8]> {
        [SUITE, packages]
            .into_iter()
            .map(str::as_bytes)
            .chain(self.scripts().map(|text| text.as_bytes()))
            .collect()
    }
}

impl Cache {
    pub fn has_image(&self, image: &Image) -> bool {
        self.find(image.disk(), &image.recipe(&image.packages())).is_some()
    }

    pub fn image(&self, image: &Image) -> Result<Artifact> {
        let packages = image.packages();
        self.get(image.disk(), &image.recipe(&packages), |build| {
            let tree = build.scratch.join("tree");
            let unread = ["man", "info", "locale", "doc"]
                .map(|part| format!("--dpkgopt=path-exclude=/usr/share/{part}/*"));
            let hooks: Vec<_> = image.scripts().map(|script| format!("--customize-hook={script}")).collect();
            let mut options: Vec<_> = unread.iter().chain(&hooks).map(String::as_str).collect();
            options
                .extend(["--dpkgopt=path-include=/usr/share/doc/*/copyright", "--dpkgopt=force-unsafe-io"]);
            build.debian("minbase", &packages, &options, &tree)?;
            build.pack(&tree, None)
        })
    }
}
