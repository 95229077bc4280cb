//! What `caulk audit` tells without a chart.

use serde_json::{Value, json};

use crate::plan::release::{GENCA, Release, crd, deployment, secret, webhook};
use crate::support::certificates::Authority;
use crate::support::command::run;
use crate::support::helm::Mode;
use crate::support::tools;
use crate::support::wait::wait_until;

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

matrix!(a_random_value_breaks_whatever_function_makes_it: helm3, helm4);
fn a_random_value_breaks_whatever_function_makes_it(mode: Mode) {
    for function in ["randAlpha 20", "randInt 0 999999999 | toString"] {
        let data = format!("pass: {{{{ {function} | b64enc }}}}");
        let release = Release::installed(mode, &secret("db", &data));
        let row = release.audit();
        assert_eq!(row["reasons"][0]["rule"], "regenerated-value", "{row:#}");
        assert_eq!(
            [&row["plainUpgrade"], &row["reasons"][0]["consequence"]],
            ["breaks", "gap"]
        );
        release.foresees("breaks", "differs at each render");
    }
}

const KEPT: &str = r#"{{ (lookup "v1" "Secret" .Release.Namespace "db").data | default dict | dig "pass" (randAlpha 9 | b64enc) }}"#;

matrix!(a_lookup_counts_only_if_the_stored_values_let_it_keep_the_value: helm3, helm4);
fn a_lookup_counts_only_if_the_stored_values_let_it_keep_the_value(mode: Mode) {
    let data = format!(
        "pass: {{{{ if .Values.fresh }}}}{{{{ randAlpha 9 | b64enc }}}}{{{{ else }}}}{KEPT}{{{{ end }}}}"
    );
    let release = Release::installed(mode, &secret("db", &data));
    assert_eq!(release.audit()["plainUpgrade"], "safe");
    release.upgrade().flags(&["--set=fresh=true"]).succeeds();
    assert_eq!(release.audit()["plainUpgrade"], "breaks");
}

matrix!(with_a_subchart_it_goes_by_what_changed_between_revisions: helm3);
fn with_a_subchart_it_goes_by_what_changed_between_revisions(mode: Mode) {
    for (helper, at_last) in [(KEPT, "safe"), ("{{ randAlpha 9 | b64enc }}", "breaks")] {
        let release = Release::installed(mode, &deployment(""));
        release.add_library(&format!("{{{{ define \"pass\" }}}}{helper}{{{{ end }}}}"));
        release.change_to(&secret("db", "pass: {{ include \"pass\" . }}"));
        release.upgrade().succeeds();
        assert_eq!(release.audit()["plainUpgrade"], "unknown");
        release.upgrade().succeeds();
        assert_eq!(release.audit()["plainUpgrade"], at_last);
    }
}

matrix!(a_disowned_placeholder_is_still_a_risk: helm3);
fn a_disowned_placeholder_is_still_a_risk(mode: Mode) {
    let release = Release::installed(mode, &webhook("caBundle: Cg=="));
    release.inject("rotator", &Authority::new("theirs").bundle());
    let caulk = |words: &[&str]| {
        let mut command = release.helm.beside(&tools::caulk());
        run(command
            .args(words)
            .args(["r", "-n", &release.helm.namespace])
            .env("HELM_BIN", "/no/helm"))
        .succeeds()
    };
    caulk(&["disown", "--yes"]);
    assert_eq!(release.audit()["plainUpgrade"], "breaks");
    let without_helm = caulk(&["audit"]).stdout;
    assert!(
        without_helm.contains("0 at risk, 1 unknown"),
        "{without_helm}"
    );
    release.foresees("breaks", "the live CA is lost");
}

matrix!(a_failed_revision_is_no_safe_rollback: helm3, helm4);
fn a_failed_revision_is_no_safe_rollback(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    let hook = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: x, annotations: {helm.sh/hook: post-upgrade}}\ndata: {not a key: ''}\n";
    release.change_to(&(deployment("") + hook));
    release.upgrade().fails_with("UPGRADE FAILED");
    release.change_to(&deployment(""));
    release.upgrade().succeeds();
    let row = release.audit();
    assert_eq!(rollbacks(&row), ["safe", "unknown", "safe"], "{row:#}");
    assert_eq!(row["rollback"][1]["status"], "failed");
}

matrix!(an_api_that_is_no_longer_served_is_refused: helm3, helm4);
fn an_api_that_is_no_longer_served_is_refused(mode: Mode) {
    let release = Release::installed(mode, &crd(&["v1", "v2"]));
    let group = format!("{}.example.com", release.helm.namespace);
    let is_served = || release.api.try_get(&format!("/apis/{group}/v2")).is_ok();
    wait_until("the CRD to be served", is_served);
    let widget = format!("---\napiVersion: {group}/v2\nkind: Widget\nmetadata: {{name: a}}\n");
    release.change_to(&(crd(&["v1", "v2"]) + &widget));
    release.upgrade().succeeds();
    let definition = release.path("CustomResourceDefinition", &format!("widgets.{group}"));
    release
        .api
        .set("admin", &definition, "/spec/versions/1/served", false);
    wait_until("the version to go", || !is_served());
    let row = release.audit();
    assert_eq!(row["plainUpgrade"], "refused", "{row:#}");
    release.upgrade().fails_with("UPGRADE FAILED");
}

matrix!(a_charts_own_refusal_quotes_no_stored_value: helm3, helm4);
fn a_charts_own_refusal_quotes_no_stored_value(mode: Mode) {
    let refusal = "{{ if .Release.IsUpgrade }}{{ fail \"hunter2 has expired\" }}{{ end }}\n";
    let row = Release::installed(mode, &(deployment("") + refusal)).audit();
    assert_eq!(row["plainUpgrade"], "refused", "{row:#}");
    assert!(!row.to_string().contains("hunter2"), "{row:#}");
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

matrix!(it_fails_only_for_what_is_at_risk_the_way_it_is_deployed: helm3, helm4);
fn it_fails_only_for_what_is_at_risk_the_way_it_is_deployed(mode: Mode) {
    let password = secret("db", "pass: {{ randAlpha 9 | b64enc }}");
    for template in [GENCA, &password, &webhook("caBundle: Cg==")] {
        let release = Release::installed(mode, template);
        if template.contains("Cg==") {
            release.inject("rotator", &Authority::new("theirs").bundle());
        }
        let audit = || run(&mut release.helm.caulk(&["audit"]));
        let at_risk = audit();
        assert_eq!(at_risk.code, Some(1));
        assert!(!at_risk.stdout.contains("--force-conflicts"));

        release.upgrade().wrapped().succeeds();
        audit().succeeds();
        let row = release.audit();
        assert_eq!(row["asDeployed"], "safe", "{row:#}");
        assert_eq!(row["lastUpgradeUsedCaulk"], true);

        if template == GENCA {
            release.upgrade().succeeds();
            assert_eq!(audit().code, Some(1));
            release.upgrade().through_caulk().succeeds();
            audit().succeeds();
        }
    }
}
