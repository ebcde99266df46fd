//! Filling in a secret, for the vault.

use roost_tools::{Effect, Output, Plan};
use roost_wire::{Error, Kind, Result};
use serde::Serialize;
use serde_json::json;
use url::Url;

use crate::Browser;
use crate::actions::{News, planned};
use crate::judge::{Control, changed};
use crate::turn::{Element, PATIENCE, Turn};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Username,
    Password,
    /// It is spread over boxes that take a digit each.
    Code,
    CardNumber,
    CardHolder,
    /// Given as MM/YYYY, and written as the field wants it.
    CardExpiry,
    CardMonth,
    CardYear,
    CardCvc,
}

/// Two origins, as the browser states them.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub frame: Url,
    pub top: Url,
}

impl Turn {
    fn place(&self, at: &Element) -> Result<Place> {
        let top = self.tab(|tab| tab.document(&tab.target)?.origin.clone())?;
        let place = at.document.origin.clone().zip(top).map(|(frame, top)| Place { frame, top });
        place.ok_or_else(|| {
            Error::new(Kind::Forbidden, format_args!("{} is in a frame that belongs to no site", at.name))
        })
    }

    async fn field(&self, at: &Element, field: Field) -> Result<Place> {
        let place = self.place(at)?;
        let arguments = json!([at.number, field, place.frame.origin().ascii_serialization()]);
        self.retry(|_| self.call::<()>(at, "fieldFor", arguments.clone())).await.map(|()| place)
    }
}

impl Browser {
    pub async fn locate(&self, reference: &str) -> Result<Place> {
        self.take_turn(PATIENCE, |turn| Box::pin(async move { turn.place(&turn.element(reference)?) })).await
    }

    /// Whether it is that kind of field.
    pub async fn check_field(&self, reference: &str, field: Field) -> Result<Place> {
        self.take_turn(PATIENCE, |turn| {
            Box::pin(async move { turn.field(&turn.element(reference)?, field).await })
        })
        .await
    }

    /// `allowed` is given the origins of the field's frame and of its tab. A reference belongs to one
    /// document, whose origin never changes, and the script checks the field as it types.
    pub async fn fill_secret(
        &self,
        reference: &str,
        field: Field,
        value: &str,
        allowed: &(dyn Fn(&Url, &Url) -> bool + Sync),
    ) -> Result<()> {
        let fill = |turn: Turn| async move {
            let at = turn.element(reference)?;
            let Place { frame, top } = turn.place(&at)?;
            let origin = frame.origin().ascii_serialization();
            if !allowed(&frame, &top) {
                let cause = format!("{} is in a frame of {origin}, which this is not for", at.name);
                return Err(Error::new(Kind::Forbidden, cause));
            }
            turn.field(&at, field).await?;
            if matches!(field, Field::Password | Field::Code | Field::CardNumber) {
                self.0.secrets.lock().add(value);
            }
            if !matches!(field, Field::Username | Field::CardHolder) {
                turn.change_tab(at.document.tab, |tab| {
                    tab.hold_secret();
                    tab.holds_card |= !matches!(field, Field::Password | Field::Code);
                });
            }
            turn.write::<()>(&at, "fillSecret", json!([at.number, field, origin, value])).await?;
            // Many forms send a code as soon as it is whole.
            turn.settle(&at.document.frame).await
        };
        self.take_turn(PATIENCE, |turn| Box::pin(fill(turn))).await
    }

    /// The click that goes with a fill. Its run holds although the vault has filled fields since, but not if
    /// anything else that was shown has changed.
    pub async fn plan_click(&self, reference: &str) -> Result<Plan> {
        let judge = |turn: Turn| async move {
            let at = turn.element(reference)?;
            let control = turn.control(&at).await?;
            Ok((turn.question(&control, control.effect().unwrap_or(Effect::Changes)), at.name, control))
        };
        let (question, reference, judged) = self.take_turn(PATIENCE, |turn| Box::pin(judge(turn))).await?;
        let (browser, effect) = (self.clone(), question.effect);
        let click = move |turn: Turn| async move {
            let (at, news) = (turn.element(&reference)?, News::before(&turn));
            let allow =
                |now: &Control| if now.is_only_filled_since(&judged) { Ok(()) } else { Err(changed()) };
            turn.change_tab(at.document.tab, |tab| {
                tab.approved = Some(effect).filter(|it| it.needs_consent())
            });
            turn.click(&at, ("left", 1), &allow).await?;
            news.add_to(&turn, Output::text(format!("Clicked {reference}."))).await
        };
        Ok(planned(
            self,
            question,
            async move { browser.take_turn(PATIENCE, |turn| Box::pin(click(turn))).await },
        ))
    }
}
