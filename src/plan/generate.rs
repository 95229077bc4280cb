//! `--ca generate`: a CA and a certificate for each backend that has no writer.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::ca_groups::CaGroups;
use super::key_names::{Keys, keys_of, secret_of};
use super::{Change, Planner, is_opted_out};
use crate::cluster::Seen;
use crate::manifest::{Action, FieldPath, Object};
use crate::pki::{self, Certificate, Issued, Issuer, encode_base64};
use crate::trust::{Address, Mount, TlsSecret, TrustPoint};

/// The trust points whose backends read one Secret, and so share one certificate.
struct Group<'p, 'a> {
    mount: Mount<'a>,
    points: Vec<&'p TrustPoint<'a>>,
}

impl<'p, 'a> Planner<'p, 'a> {
    /// Returns the points that were dealt with; the rest follow `--ca auto`.
    pub(super) fn plan_generated(
        &mut self,
        points: &[&'p TrustPoint<'a>],
        issuer: &Issuer,
        families: &CaGroups<'a>,
    ) -> Result<HashSet<*const TrustPoint<'a>>> {
        // A new certificate would break every other user of the backend.
        let is_off_limits = |point: &&TrustPoint| {
            point.source.is_writer()
                || !self.may_edit(point.site.object) && !point.site.is_insecure()
        };
        let place_of = |point: &TrustPoint<'a>| {
            secret_of(point).map(|mount| (point.backend.namespace(), mount.secret))
        };
        let others: Vec<_> = self.graph.points.iter().filter(is_off_limits).collect();
        let taken_hosts: HashSet<_> = others.iter().map(|point| &point.backend.host).collect();
        let taken_secrets: HashSet<_> = others.iter().filter_map(|point| place_of(point)).collect();
        let mut groups = BTreeMap::<_, Group>::new();
        for &point in points
            .iter()
            .filter(|point| matches!(point.backend.address, Address::Service { .. }))
        {
            if point.site.is_insecure() && !self.is_selected(point.site.object)
                || point.source.is_writer()
            {
                continue;
            }
            if taken_hosts.contains(&point.backend.host)
                || place_of(point).is_some_and(|place| taken_secrets.contains(&place))
            {
                self.notify(format!(
                    "generated nothing for {}: another trust point with that backend or Secret has a writer, \
                     or may not be edited",
                    point.backend.host
                ));
                continue;
            }
            let mount = secret_of(point).with_context(|| {
                let object = point.site.object;
                format!(
                    "cannot tell which Secret the backend of {object} reads its certificate from; \
                     name it in a file given to --config: \
                     trust: [{{object: \"{object}\", secret: NAME}}]"
                )
            })?;
            groups
                .entry((point.backend.namespace(), mount.secret))
                .or_insert(Group {
                    mount,
                    points: Vec::new(),
                })
                .points
                .push(point);
        }
        let mut done = HashSet::new();
        for group in groups.into_values() {
            match self.obstacle(&group, families)? {
                Some(reason) => self.notify(format!(
                    "generated nothing for Secret/{}: {reason}",
                    group.mount.secret
                )),
                None => {
                    self.generate(&group, issuer)?;
                    done.extend(group.points.into_iter().map(std::ptr::from_ref));
                }
            }
        }
        Ok(done)
    }

    fn obstacle(
        &self,
        group: &Group<'p, 'a>,
        families: &CaGroups<'a>,
    ) -> Result<Option<&'static str>> {
        let first = group.points[0];
        let rendered = first.backend.rendered_secret(&group.mount);
        Ok(match first.backend.live_secret(&group.mount) {
            Seen::Hidden if self.context.cluster.has_cluster() => {
                bail!(
                    "--ca generate cannot reuse the live pair, because reading Secret/{} is forbidden",
                    group.mount.secret
                )
            }
            Seen::Found(live) if !self.context.is_in_release_of(first.site.object, live) => {
                Some("the live Secret belongs to something else")
            }
            Seen::Found(live) if live.is_hook() && rendered.is_none() => Some("a hook makes it"),
            _ if rendered.is_some_and(|secret| !self.context.is_applied(secret)) => {
                Some("it is a hook that this operation does not run")
            }
            _ if rendered.is_some_and(is_opted_out) => Some("it is annotated with caulk/keep"),
            _ if first
                .rendered
                .as_ref()
                .is_some_and(|serving| families.is_shared(first, serving)) =>
            {
                Some("other Secrets depend on its CA")
            }
            _ => None,
        })
    }

    fn generate(&mut self, group: &Group<'p, 'a>, issuer: &Issuer) -> Result<()> {
        let first = group.points[0];
        let (name, keys, names) = (
            group.mount.secret,
            keys_of(self.context, first, &group.mount)?,
            dns_names(&group.points),
        );
        let (rendered, live) = (
            first.backend.rendered_secret(&group.mount),
            first.backend.live_secret(&group.mount).found(),
        );
        let now = self.context.now;
        let usable = |secret: Option<&Object>, bundle| {
            usable_pair(
                &TlsSecret::read(secret?),
                &keys,
                &names,
                bundle,
                issuer,
                now,
            )
        };

        let reusable = usable(live, first.live_certificates());
        let is_reused = reusable.is_some();
        if is_reused && self.context.operation.is_preview {
            self.notify(format!(
                "the real run will reuse the live pair in Secret/{name}; \
                 this preview shows a new one, so that it prints no live key"
            ));
        } else if !self.context.cluster.has_cluster() {
            self.notify(
                "without a cluster, each run of `--ca generate` makes a new certificate, and a new CA \
                 unless --ca-key is given",
            );
        }
        let already_generated = || {
            usable(rendered, &first.bundle.certificates)
                .filter(|pair| issuer.has_issued(&pair.authority))
        };
        let pair = match reusable
            .filter(|_| !self.context.operation.is_preview)
            .or_else(already_generated)
        {
            Some(pair) => pair,
            None => issuer
                .issue(&names)
                .with_context(|| format!("cannot issue a certificate for {}", names[0]))?,
        };

        let summary = if is_reused {
            "reused the live certificate"
        } else {
            "generated a certificate"
        };
        let data = [
            (&keys.certificate, pair.certificate.pem()),
            (&keys.key, pair.key_pem),
            (&keys.authority, pair.authority.pem()),
        ];
        let data = data.map(|(key, pem)| (key.clone(), Value::from(encode_base64(pem.as_bytes()))));
        match rendered {
            Some(secret) => self.fill_secret(secret, data, summary),
            None => {
                self.notify(format!(
                    "added Secret/{name} and {summary} for {}; its private key is also stored in Helm's release record",
                    names[0]
                ));
                self.plan
                    .additions
                    .push(new_secret(name, first.backend.namespace(), live, data));
            }
        }
        for point in &group.points {
            let mut bundle = vec![pair.authority.clone()];
            if !is_reused {
                self.bridge_rotation(point, &mut bundle);
            }
            self.set_bundle(
                point,
                &bundle,
                "set caBundle to the CA of the generated certificate",
            );
            self.restarts.note(
                first.backend.namespace(),
                name,
                &point.backend.workloads,
                &pair.certificate,
                !is_reused,
            );
        }
        Ok(())
    }

    fn fill_secret(&mut self, secret: &Object, data: [(String, Value); 3], summary: &str) {
        for (key, value) in data {
            // `stringData` would win over `data`.
            let change = Change::set(secret, FieldPath::of("data").key(&key), value, summary)
                .and(FieldPath::of("stringData").key(&key), Action::Remove);
            self.add(secret, change);
        }
    }
}

