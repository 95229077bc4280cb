//! Fields that a chart makes anew at each render.

use serde_json::{Value, json};

use super::{advice, remarks_in, spec_in};
use crate::fixtures::objects;
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_contains;
use crate::support::tools;

const PASSWORD: &str = "{{- $password := randAlphaNum 20 }}\n";
const AUTHORITY: &str = "{{- $ca := genCA \"test\" 365 }}\n";
const HOOK: &str = "{helm.sh/hook: pre-install}";

fn secret(name: &str, annotations: &str, fields: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\n\
         metadata:\n  name: {name}\n  annotations: {annotations}\n{fields}\n"
    )
}

fn deployment(name: &str, checksum: &str, secret: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\nspec:\n  \
         template:\n    metadata:\n      annotations:\n        checksum/all: {checksum}\n    \
         spec:\n      volumes:\n      - name: a\n        secret:\n          secretName: {secret}\n"
    )
}

/// A Secret with a certificate that `$ca` signed, and no copy of the CA.
fn signed_secret(name: &str, annotations: &str) -> String {
    let data = "data:\n  crt: {{ .Cert | b64enc }}\n  key: {{ .Key | b64enc }}";
    let secret = secret(name, annotations, data);
    format!("{{{{ with genSignedCert \"{name}\" nil nil 365 $ca }}}}\n{secret}{{{{ end }}}}\n")
}

fn advice_for(tool: &str, parts: &[&str]) -> String {
    let project = Project::with_helm(tools::helm4());
    project.write_chart("web");
    project.write("web/templates/all.yaml", parts.concat());
    let outcome = project.caulk(&["gitops", tool, "web", "--release=web", "-n", "apps"]);
    outcome.succeeds().stdout
}

/// Argo CD's paths, by the name of their object.
fn ignored_in(output: &str) -> Value {
    let (spec, mut paths) = (spec_in(output), json!({}));
    for entry in spec["ignoreDifferences"].as_array().into_iter().flatten() {
        paths[entry["name"].as_str().unwrap()] = entry["jqPathExpressions"].clone();
    }
    paths
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn passwords_checksums_and_timestamps_are_ignored() {
    let output = advice_for(
        "argocd",
        &[
            PASSWORD,
            &secret(
                "db",
                "{}",
                "stringData:\n  user: a\n  word: {{ $password }}",
            ),
            &deployment("web", "{{ $password | sha256sum }}", "db"),
            &deployment("clock", "{{ now | unixEpoch | quote }}", "none"),
            &deployment("still", "fixed", "db"),
        ],
    );
    let checksum = json!([".spec.template.metadata.annotations[\"checksum/all\"]"]);
    assert_eq!(
        ignored_in(&output),
        json!({"db": [".data.word", ".stringData.word"], "web": checksum, "clock": checksum})
    );
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_password_with_a_copy_in_a_hook_is_frozen_nowhere() {
    let url = "data:\n  url: {{ printf \"db://a:%s@db\" $password | b64enc }}";
    let fields = "data:\n  word: {{ $password | b64enc }}\n  own: {{ randAlpha 12 | b64enc }}";
    let output = advice_for(
        "argocd",
        &[
            PASSWORD,
            &secret("db", "{}", fields),
            &secret("client", HOOK, url),
            &deployment("web", "{{ $password | sha256sum }}", "db"),
        ],
    );
    assert_eq!(ignored_in(&output), json!({"db": [".data.own"]}));
    assert_contains(&remarks_in(&output), "Secret/client is a hook");
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn all_that_a_ca_signed_is_frozen_together_or_not_at_all() {
    let pair = json!([".data.crt", ".data.key"]);
    for (annotations, expected) in [
        ("{}", json!({"ca": [".data.crt"], "a": pair, "b": pair})),
        (
            "{helm.sh/hook: test}",
            json!({"ca": [".data.crt"], "a": pair}),
        ),
        (HOOK, json!({})),
        ("{argocd.argoproj.io/hook: PreSync}", json!({})),
        ("{caulk/keep: 'true'}", json!({})),
    ] {
        let output = advice_for(
            "argocd",
            &[
                AUTHORITY,
                &secret("ca", "{}", "data:\n  crt: {{ $ca.Cert | b64enc }}"),
                &signed_secret("a", "{}"),
                &signed_secret("b", annotations),
            ],
        );
        assert_eq!(ignored_in(&output), expected, "{annotations}");
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_reference_to_a_random_name_follows_the_name() {
    let output = advice_for(
        "argocd",
        &[
            "{{- $name := printf \"db-%s\" (randAlpha 8 | lower) }}\n",
            &secret("{{ $name }}", "{}", ""),
            &deployment("web", "fixed", "{{ $name }}"),
        ],
    );
    assert_eq!(ignored_in(&output), json!({}));
    assert_contains(&remarks_in(&output), "a Secret gets a new name");
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn freezing_a_whole_file_comes_with_a_warning() {
    let file = "stringData:\n  file: |\n    user: a\n    word: {{ $password }}";
    let output = advice_for("argocd", &[PASSWORD, &secret("db", "{}", file)]);
    assert_contains(&remarks_in(&output), "Only a part of stringData.file");
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn flux_is_told_that_ignoring_keeps_no_password() {
    let looked_up = "{{- with lookup \"v1\" \"Secret\" .Release.Namespace \"db\" }}\
        {{ $password = b64dec .data.word }}{{ end }}\n";
    let secret = secret("db", "{}", "stringData:\n  word: {{ $password }}");
    for (lookup, remark) in [("", "ignoring cannot help"), (looked_up, "keeps them")] {
        let output = advice_for("flux", &[PASSWORD, lookup, &secret]);
        assert_eq!(spec_in(&output), Value::Null);
        assert_contains(&remarks_in(&output), remark);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn only_a_chart_can_be_said_to_need_nothing() {
    let fixed = secret("db", "{}", "stringData: {word: fixed}");
    assert_contains(&advice_for("argocd", &[&fixed]), "no entries are needed");

    let stored = advice("argocd", &objects::serving(&objects::new_pair()));
    assert!(!stored.contains("no entries are needed"), "{stored}");
    assert_contains(&remarks_in(&stored), "give caulk the chart");
}
