//! Settings for Argo CD and Flux, to paste into an Application or a HelmRelease.

mod argocd;
mod flux;

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Value, json};

use super::advice::Section;
use super::needs::{Level, Settings};
use crate::input::{Declaration, Tool};
use crate::manifest::Object;
use crate::report::text;

const COMMENT_WIDTH: usize = 100;

/// One YAML document for each section.
pub fn settings(tool: Tool, sections: &[Section]) -> String {
    let documents: Vec<_> = sections.iter().map(|own| document(tool, own)).collect();
    documents.join("---\n")
}

fn document(tool: Tool, section: &Section) -> String {
    let (settings, declaration) = (&section.settings, section.declaration.as_ref());
    let mut document = String::new();
    if let Some(declaration) = declaration {
        let file = declaration.file.as_deref().unwrap_or_default();
        document += &comment(&format!("For {declaration} in {file}"));
    }
    for (level, remark) in &settings.remarks {
        document += &comment(&match level {
            Level::Unseen | Level::Warning => format!("Warning: {remark}"),
            Level::Note => format!("Note: {remark}"),
        });
    }
    if !settings.has_entries() {
        if settings.remarks.is_empty() {
            document += "# Nothing here is set at run time or made anew at each render, \
                         so no entries are needed.\n";
        } else {
            document += "# caulk has no entries to give.\n";
        }
        return document;
    }
    if settings.has_removals() {
        for line in flux::handover(declaration) {
            document += &format!("# {}\n", text::printable(&line));
        }
    }
    let spec = match tool {
        Tool::Argocd => argocd::spec(settings),
        Tool::Flux => flux::spec(settings),
    };
    let entries = json!({"spec": spec});
    let plain = yaml(&entries);
    // JSON is YAML too, and can escape what a terminal or a CI runner would act on.
    if text::printable_lines(&plain) == plain.trim_end() {
        document + &plain
    } else {
        document + &text::json(&entries)
    }
}

/// The remarks that must not go unread, for standard error.
pub fn warnings(settings: &Settings) -> String {
    let mut lines = String::new();
    for (level, remark) in &settings.remarks {
        if *level != Level::Note {
            lines += &format!("caulk: warning: {}\n", text::printable(remark));
        }
    }
    lines
}

/// The outcome of `--check`.
pub fn verdict(file: &Path, declaration: Option<&Declaration>, mismatches: &[String]) -> String {
    let place = match declaration {
        Some(declaration) => format!("{} ({declaration})", file.display()),
        None => file.display().to_string(),
    };
    let place = text::printable(&place);
    if mismatches.is_empty() {
        return format!("The entries in {place} match.\n");
    }
    let mut lines = format!("The entries in {place} do not match:\n");
    for mismatch in mismatches {
        lines += &format!("  {}\n", text::printable(mismatch));
    }
    lines + "Run `caulk gitops` without --check for the right ones, and read its comments.\n"
}

fn comment(text: &str) -> String {
    let options = textwrap::Options::new(COMMENT_WIDTH)
        .initial_indent("# ")
        .subsequent_indent("#   ")
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    textwrap::fill(&text::printable(text), options) + "\n"
}

fn target(object: &Object, namespace: Option<&str>) -> Value {
    let mut target = json!({"group": object.group(), "kind": object.kind(), "name": object.name()});
    if let Some(namespace) = namespace {
        target["namespace"] = namespace.into();
    }
    target
}

/// `entries` without duplicates, since several inputs may hold the same object.
fn distinct(entries: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut seen = HashSet::new();
    entries.filter(|entry| seen.insert(entry.clone())).collect()
}

fn yaml(value: &Value) -> String {
    serde_yaml::to_string(value).expect("JSON is always valid YAML")
}
