//! `roost browser`.

use reqwest::Method;
use roost_browser::lease::{ListedLease, ListedProfile, NewLease, NewNote, SiteNote, SiteOutcome};
use roost_browser::{Proxy, Settings, Viewport};
use roost_wire::Result;
use serde_json::json;

use crate::client::Client;
use crate::commands::access::time;
use crate::commands::terminal;
use crate::output::{Output, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The browsers that agents lease, and the logins that those carry
    #[command(subcommand)]
    Browser(Browser),
}

#[derive(clap::Subcommand)]
pub enum Browser {
    /// List the profiles, with the sites that each has saved
    Profiles,
    /// Make a profile, or change its settings
    Profile(Box<Profile>),
    /// Delete a profile with its logins
    Rm { profile: String },
    /// Drop a site's cookies and storage
    SignOut {
        site: String,
        #[arg(long, default_value = "default")]
        profile: String,
    },
    /// Open a browser of your own to sign in with, and print where the app shows it
    Open {
        url: Option<String>,
        #[arg(long)]
        profile: Option<String>,
    },
    /// List the leases, and the requests that wait for one
    Leases,
    /// Save a lease's logins, and end it
    Release { lease: String },
    /// List the operator's notes about sites
    Notes,
    /// Set the note that every user's agents get about a site
    Note {
        site: String,
        #[arg(required_unless_present = "remove")]
        text: Vec<String>,
        #[arg(long, conflicts_with = "text")]
        remove: bool,
    },
    /// List how your agents' visits have gone
    Outcomes {
        /// Remove this one
        #[arg(long, value_name = "ID")]
        remove: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Profile {
    name: String,
    /// Such as de-DE
    #[arg(long)]
    locale: Option<String>,
    /// Such as Europe/Berlin [default: yours]
    #[arg(long)]
    zone: Option<String>,
    /// Such as 1280x800
    #[arg(long, value_parser = viewport)]
    viewport: Option<Viewport>,
    #[arg(long)]
    user_agent: Option<String>,
    /// Such as http://proxy.example.com:3128
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// Reads this user's password from stdin
    #[arg(long, value_name = "NAME", requires = "proxy")]
    proxy_user: Option<String>,
    /// First go back to the default settings
    #[arg(long)]
    reset: bool,
}

fn viewport(text: &str) -> Result<Viewport, &'static str> {
    let sides = text.split_once(['x', 'X', '×']);
    let parse = |(width, height): (&str, &str)| {
        Some(Viewport { width: width.trim().parse().ok()?, height: height.trim().parse().ok()? })
    };
    sides.and_then(parse).ok_or("write it as in 1280x800")
}

pub async fn run(Command::Browser(command): Command, output: Output) -> Result<()> {
    let client = &Client::from_env()?;
    let remove = async |path: &[&str], done: String| {
        client.call::<serde_json::Value>(Method::DELETE, &[&["browser"], path].concat()).await?;
        output.show(&json!({}), |_| done)
    };
    match command {
        Browser::Profiles => output.show(&profiles(client).await?, |all| describe_profiles(all)),
        Browser::Profile(profile) => output
            .show(&set_profile(client, *profile).await?, |one| describe_profiles(std::slice::from_ref(one))),
        Browser::Rm { profile } => remove(&["profiles", &profile], format!("{profile} is deleted")).await,
        Browser::SignOut { site, profile } => {
            remove(&["profiles", &profile, "sites", &site], format!("{profile} is signed out of {site}"))
                .await
        }
        Browser::Open { url, profile } => {
            let lease: ListedLease =
                client.call_with(Method::POST, &["browser", "leases"], &NewLease { profile, url }).await?;
            output.show(&lease, |lease| format!("It is at {}#/browser/leases/{}", client.owner.url, lease.id))
        }
        Browser::Leases => output
            .show(&client.call(Method::GET, &["browser", "leases"]).await?, |all: &Vec<_>| {
                describe_leases(all)
            }),
        Browser::Release { lease } => remove(&["leases", &lease], format!("{lease} has ended")).await,
        Browser::Notes => {
            let notes: Vec<SiteNote> = client.call(Method::GET, &["browser", "notes"]).await?;
            let lines = notes.iter().map(|SiteNote { site, text, .. }| format!("{site}: {text}\n"));
            output
                .show(&notes, |_| if notes.is_empty() { "there is no note".into() } else { lines.collect() })
        }
        Browser::Note { site, remove: true, .. } => {
            remove(&["notes", &site], format!("{site} has no note now")).await
        }
        Browser::Note { site, text, .. } => {
            let new = NewNote { text: text.join(" ") };
            let note: SiteNote = client.call_with(Method::PUT, &["browser", "notes", &site], &new).await?;
            output.show(&note, |note| format!("noted for {}", note.site))
        }
        Browser::Outcomes { remove: Some(id) } => {
            remove(&["outcomes", &id], format!("{id} is removed")).await
        }
        Browser::Outcomes { remove: None } => {
            let all: Vec<SiteOutcome> = client.call(Method::GET, &["browser", "outcomes"]).await?;
            let row = |SiteOutcome { id, site, profile, outcome, note, at }: &SiteOutcome| {
                [id.clone(), time(*at), site.clone(), profile.clone(), word(outcome), note.replace('\n', " ")]
            };
            output.show(&all, |all| {
                table(["ID", "WHEN", "SITE", "PROFILE", "OUTCOME", "NOTE"], all.iter().map(row))
            })
        }
    }
}

fn word(variant: &impl serde::Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().to_owned()
}

async fn profiles(client: &Client) -> Result<Vec<ListedProfile>> {
    client.call(Method::GET, &["browser", "profiles"]).await
}

async fn set_profile(client: &Client, new: Profile) -> Result<ListedProfile> {
    let Profile { name, locale, zone, viewport, user_agent, proxy, proxy_user, reset } = new;
    let known =
        profiles(client).await?.into_iter().find(|known| known.name.eq_ignore_ascii_case(&name) && !reset);
    let old = known.map(|known| known.settings).unwrap_or_default();
    let password =
        proxy_user.as_ref().map(|_| terminal::read_secret("The proxy's password: ")).transpose()?;
    let password = password.map(|password| password.trim_end_matches(['\r', '\n']).to_owned());
    let settings = Settings {
        locale: locale.or(old.locale),
        zone: zone.or(old.zone),
        viewport: viewport.or(old.viewport),
        user_agent: user_agent.or(old.user_agent),
        proxy: proxy.map(|server| Proxy { server, username: proxy_user, password }).or(old.proxy),
    };
    client.call_with(Method::PUT, &["browser", "profiles", &name], &settings).await
}

fn describe_profiles(all: &[ListedProfile]) -> String {
    let row = |ListedProfile { name, settings, sites }: &ListedProfile| {
        let Settings { locale, zone, viewport, proxy, .. } = settings.clone();
        let size = viewport.map(|Viewport { width, height }| format!("{width}x{height}"));
        let set: Vec<_> =
            [locale, zone, size, proxy.map(|proxy| proxy.server)].into_iter().flatten().collect();
        let sites: Vec<_> = sites.iter().map(|saved| saved.site.as_str()).collect();
        [name.clone(), set.join(" "), sites.join(" ")]
    };
    table(["PROFILE", "SETTINGS", "SITES"], all.iter().map(row))
}

fn describe_leases(all: &[ListedLease]) -> String {
    let row = |lease: &ListedLease| {
        let ListedLease { id, profile, holder, state, writes, is_taken_over, sites, expires_at, .. } = lease;
        let marks = [(*writes, ", writes"), (*is_taken_over, ", taken over")];
        let state = marks.iter().filter(|(is_so, _)| *is_so).fold(word(state), |all, (_, mark)| all + mark);
        let sites: Vec<_> = sites.iter().map(ToString::to_string).collect();
        [
            id.clone(),
            profile.clone(),
            holder.clone(),
            state,
            expires_at.map(time).unwrap_or_default(),
            sites.join(" "),
        ]
    };
    match all {
        [] => "no browser is leased".into(),
        _ => table(["ID", "PROFILE", "HOLDER", "STATE", "UNTIL", "SITES"], all.iter().map(row)),
    }
}
