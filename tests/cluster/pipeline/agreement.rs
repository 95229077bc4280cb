//! `render --fail-on LEVEL` ends as `lint --fail-on LEVEL` does on render's output.

use fastrand::Rng;

use crate::fixtures::objects::{self, BUNDLE, Objects, WEBHOOK, new_pair, serving};
use crate::fixtures::project::Project;
use crate::fixtures::random::{self, expired_authority, pick};
use crate::support::certificates::Authority;
use crate::support::cluster::{Cluster, User};

const SEEDS: u64 = 100;

const LEVELS: [&str; 3] = ["--fail-on=error", "--fail-on=warning", "--fail-on=note"];

/// An exit status for each of [`LEVELS`].
type Statuses = [i32; 3];

/// Of a render that cannot be done, such as `--ca live` without a cluster.
const REFUSED: Statuses = [2; 3];

const CA_FLAGS: [&[&str]; 9] = [
    &[],
    &["--ca=auto"],
    &["--ca=remove"],
    &["--ca=keep"],
    &["--ca=generate"],
    &["--ca=generate", "--ca-file=ca.pem", "--ca-key=ca.key"],
    &["--ca-file=ca.pem"],
    &["--ca-file=expired.pem"],
    &["--ca=live"],
];

const SELECTIONS: [&str; 3] = [
    "--select=Validating*/*",
    "--select=APIService/*",
    "--select=*/hook",
];

const CONFIGURATIONS: [&str; 6] = [
    "rules: {no-ca-source: note, cert-expired: warning, insecure-api-service: error}",
    "rules: {no-ca-source: 'off', ca-mismatch: note, missing-service-account: note}",
    "ignore: [{object: 'APIService/*'}, {object: 'CustomResourceDefinition/*'}]",
    "ignore: [{path: app.yaml, rule: no-ca-source}, {path: other.yaml}]",
    "trust: [{object: '*', source: controller}]",
    "trust: [{object: 'Validating*/hook', secret: hook-tls}]",
];

fn project() -> Project {
    let (project, authority) = (Project::new(), Authority::new("the user's CA"));
    project
        .write("ca.pem", authority.pem())
        .write("ca.key", authority.key().serialize_pem())
        .write("expired.pem", expired_authority().pem());
    project
}

fn statuses(project: &Project, arguments: &[&str]) -> Statuses {
    LEVELS.map(|level| {
        let outcome = project.caulk(&[arguments, &[level]].concat());
        outcome.code.expect("an exit status")
    })
}

/// The statuses of render on `input`, and of lint on its output. `None` if there is no output.
fn render_then_lint(
    project: &Project,
    input: &str,
    render_flags: &[&str],
    shared_flags: &[&str],
) -> (Statuses, Option<Statuses>) {
    project.write("app.yaml", input);
    let render = [&["render", "app.yaml"], render_flags, shared_flags].concat();
    let (of_render, rendered) = (statuses(project, &render), project.caulk(&render));
    if rendered.code != Some(0) {
        return (of_render, None);
    }
    project.write("app.yaml", rendered.stdout);
    let lint = [&["lint", "app.yaml"], shared_flags].concat();
    (of_render, Some(statuses(project, &lint)))
}

/// Writes the files that the flags name.
fn random_shared_flags(rng: &mut Rng, project: &Project) -> Vec<&'static str> {
    let mut flags = Vec::new();
    if rng.u8(..3) == 0 {
        project.write("previous.yaml", random::manifest(rng));
        flags.push("--previous=previous.yaml");
    }
    if rng.bool() {
        project.write("config.yaml", pick(rng, CONFIGURATIONS));
        flags.push("--config=config.yaml");
    }
    if rng.bool() {
        flags.push("--namespace=apps");
    }
    flags
}

/// Compares the two commands on the release and flags of each seed. Returns render's statuses.
fn compare(project: &Project, seeds: u64, cluster_flags: &[&str]) -> Vec<Statuses> {
    let mut seen = Vec::new();
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let input = random::manifest(rng);
        let mut flags = pick(rng, CA_FLAGS).to_vec();
        if rng.u8(..4) == 0 {
            flags.push(pick(rng, SELECTIONS));
        }
        if cluster_flags.is_empty() {
            flags.push("--offline");
        }
        let shared = [&random_shared_flags(rng, project), cluster_flags].concat();

        let (render, lint) = render_then_lint(project, &input, &flags, &shared);

        let expected = lint.unwrap_or(REFUSED);
        assert_eq!(render, expected, "seed {seed}: {flags:?} {shared:?}");
        seen.push(render);
    }
    let refused = seen.iter().filter(|&&statuses| statuses == REFUSED).count();
    assert!(refused < seen.len() / 3, "{refused} renders had no output");
    seen
}

#[test]
fn for_random_releases_and_flags() {
    let seen = compare(&project(), SEEDS, &[]);
    for statuses in [[0, 0, 0], [0, 1, 1], [1, 1, 1]] {
        assert!(seen.contains(&statuses), "no seed gave {statuses:?}");
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn for_random_releases_and_flags_with_a_cluster() {
    let (project, cluster) = (project(), Cluster::shared());
    project.write(
        "kubeconfig",
        cluster.kubeconfig_content(User::Admin).to_string(),
    );
    let (api, live) = (cluster.api(), serving(&new_pair()));
    api.create_namespace("apps");
    for kind in [WEBHOOK, "Secret", "ServiceAccount"] {
        api.apply("controller", &live.get(kind));
    }
    compare(&project, SEEDS / 3, &["--live", "--kubeconfig=kubeconfig"]);
}

/// Expects both commands to end with `status` under `--fail-on error`.
#[track_caller]
fn assert_both_end_with(status: i32, input: &Objects, flag: &str) {
    let (render, lint) = render_then_lint(&project(), &input.yaml(), &["--offline", flag], &[]);
    assert_eq!(Some(render), lint);
    assert_eq!(render[0], status);
}

#[test]
fn for_a_placeholder_whose_secret_has_no_ca() {
    let input = serving(&new_pair())
        .unset("Secret/data/ca.crt")
        .set(BUNDLE, "Cg==");
    assert_both_end_with(1, &input, "--ca=auto");
}

#[test]
fn for_an_expired_ca_file() {
    assert_both_end_with(1, &objects::with_outside_secret(), "--ca-file=expired.pem");
}

#[test]
fn for_a_misnamed_certificate_that_was_replaced() {
    let misnamed = Authority::new("test CA").issue(&["another.apps.svc"]);
    assert_both_end_with(1, &serving(&misnamed), "--ca=auto");
    assert_both_end_with(0, &serving(&misnamed), "--ca=generate");
}

/// Helm judges render's output next, and may read what caulk cannot.
#[test]
fn except_that_render_only_warns_of_an_unreadable_document() {
    let input = objects::plain_app().yaml() + "---\nkind: [\n";
    let statuses = render_then_lint(&project(), &input, &["--offline"], &[]);
    assert_eq!(statuses, ([0, 1, 1], Some([1, 1, 1])));
}
