//! `tools vault`. No action takes or gives a secret, or changes where one may be typed.

use std::sync::Arc;

use roost_tools::{Action, Call, Effect, Namespace, Output, Plan};
use roost_vault::{ItemChanges, ItemKind, ListedItem, Site, Vault, address, generate_password};
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{asking, fill};
use crate::App;
use crate::db::User;
use crate::tools::bind;

const MAX_LISTED: usize = 100;
const PASSWORD_LENGTH: usize = 20;

#[derive(Deserialize, JsonSchema)]
struct List {
    /// An address, for what `fill` would choose from there. Or words of a name, a folder or a username. `card` finds the cards
    #[serde(default)]
    words: String,
}

#[derive(Deserialize, JsonSchema)]
struct Recipe {
    /// Of the password. 20 unless given
    #[schemars(range(min = 8, max = 128))]
    length: Option<usize>,
    /// Only letters and digits
    #[serde(default)]
    no_symbols: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Add {
    /// Where it will be filled. It can never be changed by an agent
    site: String,
    username: String,
    name: Option<String>,
    #[serde(flatten)]
    recipe: Recipe,
}

#[derive(Deserialize, JsonSchema)]
struct Update {
    /// Its id or its name
    item: String,
    name: Option<String>,
    folder: Option<String>,
    username: Option<String>,
    /// Generate a new password, once the user approves. `fill --old-password` still types the last one
    #[serde(default)]
    new_password: bool,
    #[serde(flatten)]
    recipe: Recipe,
}

#[derive(Deserialize, JsonSchema)]
struct Delete {
    /// Its id or its name
    item: String,
}

pub async fn tools(app: &Arc<App>, user: &User) -> Result<Vec<Namespace>> {
    let actions = vec![
        Action::new(
            "list",
            "List logins and cards, without their secrets",
            Effect::Reads,
            bind(app, user, list),
        )
        .positional(&["words"]),
        Action::planned("fill", fill::ABOUT, Effect::Changes, bind(app, user, fill::plan))
            .positional(&["item"]),
        Action::new("request", asking::REQUEST, Effect::Changes, bind(app, user, asking::request))
            .positional(&["site"]),
        Action::new(
            "add",
            "Make a login with a generated password, to sign up with",
            Effect::Changes,
            bind(app, user, add),
        )
        .positional(&["site", "username"]),
        Action::planned(
            "update",
            "Rename a login, or give it a new password",
            Effect::Changes,
            bind(app, user, update),
        )
        .positional(&["item"]),
        Action::planned("delete", "Delete a login or a card", Effect::Deletes, bind(app, user, delete))
            .positional(&["item"]),
        Action::new("import", asking::IMPORT, Effect::Changes, bind(app, user, asking::import)),
    ];
    Ok(vec![Namespace::new(
        "vault",
        "The user's logins, cards and one-time codes, which you use but never see",
        actions,
    )])
}

pub fn shown(item: &ListedItem) -> Value {
    let ListedItem { id, kind, name, sites, username, has_totp, last_digits, expiry, .. } = item;
    match kind {
        ItemKind::Card => {
            json!({ "id": id, "kind": kind, "name": name, "last_digits": last_digits, "expiry": expiry })
        }
        _ => {
            json!({ "id": id, "kind": kind, "name": name, "sites": sites, "username": username, "has_totp": has_totp })
        }
    }
}

async fn list(app: Arc<App>, user: User, _: Call, List { words }: List) -> Result<Output> {
    let (url, words) = (address(&words).ok(), words.to_lowercase());
    let is_meant = move |item: &ListedItem| {
        let ListedItem { kind, name, folder, username, sites, .. } = item;
        let domains: Vec<_> = sites.iter().map(Site::domain).collect();
        let text = format!("{kind:?} {name} {folder} {username} {}", domains.join(" ")).to_lowercase();
        *kind != ItemKind::Note && words.split_whitespace().all(|word| text.contains(word))
    };
    let finding = move |vault: Vault| match url.map(|url| vault.logins_for(&url)).unwrap_or_default() {
        none if none.is_empty() => Ok(vault.list().into_iter().filter(is_meant).collect()),
        logins => Ok(logins.into_iter().map(ListedItem::from).collect()),
    };
    let found: Vec<_> = app.read_vault(&user, finding).await?;
    let more = (found.len() > MAX_LISTED)
        .then(|| json!({ "more": found.len() - MAX_LISTED, "hint": "name a site" }));
    Output::json(found.iter().take(MAX_LISTED).map(shown).chain(more).collect::<Vec<_>>())
}

impl Recipe {
    fn password(&self) -> String {
        generate_password(self.length.unwrap_or(PASSWORD_LENGTH), !self.no_symbols)
    }
}

async fn add(
    app: Arc<App>,
    user: User,
    _: Call,
    Add { site, username, name, recipe }: Add,
) -> Result<Output> {
    let url = address(&site)?;
    let adding = move |vault: &mut Vault, now| {
        if let Some(known) =
            vault.logins_for(&url).iter().find(|known| known.item.username == username.trim())
        {
            return Err(Error::conflict(format_args!(
                "item {} is already that user's login there",
                known.id
            )));
        }
        let (urls, username, password) =
            (Some(vec![url.to_string()]), Some(username), Some(recipe.password()));
        vault.add(ItemChanges { name, urls, username, password, ..ItemChanges::default() }, now)
    };
    Output::json(shown(&app.change_vault(&app.turn(&user).await, adding).await?))
}

async fn listed(app: &App, user: &User, which: String) -> Result<ListedItem> {
    app.read_vault(user, move |vault| vault.usable(&which).map(ListedItem::from)).await
}

async fn update(app: Arc<App>, user: User, _: Call, update: Update) -> Result<Plan> {
    let Update { item, name, folder, username, new_password, recipe } = update;
    let old = listed(&app, &user, item).await?;
    if old.kind != ItemKind::Login && (new_password || username.is_some()) {
        return Err(Error::invalid("a card has neither username nor password"));
    }
    // Only what an agent could not put back waits for the user.
    let (effect, what) =
        if new_password { (Effect::Deletes, "Replace the password of") } else { (Effect::Changes, "Change") };
    let seen = json!({ "item": shown(&old), "name": name, "folder": folder, "username": username });
    let plan = Plan::new(effect, format!("{what} {}", old.name), seen, {
        let (id, was) = (old.id.clone(), shown(&old));
        async move {
            let password = new_password.then(|| recipe.password());
            let changes = ItemChanges { name, folder, username, password, ..ItemChanges::default() };
            let new = app
                .change_vault(&app.turn(&user).await, move |vault, now| vault.change(&id, changes, now))
                .await?;
            Output::json(json!({ "item": shown(&new), "was": was }))
        }
    });
    Ok(Plan { scope: Some(format!("item {}", old.id)), ..plan })
}

async fn delete(app: Arc<App>, user: User, _: Call, Delete { item }: Delete) -> Result<Plan> {
    let item = listed(&app, &user, item).await?;
    let scope = Some(format!("item {}", item.id));
    let plan = Plan::new(
        Effect::Deletes,
        format!("Delete {} from the vault", item.name),
        shown(&item),
        async move {
            let gone =
                app.change_vault(&app.turn(&user).await, move |vault, _| vault.remove(&item.id)).await?;
            Output::json(json!({ "deleted": shown(&gone) }))
        },
    );
    Ok(Plan { scope, ..plan })
}
