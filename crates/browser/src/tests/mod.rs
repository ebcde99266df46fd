//! Against the host's Chromium. Every name leads to a server of the test's own, on loopback.

mod acting;
mod judging;
mod keeping;
mod reading;
mod rig;
mod secrets;
mod units;
