//! What becomes of a computer that nobody uses.

use std::time::Duration;

use roost_api::computer::OnIdle;
use roost_wire::Result;
use tokio::sync::watch;
use tokio::time::Instant;

use super::driver::Driver;
use super::state::Event;
use super::{GRACE, Usage};

impl Driver {
    pub async fn on_idle(&mut self) -> Result<()> {
        // A sleep that is refused is tried again after another idle time.
        self.usage.send_modify(|usage| usage.last_ended = Instant::now());
        match self.record.spec.on_idle {
            OnIdle::Sleep => self.sleep(GRACE).await,
            OnIdle::Stop => self.drive(Event::Stop).await,
            OnIdle::Delete => self.delete_idle().await,
        }
    }

    /// One whose work cannot be saved sleeps instead, and is tried again when it is next idle.
    async fn delete_idle(&mut self) -> Result<()> {
        let last_began = self.usage.borrow().last_began;
        let saved = if let Some(machine) = &self.machine { machine.save_checkout().await } else { Ok(()) };
        if self.usage.borrow().last_began != last_began {
            return Ok(());
        }
        if let Err(error) = saved {
            let slept = self.sleep(GRACE).await;
            self.record.note =
                Some(format!("it was not deleted, since its work in /memory is not saved: {error}"));
            self.publish();
            return slept;
        }
        self.drive(Event::Remove).await.inspect(|()| self.node.forget(&self.record.id, true))
    }
}

/// Returns once it has gone unused for so long. Zero is never.
pub async fn idle(usage: &watch::Sender<Usage>, seconds: u64) {
    let mut changes = usage.subscribe();
    loop {
        let Usage { users, last_ended, .. } = *changes.borrow_and_update();
        let deadline =
            last_ended.checked_add(Duration::from_secs(seconds)).filter(|_| users == 0 && seconds > 0);
        tokio::select! {
            () = tokio::time::sleep_until(deadline.unwrap_or(last_ended)), if deadline.is_some() => return,
            _ = changes.changed() => {}
        }
    }
}
