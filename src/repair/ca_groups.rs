//! Groups a CA with the certificates and keys of a render that depend on it, and finds their live
//! counterparts. A CA is reused with all its certificates, or with none of them.

use std::collections::{BTreeSet, HashMap};
use std::slice::from_ref;

use jiff::SignedDuration;

use super::embedded::{Embedded, Holder, holders_in};
use super::substitute::Substitution;
use crate::context::Context;
use crate::history::live_in_release;
use crate::manifest::{Fields, Inventory, Object, Step};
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

/// A CA, the certificates that it signed, and the fields that hold any of them or their keys.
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
    /// Finds and indexes the certificates and keys of the input.
    pub fn of(context: Context<'a>) -> Self {
        let holders: Vec<_> = context.input.objects().flat_map(holders_in).collect();
        let mut by_name = HashMap::<_, BTreeSet<_>>::new();
        for (index, holder) in holders.iter().enumerate() {
            for certificate in &holder.found.certificates {
                for name in [&certificate.subject, &certificate.issuer] {
                    by_name.entry(name.clone()).or_default().insert(index);
                }
            }
        }
        let mut with_keys = Vec::from_iter(0..holders.len());
        with_keys.retain(|&index| !holders[index].found.keys.is_empty());
        Self {
            context,
            holders,
            by_name,
            with_keys,
        }
    }

    /// The group of the CA that signed a serving certificate.
    pub fn group_of(&self, serving: &Serving) -> CaGroup<'_, 'a> {
        let leaf = serving.leaf();
        let mut indices = self.by_name.get(&leaf.issuer).cloned().unwrap_or_default();
        let namesakes: Vec<_> = indices
            .iter()
            .flat_map(|&index| self.holders[index].found.certificates.clone())
            .collect();
        let root = pki::signer_of(from_ref(leaf), &namesakes)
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
        for holder in indices.into_iter().map(|index| &self.holders[index]) {
            if group.members.iter().any(|it| holder.found.holds(it)) {
                group.holders.push(holder);
            }
        }
        group
    }
}

impl<'a> CaGroup<'_, 'a> {
    /// Whether the group's CA signed `certificate`. Without the CA, issuer names are compared.
    fn includes(&self, certificate: &Certificate) -> bool {
        match &self.root {
            Some(root) => pki::signer_of(from_ref(certificate), from_ref(root)).is_some(),
            None => {
                *certificate == self.leaf
                    || certificate.issuer == self.leaf.issuer && self.context.is_fresh(certificate)
            }
        }
    }

    /// The Secrets that hold a part of the group.
    pub fn secrets(&self) -> impl Iterator<Item = &'a Object> {
        self.holders
            .iter()
            .map(|holder| holder.object)
            .filter(|object| object.kind() == "Secret")
    }

    /// The live counterpart of everything in the group. `owner` is an object of the release.
    pub fn live_substitution(&self, owner: &'a Object) -> Result<Substitution, Obstacle> {
        let mut substitution = Substitution::default();
        let mut live_versions = Vec::new();
        let holders = self.holders.iter();
        for holder in holders.filter(|holder| holder.object.kind() == "Secret") {
            let live = self
                .live_version(holder, owner)
                .ok_or("the cluster lacks one of its Secrets")?;
            for (position, new) in holder.found.certificates.iter().enumerate() {
                let old = live.certificates.get(position);
                if self.members.contains(new)
                    && !old.is_some_and(|old| substitution.add_certificate(new, old))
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
                    let live_key = live_key.ok_or("the live Secret lacks a key")?;
                    substitution.add_key(holder.object, key, live_key);
                }
            }
        }
        Ok(substitution)
    }

    /// What the cluster holds under the same key of the same Secret.
    fn live_version(&self, holder: &Holder<'a>, owner: &'a Object) -> Option<Embedded> {
        let live = live_in_release(self.context, holder.object, owner)?;
        let text = match holder.path.steps() {
            [Step::Key(section), Step::Key(key)] if section == "stringData" => {
                &live.value["data"][key]
            }
            _ => holder.path.read(&live.value),
        };
        Some(Embedded::in_text(text.text()))
    }

    /// The CA of `live_leaf`, from a live or stored bundle of this render or the last manifest.
    fn signer_in_bundles(&self, live_leaf: &Certificate, owner: &'a Object) -> Option<Certificate> {
        let mut objects: Vec<_> = self.holders.iter().map(|holder| holder.object).collect();
        if let Some(last) = self.context.last_manifest(owner).found() {
            objects.extend(last.objects());
        }
        for object in objects.into_iter().filter(|it| Site::can_be_in(it)) {
            let live = self.context.live(object).found();
            for site in live.into_iter().chain([object]).flat_map(Site::all_in) {
                let bundle = site.bundle();
                if let Some(signer) = pki::signer_of(from_ref(live_leaf), &bundle.certificates) {
                    return Some(signer.clone());
                }
            }
        }
        None
    }

    /// Checks that each live certificate is sound, and differs from the rendered one only in what
    /// every render generates anew.
    pub fn check_equivalence(&self, substitution: &Substitution) -> Result<(), Obstacle> {
        let now = self.context.now;
        let root = self.root.as_ref();
        let live_root = root.and_then(|root| substitution.stand_in_for(root));
        for (new, old) in &substitution.certificates {
            if new == old {
                continue;
            }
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
            } else if live_root.is_some_and(|root| !accepts(from_ref(old), from_ref(root), now)) {
                return Err("the live CA does not verify the live certificate");
            }
        }
        Ok(())
    }

    /// Whether the stored chart or values spell out the live certificate, which the chart then did
    /// not generate.
    pub fn was_given_by_the_user(&self, substitution: &Substitution, owner: &'a Object) -> bool {
        let (live, release) = (
            substitution.stand_in_for(&self.leaf),
            self.context.release(owner),
        );
        let live = live.map(|live| pki::encode_base64(live.pem().as_bytes()));
        live.zip(release.found())
            .is_some_and(|(live, it)| it.chart_holds(&live) == Some(true))
    }

    /// Whether `text` still holds a certificate or key that was meant to be swapped.
    pub fn is_left_in(&self, text: &str, substitution: &Substitution) -> bool {
        let found = Embedded::in_text(text);
        let mut replaced = self
            .members
            .iter()
            .filter(|&member| substitution.stand_in_for(member) != Some(member));
        replaced.any(|member| self.context.is_fresh(member) && found.holds(member))
    }

    /// Whether Helm 3 will give the new CA to a hook that caulk cannot see. Earlier revisions and
    /// another render show the hooks; one that runs only at install does not count.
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
        if self.context.operation.has_unseen_hooks {
            return true;
        }
        let stored = release.manifests().flat_map(|manifest| manifest.objects());
        let objects = stored.chain(
            self.context
                .other_render
                .into_iter()
                .flat_map(Inventory::objects),
        );
        let hooks = objects.filter(|it| it.hook_events().any(|event| !event.ends_with("-install")));
        hooks
            .flat_map(holders_in)
            .flat_map(|holder| holder.found.certificates)
            .any(|held| held.issuer == self.leaf.issuer)
    }
}
