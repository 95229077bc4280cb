//! `# caulk: ignore RULE`, on a line or in the comments right above it, and the comments from which
//! another tool fills in values.

use std::collections::HashMap;

use memchr::memmem;

use crate::rules::Finding;

const MARKER: &str = "caulk:";

/// The rules that comments silence, by file and line. Each file is read once.
#[derive(Default)]
pub struct Comments(HashMap<String, InFile>);

/// What the comments of one file say.
struct InFile {
    ignored: HashMap<usize, Vec<String>>,
    /// It is a ytt template, in which any field may come from a comment.
    is_template: bool,
    /// The lines whose value kpt sets.
    with_setter: Vec<usize>,
}

impl Comments {
    /// Silences `finding` if a comment in `text`, the content of its file, says so.
    pub fn apply(&mut self, finding: &mut Finding, text: &[u8]) {
        if let Some(location) = &finding.location
            && let Some(line) = location.line
        {
            let file = self
                .0
                .entry(location.file.clone())
                .or_insert_with(|| InFile::read(text));
            let mut names = file.ignored.get(&line).into_iter().flatten();
            finding.is_silenced |= names.any(|name| name == finding.rule.name || name == "all");
            if file.is_template || file.with_setter.contains(&line) {
                finding.withdraw(
                    "a value that a comment fills in",
                    "Pipe the finished manifests to `caulk lint -`.",
                );
            }
        }
    }
}

impl InFile {
    fn read(text: &[u8]) -> Self {
        let lines = || text.split(|&byte| byte == b'\n');
        let has = |line, signs: &[&str]| {
            signs
                .iter()
                .any(|sign| memmem::find(line, sign.as_bytes()).is_some())
        };
        let setters = lines()
            .zip(1..)
            .filter(|(line, _)| has(line, &["# kpt-set:", "{\"$kpt-set\"", "{\"$openapi\""]));
        Self {
            ignored: ignored_rules(text),
            is_template: lines().any(|line| {
                line.starts_with(b"#@ ") || has(line, &[": #@ ", "- #@ ", "#@overlay/"])
            }),
            with_setter: setters.map(|(_, number)| number).collect(),
        }
    }
}

fn ignored_rules(text: &[u8]) -> HashMap<usize, Vec<String>> {
    let (mut by_line, mut pending) = (HashMap::new(), Vec::new());
    if memmem::find(text, MARKER.as_bytes()).is_none() {
        return by_line;
    }
    for (index, line) in String::from_utf8_lossy(text).lines().enumerate() {
        pending.extend(rules_named_in(line).unwrap_or_default());
        if !is_comment(line) && !pending.is_empty() {
            by_line.insert(index + 1, std::mem::take(&mut pending));
        }
    }
    by_line
}

fn is_comment(line: &str) -> bool {
    let content = line.trim_start_matches([' ', '\t', '\u{feff}']);
    let action = content.strip_prefix("{{").unwrap_or_default();
    content.starts_with('#') || action.trim_start_matches(['-', ' ']).starts_with("/*")
}

/// The rules that a `caulk: ignore` on `line` names, joined by commas. The rest is a reason.
fn rules_named_in(line: &str) -> Option<Vec<String>> {
    let (before, after) = line.rsplit_once(MARKER)?;
    let before = before.trim_end();
    if !before.ends_with('#') && !before.ends_with("/*") {
        return None;
    }
    let mut names = Vec::new();
    for item in after.trim_start().strip_prefix("ignore ")?.split(',') {
        let item = item.trim();
        let rest = item.trim_start_matches(|own: char| own.is_ascii_lowercase() || own == '-');
        names.push(item[..item.len() - rest.len()].to_owned());
        if !rest.is_empty() {
            break;
        }
    }
    Some(names)
}
