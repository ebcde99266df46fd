//! Which calls wait for the user, and what the user is shown. Only stored answers count here, so
//! nothing that an agent reads or writes can stand in for one.

use roost_api::network::{Answer, Intent};
use roost_tools::{Effect, Plan};
use roost_wire::{Error, Kind, Result, sha256};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Source;
use crate::App;
use crate::assistant::Agent;
use crate::conversation::one_line;
use crate::db::tools::{Recorded, Stage};

const MAX_SHOWN: usize = 1 << 20;
/// For this many seconds, sending or paying the same again is more likely a mistake than a wish.
const RECENT: u64 = 3600;

pub enum Verdict<'a> {
    Go,
    Ask { computer: &'a str, warning: Option<String> },
}

pub fn intent(command: String, plan: &Plan) -> Result<Intent> {
    let shown = if plan.effect.needs_consent() { without_files(&plan.shown) } else { Value::Null };
    if shown.to_string().len() > MAX_SHOWN {
        return Err(Error::invalid("its text is over 1 MiB, which is too long for the user to approve"));
    }
    let (effect, title, scope) = (plan.effect, one_line(&plan.title), plan.scope.clone());
    Ok(Intent { command, effect, title, shown, scope, warning: None })
}

/// A file is shown by its name, size and hash, and by its start if it is text.
pub fn without_files(value: &Value) -> Value {
    let file = || roost_tools::File::deserialize(value).ok();
    match value {
        Value::Object(fields) => match (fields.len() == 2).then(file).flatten() {
            Some(roost_tools::File { name, bytes }) => {
                let begins = str::from_utf8(&bytes).ok().map(|text| format!("{text:.1000}"));
                json!({ "file": name, "bytes": bytes.len(), "sha256": sha256(&bytes), "begins": begins })
            }
            None => fields.iter().map(|(name, value)| (name.clone(), without_files(value))).collect(),
        },
        Value::Array(items) => items.iter().map(without_files).collect(),
        other => other.clone(),
    }
}

pub fn digest(Intent { command, effect, title, shown, scope, .. }: &Intent) -> String {
    sha256(json!([command, effect, title, shown, scope]).to_string())
}

pub async fn judge<'a>(
    app: &App,
    source: &'a Source,
    intent: &Intent,
    agent: Option<&Agent>,
    record: &Recorded,
) -> Result<Verdict<'a>> {
    let Some(computer) = source.computer.as_deref().filter(|_| intent.effect.needs_consent()) else {
        return Ok(Verdict::Go);
    };
    let warning = app.db.tool_calls_like(&record.user, &record.digest).await?.iter().find_map(warning);
    let holder = agent.is_none().then_some(computer);
    let is_allowed = agent.is_some_and(|agent| agent.approves_all)
        || app.db.is_permitted(&record.user, holder, &intent.command, intent.scope.as_deref()).await?;
    Ok(if is_allowed && warning.is_none() { Verdict::Go } else { Verdict::Ask { computer, warning } })
}

/// No permission covers what may be an accidental repeat.
fn warning(earlier: &Recorded) -> Option<String> {
    let age = roost_api::now().saturating_sub(earlier.at);
    let ago = format!(
        "{} ago",
        humantime::format_duration(std::time::Duration::from_secs(age.div_ceil(60).max(1) * 60))
    );
    let is_final = matches!(earlier.effect, Effect::Sends | Effect::Pays);
    match earlier.stage {
        Stage::Uncertain if age < 24 * RECENT => {
            Some(format!("The same was tried {ago}, and may have happened."))
        }
        Stage::Approved | Stage::Started | Stage::Done if is_final && age < RECENT => {
            Some(format!("The same was already done {ago}."))
        }
        Stage::Asking if is_final => Some("The same is already waiting for you.".into()),
        _ => None,
    }
}

/// Returns once the user has approved, or with an error if they have not.
pub async fn answer(app: &App, source: &Source, record: &Recorded) -> Result<()> {
    let mut answered = app.tools.answered.subscribe();
    loop {
        // Looked at first, since an answer is stored before its request goes.
        let open = app.db.requests_of(source.name()).await?;
        let is_open = open.iter().any(|asked| Some(&asked.id) == record.request.as_ref());
        match app.db.tool_call(&record.call).await?.map(|now| now.stage) {
            Some(Stage::Approved) => return Ok(()),
            Some(Stage::Asking) if is_open => answered.changed().await?,
            Some(Stage::Asking) => {
                return Err(Error::failed(
                    "roost was stopped before the user was asked, so nothing was done",
                )
                .hint("run the command again"));
            }
            _ => return Err(refusal(record)),
        }
    }
}

pub fn refusal(record: &Recorded) -> Error {
    Error::new(Kind::Forbidden, format_args!("the user did not approve this: {}", record.title))
        .hint("do not look for another way to do it")
}

impl App {
    /// Stores the user's answer to a call's request, and lets the call go on.
    pub async fn settle_intent(
        &self,
        computer: &str,
        request: &str,
        intent: &Intent,
        answer: Answer,
    ) -> Result<()> {
        if let (Answer::Always, Some(standing)) = (answer, self.db.network_standing(computer).await?) {
            let holder = self.agent_on(computer).await?.is_none().then_some(computer);
            let whole = || vec![(intent.command.as_str(), intent.scope.clone())];
            for (command, scope) in crate::browser::standing_grants(intent).unwrap_or_else(whole) {
                self.db.permit(&standing.user, holder, command, scope.as_deref()).await?;
            }
        }
        self.db.answer_tool_call(request, answer != Answer::No).await?;
        self.tools.answered.send_replace(());
        Ok(())
    }
}
