//! What an exploration has found.

use std::fmt;

use crate::explorer::history::History;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Breach {
    /// Plain Helm ends healthy, and caulk does not.
    Harm,
    /// The same, for as long as a rollout lasts.
    Gap,
    /// One of those two, in a history at each step of which plain Helm works.
    HarmWherePlainIsFlawless,
    /// An upgrade that changes nothing changes something.
    Churn,
    /// A CA that nothing needs never leaves the bundle.
    CaStays,
    /// `caulk plan` calls an operation safe, and it fails or ends with calls failing.
    FalseSafe,
    /// It says `unknown`, or worse, of an operation that takes away nothing that calls depend on.
    NeedlessAlarm,
    /// Calls fail for good with plain Helm, and through caulk too.
    Uncured,
}

/// caulk is worse than plain Helm.
pub const HARM: [Breach; 2] = [Breach::Harm, Breach::Gap];
pub const OTHERS: [Breach; 4] = [
    Breach::Churn,
    Breach::CaStays,
    Breach::FalseSafe,
    Breach::NeedlessAlarm,
];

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
    pub breaches: Breaches,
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

type Breaches = Vec<(Breach, History)>;

impl Tally {
    /// The breaches of these kinds.
    pub fn of(&self, kinds: &[Breach]) -> Breaches {
        let breaches = self.breaches.iter().cloned();
        breaches.filter(|(it, _)| kinds.contains(it)).collect()
    }

    pub fn merged(mut self, other: Self) -> Self {
        self.histories += other.histories;
        self.all.add(other.all);
        self.through_caulk.add(other.through_caulk);
        self.lasting.add(other.lasting);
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
        let (histories, harmed, others) =
            (self.histories, self.of(&HARM).len(), self.of(&OTHERS).len());
        writeln!(
            f,
            "{histories} histories, {harmed} harmed ({} where plain Helm is flawless), {others} other breaches",
            self.of(&[Breach::HarmWherePlainIsFlawless]).len()
        )?;
        writeln!(f, "outages cured: {}", self.all)?;
        writeln!(
            f,
            "  with every operation through caulk: {}",
            self.through_caulk
        )?;
        writeln!(f, "  of those, the lasting ones: {}", self.lasting)
    }
}
