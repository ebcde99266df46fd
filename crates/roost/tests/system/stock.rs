//! The stock images for E2B's interpreter and desktop, through those SDKs and in the app.

use crate::app::browse;
use crate::support::e2b::Sdk;
use crate::support::{Roost, scaled};

fn the_interpreter(backend: &'static str) {
    let marks = scaled(if backend == "gvisor" { "not soak" } else { "vm" }, "");
    Roost::start(backend).pytest(Sdk::Current, &["test_interpreter.py"], marks);
}

on_each_backend!(the_interpreter);

/// One server has both, since the desktop's template is most of their cost.
fn the_desktop(backend: &'static str) {
    let roost = Roost::start(backend);
    roost.pytest(Sdk::Current, &["test_desktop.py"], scaled("not soak", ""));
    browse(&roost, "desktop", &[]);
}

#[test]
fn the_desktop_on_gvisor() {
    the_desktop("gvisor");
}

mod soak {
    #[test]
    #[ignore = "takes minutes under emulation; run by scripts/soak"]
    fn the_desktop_on_qemu() {
        super::the_desktop("qemu");
    }
}
