//! `--ca generate`: a CA and a certificate for each backend that has no writer.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, bail};

use super::ca_groups::{CaGroups, Obstacle};
use super::generated::{dns_names, holds_generated_pair, new_secret, secret_data, sound_pair};
use super::key_names::{Keys, keys_of, secret_of};
use super::repairer::SecretState;
use super::{Change, Repairer, is_opted_out};
use crate::cluster::Seen;
use crate::history::bundle::field_of;
use crate::manifest::{Action, FieldPath, Object};
use crate::pki::{Certificate, Issued, Issuer};
use crate::trust::{Address, Mount, TlsSecret, TrustPoint};

const REUSED: &str = "reused the live certificate";

/// The trust points whose backends read one Secret, and so share one certificate.
struct Group<'p, 'a> {
    mount: Mount<'a>,
    points: Vec<&'p TrustPoint<'a>>,
}

impl<'p, 'a> Group<'p, 'a> {
    /// One group for each Secret, in the order of their namespaces and names.
    fn all(members: Vec<(&'p TrustPoint<'a>, Mount<'a>)>) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for (point, mount) in members {
            let (key, points) = ((point.backend.namespace(), mount.secret), Vec::new());
            let group = groups.entry(key).or_insert(Self { mount, points });
            group.points.push(point);
        }
        groups.into_values().collect()
    }

    fn first(&self) -> &TrustPoint<'a> {
        self.points[0]
    }

    fn rendered(&self) -> Option<&'a Object> {
        self.first().backend.rendered_secret(&self.mount)
    }

    fn live(&self) -> Seen<&'a Object> {
        self.first().backend.live_secret(&self.mount)
    }
}

impl<'p, 'a> Repairer<'p, 'a> {
    /// Issues or reuses a pair for each backend. Without `--ca generate`, keeps earlier ones.
    pub(super) fn generate_pairs(&mut self) -> Result<()> {
        let context = self.context;
        if let Some(issuer) = &self.options.issuer {
            let ca_groups = LazyCell::new(|| CaGroups::of(context));
            for group in self.groups()? {
                match self.obstacle(&group, &ca_groups)? {
                    Some(reason) => self.notify(format!(
                        "generated nothing for Secret/{}: {reason}",
                        group.mount.secret
                    )),
                    None => self.generate(&group, issuer)?,
                }
            }
        } else if self.options.decides_trust() && context.cluster.has_cluster() {
            self.carry_pairs_forward();
        }
        let points = self.graph.points.iter();
        let mounted = points.flat_map(|point| point.backend.rendered_secrets());
        let mut seen = HashSet::new();
        for secret in mounted.filter(|&secret| seen.insert(std::ptr::from_ref(secret))) {
            self.keep_generated_type(secret);
        }
        Ok(())
    }

    /// Whether a generated certificate is wanted here at all.
    fn takes_a_pair(&self, point: &TrustPoint) -> bool {
        let object = point.site.object;
        matches!(point.backend.address, Address::Service { .. })
            && !point.backend.is_api_server()
            && !point.source.is_writer()
            && self.may_edit(object)
            && (!point.site.is_insecure() || self.options.selects(object))
    }

    fn groups(&mut self) -> Result<Vec<Group<'p, 'a>>> {
        // A new certificate would break every other user of the backend.
        let (mut taken_hosts, mut taken_secrets) = (HashSet::new(), HashSet::new());
        for point in &self.graph.points {
            if point.source.is_writer()
                || !self.may_edit(point.site.object) && !point.site.is_insecure()
            {
                taken_hosts.insert(&point.backend.host);
                taken_secrets.extend(
                    secret_of(point).map(|mount| (point.backend.namespace(), mount.secret)),
                );
            }
        }
        let mut members = Vec::new();
        for point in &self.graph.points {
            if !self.takes_a_pair(point) {
                continue;
            }
            let (backend, mount) = (&point.backend, secret_of(point));
            if taken_hosts.contains(&backend.host)
                || mount.is_some_and(|mount| {
                    taken_secrets.contains(&(backend.namespace(), mount.secret))
                })
            {
                self.notify(format!(
                    "generated nothing for {}: another CA bundle for that backend or Secret has \
                     a writer, or may not be edited",
                    backend.host
                ));
                continue;
            }
            let Some(mount) = mount else {
                let object = point.site.object;
                bail!(
                    "cannot tell which Secret the backend of {object} reads its certificate from; \
                     name it in a file given to --config: \
                     trust: [{{object: \"{object}\", secret: NAME}}]"
                );
            };
            members.push((point, mount));
        }
        Ok(Group::all(members))
    }

