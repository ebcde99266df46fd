//! The actions of `cloud_browser`.

mod files;
mod going;
mod looking;
mod news;
mod pointing;
mod writing;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use roost_tools::{Action, Call, Effect, Output, Plan};
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

pub(crate) use self::news::News;
use crate::Browser;
use crate::judge::{Question, site_name};
use crate::turn::{PATIENCE, Turn};

const MAX_SECONDS: f64 = 300.0;

#[async_trait]
pub trait Leases: Send + Sync {
    /// It is asked when a call is planned, and again when it runs.
    async fn resolve(&self, call: &Call, lease: Option<&str>) -> Result<Arc<dyn Lease>>;
}

/// An address or typed text can carry off what the agent has read. Where neither of these allows it, the user is asked.
pub trait Lease: Send + Sync {
    fn browser(&self) -> &Browser;
    fn is_granted(&self, url: &Url) -> bool;
    /// No agent composed it. This is asked only of an address that is not granted.
    fn is_vouched(&self, url: &Url) -> bool;
}

/// An action's own arguments.
#[async_trait]
trait Step: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// When the user need not be asked.
    const EFFECT: Effect = Effect::Reads;

    async fn question(&self, _: &Turn, _: &dyn Lease) -> Result<Option<Question>> {
        Ok(None)
    }

    async fn run(&self, turn: &Turn, lease: &dyn Lease, approved: Option<&Question>) -> Result<Output>;
}

#[derive(Deserialize, JsonSchema)]
struct Arguments<S> {
    /// Which lease, if you hold several
    lease: Option<String>,
    /// How many seconds to wait for the page [default: 30]
    timeout: Option<f64>,
    #[serde(flatten)]
    step: S,
}

pub fn actions(leases: Arc<dyn Leases>) -> Vec<Action> {
    [going::actions, looking::actions, pointing::actions, writing::actions, files::actions]
        .iter()
        .flat_map(|actions| actions(&leases))
        .collect()
}

fn action<S: Step>(leases: &Arc<dyn Leases>, name: &str, positional: &[&str], about: &str) -> Action {
    let leases = Arc::clone(leases);
    Action::planned(name, about, S::EFFECT, move |call, arguments| {
        plan::<S>(Arc::clone(&leases), call, arguments)
    })
    .positional(positional)
}

async fn plan<S: Step>(leases: Arc<dyn Leases>, call: Call, arguments: Arguments<S>) -> Result<Plan> {
    let Arguments { lease: name, timeout, step } = arguments;
    let patience = match timeout {
        Some(seconds @ 0.0..=MAX_SECONDS) => Duration::from_secs_f64(seconds),
        Some(_) => return Err(Error::invalid(format_args!("--timeout is from 0 to {MAX_SECONDS} seconds"))),
        None => PATIENCE,
    };
    let lease = leases.resolve(&call, name.as_deref()).await?;
    let (browser, own, held) = (lease.browser().clone(), &step, &*lease);
    let question =
        browser.take_turn(patience, |turn| Box::pin(async move { own.question(&turn, held).await })).await?;
    let (approved, judged_in) = (question.clone(), browser.clone());
    let run = async move {
        let lease = leases.resolve(&call, name.as_deref()).await?;
        if !Arc::ptr_eq(&lease.browser().0, &judged_in.0) {
            return Err(Error::conflict("the lease that this was meant for has ended"));
        }
        let work = |turn: Turn| async move {
            let news = News::before(&turn);
            if S::EFFECT == Effect::Changes && turn.check_no_dialog().is_ok() {
                turn.change_tab(turn.current(), |tab| tab.approved = approved.as_ref().map(|it| it.effect));
            }
            let output = step.run(&turn, &*lease, approved.as_ref()).await?;
            news.add_to(&turn, output).await
        };
        judged_in.take_turn(patience, |turn| Box::pin(work(turn))).await
    };
    Ok(match question {
        Some(question) => planned(&browser, question, run),
        None => Plan::new(S::EFFECT, "Use the browser", Value::Null, run),
    })
}

pub(crate) fn planned(
    browser: &Browser,
    question: Question,
    run: impl Future<Output = Result<Output>> + Send + 'static,
) -> Plan {
    let Question { effect, mut title, mut shown, scope } = question;
    let mut secrets = browser.0.secrets.lock();
    secrets.scrub(&mut title);
    secrets.scrub_value(&mut shown);
    Plan { scope: Some(scope), ..Plan::new(effect, title, shown, run) }
}

/// The question, if the agent is to tell something to a site that its task was not granted.
fn telling(lease: &dyn Lease, origin: Option<&Url>, shown: impl FnOnce() -> Value) -> Option<Question> {
    (!origin.is_some_and(|origin| lease.is_granted(origin))).then(|| Question {
        title: format!("Give this to {}, which the task was not granted", site_name(origin)),
        scope: format!("telling {}", site_name(origin)),
        ..Question::new(Effect::Sends, origin, shown())
    })
}
