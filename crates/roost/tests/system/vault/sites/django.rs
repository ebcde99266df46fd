//! Django's own admin, with one user.

use std::process::Command;

use roost_outside::loopback::program;

use super::{PASSWORD, USERNAME};
use crate::assistant::errand::servers::Server;
use crate::support::Roost;

/// Its pages are under `/admin/`.
pub const HOST: &str = "admin.example.org";

pub fn start(roost: &Roost) -> Server {
    let (server, django) = (Server::prepare(), program("django-admin"));
    std::fs::write(server.path("admin_site.py"), include_str!("admin_site.py")).unwrap();
    let settings = "--settings admin_site --pythonpath .";
    let script = format!(
        "from django.core.management import call_command; call_command('migrate', verbosity=0)\n\
         from django.contrib.auth.models import User\n\
         User.objects.create_superuser({USERNAME:?}, password={PASSWORD:?})"
    );
    let mut prepare = Command::new(&django);
    prepare.arg("shell").args(settings.split(' ')).args(["--command", &script]).current_dir(server.path(""));
    let prepared = prepare.output().unwrap();
    assert!(prepared.status.success(), "{}", String::from_utf8_lossy(&prepared.stderr));
    let port = server.port;
    roost.ok(&format!("route set {HOST} http://127.0.0.1:{port}"));
    server.run(&django, &format!("runserver 127.0.0.1:{port} --noreload {settings}"), &[port])
}
