//! Asks the model what a command will leave behind.

use std::sync::Arc;

use caulk::apply::{Effect, Field, FieldState, apply, effect};
use caulk::cluster::Snapshot;
use caulk::context::{Context, Mode};
use caulk::helm::{Operation, Record, Release};
use caulk::history::accounts::{DEPRECATED, NAME, account_after};
use caulk::manifest::{Inventory, Manifest, Object, Schemas};
use jiff::Timestamp;
use serde_json::Value;

use crate::model::kinds::Kind;
use crate::model::table::{self, Fields};

pub struct Forecast {
    pub value: Option<Value>,
    pub is_conflict: bool,
}

/// What `output` does to fields that are in `states`, one for each of [`Kind::keys`].
pub fn of_states(kind: Kind, states: &[FieldState], output: &Fields) -> Forecast {
    match *states {
        [name, deprecated] => {
            let after = account_after(name, deprecated, output.get(NAME), output.get(DEPRECATED));
            let value = match after {
                None => name.live.cloned(),
                Some("") => None,
                Some(account) => Some(account.into()),
            };
            Forecast {
                value,
                is_conflict: after.is_none(),
            }
        }
        _ => {
            let output = output.get(kind.keys()[0]);
            Forecast {
                value: states[0].value_after(output).cloned(),
                is_conflict: effect(states[0], output) == Effect::Conflict,
            }
        }
    }
}

/// What caulk knows of a real release, just before Helm applies a manifest.
pub struct Knowledge {
    input: Inventory,
    cluster: Snapshot,
    operation: Operation,
    /// A rollback starts from the latest revision, even one that failed.
    rollback_base: Option<Inventory>,
}

impl Knowledge {
    pub fn new(
        namespace: &str,
        operation: Operation,
        manifest: &str,
        live: Vec<Value>,
        records: &[Object],
    ) -> Self {
        let manifest = Manifest::parse("output", manifest.into(), Schemas::Parse).unwrap();
        let records: Vec<_> = records.iter().collect();
        let release = Release::current(&records).unwrap().expect("a release");
        let name = operation.release.as_deref().expect("a release name");
        let live = live.into_iter().map(Object::live).map(Arc::new).collect();
        Self {
            input: Inventory::new(manifest.objects, Some(namespace)),
            cluster: Snapshot::of_objects(live).with_release(namespace, name, release, None),
            operation,
            rollback_base: None,
        }
    }

    pub fn expect_rollback(&mut self, records: &[Object]) {
        let latest = records
            .iter()
            .max_by_key(|record| Record::revision_of(record));
        let record = Record::decode(latest.expect("a record")).unwrap();
        self.rollback_base = Some(record.objects().unwrap());
    }

    /// The result for the manifest's object number `index`, as the tables write it.
    pub fn result(&self, index: usize, kind: Kind, output: &Fields) -> String {
        let object = self.input.objects().nth(index).expect("an object");
        let mut states = Vec::new();
        for key in kind.keys() {
            states.push(Field::of(self.context(), object, kind.parent().key(key)).state());
        }
        let forecast = of_states(kind, &states, output);
        // The model of the whole object must say the same as that of the one field.
        let after = apply(self.context(), object);
        assert_eq!(after.is_refused, forecast.is_conflict, "{object}");
        if !after.is_refused {
            let value = kind.parent().key(kind.keys()[0]).get(&after.value);
            let is_set = |value: &&Value| !value.is_null() && *value != "";
            assert_eq!(
                value.filter(is_set),
                forecast.value.as_ref().filter(is_set),
                "{object}"
            );
        }
        table::result(forecast.value.as_ref(), forecast.is_conflict)
    }

    fn context(&self) -> Context<'_> {
        Context {
            mode: Mode::Manifests,
            input: &self.input,
            unreadable: &[],
            previous: self.rollback_base.as_ref(),
            cluster: &self.cluster,
            operation: &self.operation,
            hints: &[],
            kept_fields: &[],
            other_render: None,
            dry_runs: None,
            now: Timestamp::now(),
        }
    }
}
