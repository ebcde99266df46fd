//! What a server's computers look like from the host.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::SeekFrom;

use super::{Roost, eventually, read_json};

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// One line of `/proc/PID/status`, without its name.
pub fn status(pid: u32, field: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix(field)).unwrap_or_default().trim().to_owned()
}

/// The processes in a machine's cgroup.
pub fn processes_of(folder: &Path) -> Vec<u32> {
    let mark = format!("/roost-{}", folder.file_name().unwrap().display());
    let is_member = |process: &PathBuf| {
        fs::read_to_string(process.join("cgroup")).is_ok_and(|groups| groups.contains(&mark))
    };
    entries(Path::new("/proc"))
        .into_iter()
        .filter(is_member)
        .filter_map(|path| path.file_name()?.to_str()?.parse().ok())
        .collect()
}

/// Whether any file at or under `path` holds `needle`.
pub fn holds(path: &Path, needle: &str) -> bool {
    if path.is_dir() {
        return entries(path).iter().any(|entry| holds_if_there(entry, needle));
    }
    file_holds(&fs::File::open(path).unwrap(), needle)
}

/// A running server's files come and go while their folder is read.
fn holds_if_there(path: &Path, needle: &str) -> bool {
    match path.is_dir() {
        true => holds(path, needle),
        false => fs::File::open(path).is_ok_and(|file| file_holds(&file, needle)),
    }
}

fn file_holds(file: &fs::File, needle: &str) -> bool {
    let (mut at, mut block) = (0, vec![0; 4 << 20]);
    while let Ok(start) = rustix::fs::seek(file, SeekFrom::Data(at)) {
        let length = file.read_at(&mut block, start).unwrap();
        if memchr::memmem::find(&block[..length], needle.as_bytes()).is_some() {
            return true;
        }
        at = start + (block.len() - needle.len()) as u64;
    }
    false
}

impl Roost {
    pub fn folders(&self) -> Vec<PathBuf> {
        entries(&self.home.join("node/machines"))
    }

    pub fn folder(&self, computer: &str) -> PathBuf {
        let is_its = |folder: &PathBuf| {
            folder.join("computer.json").exists()
                && read_json(&folder.join("computer.json"))["name"] == computer
        };
        self.folders().into_iter().find(is_its).unwrap()
    }

    pub fn processes(&self, computer: &str) -> Vec<u32> {
        processes_of(&self.folder(computer))
    }

    /// The bytes that the computer's disk takes on the host.
    pub fn disk_used(&self, computer: &str) -> u64 {
        self.folder(computer).join("disk").metadata().unwrap().blocks() * 512
    }

    pub fn cgroups(&self, computer: &str) -> Vec<PathBuf> {
        serde_json::from_value(read_json(&self.folder(computer).join("cgroups"))).unwrap()
    }

    pub fn cgroup_file(&self, computer: &str, names: &[&str]) -> String {
        self.cgroups(computer)
            .iter()
            .flat_map(|group| names.iter().map(|name| group.join(name)))
            .find_map(|file| fs::read_to_string(file).ok())
            .unwrap()
    }

    /// The bytes of host memory that the computer holds.
    pub fn memory_used(&self, computer: &str) -> u64 {
        let stat = self.cgroup_file(computer, &["memory.stat"]);
        let held = stat
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(name, _)| ["anon", "rss", "shmem"].contains(name));
        held.map(|(_, bytes)| bytes.parse::<u64>().unwrap()).sum()
    }

    /// The processor time of the computer's living processes, in hundredths of a second.
    pub fn ticks_used(&self, computer: &str) -> u64 {
        let ticks = |pid| {
            let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
            stat.rsplit_once(") ")?
                .1
                .split(' ')
                .skip(11)
                .take(2)
                .map(|ticks| ticks.parse::<u64>().ok())
                .sum::<Option<u64>>()
        };
        self.processes(computer).into_iter().filter_map(ticks).sum()
    }

    /// Checks that the host has exactly what the listed computers need, and nothing else.
    #[track_caller]
    pub fn assert_nothing_left_behind(&self) {
        let computers = self.json("ls").as_array().unwrap().clone();
        assert_eq!(self.folders().len(), computers.len(), "{computers:?}");
        let home = self.home.to_str().unwrap();
        let mut running = 0;
        for computer in &computers {
            let (name, state) = (computer["name"].as_str().unwrap(), computer["state"].as_str().unwrap());
            let is_frozen = computer["note"].as_str().is_some_and(|note| note.contains("frozen"));
            let keepers =
                self.processes(name).into_iter().filter(|pid| status(*pid, "Name:") == "keeper").count();
            assert_eq!(keepers, usize::from(state == "running" || is_frozen), "{computer}");
            assert_eq!(self.processes(name).is_empty(), keepers == 0, "{computer}");
            assert_eq!(self.folder(name).join("cgroups").exists(), keepers == 1, "{computer}");
            running += keepers;
            let is_scratch =
                |path: &PathBuf| path.file_name().unwrap().to_string_lossy().starts_with("scratch");
            eventually("scratch files are gone", || {
                (!entries(&self.folder(name)).iter().any(is_scratch)).then_some(())
            });
        }
        let is_ours = |process: &PathBuf| {
            let is_keeper = fs::read_to_string(process.join("comm")).is_ok_and(|name| name == "keeper\n");
            is_keeper && fs::read_link(process.join("fd/2")).is_ok_and(|console| console.starts_with(home))
        };
        assert_eq!(entries(Path::new("/proc")).into_iter().filter(is_ours).count(), running);
        assert!(!fs::read_to_string("/proc/self/mounts").unwrap().contains(&format!("{home}/")));
        let disks = format!("{home}/node/machines");
        let backs = |device: &PathBuf| {
            fs::read_to_string(device.join("loop/backing_file")).is_ok_and(|file| file.contains(&disks))
        };
        eventually("loop devices are freed", || {
            (entries(Path::new("/sys/block")).into_iter().filter(backs).count() <= running).then_some(())
        });
    }
}
