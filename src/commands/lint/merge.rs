//! Merges the findings about one fault, however many sets of values, modes or overlays show it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::fix::Candidate;
use crate::manifest::FieldPath;
use crate::rules::Finding;

/// What two findings about one fault have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity {
    place: Place,
    /// Of the object and of the webhook.
    names: (Option<String>, Option<String>),
    /// Tells apart what a loop writes several times in one rendering.
    repetition: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    rule: &'static str,
    line: Option<(String, Option<usize>, Option<usize>)>,
    field: FieldPath,
}

/// The identity of each finding of each rendering of one input. Where a rendering may rename
/// objects, its findings take the identities of the other renderings' findings at the same place.
pub fn identities(renderings: &[Candidate]) -> Vec<Vec<Identity>> {
    let is_renamed = |index: usize| renderings[index].rendering.caveats.may_rename_objects();
    let mut order: Vec<_> = (0..renderings.len()).collect();
    order.sort_by_key(|&index| is_renamed(index));
    let mut all = vec![Vec::new(); renderings.len()];
    let mut known = HashMap::<Place, Vec<Identity>>::new();
    for index in order {
        let (mut repetitions, mut at_place) = (HashMap::new(), HashMap::new());
        for finding in renderings[index].findings {
            let mut identity = Identity::of(finding);
            identity.repetition = next_count(&mut repetitions, identity.clone());
            let position = next_count(&mut at_place, identity.place.clone());
            let earlier = known.entry(identity.place.clone()).or_default();
            match earlier.get(position) {
                Some(namesake) if is_renamed(index) => identity = namesake.clone(),
                Some(_) => {}
                None => earlier.push(identity.clone()),
            }
            all[index].push(identity);
        }
    }
    all
}

fn next_count<K: Eq + std::hash::Hash>(counts: &mut HashMap<K, usize>, key: K) -> usize {
    *counts
        .entry(key)
        .and_modify(|count| *count += 1)
        .or_default()
}

impl Identity {
    fn of(finding: &Finding) -> Self {
        let location = finding.location.as_ref();
        let object = finding.written_as.as_ref().or(finding.object.as_ref());
        Self {
            place: Place {
                rule: finding.rule.name,
                line: location.map(|own| (own.file.clone(), own.line, own.column)),
                field: finding.path.without_indices(),
            },
            names: (object.map(ToString::to_string), finding.webhook.clone()),
            repetition: 0,
        }
    }
}

/// Of each fault, the first finding among the gravest.
pub fn merged(findings: Vec<(Identity, Finding)>) -> Vec<Finding> {
    let (mut kept, mut positions) = (Vec::<Finding>::new(), HashMap::new());
    for (identity, mut finding) in findings {
        match positions.entry(identity) {
            Entry::Vacant(slot) => {
                slot.insert(kept.len());
                kept.push(finding);
            }
            Entry::Occupied(slot) => {
                let first = &mut kept[*slot.get()];
                if finding.severity > first.severity {
                    std::mem::swap(first, &mut finding);
                }
                // A dependency's fault is fixable where that chart is itself an input.
                first.fixable |= finding.fixable;
                first.fixed |= finding.fixed;
            }
        }
    }
    kept
}
