//! Seeded histories with no caulk but the guard, beside the same without it.
//!
//! `CAULK_GUARD_HISTORIES=200 scripts/test --test cluster guard::histories -- --nocapture` plays more.

use fastrand::Rng;
use serde_json::Value;

use crate::explorer::chart::{Chart, Place, WAYS};
use crate::explorer::history::{Event, MODES, Start};
use crate::explorer::pairs::Pairs;
use crate::explorer::replay::{Real, connect};
use crate::explorer::stage::{Cluster, Deploy, Stage, Tool};
use crate::explorer::target::Target;
use crate::support::backend::Backend;
use crate::support::certificates::Pair;
use crate::support::cluster::{self, unique_name};
use crate::support::command::run;
use crate::support::{api, guard, tools};

const TARGETS: [Target; 4] = [
    Target::Webhook,
    Target::MutatingWebhook,
    Target::Conversion,
    Target::ApiService,
];
/// The flags with which kubectl writes as each deployer does. Without any, Helm deploys.
const DEPLOYERS: [&[&str]; 7] = [
    &[],
    &[],
    &["--field-manager=kubectl-client-side-apply"],
    &["--field-manager=argocd-controller"],
    &[
        "--field-manager=argocd-controller",
        "--server-side",
        "--force-conflicts",
    ],
    &[
        "--field-manager=helm-controller",
        "--server-side",
        "--force-conflicts",
    ],
    &[],
];
const EVENTS: [Event; 10] = [
    Event::Upgrade,
    Event::Upgrade,
    Event::UpgradeToNewCa,
    Event::UpgradeAddingEntry,
    Event::FailedUpgrade,
    Event::Rollback,
    Event::OutsiderActs,
    Event::OutsiderRotates,
    Event::PodRestarts,
    Event::RolloutFinishes,
];
const LENGTH: usize = 6;

/// Real Helm, or a deployer that is replayed with kubectl.
struct Deployer<'a> {
    real: Real<'a>,
    flags: &'a [&'a str],
    renders: Vec<String>,
}

/// The steps at which calls begin to fail without the guard, and those at which it keeps them working.
#[derive(Default, Debug)]
struct Outages {
    all: (usize, usize),
    /// A deployment has overwritten the bundle that a writer had set.
    overwritten: (usize, usize),
}

#[test]
#[ignore = "needs Helm, kubectl and an API server; run scripts/test"]
fn no_history_is_worse_and_overwritten_bundles_are_cured() {
    let seeds =
        std::env::var("CAULK_GUARD_HISTORIES").map_or(14, |it| it.parse().expect("a number"));
    let (guarded, mut outages) = (guard::start_cluster(), Outages::default());
    guard::install(&guarded);
    for seed in 0..seeds {
        play(seed, [cluster::Cluster::shared(), &guarded], &mut outages);
    }
    println!("{seeds} histories of {LENGTH} events: {outages:?}");
    let (number, cured) = outages.overwritten;
    assert!(number > 0 && cured * 100 >= number * 95, "{outages:?}");
}

