//! Whether a step pays, sends or deletes, from what its control says and what is around it.

mod words;

use roost_tools::Effect;
use roost_vault::Site;
use roost_wire::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use self::words::{CONFIRMS, DELETES, HARMLESS, LEAVES, PAYS, SENDS, folded, is_one_of, position};
use crate::turn::{Element, Turn};

/// Clicking these only chooses or focuses.
const PASSIVE: [&str; 17] = [
    "textbox",
    "searchbox",
    "password",
    "combobox",
    "select",
    "slider",
    "spinbutton",
    "file",
    "date",
    "time",
    "datetime",
    "month",
    "week",
    "checkbox",
    "radio",
    "tab",
    "treeitem",
];

/// As `script/context.js` describes it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Control {
    pub role: String,
    pub name: String,
    pub text: String,
    /// It leads to an address.
    pub is_link: bool,
    /// It is worked by Enter in a field.
    pub is_entered: bool,
    pub submits: bool,
    pub posts: bool,
    pub fields: Vec<FormField>,
    pub total: Option<String>,
    /// A card has been filled in, or a saved one is on show.
    pub has_card: bool,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FormField {
    pub name: String,
    pub kind: String,
    pub value: String,
    pub is_from_vault: bool,
}

/// What the user is asked.
#[derive(Clone, PartialEq)]
pub struct Question {
    pub effect: Effect,
    pub title: String,
    pub shown: Value,
    pub scope: String,
}

pub fn site_name(url: Option<&Url>) -> String {
    url.and_then(Site::of).map_or("a page of no site".into(), |site| site.to_string())
}

/// The weightiest thing that a text speaks of, no further in than `reach`.
fn said(text: &str, reach: usize) -> Option<Effect> {
    let effects = [(PAYS, Effect::Pays), (DELETES, Effect::Deletes), (SENDS, Effect::Sends)];
    effects
        .into_iter()
        .find(|(words, _)| position(text, words).is_some_and(|at| at <= reach))
        .map(|(_, effect)| effect)
}

/// Of accepting a dialog that asks this.
pub fn dialog_effect(message: &str) -> Effect {
    said(&folded(message), usize::MAX).unwrap_or(Effect::Unknown)
}

impl Control {
    /// `None` if the user need not be asked.
    pub fn effect(&self) -> Option<Effect> {
        let is_field = PASSIVE.contains(&&*self.role);
        if is_field && !self.is_entered {
            return None;
        }
        let own = if self.text == self.name || self.text.is_empty() { "" } else { &self.text };
        let name = if is_field { folded("") } else { folded(&format!("{:.2000} {own:.2000}", self.name)) };
        if self.is_link {
            // Headlines and the names of goods are full of such words, but do not start with them.
            let is_short = name.split_whitespace().count() <= 3;
            return said(&name, if is_short { usize::MAX } else { 0 })
                .filter(|effect| *effect != Effect::Sends);
        }
        let filled = |kinds: &[&str]| {
            self.fields.iter().filter(|it| kinds.contains(&&*it.kind) && !it.value.is_empty()).count()
        };
        let only = |kinds: &[&str]| {
            self.fields.iter().any(|it| kinds.contains(&&*it.kind))
                && self.fields.iter().all(|it| it.kind == "choice" || kinds.contains(&&*it.kind))
        };
        let has_card = self.has_card || filled(&["card"]) > 0;
        let has_message = filled(&["message"]) > 0;
        let signs_in =
            only(&["username", "password", "code"]) && filled(&["password"]) <= 1 && self.total.is_none();
        let is_harmless = position(&name, HARMLESS).is_some()
            && (self.total.is_none() || position(&name, CONFIRMS).is_none());
        match said(&name, usize::MAX) {
            Some(Effect::Sends) if has_card && self.total.is_some() => Some(Effect::Pays),
            // As in "Send me a code".
            Some(Effect::Sends)
                if signs_in && position(&name, "code|link|código|код|コード|验证码").is_some() =>
            {
                None
            }
            Some(effect) => Some(effect),
            None if is_one_of(&name, LEAVES) => None,
            None if has_card
                && is_harmless
                && position(&name, "checkout|check out|zur kasse").is_none()
                && filled(&["card"]) == 0 =>
            {
                None
            }
            None if has_card && (self.total.is_some() || self.submits || filled(&["card"]) > 0) => {
                Some(Effect::Pays)
            }
            None if has_message => Some(Effect::Sends),
            None if is_harmless => None,
            None if signs_in
                && (filled(&["password", "code"]) > 0 || position(&name, "save|update").is_none()) =>
            {
                None
            }
            None if only(&["search"]) && (self.submits || self.is_entered) && !self.posts => None,
            None => self.in_doubt(&name),
        }
    }

