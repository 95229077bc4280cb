//! `caulk plan` foretells the real post-renderer: edit for edit, and whether it stops Helm.
//!
//! `CAULK_AGREEMENTS=200 scripts/test --test cluster plan::agreement` runs more seeds.

use std::fs;
use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::fixtures::objects::{self, BUNDLE, CRD, Objects, WEBHOOK};
use crate::fixtures::random::{self, pick};
use crate::plan::release::json_of;
use crate::support::api::{self, Api};
use crate::support::cert_manager;
use crate::support::cluster::{Cluster, Options};
use crate::support::command::{Outcome, run};
use crate::support::helm::{Helm, Mode};
use crate::support::tools;
use crate::support::wait::wait_until;

const MODES: [Mode; 5] = [
    Mode::Helm3,
    Mode::Helm3Force,
    Mode::Helm3Then4,
    Mode::Helm4,
    Mode::Helm4ForceConflicts,
];
const CA_FLAGS: [&str; 8] = [
    "--ca=auto",
    "--ca=auto",
    "--ca=remove",
    "--ca=keep",
    "--ca=generate",
    "--ca=live",
    "--rotate",
    "--offline",
];
const STOP_FLAGS: [&str; 4] = [
    "--color=never",
    "--fail-on=never",
    "--fail-on=error",
    "--fail-on=warning",
];
const GEN_CA: &str = r#"{{- $ca := genCA "ca" 365 }}
{{- $pair := genSignedCert "hook" nil (list "hook.apps.svc") 365 $ca }}
"#;

/// What the post-renderer does.
#[derive(Debug, PartialEq)]
struct Conduct {
    edits: Vec<String>,
    stops: bool,
}

#[test]
#[ignore = "needs Helm and an API server; run scripts/test"]
fn on_random_releases_and_flags() {
    let seeds = std::env::var("CAULK_AGREEMENTS").map_or(20, |it| it.parse().expect("a number"));
    // The releases have fixed names.
    let cluster = Cluster::start(&Options::default());
    cluster.api().create_namespace("apps");
    cert_manager::define_kinds(&cluster.api());
    let all: Vec<_> = (0..seeds).map(|seed| compare(&cluster, seed)).collect();
    let edits: usize = all.iter().map(|it| it.edits.len()).sum();
    let stops = all.iter().filter(|it| it.stops).count();
    println!("{seeds} seeds agree, with {edits} edits and {stops} stops");
    assert!(edits > all.len() / 2 && stops > 0 && stops < all.len());
}

fn compare(cluster: &Cluster, seed: u64) -> Conduct {
    let (rng, api) = (&mut Rng::with_seed(seed), cluster.api());
    let helm = Helm::new(pick(rng, MODES), cluster, "apps");
    fs::create_dir_all(helm.home().join("chart/templates")).unwrap();
    helm.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: demo\nversion: 1.0.0\n",
    );

    // An install that fails halfway leaves as good a start as any.
    let first = chart(rng);
    helm.write("chart/templates/all.yaml", template(&first));
    run(with_chart(&mut helm.command("install")).arg("--no-hooks"));
    let configuration = api::path(WEBHOOK, "", "hook");
    if rng.bool() && api.try_get(&configuration).is_ok() {
        api.set(
            "controller",
            &configuration,
            &BUNDLE[WEBHOOK.len()..],
            objects::unrelated_bundle(),
        );
    }
    let second = if rng.bool() {
        first.clone()
    } else {
        chart(rng)
    };
    helm.write("chart/templates/all.yaml", template(&second));

    let ca_flag = pick(rng, CA_FLAGS);
    let mut upgrade = helm.command("upgrade");
    // No controller runs here that could finish a hook.
    with_chart(&mut upgrade).args(["--install", "--timeout=1s"]);
    upgrade.arg(format!("--post-renderer-args={ca_flag}"));
    upgrade.arg(format!("--post-renderer-args={}", pick(rng, STOP_FLAGS)));
    let is_wrapped = ca_flag != "--offline" && rng.bool();
    if !is_wrapped {
        helm.attach_caulk(&mut upgrade, "upgrade");
    }
    let mut plan = helm.beside(&tools::caulk());
    plan.env("HELM_BIN", upgrade.get_program())
        .args(["plan", "--format=json"]);
    let planned = run(plan
        .args(upgrade.get_args().skip(1))
        .env("CAULK_LOG", "debug"));
    if is_wrapped {
        upgrade = helm.wrapped(&upgrade);
    }
    let real = run(upgrade.env("CAULK_LOG", "debug"));

    // A new certificate is another in each run.
    let is_random = ca_flag == "--ca=generate" || template(&second).contains("$pair.Cert");
    let reasons = json_of(&planned)["reasons"]["withCaulk"].to_string();
    let foretold = Conduct {
        edits: edits_in(&planned, is_random),
        stops: json_of(&planned)["outcome"]["stops"] == true,
    };
    let done = Conduct {
        edits: edits_in(&real, is_random),
        stops: ["error while running post render", "caulk: stopped"]
            .iter()
            .any(|it| real.stderr.contains(it)),
    };
    assert_eq!(foretold, done, "seed {seed}: {upgrade:?}\n{reasons}");
    clean_up(&api, first.0.iter().chain(&second.0));
    done
}

