//! QEMU's `microvm`, on KVM or emulated. Its jail holds Debian's QEMU and nothing of the host.
//!
//! Guest memory is anonymous and a snapshot is a migration stream. A private mapping of a saved
//! file would share pages between copies, but QEMU cannot give such pages back when the guest
//! frees them.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use roost_api::computer::{self, MIB};
use roost_images::{Artifact, Cache, IS_ARM};
use roost_wire::{Context, Error, Result};
use serde_json::{Value, json};

use super::{Backend, Launch, Link, Origin, Traits, vm};
use crate::folder::Folder;
use crate::jail::{self, Jail, Program, Site, network};

static TSC_KHZ: LazyLock<Option<u64>> = LazyLock::new(roost_sys::tsc_khz);

pub struct Qemu {
    build: Artifact,
    kvm: bool,
    version: String,
}

impl Qemu {
    pub fn new(cache: &Cache, kvm: bool) -> Result<Self> {
        let build = cache.qemu()?;
        let program = build.path(&format!("tree/usr/bin/qemu-system-{}", std::env::consts::ARCH));
        let version = format!(
            "qemu {} {}",
            crate::files::fingerprint(&program)?,
            if kvm { "on KVM" } else { "emulated" }
        );
        Ok(Self { build, kvm, version })
    }

    /// The arguments for a machine whose control channel and monitor listen on these descriptors.
    fn argv(&self, launch: &Launch, control: i32, monitor: i32) -> Vec<String> {
        let shape = launch.blueprint.shape;
        let (machine, console) = match IS_ARM {
            true => ("virt,gic-version=max", "console=ttyAMA0"),
            // Linux never programs this machine's PIC, and would take a tick from it for a divide error.
            false => ("microvm,rtc=on,pcie=off,pic=off", "console=ttyS0 reboot=t"),
        };
        let processor = if self.kvm { "-accel kvm -cpu host" } else { "-accel tcg,tb-size=128 -cpu max" };
        let mut line = format!(
            "/usr/bin/qemu-system-{arch} -M {machine} {processor} -smp {cpus} -m {memory}M \
             -nodefaults -no-user-config -no-reboot -display none -serial stdio \
             -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny \
             -global virtio-mmio.force-legacy=false \
             -chardev socket,id=monitor,fd={monitor},server=on,wait=off -mon monitor,mode=control \
             -chardev socket,id=control,fd={control},server=on,wait=off \
             -device virtio-serial-device,max_ports=2 -device virtserialport,chardev=control \
             -netdev tap,id=net,ifname={tap},script=no,downscript=no -device virtio-net-device,netdev=net,mac={mac} \
             -device virtio-rng-device -device virtio-balloon-device,free-page-reporting=on \
             -drive id=disk,file=/disk,format=raw,if=none,discard=unmap,file.locking=off,werror=report \
             -device virtio-blk-device,drive=disk",
            arch = std::env::consts::ARCH,
            cpus = shape.cpus,
            memory = shape.memory / MIB,
            tap = network::INTERFACE,
            mac = network::GUEST_MAC,
        );
        for (id, path) in vm::read_only_disks(launch).enumerate() {
            line += &format!(" -drive id=ro{id},file={path},format=raw,if=none,readonly=on,file.locking=off");
            line += &format!(" -device virtio-blk-device,drive=ro{id}");
        }
        // An emulated kernel cannot measure the rate on a busy host, and then hangs.
        let rate = (!self.kvm && matches!(launch.origin, Origin::Boot { .. })).then(|| *TSC_KHZ).flatten();
        let clock =
            rate.map(|khz| format!("tsc_early_khz={khz} tsc=reliable no_timer_check")).unwrap_or_default();
        let origin = match vm::kernel_args(launch, &format!("{console} {clock}")) {
            Some(args) => {
                ["-kernel", "/vmlinux", "-initrd", "/initramfs", "-append", &args].map(str::to_owned).to_vec()
            }
            None => ["-incoming", "file:/snapshot/state"].map(str::to_owned).to_vec(),
        };
        line.split(' ').map(str::to_owned).chain(origin).collect()
    }
}

impl Backend for Qemu {
    fn kind(&self) -> computer::Backend {
        computer::Backend::Qemu
    }

