//! The findings that baselines excuse.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::merge::Identity;
use crate::config::Baseline;
use crate::rules::Finding;

/// The baselines of one run, and the faults that they have excused so far.
#[derive(Default)]
pub struct Excuses {
    baselines: HashMap<PathBuf, Baseline>,
    /// One entry excuses a fault wherever else it shows.
    pub excused: HashSet<Identity>,
}

impl Excuses {
    /// Uses up an entry of the baseline at `path` for each finding that is not excused yet.
    pub fn consider<'f>(
        &mut self,
        path: &Path,
        findings: impl IntoIterator<Item = (&'f Identity, &'f Finding)>,
    ) -> Result<()> {
        let baseline = match self.baselines.entry(path.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => slot.insert(Baseline::load(path)?),
        };
        for (identity, finding) in findings {
            if !self.excused.contains(identity) && baseline.excuses(finding) {
                self.excused.insert(identity.clone());
            }
        }
        Ok(())
    }
}
