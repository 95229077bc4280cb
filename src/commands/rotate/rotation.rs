//! The old and new certificates of a rotation, which a Secret holds for as long as it lasts.

use std::slice::from_ref;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::survey::Survey;
use crate::cluster::Seen;
use crate::commands::upgrade::journal::Journal;
use crate::judge::Session;
use crate::manifest::{FieldPath, Fields, Object};
use crate::pki::{self, Certificate, PrivateKey, decode_base64, encode_base64};
use crate::repair::embedded::{Embedded, holders_in};
use crate::repair::substitute::Substitution;
use crate::trust::Site;

const STAMP: &str = "caulk/started-at";

/// One rotation of a release. It has no `Debug`, since it holds keys.
pub struct Rotation {
    pub swaps: Vec<Swap>,
    /// When it began. The pods that it has started carry this.
    pub stamp: String,
    /// The Secret that holds all this.
    saved: Object,
}

/// A certificate and its successor.
pub struct Swap {
    pub old: Certificate,
    pub new: Certificate,
    /// The old key and the new one, if the release stores it.
    keys: Vec<PrivateKey>,
}

impl Swap {
    /// Whether bundles hold it.
    pub fn is_authority(&self) -> bool {
        self.old.is_self_issued()
    }
}

impl Rotation {
    /// The one that an earlier run has begun.
    pub fn saved(session: &mut Session, journal: Journal) -> Result<Option<Self>> {
        let (name, namespace) = (name_of(journal), Some(journal.namespace));
        match session.read(|it| {
            it.get("Secret", namespace, &name)
                .and_then(|it| Some(it.clone()))
        })? {
            Seen::Found(secret) => Self::read(secret).map(Some),
            Seen::Absent => Ok(None),
            _ => bail!("reading Secret/{name} is forbidden"),
        }
    }

