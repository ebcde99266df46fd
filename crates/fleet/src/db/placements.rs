//! Which node has each computer, volume and image, and which copy in the bucket counts.

use roost_api::computer::Computer;
use roost_api::network::Traffic;
use roost_api::node::fleet::{Held, Thing, Upload};
use roost_wire::{Error, Result};
use sqlx::postgres::PgRow;
use sqlx::{Row, query, query_as, query_scalar};

use super::{Db, now, patiently};

#[derive(Clone)]
pub struct Placement {
    pub thing: Thing,
    pub node: Option<String>,
    pub fence: u64,
    pub manifest: Option<String>,
    pub uploaded_at: Option<u64>,
    pub shown: Option<Computer>,
    pub volumes: Vec<String>,
    /// The processor and VMM of its last node.
    pub machine: Option<String>,
}

macro_rules! select {
    ($rest:literal) => {
        query(concat!(
            "SELECT kind, id, node, fence, manifest, uploaded_at, shown, volumes, machine FROM fleet_placements ",
            $rest
        ))
    };
}

impl Placement {
    pub fn new(thing: Thing, shown: Option<Computer>, volumes: Vec<String>) -> Self {
        Self { thing, node: None, fence: 0, manifest: None, uploaded_at: None, shown, volumes, machine: None }
    }

    fn read(row: PgRow) -> Result<Self> {
        let thing = Thing::of(row.try_get("kind")?, row.try_get("id")?);
        Ok(Self {
            thing: thing.ok_or_else(|| Error::failed("a placement is of an unknown kind"))?,
            node: row.try_get("node")?,
            fence: row.try_get::<i64, _>("fence")? as u64,
            manifest: row.try_get("manifest")?,
            uploaded_at: row.try_get::<Option<i64>, _>("uploaded_at")?.map(|at| at as u64),
            shown: row.try_get::<Option<&str>, _>("shown")?.map(serde_json::from_str).transpose()?,
            volumes: row.try_get::<&str, _>("volumes")?.split_whitespace().map(str::to_owned).collect(),
            machine: row.try_get("machine")?,
        })
    }
}

fn read_all(rows: Vec<PgRow>) -> Result<Vec<Placement>> {
    rows.into_iter().map(Placement::read).collect()
}

/// Their kinds and their ids, for `UNNEST`.
fn keys<'a>(things: impl IntoIterator<Item = &'a Thing>) -> (Vec<&'a str>, Vec<&'a str>) {
    things.into_iter().map(|thing| (thing.kind(), thing.id())).unzip()
}

impl Db {
    pub async fn placement(&self, thing: &Thing) -> Result<Option<Placement>> {
        let find = || select!("WHERE kind = $1 AND id = $2").bind(thing.kind()).bind(thing.id());
        patiently(|| find().fetch_optional(&self.pool)).await?.map(Placement::read).transpose()
    }

    pub async fn computers(&self, ids: &[String]) -> Result<Vec<Placement>> {
        let find = || select!("WHERE kind = 'computer' AND id = ANY($1)").bind(ids);
        read_all(patiently(|| find().fetch_all(&self.pool)).await?)
    }

    pub async fn placements_on(&self, node: &str) -> Result<Vec<Placement>> {
        read_all(patiently(|| select!("WHERE node = $1").bind(node).fetch_all(&self.pool)).await?)
    }

    /// The next page of things of one kind.
    pub async fn placements_after(&self, last: &Thing) -> Result<Vec<Placement>> {
        let find = || {
            select!("WHERE kind = $1 AND id > $2 ORDER BY id LIMIT 5000").bind(last.kind()).bind(last.id())
        };
        read_all(patiently(|| find().fetch_all(&self.pool)).await?)
    }

    pub async fn has_placements(&self) -> Result<bool> {
        patiently(|| query_scalar("SELECT EXISTS (SELECT FROM fleet_placements)").fetch_one(&self.pool)).await
    }

    /// Leaves alone those that are there, unless they have waited for a node to claim them.
    pub async fn add_placements(&self, node: Option<&str>, new: &[Placement]) -> Result<()> {
        let sql = "INSERT INTO fleet_placements AS old (node, kind, id, shown, volumes)
                   SELECT $1, * FROM UNNEST($2::text[], $3::text[], $4::text[], $5::text[])
                   ON CONFLICT (kind, id) DO UPDATE SET node = $1, volumes = excluded.volumes
                   WHERE old.node IS NULL AND old.manifest IS NULL";
        let (kinds, ids) = keys(new.iter().map(|new| &new.thing));
        let shown = new.iter().map(|new| new.shown.as_ref().map(serde_json::to_string).transpose());
        let shown = shown.collect::<Result<Vec<_>, _>>()?;
        let volumes: Vec<_> = new.iter().map(|new| new.volumes.join(" ")).collect();
        let add = || query(sql).bind(node).bind(&kinds).bind(&ids).bind(&shown).bind(&volumes);
        patiently(|| add().execute(&self.pool)).await.map(drop)
    }

    /// Stores what a node knows of a thing that it has, unless the row is further on. Returns whether it did.
    pub async fn catch_up(&self, node: &str, held: &Held) -> Result<bool> {
        let sql = "INSERT INTO fleet_placements AS old (kind, id, node, fence, manifest, shown, volumes)
                   VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (kind, id) DO UPDATE
                   SET node = $3, fence = $4, manifest = GREATEST(old.manifest, excluded.manifest), left_by = NULL
                   WHERE old.fence < $4 OR (old.fence = $4 AND old.node = $3)";
        let Held { thing, fence, manifest, computer, volumes } = held;
        let shown = computer.as_ref().map(serde_json::to_string).transpose()?;
        let store = || {
            let store = query(sql).bind(thing.kind()).bind(thing.id()).bind(node).bind(*fence as i64);
            store.bind(manifest).bind(&shown).bind(volumes.join(" ")).execute(&self.pool)
        };
        Ok(patiently(store).await?.rows_affected() == 1)
    }

