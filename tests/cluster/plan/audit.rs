//! What `caulk audit` tells without a chart.

use serde_json::{Value, json};

use crate::plan::release::{GENCA, Release, deployment, secret};
use crate::support::certificates::Authority;
use crate::support::command::run;
use crate::support::helm::Mode;
use crate::support::tools;

fn rollbacks(row: &Value) -> Vec<&str> {
    let all = row["rollback"].as_array().unwrap().iter();
    all.map(|it| it["verdict"].as_str().unwrap()).collect()
}

matrix!(an_ordinary_release_needs_nothing: helm3, helm4);
fn an_ordinary_release_needs_nothing(mode: Mode) {
    let release = Release::installed(mode, &(deployment("") + &secret("db", "pass: YQ==")));
    release.upgrade().succeeds();
    let row = release.audit();
    assert_eq!(
        [&row["plainUpgrade"], &row["advice"]],
        ["safe", ""],
        "{row:#}"
    );
    assert_eq!(row["revision"], 2);
    assert_eq!(row["lastUpgradeUsedCaulk"], Value::Null);
    assert_eq!(rollbacks(&row), ["safe", "safe"]);
}

matrix!(a_rollback_to_another_certificate_breaks: helm3, helm4);
fn a_rollback_to_another_certificate_breaks(mode: Mode) {
    let release = Release::installed(mode, GENCA);
    release
        .upgrade()
        .through_caulk_with(&["--rotate"])
        .succeeds();
    let row = release.audit();
    assert_eq!(row["plainUpgrade"], "breaks", "{row:#}");
    assert_eq!(row["lastUpgradeUsedCaulk"], true);
    assert_eq!(rollbacks(&row), ["breaks", "safe"], "{row:#}");
}

matrix!(a_placeholder_is_a_risk_with_or_without_caulk_in_the_history: helm3, helm4);
fn a_placeholder_is_a_risk_with_or_without_caulk_in_the_history(mode: Mode) {
    let template = GENCA.split("---").last().unwrap();
    let release = Release::installed(mode, &template.replace("{{ $ca.Cert | b64enc }}", "Cg=="));
    let webhook = release.path("ValidatingWebhookConfiguration", &release.helm.namespace);
    let bundle = Authority::new("theirs").bundle();
    let field = "/webhooks/0/clientConfig/caBundle";
    release.api.set("rotator", &webhook, field, bundle);
    let expected = match mode {
        Mode::Helm4 => "refused",
        _ => "breaks",
    };
    let row = release.audit();
    assert_eq!(row["plainUpgrade"], expected, "{row:#}");
    assert_eq!(row["lastUpgradeUsedCaulk"], false);

    release.upgrade().through_caulk().succeeds();
    assert_eq!(release.audit()["plainUpgrade"], expected);
    release.foresees(expected, "");
}

matrix!(a_random_password_is_never_safe: helm3);
fn a_random_password_is_never_safe(mode: Mode) {
    let release = Release::installed(mode, &secret("db", "pass: {{ randAlpha 20 | b64enc }}"));
    assert_eq!(release.audit()["plainUpgrade"], "unknown");
    release.upgrade().succeeds();
    assert_eq!(release.audit()["plainUpgrade"], "breaks");
}

matrix!(a_damaged_record_is_unknown_and_a_wrong_name_an_error: helm3);
fn a_damaged_record_is_unknown_and_a_wrong_name_an_error(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    let record = release.path("Secret", "sh.helm.release.v1.r.v1");
    let damage = json!({"data": {"release": "YQ=="}});
    release.api.merge("test", &record, &damage);
    assert_eq!(release.audit()["plainUpgrade"], "unknown");
    let mut audit = release.helm.beside(&tools::caulk());
    run(audit.args(["audit", "other", "-A"])).fails_with("there is no release other");
}
