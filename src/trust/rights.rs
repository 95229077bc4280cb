//! Which workload is the likeliest to update a trust point, by the RBAC in a set of manifests.

use std::collections::{HashMap, HashSet};

use super::bindings::Bindings;
use super::{Workload, looks_like_tls};
use crate::manifest::{Fields, Inventory, Object};

/// A workload that may update an object.
pub(super) struct Claim<'a> {
    pub workload: Workload<'a>,
    pub role: &'a str,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// A Job that names the object in order to patch its bundle.
    PatchJob,
    /// It serves the trust point itself.
    Backend,
    Bystander,
}

/// A kind, and the name of one object or `None` for all.
type Target<'a> = (&'a str, Option<&'a str>);

struct Holder<'a> {
    workload: Workload<'a>,
    /// The first role that grants each target.
    roles: HashMap<Target<'a>, &'a str>,
}

#[derive(Default)]
pub(super) struct Rights<'a> {
    holders: Vec<Holder<'a>>,
    patch_jobs_by_word: HashMap<String, Vec<usize>>,
    /// The first holder of each target, among Jobs and among other workloads.
    first: HashMap<(bool, Target<'a>), usize>,
    by_object: HashMap<*const Object, usize>,
}

impl<'a> Rights<'a> {
    pub fn of(manifests: &'a Inventory) -> Self {
        let bindings = Bindings::of(manifests);
        let mut rights = Self::default();
        for workload in manifests
            .objects()
            .filter_map(Workload::of)
            .filter(can_write_in_time)
        {
            let mut roles = HashMap::new();
            let account = workload.account().unwrap_or("default");
            for grant in bindings.grants(manifests.namespace_of(workload.object), account) {
                if grant.is_deliberate || workload.is_job() {
                    roles.entry((grant.kind, grant.name)).or_insert(grant.role);
                }
            }
            if !roles.is_empty() {
                rights.add(Holder { workload, roles }, manifests);
            }
        }
        rights
    }

    fn add(&mut self, holder: Holder<'a>, manifests: &Inventory) {
        let (index, is_job) = (self.holders.len(), holder.workload.is_job());
        for &target in holder.roles.keys() {
            self.first.entry((is_job, target)).or_insert(index);
        }
        if is_job {
            let words = words_of(&holder.workload, manifests);
            if sets_a_bundle(&words) {
                for word in words {
                    self.patch_jobs_by_word.entry(word).or_default().push(index);
                }
            }
        }
        self.by_object.insert(holder.workload.object, index);
        self.holders.push(holder);
    }

    /// The best claim on `object`, whose backend is `servers`.
    pub fn claim_on(&self, object: &'a Object, servers: &[Workload]) -> Option<Claim<'a>> {
        let jobs = self
            .patch_jobs_by_word
            .get(object.name())
            .into_iter()
            .flatten();
        let jobs = jobs.filter_map(|&job| self.claim(job, object, Standing::PatchJob));
        // A Job that makes the Secret may name the object too; the one that patches runs
        // afterwards.
        if let Some(job) = jobs.min_by_key(|job| {
            (
                runs_beforehand(&job.workload),
                !runs_at_upgrade(&job.workload),
            )
        }) {
            return Some(job);
        }
        for server in servers {
            if let Some(&index) = self.by_object.get(&std::ptr::from_ref(server.object))
                && let Some(claim) = self.claim(index, object, Standing::Backend)
            {
                return Some(claim);
            }
        }
        for is_job in [false, true] {
            if let Some(&index) = targets(object)
                .iter()
                .find_map(|&target| self.first.get(&(is_job, target)))
            {
                return self.claim(index, object, Standing::Bystander);
            }
        }
        None
    }

    fn claim(&self, holder: usize, object: &'a Object, standing: Standing) -> Option<Claim<'a>> {
        let Holder { workload, roles } = &self.holders[holder];
        let role = targets(object)
            .iter()
            .filter_map(|target| roles.get(target))
            .min()?;
        Some(Claim {
            workload: workload.clone(),
            role,
            standing,
        })
    }
}

fn targets(object: &Object) -> [Target<'_>; 2] {
    [(object.kind(), Some(object.name())), (object.kind(), None)]
}

fn runs_beforehand(job: &Workload) -> bool {
    job.object
        .hook_events()
        .any(|event| event.starts_with("pre-"))
}

fn runs_at_upgrade(job: &Workload) -> bool {
    job.object
        .hook_events()
        .any(|event| event.ends_with("-upgrade"))
}

/// A hook that runs only for tests or at uninstall sets up nothing.
fn can_write_in_time(workload: &Workload) -> bool {
    let mut events = workload.object.hook_events();
    !workload.object.is_hook()
        || events.any(|event| event.ends_with("-install") || event.ends_with("-upgrade"))
}

/// A script spells out the field that it sets. A program made for the job only hints at it.
fn sets_a_bundle(words: &HashSet<String>) -> bool {
    let words: Vec<_> = words.iter().map(|word| word.to_ascii_lowercase()).collect();
    if words
        .iter()
        .any(|word| word.replace('-', "").contains("cabundle"))
    {
        return true;
    }
    let is_script = words.iter().any(|word| {
        word == "kubectl"
            || word.starts_with("validatingwebhookconfig")
            || word.starts_with("mutatingwebhookconfig")
    });
    !is_script
        && words
            .iter()
            .any(|word| word == "patch" || looks_like_tls(word))
}

/// The names in a Job's arguments, variables and mounted scripts.
fn words_of(job: &Workload, manifests: &Inventory) -> HashSet<String> {
    let mut texts = job.settings();
    for volume in job.volumes() {
        let name = volume["configMap"]["name"].text();
        if let Some(scripts) = manifests.find("ConfigMap", manifests.namespace_of(job.object), name)
        {
            texts.extend(
                scripts.value["data"]
                    .entries()
                    .map(|(_, script)| script.text().to_owned()),
            );
        }
    }
    let words = texts.iter().flat_map(|text| {
        text.split(|letter: char| !letter.is_alphanumeric() && !"-.".contains(letter))
    });
    words.map(str::to_owned).collect()
}
