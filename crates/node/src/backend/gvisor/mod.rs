//! gVisor, for hosts without KVM. The workarounds here are for Debian's `runsc` 20240729.

mod checkpoint;
pub(super) mod doze;
pub(crate) mod mounts;
mod volumes;

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use roost_api::computer::{self, MIB, Shape};
use roost_images::{Artifact, Cache};
use roost_wire::guest::PROGRAM;
use roost_wire::{Context, Error, Result};
use rustix::fs::{CWD, Mode, OFlags};
use rustix::thread::{CapabilitySet, ThreadNameSpaceType as Namespaces};
use serde_json::{Value, json};

use self::mounts::Mounts;
use super::{Backend, Doze, Launch, Link, Origin, Traits};
use crate::folder::Folder;
use crate::jail::{Ids, Jail, Program, Site};
use crate::volumes::Volume;

/// Without `--overlay2=none` written files would live in the checkpoint, not on the disk.
const FLAGS: [&str; 3] = ["--ignore-cgroups", "--overlay2=none", "--net-disconnect-ok"];
const RUNSC: &str = "tree/usr/bin/runsc";
const SANDBOX: &str = "computer";
/// Named pipes, which a later node can open again. A socket pair would end with this one.
const TO_GUEST: &str = "/run/to-guest";
const FROM_GUEST: &str = "/run/from-guest";

pub struct Gvisor {
    build: Artifact,
    version: String,
    mounts: Mounts,
}

impl Gvisor {
    pub fn new(cache: &Cache) -> Result<Self> {
        let build = cache.runsc()?;
        let version = format!("runsc {}", crate::files::fingerprint(&build.path(RUNSC))?);
        Ok(Self { build, version, mounts: Mounts::default() })
    }
}

fn runsc(args: &[&str]) -> Vec<String> {
    [&["/runsc", "--root=/run/runsc"], &FLAGS[..], args, &[SANDBOX]]
        .concat()
        .into_iter()
        .map(str::to_owned)
        .collect()
}

fn run_inside(jail: &Jail, args: &[&str]) -> Result<()> {
    let argv = runsc(args);
    let run = || Ok(Command::new(&argv[0]).args(&argv[1..]).env_clear().output()?);
    let output = jail.inside(Namespaces::MOUNT | Namespaces::PROCESS_ID | Namespaces::NETWORK, run)?;
    if output.status.success() {
        return Ok(());
    }
    // What follows the first line is a stack trace, or a dump of the object that could not be saved.
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Error::failed(said.lines().next().unwrap_or("runsc failed").chars().take(400).collect::<String>()))
}

fn spec(args: &[&str], shape: Shape) -> Value {
    let tmpfs = |at, mode, size| json!({ "destination": at, "type": "tmpfs", "source": "tmpfs", "options": [format!("mode={mode}"), format!("size={size}")] });
    let known =
        CapabilitySet::all().iter_names().filter(|(_, bit)| bit.bits() <= CapabilitySet::AUDIT_READ.bits());
    let all: Vec<_> = known.map(|(name, _)| format!("CAP_{name}")).collect();
    // Each costs memory on the host that the guest does not count, and at the host's limit all would end.
    let tasks = (shape.memory / (2 * MIB)).clamp(512, 4096);
    json!({
        "ociVersion": "1.0.2",
        "root": { "path": mounts::ROOTFS },
        "process": {
            "args": args,
            "cwd": "/",
            "env": ["PATH=/usr/bin"],
            "user": { "uid": 0, "gid": 0 },
            "capabilities": { "bounding": all, "effective": all, "permitted": all },
            "rlimits": [
                { "type": "RLIMIT_NOFILE", "soft": 4096, "hard": 65536 },
                { "type": "RLIMIT_NPROC", "soft": tasks, "hard": tasks },
            ],
        },
        // A deleted file that is held open fails a checkpoint, unless it is on a tmpfs.
        "mounts": [tmpfs("/tmp", 1777, shape.memory / 2), tmpfs("/dev/shm", 1777, shape.memory / 4), tmpfs("/run", 755, shape.memory / 8), volumes::spec()],
        "linux": {},
    })
}

/// For benchmarks: times `runsc run`, or else `runsc exec`, of `argv` up to its first output.
/// A new sandbox uses the jail's root, and goes without a network or ids of its own.
pub fn time_by_hand(jail: &Jail, shape: Shape, argv: &[&str], in_new_sandbox: bool) -> Result<Duration> {
    let verb: &[&str] = match in_new_sandbox {
        true => &["--network=none", "run", "--bundle=/by-hand", "by-hand"],
        false => &[&["exec", SANDBOX], argv].concat(),
    };
    jail.inside(Namespaces::MOUNT | Namespaces::PROCESS_ID | Namespaces::NETWORK, || {
        fs::create_dir_all("/by-hand")?;
        fs::write("/by-hand/config.json", spec(argv, shape).to_string())?;
        let started = Instant::now();
        let mut runsc = Command::new("/runsc");
        let mut child = runsc
            .arg("--root=/run/runsc")
            .args(FLAGS)
            .args(verb)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()?;
        let first = child.stdout.as_mut().map(|output| output.read_exact(&mut [0])).transpose();
        let took = started.elapsed();
        child.wait()?;
        first.map(|_| took).context("runsc printed nothing")
    })
}

