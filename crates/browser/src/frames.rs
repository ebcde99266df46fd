//! Which element holds which frame. Only the browser knows, so our script has to be told.

use futures_util::future::join_all;
use roost_wire::{Error, Result};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::pages::{Document, Tab};
use crate::turn::{Element, GRACE, Turn, busy};

pub const MAX_DEPTH: usize = 10;

fn parent_of<'a>(tab: &'a Tab, frame: &str) -> Option<&'a Document> {
    tab.document(tab.frames.get(frame)?.parent.as_ref()?)
}

impl Turn {
    /// Each frame needs it once. One whose parent does not answer is left for the next time.
    pub async fn adopt_frames(&self) -> Result<()> {
        let orphans: Vec<_> = self.tab(|tab| {
            let new = tab.frames.iter().filter(|(_, frame)| !frame.is_adopted);
            new.filter_map(|(id, _)| Some((id.clone(), parent_of(tab, id)?.clone()))).collect()
        })?;
        let adopt = |(frame, parent): (String, Document)| async move {
            let owner = self.ask(&parent.session, "DOM.getFrameOwner", json!({ "frameId": frame })).await?;
            let function = format!("function () {{ roost.adopt(this, {}) }}", Value::from(&*frame));
            self.call_on_node(&parent, &owner["backendNodeId"], &function).await?;
            self.change_tab(parent.tab, |tab| {
                tab.frames.get_mut(&frame).map_or((), |frame| frame.is_adopted = true)
            });
            Ok::<_, Error>(())
        };
        let _ = timeout(self.patience.max(GRACE) / 3, join_all(orphans.into_iter().map(adopt))).await;
        Ok(())
    }

    pub async fn call_on_node(&self, document: &Document, node: &Value, function: &str) -> Result<()> {
        let node = json!({ "backendNodeId": node, "executionContextId": document.context });
        let found = self.ask(&document.session, "DOM.resolveNode", node).await?;
        let call = json!({ "objectId": found["object"]["objectId"], "functionDeclaration": function });
        self.ask(&document.session, "Runtime.callFunctionOn", call).await.map(drop)
    }

    /// The frames around this one, from the inside out: each as its child's id and its own document.
    pub fn ancestors(&self, document: &Document) -> Result<Vec<(String, Document)>> {
        let (chain, top) = self.tab(|tab| {
            let step = |frame: &str| Some((frame.to_owned(), parent_of(tab, frame)?.clone()));
            let chain = std::iter::successors(step(&document.frame), |(_, parent)| step(&parent.frame));
            (chain.take(MAX_DEPTH).collect::<Vec<_>>(), tab.target.clone())
        })?;
        let is_whole = chain.last().map_or(&document.frame, |(_, outermost)| &outermost.frame) == &top;
        is_whole.then_some(chain).ok_or_else(|| busy("its frame is not ready"))
    }

    /// The document that keys would go to.
    pub async fn focused(&self) -> Result<Element> {
        self.adopt_frames().await?;
        let mut at = self.element_or_page(None).await?;
        for _ in 0..MAX_DEPTH {
            let Some(frame) = self.call::<Option<String>>(&at, "focusedFrame", json!([])).await? else {
                break;
            };
            at.document =
                self.tab(|tab| tab.document(&frame).cloned())?.ok_or_else(|| busy("a frame is not ready"))?;
        }
        Ok(Element { name: "what has the focus".into(), ..at })
    }
}
