//! What Helm will compare the next manifest with.

use anyhow::Result;

use super::{Record, SecretLookups};
use crate::manifest::{Inventory, Object};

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
    pub record: Option<Record>,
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
            record: Some(record),
            ..release
        }))
    }

    /// The last manifest, then each failed one since.
    pub fn manifests(&self) -> impl Iterator<Item = &Inventory> {
        std::iter::once(&self.objects).chain(&self.attempts)
    }

    /// What the stored chart looks up. A record holds no subcharts.
    pub fn secret_lookups(&self) -> SecretLookups {
        self.record
            .as_ref()
            .map(Record::secret_lookups)
            .unwrap_or_default()
    }
}
