//! What comes of applying a set of objects to a cluster. No I/O happens here.

mod accounts;
mod fields;
mod judgement;
mod outcome;
pub mod restarts;
pub mod rollback;
mod trust;

pub use judgement::Judgement;
pub use outcome::{Forecast, Reason, Verdict};

use crate::cluster::Snapshot;
use crate::input::Inputs;
use crate::trust::Graph;

/// What applying `inputs`, exactly as they are, does to trust and to service accounts.
pub fn of_trust_and_accounts(inputs: &Inputs, snapshot: &Snapshot) -> Forecast {
    of_graph(&Graph::build(inputs.context(snapshot)))
}

fn of_graph(graph: &Graph) -> Forecast {
    let mut forecast = Forecast::default();
    forecast.extend(trust::reasons(graph));
    forecast.extend(fields::reasons(graph));
    forecast.extend(accounts::reasons(graph));
    forecast
}
