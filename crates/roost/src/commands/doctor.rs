//! Commands about the host itself.

use roost_api::computer::Backend;
use roost_images::Cache;
use roost_node::Node;
use roost_wire::{Error, Result};
use serde::Serialize;

use crate::cli::Choice;
use crate::home::{Home, cache, require_root};
use crate::output::Output;

#[derive(Serialize)]
struct Finding {
    backend: Backend,
    works: bool,
    /// The version that works, or why none does.
    detail: String,
    hint: Option<String>,
}

pub async fn doctor(output: Output) -> Result<()> {
    require_root("doctor")?;
    crate::start_logging();
    let mut config = Home::from_env().config()?;
    config.backend = Choice(None);
    // A home of its own, so that it can run beside a server.
    let scratch = Home(cache().join("doctor"));
    let _lock = scratch.take()?;
    let node =
        Node::open(config.node(scratch.node(), scratch.secrets()?.authority.certificate)?, None).await?;
    let mut findings = Vec::new();
    for backend in [Backend::Firecracker, Backend::Gvisor, Backend::Qemu] {
        findings.push(match node.probe(backend).await {
            Ok(detail) => Finding { backend, works: true, detail, hint: None },
            Err(error) => Finding { backend, works: false, detail: error.message, hint: error.hint },
        });
    }
    std::fs::remove_dir_all(&scratch.0)?;
    let chosen = findings.iter().find(|finding| finding.works).map(|finding| finding.backend);
    output.show(&findings, |findings| {
        let describe = |Finding { backend, works, detail, hint }: &Finding| {
            let hint = hint.iter().map(|hint| format!("{:13}to mend it, {hint}\n", "")).collect::<String>();
            format!(
                "{:13}{}: {detail}\n{hint}",
                backend.to_string(),
                if *works { "works" } else { "does not work" }
            )
        };
        findings
            .iter()
            .map(describe)
            .chain(chosen.map(|backend| format!("\n`roost up` will use {backend}.")))
            .collect()
    })?;
    chosen.map(drop).ok_or_else(|| Error::failed("no backend works on this host"))
}

pub fn lean_kernel(output: Output) -> Result<()> {
    require_root("lean-kernel")?;
    crate::start_logging();
    let kernel = Cache::open(&cache())?.lean_kernel()?.path("vmlinux");
    output.show(&serde_json::json!({ "kernel": kernel }), |_| {
        "VMs boot from the lean kernel once roost is started again".into()
    })
}
