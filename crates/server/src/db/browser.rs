//! Leased browsers.
