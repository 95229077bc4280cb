//! `--fix` and `--diff`: carries the repairs into manifests, patches and templates.

mod deciders;
mod propose;
mod rewrite;
mod verify;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use propose::SourceEdit;
pub use rewrite::Rewrite;

use crate::apply::{Effect, FieldState, Method, Owners, effect};
use crate::cluster::Seen;
use crate::input::{Lines, Loaded, Recipe, Rendering};
use crate::manifest::Action;
use crate::repair::{Change, Repairs};
use crate::rules::{Finding, Location, REMOVAL_WARNING};

/// What was found in one rendering, and what would repair it.
pub struct Candidate<'a> {
    pub rendering: &'a Rendering,
    pub findings: &'a [Finding],
    pub repairs: &'a Repairs,
    pub lines: &'a Lines,
}

/// The changes that answer a reported finding and can be made in the source.
#[derive(Default)]
pub struct Fixes {
    /// By candidate, and by index in its repairs.
    chosen: BTreeMap<(usize, usize), Vec<SourceEdit>>,
    /// Why a fix was not made.
    refusals: BTreeSet<String>,
}

impl Fixes {
    /// Proposes source edits for each finding that has a remedy. Only with `is_unsafe` may one make
    /// the next plain upgrade worse.
    pub fn gather(loaded: &Loaded, candidates: &[Candidate], is_unsafe: bool) -> Self {
        let mut fixes = Self::default();
        for (position, candidate) in candidates.iter().enumerate() {
            let mut proposer = propose::Proposer::new(loaded, candidate);
            for finding in candidate.findings {
                let Some(index) = finding.remedy else {
                    continue;
                };
                let change = &candidate.repairs.changes[index];
                match proposer.edits_for(change) {
                    Ok(_) if !is_unsafe && loses_live_bundle(candidate.rendering, change) => fixes.refuse(
                        finding,
                        "plain Helm leaves the live CA alone today, and would delete it at the upgrade that brings this fix; if that one goes through caulk, pass --unsafe",
                    ),
                    Ok(edits) => drop(fixes.chosen.insert((position, index), edits)),
                    Err(reason) => fixes.refuse(finding, reason),
                }
            }
        }
        fixes
    }

    /// Whether that change of that candidate is among the fixes.
    pub fn contains(&self, candidate: usize, change: usize) -> bool {
        self.chosen.contains_key(&(candidate, change))
    }

    /// The renderings, beyond those of `loaded`, in which these fixes must be right too.
    pub fn other_uses(&self, loaded: &Loaded) -> Vec<Rendering> {
        let edits = self.edits();
        if edits.is_empty() {
            return Vec::new();
        }
        let files: Vec<_> = edits.iter().map(|edit| edit.file()).collect();
        let guards = edits.iter().filter_map(|edit| edit.guard());
        let options: Vec<_> = guards.map(|(_, option)| option).collect();
        loaded.other_uses(&files, &options)
    }

    /// Drops the fixes that are not right in every one of `candidates`, and returns the files
    /// with the rest. The candidates are those that were gathered from, then those of other uses.
    pub fn verify(&mut self, loaded: &Loaded, candidates: &[Candidate]) -> Result<Vec<Rewrite>> {
        let check = verify::Check {
            loaded,
            candidates,
            intended: Self::gather(loaded, candidates, true).chosen,
        };
        let sound = check.sound_among(self.edits());
        let sound: BTreeSet<_> = sound.into_iter().map(SourceEdit::id).collect();
        for ((position, index), edits) in std::mem::take(&mut self.chosen) {
            if edits.iter().all(|edit| sound.contains(&edit.id())) {
                self.chosen.insert((position, index), edits);
                continue;
            }
            let mut findings = candidates[position].findings.iter();
            if let Some(finding) = findings.find(|own| own.remedy == Some(index)) {
                self.refuse(finding, verify::REASON);
            }
        }
        rewrite::all(loaded, &self.edits())
    }

    /// Takes back the fixes in a file that could not be written.
    pub fn forget(&mut self, rewrite: &Rewrite) {
        self.chosen
            .retain(|_, edits| edits.iter().all(|edit| edit.file() != rewrite.name));
    }

    /// Each change once, however many renderings call for it.
    pub fn changes<'a>(&self, candidates: &'a [Candidate]) -> Vec<&'a Change> {
        let (mut changes, mut seen) = (Vec::new(), BTreeSet::new());
        for (&(position, index), edits) in &self.chosen {
            if seen.insert(edits.iter().map(SourceEdit::id).collect::<Vec<_>>()) {
                changes.push(&candidates[position].repairs.changes[index]);
            }
        }
        changes
    }

    /// Why fixes were refused, and a warning if one removes a `caBundle`.
    pub fn notices(&self, candidates: &[Candidate]) -> BTreeSet<String> {
        let mut notices = self.refusals.clone();
        let changes = self.changes(candidates);
        if changes.into_iter().any(Change::removes_bundle) {
            notices.insert(format!("a caBundle is removed. {REMOVAL_WARNING}"));
        }
        notices
    }

    /// Each edit once, sorted by file.
    fn edits(&self) -> Vec<&SourceEdit> {
        let all = self.chosen.values().flatten();
        let by_id: BTreeMap<_, _> = all.rev().map(|edit| (edit.id(), edit)).collect();
        by_id.into_values().collect()
    }

    fn refuse(&mut self, finding: &Finding, reason: &str) {
        if let Some(Location { file, line, .. }) = &finding.location {
            self.refusals.insert(match line {
                Some(line) => format!("left {file}:{line} alone: {reason}"),
                None => format!("left {file} alone: {reason}"),
            });
        }
    }
}

/// Whether Helm would leave a writer's bundle alone with the chart as it is, and not after `change`.
fn loses_live_bundle(rendering: &Rendering, change: &Change) -> bool {
    let mut objects = rendering.inputs.objects.objects();
    let object = objects.find(|it| it.origin == change.origin && !it.is_hook());
    let (Recipe::Helm(..), Some(object), true) = (&rendering.recipe, object, change.is_redundant)
    else {
        return false;
    };
    let written = "the writer's CA".into();
    change
        .edits
        .iter()
        .filter(|it| it.path.last_key() == Some("caBundle"))
        .any(|edit| {
            let stored = edit.path.get(&object.value);
            let field = FieldState {
                stored: stored.map_or(Seen::Absent, Seen::Found),
                live: Some(&written),
                owners: Owners {
                    helm: false,
                    others: true,
                },
                // Server-side apply refuses the chart as it is, so only a patch can get worse.
                method: Method::client_side(object.group()),
            };
            let fixed = match &edit.action {
                Action::Set(value) => Some(value),
                _ => None,
            };
            effect(field, stored) == Effect::Untouched && effect(field, fixed) != Effect::Untouched
        })
}