/// The pair in a Secret, if it is sound, covers `names` and is not due for renewal.
fn usable_pair(
    secret: &TlsSecret,
    keys: &Keys,
    names: &[String],
    bundle: &[Certificate],
    issuer: &Issuer,
    now: Timestamp,
) -> Option<Issued> {
    let certificate = secret.entry(&keys.certificate)?.certificates.first()?;
    let key = secret
        .entry(&keys.key)?
        .private_keys()
        .iter()
        .find(|key| key.belongs_to(certificate))?;
    let roots: Vec<_> = match issuer.authority() {
        Some(own) => vec![own.clone()],
        None => secret
            .entry(&keys.authority)
            .into_iter()
            .flat_map(|entry| &entry.certificates)
            .chain(bundle)
            .cloned()
            .collect(),
    };
    let authority = pki::verify(std::slice::from_ref(certificate), &roots, now)
        .ok()?
        .pop()?;
    let is_good =
        names.iter().all(|name| certificate.covers(name)) && !issuer.should_renew(certificate);
    is_good.then(|| Issued {
        authority,
        certificate: certificate.clone(),
        key_pem: key.pem(),
    })
}

fn dns_names(points: &[&TrustPoint]) -> Vec<String> {
    let mut names = Vec::new();
    for point in points {
        if let (
            Address::Service {
                namespace, name, ..
            },
            false,
        ) = (point.backend.address, names.contains(&point.backend.host))
        {
            let host = &point.backend.host;
            names.extend([
                host.clone(),
                format!("{host}.cluster.local"),
                format!("{name}.{namespace}"),
                name.to_owned(),
            ]);
        }
    }
    names
}

fn new_secret(
    name: &str,
    namespace: Option<&str>,
    live: Option<&Object>,
    data: [(String, Value); 3],
) -> Value {
    let data = Map::from_iter(data);
    let natural = if data.contains_key("tls.crt") && data.contains_key("tls.key") {
        "kubernetes.io/tls"
    } else {
        "Opaque"
    };
    // A Secret's type is immutable.
    let kind = live
        .and_then(|live| live.value["type"].as_str())
        .unwrap_or(natural);
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": namespace},
        "type": kind,
        "data": data,
    })
}
