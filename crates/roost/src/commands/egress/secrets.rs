//! `roost secret`.

use reqwest::Method;
use roost_api::secret::{Grant, NewGrant, NewSecret, OAuth, Secret};
use roost_wire::Result;
use url::Url;

use crate::client::Client;
use crate::commands::computers::list;
use crate::commands::terminal;
use crate::output::{Output, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Reads the value from stdin. The computers still need its hosts allowed
    Set(Box<Set>),
    /// Lists them, without their values
    Ls,
    /// Removes it, with its grants
    Rm { name: String },
    /// Lets a computer's requests carry it
    Grant {
        name: String,
        computer: String,
        /// Only those that this rule would allow, as in 'push github.com/owner/repo'
        #[arg(long, value_name = "RULE")]
        only: Option<String>,
    },
    /// Takes back a computer's grant
    Revoke { name: String, computer: String },
}

#[derive(clap::Args)]
pub struct Set {
    /// In capitals, this is also the variable in which computers find a placeholder
    name: String,
    /// Where it goes. Give it again for each host
    #[arg(long = "host", value_name = "HOST", required = true)]
    hosts: Vec<String>,
    /// With {} for the value [default: 'Authorization: Bearer {}']
    #[arg(long)]
    header: Option<String>,
    /// Send it as this user's password, as git hosts want. GitHub's user is x-access-token
    #[arg(long)]
    user: Option<String>,
    /// Grant it to this computer. Give it again for each
    #[arg(long = "computer", value_name = "NAME")]
    computers: Vec<String>,
    /// The value is an OAuth refresh token, for which roost gets access tokens here
    #[arg(long, value_name = "URL")]
    token_url: Option<Url>,
    #[arg(long, value_name = "ID", requires = "token_url")]
    client_id: Option<String>,
    #[arg(long, value_name = "FILE", requires = "token_url")]
    client_secret_file: Option<std::path::PathBuf>,
}

pub async fn run(client: &Client, command: Command, output: Output) -> Result<()> {
    let secrets: Vec<Secret> = match command {
        Command::Set(set) => {
            let Set { name, hosts, header, user, computers, token_url, client_id, client_secret_file } = *set;
            let client_secret =
                client_secret_file.map(crate::read_text).transpose()?.map(|secret| secret.trim().to_owned());
            let oauth = token_url.map(|token_url| OAuth { token_url, client_id, client_secret });
            let value = terminal::read_secret(if oauth.is_some() { "Refresh token: " } else { "Secret: " })?;
            client
                .call_with(
                    Method::PUT,
                    &["secrets", &name],
                    &NewSecret { value, hosts, header, user, oauth, computers },
                )
                .await
        }
        Command::Ls => client.call(Method::GET, &["secrets"]).await,
        Command::Rm { name } => client.call(Method::DELETE, &["secrets", &name]).await,
        Command::Grant { name, computer, only } => {
            client
                .call_with(Method::PUT, &["secrets", &name, "computers", &computer], &NewGrant { only })
                .await
        }
        Command::Revoke { name, computer } => {
            client.call(Method::DELETE, &["secrets", &name, "computers", &computer]).await
        }
    }?;
    let holder = |Grant { name, only, .. }: &Grant| {
        only.as_ref().map_or(name.clone(), |only| format!("{name} ({only})"))
    };
    let row = |secret: &Secret| {
        [
            secret.name.clone(),
            list(&secret.hosts),
            secret.header.clone(),
            list(&secret.grants.iter().map(holder).collect::<Vec<_>>()),
        ]
    };
    output.show(&secrets, |secrets| table(["NAME", "HOSTS", "HEADER", "COMPUTERS"], secrets.iter().map(row)))
}