fn with_chart(command: &mut Command) -> &mut Command {
    command.args(["r", "./chart", "--disable-openapi-validation"])
}

/// A random release that the API server can store, perhaps with a hook or a `genCA` pair.
fn chart(rng: &mut Rng) -> Objects {
    let mut release = random::release(rng);
    let has_secret = release.0.iter().any(|object| object["kind"] == "Secret");
    if has_secret && rng.bool() {
        release = release
            .set(BUNDLE, "{{ $ca.Cert | b64enc }}")
            .set("Secret/data/ca.crt", "{{ $ca.Cert | b64enc }}")
            .set("Secret/data/tls.crt", "{{ $pair.Cert | b64enc }}")
            .set("Secret/data/tls.key", "{{ $pair.Key | b64enc }}");
    }
    for object in &mut release.0 {
        let kind = object["kind"].as_str().unwrap().to_owned();
        if matches!(kind.as_str(), "Secret" | WEBHOOK) && rng.u8(..6) == 0 {
            object["metadata"]["annotations"]["helm.sh/hook"] = "pre-install,pre-upgrade".into();
        }
        complete(&kind, &mut object["spec"]);
        object
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
    }
    release
}

/// Adds the required fields that the fixtures leave out.
fn complete(kind: &str, spec: &mut Value) {
    match kind {
        "Deployment" => spec["selector"] = json!({"matchLabels": {"app": "hook"}}),
        "Job" => {
            spec["template"]["spec"]["restartPolicy"] = "Never".into();
            spec["template"]["spec"]["serviceAccount"] = "patcher".into();
        }
        "APIService" => {
            spec["groupPriorityMinimum"] = 1.into();
            spec["versionPriority"] = 1.into();
        }
        CRD => {
            let schema = json!({"openAPIV3Schema": {"type": "object"}});
            spec["scope"] = "Cluster".into();
            spec["names"] = json!({"kind": "Widget", "plural": "widgets"});
            spec["versions"] =
                json!([{"name": "v2", "served": true, "storage": true, "schema": schema}]);
        }
        _ => {}
    }
}

fn template(release: &Objects) -> String {
    let text = release.yaml();
    // Making the keys takes longer than all the rest.
    if text.contains("$pair") {
        GEN_CA.to_owned() + &text
    } else {
        text
    }
}

/// The edits in the debug log, in order of object and field.
fn edits_in(outcome: &Outcome, is_random: bool) -> Vec<String> {
    let lines = outcome
        .stderr
        .lines()
        .take_while(|it| !it.contains("planning again"));
    let edits = lines.filter_map(|line| Some(line.split_once(": edit ")?.1));
    let mut edits: Vec<_> = edits
        .map(|edit| match edit.split_once(" to ") {
            Some((field, _)) if is_random => field.to_owned(),
            _ => edit.to_owned(),
        })
        .collect();
    edits.sort();
    // The wrapper plans each edit before its post-renderer makes it.
    edits.dedup();
    edits
}

fn clean_up<'a>(api: &Api, objects: impl Iterator<Item = &'a Value>) {
    for object in objects {
        let path = match object["kind"].as_str().unwrap() {
            kind @ ("Certificate" | "Issuer") => format!(
                "{}/namespaces/apps/{}s",
                cert_manager::ROOT,
                kind.to_lowercase()
            ),
            _ => api::path_of(object),
        };
        _ = api.delete(&format!("{path}?propagationPolicy=Background"));
        if object["kind"] == CRD {
            wait_until("the CRD to go", || api.try_get(&path).is_err());
        }
    }
    api.delete(&api::collection("Secret", "apps")).unwrap();
}
