//! Makes `helm template` render an upgrade of an installed release, with no cluster.
//!
//! A private copy of the templates calls a helper in place of `lookup`, and counts one more revision.
//! A stand-in API server would not do: under `--dry-run=server`, Helm 4 ignores `--kube-version` and
//! `--api-versions`, and so would render another chart.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::template::{ActionKind, Template, is_word_letter, quoted_length};
use crate::manifest::Object;

/// The template that holds the answers.
pub const ANSWERS_FILE: &str = "templates/_caulk_lookup.tpl";
/// Follows `list APIVERSION KIND NAMESPACE NAME`. Backquotes need no escape in a values file.
const ANSWERING: &str = " | include `caulk.lookup` | fromJson ";
/// Helm refuses a file of 5 MiB, and no chart looks up its dashboards.
const LARGEST_ANSWER: usize = 64 << 10;

/// `text` as a template of the upgrade, if that differs.
pub fn upgrading(text: &str) -> Option<String> {
    if !text.contains("lookup") && !text.contains(".Revision") {
        return None;
    }
    let (mut result, mut done) = (String::new(), 0);
    for action in Template::parse(text)?.actions {
        if action.kind != ActionKind::Comment {
            let whole = &text[action.span.clone()];
            let body = whole.strip_suffix("-}}").or(whole.strip_suffix("}}"))?;
            result += &text[done..action.span.start];
            result += &rewritten(body)?;
            done = action.span.start + body.len();
        }
    }
    Some(result + &text[done..]).filter(|result| result != text)
}

fn rewritten(mut rest: &str) -> Option<String> {
    // For each open parenthesis, whether the command in it is a `lookup`.
    let (mut result, mut is_lookup) = (String::new(), vec![false]);
    let is_of_operand = |letter| is_word_letter(letter) || letter == '.' || letter == '$';
    while let Some(letter) = rest.chars().next() {
        let length = match letter {
            '"' | '`' | '\'' => quoted_length(rest)?,
            _ => (rest.len() - rest.trim_start_matches(is_of_operand).len()).max(letter.len_utf8()),
        };
        let token;
        (token, rest) = rest.split_at(length);
        if matches!(token, "|" | ")") && std::mem::take(is_lookup.last_mut()?) {
            result += ANSWERING;
        }
        match token {
            "lookup" => *is_lookup.last_mut()? = true,
            "(" => is_lookup.push(false),
            ")" => _ = is_lookup.pop(),
            _ => {}
        }
        if token == "lookup" {
            result += "list";
        } else if token.ends_with(".Release.Revision") && !result.ends_with(')') {
            result += &format!("(add1 {token} | int)");
        } else {
            result += token;
        }
    }
    Some(result + if is_lookup.pop()? { ANSWERING } else { "" })
}

/// The content of [`ANSWERS_FILE`], for a cluster that holds `objects`.
pub fn answers(objects: &[Arc<Object>]) -> String {
    let (mut answers, mut lists) = (BTreeMap::new(), BTreeMap::<_, Vec<&Value>>::new());
    for object in objects {
        // Helm ignores the namespace of a cluster-scoped kind.
        let (kind, namespace) = (object.kind(), object.namespace().unwrap_or("*"));
        let text = object.value.to_string();
        if text.len() <= LARGEST_ANSWER {
            answers.insert(format!("{kind}/{namespace}/{}", object.name()), text);
            for scope in [namespace, ""] {
                lists
                    .entry(format!("{kind}/{scope}/"))
                    .or_default()
                    .push(&object.value);
            }
        }
    }
    answers.extend(
        lists
            .into_iter()
            .map(|(key, items)| (key, json!({"items": items}).to_string())),
    );
    let entries = answers
        .into_iter()
        .map(|(key, text)| format!(" {} {}", json!(key), json!(text)));
    format!(
        "{{{{ define `caulk.lookup` }}}}{{{{ $all := dict{} }}}}{{{{ coalesce \
         (get $all (printf `%v/%v/%v` (index . 1) (index . 2) (index . 3))) \
         (get $all (printf `%v/*/%v` (index . 1) (index . 3))) `{{}}` }}}}{{{{ end }}}}",
        String::from_iter(entries)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_of_lookup_and_the_revision_are_rewritten() {
        for (text, expected) in [
            (
                "{{- $s := lookup 1 (f 2) -}}",
                "{{- $s := list 1 (f 2) @-}}",
            ),
            ("{{ (lookup $a).data | f }}", "{{ (list $a@).data | f }}"),
            ("{{ $n | lookup 1| f }}", "{{ $n | list 1@| f }}"),
            (
                "é{{ $.Release.Revision }}",
                "é{{ (add1 $.Release.Revision | int) }}",
            ),
        ] {
            assert_eq!(upgrading(text).unwrap(), expected.replace('@', ANSWERING));
        }
        for text in [
            "lookup {{ .lookup $lookup \"lookup\" }}",
            "{{/* lookup it's */}}",
        ] {
            assert_eq!(upgrading(text), None);
        }
    }
}
