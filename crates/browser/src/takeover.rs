//! The user at the controls.

use std::time::Duration;

use futures_util::future::join_all;
use roost_vault::Site;
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use crate::keys::Key;
use crate::pages::Tab;
use crate::pointer::{Event, mouse};
use crate::turn::{GRACE, Turn, invocation};
use crate::{Browser, Viewport};

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_TEXT: usize = 64 << 10;
const MAX_CHOICES: usize = 2000;

/// Places are in the page's CSS pixels.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[schemars(rename = "BrowserInput")]
pub enum Input {
    Mouse {
        kind: MouseKind,
        x: f64,
        y: f64,
        clicks: Option<u8>,
    },
    Wheel {
        x: f64,
        y: f64,
        dx: f64,
        dy: f64,
    },
    Text {
        text: String,
    },
    /// Such as `Enter` or `Shift+Tab`.
    Key {
        key: String,
    },
    /// One of the status's `choices`.
    Choose {
        index: usize,
    },
    Back,
    Forward,
    Reload,
    Open {
        url: String,
    },
    Dialog {
        accept: bool,
        text: Option<String>,
    },
    Tab {
        id: u32,
    },
    /// Until the browser is handed back.
    Resize {
        width: u32,
        height: u32,
    },
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MouseKind {
    Down,
    Move,
    Up,
}

impl Browser {
    /// An action of the agent's that is under way fails.
    pub async fn take_over(&self) {
        self.change(|pages| {
            pages.is_taken_over = true;
            let site = pages.tab().ok().and_then(|tab| Site::of(&tab.url().parse().ok()?));
            pages.visited.extend(site.map(|site| (site, true)));
        });
        let documents: Vec<_> = self.0.pages.borrow().documents().cloned().collect();
        let told = documents.iter().map(|document| {
            self.0.devtools.ask(
                &document.session,
                "Runtime.evaluate",
                invocation(document, "actAs", &json!(["user"])),
            )
        });
        // A page that is stopped hears it before it takes any input.
        let _ = timeout(GRACE, join_all(told)).await;
    }

    pub async fn hand_back(&self) {
        self.change(|pages| {
            (pages.is_taken_over, pages.choices, pages.is_pressed) = (false, None, false);
            if pages.resized[1].take().is_some() {
                self.fit_all(pages);
            }
        });
    }

    pub fn is_taken_over(&self) -> bool {
        self.0.pages.borrow().is_taken_over
    }

    pub async fn input(&self, input: Input) -> Result<()> {
        if !self.is_taken_over() {
            return Err(Error::conflict("the agent has this browser").hint("take it over first"));
        }
        let turn = Turn::new(self, PATIENCE);
        match input {
            Input::Mouse { kind, x, y, clicks } => {
                let was_pressed = self.change(|pages| match kind {
                    MouseKind::Move => pages.is_pressed,
                    _ => std::mem::replace(&mut pages.is_pressed, matches!(kind, MouseKind::Down)),
                });
                let clicks = clicks.unwrap_or(1).min(3);
                match kind {
                    MouseKind::Move => {
                        turn.post(mouse("mouseMoved", (x, y), if was_pressed { "left" } else { "none" }, 0))
                    }
                    MouseKind::Down => turn.post(mouse("mousePressed", (x, y), "left", clicks)),
                    MouseKind::Up => {
                        turn.send_and_look(vec![mouse("mouseReleased", (x, y), "left", clicks)]).await
                    }
                }
            }
            Input::Wheel { x, y, dx, dy } => turn.post((
                "Input.dispatchMouseEvent",
                json!({ "type": "mouseWheel", "x": x, "y": y, "deltaX": dx, "deltaY": dy }),
            )),
            Input::Text { text } if text.len() > MAX_TEXT => Err(Error::invalid("the text is over 64 KiB")),
            Input::Text { text } => {
                turn.change_tab(turn.current(), Tab::hold_secret);
                match text.parse::<char>() {
                    Ok(character) if !character.is_control() => {
                        turn.send(Key::of(character).events().into()).await
                    }
                    _ => turn.send(vec![("Input.insertText", json!({ "text": text }))]).await,
                }
            }
            Input::Key { key } => {
                let key = Key::parse(&key)?;
                if key.is_character() {
                    turn.change_tab(turn.current(), Tab::hold_secret);
                }
                turn.send_and_look(key.events().into()).await
            }
            Input::Choose { index } => {
                self.change(|pages| pages.choices = None);
                turn.write(&turn.focused().await?, "chooseForUser", json!([index])).await
            }
            Input::Back => turn.start_history(-1).await,
            Input::Forward => turn.start_history(1).await,
            Input::Reload => turn.post(("Page.reload", json!({}))),
            Input::Open { url } => {
                let url = roost_vault::address(&url)?;
                turn.ensure_tab().await?;
                turn.post(("Page.navigate", json!({ "url": url })))
            }
            Input::Dialog { accept, text } => {
                if let Some(text) = &text {
                    self.0.secrets.lock().add(text);
                    turn.change_tab(turn.current(), Tab::hold_secret);
                }
                turn.answer_dialog(accept, text.as_deref()).await
            }
            Input::Tab { id } => turn.switch_to(id),
            Input::Resize { width, height } => turn.resize(1, Viewport { width, height }),
        }
    }
}

impl Turn {
    /// Without waiting, so that a gesture keeps up with the finger.
    fn post(&self, (method, params): Event) -> Result<()> {
        self.tab(|tab| self.browser.0.devtools.tell(tab.session(), method, params))
    }

    /// For input that may put the focus on a list.
    async fn send_and_look(&self, events: Vec<Event>) -> Result<()> {
        self.send(events).await?;
        let look =
            async { self.call::<Option<Vec<String>>>(&self.focused().await?, "choices", json!([])).await };
        let choices = timeout(GRACE, look).await.ok().and_then(Result::ok).flatten();
        let bounded =
            |all: Vec<String>| all.iter().take(MAX_CHOICES).map(|one| format!("{one:.200}")).collect();
        self.browser.change(|pages| pages.choices = choices.map(bounded));
        Ok(())
    }
}
