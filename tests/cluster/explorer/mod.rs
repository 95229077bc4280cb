//! The history explorer: caulk's real decisions against a model of Helm, over the ways in which a
//! chart supplies a bundle, Helm's modes, and sequences of events.
//!
//! `CAULK_EXPLORE=full cargo test --release --test cluster explorer:: -- --nocapture` runs the whole of it.

pub mod chart;
mod explore;
mod history;
mod model;
mod pairs;
mod replay;
mod server;
mod stage;
mod tally;

use caulk::repair::{CaMode, Options};
use rayon::prelude::*;

use explore::Explorer;
use history::History;
use stage::Tool;
use tally::{Breach, Tally};

/// The shares that the tests ask for leave room for a small sample to stray from the whole.
fn explore(explorer: &Explorer) -> Tally {
    let tally = match std::env::var("CAULK_EXPLORE").as_deref() {
        Ok("full") => explorer.exhaustive(2).merged(explorer.random(0..6000)),
        Ok(seeds) => explorer.random(0..seeds.parse().expect("`full` or a number of seeds")),
        Err(_) => explorer.random(0..40),
    };
    println!("{tally}");
    assert!(tally.breaches.is_empty(), "\n{}", explorer.describe(&tally));
    tally
}

#[test]
fn the_post_renderer_does_no_harm() {
    let tally = explore(&Explorer::new(Tool::PostRenderer, Options::default()));
    assert!(tally.lasting.percent() > 60.0, "{tally}");
}

#[test]
fn the_wrapper_cures_nearly_all_and_no_forecast_is_falsely_safe() {
    let tally = explore(&Explorer::new(Tool::Wrapper, Options::default()));
    assert!(tally.lasting.percent() > 90.0, "{tally}");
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
    let steps = explorer.describe(&tally);
    assert!(
        steps.starts_with("Harm:\n  0. ") && steps.lines().count() <= 4,
        "{steps}"
    );
}

#[test]
#[ignore = "needs Helm and an API server; run scripts/test"]
fn the_model_agrees_with_real_helm() {
    let seeds = std::env::var("CAULK_REPLAYS").map_or(12, |seeds| seeds.parse().expect("a number"));
    (0..seeds).into_par_iter().for_each(|seed| {
        let tool = [Tool::Plain, Tool::PostRenderer, Tool::Wrapper][seed as usize % 3];
        replay::replay(&History::random(seed, 6), tool);
    });
}
