//! Getting in from a phone: pairing, HTTPS, push and previews.
//!
//! Pebble, nginx and Chromium are the real programs. A push service, Tailscale and systemd are played.

mod addresses;
pub mod browser;
mod first_run;
mod pairing;
mod previews;
pub mod push;

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use crate::support::{Roost, eventually};

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Another program, which ends with the test.
pub struct Daemon(Child);

impl Daemon {
    pub fn start(command: &mut Command, port: u16) -> Self {
        let mut daemon = Self(command.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap());
        eventually("it listens", || {
            assert!(daemon.0.try_wait().unwrap().is_none(), "{command:?} ended");
            TcpStream::connect(("127.0.0.1", port)).ok()
        });
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill().and(self.0.wait());
    }
}

/// Puts a shell script of this name first on roost's `PATH`.
fn stand_in(roost: &mut Roost, name: &str, script: &str) {
    let folder = roost.path("bin");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(name), format!("#!/bin/sh\nset -eu\n{script}")).unwrap();
    std::fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o755)).unwrap();
    roost.env.push(("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())));
}
