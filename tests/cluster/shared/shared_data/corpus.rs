//! Renders of public charts, against their model-labelled sources and their listed defects.

use std::sync::LazyLock;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{Row, read, rows};
use crate::fixtures::objects::{CRD, Objects};
use crate::fixtures::project::Project;
use crate::fixtures::report::{NOTHING, Report, items, text};
use crate::fixtures::table::assert_rows;

/// The day after the renders made their certificates.
const NOW: &str = "--now=2026-12-26T00:00:00Z";
/// How the tables say that a cell is empty.
const BLANK: &str = "-";
/// The defects that show only when the API server dials the backend.
const FAULTS_OF_A_CALL: [&str; 2] = ["san-mismatch", "service-missing"];

struct Render {
    file: String,
    namespace: String,
    input: String,
    output: String,
    report: Report,
    defects: Vec<Row>,
}

static RENDERS: LazyLock<Vec<Render>> = LazyLock::new(|| {
    rows(&read("corpus/index.tsv"))
        .iter()
        .map(Render::of)
        .collect()
});

impl Render {
    fn of(entry: &Row) -> Self {
        let (file, namespace) = (entry["file"].clone(), entry["namespace"].clone());
        let (project, input) = (Project::new(), read(&format!("corpus/{file}")));
        let mut defects = rows(&read("corpus/defects.tsv"));
        defects.retain(|defect| defect["file"] == file && defect["severity"] != "benign");
        Self {
            output: project.render(&input, &flags(&namespace)),
            report: project.lint_piped(&input, &flags(&namespace)),
            file,
            namespace,
            input,
            defects,
        }
    }

    fn named(file: &str) -> &'static Self {
        RENDERS
            .iter()
            .find(|render| render.file == file)
            .unwrap_or_else(|| panic!("{file} is not in the index"))
    }

    fn is_healthy(&self) -> bool {
        self.defects.iter().all(|defect| defect["defect"] == "none")
    }

    /// Whether `object` is a CRD with one version, which has nothing to convert.
    fn is_never_called(&self, object: &str) -> bool {
        let Some(name) = object.strip_prefix("CustomResourceDefinition/") else {
            return false;
        };
        let crds = Objects::parse(&self.input).only(CRD).0;
        crds.iter().any(|crd| {
            crd["metadata"]["name"] == name && items(&crd["spec"]["versions"]).len() == 1
        })
    }

    /// The key of each line that the render took out (`-key`) or put in (`+key`).
    fn changed_keys(&self) -> Vec<String> {
        let diff = TextDiff::from_lines(&self.input, &self.output);
        let changes = diff
            .iter_all_changes()
            .filter(|change| change.tag() != ChangeTag::Equal);
        changes
            .map(|change| format!("{}{}", change.tag(), key_of(change.value())))
            .collect()
    }
}

fn flags(namespace: &str) -> Vec<&str> {
    if namespace == BLANK {
        vec![NOW]
    } else {
        vec![NOW, "--namespace", namespace]
    }
}

fn key_of(line: &str) -> &str {
    line.split_once(':').map_or(line, |(key, _)| key).trim()
}

fn object_of(entry: &Value) -> String {
    format!(
        "{}/{}",
        text(&entry["object"]["kind"]),
        text(&entry["object"]["name"])
    )
}

/// The rules of which one must report a kind of defect. Empty where caulk has no such rule.
fn rules_for(defect: &str) -> &'static [&'static str] {
    match defect {
        "none" | "duplicate-key" | "misspelt-field" => &[],
        "annotation-missing-certificate" => &["broken-injection"],
        "deprecated-serviceaccount" => &["deprecated-service-account"],
        // Beside a writer, an expired literal has one cause and so one finding.
        "expired-cert" => &["cert-expired", "hardcoded-ca-bundle"],
        "fail-closed-kube-system" | "fail-closed-own-pods" => &["webhook-deadlock"],
        "insecure-skip-verify" => &["insecure-api-service"],
        "no-source" => &["no-ca-source"],
        "placeholder-bundle" | "placeholder-on-crd" | "unsubstituted-variable" => {
            &["placeholder-ca-bundle"]
        }
        "removed-api-version" => &["removed-api-version"],
        "san-mismatch" => &["cert-name-mismatch"],
        "service-missing" => &["missing-service"],
        "stale-literal-bundle" => &["hardcoded-ca-bundle"],
        other => panic!("{other} is a new kind of defect: say which rule covers it"),
    }
}

