//! Plays each history twice, with and without caulk, and holds the two against the invariants.

use std::fmt;
use std::ops::Range;

use caulk::plan::Options;
use rayon::prelude::*;

use crate::chart::{Place, Way};
use crate::history::{Event, History, Start};
use crate::model::Model;
use crate::pairs::Pairs;
use crate::stage::{Cluster, Stage, Tool};

const RANDOM_LENGTH: usize = 8;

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
}

#[derive(Default)]
pub struct Tally {
    pub histories: usize,
    /// Those in which plain Helm fails, or ends with calls failing.
    pub outages: usize,
    pub cured: usize,
    /// The outages in which every Helm operation after the install could have a post-renderer.
    pub reachable_outages: usize,
    pub reachable_cured: usize,
    /// Helm ran without caulk on a copy that caulk had stored and warned of, and calls fail.
    pub undone_copies: usize,
    pub breaches: Vec<(Breach, History)>,
}

pub struct Explorer {
    place: Place,
    pairs: Pairs,
    options: Options,
    tool: Tool,
}

/// One history, in both worlds.
#[derive(Clone)]
struct Twins<'a> {
    history: History,
    plain: Stage<'a, Model<'a>>,
    caulk: Stage<'a, Model<'a>>,
}

impl Explorer {
    pub fn new(tool: Tool, options: Options) -> Self {
        let place = Place {
            namespace: "apps".into(),
            port: 443,
        };
        Self {
            pairs: Pairs::new(&place),
            place,
            options,
            tool,
        }
    }

    /// Every history of up to `length` events.
    pub fn exhaustive(&self, length: usize) -> Tally {
        let tallies = Start::all().into_par_iter().map(|start| {
            let mut tally = Tally::default();
            self.twins(start).descend(length, &mut tally);
            tally
        });
        tallies.reduce(Tally::default, Tally::merged)
    }

    /// One long history for each seed. Each of its beginnings is a history too.
    pub fn random(&self, seeds: Range<u64>) -> Tally {
        let tallies = seeds
            .into_par_iter()
            .map(|seed| self.play(&History::random(seed, RANDOM_LENGTH)));
        tallies.reduce(Tally::default, Tally::merged)
    }

    /// The shortest history of each kind of breach, as steps.
    pub fn describe(&self, tally: &Tally) -> String {
        const MOST_SHOWN: usize = 12;
        let mut shortest = Vec::new();
        for (breach, history) in tally
            .breaches
            .iter()
            .step_by(tally.breaches.len() / MOST_SHOWN + 1)
        {
            let shrunk = history.clone().shrunk(|shorter| {
                self.play(shorter)
                    .breaches
                    .iter()
                    .any(|(found, _)| found == breach)
            });
            shortest.push(format!("{breach:?}:\n{shrunk}"));
        }
        shortest.sort_by_key(|steps| (steps.lines().count(), steps.clone()));
        shortest.dedup();
        shortest.concat()
    }

    fn play(&self, history: &History) -> Tally {
        let (mut twins, mut tally) = (self.twins(history.start), Tally::default());
        for &event in &history.events {
            twins.play(event);
            twins.judge(&mut tally);
        }
        twins.judge_future(&mut tally);
        tally
    }

    fn twins(&self, start: Start) -> Twins<'_> {
        let [plain, caulk] = [Tool::Plain, self.tool].map(|tool| {
            let model = Model::new(start.mode, &self.options, &self.place, &self.pairs);
            Stage::install(model, start, tool, &self.place, &self.pairs)
        });
        Twins {
            history: History {
                start,
                events: Vec::new(),
            },
            plain,
            caulk,
        }
    }
}

