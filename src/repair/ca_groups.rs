//! A CA and everything in a render that hangs on it, and whether the cluster has a stand-in for
//! all of that. Half a group is worse than either whole.

use std::collections::{BTreeSet, HashMap};

use jiff::SignedDuration;

use super::embedded::{Embedded, Holder, holders_in};
use super::substitute::Substitution;
use crate::context::Context;
use crate::manifest::{Fields, Object, Step};
use crate::pki::{self, Certificate};
use crate::trust::{Serving, Site, accepts};

/// Every certificate and key in the input.
pub struct CaGroups<'a> {
    context: Context<'a>,
    holders: Vec<Holder<'a>>,
    /// The holders of a certificate with this subject or issuer.
    by_name: HashMap<String, BTreeSet<usize>>,
    with_keys: Vec<usize>,
}

pub struct CaGroup<'g, 'a> {
    context: Context<'a>,
    leaf: Certificate,
    /// `None` when the render does not show the CA.
    pub root: Option<Certificate>,
    members: Vec<Certificate>,
    pub holders: Vec<&'g Holder<'a>>,
}

/// Why a new pair is deployed. Continues "because".
pub type Obstacle = &'static str;

impl<'a> CaGroups<'a> {
    pub fn of(context: Context<'a>) -> Self {
        let holders: Vec<_> = context.input.objects().flat_map(holders_in).collect();
        let mut by_name = HashMap::<_, BTreeSet<_>>::new();
        for (index, holder) in holders.iter().enumerate() {
            for certificate in &holder.found.certificates {
                by_name
                    .entry(certificate.subject.clone())
                    .or_default()
                    .insert(index);
                by_name
                    .entry(certificate.issuer.clone())
                    .or_default()
                    .insert(index);
            }
        }
        let with_keys = (0..holders.len())
            .filter(|&index| !holders[index].found.keys.is_empty())
            .collect();
        Self {
            context,
            holders,
            by_name,
            with_keys,
        }
    }

    pub fn group_of(&self, serving: &Serving) -> CaGroup<'_, 'a> {
        let leaf = serving.leaf();
        let mut indices = self.by_name.get(&leaf.issuer).cloned().unwrap_or_default();
        let namesakes: Vec<_> = indices
            .iter()
            .flat_map(|&index| self.holders[index].found.certificates.clone())
            .collect();
        let root = pki::signer_of(std::slice::from_ref(leaf), &namesakes)
            .filter(|&root| root != leaf || leaf.is_self_issued());

        let mut group = CaGroup {
            context: self.context,
            leaf: leaf.clone(),
            root: root.cloned(),
            members: Vec::new(),
            holders: Vec::new(),
        };
        for certificate in namesakes {
            if group.includes(&certificate) && !group.members.contains(&certificate) {
                group.members.push(certificate);
            }
        }
        indices.extend(&self.with_keys);
        group.holders = indices
            .into_iter()
            .map(|index| &self.holders[index])
            .filter(|holder| group.has_part_in(&holder.found))
            .collect();
        group
    }
}

