use memchr::memmem;

use super::common::{is_kept, listed, second_render};
use super::stage::Stage;
use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::context::Context;
use crate::history::deletions::has_claims;
use crate::history::random::{differs_only_in_time, is_salted};
use crate::history::references::{Reference, references};
use crate::manifest::{FieldPath, Fields, Object};
use crate::trust::{Graph, SecretEntry, TlsSecret, Workload};

pub static RULE: Rule = Rule {
    name: "regenerated-value",
    level: Severity::Warning,
    summary: "A Secret's value differs at each render",
    explanation: "\
`randAlphaNum` and its siblings give a new password or key at each upgrade. Running pods keep the \
old one, and so does a database that stored it. caulk renders an upgrade to tell, so this \
rule needs a chart. Certificates are left to `regenerated-ca`.

`caulk upgrade` keeps the live value, unless something is derived from it in a way that caulk cannot \
follow. Then reuse it with `lookup`, or give it in the values. In lint it is an error when a \
workload with a claim uses the Secret.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::Secret,
    impact: Impact::Later,
    quotes_value: false,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let (context, mut findings) = (graph.context, Vec::new());
    let Some(again) = second_render(context).or(context.other_render) else {
        return findings;
    };
    for secret in context.input.of_kind("Secret") {
        let namespace = context.input.namespace_of(secret);
        if Stage::at_upgrade(secret).is_some()
            && let Some(other) = again.find("Secret", namespace, secret.name())
            && *other.value != *secret.value
        {
            findings.extend(report(context, secret, other));
        }
    }
    findings
}

fn report<'a>(context: Context<'a>, secret: &'a Object, other: &Object) -> Vec<Finding> {
    let contents = TlsSecret::read(secret);
    let has_certificate = contents.certificates().next().is_some();
    let is_regenerated = |entry: &&SecretEntry| {
        let value = entry.path.read(&secret.value);
        let is_of_pair =
            !entry.certificates.is_empty() || has_certificate && !entry.private_keys().is_empty();
        entry
            .path
            .get(&other.value)
            .is_some_and(|again| again != value)
            && !is_live_already(context, secret, entry.key)
            && !is_of_pair
            && !is_salted(value.text())
            && !is_time(&contents, other, entry.key)
            && !is_kept(context, secret, &FieldPath::of("data").key(entry.key))
    };
    let entries: Vec<_> = contents.entries.iter().filter(is_regenerated).collect();
    let (consequence, outcome) = if secret.value["immutable"] == true && !secret.is_hook() {
        (
            Consequence::Refusal,
            "the Secret is immutable, so every upgrade fails",
        )
    } else if !entries.is_empty() && guards_stored_data(context, secret) {
        (Consequence::Loss, "each upgrade replaces the one in use")
    } else {
        (Consequence::Gap, "each upgrade replaces the one in use")
    };
    // One message for all keys, so that a report shows the Secret once.
    let keys = listed(&Vec::from_iter(entries.iter().map(|it| it.key)));
    let message = format!("the value of {keys} differs at each render, and {outcome}");
    let findings = entries.into_iter().map(|entry| {
        let finding = RULE
            .on(secret, entry.path.clone(), &message)
            .help("Give the live value in the values, or have the chart reuse it with `lookup`.");
        if live_with(context, secret, entry.key).is_some()
            || predecessors(context, secret, entry.key)
                .iter()
                .any(|(user, _)| has_claims(user))
        {
            return finding.causes(consequence);
        }
        finding
    });
    findings.collect()
}

fn is_time(contents: &TlsSecret, other: &Object, key: &str) -> bool {
    let others = TlsSecret::read(other);
    let [first, second] =
        [contents, &others].map(|it| String::from_utf8_lossy(it.bytes_of(key).unwrap_or_default()));
    differs_only_in_time(&first, &second)
}

/// The running workloads that get this key where they have had another Secret or key, each with that.
fn predecessors<'a>(
    context: Context<'a>,
    secret: &Object,
    key: &str,
) -> Vec<(&'a Object, Reference<'a>)> {
    let mut found = Vec::new();
    let workloads = context.input.objects().filter_map(Workload::of);
    for user in workloads.map(|it| it.object) {
        for now in references(user) {
            if (now.kind, now.name) == ("Secret", secret.name())
                && now.key.is_none_or(|it| it == key)
                && let Some(live) = context.live(user).found()
                && let Some(place) = now.path.counterpart(&user.value, &live.value)
                && let Some(then) = references(live).into_iter().find(|it| it.path == place)
                && (then.name, then.key) != (now.name, now.key)
            {
                found.push((user, then));
            }
        }
    }
    found
}

/// Whether `key` of `secret` holds what the workload has had from the Secret of `reference`.
fn is_carried_over(context: Context, reference: &Reference, secret: &Object, key: &str) -> bool {
    let namespace = context.input.namespace_of(secret);
    let old = context
        .cluster
        .get("Secret", namespace, reference.name)
        .found()
        .map(TlsSecret::read);
    let (old, new) = (
        old.as_ref()
            .and_then(|it| it.bytes_of(reference.key.unwrap_or(key))),
        TlsSecret::read(secret),
    );
    old.zip(new.bytes_of(key))
        .is_some_and(|(old, new)| !old.is_empty() && memmem::find(new, old).is_some())
}

/// The live version of `secret`, if that has `key`.
fn live_with<'a>(context: Context<'a>, secret: &'a Object, key: &str) -> Option<&'a Object> {
    let live = context.live(secret).found();
    live.filter(|it| it.value["data"].get(key).is_some())
}

/// Whether the output holds the value in use, as it does once caulk has kept that, even under a new name.
fn is_live_already<'a>(context: Context<'a>, secret: &'a Object, key: &str) -> bool {
    if let Some(live) = live_with(context, secret, key) {
        return TlsSecret::read(live).bytes_of(key) == TlsSecret::read(secret).bytes_of(key);
    }
    let before = predecessors(context, secret, key);
    !before.is_empty()
        && before
            .iter()
            .all(|(_, then)| is_carried_over(context, then, secret, key))
}

/// Whether a workload that uses `secret` has a claim, whose data may need the old value.
fn guards_stored_data(context: Context, secret: &Object) -> bool {
    let mut workloads = context.input.objects().filter_map(Workload::of);
    workloads.any(|it| has_claims(it.object) && it.secret_names().contains(&secret.name()))
}
