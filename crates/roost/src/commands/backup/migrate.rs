//! `roost migrate`. It copies the database and changes the settings. Once the fleet is up, its server moves
//! memory and its node uploads the disks.

use std::fs::{self, File};

use roost_db::{Place, dump};
use roost_memory::bucket::Location;
use roost_server::{DATABASE_ELSEWHERE, DATABASE_FILE, MIGRATIONS, check_home};
use roost_wire::{Context, Error, Kind, Result};
use serde_json::json;
use toml_edit::{table, value};
use url::Url;

use super::{edit_settings, postgres};
use crate::commands::down::terminate;
use crate::commands::up::{Unit, aws};
use crate::home::{Home, require_root};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Options {
    /// An empty database, as postgres://USER:PASSWORD@HOST/NAME
    #[arg(long, value_name = "URL", env = "ROOST_DATABASE", hide_env_values = true)]
    database: String,
    /// For disks and memory. It is reached with the usual AWS settings
    #[arg(long, value_name = "s3://BUCKET/PREFIX")]
    bucket: String,
    /// For a service other than Amazon's
    #[arg(long, value_name = "URL")]
    endpoint: Option<Url>,
}

pub async fn run(options: Options, output: Output) -> Result<()> {
    require_root("migrate")?;
    let home = Home::from_env();
    // Whatever can be refused is, before the server is ended.
    let needs_copy = check_database(&home, &options).await?;
    let bucket = Location::parse(&options.bucket, options.endpoint.clone())?.url("");
    let mut aws = aws::settings();
    aws.extend(options.endpoint.iter().map(|url| ("AWS_ENDPOINT_URL_S3".to_owned(), url.to_string())));
    roost_depot::probe(&bucket, &aws).await.context(format_args!("cannot use {bucket}"))?;

    let service = Unit::for_home(&home).filter(Unit::is_running);
    terminate(&home).await?;
    let moved = output.waiting("copying the database", switch(&home, &options, &bucket, needs_copy)).await;
    service.as_ref().map(Unit::restart).transpose()?;
    moved.hint("nothing is lost; mend that, and run this again")?;
    output.show(&json!({ "bucket": bucket, "is_restarted": service.is_some() }), |_| {
        let next = match service {
            Some(_) => "The service was restarted, and moves",
            None => "Run `sudo roost up` with the same AWS settings. It moves",
        };
        format!("The database is in PostgreSQL, and computers have kept their processes.\n{next} memory and disks to {bucket}.")
    })
}

/// Says whether the home's database has yet to be copied.
async fn check_database(home: &Home, options: &Options) -> Result<bool> {
    let (server, config) = (home.0.join("server"), home.config()?);
    let has_own = server.join(DATABASE_FILE).symlink_metadata().is_ok_and(|found| found.is_file());
    if !has_own && config.fleet.bucket.is_some() {
        return Err(Error::conflict("this machine is in a fleet already"));
    }
    // ROOST_DATABASE may be where the option came from, so the file counts too.
    if !has_own && config.databases().any(|own| own != options.database) {
        return Err(Error::conflict("this home is in another PostgreSQL database")
            .hint("give that one, or change databases with `roost backup` and `roost restore`"));
    }
    let place = postgres(options.database.clone());
    match dump::check_empty(&place).await {
        Ok(()) if has_own => Ok(true),
        Ok(()) => Err(Error::not_found(format_args!("{} has no database in SQLite", home.0.display())).hint(
            "if it uses PostgreSQL already, give that database; if it is new, see docs/operations/fleet.md",
        )),
        Err(filled) if filled.kind == Kind::Conflict && server.join(DATABASE_ELSEWHERE).exists() => {
            check_home(&place, &home.secrets()?.sealing_key).await.map(|()| false)
        }
        Err(error) => Err(error),
    }
}

/// From the mark until the last step, the server refuses to start, so neither copy can fall behind the other.
async fn switch(home: &Home, options: &Options, bucket: &str, needs_copy: bool) -> Result<()> {
    let (_lock, server) = (home.take()?, home.0.join("server"));
    let own = server.join(DATABASE_FILE);
    if needs_copy {
        dump::copy(&Place::Sqlite(own.clone()), &postgres(options.database.clone()), &MIGRATIONS).await?;
        roost_wire::archive::replace(&server.join(DATABASE_ELSEWHERE), None, |_| Ok(()))?;
    }
    edit_settings(&home.0.join("roost.toml"), |settings| {
        settings["database"] = value(&options.database);
        let fleet = settings.entry("fleet").or_insert_with(table);
        fleet["bucket"] = value(bucket);
        if let Some(endpoint) = &options.endpoint {
            fleet["endpoint"] = value(endpoint.as_str());
        }
    })?;
    if own.exists() {
        fs::rename(&own, own.with_added_extension("moved"))?;
    }
    Ok(File::open(server)?.sync_all()?)
}
