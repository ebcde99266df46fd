//! Which agents there are, and what each is started with.

use std::collections::BTreeMap;
use std::sync::Arc;

use roost_api::conversation::{ASSISTANT, Agent, Conversation, Harness};
use roost_api::gateway::Api;
use roost_api::node::Request;
use roost_api::upstream::Model;
use roost_wire::guest::{Command, Control};
use roost_wire::{Error, Result};

use super::dialect;
use super::progress::Progress;
use crate::App;
use crate::db::User;

pub const HOME: &str = "/home/user";
pub const ATTACHMENTS: &str = "/home/user/.roost/attachments";
/// The variable with what a harness shows the gateway: the boot token, and then its conversation.
pub const KEY: &str = "ROOST_MODEL_KEY";

/// How many conversations on a computer keep their process while another starts one.
const IDLE_HARNESSES: usize = 3;
const BRIEFING: &str = include_str!("briefing.md");

/// All that a harness's process depends on. When any of it changes, the next turn starts another.
pub struct Setting {
    pub harness: Harness,
    pub conversation: String,
    pub folder: String,
    pub model: Model,
    pub briefing: String,
    pub variables: BTreeMap<String, String>,
}

impl Setting {
    pub fn command(&self) -> Command {
        let own = dialect::of(&self.harness).command(self);
        let script = format!(r#"export {KEY}="${KEY}.$0"; exec "$@""#);
        let start = ["/bin/sh", "-c", &script, &self.conversation].map(str::to_owned);
        Command {
            argv: start.into_iter().chain(own.argv).collect(),
            env: self.variables.clone().into_iter().chain(own.env).collect(),
            cwd: Some(self.folder.clone()),
            token_variable: Some(KEY.into()),
            ..Command::default()
        }
    }

    pub fn fingerprint(&self) -> Result<String> {
        let all = serde_json::to_vec(&(self.command(), &self.model.model))?;
        Ok(format!("{:.16}", roost_wire::sha256(all)))
    }
}

impl App {
    /// Each takes some hundreds of megabytes, and one that was ended resumes from the disk.
    pub(super) async fn retire_idle_harnesses(self: Arc<Self>, computer: String) -> Result<()> {
        // Those further down were ended when they passed this place.
        for id in self.db.idle_conversations_on(&computer).await?.into_iter().skip(IDLE_HARNESSES).take(8) {
            let live = self.conversations.live(&id);
            let Ok(_working) = live.working.try_lock() else { continue };
            let harness = Progress::parse(&self.db.standing(&id).await?.1)?.harness;
            if harness.boot.is_some() {
                let _ = self.control(&harness.address(&computer), Control::Kill).await;
            }
        }
        Ok(())
    }

    async fn harnesses(&self) -> Result<&Vec<Harness>> {
        self.conversations.harnesses.get_or_try_init(|| self.node.call(&Request::Harnesses)).await
    }

    /// Without a name, the first that has a model.
    pub(super) async fn harness(&self, name: Option<&str>) -> Result<Harness> {
        let all = self.agents().await?;
        let default = all.iter().find(|agent| agent.ready && agent.name != ASSISTANT).or(all.first());
        let name = name.or(default.map(|agent| &*agent.name)).unwrap_or_default();
        self.harnesses().await?.iter().find(|harness| harness.name() == name).cloned().ok_or_else(|| {
            let names: Vec<_> = all.iter().map(|agent| &*agent.name).collect();
            Error::invalid(format_args!("this roost has no agent {:?}", dialect::one_line(name)))
                .hint(format_args!("it has: {}", names.join(", ")))
        })
    }

    pub async fn agents(&self) -> Result<Vec<Agent>> {
        let apis: Vec<_> = self.models().await?.into_iter().map(|keyed| keyed.model.api).collect();
        let describe = |harness: &Harness| {
            let api = harness.api().or(apis.first().copied()).unwrap_or(Api::Anthropic);
            Agent {
                name: harness.name().into(),
                title: harness.title().into(),
                api,
                ready: apis.contains(&api),
            }
        };
        let api = apis.first().copied().unwrap_or(Api::Anthropic);
        let assistant =
            Agent { name: ASSISTANT.into(), title: "Assistant".into(), api, ready: !apis.is_empty() };
        Ok(self.harnesses().await?.iter().map(describe).chain([assistant]).collect())
    }

    pub(super) async fn model_of(&self, harness: &Harness) -> Result<Model> {
        let default = self.models().await?.first().map(|keyed| keyed.model.api);
        self.model_for(harness.api().or(default).unwrap_or(Api::Anthropic)).await
    }

    pub(super) async fn setting(&self, user: &User, conversation: &Conversation) -> Result<Setting> {
        let harness = self.harness(Some(&conversation.agent)).await?;
        let mut variables = self.setup_of(user, conversation).await?.variables;
        variables.extend(super::workspace::authored_by(&self.db.author(user).await?));
        Ok(Setting {
            model: self.model_of(&harness).await?,
            harness,
            conversation: conversation.id.clone(),
            folder: conversation.folder.clone(),
            briefing: BRIEFING.trim().to_owned(),
            variables,
        })
    }
}
