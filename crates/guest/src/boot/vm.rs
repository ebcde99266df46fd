//! Booting on a Linux kernel, from the initramfs that holds this program and a few modules.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::path::Path;

use roost_wire::guest::{DISK_OPTIONS, GATEWAY_ADDRESS, GUEST_ADDRESS, MOUNTS};
use roost_wire::{Context, Error, Result};
use rustix::fs::{CWD, FileType, Mode};
use rustix::mount::{MountFlags as Flags, UnmountFlags, mount_bind, mount_move, unmount};

use super::{Booted, Platform, mount, service};
use crate::link::Link;

const SYSCTLS: [(&str, &str); 7] = [
    // The tenant's root is not the kernel's, so these are opened to everyone.
    ("net/ipv4/ip_unprivileged_port_start", "0"),
    ("net/ipv4/ping_group_range", "0 2147483647"),
    ("fs/inotify/max_user_watches", "524288"),
    ("fs/inotify/max_user_instances", "1024"),
    ("kernel/yama/ptrace_scope", "0"),
    ("kernel/pid_max", "65536"),
    ("vm/max_map_count", "1048576"),
];

pub fn boot() -> Result<Booted> {
    let init_started = super::uptime();
    mount("proc", "/proc", "proc", Flags::empty(), "")?;
    mount("sysfs", "/sys", "sysfs", Flags::empty(), "")?;
    mount("devtmpfs", "/dev", "devtmpfs", Flags::empty(), "")?;
    load_modules()?;
    let has_own_init = super::parameter("roost.init")?.is_some();
    let disk = mount_disks(has_own_init)?;
    roost_sys::net::bring_up(c"lo")?;
    roost_sys::net::configure(c"eth0", GUEST_ADDRESS, Some(GATEWAY_ADDRESS)).context("cannot set up eth0")?;
    for (name, value) in SYSCTLS {
        // A kernel may lack the feature, and then lacks the limit too.
        let _ = fs::write(format!("/proc/sys/{name}"), value);
    }
    if has_own_init {
        switch_root()?;
        return Err(service::hand_over(init_started)?);
    }
    let link = Link::of_vm()?;
    mount_tenant_view()?;
    switch_root()?;
    Ok(Booted { platform: Platform::Vm, link, disk: Some(disk), init_started })
}

/// The files are numbered in the order of their dependencies.
fn load_modules() -> Result<()> {
    let mut modules = fs::read_dir("/modules")?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    modules.sort();
    for module in modules {
        rustix::system::finit_module(File::open(&module)?, &CString::default(), 0)
            .context(format_args!("cannot load {}", module.display()))?;
        fs::remove_file(module)?;
    }
    Ok(())
}

