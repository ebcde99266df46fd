//! The stock images for E2B's interpreter and desktop, through those SDKs and in the app.

use crate::app::browse;
use crate::support::e2b::Sdk;
use crate::support::{Roost, scaled};

#[test]
fn the_interpreter_on_gvisor() {
    Roost::start("gvisor").pytest(Sdk::Current, &["test_interpreter.py"], scaled("not soak", ""));
}

/// One server has both, since the desktop's template is much of their cost.
#[test]
fn the_desktop_on_gvisor() {
    let roost = Roost::start("gvisor");
    roost.pytest(Sdk::Current, &["test_desktop.py"], scaled("not soak", ""));
    browse(&roost, "desktop", &[]);
}

mod soak {
    use super::{Roost, Sdk};

    #[test]
    #[ignore = "takes minutes under emulation; run by scripts/soak"]
    fn the_interpreter_on_qemu() {
        Roost::start("qemu").pytest(Sdk::Current, &["test_interpreter.py"], "vm");
    }

    #[test]
    #[ignore = "takes minutes under emulation; run by scripts/soak"]
    fn the_desktop_on_qemu() {
        Roost::start("qemu").pytest(Sdk::Current, &["test_desktop.py"], "not soak");
    }
}
