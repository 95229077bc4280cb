//! In a source file a variable is unknown: a note, no error and no edit.

use crate::fixtures::charts::{faulty_service, webhook_template};
use crate::fixtures::objects::{BUNDLE, INJECT_FROM, WEBHOOK, injected, self_patching};
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_contains;

#[test]
fn a_bundle_that_is_a_variable_is_one_note_and_stays() {
    let project = Project::new();
    project.write("backend.yaml", self_patching().without(WEBHOOK).yaml());
    for variable in [
        "${CA_BUNDLE}",
        "$CA",
        "$(CA)",
        "{{ ca_bundle }}",
        "'{{ .CA }}'",
        "CA_BUNDLE",
        "<path:secret/ca#pem>",
        "ENC[AES256_GCM,data:AAAA,type:str]",
    ] {
        let text = webhook_template(&format!("      caBundle: {variable}\n"));
        let report = project.write("webhook.yaml", &text).lint(&["--fix"]);
        assert_eq!(report.only_finding()["severity"], "note", "{variable}");
        assert_eq!(project.read("webhook.yaml"), text);
    }
}

#[test]
fn a_reference_with_a_variable_is_not_called_broken() {
    let project = Project::new();
    for reference in [
        "${NAMESPACE}/hook-cert",
        "CERTIFICATE_NAMESPACE/CERTIFICATE_NAME",
    ] {
        project.write(
            "app.yaml",
            injected().annotate(WEBHOOK, INJECT_FROM, reference).yaml(),
        );
        assert_eq!(
            project.lint(&["--fail-on=warning"]).code,
            Some(0),
            "{reference}"
        );
    }
}

#[test]
fn a_variable_elsewhere_excuses_nothing() {
    let project = Project::new();
    project.write("web.yaml", faulty_service("${NAME}"));
    assert_eq!(project.lint(&[]).verdicts(), ["error orphaned-field"]);
}

#[test]
fn piped_manifests_are_finished_so_a_variable_in_them_is_a_fault() {
    let report = Project::new().lint_piped(injected().set(BUNDLE, "${CA_BUNDLE}").yaml(), &[]);
    assert_eq!(report.verdicts(), ["error placeholder-ca-bundle"]);
}

#[test]
fn a_file_that_sops_has_sealed_is_not_fixed() {
    let project = Project::new();
    let sealed = faulty_service("web") + "sops:\n  mac: ENC[AES256_GCM,data:AAAA,type:str]\n";
    let report = project.write("web.yaml", &sealed).lint(&["--fix"]);
    assert_contains(&report.notices(), "SOPS");
    assert_eq!((report.code, project.read("web.yaml")), (Some(1), sealed));
}
