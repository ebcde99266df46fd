//! Queries for rules, requests, secrets and spending.

mod requests;
mod secrets;
mod spending;

use roost_api::network::Network;
use roost_db::{query, query_as, query_scalar};
use roost_wire::Result;

pub use self::requests::Asked;
pub use self::secrets::Sealed;
pub use self::spending::MICROS;
use super::{Db, User};

/// Whose a computer is, and what it may reach.
pub struct Standing {
    pub user: User,
    pub name: String,
    pub own: Network,
    pub defaults: Network,
}

impl Db {
    pub async fn network_standing(&self, computer: &str) -> Result<Option<Standing>> {
        let find = "SELECT u.id, c.name, c.network, u.network FROM computers c JOIN users u ON u.id = c.user_id WHERE c.id = $1";
        let row: Option<(_, _, String, String)> =
            query_as(find).bind(computer).fetch_optional(&self.read).await?;
        let Some((user, name, own, defaults)) = row else { return Ok(None) };
        Ok(Some(Standing {
            user: User(user),
            name,
            own: serde_json::from_str(&own)?,
            defaults: serde_json::from_str(&defaults)?,
        }))
    }

    pub async fn set_network(&self, computer: &str, network: &Network) -> Result<()> {
        let set = query("UPDATE computers SET network = $2 WHERE id = $1")
            .bind(computer)
            .bind(serde_json::to_string(network)?);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn default_network(&self, user: &User) -> Result<Network> {
        let json: String = query_scalar("SELECT network FROM users WHERE id = $1")
            .bind(&user.0)
            .fetch_one(&self.read)
            .await?;
        Ok(serde_json::from_str(&json)?)
    }

    pub async fn set_default_network(&self, user: &User, network: &Network) -> Result<()> {
        let set = query("UPDATE users SET network = $2 WHERE id = $1")
            .bind(&user.0)
            .bind(serde_json::to_string(network)?);
        Ok(set.execute(&self.write).await.map(drop)?)
    }
}
