//! Reading observations: on from a cursor, or back from the newest.

use regex::RegexBuilder;
use roost_wire::{Error, Result};
use unicode_normalization::UnicodeNormalization;

use super::Observations;
use super::segment::{Segment, id_of};
use crate::files::blocking;
use crate::traces::in_json;
use crate::{Observation, Observed, Search};

const MAX_FOUND: usize = 1000;
const MAX_QUERY: usize = 1000;

impl Observations {
    /// The oldest first.
    pub async fn read(&self, after: u64, limit: usize) -> Result<Vec<Observed>> {
        self.scan(&Search { after: Some(after), ..Search::default() }, limit, false).await
    }

    /// The newest first.
    pub async fn search(&self, search: &Search) -> Result<Vec<Observed>> {
        self.scan(search, search.limit.unwrap_or(50).min(MAX_FOUND), true).await
    }

    pub async fn get(&self, id: u64) -> Result<Observed> {
        let only = Search { after: id.checked_sub(1), before: id.checked_add(1), ..Search::default() };
        let missing =
            || Error::not_found(format_args!("there is no observation {id}")).hint("it may have expired");
        self.scan(&only, 1, true).await?.pop().ok_or_else(missing)
    }

    async fn scan(&self, search: &Search, limit: usize, is_backwards: bool) -> Result<Vec<Observed>> {
        if search.q.len() > MAX_QUERY {
            return Err(Error::invalid(format_args!("a search has up to {MAX_QUERY} bytes")));
        }
        if self.segments.read().await.is_none() || !self.queue.lock().waiting.is_empty() {
            // What the disk has is worth showing even if the bucket fails, which the status tells.
            let mut remote = self.remote.lock().await;
            match self.failure().is_some() || self.segments.read().await.is_some() {
                true => self.write_queue().await?,
                false => drop(self.store(&mut remote).await),
            }
        }
        let (held, search, folder) = (self.segments.read().await, search.clone(), self.folder.clone());
        let ids =
            search.after.unwrap_or(0).max(self.cutoff()).saturating_add(1)..search.before.unwrap_or(u64::MAX);
        let is_near = |segment: &&Segment| segment.last >= ids.start && segment.first < ids.end;
        let mut segments: Vec<_> =
            held.iter().flat_map(|held| held.keys()).filter(is_near).cloned().collect();
        // Smaller ranks come first, either way.
        let rank = move |id: u64| if is_backwards { u64::MAX - id } else { id };
        let start = move |segment: &Segment| rank(segment.first).min(rank(segment.last));
        segments.sort_by_key(start);
        blocking(move || {
            let pattern = |word: &str| {
                let forms = [word.nfc().collect(), word.nfd().collect(), in_json(word)]
                    .map(|form| regex::escape(&form));
                RegexBuilder::new(&forms.join("|")).case_insensitive(true).build()
            };
            let words: Vec<_> = search.q.split_whitespace().map(pattern).collect::<Result<_, _>>()?;
            let is_sought =
                |Observed { id, observation: Observation { kind, thread, topic, who, text } }: &Observed| {
                    ids.contains(id)
                        && search.kind.is_none_or(|sought| sought == *kind)
                        && search.thread.as_ref().is_none_or(|sought| sought == thread)
                        && words.iter().all(|word| [text, topic, who].iter().any(|text| word.is_match(text)))
                };
            let mut found = Vec::<Observed>::new();
            for segment in segments {
                if found.len() == limit && found.last().is_none_or(|last| rank(last.id) < start(&segment)) {
                    break;
                }
                let lines = String::from_utf8(segment.lines(&folder)?)?;
                // Most lines can be passed over without parsing them.
                let near = lines.lines().filter(|line| id_of(line).is_none_or(|id| ids.contains(&id)));
                for line in near.filter(|line| words.iter().all(|word| word.is_match(line))) {
                    found.extend(Some(serde_json::from_str(line)?).filter(&is_sought));
                }
                found.sort_by_key(|one| rank(one.id));
                found.dedup();
                found.truncate(limit);
            }
            Ok(found)
        })
        .await
    }
}
