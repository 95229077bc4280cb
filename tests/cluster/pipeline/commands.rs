//! What the user has said holds in every command.

use crate::fixtures::objects::{self, BUNDLE, WEBHOOK};
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_contains;

#[test]
fn render_ignores_a_path_with_or_without_a_report() {
    let project = Project::new();
    project.write("app.yaml", objects::without_source().yaml());
    let render = [
        "render",
        "app.yaml",
        "--offline",
        "--fail-on=warning",
        "--config=config.yaml",
    ];
    for (path, status) in [("app.yaml", 0), ("other.yaml", 1)] {
        project.write("config.yaml", format!("ignore: [{{path: {path}}}]"));
        for report in [&[][..], &["--report=report.json"]] {
            let outcome = project.caulk(&[&render, report].concat());
            assert_eq!(outcome.code, Some(status), "{path} {report:?}");
        }
    }
}

#[test]
fn graph_leaves_out_a_rule_that_is_off() {
    let project = Project::new();
    let mismatched =
        objects::serving(&objects::new_pair()).set(BUNDLE, objects::unrelated_bundle());
    project.write("app.yaml", mismatched.yaml());
    for (level, is_shown) in [("error", true), ("off", false)] {
        project.write(".caulk.yaml", format!("rules: {{ca-mismatch: '{level}'}}"));
        for format in ["--format=text", "--format=mermaid"] {
            let graph = project.caulk(&["graph", "app.yaml", format]).stdout;
            assert_contains(&graph, "hook-tls");
            assert_eq!(graph.contains("ca-mismatch"), is_shown, "{graph}");
        }
    }
}

#[test]
fn gitops_leaves_out_an_object_that_is_kept() {
    let faulty = objects::injected().set(BUNDLE, "Cg==");
    let kept = faulty.clone().annotate(WEBHOOK, "caulk/keep", "true");
    for tool in ["argocd", "flux"] {
        for (objects, is_listed) in [(&faulty, true), (&kept, false)] {
            let outcome = Project::new().pipe(objects.yaml(), &["gitops", tool, "-"]);
            let settings = outcome.succeeds().stdout;
            assert_eq!(settings.contains(WEBHOOK), is_listed, "{settings}");
        }
    }
}

#[test]
fn a_mistyped_command_gets_a_suggestion() {
    for (typed, meant) in [
        ("docter", "doctor"),
        ("lnit", "lint"),
        ("upgarde", "upgrade"),
    ] {
        let outcome = Project::new().caulk(&[typed]).fails_with(meant);
        assert_eq!(outcome.code, Some(2));
    }
}
