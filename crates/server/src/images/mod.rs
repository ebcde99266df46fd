//! Users' images.

use std::path::Path;
use std::sync::Arc;

use roost_wire::Result;

use crate::App;
use crate::db::User;

pub struct Images;

impl Images {
    pub fn open(_folder: &Path) -> Result<Self> {
        Ok(Self)
    }
}

/// An image that a user may make computers from.
pub struct Found {
    /// E2B's `templateID` and `alias`.
    pub id: String,
    pub alias: Option<String>,
    /// What the node knows it by.
    pub for_node: String,
}

impl App {
    pub async fn resume_images(self: &Arc<Self>) -> Result<()> {
        Ok(())
    }

    pub async fn find_image(&self, _user: &User, name: &str) -> Result<Found> {
        Ok(Found { id: name.to_owned(), alias: Some(name.to_owned()), for_node: name.to_owned() })
    }
}
