//! Metrics, logs and traces. They hold ids, counts and times, and never what a user or a model wrote.

mod export;
pub mod logs;
mod metrics;
pub mod overview;
mod rate;
mod traces;

pub use self::metrics::{Metrics, Reading};
pub use self::rate::{Rate, Rates};
pub use self::traces::{Span, Traces};
