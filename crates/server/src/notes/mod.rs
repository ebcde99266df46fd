//! Memory as linked notes: each user's index, and what is done with it.

mod edits;
mod following;
mod import;
mod preferences;
mod routes;
mod tools;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use roost_notes::{Index, NoteHit, NoteSearch, View};
use roost_wire::Result;
use tokio::sync::Mutex;

pub use self::preferences::on_commit;
pub use self::routes::routes;
pub use self::tools::tools;
use crate::App;
use crate::db::User;

/// How long a push waits to hear what it broke. Only an index that is built from nothing takes longer.
const PATIENCE: Duration = Duration::from_secs(20);
const PROBLEMS_AT_COMMIT: usize = 30;

#[derive(Default)]
pub struct Notes(parking_lot::Mutex<HashMap<String, Arc<Shelf>>>);

/// Says which files imports wrote. It cannot be made again, so backups hold it.
pub const LEDGER: &str = "imported.json";

/// What the server keeps about one user's notes. All but the ledger can be deleted.
struct Shelf {
    folder: PathBuf,
    index: Mutex<Option<Index>>,
    importing: Mutex<()>,
}

impl App {
    fn shelf(&self, user: &User) -> Arc<Shelf> {
        let new = || {
            let folder = self.folder.join("notes").join(&user.0);
            Arc::new(Shelf { folder, index: Mutex::default(), importing: Mutex::default() })
        };
        Arc::clone(self.notes.0.lock().entry(user.0.clone()).or_insert_with(new))
    }

    /// The user's notes, with every commit that has been made. Drop one view before asking for the next.
    async fn view_notes(self: &Arc<Self>, user: &User) -> Result<View> {
        let (memory, shelf) = (self.memory(user).await?, self.shelf(user));
        // A caller that gives up must not undo a long update, which the next would only begin again.
        tokio::spawn(async move { shelf.view(&memory).await }).await?
    }

    /// The notes that bear most on a message.
    pub async fn search_notes(self: &Arc<Self>, user: &User, text: &str, limit: u32) -> Result<Vec<NoteHit>> {
        let words = roost_notes::words::fold(&text[..text.floor_char_boundary(2000)]);
        let text = words.split_whitespace().take(32).collect::<Vec<_>>().join(" ");
        if text.is_empty() {
            return Ok(Vec::new());
        }
        self.view_notes(user)
            .await?
            .search(&NoteSearch { text, limit: Some(limit), ..NoteSearch::default() })
            .await
    }
}

/// What a commit that changed these paths has broken, as lines for its author.
pub async fn problems_in(app: &Arc<App>, user: &User, paths: &[String]) -> Vec<String> {
    let check = async { app.view_notes(user).await?.check_changed(paths).await };
    match tokio::time::timeout(PATIENCE, check).await {
        Ok(Ok(problems)) => first_lines(&problems, PROBLEMS_AT_COMMIT),
        Ok(Err(error)) => vec![format!("the notes could not be checked: {error}")],
        Err(_) => vec!["the notes are still being indexed: run `memory check` later".into()],
    }
}

fn first_lines(all: &[impl ToString], limit: usize) -> Vec<String> {
    let rest = (all.len() > limit).then(|| format!("and {} more", all.len() - limit));
    let line =
        |item: &dyn ToString| item.to_string().chars().take(2000).filter(|c| !c.is_control()).collect();
    all.iter().take(limit).map(|item| line(item)).chain(rest).collect()
}

/// Deletes all that was derived from the user's notes, since a database keeps old text in its free pages.
pub async fn forgot(app: &Arc<App>, user: &User) -> Result<()> {
    app.shelf(user).clear().await
}
