//! "Forget this": the one way in which a memory's history is rewritten.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use roost_wire::{Context, Error, Result};
use unicode_normalization::UnicodeNormalization;

use crate::edit::with_folders;
use crate::files::blocking;
use crate::git::Git;
use crate::history::Logged;
use crate::limits::{added, check_path, sizes};
use crate::read::fields;
use crate::rewrite::{Fate, Filter, Rewrite};
use crate::shelf::Sort;
use crate::traces::{STRUCK, Traces, anchors, telling_lines};
use crate::{Change, Forget, Forgotten, Memory, Observations};

/// Folders that are written from observations, and so may quote any note.
const DERIVED: [&str; 2] = ["timeline/", "comms/"];
const BATCH: u64 = 32 << 20;
/// Files this short are alike by chance, so they may be pushed again.
const MIN_BANNED: u64 = 4;

/// Versions of files, as paths and blobs.
type Versions = HashSet<(String, String)>;

struct Plan {
    dropped: Versions,
    traces: Arc<Traces>,
    /// By blob, and by whether it lies in a derived folder.
    struck: HashMap<(String, bool), Bytes>,
    /// Keeps apart names that differ only in what is struck out, and cannot be worked back.
    salt: [u8; 16],
}

fn is_derived(path: &str) -> bool {
    DERIVED.iter().any(|folder| path.starts_with(folder))
}

impl Filter for Plan {
    fn fate(&self, Change { path, .. }: &Change, blob: &str) -> Fate {
        match self.struck.get(&(blob.to_owned(), is_derived(path))) {
            _ if self.dropped.contains(&(path.clone(), blob.to_owned())) => Fate::Dropped,
            Some(bytes) => Fate::Replaced(bytes.clone()),
            None => Fate::Kept,
        }
    }

    fn path(&self, path: &str) -> String {
        let name = |name: &str| {
            let Some(struck) = self.traces.strike(name.as_bytes(), "\0") else { return name.to_owned() };
            let hash = roost_wire::sha256([&self.salt, name.as_bytes()].concat());
            let stand_in = format!("forgotten-{hash:.12}");
            let named = String::from_utf8_lossy(&struck).replace('\0', &stand_in);
            if check_path(&named).is_ok() { named } else { stand_in }
        };
        path.split('/').map(name).collect::<Vec<_>>().join("/")
    }

    fn message(&self, commit: &Logged) -> String {
        let is_dropped = |change: &Change| {
            change
                .old
                .iter()
                .chain(&change.new)
                .any(|blob| self.dropped.contains(&(change.path.clone(), blob.clone())))
        };
        // It is likely to say what the note did.
        if commit.parents.len() < 2 && commit.changes.iter().any(is_dropped) {
            return format!("{STRUCK}\n");
        }
        let struck = self.traces.strike_quotes(commit.message.as_bytes());
        struck.map_or_else(|| commit.message.clone(), |struck| String::from_utf8_lossy(&struck).into_owned())
    }
}

/// Shows `look` each of these blobs that is text, with few in memory at a time.
async fn read_texts<T: Send + 'static>(
    git: &Git,
    sizes: HashMap<String, u64>,
    mut found: T,
    look: impl Fn(&mut T, String, &[u8]) + Clone + Send + 'static,
) -> Result<T> {
    let mut sizes = sizes.into_iter().peekable();
    while sizes.peek().is_some() {
        let (mut ids, mut total, look) = (Vec::new(), 0, look.clone());
        while let Some((id, size)) = sizes.next_if(|_| total < BATCH) {
            ids.push(id);
            total += size;
        }
        let blobs = git.blobs(&ids).await?;
        found = blocking(move || {
            let texts = ids.into_iter().zip(blobs).filter(|(_, bytes)| !bytes.contains(&0));
            texts.for_each(|(id, bytes)| look(&mut found, id, &bytes));
            Ok(found)
        })
        .await?;
    }
    Ok(found)
}

impl Memory {
    /// Every version at or under these paths, and under the names that those files had before.
    async fn versions_of(&self, head: &str, history: &[Logged], paths: &[String]) -> Result<Versions> {
        let version = |(blob, change): (&String, &Change)| (change.path.clone(), blob.clone());
        let mut versions = Versions::new();
        for path in paths {
            let path: String = path.trim_end_matches('/').nfc().collect();
            check_path(&path)?;
            let is_named = |name: &str| with_folders(name).any(|name| name.nfc().eq(path.chars()));
            let named: Vec<_> =
                added(history).filter(|(_, change)| is_named(&change.path)).map(version).collect();
            if named.is_empty() {
                return Err(Error::not_found(format_args!("the memory has never held {path:?}"))
                    .hint("give a path from its root, such as entities/people/landlord.md"));
            }
            versions.extend(named);
        }
        if paths.is_empty() {
            return Ok(versions);
        }
        let args =
            ["log", "-z", "--topo-order", "--format=%H", "--name-status", "-M", "--diff-filter=R", head];
        let output = self.git.run(&args).await?;
        let fields: Vec<_> =
            fields(&output).map(|field| String::from_utf8_lossy(field).into_owned()).collect();
        let mut names: HashSet<_> = versions.iter().map(|(path, _)| path.clone()).collect();
        let (mut rest, mut commit) = (&fields[..], "");
        loop {
            rest = match rest {
                [status, from, to, rest @ ..] if status.trim_start().starts_with('R') => {
                    if names.contains(to) {
                        // Only up to the rename, since another note may have taken the name since.
                        let earlier = self.git.history(&["--full-history", commit, "--", from]).await?;
                        versions
                            .extend(added(&earlier).filter(|(_, change)| change.path == *from).map(version));
                        names.insert(from.clone());
                    }
                    rest
                }
                [id, rest @ ..] => {
                    commit = id;
                    rest
                }
                [] => return Ok(versions),
            };
        }
    }

