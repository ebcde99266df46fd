use roost_api::upstream::{Model, Route};
use roost_db::{query, query_as};
use roost_wire::Result;

use super::Db;

impl Db {
    pub async fn routes(&self) -> Result<Vec<Route>> {
        let rows: Vec<(_, String, _)> =
            query_as("SELECT host, url, ca FROM routes ORDER BY host").fetch_all(&self.read).await?;
        rows.into_iter().map(|(host, url, ca)| Ok(Route { host, url: url.parse()?, ca })).collect()
    }

    pub async fn set_route(&self, route: &Route) -> Result<()> {
        let set = "INSERT INTO routes (host, url, ca) VALUES ($1, $2, $3) ON CONFLICT (host) DO UPDATE SET url = $2, ca = $3";
        Ok(query(set)
            .bind(&route.host)
            .bind(route.url.as_str())
            .bind(&route.ca)
            .execute(&self.write)
            .await
            .map(drop)?)
    }

    pub async fn remove_route(&self, host: &str) -> Result<bool> {
        Ok(query("DELETE FROM routes WHERE host = $1").bind(host).execute(&self.write).await?.rows_affected()
            > 0)
    }

    /// Each with its sealed key, the default first.
    pub async fn models(&self) -> Result<Vec<(Model, String)>> {
        let list = query_as("SELECT name, api, url, model, price, sealed_key FROM models ORDER BY rank");
        let rows: Vec<_> = list.fetch_all(&self.read).await?;
        let convert = |(name, api, url, model, price, key): (_, String, String, _, String, _)| {
            Ok((
                Model {
                    name,
                    api: api.parse()?,
                    url: url.parse()?,
                    model,
                    price: serde_json::from_str(&price)?,
                    default: false,
                },
                key,
            ))
        };
        rows.into_iter().map(convert).collect()
    }

    pub async fn set_model(&self, model: &Model, sealed_key: &str) -> Result<()> {
        let mut tx = self.write.begin().await?;
        let set = "INSERT INTO models (name, api, url, model, sealed_key, price, rank)
                   VALUES ($1, $2, $3, $4, $5, $6, (SELECT COALESCE(MAX(rank), 0) + 1 FROM models))
                   ON CONFLICT (name) DO UPDATE SET api = $2, url = $3, model = $4, sealed_key = $5, price = $6";
        let set = query(set).bind(&model.name).bind(model.api.to_string()).bind(model.url.as_str());
        set.bind(&model.model)
            .bind(sealed_key)
            .bind(serde_json::to_string(&model.price)?)
            .execute(&mut *tx)
            .await?;
        if model.default {
            let promote =
                query("UPDATE models SET rank = (SELECT MIN(rank) - 1 FROM models) WHERE name = $1");
            promote.bind(&model.name).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn remove_model(&self, name: &str) -> Result<bool> {
        Ok(query("DELETE FROM models WHERE name = $1").bind(name).execute(&self.write).await?.rows_affected()
            > 0)
    }
}
