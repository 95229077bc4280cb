//! Which workload is the likeliest to update a trust point, by the RBAC in a set of manifests.

use std::collections::{HashMap, HashSet};

use super::bindings::Bindings;
use super::{Workload, looks_like_tls};
use crate::manifest::{Fields, Inventory, Object};

/// A workload that may update an object.
pub(super) struct Candidate<'a> {
    pub workload: Workload<'a>,
    pub role: &'a str,
    pub relation: Relation,
    /// Its role, an argument or a variable names the object.
    pub is_told_of_it: bool,
}

/// How a workload that may update an object is related to it, likeliest writer first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    /// A Job that names the object in order to patch its bundle.
    PatchJob,
    /// It serves the trust point itself.
    Backend,
    Other,
}

/// A kind, and the name of one object or `None` for all.
type Target<'a> = (&'a str, Option<&'a str>);

struct Holder<'a> {
    workload: Workload<'a>,
    /// The first role that grants each target.
    roles: HashMap<Target<'a>, &'a str>,
    words: HashSet<String>,
}

/// The workloads that RBAC lets update webhook configurations, CRDs or APIServices.
#[derive(Default)]
pub(super) struct Rights<'a> {
    holders: Vec<Holder<'a>>,
    patch_jobs_by_word: HashMap<String, Vec<usize>>,
    /// The first holder of each target, among Jobs and among other workloads.
    first: HashMap<(bool, Target<'a>), usize>,
    by_object: HashMap<*const Object, usize>,
}

impl<'a> Rights<'a> {
    /// Indexes the workloads of `manifests` by what their service accounts may update.
    pub fn of(manifests: &'a Inventory) -> Self {
        let bindings = Bindings::of(manifests);
        let mut rights = Self::default();
        let workloads = manifests.objects().filter_map(Workload::of);
        for workload in workloads.filter(can_write_in_time) {
            let mut roles = HashMap::new();
            let account = workload.account().unwrap_or("default");
            for grant in bindings.grants(manifests.namespace_of(workload.object), account) {
                if grant.is_deliberate || workload.is_job() {
                    roles.entry((grant.kind, grant.name)).or_insert(grant.role);
                }
            }
            if !roles.is_empty() {
                let words = words_of(&workload, manifests);
                rights.add(Holder {
                    workload,
                    roles,
                    words,
                });
            }
        }
        rights
    }

    fn add(&mut self, holder: Holder<'a>) {
        let (index, is_job) = (self.holders.len(), holder.workload.is_job());
        for &target in holder.roles.keys() {
            self.first.entry((is_job, target)).or_insert(index);
        }
        if is_job && sets_a_bundle(&holder.words) {
            for word in &holder.words {
                self.patch_jobs_by_word
                    .entry(word.clone())
                    .or_default()
                    .push(index);
            }
        }
        self.by_object.insert(holder.workload.object, index);
        self.holders.push(holder);
    }

    /// The workload that is likeliest to update `object`, whose backend is `servers`.
    pub fn likeliest_writer(
        &self,
        object: &'a Object,
        servers: &[Workload],
    ) -> Option<Candidate<'a>> {
        let jobs = self.patch_jobs_by_word.get(object.name()).into_iter();
        let jobs = jobs
            .flatten()
            .filter_map(|&job| self.candidate(job, object, Relation::PatchJob));
        if let Some(job) = jobs.min_by_key(|job| patch_job_rank(job.workload.object)) {
            return Some(job);
        }
        for server in servers {
            if let Some(&index) = self.by_object.get(&std::ptr::from_ref(server.object))
                && let Some(candidate) = self.candidate(index, object, Relation::Backend)
            {
                return Some(candidate);
            }
        }
        for is_job in [false, true] {
            for target in targets(object) {
                if let Some(&index) = self.first.get(&(is_job, target)) {
                    return self.candidate(index, object, Relation::Other);
                }
            }
        }
        None
    }

    fn candidate(
        &self,
        holder: usize,
        object: &'a Object,
        relation: Relation,
    ) -> Option<Candidate<'a>> {
        let Holder {
            workload,
            roles,
            words,
        } = &self.holders[holder];
        let role = targets(object)
            .iter()
            .filter_map(|target| roles.get(target))
            .min()?;
        Some(Candidate {
            workload: workload.clone(),
            role,
            relation,
            is_told_of_it: roles.contains_key(&targets(object)[0]) || words.contains(object.name()),
        })
    }
}

fn targets(object: &Object) -> [Target<'_>; 2] {
    [(object.kind(), Some(object.name())), (object.kind(), None)]
}

/// Lowest for the Job that is likeliest to patch the bundle. A pre-hook that makes the Secret may
/// name the object too, and an install-only hook does not run at an upgrade.
fn patch_job_rank(job: &Object) -> (bool, bool) {
    let runs_beforehand = job.hook_events().any(|event| event.starts_with("pre-"));
    let runs_at_upgrade = job.hook_events().any(|event| event.ends_with("-upgrade"));
    (runs_beforehand, !runs_at_upgrade)
}

/// False for a hook that runs only for tests or at uninstall, and so sets up nothing.
fn can_write_in_time(workload: &Workload) -> bool {
    let mut events = workload.object.hook_events();
    !workload.object.is_hook()
        || events.any(|event| event.ends_with("-install") || event.ends_with("-upgrade"))
}

/// Whether a Job's words suggest that it patches a bundle. A kubectl script must name the field;
/// for any other program, `patch` or a TLS-like word is enough.
fn sets_a_bundle(words: &HashSet<String>) -> bool {
    let (mut is_script, mut has_hint) = (false, false);
    for word in words.iter().map(|word| word.to_ascii_lowercase()) {
        if word.replace('-', "").contains("cabundle") {
            return true;
        }
        is_script |= word == "kubectl"
            || word.starts_with("validatingwebhookconfig")
            || word.starts_with("mutatingwebhookconfig");
        has_hint |= word == "patch" || looks_like_tls(&word);
    }
    has_hint && !is_script
}

/// The names in a workload's arguments, variables and mounted scripts.
fn words_of(job: &Workload, manifests: &Inventory) -> HashSet<String> {
    let (mut texts, namespace) = (job.settings(), manifests.namespace_of(job.object));
    for volume in job.volumes() {
        let name = volume["configMap"]["name"].text();
        if let Some(scripts) = manifests.find("ConfigMap", namespace, name) {
            for (_, script) in scripts.value["data"].entries() {
                texts.push(script.text().to_owned());
            }
        }
    }
    let words = texts.iter().flat_map(|text| {
        text.split(|letter: char| !letter.is_alphanumeric() && !"-.".contains(letter))
    });
    words.map(str::to_owned).collect()
}
