//! Keeps the live pair when a render has merely regenerated it.
//!
//! A family is a CA and everything in the render that hangs on it. Half a
//! family is worse than either whole, so it is kept all together or not at all.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::rc::Rc;

use super::substitute::Substitution;
use super::{Change, Planner, is_opted_out};
use crate::manifest::{FieldPath, Object};
use crate::pki::{self, Certificate};
use crate::trust::{Context, Serving, Site, TlsSecret, TrustPoint};

#[derive(Clone)]
pub enum Reuse {
    Kept(Rc<Substitution>),
    /// In a preview, which must show no live key.
    WouldBeKept,
    Deployed,
}

pub struct CaGroups<'a> {
    context: Context<'a>,
    secrets: OnceCell<Vec<TlsSecret<'a>>>,
    fates: Vec<(Certificate, Reuse)>,
    /// The fields that hold something of a kept family.
    places: Vec<(&'a Object, FieldPath)>,
}

/// One certificate of a family, and its place in a Secret.
struct Member<'f, 'a> {
    secret: &'f TlsSecret<'a>,
    key: &'a str,
    position: usize,
    certificate: &'f Certificate,
}

impl<'a> CaGroups<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            secrets: OnceCell::new(),
            fates: Vec::new(),
            places: Vec::new(),
        }
    }

    fn secrets(&self) -> &[TlsSecret<'a>] {
        self.secrets.get_or_init(|| {
            self.context
                .input
                .of_kind("Secret")
                .map(TlsSecret::read)
                .collect()
        })
    }

    /// The CA of `serving` if the render shows it anywhere, else the certificate itself.
    fn root_of(&self, point: &TrustPoint, serving: &Serving) -> Certificate {
        let stored = self
            .secrets()
            .iter()
            .flat_map(TlsSecret::certificates)
            .filter(|certificate| certificate.subject == serving.leaf().issuer);
        let known: Vec<_> = point
            .bundle
            .intended
            .iter()
            .chain(stored)
            .cloned()
            .collect();
        pki::signer_of(&serving.chain, &known)
            .unwrap_or(serving.leaf())
            .clone()
    }

    fn members(&self, root: &Certificate) -> Vec<Member<'_, 'a>> {
        let mut members = Vec::new();
        for secret in self.secrets() {
            for entry in &secret.entries {
                let certificates = entry.certificates.iter().enumerate();
                let related = certificates.filter(|(_, certificate)| {
                    pki::signer_of(
                        std::slice::from_ref(certificate),
                        std::slice::from_ref(root),
                    )
                    .is_some()
                });
                members.extend(related.map(|(position, certificate)| Member {
                    secret,
                    key: entry.key,
                    position,
                    certificate,
                }));
            }
        }
        members
    }

    /// Whether other Secrets depend on the CA of `serving`.
    pub fn is_shared(&self, point: &TrustPoint, serving: &Serving) -> bool {
        self.members(&self.root_of(point, serving))
            .iter()
            .any(|member| !std::ptr::eq(member.secret.object, serving.secret.object))
    }

    /// The live stand-in for everything in the family, if each has one that is as good.
    fn live_substitution(
        &self,
        point: &TrustPoint<'a>,
        serving: &Serving<'a>,
        root: &Certificate,
    ) -> Option<Substitution> {
        let context = self.context;
        let live_version = |secret: &TlsSecret<'a>| {
            context
                .live(secret.object)
                .found()
                .filter(|live| context.is_in_release_of(point.site.object, live))
                .map(TlsSecret::read)
        };
        let mut substitution = Substitution::default();
        for member in self.members(root) {
            let live = live_version(member.secret)?;
            substitution.add_certificate(
                member.certificate,
                live.entry(member.key)?.certificates.get(member.position)?,
            )?;
        }
        if !substitution.pairs().any(|(new, _)| new == root) {
            let live_leaf = substitution.certificate(serving.leaf());
            substitution.add_certificate(
                root,
                pki::signer_of(&[live_leaf], point.live_certificates())?,
            )?;
        }

        let live_root = [substitution.certificate(root)];
        let is_as_good = |(new, old): (&Certificate, &Certificate)| {
            context.is_fresh(new)
                && new.has_same_names(old)
                && new.issuer == old.issuer
                && old.remaining(context.now) > new.lifetime() / 2
                && pki::verify(std::slice::from_ref(old), &live_root, context.now).is_ok()
        };
        if !substitution.pairs().all(is_as_good) {
            return None;
        }
        let pairs: Vec<_> = substitution
            .pairs()
            .map(|(new, old)| (new.clone(), old.clone()))
            .collect();
        for secret in self.secrets() {
            for (new, old) in &pairs {
                if let Some((_, key)) = secret.key_of(new) {
                    substitution.add_key(secret.object, key, live_version(secret)?.key_of(old)?.1);
                }
            }
        }
        Some(substitution)
    }
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn fate_of(
        &mut self,
        point: &TrustPoint<'a>,
        serving: &Serving<'a>,
        groups: &mut CaGroups<'a>,
    ) -> Reuse {
        let root = groups.root_of(point, serving);
        if let Some((_, fate)) = groups.fates.iter().find(|(known, _)| *known == root) {
            return fate.clone();
        }
        let keepable = self
            .context
            .is_fresh(&root)
            .then(|| groups.live_substitution(point, serving, &root))
            .flatten();
        let keepable =
            keepable.filter(|substitution| !self.has_hidden_member(point, substitution, &root));
        let fate = match keepable
            .and_then(|substitution| Some((self.places_of(&substitution)?, substitution)))
        {
            Some(_) if self.context.operation.is_preview => {
                self.notify(format!(
                    "the real run will keep the live certificates in {}; \
                     this preview shows new ones, so that it prints no live key",
                    serving.secret.object
                ));
                Reuse::WouldBeKept
            }
            Some((places, substitution)) => {
                groups.places.extend(places);
                Reuse::Kept(Rc::new(substitution))
            }
            None => Reuse::Deployed,
        };
        for member in groups.members(&root) {
            let secret = member.secret.object;
            let live = self.context.live(secret).found().map(TlsSecret::read);
            let is_replaced = live.is_none_or(|live| {
                !live
                    .certificates()
                    .any(|certificate| certificate == member.certificate)
            });
            let changes =
                matches!(fate, Reuse::Deployed) && is_replaced && self.context.is_applied(secret);
            let servers = if std::ptr::eq(secret, serving.secret.object) {
                &point.backend.workloads[..]
            } else {
                &[]
            };
            self.restarts.note(
                self.context.input.namespace_of(secret),
                secret.name(),
                servers,
                member.certificate,
                changes,
            );
        }
        groups.fates.push((root, fate.clone()));
        fate
    }

    /// Helm 3 will give the new CA to hooks that we cannot see, but the last revision shows which use it.
    fn has_hidden_member(
        &self,
        point: &TrustPoint<'a>,
        substitution: &Substitution,
        root: &Certificate,
    ) -> bool {
        let last = self
            .context
            .operation
            .hides_hooks
            .then(|| self.context.release(point.site.object).found())
            .flatten();
        let (live_family, live_root) = (substitution.reversed(), [substitution.certificate(root)]);
        let is_member = |hook: &Object| {
            let is_signed = |certificate: &Certificate| {
                pki::signer_of(std::slice::from_ref(certificate), &live_root).is_some()
            };
            live_family
                .places_in(hook)
                .is_none_or(|places| !places.is_empty())
                || TlsSecret::read(hook).certificates().any(is_signed)
        };
        let objects = last
            .into_iter()
            .flat_map(|release| release.objects.objects());
        objects
            .filter(|object| object.is_hook() && self.context.is_applied(object))
            .any(is_member)
    }

    /// Every field that must change, or `None` if one of them cannot.
    fn places_of(&self, substitution: &Substitution) -> Option<Vec<(&'a Object, FieldPath)>> {
        let mut places = Vec::new();
        for object in self.context.input.objects() {
            let own = substitution.places_in(object)?;
            let may_edit = if Site::can_be_in(object) {
                self.may_edit(object)
            } else {
                !is_opted_out(object)
            };
            if !own.is_empty() && !may_edit {
                return None;
            }
            places.extend(own.into_iter().map(|path| (object, path)));
        }
        Some(places)
    }

    /// Runs last: a bundle that has had a decision of its own keeps it.
    pub(super) fn apply_kept_pairs(&mut self, groups: CaGroups<'a>) {
        if groups.places.is_empty() {
            return;
        }
        let mut decided: HashSet<_> = self
            .plan
            .edits()
            .map(|(origin, edit)| (Some(origin.clone()), edit.path.clone()))
            .collect();
        let kept: Vec<_> = groups
            .fates
            .iter()
            .filter_map(|(_, fate)| {
                if let Reuse::Kept(kept) = fate {
                    Some(kept)
                } else {
                    None
                }
            })
            .collect();
        for (object, path) in groups.places {
            // One value may hold certificates of several families.
            let original = path.read(&object.value).as_str().unwrap_or_default();
            let value = kept.iter().fold(original.to_owned(), |text, substitution| {
                substitution.rewrite(object, &text).unwrap_or(text)
            });
            if decided.insert((object.origin.clone(), path.clone())) {
                self.add(
                    object,
                    Change::set(object, path, value, "kept the live certificates"),
                );
            }
        }
    }
}
