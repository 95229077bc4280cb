//! Keeps the live value of fields that someone else writes.
//!
//! The field is omitted wherever Helm would not then delete it. Otherwise the live value goes into
//! the manifest, from which a rollback may later restore it.

use std::collections::HashSet;

use super::repairer::SecretState;
use super::{CaMode, Change, Repairer};
use crate::apply::Effect;
use crate::history::contested::{self, ContestedField, Kind};
use crate::manifest::{Action, FieldPath, Object};

impl<'a> Repairer<'_, 'a> {
    /// Keeps the live Secret keys that a rotator wrote, or that the configuration names.
    pub(super) fn yield_secret_keys(&mut self) {
        let mut fields = Vec::new();
        if self.options.mode != CaMode::Keep {
            fields = contested::secret_keys(self.graph);
            // A pair that has been generated or kept is settled already.
            fields.retain(|contested| self.secret_state(contested.field.object).is_none());
        }
        for secret in self.context.input.of_kind("Secret") {
            let kept = contested::kept_fields(self.context, secret);
            fields.retain(|other| !kept.iter().any(|kept| place_of(kept) == place_of(other)));
            fields.extend(kept);
        }
        self.yield_fields(fields);
    }

    /// Keeps the live webhook fields, autoscaled replicas and `keep` fields outside Secrets.
    pub(super) fn yield_other_fields(&mut self) {
        let mut fields = contested::webhook_fields(self.graph);
        let objects = self.context.input.objects();
        for object in objects.filter(|object| object.kind() != "Secret") {
            fields.extend(contested::kept_fields(self.context, object));
        }
        let mut taken: HashSet<_> = fields.iter().map(place_of).collect();
        for replicas in contested::autoscaled_replicas(self.context) {
            if taken.insert(place_of(&replicas)) {
                fields.push(replicas);
            }
        }
        self.yield_fields(fields);
    }

    fn yield_fields(&mut self, fields: Vec<ContestedField<'a>>) {
        for contested in fields {
            let object = contested.field.object;
            if !contested.is_written || !self.may_edit(object) || !contested.is_at_risk() {
                continue;
            }
            self.explain(format_args!(
                "{object} {}: yielded as {:?}",
                contested.field.key(),
                contested.kind
            ));
            if let Kind::SecretKey(_) = contested.kind {
                let namespace = self.context.input.namespace_of(object);
                self.mark_secret(namespace, object.name(), SecretState::Yielded);
            }
            self.yield_field(contested);
        }
    }

    fn yield_field(&mut self, contested: ContestedField<'a>) {
        let (field, path, kind) = (contested.field, contested.path, contested.kind);
        let (object, name) = (field.object, path.last_key().unwrap_or_default().to_owned());
        // Without its rules or selector, a stored revision would make another webhook altogether.
        let may_be_left_out = !matches!(kind, Kind::Atomic | Kind::Defaulted);
        let why = match kind {
            Kind::Kept => "as the configuration asks",
            Kind::Defaulted => {
                "which adds only the server's defaults, so that the apply does not conflict"
            }
            _ => "which is set at run time",
        };
        let change = if may_be_left_out && field.effect(None) == Effect::Untouched {
            let summary = format!("removed {name}, {why}");
            Change::new(object, path, Action::Remove, summary)
        } else if object.kind() == "Secret" && self.context.operation.is_preview {
            return self.notify(format!("the real run will keep live values in {object}"));
        } else {
            if matches!(kind, Kind::SecretKey(_) | Kind::FailurePolicy) {
                self.warn_of_stored_live_value(&field);
            }
            let summary = format!("kept the live {name}, {why}");
            let kept = Change::set(
                object,
                field.path.clone(),
                field.live.value.clone(),
                summary,
            );
            if path == field.path {
                kept
            } else {
                kept.about(path.clone()).and(path, Action::Remove)
            }
        };
        self.add(object, change);
        if let Some(record) = contested.record {
            if may_be_left_out {
                self.hand_over(&field, &record);
            }
            self.record(&field, record);
        }
    }
}

fn place_of(contested: &ContestedField) -> (*const Object, FieldPath) {
    (contested.field.object, contested.field.path.clone())
}
