//! Finds the top-level modules that a file names, in `use` items and in code.

use std::collections::BTreeSet;

/// The names that follow `crate::`, or as many `super::` as the file is modules deep.
pub fn from_root(source: &str, depth: usize) -> BTreeSet<String> {
    let code: Vec<_> = source
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    let code = code.join(" ");
    let mut names = BTreeSet::new();
    for root in ["crate::".to_owned(), "super::".repeat(depth)] {
        for (start, _) in code.match_indices(&root) {
            names.extend(first_segments(&code[start + root.len()..]));
        }
    }
    names
}

/// The first segment of the path that `code` starts with, or of each path in its `{group}`.
fn first_segments(code: &str) -> Vec<String> {
    let Some(group) = code.strip_prefix('{') else {
        return vec![identifier(code)];
    };
    let mut names = vec![identifier(group)];
    let mut nesting = 0;
    for (index, character) in group.char_indices() {
        match character {
            '{' => nesting += 1,
            '}' if nesting == 0 => break,
            '}' => nesting -= 1,
            ',' if nesting == 0 => names.push(identifier(&group[index + 1..])),
            _ => {}
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn identifier(code: &str) -> String {
    let characters = code.trim_start().chars();
    characters
        .take_while(|&character| character.is_alphanumeric() || character == '_')
        .collect()
}

#[test]
fn every_way_to_name_a_module_is_seen() {
    let source = "
        use crate::plain::Item;
        use crate::{
            grouped::{inner, Other},
            last as renamed,
        };
        use super::sibling;
        use super::super::relative;
        /// See [`crate::mentioned`].
        fn f() { crate::inline::call(a, b) }
    ";
    assert_eq!(
        Vec::from_iter(from_root(source, 2)),
        ["grouped", "inline", "last", "plain", "relative"]
    );
}
