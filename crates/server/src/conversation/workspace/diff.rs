//! Reads what `changes` in `workspace.sh` prints. It may be cut anywhere.

use roost_api::conversation::{Diff, FileDiff, FileStatus};

const MAX_FILES: usize = 1000;
const MAX_PATCH: usize = 256 << 10;

pub fn parse(mut output: &str) -> Diff {
    let is_cut = output.len() >= super::MAX_OUTPUT;
    let mut field = || {
        let (field, rest) = output.split_once('\0')?;
        output = rest;
        Some(field)
    };
    let mut name = || field().filter(|name| !name.is_empty()).map(str::to_owned);
    let (branch, base) = (name(), name());
    let mut count = || field().and_then(|count| count.trim().parse().ok()).unwrap_or(0);
    let (uncommitted, unpushed) = (count(), count());

    // First a record for each file, then its counts, then an empty field.
    let (mut files, mut sections, mut counted) = (Vec::new(), Vec::new(), 0);
    while let Some(record) = field().filter(|record| !record.is_empty()) {
        if record.starts_with(':') {
            let letter = record.rsplit(' ').next().and_then(|status| status.chars().next());
            let old_path = if letter == Some('R') { field().map(str::to_owned) } else { None };
            let Some(path) = field() else { break };
            let status = match letter {
                Some('A') => FileStatus::Added,
                Some('D') => FileStatus::Deleted,
                Some('R') => FileStatus::Renamed,
                _ => FileStatus::Modified,
            };
            let (path, patch) = (path.to_owned(), String::new());
            files.push(FileDiff {
                path,
                old_path,
                status,
                added: 0,
                removed: 0,
                binary: false,
                patch,
                truncated: true,
            });
            // A file that becomes a link is shown as deleted, and then as added.
            sections.push(if letter == Some('T') { 2 } else { 1 });
        } else if let Some(file) = files.get_mut(counted) {
            let mut counts = record.split('\t').map(str::parse);
            file.binary = record.starts_with('-');
            [file.added, file.removed] = [(); 2].map(|()| counts.next().and_then(Result::ok).unwrap_or(0));
            if file.old_path.is_some() {
                let _paths = (field(), field());
            }
            counted += 1;
        }
    }

    let mut patches = output.split("\ndiff --git ").peekable();
    for (file, sections) in files.iter_mut().zip(sections).take(counted) {
        let Some(_) = patches.peek() else { break };
        for patch in patches.by_ref().take(sections) {
            file.patch.extend(
                patch.find("\n@@").map(|start| format!("{}\n", patch[start + 1..].trim_end_matches('\n'))),
            );
        }
        file.truncated = file.patch.len() > MAX_PATCH || (is_cut && patches.peek().is_none());
        let kept = &file.patch[..file.patch.floor_char_boundary(MAX_PATCH)];
        file.patch.truncate(kept.rfind('\n').map_or(0, |end| end + 1));
    }
    let truncated = files.len() > MAX_FILES || (is_cut && counted == 0);
    files.truncate(MAX_FILES);
    Diff { branch, base, files, uncommitted, unpushed, truncated }
}
