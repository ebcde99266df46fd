//! What the gateway keeps of a computer, whether or not it is awake.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::audit::Log;
use crate::dns::Names;
use crate::policy::Policy;

pub struct Computer {
    pub id: String,
    /// Nothing until the server has spoken of it. A change of routes counts as a change of this.
    pub policy: watch::Sender<Option<Arc<Policy>>>,
    pub names: Mutex<Names>,
    pub log: Log,
}

impl Computer {
    pub fn new(id: &str, traffic: &Path) -> Self {
        Self {
            id: id.to_owned(),
            policy: watch::Sender::new(None),
            names: Mutex::default(),
            log: Log::at(traffic.join(id)),
        }
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.policy.borrow().clone().unwrap_or_else(|| Arc::new(Policy::closed()))
    }
}
