//! Keeps the live values of Secrets where a render has merely drawn new random ones.
//!
//! A value is kept with everything that is derived from it, or not at all. Another render of the
//! same chart shows both: once the random parts are swapped in each, the two must be equal.

use serde_json::Value;

use super::ca_groups::Obstacle;
use super::embedded::{Embedded, decode_text, holders_in};
use super::substitute::Substitution;
use super::{Change, Repairer, is_opted_out};
use crate::history::live_in_release;
use crate::history::random::{Part, differs_only_in_time, is_salted, random_parts};
use crate::manifest::{FieldPath, Fields, Inventory, Object, Step};
use crate::pki::{Certificate, encode_base64, sha256_hex};
use crate::trust::TlsSecret;

/// A shorter value could stand in some other text by chance.
const SHORTEST_TRACED: usize = 8;
const UNTRACED: Obstacle = "something may be derived from one in a way that caulk cannot follow";

/// A value of a Secret that differs between the two renders.
struct Drawn<'a> {
    secret: &'a Object,
    first: String,
    second: String,
    live: Option<String>,
}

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
        let swaps = self.swaps(&self.drawn_values(other));
        match swaps.and_then(|swaps| self.swapped(other, &swaps)) {
            Ok(changes) => self.repairs.changes.extend(changes),
            Err(obstacle) => {
                self.notify(format!("deploying new random values, because {obstacle}"))
            }
        }
    }

    fn drawn_values(&self, other: &'a Inventory) -> Vec<Drawn<'a>> {
        let (context, mut drawn, mut certificates) = (self.context, Vec::new(), None);
        for secret in context.input.of_kind("Secret") {
            let namespace = context.input.namespace_of(secret);
            let Some(again) = other.find("Secret", namespace, secret.name()) else {
                continue;
            };
            let (ours, others) = (TlsSecret::read(secret), TlsSecret::read(again));
            for key in ours.entries.iter().map(|entry| entry.key) {
                let (Some(first), Some(second)) = (ours.bytes_of(key), others.bytes_of(key)) else {
                    continue;
                };
                if first == second {
                    continue;
                }
                // Random bytes stand in the manifest in base64 only.
                let is_text = str::from_utf8(first).and(str::from_utf8(second)).is_ok();
                let text_of = |bytes: &[u8]| match str::from_utf8(bytes) {
                    Ok(text) if is_text => text.to_owned(),
                    _ => encode_base64(bytes),
                };
                let (first, second) = (text_of(first), text_of(second));
                // Certificates and their keys are kept as pairs.
                let found = Embedded::in_text(&first);
                let certificates =
                    certificates.get_or_insert_with(|| certificates_in(context.input));
                if is_salted(&first) || certificates.iter().any(|it| found.holds(it)) {
                    continue;
                }
                let live =
                    live_in_release(context, secret, secret).filter(|_| context.is_applied(secret));
                let live = live.and_then(|it| TlsSecret::read(it).bytes_of(key).map(text_of));
                drawn.push(Drawn {
                    secret,
                    first,
                    second,
                    live,
                });
            }
        }
        drawn
    }

    fn swaps(&self, drawn: &[Drawn<'a>]) -> Result<Swaps, Obstacle> {
        let mut parts = Vec::new();
        for Drawn {
            secret,
            first,
            second,
            live,
        } in drawn
        {
            let found = random_parts(first, second, live.as_deref());
            parts.extend(found.into_iter().map(|part| (*secret, part)));
        }
        // What is derived from a value is longer than it, and so comes after it.
        parts.sort_by_key(|(_, part)| (part.first.len(), part.live.is_none()));
        let (mut swaps, mut sources) = (Swaps::default(), Vec::new());
        for (secret, part) in parts {
            // A word ends before the padding of base64.
            let [first, second] = [part.first, part.second]
                .map(|it| format!("{it:=<0$}", it.len().next_multiple_of(4)));
            let padded = Part {
                first: &first,
                second: &second,
                live: None,
            };
            if swaps.add_if_derived(secret, part) || swaps.add_if_derived(secret, padded) {
                continue;
            }
            let live = part.live.filter(|live| !self.was_given(secret, live));
            swaps.add(part, live.unwrap_or(part.first));
            sources.push(part);
        }
        if swaps.keeps_a_value && sources.len() > 1 && sources.iter().any(|it| it.is_digest()) {
            return Err(UNTRACED);
        }
        Ok(swaps)
    }

    /// Whether the last revision took `value` from the user, who has now stopped giving it.
    fn was_given(&self, secret: &'a Object, value: &str) -> bool {
        let (release, mut was_given) = (self.context.release(secret).found(), false);
        if let Some(release) = release {
            FieldPath::for_each_scalar(release.values(), &mut |_, given| {
                was_given |= given == value
            });
        }
        was_given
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
                let twin = twin.map(|it| swaps.others.rewrite(object, it));
                let is_traced = twin.is_none_or(|it| is_same_but_for_time(&kept, &it));
                if !is_traced && !may_differ(&path, &text) && context.is_applied(object) {
                    return Err(UNTRACED);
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
    /// Swaps `part` of a value of `secret`, if the swaps so far explain how its renders differ.
    fn add_if_derived(&mut self, secret: &Object, part: Part) -> bool {
        let derived = self.ours.rewrite(secret, part.first);
        let is_derived = derived == self.others.rewrite(secret, part.second);
        if is_derived {
            self.add(part, &derived);
        }
        is_derived
    }

    /// Swaps `part`, and its `sha256sum`, for `kept`.
    fn add(&mut self, part: Part, kept: &str) {
        self.keeps_a_value |= kept != part.first;
        for (substitution, drawn) in [
            (&mut self.ours, part.first),
            (&mut self.others, part.second),
        ] {
            substitution.add_text(drawn, kept, drawn.len() < SHORTEST_TRACED);
            let [drawn, kept] = [drawn, kept].map(|it| sha256_hex(it.as_bytes()));
            substitution.add_text(&drawn, &kept, false);
        }
    }
}

fn is_same_but_for_time(one: &str, other: &str) -> bool {
    let decoded = decode_text(one).zip(decode_text(other));
    differs_only_in_time(one, other) || decoded.is_some_and(|(a, b)| differs_only_in_time(&a, &b))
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
