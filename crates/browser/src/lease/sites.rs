//! Where a browser may have been signed in.

use roost_vault::Site;
use roost_wire::Result;

use crate::{Browser, State};

impl Browser {
    /// A sign-in also leaves cookies on the way, at sites that only redirect or are only in a frame.
    pub async fn sites_with_cookies(&self) -> Result<Vec<Site>> {
        Ok(State { cookies: self.cookies().await?, ..State::default() }.sites())
    }
}
