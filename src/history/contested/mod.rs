//! Fields other than bundles that both the chart and something in the cluster set.

mod kept;
mod replicas;
mod secret_keys;
mod webhook_fields;

pub use kept::kept_fields;
pub use replicas::autoscaled_replicas;
pub use secret_keys::secret_keys;
pub use webhook_fields::webhook_fields;

use super::edits::FieldRecord;
use crate::apply::{Effect, Field};
use crate::manifest::FieldPath;
use crate::trust::Graph;

/// A field that the chart renders or would delete, and that something in the cluster writes.
pub struct ContestedField<'a> {
    /// The field as the cluster spells it: a Secret's key is under `data`.
    pub field: Field<'a>,
    /// The field as the chart spells it.
    pub path: FieldPath,
    pub kind: Kind<'a>,
    /// False while the cluster has no value to protect.
    pub is_written: bool,
    /// What the next upgrade must know if caulk yields the field.
    pub record: Option<FieldRecord>,
}

/// Which kind of field is contested.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind<'a> {
    SecretKey(&'a str),
    FailurePolicy,
    /// A list or selector, which Helm and the server treat as one value.
    Atomic,
    /// The same, where the live value is only the chart's with the server's defaults.
    Defaulted,
    /// The count that an autoscaler chose, where the chart has none.
    Replicas,
    /// The configuration names it.
    Kept,
}

impl<'a> ContestedField<'a> {
    /// A field that someone has written, and that the chart spells as the cluster does.
    fn written(field: Field<'a>, kind: Kind<'a>, record: Option<FieldRecord>) -> Self {
        Self {
            path: field.path.clone(),
            field,
            kind,
            is_written: true,
            record,
        }
    }

    /// Whether the render, as it stands, replaces the live value or conflicts with it.
    pub fn is_at_risk(&self) -> bool {
        // Whatever is under `stringData` is written over `data`.
        self.path != self.field.path || self.field.effect(self.field.rendered) != Effect::Untouched
    }
}

/// The contested keys of Secrets and fields of webhooks.
pub fn find<'a>(graph: &Graph<'a>) -> Vec<ContestedField<'a>> {
    let mut fields = secret_keys(graph);
    fields.extend(webhook_fields(graph));
    fields
}
