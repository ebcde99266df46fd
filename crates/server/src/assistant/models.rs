//! The server's own use of the default model, which is charged to the user's assistant.

use std::sync::Arc;

use futures_util::future::OptionFuture;
use futures_util::stream::{BoxStream, StreamExt};
use parking_lot::Mutex;
use roost_model::{End, Endpoint, Event, Message, Prompt};
use roost_wire::{Error, Result};

use super::in_background;
use crate::App;
use crate::db::User;
use crate::operate::ModelWatch;
use crate::settings::KeyedModel;

impl App {
    pub(super) async fn endpoint(&self) -> Result<Endpoint> {
        let KeyedModel { model, key } = self.models().await?.into_iter().next().ok_or_else(|| {
            Error::conflict("no model is set").hint(
                "run `roost model set NAME --api anthropic|openai` and give it the key, \
                 or start roost with ANTHROPIC_API_KEY or OPENAI_API_KEY",
            )
        })?;
        Ok(Endpoint { api: model.api, url: model.url, model: model.model, key })
    }

    /// Fails as a conflict without a model, as forbidden at the daily cap, and as exhausted if the
    /// prompt is too long.
    pub async fn stream_model<'a>(
        self: &'a Arc<Self>,
        user: &User,
        prompt: &'a Prompt,
    ) -> Result<BoxStream<'a, Result<Event>>> {
        self.stream_for(user, None, prompt).await
    }

    /// The whole text of one reply. It fails as `stream_model` does.
    pub async fn ask_model(self: &Arc<Self>, user: &User, system: &str, prompt: &str) -> Result<String> {
        let prompt =
            Prompt { system: system.into(), messages: vec![Message::user(prompt)], ..Prompt::default() };
        text_of(self.stream_model(user, &prompt).await?).await
    }

    pub(super) async fn stream_for<'a>(
        self: &'a Arc<Self>,
        user: &User,
        conversation: Option<&str>,
        prompt: &'a Prompt,
    ) -> Result<BoxStream<'a, Result<Event>>> {
        let endpoint = self.endpoint().await?;
        self.check_assistants_cap(user).await?;
        let payer = (user.clone(), conversation.map(str::to_owned));
        let charge = Arc::new(Mutex::new(None));
        let started = Arc::clone(&charge);
        let watch = Mutex::new(ModelWatch::new(&self.watch, None));
        let bill = move |usage| {
            watch.lock().used(&usage);
            let (app, (user, conversation)) = (Arc::clone(self), payer.clone());
            *started.lock() = Some(in_background("cannot store what the model cost", async move {
                app.charge_assistant(&user, conversation.as_deref(), usage).await
            }));
        };
        // The next request is judged with this one counted.
        let counted = move |event| {
            let charge = charge.lock().take();
            async move {
                OptionFuture::from(charge).await;
                event
            }
        };
        Ok(roost_model::ask(&*self.outside, endpoint, prompt, bill).then(counted).boxed())
    }
}

pub async fn text_of(mut events: BoxStream<'_, Result<Event>>) -> Result<String> {
    while let Some(event) = events.next().await {
        if let Event::Done(reply) = event?
            && reply.end != End::Refused
            && let text = reply.message.text()
            && !text.trim().is_empty()
        {
            return Ok(text);
        }
    }
    Err(Error::failed("the model declined to answer, or said nothing"))
}
