//! The allocator of Rust's code and of the C libraries, set so that a process holds little more than it uses.
//!
//! A server has some twenty threads that take turns at the same jobs. With a heap for each, as mimalloc and
//! glibc have it, each comes to keep the most that any job took.

use std::ffi::c_char;

use roost_wire::{Error, Result};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Threads share two heaps, and cache only small blocks. Free pages are kept long enough for a transfer to use
/// them again. Huge pages would cost each process megabytes while idle.
#[expect(unsafe_code, reason = "jemalloc reads the symbol before `main`")]
#[unsafe(export_name = "malloc_conf")]
static SETTINGS: Settings =
    Settings(c"narenas:2,tcache_max:8192,dirty_decay_ms:2000,thp:never,max_background_threads:1".as_ptr());

#[repr(transparent)]
struct Settings(*const c_char);

// SAFETY: it points to a constant.
#[expect(unsafe_code)]
unsafe impl Sync for Settings {}

/// Without this, only work returns free pages, and an idle process keeps those of its last burst. It starts a
/// thread, so a process that gives up root does that first.
pub fn return_free_pages() -> Result<()> {
    tikv_jemalloc_ctl::background_thread::write(true)
        .map_err(|error| Error::failed(format_args!("cannot start the allocator's thread: {error}")))
}

#[test]
fn the_settings_reach_the_allocator() {
    assert_eq!(tikv_jemalloc_ctl::opt::narenas::read(), Ok(2));
}
