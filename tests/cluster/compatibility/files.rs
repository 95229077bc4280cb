//! Configuration files, baselines and the annotations that users write.

use serde_json::json;

use crate::compatibility::{NOW, project};
use crate::fixtures::objects::Objects;
use crate::fixtures::report::NOTHING;

#[test]
fn a_configuration_with_every_key_has_the_same_effect() {
    let project = project();
    for name in [".caulk.yml", ".caulk.yaml"] {
        let manifest = format!("in{name}/faulty.yaml");
        project
            .write(&format!("in{name}/{name}"), project.read("config.yaml"))
            .write(&manifest, project.read("faulty.yaml"));
        assert_eq!(
            project.lint(&[&manifest, NOW]).verdicts(),
            ["note insecure-api-service", "warning orphaned-field"]
        );
    }
}

#[test]
fn every_source_can_be_configured() {
    let project = project();
    let sources = [
        "secret",
        "cert-manager",
        "openshift",
        "insecure",
        "controller",
        "external",
        "job",
        "system-roots",
        "none",
    ];
    for source in sources {
        project.write(
            ".caulk.yaml",
            format!("trust: [{{object: '*', source: {source}}}]"),
        );
        let report = project.lint(&["bare.yaml", NOW]);
        assert_eq!(report.trust_points()[0]["source"], source);
    }
}

#[test]
fn a_baseline_excuses_the_same_findings() {
    let report = project().lint(&["faulty.yaml", "--baseline=baseline.json", NOW]);
    for rule in ["cert-expired", "insecure-api-service", "orphaned-field"] {
        let is_reported = report
            .findings()
            .iter()
            .any(|finding| finding["rule"] == rule);
        assert!(!is_reported, "{rule}");
    }
    assert_eq!(report.code, Some(0));
}

#[test]
fn annotations_silence_findings_and_stop_edits() {
    let project = project();
    let service = Objects::parse(&project.read("faulty.yaml")).only("Service");
    assert_ne!(project.render_objects(&service, &[]), service);

    let kept = service.clone().annotate("Service", "caulk/keep", "true");
    assert_eq!(project.render_objects(&kept, &[]), kept);
    for rules in ["all", "cert-expired,orphaned-field"] {
        let silenced = service.clone().annotate("Service", "caulk/ignore", rules);
        assert_eq!(project.lint_piped(silenced.yaml(), &[]).verdicts(), NOTHING);
    }
}

#[test]
fn the_keys_that_came_with_0_2_have_the_same_effect() {
    let project = project();
    project.write("tree/.caulk.yaml", project.read("0.2.0/config.yaml"));
    for file in ["baseline.json", "faulty.yaml", "bare.yaml"] {
        project.write(&format!("tree/{file}"), project.read(file));
    }
    let report = project.lint(&["tree", NOW]);
    assert_eq!(report.code, Some(0));
    assert!(!json!(report.findings()).to_string().contains("bare.yaml"));
}
