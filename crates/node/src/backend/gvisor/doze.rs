//! Quiets a sandbox that nobody uses. `runsc` 20240729 wakes a thousand times a second to tune itself, which
//! takes 3% of a core from the host for each one. So the host may put off an idle one's timers, and run them
//! together. Input still wakes it at once.

use std::fs::{self, File};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::folder::Folder;
use crate::jail::{Cgroup, path_of};
use crate::{HEAD_START, files};

const DOZING: Duration = Duration::from_millis(20);
/// The kernel's own.
const ALERT: Duration = Duration::from_micros(50);
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// The most hundredths of a second that an idle sandbox takes between two looks: alert, and dozing.
const IDLE_TICKS: [u64; 2] = [10, 3];

/// The default one does nothing.
#[derive(Clone, Default)]
pub struct Doze(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The folder in /proc of the sandbox's kernel, which never comes to name another process.
    sentry: Option<File>,
    is_dozing: bool,
    users: usize,
    was_used: bool,
}

/// Keeps the sandbox alert, until a moment after it is dropped.
pub struct Alert(Doze);

impl Doze {
    /// Looks after the sandbox in this folder's jail, until the last clone is dropped.
    pub fn start(folder: Folder) -> Self {
        let doze = Self::default();
        tokio::spawn(watch(Arc::downgrade(&doze.0), folder));
        doze
    }

    pub fn alert(&self) -> Alert {
        let mut state = self.0.lock();
        state.users += 1;
        state.set(false);
        Alert(self.clone())
    }
}

impl Drop for Alert {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        (state.users, state.was_used) = (state.users - 1, true);
    }
}

impl State {
    /// Gives the ticks so far.
    fn find(&mut self, folder: &Folder) -> Option<u64> {
        let is_sentry = |pid: &String| {
            fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.starts_with(b"runsc-sandbox"))
        };
        let pid = Cgroup::processes(folder.path()).into_iter().find(is_sentry)?;
        // An earlier node may have left it dozing.
        (self.sentry, self.is_dozing) = (File::open(format!("/proc/{pid}")).ok(), true);
        self.set(false);
        self.ticks()
    }

    fn set(&mut self, dozes: bool) {
        let Some(sentry) = self.sentry.as_ref().filter(|_| self.is_dozing != dozes) else { return };
        let slack = if dozes { DOZING } else { ALERT }.as_nanos().to_string();
        for thread in files::list(&path_of(sentry).join("task")) {
            // It may have ended.
            let _ = fs::write(format!("/proc/{thread}/timerslack_ns"), &slack);
        }
        self.is_dozing = dozes;
    }

    fn ticks(&self) -> Option<u64> {
        crate::jail::ticks(&path_of(self.sentry.as_ref()?))
    }
}

async fn watch(state: Weak<Mutex<State>>, folder: Folder) -> Option<()> {
    tokio::time::sleep(HEAD_START).await;
    let mut before = state.upgrade()?.lock().find(&folder)?;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let state = state.upgrade()?;
        let mut state = state.lock();
        let (now, was_used) = (state.ticks()?, std::mem::take(&mut state.was_used));
        let is_quiet = now.saturating_sub(before) <= IDLE_TICKS[usize::from(state.is_dozing)];
        let dozes = is_quiet && !was_used && state.users == 0;
        state.set(dozes);
        before = now;
    }
}
