//! `caulk graph`.

use crate::fixtures::charts::PLACEHOLDER_LINE;
use crate::fixtures::objects::{self, BUNDLE, Objects, new_pair, serving};
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_contains;

fn draw(objects: &Objects, format: &str) -> String {
    Project::new()
        .pipe(objects.yaml(), &["graph", "-", "--format", format])
        .succeeds()
        .stdout
}

#[test]
fn a_tree_leads_from_the_trust_point_to_the_ca() {
    let tree = draw(&serving(&new_pair()), "text");
    let links = [
        "ValidatingWebhookConfiguration/hook (check.example.com)",
        "Service apps/hook:443",
        "Deployment/hook",
        "hook-tls",
        "certificate CN=hook.apps.svc",
        "CA CN=test CA",
    ];
    assert_eq!(tree.lines().count(), links.len(), "{tree}");
    tree.lines()
        .zip(links)
        .for_each(|(line, link)| assert_contains(line, link));
}

#[test]
fn a_broken_link_is_marked_with_its_rule() {
    let broken = serving(&new_pair()).set(BUNDLE, objects::unrelated_bundle());
    assert!(draw(&broken, "text").ends_with("✗ broken: ca-mismatch\n"));
    assert_contains(&draw(&broken, "mermaid"), "-. \"ca-mismatch\" .-x");
}

#[test]
fn a_flowchart_joins_trust_points_that_share_a_backend() {
    let pair = new_pair();
    let chart = draw(
        &serving(&pair)
            .with(objects::api_service())
            .set(objects::API_BUNDLE, pair.bundle()),
        "mermaid",
    );
    assert!(chart.starts_with("flowchart LR\n"), "{chart}");
    assert_eq!(
        [
            chart.matches("Deployment/hook").count(),
            chart.matches("--> n1\n").count()
        ],
        [1, 2],
        "{chart}"
    );
}

#[test]
fn an_input_without_trust_points_says_so() {
    assert_eq!(
        draw(&objects::plain_app(), "text"),
        "No webhooks or APIServices.\n"
    );
}

#[test]
fn a_document_that_was_not_read_is_named() {
    let input = serving(&new_pair()).yaml() + "---\nkind: APIService\nspec:\n\tgroup: a\n";
    let outcome = Project::new().pipe(&input, &["graph", "-"]).succeeds();
    let line = input.lines().count();
    assert_contains(&outcome.stderr, &format!("<stdin>:{line} was not read: "));
    assert_contains(&outcome.stdout, "Deployment/hook");
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_chart_is_rendered_first() {
    for project in Project::with_each_helm() {
        let tree = project
            .write_webhook_chart("web", PLACEHOLDER_LINE)
            .caulk(&["graph", "web"])
            .succeeds()
            .stdout;
        assert_contains(&tree, "bundle placeholder (source: controller)");
    }
}
