//! A sandbox in the shapes that E2B's clients read.

use roost_api::computer::{MIB, Shape};
use serde_json::{Value, json};

use super::Sandbox;
use crate::e2b::AGENT_VERSION;
use crate::e2b::time::spell;

fn joined(mut one: Value, other: Value) -> Value {
    if let (Some(one), Value::Object(other)) = (one.as_object_mut(), other) {
        one.extend(other);
    }
    one
}

impl Sandbox {
    fn named(&self, domain: &str) -> Value {
        let record = self.record();
        let alias = record.alias.as_ref().map(|alias| json!({ "alias": alias }));
        let named = json!({
            "sandboxID": self.id,
            "templateID": record.template,
            "clientID": "roost",
            "envdVersion": AGENT_VERSION,
            "domain": domain,
        });
        joined(named, alias.unwrap_or_default())
    }

    /// With its tokens.
    pub(super) fn connection(&self, domain: &str) -> Value {
        let record = self.record();
        let traffic = (record.network.allow_public_traffic == Some(false)).then_some(&record.traffic_token);
        joined(
            self.named(domain),
            json!({ "envdAccessToken": record.access_token, "trafficAccessToken": traffic }),
        )
    }

    pub(super) fn state(&self) -> &'static str {
        if self.record().paused.is_some() { "paused" } else { "running" }
    }

    pub(super) fn listed(&self, domain: &str, shape: Shape) -> Value {
        let record = self.record();
        let mounts: Vec<_> =
            record.mounts.iter().map(|mount| json!({ "name": mount.name, "path": mount.path })).collect();
        let facts = json!({
            "startedAt": spell(record.started_ms),
            "endAt": spell(record.ends_ms),
            "cpuCount": shape.cpus,
            "memoryMB": shape.memory / MIB,
            "diskSizeMB": shape.disk / MIB,
            "state": self.state(),
            "metadata": record.metadata,
            "volumeMounts": mounts,
            "pausedRetentionSeconds": record.retention,
            "expiresAt": record.paused.and(record.due_ms()).map(spell),
        });
        joined(self.named(domain), facts)
    }

    pub(super) fn detail(&self, domain: &str, shape: Shape) -> Value {
        let record = self.record();
        let on_timeout = if record.pauses.is_some() { "pause" } else { "kill" };
        let facts = json!({
            "envdAccessToken": record.access_token,
            "allowInternetAccess": record.allows_internet,
            "network": record.network,
            "lifecycle": { "onTimeout": on_timeout, "autoResume": record.resumes_on_traffic },
        });
        joined(self.listed(domain, shape), facts)
    }
}
