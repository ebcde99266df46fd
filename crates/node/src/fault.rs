//! Named points at which tests make the node fail or die. Release builds have none.

use std::path::Path;

use roost_wire::Result;

/// A file `faults/NAME` beside the node's folder makes the point fail, once. If it holds `die`,
/// the process ends there as if killed.
#[cfg(feature = "faults")]
pub fn point(node_root: &Path, name: &str) -> Result<()> {
    let path = node_root.with_file_name("faults").join(name);
    let Ok(order) = std::fs::read_to_string(&path) else { return Ok(()) };
    std::fs::remove_file(path)?;
    if order == "die" {
        rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)?;
    }
    Err(roost_wire::Error::failed(format_args!("a fault was injected at {name}")))
}

#[cfg(not(feature = "faults"))]
pub fn point(_: &Path, _: &str) -> Result<()> {
    Ok(())
}
