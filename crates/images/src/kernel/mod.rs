//! The kernel of the VM backends, and the initramfs that starts the guest program on it.

mod lean;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use roost_wire::{Context, Error, Result};

use crate::cache::{Artifact, Build, Cache};
use crate::debian::{IS_ARM, SUITE};
use crate::platform::GUEST;
use crate::tool::Tool;

/// What the guest needs before it has a root. Those that are built in are passed over.
const EARLY_MODULES: &str = "virtio_mmio virtio_blk virtio_net virtio_console virtio_balloon virtio-rng vmw_vsock_virtio_transport ext4 erofs overlay";

const PAGE: u64 = 4096;

pub struct Kernel {
    kernel: Artifact,
    initramfs: Artifact,
}

impl Kernel {
    /// Changes with the kernel and with the guest program.
    pub fn id(&self) -> &str {
        &self.initramfs.id
    }

    pub fn image(&self) -> PathBuf {
        self.kernel.path("vmlinux")
    }

    pub fn initramfs(&self) -> PathBuf {
        self.initramfs.path("initramfs")
    }
}

impl Cache {
    /// The lean kernel once it has been built, unless the guest is to load modules of its own.
    pub fn kernel(&self, needs_modules: bool) -> Result<Kernel> {
        let lean = self.built_lean_kernel().filter(|_| !needs_modules);
        let kernel = lean.map_or_else(|| self.cloud_kernel(), Ok)?;
        let initramfs =
            self.get("initramfs", &[kernel.id.as_bytes(), GUEST, &PAGE.to_le_bytes()], |build| {
                initramfs(build, &kernel)
            })?;
        Ok(Kernel { kernel, initramfs })
    }

    /// Debian's kernel. Its disk holds every module.
    pub fn cloud_kernel(&self) -> Result<Artifact> {
        let package = if IS_ARM { "linux-image-cloud-arm64" } else { "linux-image-cloud-amd64" };
        self.get("kernel", &[SUITE, package, EARLY_MODULES].map(str::as_bytes), |build| {
            let tree = build.scratch.join("tree");
            build.debian("extract", package, &[], &tree)?;
            let all_modules = tree.join("usr/lib/modules");
            let release =
                fs::read_dir(&all_modules)?.next().ok_or_else(|| Error::failed("no kernel came"))??;
            let image = fs::read(tree.join(format!("boot/vmlinuz-{}", release.file_name().display())))?;
            fs::write(build.out.join("vmlinux"), if IS_ARM { image } else { unpack_bzimage(&image)? })?;

            let _ = std::os::unix::fs::symlink("usr/lib", tree.join("lib"));
            build.run(Tool::new("depmod").arg("--basedir").arg(&tree).arg(release.file_name()))?;
            copy_early_modules(build, &release.path())?;
            build.pack(&all_modules, Some("/usr/lib/modules"))
        })
    }
}

/// Firecracker takes only the ELF file inside, and QEMU starts sooner from it.
fn unpack_bzimage(image: &[u8]) -> Result<Vec<u8>> {
    let word = |at: usize| Some(u32::from_le_bytes(*image.get(at..)?.first_chunk()?) as usize);
    let payload = || {
        let start = (usize::from(*image.get(0x1f1)?) + 1) * 512 + word(0x248)?;
        // The last four bytes give the unpacked size.
        image.get(start..start + word(0x24c)?.checked_sub(4)?)
    };
    zstd::decode_all(payload().unwrap_or_default()).context("the kernel is not a bzImage packed with zstd")
}

fn copy_early_modules(build: &Build, release: &Path) -> Result<()> {
    let listing = fs::read_to_string(release.join("modules.dep"))?;
    let name_of =
        |path: &str| path.rsplit('/').next().and_then(|file| file.split('.').next()).map(str::to_owned);
    let by_name: HashMap<_, _> =
        listing.lines().filter_map(|line| Some((name_of(line.split_once(':')?.0)?, line))).collect();
    let mut ordered = Vec::new();
    // A line lists a module and then all that it needs, each before its own dependencies.
    for line in EARLY_MODULES.split(' ').filter_map(|name| by_name.get(name)) {
        for path in line.rsplit([':', ' ']).filter(|path| !path.is_empty()) {
            if !ordered.contains(&path) {
                ordered.push(path);
            }
        }
    }
    fs::create_dir(build.out.join("modules"))?;
    for (number, path) in ordered.into_iter().enumerate() {
        let copy = build.out.join(format!("modules/{number:02}-{}.ko.xz", name_of(path).unwrap_or_default()));
        fs::copy(release.join(path), &copy)?;
        build.run(Tool::new("xz").arg("--decompress").arg(copy))?;
    }
    Ok(())
}

fn initramfs(build: &Build, kernel: &Artifact) -> Result<()> {
    let mut archive = File::create(build.out.join("initramfs"))?;
    let mut add = |entry: cpio::NewcBuilder, bytes: &[u8]| {
        let mut entry = entry.write(&mut archive, bytes.len() as u32);
        entry.write_all(bytes)?;
        entry.finish().map(drop)
    };
    let entry = |name: &str, mode| cpio::NewcBuilder::new(name).mode(mode);
    add(entry("init", 0o100_755), GUEST)?;
    add(entry("dev", 0o040_755), b"")?;
    add(entry("dev/console", 0o020_600).rdev_major(5).rdev_minor(1), b"")?;
    add(entry("modules", 0o040_755), b"")?;
    for module in fs::read_dir(kernel.path("modules"))? {
        let module = module?;
        add(
            entry(&format!("modules/{}", module.file_name().display()), 0o100_644),
            &fs::read(module.path())?,
        )?;
    }
    let archive = cpio::newc::trailer(archive)?;
    // QEMU loads it just below the top of memory, where the firmware has put the ACPI tables. A size
    // in whole pages leaves the last page to them. Any other may overwrite them and hang the boot.
    Ok(archive.set_len(archive.metadata()?.len().next_multiple_of(PAGE))?)
}
