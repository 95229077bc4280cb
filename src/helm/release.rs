//! What Helm will compare the next manifest with.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::{DISOWNED_AT, Record, SecretLookups};
use crate::manifest::{Inventory, Object};
use crate::pki::{decode_base64, pem};

/// A release's records, as far as they bear on its next upgrade.
#[derive(Clone, Default)]
pub struct Release {
    /// The revision that the next upgrade starts from: the deployed one, else the latest.
    pub revision: u64,
    /// Its manifest and hooks.
    pub objects: Inventory,
    /// The manifests and hooks of the revisions since then, which failed.
    pub attempts: Vec<Inventory>,
    /// The revisions before it that failed.
    pub earlier_failures: Vec<u64>,
    /// The latest revision did not succeed.
    pub has_failed: bool,
    pub server_side: bool,
    /// When `caulk disown` rewrote that revision.
    pub disowned_at: Option<Timestamp>,
    pub chart: Arc<StoredChart>,
}

/// The chart that a revision was rendered from. A record holds none of its subcharts.
#[derive(Default)]
pub struct StoredChart {
    record: Option<Record>,
    text: OnceLock<String>,
    has_subcharts: OnceLock<bool>,
    lookups: OnceLock<SecretLookups>,
    values: OnceLock<Value>,
}

impl StoredChart {
    /// A chart of which only the text of its templates and values is known.
    pub fn of_text(text: String) -> Arc<Self> {
        Arc::new(Self {
            text: text.into(),
            ..Self::default()
        })
    }

    /// What `read` finds in the record, which is read only once.
    fn cached<'a, T: Default>(&self, cell: &'a OnceLock<T>, read: fn(&Record) -> T) -> &'a T {
        cell.get_or_init(|| self.record.as_ref().map(read).unwrap_or_default())
    }
}

impl Release {
    /// Reads the `stored` records of a release. `None` when the next operation is an install.
    pub fn current(stored: &[&Object]) -> Result<Option<Self>> {
        let mut history = stored.to_vec();
        history.sort_by_key(|stored| Record::revision_of(stored));
        let Some(&latest) = history
            .last()
            .filter(|latest| Record::status_of(latest) != "uninstalled")
        else {
            return Ok(None);
        };
        let deployed = history
            .iter()
            .rposition(|stored| Record::status_of(stored) == "deployed");
        let base = deployed.unwrap_or(history.len() - 1);
        let record = Record::decode(history[base])?;
        let mut release = Self {
            revision: Record::revision_of(history[base]),
            objects: record.objects()?,
            has_failed: Record::status_of(latest) != "deployed",
            server_side: record.is_server_side(),
            disowned_at: history[base]
                .annotation(DISOWNED_AT)
                .and_then(|it| it.parse().ok()),
            ..Self::default()
        };
        let failed = history[..base]
            .iter()
            .filter(|it| Record::status_of(it) == "failed");
        release.earlier_failures = failed.map(|it| Record::revision_of(it)).collect();
        for failed in &history[base + 1..] {
            let attempt = Record::decode(failed)?;
            // The apply method is inherited from the latest revision, even a failed one.
            release.server_side = attempt.is_server_side();
            release.attempts.push(attempt.objects()?);
        }
        release.chart = Arc::new(StoredChart {
            record: Some(record),
            ..StoredChart::default()
        });
        Ok(Some(release))
    }

    /// The last manifest, then each failed one since.
    pub fn manifests(&self) -> impl Iterator<Item = &Inventory> {
        std::iter::once(&self.objects).chain(&self.attempts)
    }

    /// The values that the user gave for the last manifest.
    pub fn values(&self) -> &Value {
        self.chart.cached(&self.chart.values, Record::values)
    }

    /// The Secrets that the stored templates may read with `lookup`.
    pub fn secret_lookups(&self) -> &SecretLookups {
        self.chart
            .cached(&self.chart.lookups, Record::secret_lookups)
    }

    /// Whether the stored chart spells out `value`, or the PEM that it encodes. `None` when the
    /// record lacks a part of the chart.
    pub fn chart_holds(&self, value: &str) -> Option<bool> {
        let chart = &self.chart;
        let text = chart.cached(&chart.text, Record::chart_text);
        let decoded = decode_base64(value.as_bytes()).unwrap_or_default();
        if text.contains(value) || pem::is_quoted_in(&String::from_utf8_lossy(&decoded), text) {
            Some(true)
        } else if text.is_empty() || *chart.cached(&chart.has_subcharts, Record::has_subcharts) {
            None
        } else {
            Some(false)
        }
    }
}
