//! Aliases whose anchor is in an earlier document, as when Helm 4 splits a `List` into its items.

use serde_json::Value;

use super::splice::{self, Splice};
use super::syntax::{self, AliasBudget, Anchors, Failure, UNKNOWN_ANCHOR};
use super::tree::Tree;
use super::{Error, Manifest, Schemas, emit};

impl Manifest {
    /// This stream with each such alias written out, so that every document stands alone.
    ///
    /// The annotation `source` names the file that a document came from. Anchors do not cross
    /// from one file to another, and an expanded alias does not take the annotation along.
    pub fn with_shared_anchors_written_out(self, source: &str) -> Result<Self, Error> {
        let mut problems = self.unreadable.iter().map(|document| document.problem);
        if !problems.any(|problem| problem == UNKNOWN_ANCHOR) {
            return Ok(self);
        }
        let Ok(text) = str::from_utf8(&self.text) else {
            return Ok(self);
        };
        let (mut anchors, mut budget) = (Anchors::default(), AliasBudget::default());
        let mut last_file = Value::Null;
        let mut splices = Vec::new();
        for (document, range) in self.documents.iter().enumerate() {
            let tree = match syntax::parse_after(&text[range.clone()], &anchors, &mut budget) {
                Ok(tree) => tree,
                Err(Failure::Syntax(..)) => continue,
                Err(Failure::Limit(limit)) => return Err(self.past_limit(document, limit)),
            };
            let file = tree.root.to_value()["metadata"]["annotations"][source].clone();
            if file == last_file {
                splices.extend(write_out(&tree, range.start, source));
            } else {
                anchors.clear();
            }
            anchors.extend(tree.anchors);
            last_file = file;
        }
        match splice::apply(text, &splices) {
            Some(text) => Self::parse(
                &self.file,
                super::encode(text.into(), self.encoding),
                Schemas::Skip,
            ),
            None => Ok(self),
        }
    }
}

fn write_out(tree: &Tree, document_start: usize, source: &str) -> Vec<Splice> {
    let mut splices = Vec::new();
    for (span, target) in &tree.inherited_aliases {
        let mut value = target.to_value();
        remove_annotation(&mut value, source);
        let range = document_start + span.start..document_start + span.end;
        splices.push(Splice::new(range, emit::flow(&value)));
    }
    splices
}

/// `value` may be a whole object, its metadata or its annotations.
fn remove_annotation(value: &mut Value, annotation: &str) {
    let Value::Object(fields) = value else { return };
    fields.shift_remove(annotation);
    if let Some(metadata) = fields.get_mut("metadata") {
        remove_annotation(metadata, annotation);
    }
    if let Some(Value::Object(annotations)) = fields.get_mut("annotations")
        && annotations.shift_remove(annotation).is_some()
        && annotations.is_empty()
    {
        fields.shift_remove("annotations");
    }
}
