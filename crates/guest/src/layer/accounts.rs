//! Adding a user by hand, since distributions agree on these files and not on the tools.

use std::fs;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::Path;

use roost_wire::{Context, Error, Result};

use crate::accounts::{Account, GROUPS, USERS, group, names};

const SHADOW: &str = "/etc/shadow";
const SUDOERS: &str = "/etc/sudoers.d/roost-user";

/// Does nothing for one that exists.
pub fn add(name: &str) -> Result<()> {
    if Account::find(Some(name)).is_ok() {
        return Ok(());
    }
    let is_fit = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if !(1..=32).contains(&name.len()) || !name.chars().all(is_fit) || name.starts_with(['-', '.']) {
        return Err(Error::invalid(format_args!("{name:?} cannot be the name of a user")));
    }
    let (users, groups) = (names(USERS), names(GROUPS));
    let uid = free_id(|id| users.contains_key(id) || groups.contains_key(id))?;
    let gid = group(name).map_or_else(|| append(GROUPS, &format!("{name}:x:{uid}:")).map(|()| uid), Ok)?;
    let (home, shell) =
        (format!("/home/{name}"), if Path::new("/bin/bash").exists() { "bash" } else { "sh" });
    append(USERS, &format!("{name}:x:{uid}:{gid}::{home}:/bin/{shell}"))?;
    if Path::new(SHADOW).exists() {
        append(SHADOW, &format!("{name}:*:::::::"))?;
    }
    fs::create_dir_all(&home)?;
    lchown(&home, Some(uid), Some(gid))?;
    for sample in fs::read_dir("/etc/skel").into_iter().flatten().flatten() {
        let copy = Path::new(&home).join(sample.file_name());
        // A login shell for each command would run `.bash_logout` for each.
        if sample.path().is_file() && !copy.exists() && sample.file_name() != ".bash_logout" {
            fs::copy(sample.path(), &copy).and_then(|_| lchown(&copy, Some(uid), Some(gid)))?;
        }
    }
    Ok(())
}

/// The group is what gVisor's stand-in for `sudo` goes by.
pub fn let_sudo(name: &str) -> Result<()> {
    if group("sudo").is_none() {
        let groups = names(GROUPS);
        append(GROUPS, &format!("sudo:x:{}:", free_id(|id| groups.contains_key(id))?))?;
    }
    let join = |row: &str| match row.strip_prefix("sudo:").and_then(|rest| rest.rsplit(':').next()) {
        Some("") => format!("{row}{name}\n"),
        Some(members) if !members.split(',').any(|member| member == name) => format!("{row},{name}\n"),
        _ => format!("{row}\n"),
    };
    fs::write(GROUPS, fs::read_to_string(GROUPS)?.lines().map(join).collect::<String>())?;
    fs::create_dir_all("/etc/sudoers.d")?;
    let kept = "SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS";
    fs::write(SUDOERS, format!("{name} ALL=(ALL:ALL) NOPASSWD: ALL\nDefaults env_keep += \"{kept}\"\n"))?;
    Ok(fs::set_permissions(SUDOERS, fs::Permissions::from_mode(0o440))?)
}

fn free_id(is_taken: impl Fn(&u32) -> bool) -> Result<u32> {
    (1000..60000).find(|id| !is_taken(id)).ok_or_else(|| Error::failed("no id is free"))
}

fn append(path: &str, row: &str) -> Result<()> {
    let old = if Path::new(path).exists() { fs::read_to_string(path)? } else { String::new() };
    let rows: String = old.lines().chain([row]).map(|row| format!("{row}\n")).collect();
    fs::write(path, rows).context(format_args!("cannot write {path}"))
}
