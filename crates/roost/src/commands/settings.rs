//! `roost route` and `roost model`.

use reqwest::Method;
use roost_api::http::{Model, NewModel, NewRoute};
use roost_wire::{Context, Result};

use super::terminal;
use crate::cli;
use crate::client::Client;
use crate::output::{Output, table};

pub async fn route(client: &Client, command: cli::Route, output: Output) -> Result<()> {
    let routes: Vec<roost_api::gateway::Route> = match command {
        cli::Route::Set { host, url, ca } => {
            let ca = ca
                .map(|path| {
                    std::fs::read_to_string(&path).context(format_args!("cannot read {}", path.display()))
                })
                .transpose()?;
            client.call_with(Method::PUT, &["routes", &host], &NewRoute { url, ca }).await
        }
        cli::Route::Ls => client.call(Method::GET, &["routes"]).await,
        cli::Route::Rm { host } => client.call(Method::DELETE, &["routes", &host]).await,
    }?;
    output.show(&routes, |routes| {
        let trust = |ca: &Option<String>| if ca.is_some() { "its own" } else { "the system's" }.to_owned();
        table(
            ["HOST", "UPSTREAM", "CA"],
            routes.iter().map(|route| [route.host.clone(), route.url.to_string(), trust(&route.ca)]),
        )
    })
}

pub async fn model(client: &Client, command: cli::Model, output: Output) -> Result<()> {
    let models: Vec<Model> = match command {
        cli::Model::Set { name, api, url, model, default } => {
            let key = terminal::read_secret("API key: ")?;
            client
                .call_with(Method::PUT, &["models", &name], &NewModel { api, url, model, key, default })
                .await
        }
        cli::Model::Ls => client.call(Method::GET, &["models"]).await,
        cli::Model::Rm { name } => client.call(Method::DELETE, &["models", &name]).await,
    }?;
    output.show(&models, |models| {
        let row = |Model { name, api, url, model, default }: &Model| {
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
