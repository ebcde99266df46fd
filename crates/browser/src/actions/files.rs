//! Pictures, PDFs, uploads and downloads.

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use roost_tools::{Action, Effect, File, Output};
use roost_wire::{Context, Error, Kind, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::looking::check_no_secret;
use super::pointing::{click, judge_click};
use super::{Lease, Leases, Step, action, telling};
use crate::browser::within;
use crate::devtools::text;
use crate::events::MAX_FILE;
use crate::judge::Question;
use crate::outline::Style;
use crate::pages::Pages;
use crate::turn::{Element, PATIENCE, Turn};

const MAX_HEIGHT: f64 = 16_000.0;
/// Forms often check a file's type. Chromium would take it from the name too.
const TYPES: [(&str, &str); 17] = [
    ("pdf", "application/pdf"),
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("gif", "image/gif"),
    ("webp", "image/webp"),
    ("svg", "image/svg+xml"),
    ("heic", "image/heic"),
    ("txt", "text/plain"),
    ("csv", "text/csv"),
    ("json", "application/json"),
    ("zip", "application/zip"),
    ("mp3", "audio/mpeg"),
    ("mp4", "video/mp4"),
    ("doc", "application/msword"),
    ("docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
    ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
];

pub fn actions(leases: &Arc<dyn Leases>) -> Vec<Action> {
    let download = "Click an element and save the file that it gives\n\n\
        Without one, it saves the oldest download that has not been taken, or else the file that the tab shows.";
    vec![
        action::<Screenshot>(leases, "screenshot", &[], "Save a picture of the page"),
        action::<Pdf>(leases, "pdf", &[], "Print the page to a PDF"),
        action::<Upload>(
            leases,
            "upload",
            &["ref", "files"],
            "Give files to a file field, or to a button that asks for them",
        ),
        action::<Download>(leases, "download", &["ref"], download),
    ]
}

/// Nothing can be taken out of a picture, so none is made of a page that might show a secret.
async fn check_picture(turn: &Turn) -> Result<()> {
    check_no_secret(turn, "no picture of it can be taken")?;
    let plain = Style { is_plain: true, ..Style::default() };
    let (outline, ()) = tokio::try_join!(turn.raw_outline(None, plain), turn.learn_cookies())?;
    let url = turn.tab(|tab| tab.url().to_owned())?;
    let has_secret = |text: &&String| turn.browser.0.secrets.lock().are_in(text);
    match outline.reveals || [&outline.text, &outline.title, &url].iter().any(has_secret) {
        true => {
            Err(Error::new(Kind::Forbidden, "this page shows a secret, so no picture of it can be taken")
                .hint("use `snapshot` or `read`"))
        }
        false => Ok(()),
    }
}

#[derive(Deserialize, JsonSchema)]
struct Screenshot {
    /// The whole page as a JPEG, and not only the window
    #[serde(default)]
    full: bool,
}

#[async_trait]
impl Step for Screenshot {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        check_picture(turn).await?;
        let session = turn.tab(|tab| tab.session().to_owned())?;
        let (name, params) = if self.full {
            let metrics = turn.ask(&session, "Page.getLayoutMetrics", json!({})).await?;
            let side =
                |name: &str, most: f64| metrics["cssContentSize"][name].as_f64().unwrap_or(most).min(most);
            let clip = json!({ "x": 0, "y": 0, "width": side("width", 4096.0), "height": side("height", MAX_HEIGHT), "scale": 1 });
            (
                "screenshot.jpg",
                json!({ "format": "jpeg", "quality": 70, "clip": clip, "captureBeyondViewport": true }),
            )
        } else {
            ("screenshot.png", json!({ "format": "png" }))
        };
        let picture = turn.ask(&session, "Page.captureScreenshot", params).await?;
        check_picture(turn).await?;
        Ok(Output::file(name, BASE64_STANDARD.decode(text(&picture["data"]))?))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Pdf {
    #[serde(default)]
    landscape: bool,
}

#[async_trait]
impl Step for Pdf {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        check_picture(turn).await?;
        // A page's style for printing can show what the screen's hides.
        let whole: String = turn.call(&turn.element_or_page(None).await?, "allText", json!([])).await?;
        if turn.browser.0.secrets.lock().are_in(&whole) {
            return Err(Error::new(Kind::Forbidden, "this page has a secret in it, so it cannot be printed")
                .hint("use `read`"));
        }
        let session = turn.tab(|tab| tab.session().to_owned())?;
        let params =
            json!({ "landscape": self.landscape, "printBackground": true, "transferMode": "ReturnAsStream" });
        let printed = turn.ask(&session, "Page.printToPDF", params).await?;
        let read = turn.browser.0.devtools.drain(&session, text(&printed["stream"]), MAX_FILE);
        let bytes = within(PATIENCE, "it did not come", read).await.context("cannot save the PDF")?;
        check_picture(turn).await.map(|()| Output::file("page.pdf", bytes))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Upload {
    r#ref: String,
    files: Vec<File>,
}

#[async_trait]
impl Step for Upload {
    const EFFECT: Effect = Effect::Changes;

    async fn question(&self, turn: &Turn, lease: &dyn Lease) -> Result<Option<Question>> {
        let shown = || json!({ "files": self.files });
        let told = telling(lease, turn.element(&self.r#ref)?.document.origin.as_ref(), shown);
        // The button is clicked, so it is judged as any other.
        Ok(match judge_click(turn, &self.r#ref).await? {
            Some(mut question) => {
                question.shown["files"] = json!(self.files);
                Some(question)
            }
            None => told,
        })
    }

    async fn run(&self, turn: &Turn, lease: &dyn Lease, approved: Option<&Question>) -> Result<Output> {
        Question::check_same(self.question(turn, lease).await?.as_ref(), approved)?;
        let mut at = turn.element(&self.r#ref)?;
        if !turn.call::<bool>(&at, "isFileField", json!([at.number])).await? {
            turn.change_tab(at.document.tab, |tab| tab.chooser = None);
            click(turn, &self.r#ref, ("left", 1), judge_click(turn, &self.r#ref).await?.as_ref()).await?;
            let chooser = |pages: &Pages| {
                pages.tab().ok()?.chooser.clone().filter(|(frame, _)| *frame == at.document.frame)
            };
            let (_, node) = turn.until("the page did not ask for a file", chooser).await?;
            turn.call_on_node(&at.document, &node, "function () { roost.chooser = this }").await?;
            at = Element { number: 0, ..at };
        }
        let described = |file: &File| {
            let ending = file.name.rsplit('.').next().unwrap_or_default();
            let known = TYPES.iter().find(|(known, _)| known.eq_ignore_ascii_case(ending));
            json!({ "name": file.name, "type": known.map_or("", |(_, kind)| kind), "base64": BASE64_STANDARD.encode(&file.bytes) })
        };
        turn.write::<()>(
            &at,
            "upload",
            json!([at.number, self.files.iter().map(described).collect::<Vec<_>>()]),
        )
        .await?;
        turn.settle(&at.document.frame)
            .await
            .map(|()| Output::text(format!("Gave the files to {}.", at.name)))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Download {
    r#ref: Option<String>,
}

#[async_trait]
impl Step for Download {
    const EFFECT: Effect = Effect::Changes;

    async fn question(&self, turn: &Turn, _: &dyn Lease) -> Result<Option<Question>> {
        match &self.r#ref {
            Some(reference) => judge_click(turn, reference).await,
            None => Ok(None),
        }
    }

    async fn run(&self, turn: &Turn, _: &dyn Lease, approved: Option<&Question>) -> Result<Output> {
        let mut after = 0;
        if let Some(reference) = &self.r#ref {
            after = turn.browser.0.pages.borrow().last_download;
            click(turn, reference, ("left", 1), approved).await?;
        }
        let next = |pages: &Pages| pages.downloads.iter().find(|download| download.number > after).cloned();
        if next(&turn.browser.0.pages.borrow()).is_none() {
            // The browser shows a PDF or a picture instead of saving it.
            let page = turn.element_or_page(None).await?;
            if !turn.call::<bool>(&page, "saveFile", json!([])).await.unwrap_or(true) && self.r#ref.is_none()
            {
                return Err(Error::conflict("nothing has been downloaded")
                    .hint("give the reference of a link or button"));
            }
        }
        turn.until("no download began", next).await?;
        let ended =
            turn.until("the download did not end", |pages| next(pages).filter(|it| it.outcome.is_some()));
        let download = ended.await.hint("it goes on, and `download` waits for it again")?;
        let read = async {
            download.outcome.unwrap_or(Ok(()))?;
            within(PATIENCE * 4, "it did not come", turn.browser.read_download(&download.id)).await
        };
        let bytes = read.await;
        turn.browser.change(|pages| pages.downloads.retain(|other| other.number != download.number));
        let bytes = bytes.context(format_args!("cannot save {:?}", download.name))?;
        turn.learn_cookies().await?;
        let (has_secret, bytes) = (turn.browser.0.secrets.lock().search(), bytes::Bytes::from(bytes));
        let searched = bytes.clone();
        if tokio::task::spawn_blocking(move || has_secret(&searched)).await? {
            return Err(Error::new(Kind::Forbidden, format_args!("{:?} has a secret in it", download.name)));
        }
        Ok(Output::file(download.name, bytes))
    }
}
