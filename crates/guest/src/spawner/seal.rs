//! What keeps the tenant's root away from the agent, the spawner and the kernel.
//!
//! On Linux, commands run in a user namespace that maps every id to itself. Root there owns every
//! file and holds `CAP_SYS_PTRACE`, but no capability counts against the kernel or a process
//! outside. A cgroup keeps back enough memory and pids for the agent. gVisor can join no user
//! namespace, so there `CAP_SYS_PTRACE` is withheld instead, and with it `CAP_SYS_ADMIN`,
//! which would lift the limit on processes.

use std::fs::{self, File};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use roost_sys::namespace::{UnshareFlags, UserNamespace};
use roost_wire::{Context, Result};
use rustix::mount::{
    MountFlags, MountPropagationFlags, UnmountFlags, mount_bind, mount_change, mount_remount, unmount,
};
use rustix::process::{DumpableBehavior, Gid, Resource, Rlimit};
use rustix::thread::CapabilitySet;

use super::memory::{Cgroup, Memory};
use crate::boot::{Platform, mount};

const CGROUPS: &str = "/sys/fs/cgroup";
/// Memory that the tenant cannot take: the kernel's reserves, and the agent's logs.
const KEPT_BACK: u64 = 48 << 20;
/// The only id that the tenant cannot become. Having it keeps `prlimit` off the spawner.
const UNMAPPED: u32 = u32::MAX - 1;

#[derive(Default)]
pub struct Seal {
    namespaces: Vec<OwnedFd>,
    cgroup: Option<File>,
    pub memory: Memory,
    withheld: Option<CapabilitySet>,
}

impl Seal {
    pub fn establish(platform: Platform) -> Result<Self> {
        if platform == Platform::Service {
            return Ok(Self::default());
        }
        let plain = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        unmount("/proc", UnmountFlags::DETACH).context("cannot unmount /proc")?;
        mount("proc", "/proc", "proc", plain, "")?;
        let withheld = CapabilitySet::SYS_RESOURCE
            | CapabilitySet::SYS_MODULE
            | CapabilitySet::SYS_RAWIO
            | CapabilitySet::SYS_BOOT;
        let seal = match platform {
            Platform::Vm => Self { withheld: Some(withheld), ..Self::on_linux(plain)? },
            _ => Self {
                withheld: Some(withheld | CapabilitySet::SYS_PTRACE | CapabilitySet::SYS_ADMIN),
                ..Self::default()
            },
        };
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        Ok(seal)
    }

    fn on_linux(plain: MountFlags) -> Result<Self> {
        rustix::process::setrlimit(Resource::Nofile, Rlimit { current: Some(4096), maximum: Some(1 << 20) })?;
        mount("cgroup2", CGROUPS, "cgroup2", plain, "nsdelegate,favordynmods")?;
        let tenant = Path::new(CGROUPS).join("tenant");
        fs::write(Path::new(CGROUPS).join("cgroup.subtree_control"), "+cpu +memory +pids")?;
        fs::create_dir(&tenant)?;
        let limit = (rustix::system::sysinfo().freeram as u64).saturating_sub(KEPT_BACK);
        fs::write(tenant.join("memory.max"), limit.to_string())?;
        fs::write(tenant.join("pids.max"), "16384")?;
        let cgroup = Some(File::options().write(true).open(tenant.join("cgroup.procs"))?);
        let (stat, events) =
            (File::open(tenant.join("memory.stat"))?, File::open(tenant.join("memory.events"))?);
        unmount(CGROUPS, UnmountFlags::DETACH)?;

        // These obey a file's owner rather than a capability. The copy made below cannot be undone.
        for path in ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/1"] {
            if Path::new(path).exists() {
                mount_bind(path, path)?;
                mount_remount(path, plain | MountFlags::BIND | MountFlags::RDONLY, "")?;
            }
        }
        // Volumes that the agent mounts later then show in the copy. Nothing passes the other way.
        mount_change("/", MountPropagationFlags::SHARED | MountPropagationFlags::REC)?;
        let users = UserNamespace::new(&format!("0 0 {UNMAPPED}"), UnshareFlags::NEWNS)?;
        let namespaces = vec![users.open("user")?, users.open("mnt")?];
        rustix::thread::set_thread_res_gid(Gid::from_raw(UNMAPPED), Gid::ROOT, Gid::ROOT)?;
        Ok(Self { namespaces, cgroup, memory: Memory::of(Cgroup { limit, stat, events }), withheld: None })
    }

    pub fn namespaces(&self) -> Vec<BorrowedFd<'_>> {
        self.namespaces.iter().map(AsFd::as_fd).collect()
    }

    pub fn cgroup(&self) -> Option<BorrowedFd<'_>> {
        self.cgroup.as_ref().map(AsFd::as_fd)
    }

    pub fn withheld(&self) -> CapabilitySet {
        self.withheld.unwrap_or(CapabilitySet::empty())
    }
}
