//! roost as its users run it: the real program, real guests, and the real Claude Code.
//! Only the hosted model and the sites that guests visit are played by local servers.
//!
//! These need root. `scripts/test` runs them, and `scripts/soak` runs them at full length.
#![allow(clippy::unwrap_used)]

/// Makes a test of each function for each backend. Emulation takes several times as long, so one that is
/// marked `slow` runs on QEMU only in the soak.
macro_rules! on_each_backend {
    ($($($word:ident)+),* $(,)?) => {
        mod gvisor {
            $(on_each_backend!(@"gvisor" $($word)+);)*
        }
        mod qemu {
            $(on_each_backend!(@"qemu" $($word)+);)*
        }
        mod firecracker {
            $(on_each_backend!(@"firecracker" #[ignore = "needs KVM; run by scripts/test-firecracker"] $($word)+);)*
        }
    };
    (@"qemu" slow $test:ident) => {
        on_each_backend!(@"qemu" #[ignore = "slow under emulation; run by scripts/soak"] $test);
    };
    (@$backend:tt $(#[$ignore:meta])? slow $test:ident) => {
        on_each_backend!(@$backend $(#[$ignore])? $test);
    };
    (@$backend:tt $(#[$ignore:meta])? $test:ident) => {
        #[test]
        $(#[$ignore])?
        fn $test() {
            super::$test($backend)
        }
    };
}

mod app;
mod assistant;
mod backup;
mod browser;
mod chat;
mod cluster;
mod commands;
mod connections;
mod copies;
mod crashes;
mod door;
mod e2b;
mod errors;
mod fleet;
mod gateway;
mod images;
mod install;
mod isolation;
mod lifecycle;
mod memory;
mod operate;
mod people;
mod phone;
mod resources;
mod stock;
mod support;
mod tools;
mod vault;
mod voice;
mod volumes;
