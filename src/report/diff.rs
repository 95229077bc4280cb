//! A fix as a unified diff that shows nothing private.

use similar::{ChangeTag, TextDiff};

use super::text::{is_invisible, printable};
use crate::manifest;
use crate::pki::{Bundle, BundleState, Defect};

pub fn unified(file: &str, before: &[u8], after: &[u8]) -> String {
    let text = |bytes: &[u8]| {
        String::from_utf8_lossy(&manifest::to_utf8(bytes.to_vec()).unwrap_or_default()).into_owned()
    };
    let (before, after, file) = (text(before), text(after), printable(file));
    let diff = TextDiff::from_lines(&before, &after);

    let changed = |tag| {
        diff.iter_all_changes()
            .filter(|change| change.tag() == tag)
            .map(|change| change.value())
            .collect::<String>()
    };
    let has_secrets = is_private(&before);
    let may_leak = |lines: String| is_private(&lines) || has_secrets && names_data(&lines);
    if may_leak(changed(ChangeTag::Delete)) || may_leak(changed(ChangeTag::Insert)) {
        return format!(
            "# The change to {file} is not shown: its lines may hold a Secret or a private key.\n"
        );
    }
    let context = if has_secrets { 0 } else { 3 };
    let patch = diff
        .unified_diff()
        .context_radius(context)
        .header(&file, &file)
        .to_string();
    // The diff must stay one that `patch` can apply, so only what a terminal would act on is escaped.
    let is_harmless = |character| !is_invisible(character) || "\n\t\u{feff}".contains(character);
    let inert = |line: &str| {
        let content = line.trim_end_matches(['\r', '\n']);
        let is_command = content.trim_start().starts_with("::")
            || content.contains("##[")
            || content.contains("##vso[");
        if content.chars().all(is_harmless) && !is_command {
            line.to_owned()
        } else {
            printable(content) + "\n"
        }
    };
    patch.split_inclusive('\n').map(inert).collect()
}

/// In flow style, a Secret's data can share a line with the field that changes.
fn names_data(lines: &str) -> bool {
    lines
        .split(|character: char| !character.is_alphanumeric())
        .any(|word| matches!(word, "data" | "stringData"))
}

fn is_private(text: &str) -> bool {
    let is_blob = |character: char| character.is_ascii_alphanumeric() || "+/=".contains(character);
    // A block scalar spreads one value over many lines.
    let joined: String = text
        .lines()
        .map(|line| line.trim())
        .map(|line| {
            if line.chars().all(is_blob) {
                line.to_owned()
            } else {
                format!(" {line}")
            }
        })
        .collect();
    let mut words = joined.split(|character| !is_blob(character));
    text.contains("PRIVATE KEY")
        || words.any(|word| {
            word == "Secret"
                || word.len() > 100
                    && Bundle::decode(word).state == BundleState::Invalid(Defect::PrivateKey)
        })
}
