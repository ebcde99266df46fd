//! `roost account`, `invite`, `join`, `people` and `feedback`.

use reqwest::Method;
use roost_api::access::MadeKey;
use roost_api::computer::Size;
use roost_api::http::Owner;
use roost_api::people::{
    self, Invitation, Joining, NewInvitation, NewRemark, Person, PersonChanges, ProfileChanges, Quota, Role,
    Terms,
};
use roost_wire::{Error, Result};
use url::Url;

use super::access::{pair, time};
use super::egress::network::dollars;
use crate::client::Client;
use crate::output::{Output, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show your time zone and quota
    Account {
        /// Such as Europe/Lisbon, or auto to follow your phone
        #[arg(long)]
        zone: Option<String>,
    },
    /// Make, list or revoke links by which others join this server
    #[command(subcommand)]
    Invite(Invite),
    /// Join a server by an invitation, and print the variables that lead to it
    Join {
        link: Url,
        /// What the server's owner will know you by
        name: String,
    },
    /// List the users, and set what they may take
    #[command(subcommand)]
    People(People),
    /// Write to the server's owner, and read the answers
    #[command(subcommand)]
    Feedback(Feedback),
}

#[derive(clap::Subcommand)]
pub enum Invite {
    /// Prints a link that works until it is revoked, or your allowance is used up
    Add { label: Option<String> },
    /// Lists them
    Ls,
    /// Takes an id or a label. Those who have joined stay
    Rm { invitation: String },
}

#[derive(clap::Subcommand)]
pub enum People {
    /// List the users
    Ls,
    /// Change a user's role, quota or allowance
    Set {
        name: String,
        /// admin or member
        #[arg(long)]
        role: Option<Role>,
        #[command(flatten)]
        limits: Limits,
    },
    /// Show or change what new users start with
    Terms(Limits),
    /// Lock a user out and stop their computers. Their data stays
    Suspend { name: String },
    /// Let a suspended user in again
    Restore { name: String },
    /// Delete a user, with their computers, conversations, memory and all else
    Rm {
        name: String,
        /// Say that you mean it, since it cannot be undone
        #[arg(long)]
        yes: bool,
    },
    /// Print a pairing link for a user who has lost their phone
    Pair { name: String },
}

#[derive(clap::Args)]
pub struct Limits {
    /// How many people may ever join by their invitations
    #[arg(long, value_name = "N")]
    allowance: Option<u32>,
    #[arg(long, value_name = "N")]
    computers: Option<u32>,
    #[arg(long, value_name = "N")]
    volumes: Option<u32>,
    #[arg(long, value_name = "N")]
    images: Option<u32>,
    /// For each computer
    #[arg(long, value_name = "N")]
    cpus: Option<u32>,
    /// For each computer
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// For each computer
    #[arg(long, value_name = "SIZE")]
    disk: Option<Size>,
    /// For models and speech, each day
    #[arg(long, value_parser = dollars)]
    dollars: Option<f64>,
    /// Whether your routes, which may lead to private addresses, hold for them
    #[arg(long, value_name = "true|false")]
    routes: Option<bool>,
}

#[derive(clap::Subcommand)]
pub enum Feedback {
    /// Write to the owner
    Send { text: String },
    /// The owner sees everyone's
    Ls,
    /// Answer one
    Reply { id: String, text: String },
    /// Mark one as done, with a last answer if you like
    Close { id: String, text: Option<String> },
}

impl From<Limits> for PersonChanges {
    fn from(
        Limits { allowance, computers, volumes, images, cpus, memory, disk, dollars, routes }: Limits,
    ) -> Self {
        let [memory, disk] = [memory, disk].map(|size| size.map(|size| size.0));
        Self { allowance, computers, volumes, images, cpus, memory, disk, dollars, routes, ..Self::default() }
    }
}

pub async fn run(command: Command, output: Output) -> Result<()> {
    let client = Client::from_env;
    match command {
        Command::Account { zone } => {
            let changes = ProfileChanges { zone, device_zone: None };
            output.show(&client()?.call_with(Method::PATCH, &["profile"], &changes).await?, person)
        }
        Command::Invite(command) => invite(&client()?, command, output).await,
        Command::Join { link, name } => join(link, name, output).await,
        Command::People(command) => manage(&client()?, command, output).await,
        Command::Feedback(command) => feedback(&client()?, command, output).await,
    }
}

async fn invite(client: &Client, command: Invite, output: Output) -> Result<()> {
    let all: Vec<Invitation> = match command {
        Invite::Add { label } => {
            let new = NewInvitation { label: label.unwrap_or_default() };
            let made: Invitation = client.call_with(Method::POST, &["invitations"], &new).await?;
            return output.show(&made, |made| made.url.to_string());
        }
        Invite::Ls => client.call(Method::GET, &["invitations"]).await?,
        Invite::Rm { invitation } => client.call(Method::DELETE, &["invitations", &invitation]).await?,
    };
    let row = |link: &Invitation| {
        [link.id.clone(), link.label.clone(), link.uses.to_string(), link.url.to_string()]
    };
    output.show(&all, |all| table(["ID", "LABEL", "JOINED", "LINK"], all.iter().map(row)))
}

