//! The computer's users and groups.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;

use roost_wire::guest::DEFAULT_USER;
use roost_wire::{Error, Result};
use rustix::fs::OFlags;
use rustix::process::Gid;

pub const USERS: &str = "/etc/passwd";
pub const GROUPS: &str = "/etc/group";

pub struct Account {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub home: String,
    pub shell: String,
}

/// The rows of a file that the tenant may have made a pipe, or endless.
fn table(path: &str) -> Vec<Vec<String>> {
    let mut bytes = Vec::new();
    let file = File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path);
    let _ = file.and_then(|file| file.take(1 << 20).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).lines().map(|line| line.split(':').map(str::to_owned).collect()).collect()
}

fn id(text: &str) -> Option<u32> {
    text.parse().ok().filter(|id| *id != u32::MAX)
}

impl Account {
    /// As in a Dockerfile: a name or a number, which `:GROUP` may follow. A number needs no row.
    pub fn find(wanted: Option<&str>) -> Result<Self> {
        let wanted = wanted.unwrap_or(DEFAULT_USER);
        let (user, in_group) =
            wanted.split_once(':').map_or((wanted, None), |(user, group)| (user, Some(group)));
        let parse = |row: Vec<String>| {
            let [name, _, uid, gid, _, home, shell] = <[String; 7]>::try_from(row).ok()?;
            (name == user || uid == user).then_some(Self {
                name,
                uid: id(&uid)?,
                gid: id(&gid)?,
                home,
                shell,
            })
        };
        // Root always exists, so that a broken /etc/passwd can be mended.
        let implied = ["root::0:0::/:/bin/sh".to_owned(), format!("{user}::{user}:0::/:/bin/sh")];
        let implied = implied.map(|row| row.split(':').map(str::to_owned).collect());
        let missing = |what, name, path| {
            Error::invalid(format_args!("the computer has no {what} `{name}`"))
                .hint(format_args!("its {what}s are in {path}"))
        };
        let mut account = table(USERS)
            .into_iter()
            .chain(implied)
            .find_map(parse)
            .ok_or_else(|| missing("user", user, USERS))?;
        if let Some(name) = in_group {
            account.gid = group(name).or(id(name)).ok_or_else(|| missing("group", name, GROUPS))?;
        }
        Ok(account)
    }

    pub fn groups(&self) -> Vec<Gid> {
        let listed =
            |row: &Vec<String>| row.get(3).is_some_and(|members| members.split(',').any(|m| m == self.name));
        let ids = table(GROUPS).into_iter().filter(listed).filter_map(|row| id(&row[2]));
        ids.chain([self.gid]).map(Gid::from_raw).collect()
    }
}

pub fn group(name: &str) -> Option<u32> {
    id(table(GROUPS).iter().find(|row| row[0] == name)?.get(2)?)
}

/// The names in [`USERS`] or [`GROUPS`], by number. The first row for a number counts.
pub fn names(path: &str) -> HashMap<u32, String> {
    table(path).into_iter().rev().filter_map(|mut row| Some((id(row.get(2)?)?, row.swap_remove(0)))).collect()
}
