//! In Kubernetes a few keys decide which of their neighbours are allowed. A field that is an
//! orphan in one rendering is right in another that sets them differently.

use std::ops::Range;

use serde_json::Value;

use crate::chart::template::{ActionKind, Template, lines};
use crate::manifest::{FieldPath, Step};

const DECIDING_KEYS: [&str; 2] = ["type", "externalIPs"];

/// Whether the deciding keys above the field at `path` are the same in both objects.
pub fn agree_above(path: &FieldPath, mut one: &Value, mut other: &Value) -> bool {
    for step in path.steps() {
        if DECIDING_KEYS.iter().any(|key| one[key] != other[key]) {
            return false;
        }
        (one, other) = match step {
            Step::Key(key) => (&one[key], &other[key]),
            Step::Index(index) => (&one[index], &other[index]),
        };
    }
    true
}

/// Whether a chart's values can set a deciding key for the entry at `offset`.
pub fn are_left_to_values(template: &Template, offset: usize) -> bool {
    let text = template.text;
    let document = document_at(text, offset);
    let own_branches: Vec<_> = template.branches_at(offset).map(|own| own.opener).collect();
    let own_line = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    let own_parents: Vec<_> = parents(text, own_line, offset - own_line).collect();

    lines(&text[document.clone()]).any(|(start, line)| {
        let start = document.start + start;
        if has_deciding_key(line) {
            let mut branches = template.branches_at(start + indentation(line));
            return line.contains("{{") || branches.any(|own| !own_branches.contains(&own.opener));
        }
        let column = column_of_pasted_entries(template, start, line);
        let parent = column.and_then(|column| parents(text, start, column).next());
        parent.is_some_and(|parent| own_parents.contains(&parent))
    })
}

fn document_at(text: &str, offset: usize) -> Range<usize> {
    let (before, after) = text.split_at(offset);
    before.rfind("\n---").unwrap_or(0)..offset + after.find("\n---").unwrap_or(after.len())
}

fn has_deciding_key(line: &str) -> bool {
    DECIDING_KEYS
        .iter()
        .any(|key| line.contains(&format!(" {key}:")))
}

/// Where the output lands, if the line at `start` holds actions alone and one of them prints.
fn column_of_pasted_entries(template: &Template, start: usize, line: &str) -> Option<usize> {
    let actions = template.actions_in(start..start + line.len());
    if !is_action(line) || actions.iter().all(|own| own.kind != ActionKind::Output) {
        return None;
    }
    let width = line.rsplit_once("indent ").and_then(|(_, rest)| {
        let digits = rest.split(|own: char| !own.is_ascii_digit()).next()?;
        digits.parse().ok()
    });
    Some(width.unwrap_or_else(|| indentation(line)))
}

/// The start of each line that opens a mapping around `column` of the line at `start`.
fn parents(text: &str, mut start: usize, mut column: usize) -> impl Iterator<Item = usize> {
    let above = text[..start].split_inclusive('\n').rev();
    above.filter_map(move |line| {
        start -= line.len();
        let content = line.trim_start_matches([' ', '-']);
        let depth = line.len() - content.len();
        let is_key = content.contains(':') && !content.starts_with('#') && !is_action(line);
        (is_key && depth < column).then(|| {
            column = depth;
            start
        })
    })
}

fn is_action(line: &str) -> bool {
    line.trim_start().starts_with("{{")
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_left_to_values(more: &str) -> bool {
        let text = format!(
            "metadata:\n  labels:\n    {{{{- include \"labels\" . | nindent 4 }}}}\n\
             spec:\n  ports:\n  - port: 80\n    nodePort: 1\n{more}"
        );
        let offset = text.find("nodePort").unwrap();
        are_left_to_values(&Template::parse(&text).unwrap(), offset)
    }

    #[test]
    fn a_deciding_key_may_be_computed_switched_or_pasted() {
        for more in [
            "  type: {{ .Values.type }}\n",
            "{{- if .Values.open }}\n  type: NodePort\n{{- end }}\n",
            "  {{- with .Values.ips }}\n  externalIPs: [a]\n  {{- end }}\n",
            "  {{- toYaml .Values.spec | nindent 2 }}\n",
            "{{ toYaml .Values.spec | indent 2 }}\n",
            "  {{- with .Values.spec }}{{ toYaml . | nindent 2 }}{{ end }}\n",
        ] {
            assert!(is_left_to_values(more), "{more}");
        }
    }

    #[test]
    fn what_is_literal_or_pasted_elsewhere_decides_nothing() {
        for more in [
            "",
            "  type: ClusterIP\n",
            "  selector:\n    {{- include \"labels\" . | nindent 4 }}\n",
            "---\nspec:\n  type: {{ .Values.type }}\n",
        ] {
            assert!(!is_left_to_values(more), "{more}");
        }
    }

    #[test]
    fn objects_disagree_only_on_a_deciding_key_above_the_field() {
        let path = FieldPath::of("spec.strategy.rollingUpdate");
        let base = json!({"spec": {"strategy": {}}});
        let scaled = json!({"spec": {"replicas": 2, "strategy": {}}});
        let recreated = json!({"spec": {"strategy": {"type": "Recreate"}}});
        assert!(agree_above(&path, &base, &scaled));
        assert!(!agree_above(&path, &base, &recreated));
    }
}
