//! The calls in progress. Each runs to its end whether or not its caller stays to hear of it.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use roost_tools::Output;
use roost_wire::{Error, Kind, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;

use super::Source;
use crate::App;

/// For one computer, counting those whose results nobody has collected.
const MAX_CALLS: usize = 64;
/// How long a result waits to be collected.
const KEPT: Duration = Duration::from_secs(3600);
/// For one computer: the bytes in such results.
const MAX_UNCOLLECTED: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub source: Source,
    pub id: String,
    pub command: String,
    pub arguments: Value,
    pub is_async: bool,
    /// Where the caller wants the file that it gives.
    pub output: Option<String>,
}

#[derive(Clone)]
pub enum Progress {
    Working,
    /// It waits for the user's word on this.
    Asking(String),
    Ended(Arc<Result<Output>>),
}

pub struct Running {
    pub order: Order,
    pub since: Instant,
    pub progress: watch::Sender<Progress>,
}

/// By source, the oldest first.
#[derive(Default)]
pub struct Calls(Mutex<HashMap<String, Vec<Arc<Running>>>>);

impl Running {
    pub fn new(order: Order, progress: Progress) -> Arc<Self> {
        Arc::new(Self { order, since: Instant::now(), progress: watch::Sender::new(progress) })
    }

    pub fn outcome(&self) -> Option<Arc<Result<Output>>> {
        if let Progress::Ended(outcome) = &*self.progress.borrow() { Some(Arc::clone(outcome)) } else { None }
    }

    pub async fn ended(&self) {
        let _ = self.progress.subscribe().wait_for(|progress| matches!(progress, Progress::Ended(_))).await;
    }
}

/// Of its files and its text.
fn size(outcome: &Result<Output>) -> usize {
    let Ok(Output { value, files, .. }) = outcome else { return 0 };
    value.as_str().map_or(0, str::len) + files.iter().map(|file| file.bytes.len()).sum::<usize>()
}

fn held(calls: &[Arc<Running>]) -> usize {
    calls.iter().filter_map(|call| call.outcome()).map(|outcome| size(&outcome)).sum()
}

impl Calls {
    pub fn of(&self, source: &Source) -> Vec<Arc<Running>> {
        self.0.lock().get(source.name()).cloned().unwrap_or_default()
    }

    pub fn find(&self, source: &Source, id: &str) -> Option<Arc<Running>> {
        self.0.lock().get(source.name())?.iter().find(|call| call.order.id == id).cloned()
    }

    pub fn remove(&self, call: &Running) {
        let (mut all, name) = (self.0.lock(), call.order.source.name());
        if let Some(calls) = all.get_mut(name) {
            calls.retain(|other| !std::ptr::eq(&**other, call));
            if calls.is_empty() {
                all.remove(name);
            }
        }
    }

    fn add(&self, order: Order) -> Result<Arc<Running>> {
        let mut all = self.0.lock();
        let calls = all.entry(order.source.name().to_owned()).or_default();
        let is_full = |calls: &[Arc<Running>]| calls.len() >= MAX_CALLS || held(calls) > MAX_UNCOLLECTED;
        if is_full(calls) {
            calls.retain(|call| call.order.is_async || call.outcome().is_none());
        }
        if is_full(calls) {
            let cause = format!("a computer may have {MAX_CALLS} calls open, with 256 MiB of results");
            return Err(Error::new(Kind::Exhausted, cause).hint("collect them with `tools async wait`"));
        }
        let call = Running::new(order, Progress::Working);
        calls.push(Arc::clone(&call));
        Ok(call)
    }
}

impl App {
    /// Starts the call, unless one with its id is in progress.
    pub(super) fn begin_call(self: &Arc<Self>, order: Order) -> Result<Arc<Running>> {
        if order.id.is_empty() || order.id.len() > 64 || !order.id.bytes().all(|byte| byte.is_ascii_graphic())
        {
            return Err(Error::invalid("a call's id has 1 to 64 characters, without spaces"));
        }
        if let Some(known) = self.tools.running.find(&order.source, &order.id) {
            return Ok(known);
        }
        let call = self.tools.running.add(order)?;
        let (app, running) = (Arc::clone(self), Arc::clone(&call));
        tokio::spawn(async move {
            // Even after a panic, its caller must hear that it has ended.
            let ran = AssertUnwindSafe(super::call::run(&app, &running)).catch_unwind().await;
            let mut outcome = ran.unwrap_or_else(|_| {
                Err(Error::failed("it met a fault in roost, and may have had its effect"))
            });
            if held(&app.tools.running.of(&running.order.source)) > MAX_UNCOLLECTED
                && size(&outcome) > 1 << 20
            {
                outcome = Ok(Output::text(
                    "It was done. Its output was dropped, since 256 MiB wait to be collected.",
                ));
            }
            running.progress.send_replace(Progress::Ended(Arc::new(outcome)));
            // Its caller has usually collected it by the time that this goes on.
            let uncollected = Arc::downgrade(&running);
            drop(running);
            tokio::time::sleep(Duration::from_secs(1)).await;
            if uncollected.strong_count() > 0 {
                tokio::time::sleep(KEPT).await;
                uncollected.upgrade().inspect(|call| app.tools.running.remove(call));
            }
        });
        Ok(call)
    }

    /// Runs a command to its end, through any wait for approval.
    pub async fn run_tool(
        self: &Arc<Self>,
        source: Source,
        command: String,
        arguments: Value,
    ) -> Result<Output> {
        let id = roost_wire::random_hex::<12>();
        let call =
            self.begin_call(Order { source, id, command, arguments, is_async: false, output: None })?;
        call.ended().await;
        self.tools.running.remove(&call);
        call.outcome().map_or_else(|| Err(Error::failed("the call was lost")), Arc::unwrap_or_clone)
    }
}
