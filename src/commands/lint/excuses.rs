//! The findings that baselines excuse.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::merge::Identity;
use crate::config::{Baseline, Config};
use crate::rules::Finding;

/// Which baseline applies.
pub enum BaselineChoice {
    /// The one that each input's configuration names, if any.
    Configured,
    Given(PathBuf),
    None,
}

pub struct Excuses<'a> {
    choice: &'a BaselineChoice,
    baselines: HashMap<PathBuf, Baseline>,
    /// One entry excuses a fault wherever else it shows.
    excused: HashSet<Identity>,
}

impl<'a> Excuses<'a> {
    pub fn new(choice: &'a BaselineChoice) -> Result<Self> {
        let mut excuses = Self {
            choice,
            baselines: HashMap::new(),
            excused: HashSet::new(),
        };
        if let BaselineChoice::Given(path) = choice {
            excuses
                .baselines
                .insert(path.clone(), Baseline::load(path)?);
        }
        Ok(excuses)
    }

    /// Uses up an entry for each of `findings` whose fault has not been excused yet.
    pub fn consider<'f>(
        &mut self,
        config: &Config,
        findings: impl Iterator<Item = (&'f Identity, &'f Finding)>,
    ) -> Result<()> {
        let path: &Path = match (self.choice, &config.baseline) {
            (BaselineChoice::Given(path), _) | (BaselineChoice::Configured, Some(path)) => path,
            _ => return Ok(()),
        };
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

    pub fn contains(&self, identity: &Identity) -> bool {
        self.excused.contains(identity)
    }
}
