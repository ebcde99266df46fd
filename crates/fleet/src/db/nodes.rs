//! Nodes, and the tokens that let them join.

use std::collections::HashMap;

use roost_api::node::fleet::Standing;
use roost_wire::Result;
use sqlx::{query, query_as, query_scalar};

use super::{Db, now, patiently};

pub struct Known {
    pub id: String,
    pub name: String,
    pub is_draining: bool,
    pub standing: Option<Standing>,
    pub version: String,
    pub seen_at: u64,
}

impl Db {
    pub async fn nodes(&self) -> Result<Vec<Known>> {
        let sql = "SELECT id, name, is_draining, standing, version, seen_at FROM fleet_nodes";
        let rows: Vec<(_, _, _, Option<String>, _, i64)> =
            patiently(|| query_as(sql).fetch_all(&self.pool)).await?;
        let known = rows.into_iter().map(|(id, name, is_draining, standing, version, seen_at)| {
            let standing = standing.map(|json| serde_json::from_str(&json)).transpose()?;
            Ok(Known { id, name, is_draining, standing, version, seen_at: seen_at as u64 })
        });
        known.collect()
    }

    /// Returns whether the name was free.
    pub async fn add_node(&self, id: &str, name: &str) -> Result<bool> {
        let sql = "INSERT INTO fleet_nodes (id, name, seen_at) VALUES ($1, $2, $3)
                   ON CONFLICT (name) DO UPDATE SET seen_at = $3 WHERE fleet_nodes.id = $1";
        let added = patiently(|| query(sql).bind(id).bind(name).bind(now()).execute(&self.pool)).await?;
        Ok(added.rows_affected() == 1)
    }

    pub async fn note_node(&self, id: &str, standing: &Standing, version: &str) -> Result<()> {
        let sql = "UPDATE fleet_nodes SET standing = $2, version = $3, seen_at = $4 WHERE id = $1";
        let standing = serde_json::to_string(standing)?;
        patiently(|| query(sql).bind(id).bind(&standing).bind(version).bind(now()).execute(&self.pool))
            .await
            .map(drop)
    }

    pub async fn set_draining(&self, id: &str, is_draining: bool) -> Result<()> {
        let sql = "UPDATE fleet_nodes SET is_draining = $2 WHERE id = $1";
        patiently(|| query(sql).bind(id).bind(is_draining).execute(&self.pool)).await.map(drop)
    }

    pub async fn remove_node(&self, id: &str) -> Result<()> {
        patiently(|| query("DELETE FROM fleet_nodes WHERE id = $1").bind(id).execute(&self.pool))
            .await
            .map(drop)
    }

    /// For each node that is needed: how many computers it has, and how many things in all.
    pub async fn loads(&self) -> Result<HashMap<String, (u64, u64)>> {
        let sql = "SELECT node, COUNT(*) FILTER (WHERE kind = 'computer'), COUNT(*) FROM fleet_placements
                   WHERE node IS NOT NULL GROUP BY node";
        let rows: Vec<(String, i64, i64)> = patiently(|| query_as(sql).fetch_all(&self.pool)).await?;
        Ok(rows.into_iter().map(|(node, computers, all)| (node, (computers as u64, all as u64))).collect())
    }

    pub async fn add_token(&self, hash: &str, expires_at: u64) -> Result<()> {
        let sql = "WITH expired AS (DELETE FROM fleet_tokens WHERE expires_at < $3)
                   INSERT INTO fleet_tokens VALUES ($1, $2) ON CONFLICT DO NOTHING";
        patiently(|| query(sql).bind(hash).bind(expires_at as i64).bind(now()).execute(&self.pool))
            .await
            .map(drop)
    }

    pub async fn has_token(&self, hash: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM fleet_tokens WHERE hash = $1 AND expires_at > $2)";
        patiently(|| query_scalar(sql).bind(hash).bind(now()).fetch_one(&self.pool)).await
    }

    pub async fn remove_tokens(&self) -> Result<()> {
        patiently(|| query("DELETE FROM fleet_tokens").execute(&self.pool)).await.map(drop)
    }
}
