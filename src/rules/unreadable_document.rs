use super::{Component, Finding, Impact, Location, Needs, Rule, Severity};
use crate::manifest::{FieldPath, Origin, Unreadable};
use crate::trust::Graph;

pub static RULE: Rule = Rule {
    name: "unreadable-document",
    level: Severity::Error,
    summary: "A YAML document does not parse",
    explanation: "\
caulk could not read this document, so it has checked nothing in it. The other documents are still \
checked.

`caulk render` passes the document on unchanged, with a warning: Helm is the judge of YAML.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::TrustPoint,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let severity = if graph.context.operation.is_render {
        Severity::Warning
    } else {
        RULE.level
    };
    graph
        .context
        .unreadable
        .iter()
        .map(|unreadable| report(unreadable).severity(severity))
        .collect()
}

fn report(unreadable: &Unreadable) -> Finding {
    let (file, problem) = (&unreadable.file, &unreadable.problem);
    Finding {
        origin: Some(Origin {
            file: file.clone(),
            document: unreadable.document,
            path: FieldPath::default(),
        }),
        location: Some(Location {
            file: file.to_string(),
            line: Some(unreadable.line),
            column: Some(unreadable.column),
            ..Location::default()
        }),
        ..RULE
            .finding(format!("this document is not valid YAML: {problem}"))
            .help("Correct the syntax. Nothing in this document was checked.")
    }
}
