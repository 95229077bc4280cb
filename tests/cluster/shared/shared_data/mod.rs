//! Readers for the files in `../shared`.

mod corpus;
mod tls_cases;
mod yaml_cases;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

/// A line of a table, by the names of its columns.
type Row = HashMap<String, String>;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../shared")
        .join(name)
}

fn read(name: &str) -> String {
    fs::read_to_string(path(name))
        .unwrap_or_else(|error| panic!("cannot read ../shared/{name}: {error}"))
}

/// Parses tab-separated values under a line of column names.
fn rows(table: &str) -> Vec<Row> {
    let mut lines = table
        .lines()
        .map(|line| line.split('\t').map(str::to_owned));
    let columns = lines.next().expect("a line of column names");
    lines
        .map(|cells| columns.clone().zip(cells).collect())
        .collect()
}
