//! One call from start to end. Whatever does more than read is recorded first, and so runs once.
//!
//! ```text
//! plan ─┬─────────────────────────────────────┬─ started ─ done | failed | uncertain
//!       └─ asking ─┬─ approved ─ plan again ──┘
//!                  └─ refused
//! ```

use std::sync::Arc;

use roost_api::network::Intent;
use roost_memory::{Observation, ObservationKind};
use roost_tools::{Call, Effect, Output, Plan};
use roost_wire::{Error, Kind, Result};

use super::consent::{self, Verdict};
use super::running::{Order, Progress, Running};
use crate::App;
use crate::assistant::Agent;
use crate::conversation::one_line;
use crate::db::tools::{Recorded, Stage};

/// A longer outcome is not kept for a caller that asks again.
const MAX_KEPT: usize = 1 << 20;

struct Planned {
    plan: Plan,
    intent: Intent,
    agent: Option<Agent>,
}

/// Takes up what the last run of the server left.
pub async fn start(app: &Arc<App>) -> Result<()> {
    for mut cut in app.db.tool_calls_at(Stage::Started).await? {
        let error = doubt(app, &cut, "roost was stopped").await;
        end(app, &mut cut, Stage::Uncertain, &Err(error)).await?;
    }
    for stage in [Stage::Asking, Stage::Approved] {
        for waiting in app.db.tool_calls_at(stage).await? {
            if let Err(error) = app.begin_call(serde_json::from_str(&waiting.detail)?) {
                tracing::warn!("cannot take up \"{}\": {error}", waiting.title);
            }
        }
    }
    Ok(())
}

pub async fn run(app: &Arc<App>, running: &Running) -> Result<Output> {
    let order = &running.order;
    let key = order.source.key(&order.id);
    let outcome = async {
        let Some(mut record) = app.db.tool_call(&key).await? else { return first(app, running, key).await };
        match record.stage {
            Stage::Asking | Stage::Approved | Stage::Refused => after_asking(app, running, &mut record).await,
            _ => recorded_outcome(app, &record).await,
        }
    };
    let outcome = outcome.await;
    if let Ok(output @ Output { vouches: true, .. }) = &outcome {
        app.vouch_for_value(&order.source.user(), &output.value);
    }
    outcome
}

/// Of a call that is not in progress.
pub async fn recorded_outcome(app: &Arc<App>, record: &Recorded) -> Result<Output> {
    match record.stage {
        Stage::Done | Stage::Failed | Stage::Uncertain => serde_json::from_str(&record.detail)?,
        Stage::Started => Err(doubt(app, record, "its end could not be stored").await),
        Stage::Refused => Err(consent::refusal(record)),
        Stage::Asking | Stage::Approved => {
            Err(Error::failed("it was not taken up again, so nothing was done").hint("run the command again"))
        }
    }
}

async fn plan(app: &Arc<App>, Order { source, id, command, arguments, .. }: &Order) -> Result<Planned> {
    let user = source.user();
    let (registry, caller, zone) =
        tokio::try_join!(app.registry(&user), app.tool_caller(source), app.zone(&user))?;
    let found = registry.command(command)?;
    found.check(&caller.rights)?;
    if source.is_limited && crate::people::REFERRAL_TOOLS.contains(&&*found.path()) {
        return Err(crate::access::scopes::not_full());
    }
    let agent = caller.agent.as_ref().map(|agent| agent.id.clone());
    let call =
        Call { id: id.clone(), role: caller.rights.role, agent, computer: source.computer.clone(), zone };
    let plan = found.action.plan(call, arguments.clone()).await?;
    Ok(Planned { intent: consent::intent(found.path(), &plan)?, plan, agent: caller.agent })
}

async fn first(app: &Arc<App>, running: &Running, call: String) -> Result<Output> {
    let order = &running.order;
    let Planned { plan, intent, agent } = plan(app, order).await?;
    if intent.effect == Effect::Reads {
        return perform(app, order, plan).await;
    }
    if intent.effect == Effect::Changes && order.source.computer.is_some() {
        app.distrust_sites_in(&order.source.user(), &order.arguments);
    }
    let mut record = Recorded {
        call,
        user: order.source.user(),
        agent: agent.as_ref().map(|agent| agent.id.clone()),
        at: roost_api::now(),
        stage: Stage::Started,
        title: intent.title.clone(),
        effect: intent.effect,
        digest: consent::digest(&intent),
        request: None,
        detail: String::new(),
    };
    let deciding = app.tools.deciding.lock().await;
    let Verdict::Ask { computer, warning } =
        consent::judge(app, &order.source, &intent, agent.as_ref(), &record).await?
    else {
        app.db.set_tool_call(&record).await?;
        drop(deciding);
        return finish(app, order, &mut record, plan).await;
    };
    let request = roost_wire::random_hex::<6>();
    (record.stage, record.request) = (Stage::Asking, Some(request.clone()));
    record.detail = serde_json::to_string(order)?;
    app.db.set_tool_call(&record).await?;
    drop(deciding);
    if let Err(error) = app.raise_intent(computer, request, Intent { warning, ..intent }).await {
        return end(app, &mut record, Stage::Failed, &Err(error.clone())).await.and(Err(error));
    }
    drop(plan);
    after_asking(app, running, &mut record).await
}