impl Backend for Gvisor {
    fn kind(&self) -> computer::Backend {
        computer::Backend::Gvisor
    }

    fn version(&self) -> &str {
        &self.version
    }

    fn traits(&self) -> Traits {
        let snapshot_files = &["checkpoint.img", "pages.img", "pages_meta.img"];
        Traits { is_vm: false, maps_snapshot: false, discards: true, snapshot_files }
    }

    fn furnish(&self, launch: &Launch, site: &mut Site) -> Result<Program> {
        let (root, shape) = (&site.root, launch.blueprint.shape);
        let far = site.far.as_ref().ok_or_else(|| Error::failed("a sandbox needs a veth"))?;
        self.mounts.mount(root, launch, site.ids.first(), &far.owners)?;
        // runsc's own check of this is turned off below, and it would strip the host of its addresses.
        if far.network.metadata()?.ino() == fs::metadata("/proc/self/ns/net")?.ino() {
            return Err(Error::failed("the sandbox's network namespace is the host's"));
        }
        root.bind(&self.build.path(RUNSC), "/runsc", false)?;
        root.bind(&launch.folder.outbox(), "/outbox", true)?;
        root.folder("/tmp")?;
        volumes::furnish(launch, site)?;

        let mut spec = spec(&[PROGRAM, "sandbox"], shape);
        if let Origin::Boot { is_builder: true, .. } = launch.origin {
            spec["process"]["env"] = json!(["PATH=/usr/bin", "TMP_ON_DISK=1"]);
        }
        let ids = json!([{ "containerID": 0, "hostID": site.ids.first(), "size": Ids::COUNT }]);
        let network = json!({ "type": "network", "path": format!("/proc/1/fd/{}", far.network.as_raw_fd()) });
        spec["linux"] =
            json!({ "namespaces": [network, { "type": "user" }], "uidMappings": ids, "gidMappings": ids });
        fs::write(root.folder("/bundle")?.join("config.json"), spec.to_string())?;

        let argv = match launch.origin {
            Origin::Boot { .. } => runsc(&["run", "--detach", "--bundle=/bundle"]),
            Origin::Restore => {
                root.bind(launch.folder.snapshot().path(), "/snapshot", false)?;
                runsc(&["restore", "--detach", "--bundle=/bundle", "--image-path=/snapshot"])
            }
        };
        // The guest reports as much memory as it reads here.
        fs::write(root.path("/run/meminfo"), format!("MemTotal: {} kB\n", shape.memory >> 10))?;
        root.folder("/run/empty")?;
        // runsc takes any namespace with `core/rmem_default` for the host's, and new kernels show it in all.
        let covers = [("/run/meminfo", "/proc/meminfo"), ("/run/empty", "/proc/sys/net")];
        let pipe = |path| -> Result<File> {
            rustix::fs::mkfifoat(CWD, root.path(path), Mode::RUSR | Mode::WUSR)?;
            // Open both ways, so that the guest never sees its end while no node is there.
            let pipe = File::options().read(true).write(true).open(root.path(path))?;
            let _ = rustix::pipe::fcntl_setpipe_size(&pipe, 256 << 10);
            Ok(pipe)
        };
        Ok(Program {
            argv,
            starts_as_root: true,
            channel: Some((pipe(TO_GUEST)?, pipe(FROM_GUEST)?)),
            covers: covers.map(|(from, to)| (from.into(), to.into())).to_vec(),
            ..Program::default()
        })
    }

    fn doze(&self, folder: &Folder) -> Doze {
        Doze::start(folder.clone())
    }

    fn connect(&self, jail: &Jail, _: Instant) -> Result<Link> {
        let open = |path, access| jail.open(path, access | OFlags::NONBLOCK);
        Ok(Link::Pipes(open(FROM_GUEST, OFlags::RDONLY)?, open(TO_GUEST, OFlags::WRONLY)?))
    }

    fn finish_discards(&self, jail: &Jail, disk: &std::path::Path) -> Result<()> {
        mounts::finish_discards(&jail.open(mounts::DISK, OFlags::RDONLY)?, disk)
    }

    fn let_go_of_removed_disks(&self) {
        self.mounts.let_go_of_removed();
    }

    fn share(&self, jail: &Jail, slot: usize, volume: &Volume) -> Result<()> {
        volumes::share(jail, slot, volume)
    }

    fn pause(&self, jail: &Jail) -> Result<()> {
        run_inside(jail, &["pause"])?;
        Ok(rustix::fs::syncfs(jail.open(mounts::DISK, OFlags::RDONLY)?)?)
    }

    fn resume(&self, jail: &Jail) -> Result<()> {
        match run_inside(jail, &["resume"]) {
            Err(error) if !error.message.contains("in state running") => Err(error),
            _ => Ok(()),
        }
    }

    /// Without `--leave-running`, a save that fails would kill the sandbox.
    fn save(&self, jail: &Jail, folder: &Folder) -> Result<()> {
        for name in self.traits().snapshot_files {
            crate::files::remove(&folder.outbox().join(name))?;
        }
        run_inside(jail, &["checkpoint", "--leave-running", "--compression=none", "--image-path=/outbox"])?;
        checkpoint::mend(&folder.outbox().join("checkpoint.img"))
    }
}
