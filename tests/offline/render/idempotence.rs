//! Rendering twice equals rendering once, for releases put together at random.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::fixtures::objects::{
    self, API_BUNDLE, BUNDLE, CRD_BUNDLE, Objects, WEBHOOK, new_pair, serving,
};
use crate::fixtures::project::Project;
use crate::support::certificates::{Pair, base64};

const SEEDS: u64 = 150;

fn pick<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    rng.choice(choices).expect("at least one choice")
}

fn random_bundle(rng: &mut Rng, pair: &Pair) -> Value {
    let texts = [
        String::new(),
        "Cg==".into(),
        "${CA}".into(),
        "not base64!".into(),
        pair.bundle(),
        pair.authority.clone(),
        base64(pair.bundle()),
        base64(pair.authority.clone() + &pair.key),
        objects::unrelated_bundle(),
    ];
    if rng.u8(..10) == 0 {
        Value::Null
    } else {
        pick(rng, texts).into()
    }
}

fn random_release(rng: &mut Rng) -> Objects {
    let pair = new_pair();
    let releases = [
        serving(&pair),
        serving(&pair).granting("hook"),
        objects::injected(),
        objects::self_patching(),
        objects::patched_by_job(),
        objects::with_outside_secret(),
        objects::without_source(),
    ];
    let mut release = pick(rng, releases)
        .with(objects::conversion_crd())
        .with(objects::api_service());
    for field in [BUNDLE, CRD_BUNDLE, API_BUNDLE] {
        if rng.bool() {
            release = release.set(field, random_bundle(rng, &pair));
        }
    }
    let variations: [fn(Objects) -> Objects; 7] = [
        |release| release.unset_pod("serviceAccountName"),
        |release| release.set_pod("serviceAccount", "hook"),
        |release| release.set("Service/metadata/resourceVersion", "7"),
        |release| release.set("Service/spec/ports/0/nodePort", 30443),
        |release| {
            release.set(
                "Deployment/spec/strategy",
                json!({"type": "Recreate", "rollingUpdate": {}}),
            )
        },
        |release| release.set("APIService/spec/insecureSkipTLSVerify", true),
        |release| release.annotate(WEBHOOK, "caulk/keep", "true"),
    ];
    release = variations
        .into_iter()
        .filter(|_| rng.u8(..3) == 0)
        .fold(release, |release, vary| vary(release));
    rng.shuffle(&mut release.0);
    release
}

#[test]
fn a_second_pass_changes_nothing() {
    let project = Project::new();
    project
        .write("previous.yaml", objects::plain_app().yaml())
        .write("ca.pem", new_pair().authority);
    let mut repaired = 0;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let release = random_release(rng);
        let input = pick(
            rng,
            [
                release.yaml(),
                release.yaml().replace('\n', "\r\n"),
                release.json_list(),
            ],
        );
        let flag = pick(
            rng,
            [
                "--ca=auto",
                "--previous=previous.yaml",
                "--ca=remove",
                "--ca=keep",
                "--ca-file=ca.pem",
            ],
        );

        let once = project.render(&input, &[flag]);
        assert_eq!(project.render(&once, &[flag]), once, "seed {seed}, {flag}");
        assert_eq!(
            Objects::parse(&once).0.len(),
            Objects::parse(&input).0.len(),
            "seed {seed}, {flag}"
        );
        repaired += u64::from(once != input);
    }
    assert!(
        repaired > SEEDS / 2,
        "only {repaired} inputs needed a repair, which proves little"
    );
}