    fn version(&self) -> &str {
        &self.version
    }

    fn traits(&self) -> Traits {
        Traits { is_vm: true, maps_snapshot: false, discards: true, snapshot_files: &["state"] }
    }

    fn furnish(&self, launch: &Launch, site: &mut Site) -> Result<Program> {
        vm::furnish(launch, site, "")?;
        site.root.bind(&self.build.path("tree/usr"), "/usr", false)?;
        site.root.link("/lib", "usr/lib")?;
        site.root.link("/lib64", "usr/lib64")?;
        site.root.device("/dev/net/tun")?;
        if self.kvm {
            site.root.device("/dev/kvm")?;
        }
        let run = std::fs::File::open(site.root.path("/run"))?;
        let listen = |name| UnixListener::bind(jail::path_of(&run).join(name)).map(OwnedFd::from);
        let (control, monitor) = (listen("control")?, listen("monitor")?);
        let argv = self.argv(launch, control.as_raw_fd(), monitor.as_raw_fd());
        Ok(Program { argv, inherits: vec![control, monitor], ..Program::default() })
    }

    fn start(&self, launch: &Launch, jail: &Jail, _: Instant) -> Result<()> {
        if let Origin::Restore = launch.origin {
            let mut monitor = Monitor::connect(jail)?;
            monitor.await_migration()?;
            monitor.call("cont", json!({}))?;
        }
        Ok(())
    }

    fn connect(&self, jail: &Jail, _: Instant) -> Result<Link> {
        Ok(Link::Socket(jail.connect("/run/control")?))
    }

    fn pause(&self, jail: &Jail) -> Result<()> {
        Monitor::connect(jail)?.call("stop", json!({})).map(drop)
    }

    fn resume(&self, jail: &Jail) -> Result<()> {
        let mut monitor = Monitor::connect(jail)?;
        // A node that was killed may have left a save or a restore under way.
        let _ = monitor.await_migration();
        monitor.call("cont", json!({})).map(drop)
    }

    fn save(&self, jail: &Jail, _: &Folder) -> Result<()> {
        let mut monitor = Monitor::connect(jail)?;
        monitor.call("migrate-set-parameters", json!({ "max-bandwidth": 1_u64 << 40 }))?;
        monitor.call("migrate", json!({ "uri": "file:/outbox/state" }))?;
        monitor.await_migration()
    }
}

/// QEMU's machine protocol: a line of JSON each way, with events in between.
struct Monitor(BufReader<UnixStream>);

impl Monitor {
    fn connect(jail: &Jail) -> Result<Self> {
        let socket = jail.connect("/run/monitor").context("cannot reach QEMU")?;
        socket.set_read_timeout(Some(vm::PATIENCE))?;
        let mut monitor = Self(BufReader::new(socket));
        monitor.call("qmp_capabilities", json!({}))?;
        Ok(monitor)
    }

    fn call(&mut self, command: &str, arguments: Value) -> Result<Value> {
        self.0
            .get_mut()
            .write_all(json!({ "execute": command, "arguments": arguments }).to_string().as_bytes())?;
        loop {
            let mut line = String::new();
            self.0.by_ref().take(1 << 20).read_line(&mut line)?;
            let mut message: Value =
                serde_json::from_str(&line).map_err(|_| Error::failed("QEMU hung up"))?;
            if let Some(error) = message.get("error") {
                return Err(Error::failed(format_args!("QEMU refused {command}: {}", error["desc"])));
            } else if let Some(result) = message.get_mut("return") {
                return Ok(result.take());
            }
        }
    }

    fn await_migration(&mut self) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < vm::PATIENCE {
            let (machine, migration) =
                (self.call("query-status", json!({}))?, self.call("query-migrate", json!({}))?);
            match migration["status"].as_str() {
                Some("failed" | "cancelled") => return Err(Error::failed(&migration["error-desc"])),
                Some("completed") | None
                    if machine["status"] != "inmigrate" && machine["status"] != "finish-migrate" =>
                {
                    return Ok(());
                }
                _ => std::thread::sleep(Duration::from_millis(3)),
            }
        }
        Err(Error::failed("QEMU took too long over the snapshot"))
    }
}
