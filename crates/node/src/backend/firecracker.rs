//! Firecracker, under its jailer, inside roost's own jail.
//!
//! A restore maps the saved memory privately, so copies of a template share its clean pages. A save
//! writes only the pages that changed, over a copy of that memory.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use roost_api::computer::{self, MIB};
use roost_wire::guest::VSOCK_PORT;
use roost_wire::{Context, Error, Result};
use serde_json::{Value, json};

use super::{Backend, Launch, Link, Traits, vm};
use crate::files;
use crate::folder::Folder;
use crate::jail::{Jail, Program, Site, network};

/// Where the jailer puts Firecracker's root, given the arguments below.
const CHROOT: &str = "/srv/firecracker/vm/root";
const OLDEST: (u32, u32) = (1, 17);

pub struct Firecracker {
    program: PathBuf,
    jailer: PathBuf,
    version: String,
}

impl Firecracker {
    /// Takes the program from `ROOST_FIRECRACKER` or `PATH`, and the jailer from beside it.
    pub fn find() -> Result<Self> {
        let hint = "put its makers' release binary on PATH, or name it in ROOST_FIRECRACKER; docs/getting-started/install.md says how";
        let on_path = || {
            std::env::split_paths(&std::env::var_os("PATH")?)
                .map(|at| at.join("firecracker"))
                .find(|p| p.exists())
        };
        let program = std::env::var_os("ROOST_FIRECRACKER").map(PathBuf::from).or_else(on_path);
        let program = program.ok_or_else(|| Error::not_found("firecracker is not installed").hint(hint))?;
        let said = Command::new(&program)
            .arg("--version")
            .output()
            .context(format_args!("cannot run {}", program.display()));
        let version =
            String::from_utf8_lossy(&said.hint(hint)?.stdout).lines().next().unwrap_or_default().to_owned();
        let mut numbers =
            version.trim_start_matches("Firecracker v").split('.').map(|part| part.parse().unwrap_or(0));
        if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < OLDEST {
            return Err(
                Error::failed(format_args!("{version:?} is older than {}.{}", OLDEST.0, OLDEST.1)).hint(hint)
            );
        }
        // Release files are called `firecracker-VERSION-ARCH` and `jailer-VERSION-ARCH`.
        let name = program.file_name().unwrap_or_default().to_string_lossy().replace("firecracker", "jailer");
        let jailer = program.with_file_name(name);
        if jailer == program || !jailer.exists() {
            return Err(
                Error::not_found(format_args!("there is no jailer beside {}", program.display())).hint(hint)
            );
        }
        Ok(Self { program, jailer, version })
    }
}

impl Backend for Firecracker {
    fn kind(&self) -> computer::Backend {
        computer::Backend::Firecracker
    }

    fn version(&self) -> &str {
        &self.version
    }

    fn traits(&self) -> Traits {
        Traits { is_vm: true, maps_snapshot: true, discards: false, snapshot_files: &["state", "memory"] }
    }

    fn furnish(&self, launch: &Launch, site: &mut Site) -> Result<Program> {
        vm::furnish(launch, site, CHROOT)?;
        site.root.bind(&self.program, "/firecracker", false)?;
        site.root.bind(&self.jailer, "/jailer", false)?;
        // On Arm the jailer copies the processor's description from here.
        site.root.bind("/sys/devices/system/cpu".as_ref(), "/sys/devices/system/cpu", false)?;
        let user = site.ids.first();
        let line = format!(
            "/jailer --id vm --exec-file /firecracker --uid {user} --gid {user} --chroot-base-dir /srv -- --level Error"
        );
        Ok(Program {
            argv: line.split(' ').map(str::to_owned).collect(),
            starts_as_root: true,
            awaits_orders: true,
            ..Program::default()
        })
    }