    fn obstacle(
        &self,
        group: &Group<'p, 'a>,
        ca_groups: &LazyCell<CaGroups<'a>, impl FnOnce() -> CaGroups<'a>>,
    ) -> Result<Option<Obstacle>> {
        let (first, rendered) = (group.first(), group.rendered());
        Ok(match group.live() {
            Seen::Hidden if self.context.cluster.has_cluster() => bail!(
                "--ca generate cannot reuse the live pair, because reading Secret/{} is forbidden",
                group.mount.secret
            ),
            Seen::Found(live) if !self.context.is_in_release_of(first.site.object, live) => {
                Some("the live Secret belongs to something else")
            }
            Seen::Found(live) if live.is_hook() && rendered.is_none() => Some("a hook makes it"),
            _ if rendered.is_some_and(|secret| !self.context.is_applied(secret)) => {
                Some("it is a hook that this operation does not run")
            }
            _ if rendered.is_some_and(is_opted_out) => Some("it is annotated with caulk/keep"),
            _ if let Some(serving) = &first.rendered
                && ca_groups
                    .group_of(serving)
                    .secrets()
                    .any(|secret| !std::ptr::eq(secret, serving.secret.object)) =>
            {
                Some("other Secrets depend on its CA")
            }
            _ => None,
        })
    }

    fn generate(&mut self, group: &Group<'p, 'a>, issuer: &Issuer) -> Result<()> {
        let (first, name) = (group.first(), group.mount.secret);
        let keys = keys_of(self.context, first, &group.mount)?;
        let names = dns_names(&group.points);
        let pair_in = |this: &Self, secret: Option<&Object>, bundle: &[Certificate]| {
            this.reusable_pair(secret?, &keys, &names, bundle, issuer)
        };
        let reusable = pair_in(self, group.live().found(), first.live_certificates());
        let is_previewed = reusable.is_some() && self.context.operation.is_preview;
        if let Some(pair) = &reusable
            && !is_previewed
        {
            self.deliver(group, &keys, pair, REUSED, SecretState::Generated);
            return Ok(());
        }

        if is_previewed {
            self.notify(format!(
                "the real run will reuse the live pair in Secret/{name}; \
                 this preview shows a new one, so that it prints no live key"
            ));
        } else if !self.context.cluster.has_cluster() {
            self.notify(
                "without a cluster, each run of `--ca generate` makes a new certificate, and a new \
                 CA unless --ca-key is given",
            );
        }
        let pair = match pair_in(self, group.rendered(), &first.bundle.certificates) {
            // The input has been through caulk already.
            Some(pair) if issuer.has_issued(&pair.authority) => pair,
            _ => issuer
                .issue(&names)
                .with_context(|| format!("cannot issue a certificate for {}", names[0]))?,
        };
        let state = if is_previewed {
            SecretState::Previewed
        } else {
            SecretState::Generated
        };
        self.deliver(group, &keys, &pair, "generated a certificate", state);
        Ok(())
    }