fn play(seed: u64, servers: [&cluster::Cluster; 2], outages: &mut Outages) {
    let (mut rng, backend) = (Rng::with_seed(seed), Backend::start());
    let start = Start {
        mode: rng.choice(MODES).unwrap(),
        target: TARGETS[seed as usize % TARGETS.len()],
        way: rng.choice(WAYS).unwrap(),
        installs_with_caulk: false,
    };
    let flags = DEPLOYERS[seed as usize % DEPLOYERS.len()];
    let place = Place {
        namespace: unique_name("guarded"),
        port: backend.port(),
    };
    let pairs = Pairs::new(&place);
    let [mut plain, mut guarded] = servers.map(|server| {
        let deployer = Deployer {
            real: Real::new(server, start.mode, &place, &pairs),
            flags,
            renders: Vec::new(),
        };
        let stage = Stage::install(deployer, start, Tool::Plain, &place, &pairs);
        connect(&server.api(), &backend, &place);
        backend.serve(stage.served.as_ref().expect("a running pod"));
        // This waits for the last write to an APIService's status, which a `--force` would run into.
        _ = start.target.call(&place).make(&server.api(), &backend);
        stage
    });
    // Otherwise the guard is older than the release.
    if rng.bool() {
        guard::pipe_to_kubectl(servers[1], "apply");
    }
    let mut events = Vec::new();
    for _ in 0..LENGTH {
        let event = match rng.u8(..8) {
            0 => Event::UpgradeToWay(rng.choice(WAYS).unwrap()),
            _ => rng.choice(EVENTS).unwrap(),
        };
        let (worked, served, entries) = (
            plain.calls_work(),
            plain.served.clone(),
            plain.bundles().len(),
        );
        events.push(event);
        [&mut plain, &mut guarded]
            .into_iter()
            .for_each(|it| it.play(event));
        let is_worse = plain.helm_succeeded
            && (!guarded.helm_succeeded || plain.calls_work() && !guarded.calls_work());
        assert!(!is_worse, "seed {seed}: {start} {flags:?} {events:?}");
        if worked && !plain.calls_work() {
            let is_written = pairs
                .written
                .iter()
                .any(|it| Some(&it.authority) == served.as_ref().map(|it| &it.authority));
            let has_lost_it = plain
                .bundles()
                .iter()
                .take(entries)
                .any(|it| !it.contains(served.as_ref().unwrap().authority.trim()));
            let count = |(number, cured): &mut (usize, usize)| {
                (*number, *cured) = (*number + 1, *cured + usize::from(guarded.calls_work()));
            };
            count(&mut outages.all);
            let is_deployment = !matches!(
                event,
                Event::OutsiderActs
                    | Event::OutsiderRotates
                    | Event::PodRestarts
                    | Event::RolloutFinishes
            );
            if is_deployment && is_written && has_lost_it {
                count(&mut outages.overwritten);
                if !guarded.calls_work() {
                    println!("not cured: seed {seed}: {start} {flags:?} {events:?}");
                }
            }
        }
    }
    backend.serve(guarded.served.as_ref().expect("a running pod"));
    let call = start.target.call(&place).make(&servers[1].api(), &backend);
    assert_eq!(call.is_ok(), guarded.calls_work(), "seed {seed}: {call:?}");
    for server in servers {
        server
            .api()
            .delete(&api::path(
                start.target.kind(),
                "",
                &start.target.name(&place),
            ))
            .unwrap();
    }
}

impl Deployer<'_> {
    fn apply(&mut self, render: String) -> bool {
        let helm = &self.real.helm;
        helm.write("render.yaml", &render);
        self.renders.push(render);
        let mut kubectl = helm.beside(&tools::kubectl());
        kubectl.args([
            "apply",
            "--filename=render.yaml",
            "--validate=false",
            "-n",
            &helm.namespace,
        ]);
        run(kubectl.args(self.flags)).code == Some(0)
    }
}

impl Cluster for Deployer<'_> {
    fn deploy(&mut self, chart: &Chart, how: Deploy) -> bool {
        if self.flags.is_empty() {
            return self.real.deploy(chart, how);
        }
        self.real.write_chart(chart, false);
        let mut helm = self.real.helm.beside(&tools::helm3());
        let render = run(helm.args([
            "template",
            "hook",
            "./chart",
            "-n",
            &self.real.helm.namespace,
        ]));
        self.apply(render.succeeds().stdout)
    }

    fn roll_back(&mut self, tool: Tool) -> bool {
        match &self.renders[..] {
            [.., before, _] => self.apply(before.clone()),
            _ => self.real.roll_back(tool),
        }
    }

    fn read<T>(&self, kind: &str, name: &str, read: impl FnOnce(&Value) -> T) -> Option<T> {
        self.real.read(kind, name, read)
    }

    fn write_bundles(&mut self, manager: &'static str, target: Target, bundle: &str) {
        self.real.write_bundles(manager, target, bundle);
    }

    fn write_secret(&mut self, manager: &'static str, name: &str, pair: &Pair) {
        self.real.write_secret(manager, name, pair);
    }

    fn mark_restart(&mut self, step: usize) {
        self.real.mark_restart(step);
    }

    fn report_rollout(&mut self, revision: usize, is_finished: bool) {
        self.real.report_rollout(revision, is_finished);
    }
}
