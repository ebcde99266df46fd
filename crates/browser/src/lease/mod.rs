//! Who may have a browser when, and what the API says about leases.

mod listed;
mod queue;
mod sites;

pub use self::listed::{
    FromViewer, ListedLease, ListedProfile, NewLease, NewNote, Outcome, Phase, SavedSite, SiteNote,
    SiteOutcome, Spares, ToViewer,
};
pub use self::queue::{Queue, Wish};
