#![allow(clippy::unwrap_used)]

use std::fs;
use std::io::Read;
use std::os::unix::fs::symlink;

use roost_wire::{Error, Result};
use tempfile::TempDir;

use crate::parts::{end, frame};
use crate::{Contents, Header, unpack, write};

fn home() -> TempDir {
    let home = tempfile::tempdir().unwrap();
    for (path, text) in
        [("format", "1"), ("secrets.json", "keys"), ("skills/a/SKILL.md", "how"), ("traffic/a", "")]
    {
        let path = home.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    symlink("../secrets.json", home.path().join("traffic/link")).unwrap();
    home
}

/// Several blocks, which do not compress.
fn disks() -> Vec<u8> {
    let mut state = 1_u32;
    let next = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        state.to_be_bytes()[0]
    };
    std::iter::repeat_with(next).take(300_000).collect()
}

fn backup(frames: &[Vec<u8>], passphrase: &str) -> Result<Vec<u8>> {
    let (home, mut file) = (home(), Vec::new());
    write(home.path(), &home.path().join("secrets.json"), &frames.concat()[..], passphrase, &mut file)
        .map(|()| file)
}

fn whole(passphrase: &str) -> Vec<u8> {
    let rows = [frame("database", b"one "), frame("database", b""), frame("database", b"two")];
    let rest = [frame("node", &disks()), frame("memory/a/HEAD", b"main"), end(&Ok(()))];
    backup(&[rows, rest].concat(), passphrase).unwrap()
}

fn restore(mut file: &[u8], passphrase: &str) -> Result<(TempDir, Vec<u8>)> {
    let (folder, mut disks) = (tempfile::tempdir().unwrap(), Vec::new());
    let (header, home) = (Header::read(&mut file)?, folder.path());
    let node = &mut |from: &mut dyn Read| Ok(from.read_to_end(&mut disks).map(drop)?);
    unpack(&header, file, passphrase, Contents { home, dump: &home.join("dump"), server: home, node })?;
    Ok((folder, disks))
}

#[test]
fn all_comes_back_with_the_passphrase_and_nothing_without() {
    let file = whole("caf\u{e9}");
    let (folder, restored) = restore(&file, "cafe\u{301}").unwrap();
    let read = |path| fs::read_to_string(folder.path().join(path)).ok();
    let texts = ["secrets.json", "skills/a/SKILL.md", "traffic/a", "dump", "bucket/a/HEAD"].map(read);
    assert_eq!(texts.map(Option::unwrap), ["keys", "how", "", "one two", "main"]);
    assert!(restored == disks() && read("traffic/link").is_none());
    assert!(!file.windows(16).any(|run| run == &restored[1000..1016]));
    assert!(restore(&file, "cafe").unwrap_err().message.contains("the passphrase is wrong"));
}

#[test]
fn any_damage_is_found() {
    let file = whole("");
    restore(&file, "one that it does not need").unwrap();
    let header = file.iter().position(|byte| *byte == b'}').unwrap() + 2;
    let seams = (0..5).map(|block| header + block * ((64 << 10) + 16));
    for place in (0..header).chain(seams).chain([file.len() / 2, file.len() - 1]) {
        let mut changed = file.clone();
        changed[place] ^= 1;
        assert!(restore(&changed, "").is_err() && restore(&file[..place], "").is_err(), "{place}");
    }
    assert!(restore(&[&file[..], b"\n"].concat(), "").is_err());
    let newer = restore(b"roost backup 2\nanything", "").unwrap_err();
    assert!(newer.message.contains("has format 2, and this roost reads up to 1"), "{newer}");
}

#[test]
fn a_server_can_neither_cut_a_backup_short_nor_write_as_root() {
    let (node, fine) = (frame("node", b"disks"), end(&Ok(())));
    assert!(backup(std::slice::from_ref(&node), "").is_err());
    let failed = backup(&[node, end(&Err(Error::failed("the disk is full")))], "");
    assert_eq!(failed.unwrap_err().message, "the disk is full");
    assert!(backup(&[frame("home/roost.toml", b""), fine.clone()], "").is_err());
    for part in ["memory/../roost.toml", "notes/../../roost.toml"] {
        let climbing = backup(&[frame(part, b""), fine.clone()], "").unwrap();
        assert!(restore(&climbing, "").unwrap_err().message.contains("it names the file"));
    }
}
