//! `roost restore`. All is unpacked and checked beside the home's files, and one rename makes it count.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use roost_backup::{Contents, Header};
use roost_db::{Place, dump};
use roost_node::Node;
use roost_server::{DATABASE_ELSEWHERE, DATABASE_FILE, MIGRATIONS};
use roost_wire::{Context, Error, Result};
use serde_json::json;

use super::{PASSPHRASE, ask, edit_settings, given_passphrase, postgres, progress};
use crate::home::{Home, RESTORED, require_root};
use crate::output::Output;

const STAGE: &str = "restoring";

pub async fn run(path: &Path, output: Output) -> Result<()> {
    require_root("restore")?;
    let (home, refused) = (Home::from_env(), format!("cannot restore {}", path.display()));
    let database = home.config()?.database().map(postgres);
    check_empty(&home)?;
    let mut file = BufReader::new(File::open(path).context(&refused)?);
    let header = Header::read(&mut file).context(&refused)?;
    let passphrase = if header.has_passphrase() { passphrase().context(&refused)? } else { String::new() };
    if let Some(database) = &database {
        dump::check_empty(database).await?;
    }

    let (was_there, _lock, stage) = (home.0.exists(), home.lock()?, home.0.join(STAGE));
    check_empty(&home)?;
    let _ = fs::remove_dir_all(&stage);
    let file = progress("reading")?.wrap_read(file);
    if let Err(error) = fill(Home(stage.clone()), header, file, passphrase, database).await {
        let _ = (fs::remove_dir_all(&stage), fs::remove_file(home.0.join("lock")));
        if !was_there {
            let _ = fs::remove_dir(&home.0);
        }
        return Err(error).context(refused).hint("nothing was changed");
    }
    let has_settings = home.0.join("roost.toml").exists();
    rustix::fs::syncfs(File::open(&stage)?)?;
    fs::rename(&stage, home.0.join(RESTORED))?;
    home.finish_restore()?;
    output.show(&json!({ "home": home.0 }), |_| {
        let kept = if has_settings {
            "Its roost.toml was kept, and the backup's is roost.toml.restored.\n"
        } else {
            ""
        };
        format!("restored into {}\n{kept}Start it with `sudo roost up`.", home.0.display())
    })
}

fn check_empty(home: &Home) -> Result<()> {
    let is_used = |name: &&str| home.0.join(name).exists();
    let Some(name) = ["secrets.json", "server", "node", "traffic", RESTORED].into_iter().find(is_used) else {
        return Ok(());
    };
    Err(Error::conflict(format_args!("{} is in use: it has `{name}`", home.0.display()))
        .hint("set ROOST_HOME to a new folder, or run `roost down` and move this one away"))
}

fn passphrase() -> Result<String> {
    let passphrase = given_passphrase()?.map_or_else(|| ask("Its passphrase: "), Ok)?;
    if passphrase.is_empty() {
        return Err(
            Error::invalid("it is encrypted").hint(format_args!("give its passphrase as {PASSPHRASE}"))
        );
    }
    Ok(passphrase)
}

async fn fill(
    stage: Home,
    header: Header,
    from: impl Read + Send + 'static,
    passphrase: String,
    database: Option<Place>,
) -> Result<()> {
    let (server, dump, settings) = (stage.0.join("server"), stage.0.join("dump"), stage.0.join("roost.toml"));
    for private in [&server, &stage.0.join("traffic")] {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(private)?;
    }
    let (its_own, unpacked) = (server.clone(), dump.clone());
    let unpack = move || {
        let node = &mut |from: &mut dyn Read| Node::import(&stage.node(), from);
        let contents = Contents { home: &stage.0, dump: &unpacked, server: &its_own, node };
        roost_backup::unpack(&header, from, &passphrase, contents)?;
        stage.check_format()
    };
    tokio::task::spawn_blocking(unpack).await??;
    // Both name what the original may still be writing to.
    edit_settings(&settings, |all| all.retain(|key, _| key != "database" && key != "fleet"))?;
    if database.is_some() {
        File::create(server.join(DATABASE_ELSEWHERE))?;
    }
    let lines = stream::iter(BufReader::new(File::open(&dump)?).split(b'\n')).err_into().boxed();
    fs::remove_file(dump)?;
    // Last, since PostgreSQL's copy does not go with the stage.
    dump::write(&database.unwrap_or(Place::Sqlite(server.join(DATABASE_FILE))), &MIGRATIONS, lines).await
}