    fn in_doubt(&self, name: &str) -> Option<Effect> {
        let confirms = position(name, CONFIRMS).is_some();
        // A sign such as + changes a quantity.
        let is_sign = name.trim().is_empty() && !self.name.is_empty() && !self.is_entered;
        let is_button = self.role == "button" && !is_sign && position(name, "add").is_none();
        match self.total {
            Some(_) if confirms || is_button => Some(Effect::Pays),
            _ if is_sign || position(name, "add") == Some(0) && self.fields.len() <= 1 => None,
            _ => (confirms || self.posts || (self.is_entered && !self.submits)).then_some(Effect::Unknown),
        }
    }

    /// Whether nothing has changed since `judged`, other than what the vault has filled.
    pub fn is_only_filled_since(&self, judged: &Self) -> bool {
        let is_vaults = |name: &str| self.fields.iter().any(|it| it.is_from_vault && it.name == name);
        let others = |control: &Self| -> Vec<_> {
            let kept = control.fields.iter().filter(|it| !it.value.is_empty() && !is_vaults(&it.name));
            kept.map(|it| (it.name.clone(), it.value.clone())).collect()
        };
        (&self.name, &self.text, &self.total) == (&judged.name, &judged.text, &judged.total)
            && others(self) == others(judged)
    }

    /// What would be asked if it had this effect.
    pub fn question(&self, effect: Effect, origin: Option<&Url>) -> Question {
        let filled = self.fields.iter().filter(|field| !field.value.is_empty());
        let fields: Vec<_> = filled.map(|field| format!("{}: {}", field.name, field.value)).collect();
        let name = if self.name.is_empty() { format!("an unnamed {}", self.role) } else { self.name.clone() };
        let control = if self.is_entered { format!("Enter, for {name}") } else { name };
        Question::new(effect, origin, json!({ "control": control, "total": self.total, "fields": fields }))
    }
}

impl Question {
    pub fn new(effect: Effect, at: Option<&Url>, mut shown: Value) -> Self {
        let site = site_name(at);
        let (verb, kind) = match effect {
            Effect::Pays => ("Pay at", "paying"),
            Effect::Sends => ("Send something through", "sending"),
            Effect::Deletes => ("Delete or cancel something at", "deleting"),
            _ => ("Go ahead at", "other steps"),
        };
        let total =
            shown["total"].as_str().filter(|_| effect == Effect::Pays).map(|total| format!(" ({total})"));
        shown["site"] = site.as_str().into();
        if let Value::Object(fields) = &mut shown {
            fields.retain(|_, value| !value.is_null() && *value != json!([]));
        }
        Self {
            effect,
            title: format!("{verb} {site}{}", total.unwrap_or_default()),
            shown,
            scope: format!("{kind} at {site}"),
        }
    }

    /// A step goes ahead only as it was judged.
    pub fn check_same(now: Option<&Self>, approved: Option<&Self>) -> Result<()> {
        match now.is_none() || now == approved {
            true => Ok(()),
            false => Err(changed()),
        }
    }
}

pub fn changed() -> Error {
    Error::conflict("the page has changed since this step was judged, so nothing was done")
        .hint("take a `snapshot`, and run the command again")
}

impl Turn {
    /// Adds what other frames know: a payment form's frame seldom has the total, nor its page the card.
    pub async fn complete(&self, at: &Element, mut control: Control) -> Result<Control> {
        control.has_card |= self.tab(|tab| tab.holds_card)?;
        if let Some((_, top)) = self.ancestors(&at.document)?.pop().filter(|_| control.total.is_none()) {
            let bill: Control = self.call(&Element::whole(top), "bill", json!([])).await?;
            (control.total, control.has_card) = (bill.total, control.has_card || bill.has_card);
        }
        Ok(control)
    }

    pub async fn control(&self, at: &Element) -> Result<Control> {
        self.retry(|_| async { self.complete(at, self.call(at, "control", json!([at.number])).await?).await })
            .await
    }

    /// The site is that of the tab, which is the one that the user knows.
    pub fn question(&self, control: &Control, effect: Effect) -> Question {
        let top = self.tab(|tab| tab.document(&tab.target)?.origin.clone()).ok().flatten();
        control.question(effect, top.as_ref())
    }

    pub fn judge(&self, control: &Control) -> Option<Question> {
        control.effect().map(|effect| self.question(control, effect))
    }
}