    async fn plan(
        &self,
        head: &str,
        history: &[Logged],
        Forget { paths, texts, .. }: &Forget,
    ) -> Result<Plan> {
        let dropped = self.versions_of(head, history, paths).await?;
        let names = dropped.iter().flat_map(|(path, _)| {
            let id = path.trim_end_matches(".md").trim_end_matches("/_index").rsplit('/').next();
            [path.clone(), format!("[[{}]]", id.unwrap_or(path))]
        });
        let (names, notes) = (names.collect(), sizes(&self.git, dropped.iter().map(|(_, blob)| blob)).await?);
        let gather = |quotes: &mut HashSet<_>, _, note: &[u8]| {
            let note = String::from_utf8_lossy(note);
            quotes.extend(telling_lines(&note).chain(anchors(&note)).map(str::to_owned));
        };
        let (quotes, typed) = (read_texts(&self.git, notes, names, gather).await?, texts.clone());
        let traces = Arc::new(blocking(move || Traces::new(&typed, quotes)).await?);

        let mut struck = HashMap::new();
        for is_quoting in [true, false].into_iter().filter(|is_quoting| *is_quoting || !texts.is_empty()) {
            let blobs = added(history).filter(|(_, change)| is_derived(&change.path) == is_quoting);
            let (blobs, traces) = (sizes(&self.git, blobs.map(|(blob, _)| blob)).await?, Arc::clone(&traces));
            let strike = move |struck: &mut HashMap<_, _>, blob, text: &[u8]| {
                let text = if is_quoting { traces.strike_quotes(text) } else { traces.strike(text, STRUCK) };
                struck.extend(text.map(|text| ((blob, is_quoting), Bytes::from(text))));
            };
            struck = read_texts(&self.git, blobs, struck, strike).await?;
        }
        Ok(Plan { dropped, traces, struck, salt: roost_wire::random() })
    }

    /// If it fails or is cut short, the history is either all old or all new, and it can be done again.
    pub async fn forget(&self, what: &Forget, observations: &Observations) -> Result<Forgotten> {
        if what.paths.is_empty() && what.texts.is_empty() {
            return Err(Error::invalid("name a path or a text to forget"));
        }
        let (_keeping, shelf) = (self.keeping.lock().await, self.shelf());
        let forgotten = {
            let _saving = self.saving.lock().await;
            let listing = self.load(false).await?;
            let writing = self.writing.lock().await;
            let head = self.head();
            let history = self.git.history(&["--topo-order", "--reverse", &head]).await?;
            let plan = self.plan(&head, &history, what).await?;
            let traces = Arc::clone(&plan.traces);
            let (rewrite, mut forgotten, blobs) = blocking(move || Ok(plan.carry_out(&history))).await?;
            // First, since the notes that tell which these are will be gone.
            forgotten.observations = observations.forget(traces, what.dry_run).await?;
            if what.dry_run {
                return Ok(forgotten);
            }
            shelf.delete(listing.abandoned.iter()).await?;
            let (staging, mut ids) = (self.git.stage()?, rewrite.commits.clone());
            if let Some(tip) = rewrite.write(&staging.git).await?.filter(|tip| *tip != head) {
                let remaining = staging.git.history(&[&tip]).await?;
                let commits = remaining.iter().map(|commit| &commit.id);
                let remaining: HashSet<_> = added(&remaining).map(|(blob, _)| blob).chain(commits).collect();
                // A commit can come out as it was, and to ban it would bury the new history too.
                ids.retain(|id| !remaining.contains(id));
                let gone = sizes(&self.git, blobs.iter().filter(|blob| !remaining.contains(blob))).await?;
                ids.extend(gone.into_iter().filter(|(_, size)| *size >= MIN_BANNED).map(|(blob, _)| blob));
                shelf.put(&staging.git, Sort::Rewritten, &tip, None).await?;
                // The marker decides. From here on the server learns of the rewrite as any reader would.
                self.state.lock().is_loaded = false;
                let marked = shelf.put_marker(&tip, (ids.join("\n") + "\n").into()).await;
                drop(writing);
                self.load(false).await.and(marked).context("the forgetting is not finished")?;
            } else {
                // Agents may still hold what only the observations did.
                self.mark_rewritten().await?;
            }
            forgotten
        };
        self.compact_held().await.context("the old history is still in the bucket").map(|()| forgotten)
    }
}

impl Plan {
    /// Also returns the blobs that it drops or replaces.
    fn carry_out(&self, history: &[Logged]) -> (Rewrite, Forgotten, Vec<String>) {
        let (mut removed, mut edited, mut blobs) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for (blob, change) in added(history) {
            match self.fate(change, blob) {
                Fate::Dropped => removed.insert(change.path.clone()),
                Fate::Kept if self.path(&change.path) == change.path => continue,
                _ => edited.insert(change.path.clone()),
            };
            blobs.push(blob.clone());
        }
        let (rewrite, [removed, edited]) =
            (Rewrite::of(history, self), [removed, edited].map(Vec::from_iter));
        let forgotten = Forgotten { removed, edited, commits: rewrite.commits.len(), observations: 0 };
        (rewrite, forgotten, blobs)
    }
}