async fn join(mut url: Url, name: String, output: Output) -> Result<()> {
    let code = url.fragment().and_then(|place| place.strip_prefix("/join/")).map(str::to_owned);
    let code =
        code.ok_or_else(|| Error::invalid("that is not an invitation").hint("its link has `#/join/` in it"))?;
    url.set_fragment(None);
    let mut client = Client::new(Owner { url, token: String::new() })?;
    let joining = Joining { code, name, device: "roost join".into(), zone: None };
    client.owner.token = client.call_with::<MadeKey>(Method::POST, &["join", "key"], &joining).await?.key;
    super::env(&client, output)
}

async fn manage(client: &Client, command: People, output: Output) -> Result<()> {
    let suspended = |is_suspended| PersonChanges { is_suspended: Some(is_suspended), ..Default::default() };
    let (name, changes) = match command {
        People::Ls => {
            let all: Vec<Person> = client.call(Method::GET, &["people"]).await?;
            let header = ["NAME", "ROLE", "INVITED BY", "COMPUTERS", "SPENT TODAY", "HAS INVITED"];
            return output.show(&all, |all| table(header, all.iter().map(row)));
        }
        People::Terms(limits) => {
            let terms: Terms =
                client.call_with(Method::PATCH, &["terms"], &PersonChanges::from(limits)).await?;
            return output
                .show(&terms, |terms| format!("allowance  {}\n{}", terms.allowance, quota(&terms.quota)));
        }
        People::Pair { name } => return pair(client, &["people", &name, "pairings"], output).await,
        People::Rm { name, yes: false } => {
            return Err(Error::invalid(format_args!("this deletes all that {name:?} has, for good"))
                .hint("add --yes, or keep their data with `roost people suspend`"));
        }
        People::Rm { name, yes: true } => {
            let deleted: Person =
                output.waiting("deleting", client.call(Method::DELETE, &["people", &name])).await?;
            return output.show(&deleted, |deleted| format!("deleted {}", deleted.name));
        }
        People::Set { name, role, limits } => (name, PersonChanges { role, ..limits.into() }),
        People::Suspend { name } => (name, suspended(true)),
        People::Restore { name } => (name, suspended(false)),
    };
    output.show(&client.call_with(Method::PATCH, &["people", &name], &changes).await?, person)
}

fn name(person: &Person) -> String {
    format!("{}{}", person.name, if person.is_suspended { " (suspended)" } else { "" })
}

fn row(person: &Person) -> [String; 6] {
    let of = |limit: fn(Quota) -> String| person.quota.map(limit).unwrap_or_default();
    [
        name(person),
        person.role.to_string(),
        person.invited_by.clone().unwrap_or_default(),
        format!("{}{}", person.computers, of(|quota| format!(" of {}", quota.computers))),
        format!("${:.2}{}", person.spent, of(|quota| format!(" of ${:.2}", quota.dollars))),
        format!("{} of {}", person.invited, person.allowance),
    ]
}

fn quota(Quota { computers, volumes, images, cpus, memory, disk, dollars, routes }: &Quota) -> String {
    let (memory, disk) = (Size(*memory), Size(*disk));
    format!(
        "computers  {computers}, each with up to {cpus} cpus, {memory} of memory and {disk} of disk\n\
         volumes    {volumes}\nimages     {images}\ndollars    {dollars:.2} a day\nroutes     {routes}"
    )
}

fn person(person: &Person) -> String {
    let Person { role, zone, invited, allowance, computers, spent, .. } = person;
    format!(
        "name       {}\nrole       {role}\nzone       {zone}\nin use     {computers} computers, and ${spent:.2} today\n\
         allowance  {allowance}, with {invited} joined\n{}",
        name(person),
        person.quota.as_ref().map(quota).unwrap_or_default()
    )
}

async fn feedback(client: &Client, command: Feedback, output: Output) -> Result<()> {
    let (id, text, close) = match command {
        Feedback::Ls => {
            let all: Vec<people::Feedback> = client.call(Method::GET, &["feedback"]).await?;
            return output.show(&all, |all| all.iter().map(thread).collect::<Vec<_>>().join("\n"));
        }
        Feedback::Send { text } => (None, text, false),
        Feedback::Reply { id, text } => (Some(id), text, false),
        Feedback::Close { id, text } => (Some(id), text.unwrap_or_default(), true),
    };
    let route: Vec<_> = std::iter::once("feedback").chain(id.as_deref()).collect();
    output.show(&client.call_with(Method::POST, &route, &NewRemark { text, close }).await?, thread)
}

fn thread(people::Feedback { id, from, is_open, remarks }: &people::Feedback) -> String {
    let said = |remark: &people::Remark| {
        format!("  {} {}: {}\n", time(remark.at), remark.by, remark.text.replace('\n', "\n    "))
    };
    let remarks: String = remarks.iter().map(said).collect();
    format!("{id} from {from}{}\n{remarks}", if *is_open { "" } else { " (closed)" })
}
