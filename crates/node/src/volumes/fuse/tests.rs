//! What no kernel would send. The SDK's tests cover what kernels do send.

use std::os::unix::fs::MetadataExt;

use proptest::prelude::*;
use rustix::fs::FileType;

use super::abi::TOP;
use super::*;
use crate::volumes::Volumes;

/// A real volume, and beside it a folder that must stay as it is.
struct Rig {
    volume: Arc<Volume>,
    outside: tempfile::TempDir,
    _home: tempfile::TempDir,
}

impl Rig {
    fn new() -> Self {
        let (home, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        std::fs::write(outside.path().join("file"), "outside").unwrap();
        let volumes = Volumes::open(home.path()).unwrap();
        volumes.create("v", 64 << 20).unwrap();
        Self { volume: volumes.get("v").unwrap().unwrap(), outside, _home: home }
    }

    /// Each request gets a new session, as it might after a restart.
    fn ask(&self, op: u32, node: u64, wide: &[u64], narrow: &[u32], rest: &[u8]) -> Result<Vec<u8>, i32> {
        let mut request = Answer(Vec::new());
        request.u32s(&[0, op]).u64s(&[7, node]).u32s(&[0; 4]).u64s(wide).u32s(narrow).0.extend(rest);
        let mut session = Session { top: Some(&self.volume.top), orphans: VecDeque::new() };
        let answer = session.answer(&request.0).unwrap();
        let mut fields = Fields(&answer);
        let ([length, error], [unique]) = (fields.u32s().unwrap(), fields.u64s().unwrap());
        assert_eq!((length as usize, unique), (answer.len(), 7));
        if error == 0 { Ok(fields.0.to_vec()) } else { Err(-error.cast_signed()) }
    }

    fn link(&self, name: &str, target: &std::path::Path) -> u64 {
        let entry =
            self.ask(op::SYMLINK, TOP, &[], &[], format!("{name}\0{}\0", target.display()).as_bytes());
        Fields(&entry.unwrap()).u64s::<1>().unwrap()[0]
    }
}

#[tokio::test]
async fn no_name_link_or_number_leads_out_of_a_volume() {
    let rig = Rig::new();
    let (folder, file) = (rig.outside.path(), rig.outside.path().join("file"));
    let describe =
        || file.metadata().map(|file| (file.uid(), file.mode(), file.len(), file.mtime())).unwrap();
    let before = describe();
    let (to_folder, to_file) = (rig.link("folder", folder), rig.link("link", &file));

    for name in ["..", ".", "", "folder/file", file.to_str().unwrap()] {
        let refusal = rig.ask(op::LOOKUP, TOP, &[], &[], format!("{name}\0").as_bytes());
        assert_eq!(refusal, Err(Errno::INVAL.raw_os_error()), "{name}");
    }
    assert!(rig.ask(op::LOOKUP, to_folder, &[], &[], b"file\0").is_err());
    assert!(rig.ask(op::READDIR, to_folder, &[0, 0], &[4096], b"").is_err());
    assert!(rig.ask(op::READ, to_file, &[0, 0], &[4096], b"").is_err());
    assert!(rig.ask(op::WRITE, to_file, &[0, 0], &[1, 0, 0, 0, 0, 0], b"x").is_err());
    assert!(rig.ask(op::CREATE, TOP, &[], &[OFlags::TRUNC.bits(), 0o644, 0, 0], b"link\0").is_err());
    for field in [abi::set::MODE, abi::set::UID, abi::set::SIZE, abi::set::MTIME] {
        let mut change = Answer(Vec::new());
        change.u64s(&[0; 6]).u32s(&[0, 0, 0, 0o777, 0, 5, 5, 0]);
        let _ = rig.ask(op::SETATTR, to_file, &[], &[field, 0], &change.0);
    }
    assert_eq!(describe(), before);

    let (journal, device) = (8, FileType::BlockDevice.as_raw_mode());
    assert_eq!(rig.ask(op::READ, journal, &[0, 0], &[4096], b""), Err(Errno::STALE.raw_os_error()));
    assert_eq!(rig.ask(op::MKNOD, TOP, &[], &[device, 0, 0, 0], b"disk\0"), Err(Errno::PERM.raw_os_error()));
}

#[tokio::test]
async fn any_bytes_get_a_well_formed_answer_of_bounded_size() {
    let rig = Rig::new();
    let made = rig.ask(op::CREATE, TOP, &[], &[0, 0o644, 0, 0], b"a\0").unwrap();
    let [file] = Fields(&made).u64s().unwrap();
    let byte = prop_oneof![4 => Just(0_u8), 1 => Just(0xff), 1 => Just(b'a'), 1 => any::<u8>()];
    let node = prop_oneof![Just(TOP), Just(file), any::<u64>()];
    proptest!(ProptestConfig::with_cases(2000), |(op in 0_u32..50, node in node, rest in prop::collection::vec(byte, 0..120))| {
        let answer = rig.ask(op, node, &[], &[], &rest);
        prop_assert!(answer.map_or_else(|errno| (1..512).contains(&errno), |bytes| bytes.len() <= MAX_TRANSFER));
    });
}
