//! Who may have a browser when, and what the API says about leases. No I/O.

mod listed;
mod queue;

pub use self::listed::{
    FromViewer, ListedLease, ListedProfile, NewLease, NewNote, Outcome, Phase, SavedSite, SiteNote,
    SiteOutcome, Spares, ToViewer,
};
pub use self::queue::{Queue, Wish};
