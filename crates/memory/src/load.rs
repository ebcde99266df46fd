//! Bringing the server's copy and a bucket together, so that the head holds all that either does.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use roost_wire::{Context, Error, Kind, Result};

use crate::files::{name_of, paths_in, replace};
use crate::git::{BRANCH, Git, Staging};
use crate::limits::is_id;
use crate::merge::Merge;
use crate::script::Script;
use crate::shelf::{Listing, Shelf, ids};
use crate::{Author, MAX_PAST, Memory};

const REWRITTEN: &str = "rewritten-";
const FIRST_MESSAGE: &str = "Start the memory";
/// A bundle may be compacted away between a listing and its download.
const LISTINGS: usize = 5;

impl Git {
    /// Those of these commits that come before none of the others.
    pub(crate) async fn independent<'a>(&self, ids: impl Iterator<Item = &'a String>) -> Result<Vec<String>> {
        let ids: Vec<_> = ids.map(String::as_str).collect();
        if ids.is_empty() {
            Ok(Vec::new())
        } else {
            self.lines(&[&["merge-base", "--independent"], &ids[..]].concat()).await
        }
    }
}

impl Memory {
    fn markers(&self) -> PathBuf {
        self.folder().join("forgotten")
    }

    pub(crate) fn saved_file(&self) -> PathBuf {
        self.folder().join("saved")
    }

    /// A file for each time that the history was replaced. Whoever has removed what was derived from
    /// the old one deletes those that they saw beforehand.
    pub async fn rewrites(&self) -> Vec<PathBuf> {
        let marks =
            || paths_in(self.folder()).into_iter().filter(|path| name_of(path).starts_with(REWRITTEN));
        if marks().next().is_none() {
            return Vec::new();
        }
        // A mark is made just before the head moves.
        let _writing = self.writing.lock().await;
        marks().collect()
    }

    pub(crate) async fn mark_rewritten(&self) -> Result<()> {
        replace(self.folder().join(format!("{REWRITTEN}{}", roost_wire::random_hex::<8>())), "").await
    }

    /// Takes up the server's own copy, if there is one.
    pub(crate) async fn open(&self) -> Result<()> {
        if self.state.lock().is_open {
            return Ok(());
        }
        self.git.prepare().await?;
        fs::create_dir_all(self.markers())?;
        let markers = paths_in(&self.markers()).into_iter().filter(|path| is_id(name_of(path)));
        let markers: Vec<_> = markers.map(fs::read).collect::<Result<_, _>>()?;
        let read = async |path| -> Result<_> {
            let id = fs::read_to_string(path).unwrap_or_default().trim().to_owned();
            let names = Vec::from_iter(is_id(&id).then_some(id));
            Ok(self.git.objects(&names, false).await?.pop().flatten().map(|commit| commit.id))
        };
        let (head, saved) = (read(self.folder().join(BRANCH)).await?, read(self.saved_file()).await?);
        if head.is_none() {
            // Git stumbles over a branch whose commit is gone.
            let _ = fs::remove_file(self.folder().join(BRANCH));
        }
        let past = match &head {
            Some(head) => {
                self.git.lines(&["rev-list", "--first-parent", &format!("-n{MAX_PAST}"), head]).await?
            }
            None => Vec::new(),
        };
        let mut state = self.state.lock();
        state.forgotten = markers.iter().flat_map(|marker| ids(marker)).collect();
        (state.saved, state.past, state.is_open) = (saved, past.into(), true);
        self.head.send_replace(head.unwrap_or_default());
        Ok(())
    }

    /// Afterwards the head holds every live bundle of the listing. The caller holds `keeping` and `saving`.
    pub(crate) async fn absorb(&self, shelf: &Shelf, may_join: bool) -> Result<Listing> {
        self.open().await?;
        shelf.bucket.check_format().await?;
        let markers = paths_in(&self.markers());
        let known = markers.iter().map(|path| name_of(path).to_owned()).filter(|tip| is_id(tip)).collect();
        let mut tries = 1..LISTINGS;
        loop {
            let mut listing = shelf.list(&known).await?;
            match self.take_in(shelf, &mut listing, may_join).await {
                Err(error) if error.kind == Kind::NotFound && tries.next().is_some() => continue,
                taken => taken?,
            }
            for tip in known.difference(&listing.markers) {
                shelf.put_marker(tip, fs::read(self.markers().join(tip))?.into()).await?;
            }
            return Ok(listing);
        }
    }

