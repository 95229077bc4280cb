//! The history explorer: caulk's real decisions against a model of Helm, over the kinds of object
//! that hold a bundle, the ways in which a chart supplies one, Helm's modes, and sequences of events.
//!
//! Each history is played twice in memory, with and without caulk, and a seeded sample again on real Helm.
//!
//! `CAULK_EXPLORE=full cargo test --release --test cluster explorer:: -- --nocapture` runs the whole of it,
//! and `CAULK_SHOW_HARM=1` prints the histories that are known to be harmed.

pub mod chart;
mod explore;
pub mod history;
mod model;
pub mod pairs;
pub mod replay;
mod server;
pub mod stage;
mod tally;
pub mod target;

use caulk::repair::{CaMode, Options};
use rayon::prelude::*;

use explore::Explorer;
use history::History;
use stage::Tool;
use tally::{Breach, HARM, OTHERS};

/// How many histories are known to be harmed or to keep an idle CA, in the usual sample and in the whole. None is
/// exempt: the aim is 0, and one more fails the test.
struct KnownHarm {
    sample: usize,
    full: usize,
}

/// The shares that the tests ask for leave room for a small sample to stray from the whole.
fn explore(tool: Tool, known: KnownHarm, least_cured: f64) {
    let explorer = Explorer::new(tool, Options::default());
    let (tally, most_harmed) = match std::env::var("CAULK_EXPLORE").as_deref() {
        Ok("full") => (
            explorer.exhaustive(2).merged(explorer.random(0..6000)),
            known.full,
        ),
        Ok(seeds) => (
            explorer.random(0..seeds.parse().expect("`full` or a number of seeds")),
            0,
        ),
        Err(_) => (explorer.random(0..60), known.sample),
    };
    println!("{tool:?}: {tally}");
    let mut wrong = tally.of(&OTHERS);
    wrong.retain(|(breach, _)| *breach != Breach::CaStays);
    let harmed = [tally.of(&HARM), tally.of(&[Breach::CaStays])].concat();
    if std::env::var_os("CAULK_SHOW_HARM").is_some() {
        println!("{}", explorer.describe(&harmed));
    }
    if tool == Tool::Wrapper {
        wrong.extend(tally.of(&[Breach::HarmWherePlainIsFlawless]));
    }
    if harmed.len() > most_harmed {
        wrong.extend(harmed);
    }
    if tally.lasting.percent() < least_cured {
        wrong.extend(tally.of(&[Breach::Uncured]));
    }
    assert!(wrong.is_empty(), "\n{}", explorer.describe(&wrong));
}

#[test]
fn the_post_renderer_cures_most_outages_and_harms_no_more_histories() {
    explore(
        Tool::PostRenderer,
        KnownHarm {
            sample: 2,
            full: 346,
        },
        60.0,
    );
}

#[test]
fn the_wrapper_cures_nearly_all_and_no_verdict_is_wrong() {
    explore(
        Tool::Wrapper,
        KnownHarm {
            sample: 0,
            full: 62,
        },
        99.0,
    );
}

#[test]
fn a_rollback_leaves_the_placeholder_that_helm_never_sends() {
    use history::{Event::*, Start};
    let start = Start {
        mode: crate::support::helm::Mode::Helm3,
        target: target::Target::ApiService,
        way: chart::Way::CertManager(chart::Stub::Placeholder),
        installs_with_caulk: true,
    };
    let explorer = Explorer::new(Tool::Wrapper, Options::default());
    for last in [RollbackWithoutCaulk, UpgradeWithoutCaulk] {
        for first in [Upgrade, AtomicUpgradeToNewCa] {
            let tally = explorer.play(&History {
                start,
                events: vec![first, Rollback, last],
            });
            assert!(
                tally.breaches.is_empty(),
                "{}",
                explorer.describe(&tally.breaches)
            );
        }
    }
}

#[test]
fn a_chart_that_returns_to_the_running_pods_retires_none_of_their_cas() {
    use chart::{Stub, Way};
    use history::{Event::*, Start};
    let way = Way::Controller(Stub::Literal);
    let start = Start {
        mode: crate::support::helm::Mode::Helm3,
        target: target::Target::ApiService,
        way,
        installs_with_caulk: false,
    };
    let mut events = Vec::from([Way::Rotator, Way::InImage, way].map(UpgradeToWay));
    events.push(FailedUpgradeToNewCa);
    let explorer = Explorer::new(Tool::Wrapper, Options::default());
    let breaches = explorer.play(&History { start, events }).breaches;
    assert!(breaches.is_empty(), "{}", explorer.describe(&breaches));
}

#[test]
fn plain_helm_4_cannot_remove_the_ca_of_a_writer_that_caulk_has_taken_over_from() {
    use history::{Event::*, Start};
    let explorer = Explorer::new(Tool::Wrapper, Options::default());
    let mut starts = Start::all();
    starts.retain(|it| it.mode == crate::support::helm::Mode::Helm4 && it.installs_with_caulk);
    let breaches = starts.into_par_iter().flat_map_iter(|start| {
        let ways = [chart::Way::GenCa, chart::Way::OutsideOperator];
        let histories = ways.map(|way| History {
            start,
            events: vec![UpgradeToWay(way), RollbackWithoutCaulk],
        });
        histories.map(|it| explorer.play(&it).breaches).concat()
    });
    let breaches: Vec<_> = breaches.collect();
    assert!(breaches.is_empty(), "{}", explorer.describe(&breaches));
}

#[test]
fn a_wrong_decision_is_found_and_shrunk() {
    let explorer = Explorer::new(
        Tool::PostRenderer,
        Options {
            mode: CaMode::Remove,
            ..Options::default()
        },
    );
    let mut tally = explorer.random(0..5);
    tally.breaches.retain(|&(breach, _)| breach == Breach::Harm);
    tally.breaches.truncate(1);
    let steps = explorer.describe(&tally.breaches);
    assert!(
        steps.starts_with("Harm: ") && steps.lines().count() <= 4,
        "{steps}"
    );
}

#[test]
#[ignore = "needs Helm and an API server; run scripts/test"]
fn the_model_agrees_with_real_helm() {
    let seeds = std::env::var("CAULK_REPLAYS").map_or(12, |seeds| seeds.parse().expect("a number"));
    // These wait on the cluster, and must not hold the threads that explore.
    let pool = rayon::ThreadPoolBuilder::new().build().unwrap();
    pool.install(|| {
        (0..seeds).into_par_iter().for_each(|seed| {
            let tool = [Tool::Plain, Tool::PostRenderer, Tool::Wrapper][seed as usize % 3];
            replay::replay(&History::random(seed, 6), tool);
        })
    });
}