impl<'a> CaGroup<'_, 'a> {
    /// Without the CA, its name is all there is to go by.
    fn includes(&self, certificate: &Certificate) -> bool {
        match &self.root {
            Some(root) => pki::signer_of(
                std::slice::from_ref(certificate),
                std::slice::from_ref(root),
            )
            .is_some(),
            None => {
                *certificate == self.leaf
                    || certificate.issuer == self.leaf.issuer && self.context.is_fresh(certificate)
            }
        }
    }

    fn has_part_in(&self, found: &Embedded) -> bool {
        self.members.iter().any(|member| holds(found, member))
    }

    pub fn secrets(&self) -> impl Iterator<Item = &'a Object> {
        self.holders
            .iter()
            .map(|holder| holder.object)
            .filter(|object| object.kind() == "Secret")
    }

    /// The live stand-in for everything in the group. `owner` is an object of the release.
    pub fn live_substitution(&self, owner: &'a Object) -> Result<Substitution, Obstacle> {
        let mut substitution = Substitution::default();
        let mut live_versions = Vec::new();
        for holder in self
            .holders
            .iter()
            .filter(|holder| holder.object.kind() == "Secret")
        {
            let live = self
                .live_version(holder, owner)
                .ok_or("the cluster lacks one of its Secrets")?;
            for (position, new) in holder
                .found
                .certificates
                .iter()
                .enumerate()
                .filter(|(_, new)| self.members.contains(new))
            {
                if !live
                    .certificates
                    .get(position)
                    .is_some_and(|old| substitution.add_certificate(new, old))
                {
                    return Err("the live Secrets do not hold one and the same CA");
                }
            }
            live_versions.push((holder, live));
        }
        let live_leaf = substitution
            .stand_in_for(&self.leaf)
            .ok_or("the cluster lacks its certificate")?
            .clone();
        if let Some(root) = &self.root
            && substitution.stand_in_for(root).is_none()
        {
            let live_root = self
                .signer_in_bundles(&live_leaf, owner)
                .ok_or("no bundle holds the live CA")?;
            substitution.add_certificate(root, &live_root);
        }

        for (new, old) in substitution.certificates.clone() {
            for (holder, live) in &live_versions {
                for key in holder.found.keys.iter().filter(|key| key.belongs_to(&new)) {
                    let live_key = live.keys.iter().find(|key| key.belongs_to(&old));
                    substitution.add_key(
                        holder.object,
                        key,
                        live_key.ok_or("the live Secret lacks a key")?,
                    );
                }
            }
        }
        Ok(substitution)
    }

    /// What the cluster holds under the same key of the same Secret.
    fn live_version(&self, holder: &Holder<'a>, owner: &'a Object) -> Option<Embedded> {
        let live = self
            .context
            .live(holder.object)
            .found()
            .filter(|live| self.context.is_in_release_of(owner, live))?;
        let text = match holder.path.steps() {
            [Step::Key(section), Step::Key(key)] if section == "stringData" => {
                &live.value["data"][key]
            }
            _ => holder.path.read(&live.value),
        };
        Some(Embedded::in_text(text.text()))
    }

    /// Looks at the trust points of this render and of the last manifest, live and stored.
    fn signer_in_bundles(&self, live_leaf: &Certificate, owner: &'a Object) -> Option<Certificate> {
        let last = self
            .context
            .last_manifest(owner)
            .found()
            .into_iter()
            .flat_map(|last| last.objects());
        for object in self
            .holders
            .iter()
            .map(|holder| holder.object)
            .chain(last)
            .filter(|object| Site::can_be_in(object))
        {
            for site in self
                .context
                .live(object)
                .found()
                .into_iter()
                .chain([object])
                .flat_map(Site::all_in)
            {
                if let Some(signer) =
                    pki::signer_of(std::slice::from_ref(live_leaf), &site.bundle().certificates)
                {
                    return Some(signer.clone());
                }
            }
        }
        None
    }

    /// Whether the render would have reproduced each live certificate, but for chance.
    pub fn check_equivalence(&self, substitution: &Substitution) -> Result<(), Obstacle> {
        let now = self.context.now;
        let live_root = self
            .root
            .as_ref()
            .and_then(|root| substitution.stand_in_for(root));
        for (new, old) in substitution
            .certificates
            .iter()
            .filter(|(new, old)| new != old)
        {
            if !self.context.is_fresh(new) {
                return Err("the chart has another signer, or another fixed certificate");
            } else if !new.has_same_names(old) || new.issuer != old.issuer {
                return Err("its names have changed");
            } else if !new.has_same_key_type(old)
                || (new.lifetime() - old.lifetime()).abs() > SignedDuration::from_hours(12)
            {
                return Err("its key type or lifetime has changed");
            } else if old.remaining(now) <= new.lifetime() / 2 {
                return Err("the live one is in the second half of its life");
            } else if live_root.is_some_and(|root| {
                !accepts(std::slice::from_ref(old), std::slice::from_ref(root), now)
            }) {
                return Err("the live CA does not verify the live certificate");
            }
        }
        Ok(())
    }

    /// Whether `text` still holds a certificate or key that was meant to be swapped.
    pub fn is_left_in(&self, text: &str, substitution: &Substitution) -> bool {
        let found = Embedded::in_text(text);
        let mut replaced = self
            .members
            .iter()
            .filter(|&member| substitution.stand_in_for(member) != Some(member));
        replaced.any(|member| self.context.is_fresh(member) && holds(&found, member))
    }

    /// Helm 3 will give the new CA to hooks that caulk cannot see. Earlier revisions show whether
    /// there are any; one that runs only at install no longer matters.
    pub fn has_hidden_member(&self, owner: &'a Object) -> bool {
        let is_fixed_ca = self
            .root
            .as_ref()
            .is_some_and(|root| !self.context.is_fresh(root));
        if !self.context.operation.hides_hooks || is_fixed_ca {
            return false;
        }
        let Some(release) = self.context.release(owner).found() else {
            return false;
        };
        let stored = release.manifests().flat_map(|manifest| manifest.objects());
        let objects = stored.chain(self.context.hidden_hooks.iter().map(AsRef::as_ref));
        let hooks = objects.filter(|object| {
            object
                .hook_events()
                .any(|event| !event.ends_with("-install"))
        });
        hooks.flat_map(holders_in).any(|holder| {
            holder
                .found
                .certificates
                .iter()
                .any(|held| held.issuer == self.leaf.issuer)
        })
    }
}

fn holds(found: &Embedded, certificate: &Certificate) -> bool {
    found.certificates.contains(certificate)
        || found.keys.iter().any(|key| key.belongs_to(certificate))
}
