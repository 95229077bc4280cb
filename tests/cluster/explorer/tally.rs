//! What an exploration has found.

use std::fmt;

use crate::explorer::history::History;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Breach {
    /// Plain Helm ends healthy, and caulk does not.
    Harm,
    /// The same, for as long as a rollout lasts.
    Gap,
    /// An upgrade that changes nothing changes something.
    Churn,
    /// A CA that nothing needs never leaves the bundle.
    CaStays,
    /// `caulk plan` calls an operation safe, and it fails or ends with calls failing.
    FalseSafe,
}

/// The histories in which plain Helm fails or ends with calls failing, and those of them in which
/// caulk does not.
#[derive(Default, Clone, Copy)]
pub struct Cures {
    pub outages: usize,
    pub cured: usize,
}

#[derive(Default)]
pub struct Tally {
    pub histories: usize,
    pub all: Cures,
    /// Every Helm operation after the install went through caulk.
    pub through_caulk: Cures,
    /// Of those, the outages that outlast the next turn of every injector, Job and operator.
    pub lasting: Cures,
    /// Helm ran without caulk on a copy that caulk had stored and warned of, and calls fail.
    pub undone_copies: usize,
    /// Calls fail until an injector, from which `--prepare` once took the bundle, fills it again.
    pub awaited_injectors: usize,
    pub breaches: Vec<(Breach, History)>,
}

impl Cures {
    pub fn count(&mut self, is_cured: bool) {
        self.outages += 1;
        self.cured += usize::from(is_cured);
    }

    pub fn percent(self) -> f64 {
        100.0 * self.cured as f64 / self.outages as f64
    }

    fn add(&mut self, other: Self) {
        self.outages += other.outages;
        self.cured += other.cured;
    }
}

impl Tally {
    pub fn merged(mut self, other: Self) -> Self {
        self.histories += other.histories;
        self.all.add(other.all);
        self.through_caulk.add(other.through_caulk);
        self.lasting.add(other.lasting);
        self.undone_copies += other.undone_copies;
        self.awaited_injectors += other.awaited_injectors;
        self.breaches.extend(other.breaches);
        self
    }
}

impl fmt::Display for Cures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} ({:.1}%)",
            self.cured,
            self.outages,
            self.percent()
        )
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} histories, {} breaches",
            self.histories,
            self.breaches.len()
        )?;
        writeln!(f, "outages cured: {}", self.all)?;
        writeln!(
            f,
            "  with every operation through caulk: {}",
            self.through_caulk
        )?;
        writeln!(f, "  of those, the lasting ones: {}", self.lasting)?;
        writeln!(
            f,
            "copies undone by Helm without caulk: {}",
            self.undone_copies
        )?;
        writeln!(
            f,
            "waits for an injector after --prepare: {}",
            self.awaited_injectors
        )
    }
}
