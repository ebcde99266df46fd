//! Waiting for what a step has set going.

use roost_wire::Result;
use serde_json::json;
use tokio::time::timeout;

use crate::pages::{Loading, Pages};
use crate::turn::{Element, GRACE, Turn};

impl Turn {
    /// Whether a press was held back. It is also asked after other input, to let the page catch up:
    /// the answer comes after the events of any navigation that the input began. But a page that is
    /// being left answers nothing until the next has come, so it is not waited for then.
    pub async fn has_missed(&self, at: &Element) -> bool {
        let is_leaving = |pages: &Pages| {
            let loading = pages.tabs.get(&at.document.tab)?.frames.get(&at.document.frame)?.loading;
            (loading == Loading::Fetching).then_some(())
        };
        tokio::select! {
            answer = self.call(at, "hasMissed", json!([])) => answer.unwrap_or(false),
            _ = self.browser.until(is_leaving) => false,
        }
    }

    /// Waits for the windows and navigations that a step has caused, in the main frame and in this one.
    pub async fn settle(&self, frame: &str) -> Result<()> {
        let stage = |pages: &Pages, stages: &[Loading]| {
            let tab = pages.tab().ok().filter(|tab| tab.dialog.is_none() && !tab.is_crashed);
            let frames =
                tab.iter().flat_map(|tab| [tab.frames.get(frame), tab.frames.get(&tab.target)]).flatten();
            frames.into_iter().any(|frame| stages.contains(&frame.loading))
        };
        let has_started =
            |pages: &Pages| pages.popups[0] <= pages.popups[1] && !stage(pages, &[Loading::Asked]);
        if timeout(GRACE, self.browser.until(|pages| has_started(pages).then_some(()))).await.is_err() {
            self.browser.change(|pages| {
                pages.popups[0] = 0;
                let frames = pages.tabs.values_mut().flat_map(|tab| tab.frames.values_mut());
                frames
                    .filter(|frame| frame.loading == Loading::Asked)
                    .for_each(|frame| frame.loading = Loading::Done);
            });
        }
        // The step has been taken, so a slow page is news and not a failure.
        let parsed =
            self.browser.until(|pages| (!stage(pages, &[Loading::Fetching, Loading::Parsing])).then_some(()));
        timeout(self.patience.max(GRACE), parsed).await.unwrap_or(Ok(()))?;
        let loaded = self.browser.until(|pages| (!stage(pages, &[Loading::Finishing])).then_some(()));
        if timeout(GRACE, loaded).await.is_err() {
            self.change_tab(self.current(), |tab| {
                let slow = tab.frames.values_mut().filter(|frame| frame.loading == Loading::Finishing);
                slow.for_each(|frame| frame.loading = Loading::Done);
            });
        }
        Ok(())
    }
}
