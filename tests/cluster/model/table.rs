//! Reads the tables.
//!
//! A history is a list of events. Helm's are `install`, `upgrade`, `rollback REVISION`, `fail` (an
//! upgrade that fails after it has applied everything) and `atomic` (the same, rolled back). A
//! controller's are `patch`, `apply` (server-side) and `force` (the same, taking conflicts). The
//! words after an event are the fields that it sends.
//!
//! A cell has the live value after each of Helm's commands but the install, and after each `apply`.
//! `-` is no value, and `!` marks a conflict.

use std::fmt;

use caulk::apply::Method::{
    self, ForcedServerSide, Replace, ServerSide, ThreeWayPatch, TwoWayPatch,
};
use serde_json::{Map, Value};

use crate::model::kinds::{Kind, word_for};

/// The fields under test, by key. A key that is missing is omitted.
pub type Fields = Map<String, Value>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Install,
    Upgrade,
    Fail,
    Atomic,
    Rollback(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Write {
    Patch,
    Apply,
    Force,
}

/// One of Helm's commands, and what a controller writes before the next.
#[derive(Clone)]
pub struct Step {
    pub command: Command,
    pub output: Fields,
    pub writes: Vec<(Write, Fields)>,
}

/// One row, for one kind of object.
pub struct Case {
    /// Unique among all cases, and fit to name an object.
    pub name: String,
    pub kind: Kind,
    pub steps: Vec<Step>,
    pub results: Vec<(Method, Vec<String>)>,
    history: &'static str,
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    read(
        include_str!("tables/bundles.txt"),
        &Kind::WITH_BUNDLES,
        &[
            ThreeWayPatch,
            TwoWayPatch,
            Replace,
            ServerSide,
            ForcedServerSide,
        ],
        &mut cases,
    );
    read(
        include_str!("tables/accounts.txt"),
        &Kind::WITH_ACCOUNTS,
        &[ThreeWayPatch, Replace, ServerSide, ForcedServerSide],
        &mut cases,
    );
    cases
}

fn read(table: &'static str, kinds: &[Kind], columns: &[Method], cases: &mut Vec<Case>) {
    for row in table.lines() {
        if row.is_empty() || row.starts_with('#') {
            continue;
        }
        let (history, cells) = row.split_once('|').expect("a history and results");
        let cells: Vec<Vec<String>> = cells.split('|').map(words).collect();
        assert_eq!(cells.len(), columns.len(), "{row}");
        for &kind in kinds {
            cases.push(Case {
                name: format!("case{}", cases.len()),
                kind,
                steps: steps(history, kind),
                results: columns.iter().copied().zip(cells.clone()).collect(),
                history: history.trim(),
            });
        }
    }
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

fn steps(history: &str, kind: Kind) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for event in history.split(',') {
        let words = words(event);
        let (verb, operands) = words.split_first().expect("an event");
        if let Some(write) = write_called(verb) {
            let step = steps.last_mut().expect("an install first");
            step.writes.push((write, kind.fields(operands)));
            continue;
        }
        let command = command_called(verb, operands);
        let output = match command {
            Command::Rollback(revision) => steps[revision - 1].output.clone(),
            _ => kind.fields(operands),
        };
        steps.push(Step {
            command,
            output,
            writes: Vec::new(),
        });
    }
    steps
}

fn write_called(verb: &str) -> Option<Write> {
    match verb {
        "patch" => Some(Write::Patch),
        "apply" => Some(Write::Apply),
        "force" => Some(Write::Force),
        _ => None,
    }
}

fn command_called(verb: &str, operands: &[String]) -> Command {
    match verb {
        "install" => Command::Install,
        "upgrade" => Command::Upgrade,
        "fail" => Command::Fail,
        "atomic" => Command::Atomic,
        "rollback" => Command::Rollback(operands[0].parse().expect("a revision")),
        _ => panic!("unknown event {verb}"),
    }
}

/// A result as the tables write it.
pub fn result(live: Option<&Value>, is_conflict: bool) -> String {
    let mark = if is_conflict { "!" } else { "" };
    format!("{mark}{}", word_for(live))
}

impl Case {
    pub fn commands(&self) -> Vec<Command> {
        self.steps.iter().map(|step| step.command).collect()
    }

    pub fn results_under(&self, method: Method) -> &[String] {
        let column = self.results.iter().find(|column| column.0 == method);
        &column.expect("a column for the method").1
    }

    /// Cuts the history after the first upgrade.
    pub fn end_at_first_upgrade(&mut self) {
        self.steps.truncate(2);
        self.steps[1].writes.clear();
        for (_, results) in &mut self.results {
            results.truncate(1);
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.history)
    }
}
