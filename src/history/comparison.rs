//! Compares a field's four values: rendered, stored, previously rendered and live.
//!
//! The previously rendered value is the stored one, unless caulk edited it.

use serde_json::Value;

use super::edits::{FieldRecord, OldCa, Recorded, digest};
use crate::apply::Field;
use crate::cluster::Seen;

use crate::trust::Site;

/// What the chart has done to a field since the last upgrade.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChartChange {
    Unchanged,
    Changed,
    Unknown,
}

/// Who has changed a field since the last upgrade: the chart, someone else or caulk.
#[derive(Debug, Clone)]
pub struct Comparison {
    pub chart: ChartChange,
    /// Someone else wrote the live value, even if caulk has since stored it in the release.
    pub is_written: bool,
    /// The live value is one that caulk has put in place of the chart's.
    pub is_edited: bool,
    /// The CAs that caulk has been keeping in the live value.
    pub old: Vec<OldCa>,
}

impl Comparison {
    /// Compares `field` with `rendered`, which is its own value unless a new field inherits from
    /// it.
    pub fn of(field: &Field, rendered: Option<&Value>) -> Self {
        Self::with_stored(field, rendered, field.stored())
    }

    /// As [`Self::of`], for a field that manifests may spell in another way than the cluster does.
    pub fn with_stored(field: &Field, rendered: Option<&Value>, stored: Seen<&Value>) -> Self {
        let live = field.live_value();
        let is_as_stored = live == stored.found();
        if live.is_some() && !is_as_stored && field.live.is_helms_alone() {
            // A failed upgrade or a hook put it there, together with its own annotation.
            return match field.record_on(field.live_object()) {
                Recorded::Field(record) => Self::by_record(record, rendered),
                Recorded::Nothing => Self::new(ChartChange::from_equality(rendered == live), false),
                Recorded::Unreadable => Self::new(ChartChange::Unknown, true),
            };
        }
        let is_overwritten = live.is_some() && !is_as_stored;
        let annotated = if stored.is_known() {
            field.last_object()
        } else {
            field.live_object()
        };
        match field.record_on(annotated) {
            // Only caulk leaves a value without an owner, and it only adds CAs.
            Recorded::Field(record) if is_overwritten && field.live.managers.is_empty() => Self {
                is_written: true,
                ..Self::by_record(record, rendered)
            },
            Recorded::Field(record) if is_overwritten => {
                Self::new(Self::by_record(record, rendered).chart, true)
            }
            Recorded::Field(record) => Self::by_record(record, rendered),
            // Calling it written keeps the live value, which is the safe side.
            Recorded::Unreadable => Self::new(ChartChange::Unknown, live.is_some()),
            Recorded::Nothing if !stored.is_known() || annotated.is_none() => {
                Self::new(ChartChange::Unknown, is_overwritten)
            }
            Recorded::Nothing if rendered == stored.found() => {
                Self::new(ChartChange::Unchanged, is_overwritten)
            }
            Recorded::Nothing if may_be_unrecorded_edit(field, stored.found()) => {
                Self::by_stored_chart(field, rendered, stored.found())
            }
            Recorded::Nothing => Self::new(ChartChange::Changed, is_overwritten),
        }
    }

    /// A comparison for a field that caulk has not edited.
    pub(super) fn new(chart: ChartChange, is_written: bool) -> Self {
        Self {
            chart,
            is_written,
            is_edited: false,
            old: Vec::new(),
        }
    }

    fn by_record(record: FieldRecord, rendered: Option<&Value>) -> Self {
        Self {
            chart: ChartChange::from_equality(record.previously_rendered == digest(rendered)),
            is_written: record.is_live_value,
            is_edited: true,
            old: record.old,
        }
    }

    /// Without an annotation, tells what was previously rendered from the chart in Helm's record.
    fn by_stored_chart(field: &Field, rendered: Option<&Value>, stored: Option<&Value>) -> Self {
        let chart = field
            .is_in_stored_chart(rendered)
            .map_or(ChartChange::Unknown, ChartChange::from_equality);
        let is_charts_own =
            chart != ChartChange::Unchanged && field.is_in_stored_chart(stored) == Some(true);
        Self::new(chart, !is_charts_own)
    }

    /// What the next upgrade must know, once caulk has put something else in place of `rendered`.
    pub fn record(rendered: Option<&Value>, is_live_value: bool) -> FieldRecord {
        FieldRecord {
            previously_rendered: digest(rendered),
            is_live_value,
            old: Vec::new(),
        }
    }
}

impl ChartChange {
    fn from_equality(is_equal: bool) -> Self {
        if is_equal {
            Self::Unchanged
        } else {
            Self::Changed
        }
    }
}

/// Whether the last manifest looks as `caulk disown` and caulk 0.1 leave it, which is without an
/// annotation: it lacks someone else's field, or holds their live value.
fn may_be_unrecorded_edit(field: &Field, stored: Option<&Value>) -> bool {
    let is_theirs_alone = field.live.other_owner().is_some()
        && !field.live.managers.iter().any(|owner| owner.is_helm);
    let is_ever_edited = Site::can_be_in(field.object) || field.object.kind() == "Secret";
    is_ever_edited && is_theirs_alone && (stored.is_none() || stored == field.live_value())
}
