//! The lists that the app opens with: conversations, and a folder of notes.

use reqwest::Method;
use roost_api::conversation::{ASSISTANT, OpenConversation};
use roost_wire::Result;
use serde::de::IgnoredAny;

use super::{Round, time_command, time_list};
use crate::bench::rig::Rig;

const NOTES_ON_A_PAGE: usize = 500;

pub async fn measure(rig: &Rig, conversations: usize, notes: usize, rounds: u32) -> Result<Vec<Round>> {
    for number in 0..conversations {
        // The assistant's need no computer until their first turn.
        let (name, agent) = (format!("Errand {number}"), Some(ASSISTANT.into()));
        let open = OpenConversation { name, agent, ..OpenConversation::default() };
        rig.client.call_with::<IgnoredAny>(Method::POST, &["conversations"], &open).await?;
    }
    let folder = tempfile::tempdir_in(&rig.home.0)?;
    for number in 0..notes {
        let text = format!("# Note {number}\n\nSee [[note-{}]].\n", number / 2);
        std::fs::write(folder.path().join(format!("note-{number}.md")), text)?;
    }
    time_command(rig, folder.path(), &["memory", "import", ".", "--into", "many"]).await?;
    let mut all = Vec::new();
    for _ in 0..=rounds {
        let list = rig.client.request(Method::GET, &["conversations"])?;
        let page = rig.client.request(Method::GET, &["notes", "folder"])?.query(&[("path", "many")]);
        all.push([time_list(rig, list, conversations).await?, time_list(rig, page, NOTES_ON_A_PAGE).await?]);
    }
    Ok(all)
}