async fn after_asking(app: &Arc<App>, running: &Running, record: &mut Recorded) -> Result<Output> {
    running.progress.send_replace(Progress::Asking(record.title.clone()));
    let answer = consent::answer(app, &running.order.source, record).await;
    running.progress.send_replace(Progress::Working);
    app.egress_changed();
    let again = async {
        answer?;
        // What it refers to may have changed meanwhile, and so may the caller's rights.
        let Planned { plan, intent, .. } = plan(app, &running.order).await?;
        if intent.effect.needs_consent() && consent::digest(&intent) != record.digest {
            return Err(Error::conflict("it is no longer what the user approved, so nothing was done")
                .hint("run the command again, and they are asked about it as it is now"));
        }
        Ok(plan)
    };
    match again.await {
        Ok(plan) => {
            (record.stage, record.at, record.detail) = (Stage::Started, roost_api::now(), String::new());
            app.db.set_tool_call(record).await?;
            finish(app, &running.order, record, plan).await
        }
        Err(error) => end(app, record, Stage::Failed, &Err(error.clone())).await.and(Err(error)),
    }
}

async fn finish(app: &Arc<App>, order: &Order, record: &mut Recorded, plan: Plan) -> Result<Output> {
    let (stage, outcome) = match perform(app, order, plan).await {
        Ok(output) => (Stage::Done, Ok(output)),
        Err(cut) if cut.kind == Kind::Disconnected => {
            (Stage::Uncertain, Err(doubt(app, record, &cut.message).await))
        }
        Err(error) => (Stage::Failed, Err(error)),
    };
    // It has happened all the same, and its caller must not be led to try again.
    if let Err(error) = end(app, record, stage, &outcome).await {
        tracing::warn!("cannot store the end of \"{}\": {error}", record.title);
    }
    outcome
}

async fn perform(app: &Arc<App>, order: &Order, plan: Plan) -> Result<Output> {
    let outcome = plan.run.await;
    if order.source.computer.is_some() {
        observe(app, order, &outcome);
    }
    outcome
}

/// Without the output, which for a search of observations would be more of them.
fn observe(app: &Arc<App>, order: &Order, outcome: &Result<Output>) {
    let ending = outcome.as_ref().map_or_else(|error| one_line(&error.message), |_| "done".into());
    let observation = Observation {
        kind: ObservationKind::Tool,
        thread: order.source.name().to_owned(),
        topic: order.command.clone(),
        who: "agent".into(),
        text: format!("{} {}\n{ending}", order.command, consent::without_files(&order.arguments)),
    };
    app.observe(&order.source.user(), observation);
}

async fn end(app: &App, record: &mut Recorded, stage: Stage, outcome: &Result<Output>) -> Result<()> {
    (record.stage, record.detail) = (stage, serde_json::to_string(outcome)?);
    if record.detail.len() > MAX_KEPT {
        let short = outcome.as_ref().map(|_| Output::text("It was done. Its output was too long to keep."));
        record.detail = serde_json::to_string(&short)?;
    }
    app.db.set_tool_call(record).await
}

/// Tells the user of a call that was cut short, and returns what to tell its caller.
async fn doubt(app: &Arc<App>, record: &Recorded, cause: &str) -> Error {
    let text = format!("It is uncertain whether this happened: {}. It was cut short: {cause}", record.title);
    if record.effect.needs_consent()
        && let Err(error) = app.show_user(&record.user, &text).await
    {
        tracing::warn!("{text}, and the user cannot be told: {error}");
    }
    Error::failed(text).hint("find out before you try again, and tell the user")
}

impl App {
    /// One line for each thing that the agent did outside, or may have, from that second on.
    pub async fn effects_since(&self, agent: &str, since: u64) -> Result<Vec<String>> {
        let line = |Recorded { stage, title, .. }| match stage {
            Stage::Done => Some(format!("done: {title}")),
            Stage::Approved | Stage::Started | Stage::Uncertain => {
                Some(format!("may have happened: {title}"))
            }
            Stage::Asking => Some(format!("waits for the user: {title}")),
            Stage::Refused | Stage::Failed => None,
        };
        Ok(self.db.tool_calls_by(agent, since).await?.into_iter().filter_map(line).collect())
    }
}
