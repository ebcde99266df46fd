//! One archive of an import, as one commit.

use std::io::BufWriter;
use std::sync::Arc;

use axum::body::Body;
use roost_memory::{Edit, MAX_FILE, check_path, check_size};
use roost_notes::import::{BATCH, Ledger, unpack};
use roost_notes::{NoteImport, names};
use roost_wire::{Error, Result};
use tokio::task::spawn_blocking;

use crate::App;
use crate::db::User;

const MAX_ARCHIVE: u64 = BATCH + MAX_FILE + (1 << 20);

pub async fn import(app: &Arc<App>, user: &User, into: &str, body: Body) -> Result<NoteImport> {
    let (into, shelf, memory) = (names::typed(into)?, app.shelf(user), app.memory(user).await?);
    if !into.is_empty() {
        names::check_new(&into)?;
    }
    let archive = axum::body::to_bytes(body, MAX_ARCHIVE as usize).await.map_err(|_| {
        Error::invalid(format_args!("the archive was cut short, or is over {} MiB", MAX_ARCHIVE >> 20))
            .hint("`roost memory import` sends a folder in parts")
    })?;
    let _importing = shelf.importing.lock().await;
    let (folder, mut report) = (into.clone(), NoteImport::default());
    let (mut files, mut report) =
        spawn_blocking(move || unpack(&archive, &folder, &mut report).map(|files| (files, report))).await??;

    let mut view = app.view_notes(user).await?;
    let blocked = view.blocked(&files.iter().map(|(path, _)| path.clone()).collect::<Vec<_>>()).await?;
    let base = view.commit.clone();
    drop(view);
    files.retain(|(path, bytes)| {
        let fault = match check_path(path).and_then(|()| check_size(path, bytes.len() as u64)) {
            Err(error) => error.message,
            Ok(()) if blocked.contains(path) => "a folder has its name, or a file has its folder's".into(),
            Ok(()) if memory.is_forgotten_file(bytes) => "it was forgotten".into(),
            Ok(()) => return true,
        };
        report.skipped.push([path.clone(), fault]);
        false
    });

    let held = memory.files(&base, &into).await?.into_iter().map(|file| (file.path, file.id)).collect();
    let kept = shelf.folder.join(super::LEDGER);
    let stored = tokio::fs::read(&kept).await.unwrap_or_default();
    let (ledger, writes, report) = spawn_blocking(move || {
        let mut ledger: Ledger = serde_json::from_slice(&stored).unwrap_or_default();
        let writes = ledger.place(files, &held, &mut report);
        (ledger, writes, report)
    })
    .await?;
    let message = format!("Import {} {}", writes.len(), if writes.len() == 1 { "file" } else { "files" });
    let files = writes.into_iter().map(|(path, bytes)| (path, Some(bytes))).collect();
    memory.commit(Edit { base: Some(base), author: app.memory_author(user).await?, message, files }).await?;
    let write = move |file: &mut std::fs::File| Ok(serde_json::to_writer(BufWriter::new(file), &ledger)?);
    spawn_blocking(move || roost_wire::archive::replace(&kept, None, write)).await??;
    Ok(report)
}