/// Tells the drives apart by what they hold, since their order differs between machines.
fn mount_disks(has_own_init: bool) -> Result<File> {
    let (mut base, mut layers, mut others) = (None, Vec::new(), Vec::new());
    for drive in fs::read_dir("/sys/block")? {
        let drive = drive?;
        let device = format!("/dev/{}", drive.file_name().display());
        if !device.starts_with("/dev/vd") {
            continue;
        }
        if fs::read(drive.path().join("ro"))?.starts_with(b"0") {
            mount(&device, "/disk", "ext4", Flags::NOATIME, DISK_OPTIONS)?;
            roost_sys::disk::load_bitmaps_lazily(device.as_ref());
            continue;
        }
        let at = format!("/drives{device}");
        if let Some(depth) = depth_of_layer(&device)? {
            mount(&device, &at, "ext4", Flags::RDONLY, "no_prefetch_block_bitmaps")?;
            layers.push((depth, format!("{at}/upper:")));
            continue;
        }
        mount(&device, &at, "erofs", Flags::RDONLY | Flags::NODEV, "")?;
        match fs::read_to_string(format!("{at}/.mountpoint")) {
            Ok(mountpoint) => others.push((at, mountpoint)),
            Err(_) => base = Some(at),
        }
    }
    let base = base.ok_or_else(|| Error::failed("no drive holds a base image"))?;
    fs::create_dir_all("/disk/upper")?;
    fs::create_dir_all("/disk/work")?;
    layers.sort();
    let layers: String = layers.into_iter().rev().map(|(_, folder)| folder).collect();
    let options = format!(
        "lowerdir={layers}{base},upperdir=/disk/upper,workdir=/disk/work,redirect_dir=on,index=off,xino=on"
    );
    mount("overlay", "/root", "overlay", if has_own_init { Flags::empty() } else { Flags::NODEV }, &options)?;

    // The user's disk may hold links in place of these folders, and they must not lead out of it.
    let in_root = |path: &str| {
        let target = format!("/root{path}");
        for step in Path::new(&target).ancestors().filter(|step| step.is_symlink() || step.is_file()) {
            fs::remove_file(step)?;
        }
        fs::create_dir_all(&target).map(|()| target)
    };
    for path in ["/proc", "/sys", "/dev"] {
        in_root(path)?;
    }
    mount("tmpfs", &in_root("/run")?, "tmpfs", Flags::NODEV | Flags::NOSUID, "mode=755")?;
    mount("tmpfs", &in_root(MOUNTS)?, "tmpfs", Flags::NODEV | Flags::NOSUID, "mode=755,size=4k")?;
    for (at, mountpoint) in others {
        mount_move(&at, in_root(&mountpoint)?)?;
    }
    rustix::mount::mount_remount(format!("/root{MOUNTS}"), Flags::RDONLY, "")?;
    if has_own_init {
        mount_bind("/disk", in_root(service::DISK)?)?;
        for store in ["docker", "containerd"] {
            fs::create_dir_all(format!("/disk/{store}"))?;
            mount_bind(format!("/disk/{store}"), in_root(&format!("/var/lib/{store}"))?)?;
        }
    }
    Ok(File::open("/disk")?)
}

/// A read-only drive is EROFS, or else a layer: ext4, whose label is how many layers lie under it.
fn depth_of_layer(device: &str) -> Result<Option<u8>> {
    const EROFS: [u8; 4] = 0xE0F5_E1E2_u32.to_le_bytes();
    const LABEL: usize = 0x78;
    let mut superblock = [0; 128];
    File::open(device)?.read_exact_at(&mut superblock, 1024)?;
    Ok((!superblock.starts_with(&EROFS)).then_some(superblock[LABEL]))
}

/// The kernel's own filesystems, without the drives, the ports, or anything writable.
fn mount_tenant_view() -> Result<()> {
    let plain = Flags::NOSUID | Flags::NOEXEC;
    mount("proc", "/root/proc", "proc", plain | Flags::NODEV, "")?;
    mount("sysfs", "/root/sys", "sysfs", plain | Flags::NODEV | Flags::RDONLY, "")?;
    mount("tmpfs", "/root/dev", "tmpfs", Flags::NOSUID, "mode=755,size=64k")?;
    mount("devpts", "/root/dev/pts", "devpts", plain, "ptmxmode=666,mode=620,gid=5")?;
    mount("tmpfs", "/root/dev/shm", "tmpfs", Flags::NOSUID | Flags::NODEV, "mode=1777")?;
    let devices =
        [("null", 1, 3), ("zero", 1, 5), ("full", 1, 7), ("random", 1, 8), ("urandom", 1, 9), ("tty", 5, 0)];
    for (name, major, minor) in devices {
        let path = format!("/root/dev/{name}");
        rustix::fs::mknodat(
            CWD,
            &path,
            FileType::CharacterDevice,
            Mode::empty(),
            rustix::fs::makedev(major, minor),
        )?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o666))?;
    }
    symlink("pts/ptmx", "/root/dev/ptmx")?;
    symlink("/proc/self/fd", "/root/dev/fd")?;
    for (number, name) in ["stdin", "stdout", "stderr"].into_iter().enumerate() {
        symlink(format!("/proc/self/fd/{number}"), format!("/root/dev/{name}"))?;
    }
    Ok(())
}

fn switch_root() -> Result<()> {
    // Left mounted, even out of reach, a whole procfs would entitle the tenant to mount another.
    for path in ["/proc", "/sys", "/dev"] {
        unmount(path, UnmountFlags::DETACH)?;
    }
    rustix::process::chdir("/root")?;
    mount_move(".", "/")?;
    rustix::process::chroot(".")?;
    Ok(rustix::process::chdir("/")?)
}
