//! What tokens cost, by the providers' lists for their standard service.

use roost_api::gateway::Usage;
use roost_api::spending::{Price, Tokens};

/// A part of a model's name, and dollars for a million tokens of input, output and reads from the
/// cache. The first that matches counts.
const LIST: [(&str, [f64; 3]); 31] = [
    ("fable-5-1", [10.0, 50.0, 0.25]),
    ("fable", [10.0, 50.0, 1.0]),
    ("mythos", [10.0, 50.0, 1.0]),
    ("opus-5-5", [4.0, 20.0, 0.2]),
    ("opus-4-1", [15.0, 75.0, 1.5]),
    ("opus-4-2025", [15.0, 75.0, 1.5]),
    ("opus", [5.0, 25.0, 0.5]),
    ("sonnet-5-5", [2.0, 10.0, 0.1]),
    ("sonnet-5", [2.0, 10.0, 0.2]),
    ("sonnet", [3.0, 15.0, 0.3]),
    ("haiku-5", [0.5, 2.5, 0.05]),
    ("haiku", [1.0, 5.0, 0.1]),
    ("o1-pro", [150.0, 600.0, 150.0]),
    ("o3-pro", [20.0, 80.0, 20.0]),
    ("gpt-5-pro", [15.0, 120.0, 15.0]),
    ("gpt-5.2-pro", [21.0, 168.0, 21.0]),
    ("gpt-5.4-pro", [30.0, 180.0, 30.0]),
    ("gpt-5.5-pro", [30.0, 180.0, 30.0]),
    ("-nano", [0.2, 1.25, 0.02]),
    ("-mini", [0.75, 4.5, 0.075]),
    ("gpt-5.6-luna", [0.2, 1.2, 0.02]),
    ("gpt-5.6-terra", [2.0, 12.0, 0.2]),
    ("gpt-5.4", [2.5, 15.0, 0.25]),
    ("gpt-5.3", [1.75, 14.0, 0.175]),
    ("gpt-5.2", [1.75, 14.0, 0.175]),
    ("gpt-5.1", [1.25, 10.0, 0.125]),
    ("gpt-5-", [1.25, 10.0, 0.125]),
    ("gpt-4.1", [2.0, 8.0, 0.5]),
    ("gpt-4o", [2.5, 10.0, 1.25]),
    ("o3", [2.0, 8.0, 0.5]),
    ("embedding", [0.13, 0.0, 0.0]),
];
/// A flagship's, so that a model that is newer than the list still meets the cap.
const UNLISTED: [f64; 3] = [5.0, 30.0, 0.5];

const SEARCH: f64 = 0.01;

/// In dollars. `own` is the price that the operator has set.
pub fn cost(usage: &Usage, own: Option<Price>) -> f64 {
    let listed =
        || LIST.iter().find(|(part, _)| usage.model.contains(part)).map_or(UNLISTED, |(_, price)| *price);
    let [input_price, output_price, read_price] =
        own.map_or_else(listed, |own| [own.input, own.output, own.input / 10.0]);
    let Tokens { input, output, cache_read, cache_write } = usage.tokens;
    // A write to the cache costs a quarter more than input, and twice as much if it lasts an hour.
    let written = cache_write as f64 * 1.25 + usage.long_writes.min(cache_write) as f64 * 0.75;
    ((input as f64 + written) * input_price + output as f64 * output_price + cache_read as f64 * read_price)
        / 1e6
        + usage.searches as f64 * SEARCH
}