impl Twins<'_> {
    fn play(&mut self, event: Event) {
        self.history.events.push(event);
        self.plain.play(event);
        self.caulk.play(event);
    }

    fn descend(&self, length: usize, tally: &mut Tally) {
        self.judge(tally);
        if length == 0 {
            return;
        }
        self.judge_future(tally);
        for event in Event::all() {
            let mut next = self.clone();
            next.play(event);
            next.descend(length - 1, tally);
        }
    }

    fn judge(&self, tally: &mut Tally) {
        let (plain, caulk) = (ends_healthy(&self.plain), ends_healthy(&self.caulk));
        tally.histories += 1;
        if !plain {
            let is_reachable = !self
                .history
                .events
                .iter()
                .any(|event| matches!(event, Event::Rollback | Event::UpgradeWithoutCaulk));
            tally.outages += 1;
            tally.cured += usize::from(caulk);
            tally.reachable_outages += usize::from(is_reachable);
            tally.reachable_cured += usize::from(is_reachable && caulk);
            return;
        }
        let breach = if !caulk {
            Breach::Harm
        } else if self.plain.calls_work() && !self.caulk.calls_work() {
            Breach::Gap
        } else {
            return;
        };
        if self.caulk.cluster.has_met_a_copy {
            tally.undone_copies += 1;
        } else {
            tally.breaches.push((breach, self.history.clone()));
        }
    }

    fn judge_future(&self, tally: &mut Tally) {
        let mut stage = self.caulk.clone();
        // The upgrade after a retry may retire a CA, as may the one after a rollout that is undone.
        if stage.cluster.has_failed() || stage.has_pending_rollout() {
            stage.play(Event::Upgrade);
        }
        stage.play(Event::Upgrade);
        if !stage.helm_succeeded {
            return;
        }
        let before = stage.clone();
        stage.play(Event::Upgrade);
        if stage.cluster.last_manifest() != before.cluster.last_manifest()
            || stage.bundles() != before.bundles()
        {
            tally.breaches.push((Breach::Churn, self.history.clone()));
        }
        for event in [
            Event::OutsiderActs,
            Event::Upgrade,
            Event::RolloutRestart,
            Event::Upgrade,
        ] {
            stage.play(event);
        }
        // Against a base that was never applied, a CA that the chart dropped looks like a writer's.
        let is_judged = stage.helm_succeeded && !stage.cluster.has_built_on_a_failure;
        if is_judged && stage.calls_work() && has_idle_ca(&stage) {
            tally.breaches.push((Breach::CaStays, self.history.clone()));
        }
    }
}

/// Whether Helm succeeded, and calls work once the rollout that it began is over.
fn ends_healthy<C: Cluster + Clone>(stage: &Stage<C>) -> bool {
    if !stage.has_pending_rollout() {
        return stage.helm_succeeded && stage.calls_work();
    }
    let mut later = stage.clone();
    later.finish_rollout();
    later.helm_succeeded && later.calls_work()
}

/// Whether a bundle holds more than the served CA and the chart's own literal.
fn has_idle_ca(stage: &Stage<Model>) -> bool {
    let most = if stage.chart.way == Way::OutsideOperator {
        2
    } else {
        1
    };
    stage
        .bundles()
        .iter()
        .any(|bundle| bundle.matches("BEGIN CERTIFICATE").count() > most)
}

impl Tally {
    pub fn merged(mut self, other: Self) -> Self {
        self.histories += other.histories;
        self.outages += other.outages;
        self.cured += other.cured;
        self.reachable_outages += other.reachable_outages;
        self.reachable_cured += other.reachable_cured;
        self.undone_copies += other.undone_copies;
        self.breaches.extend(other.breaches);
        self
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            histories,
            outages,
            cured,
            reachable_outages,
            reachable_cured,
            undone_copies,
            breaches,
        } = self;
        writeln!(f, "{histories} histories, {} breaches", breaches.len())?;
        writeln!(f, "cured {cured} of plain Helm's {outages} outages")?;
        writeln!(
            f,
            "cured {reachable_cured} of the {reachable_outages} with no rollback and no plain upgrade"
        )?;
        writeln!(
            f,
            "{undone_copies} in which Helm, without caulk, undid a copy that caulk had warned of"
        )
    }
}
