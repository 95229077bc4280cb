//! Keeps the live values of Secrets where a render has merely drawn new random ones.
//!
//! A value is kept with everything that is derived from it, or not at all. Another render of the
//! same chart shows both: once the random parts are swapped in each, the two must be equal.

use serde_json::Value;

use super::ca_groups::Obstacle;
use super::embedded::{Embedded, holders_in};
use super::substitute::Substitution;
use super::{Change, Repairer, is_opted_out};
use crate::history::live_in_release;
use crate::history::random::{Frame, is_salted};
use crate::manifest::{FieldPath, Fields, Inventory, Object, Step};
use crate::pki::Certificate;
use crate::trust::TlsSecret;

/// A shorter value could stand in some other text by chance.
const SHORTEST_TRACED: usize = 8;

/// The swaps that turn each of the two renders into the one with the live values.
#[derive(Default)]
struct Swaps {
    ours: Substitution,
    others: Substitution,
    keeps_a_value: bool,
}

impl<'a> Repairer<'_, 'a> {
    /// Puts the live value in place of each random one, wherever the chart has used it.
    pub(super) fn keep_random_values(&mut self) {
        let Some(other) = self.context.other_render else {
            return;
        };
        if self.context.operation.is_preview {
            return;
        }
        match self.swapped(other, &self.swaps(other)) {
            Ok(changes) => self.repairs.changes.extend(changes),
            Err(obstacle) => {
                self.notify(format!("deploying new random values, because {obstacle}"))
            }
        }
    }

    fn swaps(&self, other: &'a Inventory) -> Swaps {
        let (context, mut swaps) = (self.context, Swaps::default());
        let mut certificates = None;
        for secret in context.input.of_kind("Secret") {
            let Some(again) =
                other.find("Secret", context.input.namespace_of(secret), secret.name())
            else {
                continue;
            };
            let (ours, others) = (TlsSecret::read(secret), TlsSecret::read(again));
            for entry in &ours.entries {
                let (Some(first), Some(second)) =
                    (text_of(&ours, entry.key), text_of(&others, entry.key))
                else {
                    continue;
                };
                if first == second || is_salted(first) {
                    continue;
                }
                let certificates =
                    certificates.get_or_insert_with(|| certificates_in(context.input));
                // Certificates and their keys are kept as pairs.
                let found = Embedded::in_text(first);
                if certificates.iter().any(|it| found.holds(it)) {
                    continue;
                }
                let live =
                    live_in_release(context, secret, secret).filter(|_| context.is_applied(secret));
                let live = live.map(TlsSecret::read);
                swaps.add(
                    first,
                    second,
                    live.as_ref().and_then(|it| text_of(it, entry.key)),
                );
            }
        }
        swaps
    }

    /// The changes that `swaps` make, if they leave nothing behind that may be derived.
    fn swapped(&self, other: &'a Inventory, swaps: &Swaps) -> Result<Vec<Change>, Obstacle> {
        let (context, mut changes) = (self.context, Vec::new());
        if !swaps.keeps_a_value {
            return Ok(changes);
        }
        for object in context.input.objects() {
            let again = other.find(
                object.kind(),
                context.input.namespace_of(object),
                object.name(),
            );
            for (path, text) in texts_in(object) {
                let twin = again.map(|it| path.read(&it.value).text());
                if twin == Some(&text) {
                    continue;
                }
                let kept = swaps.ours.rewrite(object, &text);
                let is_traced = twin.is_none_or(|it| swaps.others.rewrite(object, it) == kept);
                if !is_traced && !may_differ(&path, &text) && context.is_applied(object) {
                    return Err(
                        "something may be derived from one in a way that caulk cannot follow",
                    );
                }
                if kept != text && is_opted_out(object) {
                    return Err("an object that holds one may not be edited");
                }
                if kept != text {
                    let summary = "kept the live value of what the chart draws at random";
                    changes.push(Change::set(object, path, kept, summary));
                }
            }
        }
        if context.operation.hides_hooks {
            let hooks = other
                .objects()
                .filter(|it| it.is_hook() && context.is_applied(it));
            for hook in hooks {
                if texts_in(hook)
                    .iter()
                    .any(|(_, text)| swaps.others.rewrite(hook, text) != *text)
                {
                    return Err("a hook that Helm 3 hides holds one");
                }
            }
        }
        Ok(changes)
    }
}

impl Swaps {
    /// For a value that two renders have drawn as `first` and `second`.
    fn add(&mut self, first: &str, second: &str, live: Option<&str>) {
        let frame = Frame::of(first, second);
        let (Some(ours), Some(others)) = (frame.random_part(first), frame.random_part(second))
        else {
            return;
        };
        let kept = match live.map(|live| frame.random_part(live)) {
            Some(Some(kept)) if !kept.is_empty() => kept,
            // The text around it has changed, which the swap of another value may explain.
            Some(None) => return,
            _ => ours,
        };
        self.keeps_a_value |= kept != ours;
        for (substitution, drawn) in [(&mut self.ours, ours), (&mut self.others, others)] {
            substitution.add_text(drawn, kept, drawn.len() < SHORTEST_TRACED);
        }
    }
}

fn text_of<'s>(secret: &'s TlsSecret, key: &str) -> Option<&'s str> {
    str::from_utf8(secret.bytes_of(key)?).ok()
}

fn certificates_in(input: &Inventory) -> Vec<Certificate> {
    let holders = input.objects().flat_map(holders_in);
    holders.flat_map(|it| it.found.certificates).collect()
}

fn texts_in(object: &Object) -> Vec<(FieldPath, String)> {
    let mut texts = Vec::new();
    FieldPath::for_each_scalar(&object.value, &mut |path, value| {
        if let Value::String(text) = value {
            texts.push((path.clone(), text.clone()));
        }
    });
    texts
}

/// Whether a field may go on changing at each render: a checksum or a time among the labels and
/// annotations only restarts pods, and certificates are decided apart.
fn may_differ(path: &FieldPath, text: &str) -> bool {
    let found = Embedded::in_text(text);
    path.steps().contains(&Step::Key("metadata".into()))
        || !found.certificates.is_empty()
        || !found.keys.is_empty()
}
