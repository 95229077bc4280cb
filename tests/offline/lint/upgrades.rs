//! Lint plays an install and then an upgrade, with `lookup` answered from the install.

use crate::fixtures::charts::{GENERATED_PAIR, selecting_tier};
use crate::fixtures::objects::{WEBHOOK, api_service, self_patching};
use crate::fixtures::project::Project;
use crate::fixtures::report::NOTHING;
use crate::fixtures::table::{assert_contains, assert_rows};

const TEMPLATE: &str = "web/templates/all.yaml";
const LOOKUP: &str = "{{- $live := (lookup \"v1\" \"Secret\" \"apps\" \"gen-tls\").data }}\n";

/// The chart with `genCA`, whose Secret keeps its live keys, and whose bundle is `bundle`.
fn keeping_pair(bundle: &str) -> String {
    let kept =
        |key: &str, new: &str| format!("dig \"{key}\" ({new} | b64enc) (default dict $live)");
    let pair = GENERATED_PAIR
        .replace("$ca.Cert | b64enc", bundle)
        .replace("$pair.Cert | b64enc", &kept("tls.crt", "$pair.Cert"))
        .replace("$pair.Key | b64enc", &kept("tls.key", "$pair.Key"))
        .replace(
            "\ndata:\n",
            &format!(
                "\ndata:\n  ca.crt: {{{{ {} }}}}\n",
                kept("ca.crt", "$ca.Cert")
            ),
        );
    format!("{LOOKUP}{pair}")
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn only_a_lookup_that_keeps_the_whole_pair_excuses_a_generated_ca() {
    let helper = format!("{{{{ define \"unused\" }}}}{LOOKUP}{{{{ end }}}}\n");
    let kept_ca = "dig \"ca.crt\" ($ca.Cert | b64enc) (default dict $live)";
    let rows = [
        (
            "no lookup",
            GENERATED_PAIR.to_owned(),
            "warning regenerated-ca",
        ),
        (
            "in a hook",
            GENERATED_PAIR.replace(
                "gen-tls,",
                "gen-tls, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'},",
            ),
            "warning regenerated-ca",
        ),
        (
            "in an unused helper",
            helper + GENERATED_PAIR,
            "warning regenerated-ca",
        ),
        (
            "with an unused result",
            format!("{LOOKUP}{GENERATED_PAIR}"),
            "warning regenerated-ca",
        ),
        (
            "of the pair and the bundle",
            keeping_pair(kept_ca),
            "note regenerated-ca",
        ),
        (
            "of the pair alone",
            keeping_pair("$ca.Cert | b64enc"),
            "error ca-mismatch",
        ),
    ];
    for project in Project::with_each_helm() {
        assert_rows(rows.iter().map(|(name, template, expected)| {
            let report = project
                .write_chart("web")
                .write(TEMPLATE, template)
                .lint(&[]);
            (name, report.verdicts()[0].clone(), *expected)
        }));
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_password_is_reported_unless_the_upgrade_renders_it_again() {
    let secret = |value: &str| {
        format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\ndata:\n  password: {{{{ {value} }}}}\n"
        )
    };
    let looking_up = |name: &str| {
        let live = format!("(lookup \"v1\" \"Secret\" .Release.Namespace \"{name}\")");
        secret(&format!(
            "dig \"data\" \"password\" (randAlpha 9 | b64enc) {live}"
        ))
    };
    for project in Project::with_each_helm() {
        let fails = |template| {
            let project = project.write_chart("web").write(TEMPLATE, template);
            project.lint(&["--fail-on=warning"]).code == Some(1)
        };
        assert!(fails(secret("randAlpha 9 | b64enc")));
        assert!(fails(looking_up("another")));
        assert!(!fails(looking_up("db")));
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_placeholder_is_harmless_where_the_upgrade_looks_up_the_live_bundle() {
    let config = r#"      {{- $live := lookup "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "" "hook" }}
      caBundle: {{ if $live }}{{ (first $live.webhooks).clientConfig.caBundle }}{{ else }}Cg=={{ end }}
"#;
    for project in Project::with_each_helm() {
        let report = project.write_webhook_chart("web", config).lint(&[]);
        assert_eq!(report.verdicts(), ["note placeholder-ca-bundle"]);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn what_changes_at_every_upgrade_must_not_be_in_a_selector() {
    for project in Project::with_each_helm() {
        for tier in [
            "r{{ .Release.Revision }}",
            "v{{ .Chart.Version }}",
            "{{ ternary \"new\" \"old\" .Release.IsInstall }}",
        ] {
            project
                .write_chart("web")
                .write(TEMPLATE, selecting_tier(tier));
            assert_eq!(
                project.lint(&[]).verdicts(),
                ["error immutable-field"],
                "{tier}"
            );
        }
        assert_eq!(
            project
                .write(TEMPLATE, selecting_tier("a"))
                .lint(&[])
                .verdicts(),
            NOTHING
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_fix_that_would_have_plain_helm_delete_a_live_ca_needs_unsafe() {
    let chart = self_patching()
        .without(WEBHOOK)
        .with(api_service())
        .set("ClusterRole/rules/0/apiGroups/0", "apiregistration.k8s.io")
        .set("ClusterRole/rules/0/resources/0", "apiservices")
        .set("APIService/spec/caBundle", "Cg==");
    for project in Project::with_each_helm() {
        project.write_chart("web").write(TEMPLATE, chart.yaml());
        assert!(!project.caulk(&["lint"]).stdout.contains("--fix can repair"));
        assert_contains(&project.lint(&["--fix"]).notices(), "--unsafe");
        assert_eq!(project.read(TEMPLATE), chart.yaml());
        project.lint(&["--fix", "--unsafe"]);
        assert!(!project.read(TEMPLATE).contains("caBundle"));
    }
}
