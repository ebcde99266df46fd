//! Real input, sent once its element can take it.

use std::time::Duration;

use futures_util::future::try_join_all;
use roost_wire::{Error, Kind, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::judge::Control;
use crate::turn::{Element, Turn, busy};

/// Two frames of an animation.
const MOMENT: Duration = Duration::from_millis(35);

/// A command of the protocol's `Input` domain.
pub type Event = (&'static str, Value);

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// Nothing suggests that the element is moving.
    pub is_still: bool,
}

#[derive(Deserialize)]
struct Aim {
    #[serde(flatten)]
    point: Point,
    control: Option<Control>,
}

/// `kind` is `mouseMoved`, `mousePressed` or `mouseReleased`.
pub fn mouse(kind: &str, (x, y): (f64, f64), button: &str, clicks: u8) -> Event {
    let buttons = match (kind, button) {
        ("mouseReleased", _) | (_, "none") => 0,
        (_, "left") => 1,
        _ => 2,
    };
    let params =
        json!({ "type": kind, "x": x, "y": y, "button": button, "buttons": buttons, "clickCount": clicks });
    ("Input.dispatchMouseEvent", params)
}

impl Turn {
    /// All go at once, and the page gets them in order.
    pub async fn send(&self, events: Vec<Event>) -> Result<()> {
        self.check_no_dialog()?;
        let (number, session) = (self.current(), self.tab(|tab| tab.session().to_owned())?);
        let sent =
            events.into_iter().map(|(method, params)| self.browser.0.devtools.ask(&session, method, params));
        let outcome = self.unless_dialog(&session, try_join_all(sent)).await;
        self.browser.0.activity.send_replace(());
        // Input may close its own tab.
        let is_closed = !self.browser.0.pages.borrow().tabs.contains_key(&number);
        outcome
            .map(drop)
            .or_else(|error| if is_closed && error.kind == Kind::Failed { Ok(()) } else { Err(error) })
    }

    async fn aim_once(&self, at: &Element, presses: bool, must_scroll: bool) -> Result<Aim> {
        let options = json!({ "presses": presses, "mustScroll": must_scroll });
        let mut aim: Aim = self.call(at, "aim", json!([at.number, options])).await?;
        for (frame, document) in self.ancestors(&at.document)? {
            let outer = Element { document, ..at.clone() };
            aim.point = self.call(&outer, "through", json!([frame, aim.point])).await?;
        }
        Ok(aim)
    }

    /// Where the element is attached, visible, at rest and not covered; and enabled, if it is to be pressed.
    pub async fn aim(
        &self,
        at: &Element,
        presses: bool,
        is_retry: bool,
    ) -> Result<((f64, f64), Option<Control>)> {
        let mut aim = self.aim_once(at, presses, is_retry).await?;
        if !aim.point.is_still {
            let before = aim.point;
            tokio::time::sleep(MOMENT).await;
            aim = self.aim_once(at, presses, false).await?;
            if (before.x - aim.point.x).hypot(before.y - aim.point.y) > 0.5 {
                return Err(busy(format_args!("{} keeps moving", at.name)));
            }
        }
        let point = (aim.point.x, aim.point.y);
        // The browser picks the frame for an event from what it last drew, which may be behind.
        if self.tab(|tab| tab.sessions.len() > 1)? {
            self.send(vec![mouse("mouseMoved", point, "none", 0)]).await?;
            if !self.call::<bool>(at, "isHovered", json!([at.number])).await? {
                return Err(busy(format_args!("{} does not get the pointer", at.name)));
            }
        }
        Ok((point, aim.control))
    }

    /// `allow` sees the control as it is at the last moment.
    pub async fn click(
        &self,
        at: &Element,
        (button, clicks): (&str, u8),
        allow: &(dyn Fn(&Control) -> Result<()> + Sync),
    ) -> Result<()> {
        self.retry(|is_retry| async move {
            let (point, control) = self.aim(at, true, is_retry).await?;
            allow(
                &self
                    .complete(at, control.ok_or_else(|| Error::failed("the page's answer is garbled"))?)
                    .await?,
            )?;
            let presses = (1..=clicks).flat_map(|count| {
                ["mousePressed", "mouseReleased"].map(|kind| mouse(kind, point, button, count))
            });
            self.send([mouse("mouseMoved", point, "none", 0)].into_iter().chain(presses).collect()).await?;
            match self.has_missed(at).await {
                true => Err(busy(format_args!("something else keeps coming over {}", at.name))),
                false => Ok(()),
            }
        })
        .await?;
        self.settle(&at.document.frame).await
    }

    /// Both with the mouse alone, and as HTML's drag and drop.
    pub async fn drag(
        &self,
        from: &Element,
        to: &Element,
        allow: &(dyn Fn(&Control) -> Result<()> + Sync),
    ) -> Result<()> {
        // The end is looked at first, so that nothing is picked up in vain.
        self.retry(|is_retry| self.aim(to, false, is_retry)).await?;
        let (start, control) = self.retry(|is_retry| self.aim(from, true, is_retry)).await?;
        control.as_ref().map_or(Ok(()), allow)?;
        self.change_tab(from.document.tab, |tab| tab.dragged = None);
        let intercept = |enabled: bool| ("Input.setInterceptDrags", json!({ "enabled": enabled }));
        let moved = |point| vec![mouse("mouseMoved", point, "left", 0)];
        self.send(vec![
            intercept(true),
            mouse("mouseMoved", start, "none", 0),
            mouse("mousePressed", start, "left", 1),
        ])
        .await?;
        let mut end = start;
        let carry = async {
            self.send(moved((start.0 + 6.0, start.1 + 6.0))).await?;
            end = self.aim_once(to, false, false).await.map(|aim| (aim.point.x, aim.point.y))?;
            if !self.call::<bool>(from, "isDragging", json!([])).await? {
                self.send(moved((start.0.midpoint(end.0), start.1.midpoint(end.1)))).await?;
                return self.send(moved(end)).await;
            }
            let data =
                self.until("the drag did not start", |pages| pages.tab().ok()?.dragged.clone()).await?;
            // Without `files`, by which a drop could name any of the browser's own.
            let data = json!({ "items": data["items"], "dragOperationsMask": data["dragOperationsMask"] });
            for kind in ["dragEnter", "dragOver", "drop"] {
                self.send(vec![(
                    "Input.dispatchDragEvent",
                    json!({ "type": kind, "x": end.0, "y": end.1, "data": data }),
                )])
                .await?;
            }
            Ok(())
        };
        let carried = carry.await;
        if self.check_no_dialog().is_ok() {
            self.send(vec![mouse("mouseReleased", end, "left", 1), intercept(false)]).await?;
        }
        if carried.map(|()| self.has_missed(from))?.await {
            return Err(Error::conflict(format_args!("something else came over {}", from.name)));
        }
        self.settle(&to.document.frame).await
    }
}
