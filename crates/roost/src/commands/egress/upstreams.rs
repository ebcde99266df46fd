//! `roost route` and `roost model`.

use std::path::PathBuf;

use reqwest::Method;
use roost_api::gateway::Api;
use roost_api::spending::Price;
use roost_api::upstream::{self, NewModel, NewRoute};
use roost_wire::Result;
use url::Url;

use super::network::dollars;
use crate::client::Client;
use crate::commands::terminal;
use crate::output::{Output, table};

#[derive(clap::Subcommand)]
pub enum Route {
    /// Guests still use https://HOST, and still need it allowed
    Set {
        /// NAME, or NAME:PORT
        host: String,
        /// http://, https://, or tcp:// for what is not HTTP
        url: Url,
        /// The authority to trust for the upstream, as PEM
        #[arg(long, value_name = "FILE")]
        ca: Option<PathBuf>,
    },
    /// Lists them
    Ls,
    /// Removes a host's route
    Rm { host: String },
}

#[derive(clap::Subcommand)]
pub enum Model {
    /// Reads the key from stdin. The first model set is the default
    Set {
        name: String,
        /// anthropic or openai
        #[arg(long)]
        api: Api,
        /// [default: the provider's own]
        #[arg(long)]
        url: Option<Url>,
        /// [default: the agent's choice]
        #[arg(long, value_name = "ID")]
        model: Option<String>,
        /// Dollars for a million tokens in and out, as in 3,15 [default: the provider's list]
        #[arg(long, value_name = "IN,OUT", value_parser = parse_price)]
        price: Option<Price>,
        /// Make it the default
        #[arg(long)]
        default: bool,
    },
    /// Lists them, without their keys
    Ls,
    /// Removes one, with its key
    Rm { name: String },
}

fn parse_price(text: &str) -> Result<Price, &'static str> {
    let (input, output) =
        text.split_once(',').ok_or("write it as in `3,15`, or `0,0` for a model that costs nothing")?;
    Ok(Price { input: dollars(input)?, output: dollars(output)? })
}

pub async fn route(client: &Client, command: Route, output: Output) -> Result<()> {
    let routes: Vec<upstream::Route> = match command {
        Route::Set { host, url, ca } => {
            let ca = ca.map(crate::read_text).transpose()?;
            client.call_with(Method::PUT, &["routes", &host], &NewRoute { url, ca }).await
        }
        Route::Ls => client.call(Method::GET, &["routes"]).await,
        Route::Rm { host } => client.call(Method::DELETE, &["routes", &host]).await,
    }?;
    output.show(&routes, |routes| {
        let trust = |ca: &Option<String>| if ca.is_some() { "its own" } else { "the system's" }.to_owned();
        table(
            ["HOST", "UPSTREAM", "CA"],
            routes.iter().map(|route| [route.host.clone(), route.url.to_string(), trust(&route.ca)]),
        )
    })
}

pub async fn model(client: &Client, command: Model, output: Output) -> Result<()> {
    let models: Vec<upstream::Model> = match command {
        Model::Set { name, api, url, model, price, default } => {
            let key = terminal::read_secret("API key: ")?;
            client
                .call_with(
                    Method::PUT,
                    &["models", &name],
                    &NewModel { api, url, model, price, key, default },
                )
                .await
        }
        Model::Ls => client.call(Method::GET, &["models"]).await,
        Model::Rm { name } => client.call(Method::DELETE, &["models", &name]).await,
    }?;
    output.show(&models, |models| {
        let row = |upstream::Model { name, api, url, model, default, .. }: &upstream::Model| {
            let name = format!("{name}{}", if *default { " (default)" } else { "" });
            [
                name,
                api.to_string(),
                url.to_string(),
                model.clone().unwrap_or_else(|| "the agent's choice".into()),
            ]
        };
        table(["NAME", "API", "URL", "MODEL"], models.iter().map(row))
    })
}
