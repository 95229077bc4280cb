//! The table of modules in `docs/architecture.md` is true.
//!
//! A module imports only from those above it there. That also rules out circles, since every
//! circle has an import that points down.

mod imports;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// These start the program, and belong to no module.
const ROOTS: [&str; 2] = ["lib", "main"];

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The first column of the table that has a row for `cli`.
fn documented_modules() -> Vec<String> {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let lines: Vec<_> = page.lines().collect();
    for table in lines.split(|line| !line.starts_with('|')) {
        let mut modules: Vec<_> = table.iter().copied().filter_map(module_in_row).collect();
        if modules.iter().any(|module| module == "cli") {
            modules.retain(|module| !ROOTS.contains(&module.as_str()));
            return modules;
        }
    }
    panic!("docs/architecture.md has no table of modules");
}

fn module_in_row(row: &str) -> Option<String> {
    let (name, _) = row.strip_prefix("| `")?.split_once('`')?;
    Some(name.trim_end_matches('/').trim_end_matches(".rs").into())
}

/// Each file of a module, with the path of modules that leads to it.
fn source_files() -> Vec<(PathBuf, Vec<String>)> {
    let source = repository().join("src");
    let mut files = Vec::new();
    for entry in WalkDir::new(&source).sort_by_file_name() {
        let file = entry.unwrap().into_path();
        if file.extension() != Some("rs".as_ref()) {
            continue;
        }
        let relative = file.strip_prefix(&source).unwrap().with_extension("");
        let mut modules: Vec<_> = relative
            .iter()
            .map(|name| name.display().to_string())
            .collect();
        modules.pop_if(|name| name == "mod");
        if !ROOTS.contains(&modules[0].as_str()) {
            files.push((file, modules));
        }
    }
    files
}

#[test]
fn the_table_has_one_row_for_each_module() {
    let mut documented = documented_modules();
    documented.sort();
    let present: BTreeSet<_> = source_files()
        .into_iter()
        .map(|(_, modules)| modules[0].clone())
        .collect();
    assert_eq!(
        documented,
        Vec::from_iter(present),
        "the table (left) differs from src (right)"
    );
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    let order = documented_modules();
    let mut faults = Vec::new();
    for (file, modules) in source_files() {
        // A module that the table lacks fails the other test.
        let Some(row) = order.iter().position(|name| *name == modules[0]) else {
            continue;
        };
        let code = fs::read_to_string(&file).unwrap();
        for imported in imports::from_root(&code, modules.len()) {
            if order[row + 1..].contains(&imported) {
                faults.push(format!("{} imports {imported}", file.display()));
            }
        }
    }
    assert!(
        faults.is_empty(),
        "against the order:\n{}",
        faults.join("\n")
    );
}

#[test]
fn every_public_type_and_function_says_what_it_is() {
    const KINDS: [&str; 5] = ["fn", "struct", "enum", "trait", "type"];
    let mut undocumented = Vec::new();
    for (file, _) in source_files() {
        let (source, mut has_comment) = (fs::read_to_string(&file).unwrap(), false);
        for line in source.lines().map(str::trim) {
            let mut words = line
                .split(' ')
                .filter(|it| !["async", "const"].contains(it));
            let is_public = words
                .next()
                .is_some_and(|word| word == "pub" || word.starts_with("pub("));
            if is_public && words.next().is_some_and(|it| KINDS.contains(&it)) && !has_comment {
                undocumented.push(format!("{}: {line}", file.display()));
            }
            // Attributes, which may span lines, stand between a comment and its item.
            has_comment =
                line.starts_with("///") || has_comment && !line.ends_with([';', '{', '}']);
        }
    }
    assert!(undocumented.is_empty(), "{}", undocumented.join("\n"));
}
