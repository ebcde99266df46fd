//! What changed between two snapshots of one document, in time that follows their length.

use std::collections::HashMap;

/// The lines of `these` that `those` has fewer of.
fn extra<'a>(these: &'a str, those: &'a str) -> impl Iterator<Item = &'a str> {
    let mut counts = HashMap::<_, usize>::new();
    those.lines().for_each(|line| *counts.entry(line.trim_start()).or_default() += 1);
    these.lines().map(str::trim_start).filter(move |line| match counts.get_mut(line) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => true,
    })
}

/// `None` if the new snapshot itself says it better.
pub fn difference(old: &str, new: &str) -> Option<String> {
    if old == new {
        return Some("Nothing has changed.".into());
    }
    let (removed, added) =
        (extra(old, new).map(|line| format!("- {line}")), extra(new, old).map(|line| format!("+ {line}")));
    let changes = removed.chain(added).collect::<Vec<_>>().join("\n");
    // With none, lines have only changed places.
    (!changes.is_empty() && changes.len() < new.len()).then_some(changes)
}