    /// From here on, its last node's uploads are refused. Returns the last one that was not, or nothing
    /// if a node has turned up with this fence or a higher one.
    pub async fn assign(&self, thing: &Thing, node: &str, fence: u64) -> Result<Option<String>> {
        let sql = "UPDATE fleet_placements SET node = $3, fence = $4, left_by = NULL
                   WHERE kind = $1 AND id = $2 AND (fence < $4 OR (fence = $4 AND node = $3)) RETURNING manifest";
        let assign = || query_scalar(sql).bind(thing.kind()).bind(thing.id()).bind(node).bind(fence as i64);
        patiently(|| assign().fetch_optional(&self.pool)).await
    }

    /// Whether this node has it, or was the last to.
    pub async fn was_last_on(&self, thing: &Thing, node: &str) -> Result<bool> {
        let sql = "SELECT EXISTS
                   (SELECT FROM fleet_placements WHERE kind = $1 AND id = $2 AND COALESCE(node, left_by) = $3)";
        patiently(|| query_scalar(sql).bind(thing.kind()).bind(thing.id()).bind(node).fetch_one(&self.pool))
            .await
    }

    /// Leaves it in the bucket alone.
    pub async fn vacate(&self, thing: &Thing, node: &str) -> Result<()> {
        let sql = "UPDATE fleet_placements SET node = NULL, left_by = $3
                   WHERE kind = $1 AND id = $2 AND node = $3 AND manifest IS NOT NULL";
        patiently(|| query(sql).bind(thing.kind()).bind(thing.id()).bind(node).execute(&self.pool))
            .await
            .map(drop)
    }

    /// Returns whether it counts.
    pub async fn accept(&self, upload: &Upload, node: &str, machine: &str) -> Result<bool> {
        let sql = "UPDATE fleet_placements SET manifest = $5, uploaded_at = $6, machine = $7
                   WHERE kind = $1 AND id = $2 AND node = $3 AND fence = $4
                   AND (manifest IS NULL OR manifest <= $5)";
        let Upload { thing, fence, manifest } = upload;
        let accept = || {
            let accept = query(sql).bind(thing.kind()).bind(thing.id()).bind(node).bind(*fence as i64);
            accept.bind(manifest).bind(now()).bind(machine).execute(&self.pool)
        };
        Ok(patiently(accept).await?.rows_affected() == 1)
    }

    pub async fn show(&self, node: &str, computers: &[Computer]) -> Result<()> {
        let sql = "UPDATE fleet_placements AS old SET shown = new.shown
                   FROM UNNEST($2::text[], $3::text[]) AS new (id, shown)
                   WHERE kind = 'computer' AND old.id = new.id AND node = $1 AND old.shown <> new.shown";
        let ids: Vec<_> = computers.iter().map(|computer| &*computer.id).collect();
        let shown = computers.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        patiently(|| query(sql).bind(node).bind(&ids).bind(&shown).execute(&self.pool)).await.map(drop)
    }

    pub async fn traffic(&self, computer: &str) -> Result<Vec<Traffic>> {
        let sql = "SELECT traffic FROM fleet_placements WHERE kind = 'computer' AND id = $1 AND traffic IS NOT NULL";
        let json: Option<String> =
            patiently(|| query_scalar(sql).bind(computer).fetch_optional(&self.pool)).await?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default())
    }

    pub async fn set_traffic(&self, computer: &str, lines: &[Traffic]) -> Result<()> {
        let sql = "UPDATE fleet_placements SET traffic = $2 WHERE kind = 'computer' AND id = $1";
        let json = serde_json::to_string(lines)?;
        patiently(|| query(sql).bind(computer).bind(&json).execute(&self.pool)).await.map(drop)
    }

    pub async fn remove_placements(&self, things: &[Thing]) -> Result<()> {
        let sql = "WITH gone AS (
                       DELETE FROM fleet_placements WHERE (kind, id) IN (SELECT * FROM UNNEST($1::text[], $2::text[]))
                       RETURNING kind, id
                   ) INSERT INTO fleet_removed SELECT kind, id, $3 FROM gone ON CONFLICT DO NOTHING";
        let (kinds, ids) = keys(things);
        patiently(|| query(sql).bind(&kinds).bind(&ids).bind(now()).execute(&self.pool)).await.map(drop)
    }

    pub async fn was_removed(&self, thing: &Thing) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM fleet_removed WHERE kind = $1 AND id = $2)";
        patiently(|| query_scalar(sql).bind(thing.kind()).bind(thing.id()).fetch_one(&self.pool)).await
    }

    /// What has been removed, and not been made again.
    pub async fn removed(&self) -> Result<Vec<Thing>> {
        let sql = "SELECT kind, id FROM fleet_removed AS gone WHERE NOT EXISTS
                   (SELECT FROM fleet_placements WHERE kind = gone.kind AND id = gone.id)";
        let rows: Vec<(String, String)> = patiently(|| query_as(sql).fetch_all(&self.pool)).await?;
        Ok(rows.iter().filter_map(|(kind, id)| Thing::of(kind, id)).collect())
    }

    pub async fn forget_removed(&self, seconds_ago: i64) -> Result<()> {
        let sql = "DELETE FROM fleet_removed WHERE at < $1";
        patiently(|| query(sql).bind(now() - seconds_ago).execute(&self.pool)).await.map(drop)
    }
}
