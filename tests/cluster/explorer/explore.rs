//! Plays each history twice, with and without caulk, and holds the two against the invariants.

use std::ops::Range;

use caulk::judge::Verdict;
use caulk::manifest::Fields;
use caulk::repair::Options;
use rayon::prelude::*;
use serde_json::json;

use crate::explorer::chart::{Place, Way};
use crate::explorer::history::{Event, History, Start};
use crate::explorer::model::Model;
use crate::explorer::pairs::Pairs;
use crate::explorer::stage::{Cluster, Stage, Tool};
use crate::explorer::tally::{Breach, Tally};
use crate::explorer::target::bundle_paths;
use crate::support::certificates::unbase64;

const RANDOM_LENGTH: usize = 8;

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
    /// What was wrong with the verdicts on the last event.
    wrong_verdict: Option<Breach>,
    /// Before the last event, plain Helm has failed or has left calls failing.
    has_plain_stumbled: bool,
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
    pub fn describe(&self, breaches: &[(Breach, History)]) -> String {
        const MOST_SHOWN: usize = 40;
        let mut shortest = Vec::new();
        for (breach, history) in breaches.iter().step_by(breaches.len() / MOST_SHOWN + 1) {
            let shrunk = history.clone().shrunk(|shorter| {
                self.play(shorter)
                    .breaches
                    .iter()
                    .any(|(found, _)| found == breach)
            });
            shortest.push(format!("{breach:?}: {}", self.trace(&shrunk)));
        }
        shortest.sort_by_key(|steps| (steps.lines().count(), steps.clone()));
        shortest.dedup();
        shortest.concat()
    }

    /// Each step, with what it leaves with plain Helm and with caulk.
    fn trace(&self, history: &History) -> String {
        let mut twins = self.twins(history.start);
        let mut text = format!("{}\n{}", history.start, twins.row("Install"));
        for &event in &history.events {
            twins.play(event);
            text += &twins.row(&format!("{event:?}"));
        }
        text
    }

    pub fn play(&self, history: &History) -> Tally {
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
            let mut model = Model::new(start.mode, &self.options, &self.place, &self.pairs);
            model.forecasts = self.tool == Tool::Wrapper;
            Stage::install(model, start, tool, &self.place, &self.pairs)
        });
        Twins {
            history: History {
                start,
                events: Vec::new(),
            },
            wrong_verdict: None,
            has_plain_stumbled: false,
            plain,
            caulk,
        }
    }
}

impl Twins<'_> {
    fn play(&mut self, event: Event) {
        self.history.events.push(event);
        self.wrong_verdict = None;
        self.has_plain_stumbled |= !self.plain.helm_succeeded || !self.plain.calls_work();
        for stage in [&mut self.plain, &mut self.caulk] {
            stage.cluster.verdict = None;
            let before = stage.clone();
            stage.play(event);
            let breaks = || {
                before.calls_work()
                    && ends_healthy(&before)
                    && !ends_healthy(stage)
                    && !settles_healthy(stage)
            };
            match stage.cluster.verdict {
                Some(Verdict::Safe) if breaks() => self.wrong_verdict = Some(Breach::FalseSafe),
                Some(Verdict::Safe) | None => {}
                Some(_) if stage.helm_succeeded && stage.is_as_sound_as(&before) => {
                    self.wrong_verdict = Some(Breach::NeedlessAlarm);
                }
                Some(_) => {}
            }
        }
    }

    fn row(&self, event: &str) -> String {
        let [plain, caulk] = [&self.plain, &self.caulk].map(|stage| {
            let stored = stage.cluster.last_manifest().into_iter();
            let stored = stored.flat_map(|it| {
                bundle_paths(it)
                    .into_iter()
                    .map(|path| unbase64(path.read(it).text()))
            });
            let names = |bundles: Vec<String>| {
                Vec::from_iter(bundles.iter().map(|it| stage.pairs.names_in(it))).join("/")
            };
            format!(
                "{}serves {}{}, trusts {}, stores {}",
                if stage.helm_succeeded { "" } else { "fails, " },
                names(Vec::from_iter(
                    stage.served.iter().map(|it| it.authority.clone())
                )),
                if stage.has_pending_rollout() {
                    " for now"
                } else {
                    ""
                },
                names(stage.bundles()),
                names(stored.collect()),
            )
        });
        format!("  {event:<42} {plain:<48} | {caulk}\n")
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
        if let Some(breach) = self.wrong_verdict {
            tally.breaches.push((breach, self.history.clone()));
        }
        if !plain {
            self.count_outage(caulk, tally);
            return;
        }
        let breach = if !caulk {
            Breach::Harm
        } else if self.plain.calls_work() && !self.caulk.calls_work() {
            Breach::Gap
        } else {
            return;
        };
        tally.breaches.push((breach, self.history.clone()));
        if !self.has_plain_stumbled {
            tally
                .breaches
                .push((Breach::HarmWherePlainIsFlawless, self.history.clone()));
        }
    }

    fn count_outage(&self, is_cured: bool, tally: &mut Tally) {
        tally.all.count(is_cured);
        let bypasses_caulk = |event: &Event| match event {
            Event::Rollback | Event::AtomicUpgrade | Event::AtomicUpgradeToNewCa => {
                self.caulk.tool != Tool::Wrapper
            }
            _ => matches!(
                event,
                Event::UpgradeWithoutCaulk | Event::RollbackWithoutCaulk
            ),
        };
        if self.history.events.iter().any(bypasses_caulk) {
            return;
        }
        tally.through_caulk.count(is_cured);
        if !settles_healthy(&self.plain) {
            let is_cured = settles_healthy(&self.caulk);
            tally.lasting.count(is_cured);
            if !is_cured {
                tally.breaches.push((Breach::Uncured, self.history.clone()));
            }
        }
    }

    fn judge_future(&self, tally: &mut Tally) {
        let mut stage = self.caulk.clone();
        // The upgrade after a retry may retire a CA, as may the one after a rollout that is undone.
        // The one after a stored live value has been disowned drops the annotation.
        if stage.cluster.has_failed() || stage.has_pending_rollout() || stage.tool == Tool::Wrapper
        {
            stage.play(Event::Upgrade);
        }
        stage.play(Event::Upgrade);
        if !stage.helm_succeeded {
            return;
        }
        let before = stage.clone();
        let has_undone_a_rollout = json!(before.cluster.last_manifest())
            .to_string()
            .contains("@?");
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
        // A CA that was replaced while a rollout was being undone waits for one more.
        if has_undone_a_rollout {
            stage.play(Event::RolloutRestart);
            stage.play(Event::Upgrade);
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

/// The same, once injectors, Jobs and operators have had their turn too.
fn settles_healthy(stage: &Stage<Model>) -> bool {
    let mut later = stage.clone();
    later.play(Event::OutsiderActs);
    ends_healthy(&later)
}

/// Whether a bundle holds more than the served CA. Beside the chart's own, one that someone has
/// written may stay, since nothing shows which of the two a pod without a Secret serves.
fn has_idle_ca(stage: &Stage<Model>) -> bool {
    let has_no_secret = match stage.chart.way {
        Way::OutsideOperator => true,
        Way::InImage => stage.is_written,
        _ => false,
    };
    let most = 1 + usize::from(has_no_secret);
    stage
        .bundles()
        .iter()
        .any(|bundle| bundle.matches("BEGIN CERTIFICATE").count() > most)
}