    /// Issues the successors of what `survey` has found, and saves them. Nothing uses them yet.
    pub fn begin(journal: Journal, survey: &Survey, now: Timestamp) -> Result<Self> {
        let holders: Vec<_> = survey.objects.iter().flat_map(holders_in).collect();
        let mut data = Map::new();
        for authority in &survey.authorities {
            let mut leaves = Vec::new();
            for it in holders.iter().flat_map(|it| &it.found.certificates) {
                if it != authority
                    && !leaves.contains(it)
                    && pki::signer_of(from_ref(it), from_ref(authority)).is_some()
                {
                    ensure!(
                        !it.is_ca,
                        "nothing was changed, because caulk cannot issue the intermediate CA {} again",
                        it.subject
                    );
                    leaves.push(it.clone());
                }
            }
            let issued = pki::successors(authority, &leaves, now)
                .context("cannot issue the new certificates")?;
            for (old, (new, new_key)) in [authority].into_iter().chain(&leaves).zip(issued) {
                let old_key = holders
                    .iter()
                    .flat_map(|it| &it.found.keys)
                    .find(|it| it.belongs_to(old));
                let text = old.pem()
                    + &new.pem()
                    + &old_key.map(|it| it.pem() + &new_key).unwrap_or_default();
                data.insert(
                    format!("{:03}.pem", data.len()),
                    encode_base64(text.as_bytes()).into(),
                );
            }
        }
        let metadata = json!({"name": name_of(journal), "namespace": journal.namespace, "annotations": {STAMP: now.to_string()}});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "immutable": true, "data": data});
        let rotation = Self::read(Object::live(secret))?;
        for object in &survey.objects {
            rotation
                .swapped_fields(object)
                .context("nothing was changed")?;
        }
        journal
            .cluster
            .create(&rotation.saved)
            .context("cannot save the new certificates")?;
        Ok(rotation)
    }

    fn read(saved: Object) -> Result<Self> {
        let swaps = saved.value["data"].entries().map(|(_, text)| {
            let text = decode_base64(text.text().as_bytes())?;
            let [old, new] = Certificate::all_in(&text).try_into().ok()?;
            Some(Swap {
                old,
                new,
                keys: PrivateKey::all_in(&text),
            })
        });
        Ok(Self {
            swaps: swaps
                .collect::<Option<_>>()
                .with_context(|| format!("cannot read {saved}"))?,
            stamp: saved.annotation(STAMP).unwrap_or_default().to_owned(),
            saved,
        })
    }

    /// Whether it is about the CAs that `survey` has found. An upgrade or a new install may have
    /// brought others since it began.
    pub fn fits(&self, survey: &Survey) -> bool {
        let ours = Vec::from_iter(self.swaps.iter().filter(|it| it.is_authority()));
        let is_about = |swap: &Swap, ca: &Certificate| swap.old == *ca || swap.new == *ca;
        let theirs = &survey.authorities;
        theirs
            .iter()
            .all(|ca| ours.iter().any(|it| is_about(it, ca)))
            && ours
                .iter()
                .all(|it| theirs.iter().any(|ca| is_about(it, ca)))
    }

    /// Whether an object of `survey` still holds a part of the old pair, outside its bundles.
    pub fn has_work_in(&self, survey: &Survey) -> bool {
        let mut objects = survey.objects.iter();
        objects.any(|it| !self.swapped_fields(it).is_ok_and(|it| it.is_empty()))
    }

    /// Counts every present pod as an old one. After a rollback, those with the stamp are too.
    pub fn stamp_again(&mut self, journal: Journal, now: Timestamp) -> Result<()> {
        self.stamp = now.to_string();
        let annotations = ("/metadata/annotations".into(), json!({STAMP: self.stamp}));
        journal
            .cluster
            .update_without_owning(&self.saved, &[annotations])
    }

    /// Forgets it, with its keys.
    pub fn discard(&self, journal: Journal) -> Result<()> {
        let (name, namespace) = (name_of(journal), Some(journal.namespace));
        let mut session = Session::new(Some(journal.cluster));
        let saved = session.read(|it| it.get("Secret", namespace, &name).found().cloned())?;
        saved.map_or(Ok(()), |it| journal.cluster.delete(&it))
    }

    /// Whether `found` holds one of the new certificates or keys.
    pub fn has_reached(&self, found: &Embedded) -> bool {
        self.swaps.iter().any(|it| found.holds(&it.new))
    }

    /// Each field of `object` that holds an old certificate or key, with the new one in its place.
    /// A live object's bundles are left to the steps before and after.
    pub fn swapped_fields(&self, object: &Object) -> Result<Vec<(FieldPath, Value)>> {
        let mut substitution = Substitution::default();
        for swap in &self.swaps {
            substitution.add_certificate(&swap.old, &swap.new);
            if let [old, new] = &swap.keys[..] {
                substitution.add_key(object, old, new);
            }
        }
        let mut fields = Vec::new();
        let is_old = |found: &Embedded| self.swaps.iter().any(|it| found.holds(&it.old));
        for holder in holders_in(object)
            .into_iter()
            .filter(|it| is_old(&it.found))
        {
            let is_live = object.origin.is_none();
            // kubectl's copy is no use of it, and a Job's template has done its work.
            if is_live
                && (Site::can_be_in(object)
                    || object.kind() == "Job"
                    || holder.path.pointer().starts_with("/metadata/"))
            {
                continue;
            }
            let text = substitution.rewrite(object, holder.path.read(&object.value).text());
            let is_writable = !is_live || object.value["immutable"] != true;
            ensure!(
                is_writable && !is_old(&Embedded::in_text(&text)),
                "{object} holds the old pair at {}, where caulk cannot replace it",
                holder.path
            );
            fields.push((holder.path, text.into()));
        }
        Ok(fields)
    }
}

fn name_of(journal: Journal) -> String {
    format!("caulk.rotation.{}", journal.release)
}
