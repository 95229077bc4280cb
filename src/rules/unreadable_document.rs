use super::{Finding, Location, Rule, Severity};
use crate::manifest::{Origin, Path, Unreadable};
use crate::trust::Graph;

pub static RULE: Rule = Rule {
    name: "unreadable-document",
    level: Severity::Error,
    summary: "A YAML document does not parse",
    explanation: "\
caulk could not read this document, so it has checked nothing in it. The other documents are still checked.

`caulk render` passes the document on unchanged, with a warning: Helm is the judge of YAML.",
    applies_live: false,
    check: |graph: &Graph| graph.world.unreadable.iter().map(report).collect(),
};

fn report(unreadable: &Unreadable) -> Finding {
    let Unreadable { file, document, line, column, problem } = unreadable;
    Finding {
        origin: Some(Origin { file: file.clone(), document: *document, path: Path::default() }),
        location: Some(Location {
            file: file.to_string(),
            line: Some(*line),
            column: Some(*column),
            ..Location::default()
        }),
        ..RULE
            .finding(format!("this document is not valid YAML: {problem}"))
            .help("Correct the syntax. Nothing in this document was checked.")
    }
}
