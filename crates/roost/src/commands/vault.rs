//! `roost vault`.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use reqwest::Method;
use roost_vault::{ImportReport, Item, ItemChanges, ItemKind, ListedItem, MAX_EXPORT, ReportedRow};
use roost_wire::{Context, Result};

use crate::client::Client;
use crate::commands::computers::list;
use crate::commands::terminal::read_secret;
use crate::output::{Output, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Keeps the logins and cards that agents use and never see
    #[command(subcommand)]
    Vault(Action),
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// Lists names and sites, never secrets
    Ls,
    /// Takes the export of Bitwarden, 1Password, Chrome, Firefox, Safari, LastPass or KeePassXC
    Import {
        /// Or - for stdin
        file: PathBuf,
    },
    /// Writes everything, unencrypted, to a new file: CSV if its name ends so, and else Bitwarden's JSON
    Export {
        /// Or - for stdout
        file: PathBuf,
    },
    /// Adds a login. Reads its password from stdin
    Add {
        site: String,
        #[arg(default_value = "")]
        username: String,
        #[arg(long)]
        name: Option<String>,
    },
    /// Adds a card. Reads its number, expiry and security code from stdin, as 4242424242424242 03/31 123
    AddCard {
        name: String,
        #[arg(long)]
        holder: Option<String>,
    },
    /// Changes an item, given by its id or its name
    Set {
        item: String,
        #[arg(long)]
        name: Option<String>,
        #[arg(long)]
        username: Option<String>,
        /// Where it may be filled, in place of where it may now. Give it again for each
        #[arg(long = "site", value_name = "SITE")]
        sites: Option<Vec<String>>,
        /// Fill it only on those very hosts, not on the rest of their domains
        #[arg(long)]
        exact: Option<bool>,
        /// Read a new password from stdin
        #[arg(long)]
        password: bool,
        /// Read a TOTP seed, or an otpauth:// address, from stdin
        #[arg(long, conflicts_with = "password")]
        totp: bool,
    },
    /// Prints an item with its secrets
    Reveal { item: String },
    /// Deletes an item
    Rm { item: String },
    /// Encrypts the vault and the browser profiles under a new key
    Rotate,
}

