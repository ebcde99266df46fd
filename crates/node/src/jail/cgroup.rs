//! Limits on a jail's processor time, memory and processes, under either version of cgroups.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use roost_api::computer::{MIB, Shape};
use roost_wire::{Context, Result};
use rustix::process::{Pid, Signal};

use crate::files;

const MOUNT: &str = "/sys/fs/cgroup";
/// Holds every jail. Together they weigh as much as one other task, so busy guests leave the server its turn.
const ALL: &str = "roost";
/// Lists the jail's cgroups, and is written before they are made.
const RECORD: &str = "cgroups";
/// What a VMM or sandbox may use beyond its guest's memory.
const OVERHEAD: u64 = 512 * MIB;
/// gVisor runs a few host threads for each process of its guest.
const TASKS: &str = "16384";

pub struct Cgroup;

impl Cgroup {
    /// Returns the files through which a process joins.
    pub fn create(folder: &Path, shape: Shape) -> Result<Vec<OwnedFd>> {
        let name = format!("roost-{}", folder.file_name().unwrap_or_default().display());
        let (memory, quota) = ((shape.memory + OVERHEAD).to_string(), (shape.cpus * 100_000).to_string());
        let create = || {
            let (join, groups) = if Path::new(MOUNT).join("cgroup.controllers").exists() {
                // At the top, so that computers outlive the service that started them.
                let parent = Path::new(MOUNT).join(ALL);
                fs::create_dir_all(&parent)?;
                for level in [Path::new(MOUNT), &parent] {
                    let control = level.join("cgroup.subtree_control");
                    if !["cpu ", "memory", "pids"]
                        .map(|c| fs::read_to_string(&control).is_ok_and(|on| on.contains(c)))
                        .iter()
                        .all(|on| *on)
                    {
                        fs::write(control, "+cpu +memory +pids")?;
                    }
                }
                (
                    "cgroup.procs",
                    vec![(
                        parent.join(&name),
                        vec![("memory.max", &*memory), ("cpu.max", &quota), ("pids.max", TASKS)],
                    )],
                )
            } else {
                let own = fs::read_to_string("/proc/self/cgroup")?;
                let limits =
                    [("memory.limit_in_bytes", &*memory), ("cpu.cfs_quota_us", &quota), ("pids.max", TASKS)];
                ("tasks", limits.map(|limit| (parent_v1(&own, limit.0).join(&name), vec![limit])).to_vec())
            };
            let paths: Vec<_> = groups.iter().map(|(path, _)| path).collect();
            fs::write(folder.join(RECORD), serde_json::to_vec(&paths)?)?;
            let make = |(path, limits): (PathBuf, Vec<(&str, &str)>)| -> Result<OwnedFd> {
                fs::create_dir_all(&path)?;
                for (file, value) in limits {
                    match fs::write(path.join(file), value) {
                        // Version 1 refuses a quota above the parent's, which then applies.
                        Err(error) if error.kind() != ErrorKind::InvalidInput => {
                            return Err(error).context(file);
                        }
                        _ => {}
                    }
                }
                Ok(File::options().write(true).open(path.join(join))?.into())
            };
            groups.into_iter().map(make).collect::<Result<_>>()
        };
        create()
            .context("cannot make a cgroup")
            .hint("roost needs the cpu, memory and pids controllers in /sys/fs/cgroup")
    }

    /// Also ends what is left inside, such as the children of a keeper that is on its way out.
    pub fn remove(folder: &Path) -> Result<()> {
        for path in recorded(folder) {
            for attempt in 0.. {
                match fs::remove_dir(&path) {
                    Err(error) if error.kind() == ErrorKind::ResourceBusy && attempt < 500 => {}
                    Err(error) if error.kind() != ErrorKind::NotFound => {
                        return Err(error).context("cannot remove a cgroup");
                    }
                    _ => break,
                }
                let members = fs::read_to_string(path.join("cgroup.procs")).unwrap_or_default();
                for pid in members.lines().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)) {
                    let _ = rustix::process::kill_process(pid, Signal::KILL);
                }
                std::thread::sleep(Duration::from_millis(1 + attempt));
            }
        }
        files::remove(&folder.join(RECORD))
    }

    /// The memory that the jail holds and the host cannot take back, in bytes.
    pub fn memory_held(folder: &Path) -> u64 {
        Self::memory(folder).0
    }

    /// That memory, and the files that the jail has in the host's cache.
    pub fn memory(folder: &Path) -> (u64, u64) {
        let stat = read(folder, "memory.stat");
        let sum = |names: &[&str]| -> u64 {
            let counters = stat.lines().filter_map(|line| line.split_once(' '));
            counters
                .filter(|(name, _)| names.contains(name))
                .filter_map(|(_, bytes)| bytes.parse::<u64>().ok())
                .sum()
        };
        (sum(&["anon", "rss", "shmem"]), sum(&["file", "cache"]).saturating_sub(sum(&["shmem"])))
    }

    /// Summed over its processes and their ended children, since version 1 may keep no count.
    pub fn cpu_ms(folder: &Path) -> u64 {
        const MS_PER_TICK: u64 = 10;
        let each = Self::processes(folder).into_iter().filter_map(|pid| ticks(&Path::new("/proc").join(pid)));
        each.sum::<u64>() * MS_PER_TICK
    }

    pub fn processes(folder: &Path) -> Vec<String> {
        read(folder, "cgroup.procs").lines().map(str::to_owned).collect()
    }
}

/// The processor time of a process and its ended children, from its folder in /proc.
pub fn ticks(process: &Path) -> Option<u64> {
    let stat = fs::read_to_string(process.join("stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').skip(11).take(4).map(|ticks| ticks.parse::<u64>().ok()).sum()
}

fn read(folder: &Path, file: &str) -> String {
    recorded(folder).first().and_then(|path| fs::read_to_string(path.join(file)).ok()).unwrap_or_default()
}

fn recorded(folder: &Path) -> Vec<PathBuf> {
    files::load(&folder.join(RECORD)).unwrap_or_default()
}

/// Within this process's own cgroup for the controller of `file`, so that its limits hold for the jail too.
fn parent_v1(memberships: &str, file: &str) -> PathBuf {
    let controller = file.split('.').next().unwrap_or_default();
    let own = memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then_some(path)
    });
    let own = Path::new(MOUNT).join(controller).join(own.unwrap_or_default().trim_start_matches('/'));
    if controller == "cpu" { own.join(ALL) } else { own }
}
