//! The HTTP API's client, which every command but `up` and `doctor` works through.

use futures_util::SinkExt;
use reqwest::{Method, RequestBuilder, Response};
use roost_api::http::{FromClient, Owner};
use roost_wire::guest::Command;
use roost_wire::{Context, Error, Kind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::home::Home;

pub type Socket = WebSocketStream<reqwest::Upgraded>;

pub struct Client {
    http: reqwest::Client,
    pub owner: Owner,
}

impl Client {
    pub fn from_env() -> Result<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        Self::new(match (variable("ROOST_URL"), variable("ROOST_TOKEN")) {
            (Some(url), Some(token)) => Owner { url: url.parse().context("ROOST_URL is not a URL")?, token },
            // The home's key is for the home's server alone.
            (Some(_), None) => {
                return Err(Error::invalid("ROOST_URL is set without ROOST_TOKEN")
                    .hint("`roost env` on the server prints both"));
            }
            (None, None) => Home::from_env().owner()?,
            (None, Some(token)) => Owner { token, ..Home::from_env().owner()? },
        })
    }

    pub fn new(owner: Owner) -> Result<Self> {
        let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if owner.url.scheme() == "http" {
            // Reading the system's certificates takes longer than most commands do.
            builder = builder.tls_certs_only([]).no_proxy();
        }
        Ok(Self { http: builder.build()?, owner })
    }

    /// Each part of the path stays one segment, whatever it holds.
    pub fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        if let Some(odd) = path.iter().find(|part| matches!(**part, "" | "." | "..")) {
            return Err(Error::invalid(format_args!("{odd:?} is not a name")));
        }
        let mut url = self.owner.url.clone();
        let not_http = |()| Error::invalid("ROOST_URL must start with http:// or https://");
        url.path_segments_mut().map_err(not_http)?.pop_if_empty().push("v1").extend(path);
        Ok(self.http.request(method, url).bearer_auth(&self.owner.token))
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(|error| {
            let cause = Error::from(error.without_url());
            Error::new(Kind::Disconnected, format_args!("cannot reach roost at {}: {cause}", self.owner.url))
                .hint("start it with `sudo roost up`")
        })?;
        let status = response.status();
        if status.is_success() || status.is_informational() {
            return Ok(response);
        }
        Err(response
            .json()
            .await
            .unwrap_or_else(|_| Error::failed(format_args!("{} answered {status}", self.owner.url))))
    }

    pub async fn call<T: DeserializeOwned>(&self, method: Method, path: &[&str]) -> Result<T> {
        Ok(self.send(self.request(method, path)?).await?.json().await?)
    }

    pub async fn call_with<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T> {
        Ok(self.send(self.request(method, path)?.json(body)).await?.json().await?)
    }

    /// Starts a command, and returns the socket that it speaks through.
    pub async fn start(&self, computer: &str, command: Command) -> Result<Socket> {
        let request = self
            .request(Method::GET, &["computers", computer, "exec"])?
            .header("connection", "upgrade")
            .header("upgrade", "websocket");
        let request =
            request.header("sec-websocket-version", "13").header("sec-websocket-key", generate_key());
        let mut socket =
            Socket::from_raw_socket(self.send(request).await?.upgrade().await?, Role::Client, None).await;
        socket.send(serde_json::to_string(&FromClient::Start(command))?.into()).await?;
        Ok(socket)
    }
}