/// A password may begin or end with a space.
fn read_line(prompt: &str) -> Result<String> {
    Ok(read_secret(prompt)?.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}

pub async fn run(Command::Vault(action): Command, output: Output) -> Result<()> {
    let client = &Client::from_env()?;
    let add = async |new| client.call_with(Method::POST, &["vault", "items"], &new).await;
    let item: ListedItem = match action {
        Action::Ls => {
            let items: Vec<ListedItem> = client.call(Method::GET, &["vault", "items"]).await?;
            return output.show(&items, |items| listing(items));
        }
        Action::Import { file } => return import(client, &file, output).await,
        Action::Export { file } => return export(client, &file, output).await,
        Action::Rotate => {
            client.call::<()>(Method::POST, &["vault", "rotate"]).await?;
            return output.show(&(), |()| "The vault and the browser profiles have a new key.".into());
        }
        Action::Reveal { item } => {
            let item: Item = client.call(Method::POST, &["vault", "items", &item, "reveal"]).await?;
            return output.show(&item, fields);
        }
        Action::Add { site, username, name } => {
            let (urls, username, password) =
                (Some(vec![site]), Some(username), Some(read_line("Password: ")?));
            add(ItemChanges { name, urls, username, password, ..ItemChanges::default() }).await?
        }
        Action::AddCard { name, holder } => {
            let card = card(&read_line("Number, expiry and security code: ")?);
            add(ItemChanges { name: Some(name), holder, ..card }).await?
        }
        Action::Set { item, name, username, sites, exact, password, totp } => {
            let password = password.then(|| read_line("Password: ")).transpose()?;
            let totp = totp.then(|| read_line("Seed: ")).transpose()?;
            let changes =
                ItemChanges { name, username, urls: sites, exact, password, totp, ..ItemChanges::default() };
            client.call_with(Method::PATCH, &["vault", "items", &item], &changes).await?
        }
        Action::Rm { item } => client.call(Method::DELETE, &["vault", "items", &item]).await?,
    };
    output.show(&item, |item| listing(std::slice::from_ref(item)))
}

/// The number may have spaces, so the expiry is known by its slash.
fn card(typed: &str) -> ItemChanges {
    let words: Vec<_> = typed.split_whitespace().collect();
    let (number, rest) =
        words.split_at(words.iter().position(|word| word.contains('/')).unwrap_or(words.len()));
    let (expiry, cvc) = rest.split_first().map(|(expiry, cvc)| ((*expiry).to_owned(), cvc.concat())).unzip();
    ItemChanges {
        kind: Some(ItemKind::Card),
        number: Some(number.concat()),
        expiry,
        cvc,
        ..ItemChanges::default()
    }
}

fn listing(items: &[ListedItem]) -> String {
    let row = |ListedItem { id, kind, name, sites, username, last_digits, .. }: &ListedItem| {
        let sites: Vec<_> = sites.iter().map(ToString::to_string).collect();
        let whose = if last_digits.is_empty() { username.clone() } else { format!("…{last_digits}") };
        [
            id.clone(),
            format!("{kind:?}").to_lowercase(),
            format!("{name:.50}"),
            list(&sites),
            format!("{whose:.80}"),
        ]
    };
    table(["ID", "KIND", "NAME", "SITES", "USERNAME"], items.iter().map(row))
}

fn fields(item: &Item) -> String {
    let Item { name, urls, username, password, totp, holder, number, expiry, cvc, notes, .. } = item;
    let labels =
        ["Name", "Addresses", "Username", "Password", "TOTP", "Holder", "Number", "Expiry", "Code", "Notes"];
    let values = [name, &urls.join(" "), username, password, totp, holder, number, expiry, cvc, notes];
    let given = labels.iter().zip(values).filter(|(_, value)| !value.is_empty());
    given.map(|(label, value)| format!("{label}: {value}\n")).collect()
}

async fn import(client: &Client, file: &Path, output: Output) -> Result<()> {
    let unread = format!("cannot read {}", file.display());
    let source: Box<dyn Read> =
        if file == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(file).context(&unread)?) };
    let mut bytes = Vec::new();
    source.take(MAX_EXPORT as u64 + 1).read_to_end(&mut bytes).context(&unread)?;
    let request = client.request(Method::POST, &["vault", "import"])?.body(bytes);
    let report: ImportReport = output.waiting("Importing", client.send(request)).await?.json().await?;
    output.show(&report, |ImportReport { source, added, updated, unchanged, skipped, warnings }| {
        let lines = |word, rows: &[ReportedRow]| -> String {
            rows.iter()
                .map(|ReportedRow { place, name, reason }| format!("{word} {place} ({name}): {reason}\n"))
                .collect()
        };
        format!(
            "{}{}{source}: {added} added, {updated} updated, {unchanged} unchanged, {} skipped.\n\
             The file holds your passwords in the clear, so delete it.",
            lines("skipped", skipped),
            lines("check", warnings),
            skipped.len()
        )
    })
}

async fn export(client: &Client, file: &Path, output: Output) -> Result<()> {
    let is_csv = file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("csv"));
    let request = client.request(Method::POST, &["vault", "export"])?;
    let bytes =
        client.send(request.query(&[("format", if is_csv { "csv" } else { "json" })])).await?.bytes().await?;
    if file == "-" {
        return Ok(std::io::stdout().write_all(&bytes)?);
    }
    // Into an old file, they would go with whatever rights that has.
    let opened = File::options().write(true).create_new(true).mode(0o600).open(file);
    let written = opened.and_then(|mut new| new.write_all(&bytes).and_then(|()| new.sync_all()));
    written
        .context(format_args!("cannot write {}", file.display()))
        .hint("name a file that does not exist yet")?;
    output.show(&file, |file| format!("{} holds your passwords in the clear.", file.display()))
}