/// The change that a render may make for a kind of defect.
fn repair_for(defect: &str) -> Option<&'static str> {
    match rules_for(defect) {
        ["placeholder-ca-bundle" | "hardcoded-ca-bundle" | "no-ca-source"] => Some("-caBundle"),
        ["deprecated-service-account"] => Some("+serviceAccountName"),
        _ => None,
    }
}

#[test]
#[ignore = "needs ../shared; run scripts/test"]
fn at_least_98_percent_of_sources_match_their_labels() {
    let labels = rows(&read("corpus/labels.tsv"));
    let mismatch = |label: &Row| {
        let object = format!("{}/{}", label["kind"], label["object"]);
        let is_labelled = |point: &&Value| {
            object_of(point) == object
                && point["webhook"].as_str().unwrap_or(BLANK) == label["webhook"]
        };
        let point = Render::named(&label["file"])
            .report
            .trust_points()
            .iter()
            .find(is_labelled);
        let (source, labelled) = (
            point.map(|point| text(&point["source"])),
            &label["source_class_model_labelled"],
        );
        (source != Some(labelled)).then(|| {
            format!(
                "{} {object}: {source:?}, labelled {labelled}",
                label["file"]
            )
        })
    };
    let mismatches: Vec<_> = labels.iter().filter_map(mismatch).collect();
    let matches = labels.len() - mismatches.len();
    println!(
        "{matches} of {} sources match their labels; the rest: {mismatches:#?}",
        labels.len()
    );
    assert!(matches > 0 && matches * 100 >= labels.len() * 98);
}

#[test]
#[ignore = "needs ../shared; run scripts/test"]
fn every_defect_that_a_rule_covers_is_reported() {
    let mut rows = Vec::new();
    for render in RENDERS.iter() {
        for defect in &render.defects {
            let (kind, object) = (&defect["defect"], &defect["object"]);
            let rules = rules_for(kind);
            let is_harmless = FAULTS_OF_A_CALL.contains(&&**kind) && render.is_never_called(object);
            if rules.is_empty() || is_harmless {
                continue;
            }
            let is_reported = render.report.findings().iter().any(|finding| {
                rules.contains(&text(&finding["rule"])) && object_of(finding) == *object
            });
            let name = format!("{} {object} {kind}", render.file);
            rows.push((name, is_reported, true));
        }
    }
    assert_rows(rows);
}

#[test]
#[ignore = "needs ../shared; run scripts/test"]
fn no_healthy_render_has_an_error() {
    assert_rows(
        RENDERS
            .iter()
            .filter(|render| render.is_healthy())
            .map(|render| {
                let errors: Vec<_> = render
                    .report
                    .verdicts()
                    .into_iter()
                    .filter(|verdict| verdict.starts_with("error"))
                    .collect();
                (&render.file, errors, NOTHING)
            }),
    );
}

#[test]
#[ignore = "needs ../shared; run scripts/test"]
fn healthy_renders_come_out_byte_for_byte() {
    let healthy = RENDERS.iter().filter(|render| render.is_healthy());
    assert_rows(healthy.map(|render| (&render.file, render.output == render.input, true)));
}

#[test]
#[ignore = "needs ../shared; run scripts/test"]
fn the_others_change_only_in_their_faulty_fields() {
    assert_rows(
        RENDERS
            .iter()
            .filter(|render| !render.is_healthy())
            .map(|render| {
                let repairs: Vec<_> = render
                    .defects
                    .iter()
                    .filter_map(|defect| repair_for(&defect["defect"]))
                    .collect();
                let mut unexplained = render.changed_keys();
                unexplained.retain(|change| !repairs.contains(&change.as_str()));
                (&render.file, unexplained, NOTHING)
            }),
    );
}

#[test]
#[ignore = "needs ../shared; run scripts/test"]
fn a_second_pass_changes_nothing() {
    assert_rows(
        RENDERS
            .iter()
            .filter(|render| render.output != render.input)
            .map(|render| {
                (
                    &render.file,
                    Project::new().render(&render.output, &flags(&render.namespace))
                        == render.output,
                    true,
                )
            }),
    );
}

#[test]
#[ignore = "needs ../shared; run scripts/test"]
fn kube_fledged_loses_exactly_its_literal() {
    let render = Render::named("kube-fledged-latest.yaml");
    let literal = render
        .input
        .split_inclusive('\n')
        .find(|line| key_of(line) == "caBundle")
        .expect("a literal");
    assert!(literal.ends_with("\r\n"));
    assert!(
        render.output == render.input.replacen(literal, "", 1),
        "changed: {:?}",
        render.changed_keys()
    );
}
