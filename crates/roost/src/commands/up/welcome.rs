//! What `roost up` says once the server is ready.

use std::io::IsTerminal;
use std::time::Duration;

use reqwest::Method;
use roost_api::access::Device;
use roost_api::upstream::{Model, NewModel};
use roost_wire::Result;
use serde::de::IgnoredAny;

use crate::client::Client;
use crate::commands::access::invitation;
use crate::home::Home;
use crate::output::Output;

/// Waits for as long as `is_alive` allows.
pub async fn when_ready(home: &Home, is_alive: impl Fn() -> Result<()>) -> Result<Client> {
    let mut pause = Duration::from_millis(10);
    loop {
        if let Ok(client) = home.owner().and_then(Client::new)
            && client.call::<IgnoredAny>(Method::GET, &["info"]).await.is_ok()
        {
            return Ok(client);
        }
        is_alive()?;
        tokio::time::sleep(pause).await;
        pause = Duration::from_secs(1).min(pause * 2);
    }
}

/// All of this can be done later, so a failure is only reported.
pub async fn greet(client: &Client, model: Option<NewModel>, say: impl Fn(&str)) {
    say(&format!("ready at {}", client.owner.url));
    for failure in [lead_to_chat(client, model, &say).await, lead_to_phone(client, &say).await] {
        failure.unwrap_or_else(|error| Output { json: false }.fail(&error));
    }
}

async fn lead_to_chat(client: &Client, model: Option<NewModel>, say: impl Fn(&str)) -> Result<()> {
    let models: Vec<Model> = match model {
        Some(new) => client.call_with(Method::PUT, &["models", &new.api.to_string()], &new).await?,
        None => client.call(Method::GET, &["models"]).await?,
    };
    say(match models.is_empty() {
        true => "to chat, first give it a key: roost model set claude --api anthropic",
        false => "try: roost chat \"what is on this computer?\"",
    });
    Ok(())
}

/// A link is as good as the owner's key, and logs are kept, copied and read by others. So one is
/// made only for a terminal, and only until a device is paired.
async fn lead_to_phone(client: &Client, say: impl Fn(&str)) -> Result<()> {
    if std::io::stderr().is_terminal()
        && client.call::<Vec<Device>>(Method::GET, &["devices"]).await?.is_empty()
    {
        eprintln!("{}\n", invitation(&client.call(Method::POST, &["pairings"]).await?, true)?);
    } else {
        say("to pair a phone: roost pair");
    }
    Ok(())
}