    async fn take_in(&self, shelf: &Shelf, listing: &mut Listing, may_join: bool) -> Result<()> {
        let mut forgotten = listing.newly_forgotten();
        forgotten.extend(self.state.lock().forgotten.iter().cloned());
        listing.bury(|tip| forgotten.contains(tip));

        let _writing = self.writing.lock().await;
        let mut own = Some(self.head()).filter(|head| !head.is_empty());
        let mut held = HashSet::new();
        if let Some(head) = &own {
            // Mostly the bucket has nothing but what this server put there.
            held.extend(self.state.lock().past.iter().cloned());
            if !listing.news.is_empty() || listing.live.iter().any(|bundle| !held.contains(&bundle.tip)) {
                held.extend(self.git.lines(&["rev-list", head]).await?);
            }
        }
        if !held.is_disjoint(&forgotten) {
            if listing.live.is_empty() {
                return Err(Error::failed("the bucket has forgotten this history, and holds no other"));
            }
            (own, held) = (None, HashSet::new());
        }
        let (staging, lacking) =
            (self.git.stage()?, listing.live.iter().filter(|bundle| !held.contains(&bundle.tip)));
        let lacking: Vec<_> = lacking.cloned().collect();
        if !lacking.is_empty() || own.is_none() {
            shelf.fetch(&staging.git, lacking, &mut forgotten).await?;
            listing.bury(|tip| forgotten.contains(tip));
            let tips = staging.git.independent(listing.live.iter().map(|bundle| &bundle.tip)).await?;
            self.join(staging, own, tips, may_join).await?;
        }
        if !listing.news.is_empty() {
            self.state.lock().forgotten = forgotten;
            self.git.run(&["repack", "-a", "-d", "-q"]).await?;
            self.git.run(&["prune", "--expire=now"]).await?;
            self.git.sweep().await?;
            // Last, so that all of this is done again after a crash.
            for (tip, marker) in &listing.news {
                replace(self.markers().join(tip), marker.clone()).await?;
            }
        }
        Ok(())
    }

    /// Makes a head of the server's `own`, if that still counts, and of the bucket's tips.
    async fn join(
        &self,
        staging: Staging,
        mut own: Option<String>,
        tips: Vec<String>,
        may_join: bool,
    ) -> Result<()> {
        let git = &staging.git;
        if let Some(head) = &own
            && !tips.is_empty()
            && !git
                .ask(&[vec!["merge-base", head], tips.iter().map(String::as_str).collect()].concat())
                .await?
                .0
        {
            let commits = git.history(&["-n1", head]).await?;
            if commits
                .iter()
                .all(|commit| commit.parents.is_empty() && commit.message.starts_with(FIRST_MESSAGE))
            {
                own = None;
            } else if !may_join {
                return Err(Error::conflict("the bucket holds a memory whose history is unrelated to this server's")
                    .hint("both are untouched; `roost memory store URL --merge` joins them, or choose another prefix"));
            }
        }
        let mut tips = git.independent(own.iter().chain(&tips)).await?.into_iter();
        let mut head = match tips.next() {
            Some(tip) => tip,
            None => first_commit(git).await.context("cannot start a memory")?,
        };
        for tip in tips {
            head = Merge::of(git, &head, &tip).await?.join(git, &head, &tip).await?.0;
        }
        if own.is_none() {
            let past = git.lines(&["rev-list", "--first-parent", &format!("-n{MAX_PAST}"), &head]).await?;
            if !self.head().is_empty() {
                self.mark_rewritten().await?;
            }
            let mut open = self.open_conflicts.lock().await;
            *open = Default::default();
            self.advance(staging, head).await?;
            let mut state = self.state.lock();
            (state.past, state.saved) = (past.into(), None);
            return Ok(());
        }
        self.advance(staging, head).await
    }
}

async fn first_commit(git: &Git) -> Result<String> {
    let mut script = Script::default();
    // Or two that start in the same second would count as one history.
    script.commit(
        &Author::roost(),
        &format!("{FIRST_MESSAGE}\n\nMemory: {}", roost_wire::random_hex::<8>()),
        &[],
    );
    roost_notes::skeleton().into_iter().for_each(|(path, text)| script.write(&path, text.into()));
    script.run(git).await
}
