//! Plays a history on plain data. The model gives the values; this file only keeps the books.

use caulk::apply::{FieldState, Method, Owners};
use caulk::cluster::Seen;
use serde_json::Value;

use crate::model::forecast;
use crate::model::kinds::Kind;
use crate::model::table::{self, Case, Command, Fields, Write};

struct Simulation {
    kind: Kind,
    method: Method,
    /// One value, because the server keeps the two account fields equal.
    live: Option<Value>,
    /// For each of [`Kind::keys`].
    owners: Vec<Owners>,
}

/// The results of a case, as the tables write them.
pub fn run(case: &Case, method: Method) -> Vec<String> {
    let mut simulation = Simulation {
        kind: case.kind,
        method,
        live: None,
        owners: vec![Owners::default(); case.kind.keys().len()],
    };
    let nothing = Fields::new();
    let (mut deployed, mut latest) = (&nothing, &nothing);
    let mut results = Vec::new();
    for step in &case.steps {
        let base = match step.command {
            Command::Rollback(_) => latest,
            _ => deployed,
        };
        let mut is_conflict = simulation.deploy(base, &step.output);
        latest = &step.output;
        if step.command == Command::Atomic {
            is_conflict |= simulation.deploy(latest, deployed);
            latest = deployed;
        } else if step.command != Command::Fail && !is_conflict {
            deployed = latest;
        }
        if step.command != Command::Install {
            results.push(table::result(simulation.live.as_ref(), is_conflict));
        }
        for (write, fields) in &step.writes {
            let is_conflict = simulation.write(*write, fields);
            if *write == Write::Apply {
                results.push(table::result(simulation.live.as_ref(), is_conflict));
            }
        }
    }
    results
}

impl Simulation {
    /// Helm applies `output` over the manifest `base`. True for a conflict.
    fn deploy(&mut self, base: &Fields, output: &Fields) -> bool {
        let keys = self.kind.keys();
        let mut states = Vec::new();
        for (&key, &owners) in keys.iter().zip(&self.owners) {
            states.push(FieldState {
                stored: base.get(key).map_or(Seen::Absent, Seen::Found),
                live: self.live.as_ref(),
                owners,
                method: self.method,
            });
        }
        let forecast = forecast::of_states(self.kind, &states, output);
        if forecast.is_conflict {
            return true;
        }
        let has_changed = forecast.value != self.live;
        for (&key, owners) in keys.iter().zip(&mut self.owners) {
            owners.others &= !has_changed;
            // An apply owns what it sends; a patch, what it changes.
            if self.method.is_server_side() {
                owners.helm = output.contains_key(key);
            } else if has_changed {
                owners.helm = forecast.value.is_some();
            }
        }
        self.live = forecast.value;
        false
    }

    /// A controller writes the first key. True for a conflict.
    fn write(&mut self, write: Write, fields: &Fields) -> bool {
        let value = fields.get(self.kind.keys()[0]).cloned();
        let has_changed = value != self.live;
        if write == Write::Apply && has_changed && self.owners[0].helm {
            return true;
        }
        for owners in &mut self.owners {
            owners.helm &= !has_changed;
            owners.others |= has_changed || write != Write::Patch;
        }
        self.live = value;
        false
    }
}
