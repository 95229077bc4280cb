//! `caulk upgrade` keeps random values, and gives every other value as plain Helm does.

use std::io::Write;
use std::process::Stdio;

use caulk::pki::sha256_hex;
use serde_json::Value;

use crate::plan::release::{GENCA, Release, deployment};
use crate::support::certificates::{base64, unbase64};
use crate::support::helm::Mode;

/// A password in `db`, and whatever `derived` makes of it in `client`.
fn with_password(derived: &str) -> String {
    let reads = "env: [{name: P, valueFrom: {secretKeyRef: {name: db, key: password}}}]";
    format!(
        r#"{{{{- $password := .Values.password | default (randAlphaNum 24) }}}}
apiVersion: v1
kind: Secret
metadata: {{name: db}}
data:
  password: {{{{ b64enc $password }}}}
---
apiVersion: v1
kind: Secret
metadata: {{name: client}}
stringData:
  derived: {{{{ {derived} | quote }}}}
{}      volumes: [{{name: data, persistentVolumeClaim: {{claimName: data}}}}]
"#,
        deployment(reads)
    )
}

fn secrets(release: &Release) -> [String; 2] {
    [("db", "password"), ("client", "derived")].map(|(name, key)| {
        let secret = release.api.get(&release.path("Secret", name));
        unbase64(secret["data"][key].as_str().unwrap())
    })
}

const URL: &str = r#"printf "postgres://app:%s@db/app" $password"#;

matrix!(a_random_password_stays_with_what_is_derived_from_it: helm3, helm4);
fn a_random_password_stays_with_what_is_derived_from_it(mode: Mode) {
    let release = Release::installed(mode, &with_password(URL));
    let [password, url] = secrets(&release);
    let said = release.upgrade().wrapped().succeeds().stderr;
    assert_eq!(secrets(&release), [password.clone(), url.clone()]);
    assert!(!said.contains(&password));

    release.change_to(&with_password(&URL.replace("@db", "@replica")));
    release.upgrade().wrapped().succeeds();
    assert_eq!(
        secrets(&release),
        [password, url.replace("@db", "@replica")]
    );
}

matrix!(a_hash_in_a_secret_stays_with_its_password: helm3);
fn a_hash_in_a_secret_stays_with_its_password(mode: Mode) {
    let release = Release::installed(mode, &with_password("sha256sum $password"));
    let before = secrets(&release);
    release.upgrade().wrapped().succeeds();
    assert_eq!(secrets(&release), before);
}

matrix!(what_the_chart_or_the_user_changes_beside_it_arrives: helm3);
fn what_the_chart_or_the_user_changes_beside_it_arrives(mode: Mode) {
    let release = Release::installed(mode, &with_password(URL));
    let [password, _] = secrets(&release);
    let basic = base64(format!("bob:{password}"));
    for (derived, expected) in [
        ("sha256sum $password", sha256_hex(password.as_bytes())),
        (
            r#"printf "bob:%s" $password | b64enc | print "Basic ""#,
            format!("Basic {basic}"),
        ),
        (
            r#"printf "%s %s" $password (toString now.UnixMilli)"#,
            format!("{password} "),
        ),
    ] {
        release.change_to(&with_password(derived));
        release.upgrade().wrapped().succeeds();
        let [kept, derived] = secrets(&release);
        assert!(
            kept == password && derived.starts_with(&expected),
            "{derived}"
        );
    }
}

matrix!(random_bytes_stay_and_the_notes_are_not_believed: helm3);
fn random_bytes_stay_and_the_notes_are_not_believed(mode: Mode) {
    let template =
        with_password(URL).replace("  password:", "  key: {{ randBytes 32 }}\n  password:");
    let release = Release::installed(
        mode,
        &(template + r#"{{ $_ := set .Values "drawn" $password }}"#),
    );
    // Helm renders the templates in reverse order of their names.
    release.helm.write(
        "chart/templates/NOTES.txt",
        "Log in with {{ .Values.drawn }}",
    );
    let data = || release.api.get(&release.path("Secret", "db"))["data"].take();
    let before = data();
    let said = release.upgrade().wrapped().succeeds().stderr;
    assert_eq!(data(), before);
    assert!(said.contains("the chart's notes show a value"), "{said}");
}

matrix!(a_renamed_password_stays_if_another_secret_still_holds_it: helm3);
fn a_renamed_password_stays_if_another_secret_still_holds_it(mode: Mode) {
    let release = Release::installed(mode, &with_password(URL));
    let data = |name| release.api.get(&release.path("Secret", name))["data"].take();
    let before = data("db");
    release.change_to(&with_password(URL).replace("name: db", "name: auth"));
    let said = release.upgrade().wrapped().succeeds().stderr;
    assert_eq!(data("auth"), before);
    assert!(!said.contains("regenerated-value"), "{said}");
}

matrix!(a_password_that_is_renamed_or_no_longer_given_is_a_loss: helm3);
fn a_password_that_is_renamed_or_no_longer_given_is_a_loss(mode: Mode) {
    let template = with_password(r#""nothing""#);
    let release = Release::installed(mode, &template);
    release.change_to(&template.replace("name: db", "name: auth"));
    release
        .upgrade()
        .wrapped()
        .fails_with("--accept=regenerated-value:Secret/auth");

    release.change_to(&template);
    release
        .upgrade()
        .flags(&["--set=password=changeme"])
        .succeeds();
    let forgetful = release.upgrade().wrapped().flags(&["--reset-values"]);
    forgetful.fails_with("--accept=regenerated-value:Secret/db");
}

matrix!(a_password_that_the_user_gives_replaces_it: helm3);
fn a_password_that_the_user_gives_replaces_it(mode: Mode) {
    let release = Release::installed(mode, &with_password(URL));
    let mut upgrade = release
        .upgrade()
        .wrapped()
        .flags(&["-f", "-"])
        .into_command();
    let mut upgrade = upgrade
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    upgrade
        .stdin
        .take()
        .unwrap()
        .write_all(b"password: chosen")
        .unwrap();
    assert!(upgrade.wait().unwrap().success());
    assert_eq!(
        secrets(&release),
        ["chosen", "postgres://app:chosen@db/app"]
    );
}

matrix!(a_password_that_cannot_be_kept_is_a_loss: helm3, helm4);
fn a_password_that_cannot_be_kept_is_a_loss(mode: Mode) {
    let settings = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {hash: {{ sha1sum $password }} }\n";
    let release = Release::installed(mode, &(with_password(URL) + settings));
    let before = secrets(&release);
    release
        .upgrade()
        .wrapped()
        .fails_with("--accept=regenerated-value:Secret/db");
    assert_eq!(secrets(&release), before);
}

/// What Helm 4 alters when it rewrites the YAML for a post-renderer.
const DELICATE: &str = "---
apiVersion: v1
kind: ConfigMap
metadata:
  name: delicate
  labels: &shared
    team: a
  annotations: *shared
data:
  folded: >
    one
      indented
    two
  last: |
    text
";

matrix!(helm_4_gives_the_same_values_with_caulk_attached: helm4);
fn helm_4_gives_the_same_values_with_caulk_attached(mode: Mode) {
    let release = Release::installed(mode, &format!("{GENCA}{DELICATE}"));
    let content = || -> [Value; 2] {
        let mut live = release.api.get(&release.path("ConfigMap", "delicate"));
        [live["data"].take(), live["metadata"]["annotations"].take()]
    };
    let plain = content();
    let said = release.upgrade().wrapped().succeeds().stderr;
    assert!(said.contains("kept the live"), "caulk had no hand in it");
    assert_eq!(content(), plain);
}
