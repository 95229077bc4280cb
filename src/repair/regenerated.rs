//! Keeps the live pair when a render has merely regenerated it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::ca_groups::{CaGroup, CaGroups, Obstacle};
use super::repairer::SecretState;
use super::substitute::Substitution;
use super::{Change, Repairer, is_opted_out};
use crate::manifest::{FieldPath, Fields, Inventory, Object, Origin};
use crate::trust::{Serving, Site, TlsSecret, Workload};

/// The new text of each field. One field may hold certificates of several groups.
type Rewrites<'a> = BTreeMap<(Option<Origin>, FieldPath), (&'a Object, String)>;

impl<'a> Repairer<'_, 'a> {
    /// Replaces each CA that the chart has regenerated, and its certificates, with the live ones.
    pub(super) fn keep_regenerated_pairs(&mut self) {
        if !self.options.decides_trust() || !self.context.cluster.has_cluster() {
            return;
        }
        let candidates = self.regenerated_pairs();
        if candidates.is_empty() {
            return;
        }
        let groups = CaGroups::of(self.context);
        let (mut seen, mut rewrites) = (HashSet::new(), Rewrites::new());
        for (serving, owner) in candidates {
            let group = groups.group_of(&serving);
            if seen.insert(group.root.clone().unwrap_or_else(|| serving.leaf().clone())) {
                self.keep_or_deploy(&group, serving.secret.object, owner, &mut rewrites);
            }
        }
        self.add_rewrites(rewrites);
    }

    fn add_rewrites(&mut self, rewrites: Rewrites<'a>) {
        let mut backends = HashMap::new();
        for point in &self.graph.points {
            let place = (point.site.object.origin.clone(), point.site.bundle_path());
            backends.insert(place, point.backend.address);
        }
        for (place, (object, text)) in rewrites {
            let backend = backends.get(&place).map(ToString::to_string);
            let what = if backend.is_some() {
                "CA"
            } else {
                "certificates"
            };
            let summary =
                format!("kept the live {what}, which the chart would replace at every render");
            let change = Change::set(object, place.1, text, summary);
            self.add(object, Change { backend, ..change });
        }
    }

    /// The pairs that this render has generated, each with an object of its release. Mounted
    /// Secrets count too, because the bundle may be in a hook or another release, or be injected.
    fn regenerated_pairs(&self) -> Vec<(Serving<'a>, &'a Object)> {
        let (context, mut pairs) = (self.context, Vec::new());
        for point in self.editable_points() {
            if let Some(serving) = &point.rendered {
                pairs.push((serving.clone(), point.site.object));
            }
        }
        for workload in &self.graph.workloads {
            if self.may_edit(workload.object) {
                for serving in mounted_pairs(context.input, workload) {
                    pairs.push((serving, workload.object));
                }
            }
        }
        // `caulk upgrade` keeps every random value, such as the pair of an Ingress.
        for secret in context.input.of_kind("Secret") {
            if context.operation.is_prepared && self.may_edit(secret) {
                let found = Serving::candidates(&Rc::new(TlsSecret::read(secret)));
                pairs.extend(found.into_iter().map(|it| (it, secret)));
            }
        }
        pairs.retain(|(serving, _)| {
            context.is_fresh(serving.leaf()) && self.secret_state(serving.secret.object).is_none()
        });
        pairs
    }

    fn keep_or_deploy(
        &mut self,
        group: &CaGroup<'_, 'a>,
        secret: &'a Object,
        owner: &'a Object,
        rewrites: &mut Rewrites<'a>,
    ) {
        let outcome = self
            .substitution_for(group, secret, owner)
            .and_then(|found| self.rewritten(group, &found, rewrites));
        let state = match outcome {
            Ok(_) if self.context.operation.is_preview => {
                self.notify(format!(
                    "the real run will keep the live certificates in {secret}; \
                     this preview shows new ones, so that it prints no live key"
                ));
                SecretState::Previewed
            }
            Ok(own) => {
                self.explain(format_args!(
                    "{secret}: the pair is regenerated, and the live one is as good"
                ));
                rewrites.extend(own);
                SecretState::Kept
            }
            Err(obstacle) => {
                self.explain(format_args!(
                    "{secret}: the new pair is deployed, because {obstacle}"
                ));
                if self.context.live(secret).found().is_some() {
                    self.notify(format!(
                        "deploying the new certificate in {secret}, because {obstacle}"
                    ));
                }
                if !group.has_hidden_member(owner) {
                    return;
                }
                SecretState::TrustedByHiddenHook
            }
        };
        for secret in group.secrets() {
            let namespace = self.context.input.namespace_of(secret);
            self.mark_secret(namespace, secret.name(), state);
        }
    }

    fn substitution_for(
        &self,
        group: &CaGroup<'_, 'a>,
        secret: &'a Object,
        owner: &'a Object,
    ) -> Result<Substitution, Obstacle> {
        let substitution = group.live_substitution(owner)?;
        // A hook that does not run delivers nothing, so the live pair stays whatever its state.
        if !self.context.is_applied(secret) {
            return Ok(substitution);
        }
        if self.options.rotate {
            return Err("--rotate asks for it");
        }
        if group.secrets().any(|it| self.context.may_look_up(it)) {
            return Err("the chart can reuse the live one with `lookup`, and has chosen not to");
        }
        if group.has_hidden_member(owner) {
            return Err("a hook that Helm 3 hides may depend on its CA");
        }
        if group.was_given_by_the_user(&substitution, owner) {
            return Err("the live one was not generated, but given in the chart or its values");
        }
        group.check_equivalence(&substitution)?;
        Ok(substitution)
    }

    fn rewritten(
        &self,
        group: &CaGroup<'_, 'a>,
        substitution: &Substitution,
        earlier: &Rewrites<'a>,
    ) -> Result<Rewrites<'a>, Obstacle> {
        let mut rewrites = Rewrites::new();
        for holder in &group.holders {
            let object = holder.object;
            let place = (object.origin.clone(), holder.path.clone());
            let before = earlier
                .get(&place)
                .map_or(holder.path.read(&object.value).text(), |(_, text)| text);
            let after = substitution.rewrite(object, before);
            if group.is_left_in(&after, substitution) {
                return Err("part of it is in a form or place where caulk cannot swap it");
            }
            if after == before {
                continue;
            }
            if is_opted_out(object) || Site::can_be_in(object) && !self.may_edit(object) {
                return Err("an object that holds it may not be edited");
            }
            rewrites.insert(place, (object, after));
        }
        Ok(rewrites)
    }
}

/// The rendered pairs that `workload` mounts for a `.svc` name. The API server dials no other.
fn mounted_pairs<'a>(input: &'a Inventory, workload: &Workload<'a>) -> Vec<Serving<'a>> {
    let (namespace, mut pairs) = (input.namespace_of(workload.object), Vec::new());
    for mount in workload.mounts() {
        if let Some(secret) = input.find("Secret", namespace, mount.secret) {
            pairs.extend(Serving::candidates(&Rc::new(TlsSecret::read(secret))));
        }
    }
    pairs.retain(|pair| pair.leaf().dns_names.iter().any(|it| it.ends_with(".svc")));
    pairs
}
