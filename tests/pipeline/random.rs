//! Releases put together at random.

use fastrand::Rng;
use serde_json::{Value, json};
use time::Duration;

use crate::fixtures::objects::{
    self, API_BUNDLE, BUNDLE, CRD_BUNDLE, HOST, Objects, WEBHOOK, new_pair, serving,
};
use crate::support::certificates::{Authority, Pair, base64};

const VARIATIONS: [fn(Objects) -> Objects; 8] = [
    |release| release.unset_pod("serviceAccountName"),
    |release| release.set_pod("serviceAccount", "hook"),
    |release| release.set("Service/metadata/resourceVersion", "7"),
    |release| release.set("Service/spec/ports/0/nodePort", 30443),
    |release| {
        let strategy = json!({"type": "Recreate", "rollingUpdate": {}});
        release.set("Deployment/spec/strategy", strategy)
    },
    skipping_verification,
    |release| release.annotate(WEBHOOK, "caulk/keep", "true"),
    |release| release.annotate(WEBHOOK, "caulk/ignore", "all"),
];

pub fn pick<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    rng.choice(choices).expect("at least one choice")
}

fn bundle(rng: &mut Rng, pair: &Pair) -> Value {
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

fn skipping_verification(mut release: Objects) -> Objects {
    for object in &mut release.0 {
        if object["kind"] == "APIService" {
            object["spec"]["insecureSkipTLSVerify"] = true.into();
        }
    }
    release
}

pub fn expired_authority() -> Authority {
    Authority::valid("expired CA", Duration::days(-400)..Duration::days(-35))
}

fn pair(rng: &mut Rng) -> Pair {
    match rng.u8(..8) {
        0 => Authority::new("test CA").issue(&["another.apps.svc"]),
        1 => expired_authority().issue(&[HOST]),
        2 => Authority::valid("old CA", Duration::days(-400)..Duration::days(9)).issue(&[HOST]),
        _ => new_pair(),
    }
}

fn release(rng: &mut Rng) -> Objects {
    let pair = pair(rng);
    let releases = [
        serving(&pair),
        serving(&pair).unset("Secret/data/ca.crt"),
        serving(&pair).granting("hook"),
        objects::injected(),
        objects::self_patching(),
        objects::patched_by_job(),
        objects::with_outside_secret(),
        objects::without_source(),
    ];
    let mut release = pick(rng, releases);
    if rng.u8(..4) > 0 {
        release = release.set(BUNDLE, bundle(rng, &pair));
    }
    let others = [
        (objects::conversion_crd(), CRD_BUNDLE),
        (objects::api_service(), API_BUNDLE),
    ];
    for (object, field) in others {
        if rng.bool() {
            continue;
        }
        release = release.with(object);
        if rng.bool() {
            release = release.set(field, bundle(rng, &pair));
        }
    }
    for vary in VARIATIONS {
        if rng.u8(..4) == 0 {
            release = vary(release);
        }
    }
    rng.shuffle(&mut release.0);
    release
}

/// A release as text, in one of the ways that tools write it.
pub fn manifest(rng: &mut Rng) -> String {
    let release = release(rng);
    match rng.u8(..3) {
        0 => release.yaml(),
        1 => release.yaml().replace('\n', "\r\n"),
        _ => release.json_list(),
    }
}
