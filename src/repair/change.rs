//! One decision about one object, as edits.

use std::collections::HashMap;

use serde_json::Value;

use crate::history::edits::digest;
use crate::manifest::{Action, Edit, FieldPath, Object, ObjectName, Origin};

/// The edits that one decision makes to an object, and their description.
#[derive(Clone)]
pub struct Change {
    pub object: ObjectName,
    /// `None` for a live object.
    pub origin: Option<Origin>,
    /// The field that findings about this fault point at.
    pub about: FieldPath,
    pub edits: Vec<Edit>,
    /// What was done and why, with nothing private. Empty for bookkeeping.
    pub summary: String,
    /// The backend that the change is for. Changes for one backend are reported together.
    pub backend: Option<String>,
    /// Something else supplies the value, so even a template that computes it can do without.
    pub is_redundant: bool,
}

impl Change {
    /// A change of one field.
    pub(super) fn new(
        object: &Object,
        path: FieldPath,
        action: Action,
        summary: impl Into<String>,
    ) -> Self {
        Self {
            object: object.full_name(),
            origin: object.origin.clone(),
            about: path.clone(),
            edits: vec![Edit { path, action }],
            summary: summary.into(),
            backend: None,
            is_redundant: false,
        }
    }

    /// A change that sets one field.
    pub(super) fn set(
        object: &Object,
        path: FieldPath,
        value: impl Into<Value>,
        summary: impl Into<String>,
    ) -> Self {
        Self::new(object, path, Action::Set(value.into()), summary)
    }

    /// Sets the field that findings point at, where that is not the edited one.
    pub(super) fn about(self, about: FieldPath) -> Self {
        Self { about, ..self }
    }

    /// Adds another edit to the same object.
    pub(super) fn and(mut self, path: FieldPath, action: Action) -> Self {
        self.edits.push(Edit { path, action });
        self
    }

    /// Writes each edit to the debug log. A value shows as its digest, and a Secret's not at all.
    pub fn log(&self) {
        for Edit { path, action } in &self.edits {
            tracing::debug!(
                "edit {} {path}: {}",
                self.object,
                match action {
                    Action::Set(_) if self.object.kind == "Secret" => "set".to_owned(),
                    Action::Set(value) => format!("set to {}", digest(Some(value))),
                    Action::Remove => "remove".to_owned(),
                    Action::Rename(name) => format!("rename to {name}"),
                    Action::Prepend(items) => format!("prepend {} items", items.len()),
                }
            );
        }
    }

    /// Whether it takes a `caBundle` out of the object.
    pub fn removes_bundle(&self) -> bool {
        self.edits
            .iter()
            .any(|edit| edit.action == Action::Remove && edit.path.last_key() == Some("caBundle"))
    }
}

/// One sentence for each thing that was done to an object, or for a backend.
pub fn describe<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Vec<String> {
    let mut groups = Vec::<Vec<&Change>>::new();
    let mut positions = HashMap::new();
    for change in changes.into_iter().filter(|it| !it.summary.is_empty()) {
        let subject = change.backend.as_ref().ok_or(&change.object);
        let position = *positions
            .entry((subject, &change.summary))
            .or_insert(groups.len());
        if position == groups.len() {
            groups.push(Vec::new());
        }
        groups[position].push(change);
    }
    groups.iter().map(|group| sentence(group)).collect()
}

fn sentence(group: &[&Change]) -> String {
    let (object, summary) = (&group[0].object, &group[0].summary);
    let places = group.len();
    match &group[0].backend {
        Some(backend) if group.iter().any(|change| change.object != *object) => {
            format!("{backend}: {summary} ({places} places)")
        }
        _ if places > 1 => format!("{object}: {summary} ({places} places)"),
        _ => format!("{object}: {summary}"),
    }
}
