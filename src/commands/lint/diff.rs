//! A fix as a unified diff that shows nothing private.
//!
//! What a fix changes is no secret. The danger is in the text beside it: lines of context, and
//! other fields on a changed line. Near anything private, a diff is shown only without those.

use std::collections::HashSet;

use similar::{Algorithm, ChangeTag, TextDiff};

use crate::manifest;
use crate::pki::{Bundle, BundleState, Defect};
use crate::report::text::{is_invisible, printable};

const CONTEXT_LINES: usize = 3;
/// A Secret's kind, and the keys under which its values stand even when the kind is computed.
const SECRET_WORDS: [&str; 3] = ["Secret", "data", "stringData"];
/// Parts of the keys that hold credentials outside a Secret: in values, and in variables.
const CREDENTIAL_HINTS: [&str; 7] = [
    "passw",
    "secret",
    "token",
    "credential",
    "key",
    "value:",
    "\"value\"",
];

/// The diff from `before` to `after`, or a comment if it would show something private.
pub fn unified(file: &str, before: &[u8], after: &[u8]) -> String {
    let (before, after, file) = (text_of(before), text_of(after), printable(file));
    // Myers alone takes time in the square of the changed lines.
    let diff = TextDiff::configure()
        .algorithm(Algorithm::Patience)
        .diff_lines(&before, &after);
    let (mut removed, mut added) = (String::new(), String::new());
    for change in diff.iter_all_changes() {
        match change.tag() {
            ChangeTag::Delete => removed += &change.to_string(),
            ChangeTag::Insert => added += &change.to_string(),
            ChangeTag::Equal => {}
        }
    }

    let mut unified = diff.unified_diff();
    unified.context_radius(CONTEXT_LINES);
    let is_near_private = may_hold_secret(&before) || names_credential(&unified.to_string());
    let shows_private = holds_private_key(&removed)
        || holds_private_key(&added)
        || is_near_private && shows_other_fields(&removed, &added);
    if shows_private {
        return format!(
            "# The change to {file} is not shown: its lines may hold a Secret or a private key.\n"
        );
    }
    if is_near_private {
        unified.context_radius(0);
    }
    let patch = unified.header(&file, &file).to_string();
    patch.split_inclusive('\n').map(inert).collect()
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&manifest::to_utf8(bytes.to_vec()).unwrap_or_default()).into_owned()
}

/// Escapes a line only if a terminal or CI runner would act on it, so that `patch` can apply it.
fn inert(line: &str) -> String {
    let content = line.trim_end_matches(['\r', '\n']);
    let is_command = content.trim_start().starts_with("::")
        || content.contains("##[")
        || content.contains("##vso[");
    let has_control = content
        .chars()
        .any(|character| is_invisible(character) && !matches!(character, '\t' | '\u{feff}'));
    if is_command || has_control {
        printable(content) + "\n"
    } else {
        line.to_owned()
    }
}

fn may_hold_secret(text: &str) -> bool {
    let mut words = text.split(|character: char| !character.is_alphanumeric());
    words.any(|word| SECRET_WORDS.contains(&word)) || holds_private_key(text)
}

fn names_credential(text: &str) -> bool {
    let text = text.to_lowercase();
    CREDENTIAL_HINTS.iter().any(|hint| text.contains(hint))
}

/// Whether the changed lines hold more than the fields that change: one is in flow style, or
/// differs only by the comma, dash or line break that a neighbour's change brought.
fn shows_other_fields(removed: &str, added: &str) -> bool {
    let removed_entries: HashSet<_> = removed.lines().map(entry_in).collect();
    let mut added_entries = added.lines().map(entry_in);
    removed.lines().chain(added.lines()).any(is_flow)
        || added_entries.any(|entry| !entry.is_empty() && removed_entries.contains(entry))
}

fn entry_in(line: &str) -> &str {
    line.trim_matches(|character: char| character.is_whitespace() || "-,".contains(character))
}

/// Whether a line may hold several entries. A template's braces and an empty collection do not.
fn is_flow(line: &str) -> bool {
    let entry = entry_in(line);
    let is_action = entry.starts_with("{{") && entry.ends_with("}}") && !entry.contains(':');
    let value = entry.split_once(": ").map_or("", |(_, value)| value);
    let is_computed = value.trim_start_matches('"').starts_with("{{");
    let outside = if is_action || is_computed {
        entry.replace("{{", "").replace("}}", "")
    } else {
        entry.replace("{}", "").replace("[]", "")
    };
    outside.contains(['{', '}', '[', ']', ','])
}

fn holds_private_key(text: &str) -> bool {
    /// Shorter than any key.
    const LONGEST_WORD: usize = 100;
    // A block scalar spreads one value over many lines.
    let mut joined = String::new();
    for line in text.lines().map(str::trim) {
        if !line.chars().all(is_base64) {
            joined.push(' ');
        }
        joined += line;
    }
    text.contains("PRIVATE KEY")
        || joined.split(|character| !is_base64(character)).any(|word| {
            word.len() > LONGEST_WORD
                && Bundle::decode(word).state == BundleState::Invalid(Defect::PrivateKey)
        })
}

fn is_base64(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+/=".contains(character)
}

#[cfg(test)]
mod tests {
    use super::unified;

    fn diff(before: &str, removed: &str) -> String {
        let after = before.replace(removed, "");
        assert_ne!(before, after);
        unified("a.yaml", before.as_bytes(), after.as_bytes())
    }

    #[test]
    fn private_text_beside_a_change_is_not_shown() {
        for (before, removed) in [
            (
                "{kind: Secret, stringData: {\n  pin: hunter2}, metadata: {uid: x, name: a}}\n",
                "uid: x, ",
            ),
            (
                "{\"kind\": \"Secret\", \"data\": {\n\"pin\": \"hunter2\",\n\"tls.key\": \"\"\n}}",
                ",\n\"tls.key\": \"\"",
            ),
            (
                "kind: Secret\nstringData:\n  pin: hunter2\n  tls.key: ''",
                "\n  tls.key: ''",
            ),
            (
                "kind: {{ .kind }}\nmetadata:\n  uid: x\nstringData:\n  pin: hunter2\n",
                "  uid: x\n",
            ),
            ("password: hunter2\ncaBundle: Cg==\n", "caBundle: Cg==\n"),
            (
                "spec: {serviceAccount: a, env: [{name: PIN, value: hunter2}]}\n",
                "serviceAccount: a, ",
            ),
        ] {
            let shown = diff(before, removed);
            assert!(!shown.contains("hunter2"), "{shown}");
            assert!(shown.contains("a.yaml"), "{shown}");
        }
    }

    #[test]
    fn a_field_on_a_line_of_its_own_is_shown_beside_a_secret() {
        for line in [
            "caBundle: Cg==\n",
            "caBundle: {{ .Values.ca | default \"Cg==\" }}\n",
            "\"caBundle\": \"Cg==\",\n",
        ] {
            let shown = diff(&format!("kind: Secret\n---\n{line}name: a\n"), line);
            assert!(shown.ends_with(&format!("@@\n-{line}")), "{shown}");
        }
    }

    #[test]
    fn other_changes_have_their_context() {
        let shown = diff("name: a\nport: {number: 1, old: 2}\n", ", old: 2");
        assert!(shown.ends_with(" name: a\n-port: {number: 1, old: 2}\n+port: {number: 1}\n"));
    }
}
