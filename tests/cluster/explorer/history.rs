//! A history: how a release was installed, and what has happened to it since.

use std::fmt;

use fastrand::Rng;

use crate::explorer::chart::{WAYS, Way};
use crate::explorer::target::{TARGETS, Target};
use crate::support::helm::Mode;

/// The most events in one history, with room for those that the invariants add.
pub const MOST_STEPS: usize = 24;

pub const MODES: [Mode; 5] = [
    Mode::Helm3,
    Mode::Helm3Force,
    Mode::Helm3Then4,
    Mode::Helm4,
    Mode::Helm4ForceConflicts,
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Upgrade,
    UpgradeToNewCa,
    /// A writer leaves this way, or arrives.
    UpgradeToWay(Way),
    UpgradeAddingEntry,
    UpgradeRenamingEntry,
    /// Everything is applied, and then a hook fails.
    FailedUpgrade,
    FailedUpgradeToNewCa,
    /// The same, and then Helm rolls back by itself.
    AtomicUpgrade,
    AtomicUpgradeToNewCa,
    UpgradeWithoutCaulk,
    Rollback,
    RollbackWithoutCaulk,
    /// An injector, a Job or a secrets operator does what it is there for.
    OutsiderActs,
    OutsiderRotates,
    PodRestarts,
    RolloutFinishes,
    /// `kubectl rollout restart`, to its end.
    RolloutRestart,
}

const PLAIN_EVENTS: [Event; 16] = [
    Event::Upgrade,
    Event::UpgradeToNewCa,
    Event::UpgradeAddingEntry,
    Event::UpgradeRenamingEntry,
    Event::FailedUpgrade,
    Event::FailedUpgradeToNewCa,
    Event::AtomicUpgrade,
    Event::AtomicUpgradeToNewCa,
    Event::UpgradeWithoutCaulk,
    Event::Rollback,
    Event::RollbackWithoutCaulk,
    Event::OutsiderActs,
    Event::OutsiderRotates,
    Event::PodRestarts,
    Event::RolloutFinishes,
    Event::RolloutRestart,
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Start {
    pub mode: Mode,
    pub target: Target,
    pub way: Way,
    pub installs_with_caulk: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct History {
    pub start: Start,
    pub events: Vec<Event>,
}

impl Event {
    pub fn all() -> impl Iterator<Item = Self> {
        PLAIN_EVENTS.into_iter().chain(WAYS.map(Self::UpgradeToWay))
    }

    /// Charts change their way less often than other things happen.
    fn random(rng: &mut Rng) -> Self {
        if rng.u8(..5) == 0 {
            Self::UpgradeToWay(rng.choice(WAYS).unwrap())
        } else {
            rng.choice(PLAIN_EVENTS).unwrap()
        }
    }
}

impl Start {
    pub fn all() -> Vec<Self> {
        let mut starts = Vec::new();
        for mode in MODES {
            for way in WAYS {
                for target in TARGETS {
                    starts.extend([false, true].map(|installs_with_caulk| Self {
                        mode,
                        target,
                        way,
                        installs_with_caulk,
                    }));
                }
            }
        }
        starts
    }
}

impl History {
    pub fn random(seed: u64, length: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let start = rng.choice(Start::all()).unwrap();
        Self {
            start,
            events: (0..length).map(|_| Event::random(&mut rng)).collect(),
        }
    }

    /// The shortest part of this history that still `fails`: no event can be left out of it.
    pub fn shrunk(mut self, fails: impl Fn(&Self) -> bool) -> Self {
        while let Some(shorter) = self.simplifications().into_iter().find(&fails) {
            self = shorter;
        }
        self
    }

    fn simplifications(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        for (index, &event) in self.events.iter().enumerate() {
            let mut events = self.events.clone();
            events.remove(index);
            if let Event::UpgradeToWay(way) = event {
                simpler.push(Self {
                    start: Start { way, ..self.start },
                    events: events[index..].to_vec(),
                });
            }
            simpler.push(Self {
                start: self.start,
                events,
            });
        }
        simpler
    }
}

impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            mode, target, way, ..
        } = self;
        let how = if self.installs_with_caulk {
            "with"
        } else {
            "without"
        };
        write!(
            f,
            "{mode:?}, a {target:?} by {way:?}, installed {how} caulk"
        )
    }
}
