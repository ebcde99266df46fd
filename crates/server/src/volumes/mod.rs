//! Volumes.

use std::path::Path;
use std::sync::Arc;

use roost_wire::Result;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::db::User;

pub struct Volumes;

impl Volumes {
    pub fn open(_folder: &Path) -> Result<Self> {
        Ok(Self)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Mount {
    pub name: String,
    pub path: String,
}

impl App {
    pub async fn check_mounts(&self, _user: &User, mounts: &[Mount]) -> Result<Vec<Mount>> {
        Ok(mounts.to_vec())
    }

    pub async fn serve_volumes(self: &Arc<Self>, _computer: &str, _mounts: &[Mount]) -> Result<()> {
        Ok(())
    }
}
