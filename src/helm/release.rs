//! What Helm will compare the next manifest with.

use std::sync::OnceLock;

use anyhow::Result;

use super::{Record, SecretLookups};
use crate::manifest::{Inventory, Object};
use crate::pki::{decode_base64, pem};

#[derive(Default)]
pub struct Release {
    /// The revision that the next upgrade starts from: the deployed one, else the latest.
    pub revision: u64,
    /// Its manifest and hooks.
    pub objects: Inventory,
    /// The manifests and hooks of the revisions since then, which failed.
    pub attempts: Vec<Inventory>,
    /// The latest revision did not succeed.
    pub has_failed: bool,
    pub server_side: bool,
    pub chart: StoredChart,
}

/// The chart that a revision was rendered from. A record holds none of its subcharts.
#[derive(Default)]
pub struct StoredChart {
    record: Option<Record>,
    text: OnceLock<String>,
}

impl StoredChart {
    fn of_record(record: Record) -> Self {
        Self {
            record: Some(record),
            text: OnceLock::new(),
        }
    }

    /// A chart of which only the text of its templates and values is known.
    pub fn of_text(text: String) -> Self {
        Self {
            record: None,
            text: text.into(),
        }
    }

    fn text(&self) -> &str {
        self.text.get_or_init(|| {
            self.record
                .as_ref()
                .map(Record::chart_text)
                .unwrap_or_default()
        })
    }

    fn has_subcharts(&self) -> bool {
        let Some(Ok(manifest)) = self.record.as_ref().map(Record::manifest) else {
            return false;
        };
        super::source_files(&manifest)
            .into_iter()
            .flatten()
            .any(|source| source.contains("/charts/"))
    }
}

impl Release {
    /// `None` when the next operation is an install.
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
            ..Self::default()
        };
        for failed in &history[base + 1..] {
            let attempt = Record::decode(failed)?;
            // The apply method is inherited from the latest revision, even a failed one.
            release.server_side = attempt.is_server_side();
            release.attempts.push(attempt.objects()?);
        }
        Ok(Some(Self {
            chart: StoredChart::of_record(record),
            ..release
        }))
    }

    /// The last manifest, then each failed one since.
    pub fn manifests(&self) -> impl Iterator<Item = &Inventory> {
        std::iter::once(&self.objects).chain(&self.attempts)
    }

    pub fn secret_lookups(&self) -> SecretLookups {
        self.chart
            .record
            .as_ref()
            .map(Record::secret_lookups)
            .unwrap_or_default()
    }

    /// Whether the stored chart spells out `value`, or the PEM that it encodes. `None` when part of
    /// the chart is out of sight.
    pub fn chart_holds(&self, value: &str) -> Option<bool> {
        let text = self.chart.text();
        let decoded = decode_base64(value.as_bytes()).unwrap_or_default();
        if text.contains(value) || pem::is_quoted_in(&String::from_utf8_lossy(&decoded), text) {
            Some(true)
        } else if text.is_empty() || self.chart.has_subcharts() {
            None
        } else {
            Some(false)
        }
    }
}