    fn start(&self, launch: &Launch, jail: &Jail, deadline: Instant) -> Result<()> {
        let mut api = Api::connect(jail, deadline)?;
        let Some(args) = vm::kernel_args(
            launch,
            "console=ttyS0 reboot=k i8042.noaux i8042.nomux i8042.dumbkbd roost.link=vsock",
        ) else {
            // Or each page that has left the host's cache would stop the guest for a read of its own.
            let saved = files::open_regular(&launch.folder.snapshot().path().join("memory"))?;
            std::thread::spawn(move || files::read_ahead(&saved));
            let memory = json!({ "backend_type": "File", "backend_path": "/snapshot/memory" });
            let load = json!({ "snapshot_path": "/snapshot/state", "mem_backend": memory, "track_dirty_pages": true, "resume_vm": true });
            return api.call("PUT /snapshot/load", &load);
        };
        let shape = launch.blueprint.shape;
        api.call("PUT /machine-config", &json!({ "vcpu_count": shape.cpus, "mem_size_mib": shape.memory / MIB, "track_dirty_pages": true }))?;
        api.call(
            "PUT /boot-source",
            &json!({ "kernel_image_path": "/vmlinux", "initrd_path": "/initramfs", "boot_args": args }),
        )?;
        for path in std::iter::once("/disk".to_owned()).chain(vm::read_only_disks(launch)) {
            // With any other cache type, the guest's flushes would be ignored.
            let drive = json!({ "drive_id": path[1..], "path_on_host": path, "is_root_device": false, "is_read_only": path != "/disk", "cache_type": "Writeback" });
            api.call(&format!("PUT /drives{path}"), &drive)?;
        }
        let interface = json!({ "iface_id": "net", "host_dev_name": network::INTERFACE, "guest_mac": network::GUEST_MAC });
        api.call("PUT /network-interfaces/net", &interface)?;
        api.call("PUT /vsock", &json!({ "guest_cid": 3, "uds_path": "/run/vsock" }))?;
        api.call("PUT /entropy", &json!({}))?;
        api.call(
            "PUT /balloon",
            &json!({ "amount_mib": 0, "deflate_on_oom": true, "free_page_reporting": true }),
        )?;
        api.call("PUT /actions", &json!({ "action_type": "InstanceStart" }))
    }

    fn connect(&self, jail: &Jail, deadline: Instant) -> Result<Link> {
        // Firecracker hangs up for as long as nothing in the guest listens.
        retry(jail, deadline, || {
            let mut socket = jail.connect(&format!("{CHROOT}/run/vsock"))?;
            socket.set_read_timeout(Some(Duration::from_secs(3)))?;
            socket.write_all(format!("CONNECT {VSOCK_PORT}\n").as_bytes())?;
            // The guest says nothing before it is greeted, so this buffer takes only the answer.
            let mut answer = String::new();
            BufReader::new(&socket).take(64).read_line(&mut answer)?;
            if answer.starts_with("OK ") {
                Ok(Link::Socket(socket))
            } else {
                Err(Error::failed("the guest did not answer"))
            }
        })
    }

    fn pause(&self, jail: &Jail) -> Result<()> {
        Api::connect(jail, Instant::now())?.call("PATCH /vm", &json!({ "state": "Paused" }))
    }

    fn resume(&self, jail: &Jail) -> Result<()> {
        Api::connect(jail, Instant::now())?.call("PATCH /vm", &json!({ "state": "Resumed" }))
    }

    fn save(&self, jail: &Jail, folder: &Folder) -> Result<()> {
        // Firecracker counts changes from its last save, or else from the restore or the boot.
        let (last, changes_only) =
            (folder.snapshot().path().join("memory"), !folder.outbox().join("memory").exists());
        files::remove(&folder.outbox().join("memory"))?;
        if changes_only && last.exists() {
            let owner = folder.outbox().metadata()?.uid();
            fchown(files::copy_sparse(&last, &folder.outbox().join("memory"))?, Some(owner), None)?;
        }
        let kind = if changes_only && (last.exists() || !folder.snapshot().path().exists()) {
            "Diff"
        } else {
            "Full"
        };
        let create = json!({ "snapshot_type": kind, "snapshot_path": "/outbox/state", "mem_file_path": "/outbox/memory" });
        Api::connect(jail, Instant::now())?.call("PUT /snapshot/create", &create)
    }
}

fn retry<T>(jail: &Jail, deadline: Instant, attempt: impl Fn() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(_) if Instant::now() < deadline && !jail.ends_within(0) => {
                std::thread::sleep(
                    (started.elapsed() / 20).clamp(Duration::from_micros(200), Duration::from_millis(50)),
                );
            }
            outcome => return outcome,
        }
    }
}

/// Firecracker's API, which is a small, fixed subset of HTTP.
struct Api(BufReader<UnixStream>);

impl Api {
    fn connect(jail: &Jail, deadline: Instant) -> Result<Self> {
        let connect = || Ok(jail.connect(&format!("{CHROOT}/run/firecracker.socket"))?);
        let socket = retry(jail, deadline, connect).context("cannot reach Firecracker")?;
        socket.set_read_timeout(Some(vm::PATIENCE))?;
        Ok(Self(BufReader::new(socket)))
    }

    fn call(&mut self, request: &str, body: &Value) -> Result<()> {
        let body = body.to_string();
        self.0.get_mut().write_all(
            format!("{request} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
        )?;
        let mut reply = self.0.by_ref().take(64 << 10);
        let head: Vec<_> =
            reply.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
        let mut fault = String::new();
        reply.take(length.unwrap_or(0)).read_to_string(&mut fault)?;
        match head.first() {
            Some(status) if status.starts_with("HTTP/1.1 2") => Ok(()),
            _ => Err(Error::failed(format_args!("Firecracker refused {request}: {fault}"))),
        }
    }
}
