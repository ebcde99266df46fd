//! A tab as text: each frame's outline, set into its parent's.

use futures_util::future::BoxFuture;
use roost_wire::{Kind, Result};
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use crate::frames::MAX_DEPTH;
use crate::turn::{Element, GRACE, Turn, busy};

/// For all frames together.
const MAX_TEXT: usize = 2 << 20;

#[derive(Clone, Copy, Default)]
pub struct Style {
    /// Text alone, without roles and references.
    pub is_plain: bool,
    pub has_links: bool,
    /// Also to what is not a control.
    pub refers_to_all: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outline {
    pub title: String,
    pub text: String,
    pub is_cut: bool,
    /// A field shows a secret in the clear. Only plain text says.
    pub reveals: bool,
    #[serde(skip)]
    pub document: String,
}

impl Turn {
    /// Secrets are still in it.
    pub async fn raw_outline(&self, within: Option<&str>, style: Style) -> Result<Outline> {
        self.retry(|_| async {
            self.adopt_frames().await?;
            let root = self.element_or_page(within).await?;
            match self.outline_of(&root, style, MAX_TEXT, 0).await {
                Err(error) if error.kind == Kind::NotFound && within.is_none() => {
                    Err(busy("the page keeps changing"))
                }
                outcome => outcome,
            }
        })
        .await
    }

    /// Whatever searches a page searches this, so that finding a text says no more than showing it would.
    pub async fn outline(&self, within: Option<&str>, style: Style) -> Result<Outline> {
        let (mut outline, ()) = tokio::try_join!(self.raw_outline(within, style), self.learn_cookies())?;
        self.browser.0.secrets.lock().scrub(&mut outline.text);
        if outline.is_cut {
            outline.text += "\nThe page is too long, and the rest is left out.";
        }
        Ok(outline)
    }

    pub async fn learn_cookies(&self) -> Result<()> {
        let cookies = crate::browser::within(
            crate::turn::PATIENCE,
            "the browser did not answer",
            self.browser.cookies(),
        )
        .await?;
        self.browser.0.secrets.lock().add_cookies(&cookies);
        Ok(())
    }

    fn outline_of<'a>(
        &'a self,
        root: &'a Element,
        style: Style,
        room: usize,
        depth: usize,
    ) -> BoxFuture<'a, Result<Outline>> {
        Box::pin(async move {
            let prefix = self.browser.change(|pages| pages.letters_for(&root.document));
            let options = json!({
                "prefix": prefix, "room": room,
                "isPlain": style.is_plain, "hasLinks": style.has_links, "refersToAll": style.refers_to_all,
            });
            let mut outline: Outline = self.call(root, "outline", json!([root.number, options])).await?;
            outline.document.clone_from(&root.document.id);
            if !outline.text.contains('\0') {
                return Ok(outline);
            }
            let (mut lines, mut room) = (Vec::new(), room.saturating_sub(outline.text.len()));
            for line in outline.text.lines() {
                let Some((head, frame)) = line.split_once('\0') else {
                    lines.push(line.to_owned());
                    continue;
                };
                let inner = match self.tab(|tab| tab.document(frame).cloned())? {
                    // A frame that hangs, such as an advertisement, must not cost the page.
                    Some(document) if depth < MAX_DEPTH && !self.is_late() => {
                        let root = Element::whole(document);
                        let inner = self.outline_of(&root, style, room, depth + 1);
                        timeout(self.patience.max(GRACE) / 3, inner).await.ok().and_then(Result::ok)
                    }
                    _ => None,
                };
                let Some(inner) = inner else {
                    lines.push(format!("{head}[this frame cannot be read now]"));
                    continue;
                };
                (room, outline.is_cut) =
                    (room.saturating_sub(inner.text.len()), outline.is_cut || inner.is_cut);
                outline.reveals |= inner.reveals;
                let indent = " ".repeat(head.len() - head.trim_start().len() + usize::from(!style.is_plain));
                lines.extend((!style.is_plain).then(|| head.to_owned()));
                lines.extend(inner.text.lines().map(|line| format!("{indent:.40}{line}")));
            }
            outline.text = lines.join("\n");
            Ok(outline)
        })
    }
}