    /// The pair in a Secret, if it is sound and not due for renewal.
    fn reusable_pair(
        &self,
        secret: &Object,
        keys: &Keys,
        names: &[String],
        bundle: &[Certificate],
        issuer: &Issuer,
    ) -> Option<Issued> {
        if self.options.rotate {
            return None;
        }
        let secret = TlsSecret::read(secret);
        let roots = match issuer.authority() {
            Some(own) => vec![own.clone()],
            None => secret
                .entry(&keys.authority)
                .into_iter()
                .flat_map(|entry| &entry.certificates)
                .chain(bundle)
                .cloned()
                .collect(),
        };
        sound_pair(&secret, keys, names, &roots, self.context.now)
            .filter(|pair| !issuer.should_renew(&pair.certificate))
    }

    /// Keeps generated pairs in an upgrade without the flag, in which Helm would delete or empty
    /// their Secrets.
    fn carry_pairs_forward(&mut self) {
        let mut members = Vec::new();
        for point in &self.graph.points {
            if point.rendered.is_none()
                && self.takes_a_pair(point)
                && let Some(mount) = self.generated_mount(point)
            {
                members.push((point, mount));
            }
        }
        for group in Group::all(members) {
            self.carry_forward(&group);
        }
    }

    /// The mounted Secret into which the last manifest put a generated pair.
    fn generated_mount(&self, point: &TrustPoint<'a>) -> Option<Mount<'a>> {
        let backend = &point.backend;
        // A chart that has gained a CA of its own will fill the Secret itself.
        if backend.mounts.is_empty() || self.has_new_ca(point) {
            return None;
        }
        let last = self.context.last_manifest(point.site.object).found()?;
        let (namespace, requests) = (backend.namespace(), &self.graph.requests);
        backend.mounts.iter().copied().find(|mount| {
            let stored = last.find("Secret", namespace, mount.secret);
            stored.is_some_and(holds_generated_pair)
                && requests.producing(namespace, mount.secret).is_none()
        })
    }

    fn has_new_ca(&self, point: &TrustPoint<'a>) -> bool {
        let field = field_of(self.context, &point.site);
        !point.bundle.intended.is_empty() && field.is_in_stored_chart(field.rendered) != Some(true)
    }

    fn carry_forward(&mut self, group: &Group<'p, 'a>) -> Option<()> {
        let (first, name) = (group.first(), group.mount.secret);
        let live = group.live().found()?;
        if !self.context.is_in_release_of(first.site.object, live) {
            return None;
        }
        let live = TlsSecret::read(live);
        let keys = keys_of(self.context, first, &group.mount).ok()?;
        let roots = &live.entry(&keys.authority)?.certificates;
        let pair = sound_pair(&live, &keys, &[], roots, self.context.now)?;
        if self.context.operation.is_preview {
            self.notify(format!(
                "the real run will carry the generated pair in Secret/{name} forward"
            ));
            return None;
        }
        self.notify(format!(
            "the pair in Secret/{name} came from `--ca generate`; only an upgrade with that flag \
             renews it"
        ));
        self.deliver(group, &keys, &pair, REUSED, SecretState::Generated);
        Some(())
    }

    fn deliver(
        &mut self,
        group: &Group<'p, 'a>,
        keys: &Keys,
        pair: &Issued,
        summary: &str,
        state: SecretState,
    ) {
        let (backend, name) = (&group.first().backend, group.mount.secret);
        let data = secret_data(keys, pair);
        match group.rendered() {
            Some(secret) => {
                for (key, value) in data {
                    let change =
                        Change::set(secret, FieldPath::of("data").key(&key), value, summary);
                    // `stringData` would win over `data`.
                    let plain = FieldPath::of("stringData").key(&key);
                    self.add(secret, change.and(plain, Action::Remove));
                }
            }
            None => {
                self.notify(format!(
                    "added Secret/{name} and {summary} for {}; its private key is also stored in \
                     Helm's release record",
                    backend.host
                ));
                let secret = new_secret(name, backend.namespace(), group.live().found(), data);
                self.repairs.additions.push(secret);
            }
        }
        for point in &group.points {
            let summary = "set caBundle to the CA of the generated certificate";
            self.set_bundle(point, std::slice::from_ref(&pair.authority), summary);
        }
        self.mark_secret(backend.namespace(), name, state);
    }
}
