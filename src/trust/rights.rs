//! Which workloads may update a trust point, by the RBAC in a set of manifests.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::labels::{LabelIndex, selects};
use super::{CaSource, TRUST_KINDS, Workload};
use crate::manifest::{Fields, Inventory, Object};

/// Permission to update or patch one of [`TRUST_KINDS`].
#[derive(Clone, Copy)]
struct Grant<'a> {
    kind: &'static str,
    role: &'a str,
    /// Empty for every object of the kind.
    names: &'a [Value],
    /// `*` on every group proves little: it is mostly there for something else.
    is_deliberate: bool,
}

struct Holder<'a> {
    workload: Workload<'a>,
    grants: Vec<Grant<'a>>,
}

#[derive(Default)]
pub(super) struct Rights<'a> {
    holders: Vec<Holder<'a>>,
    jobs_by_word: HashMap<String, Vec<usize>>,
    /// The first holder for a kind and name (or any name), for Jobs and for other workloads.
    first: HashMap<(bool, &'static str, Option<&'a str>), usize>,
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
            let mut grants = bindings.grants(
                manifests.namespace_of(workload.object),
                workload.account().unwrap_or("default"),
            );
            grants.retain(|grant| grant.is_deliberate || workload.is_job());
            if !grants.is_empty() {
                rights.add(Holder { workload, grants }, manifests);
            }
        }
        rights
    }

    fn add(&mut self, holder: Holder<'a>, manifests: &Inventory) {
        let (index, is_job) = (self.holders.len(), holder.workload.is_job());
        for grant in &holder.grants {
            let names = grant
                .names
                .iter()
                .map(Value::as_str)
                .filter(Option::is_some)
                .chain(grant.names.is_empty().then_some(None));
            names.for_each(|name| {
                _ = self
                    .first
                    .entry((is_job, grant.kind, name))
                    .or_insert(index)
            });
        }
        if is_job {
            words_of(&holder.workload, manifests)
                .into_iter()
                .for_each(|word| self.jobs_by_word.entry(word).or_default().push(index));
        }
        self.by_object.insert(holder.workload.object, index);
        self.holders.push(holder);
    }

    /// The likeliest writer of `object`, whose backend is `servers`.
    pub fn writer_of(&self, object: &Object, servers: &[Workload]) -> Option<(CaSource, String)> {
        let granted = |&index: &usize| {
            let Holder { workload, grants } = &self.holders[index];
            let covers = |grant: &&Grant| {
                grant.kind == object.kind()
                    && (grant.names.is_empty()
                        || grant.names.iter().any(|name| name == object.name()))
            };
            Some((workload, grants.iter().find(covers)?.role))
        };
        let first = |is_job| {
            let kind = TRUST_KINDS
                .iter()
                .map(|&(kind, _)| kind)
                .find(|&kind| kind == object.kind())?;
            let index = self
                .first
                .get(&(is_job, kind, Some(object.name())))
                .or_else(|| self.first.get(&(is_job, kind, None)));
            index.and_then(granted)
        };
        // A Job that makes the Secret may name the object too; the one that patches runs afterwards.
        let naming_jobs = self
            .jobs_by_word
            .get(object.name())
            .into_iter()
            .flatten()
            .filter_map(granted);
        let naming_job = naming_jobs.min_by_key(|(job, _)| {
            job.object
                .hook_events()
                .any(|event| event.starts_with("pre-"))
        });
        let server = || {
            servers
                .iter()
                .filter_map(|server| self.by_object.get(&std::ptr::from_ref(server.object)))
                .find_map(granted)
        };

        let (workload, role) = naming_job
            .or_else(server)
            .or_else(|| first(false))
            .or_else(|| first(true))?;
        let source = if workload.is_job() {
            CaSource::Job
        } else {
            CaSource::Controller
        };
        Some((
            source,
            format!(
                "{} may update it through ClusterRole/{role}",
                workload.object
            ),
        ))
    }
}

/// A hook that runs only for tests or at uninstall sets up nothing.
fn can_write_in_time(workload: &Workload) -> bool {
    !workload.object.is_hook()
        || workload
            .object
            .hook_events()
            .any(|event| event.ends_with("-install") || event.ends_with("-upgrade"))
}

/// The names in a Job's arguments, variables and mounted scripts.
fn words_of(job: &Workload, manifests: &Inventory) -> HashSet<String> {
    let namespace = manifests.namespace_of(job.object);
    let scripts = job.volumes().iter().filter_map(|volume| {
        manifests.find(
            "ConfigMap",
            namespace,
            volume["configMap"]["name"].non_empty()?,
        )
    });
    let settings = job.settings();
    let texts = settings.iter().map(String::as_str).chain(
        scripts
            .flat_map(|script| script.value["data"].entries())
            .map(|(_, text)| text.text()),
    );
    texts
        .flat_map(|text| {
            text.split(|letter: char| !letter.is_alphanumeric() && !"-.".contains(letter))
        })
        .map(str::to_owned)
        .collect()
}

/// The grants bound to each account. Only a ClusterRoleBinding reaches cluster-scoped objects.
struct Bindings<'a> {
    /// By account name (`None` for a group of all accounts), then namespace (`None` for any).
    grants: HashMap<Option<&'a str>, HashMap<Option<&'a str>, Vec<Grant<'a>>>>,
}

impl<'a> Bindings<'a> {
    fn of(manifests: &'a Inventory) -> Self {
        let roles = LabelIndex::new(
            manifests
                .of_kind("ClusterRole")
                .map(|role| (None, role.labels(), role)),
        );
        let mut grants = HashMap::<_, HashMap<_, Vec<_>>>::new();
        for binding in manifests.of_kind("ClusterRoleBinding") {
            let granted = grants_of(binding.value["roleRef"]["name"].text(), manifests, &roles);
            for (namespace, name) in binding.value["subjects"]
                .items()
                .iter()
                .filter_map(account_of)
                .filter(|_| !granted.is_empty())
            {
                grants
                    .entry(name)
                    .or_default()
                    .entry(namespace)
                    .or_default()
                    .extend(&granted);
            }
        }
        Self { grants }
    }

    fn grants(&self, namespace: Option<&str>, account: &str) -> Vec<Grant<'a>> {
        let mut found = Vec::new();
        for by_namespace in [Some(account), None]
            .iter()
            .filter_map(|name| self.grants.get(name))
        {
            match namespace {
                Some(_) => found.extend(
                    [namespace, None]
                        .iter()
                        .filter_map(|namespace| by_namespace.get(namespace))
                        .flatten(),
                ),
                None => found.extend(by_namespace.values().flatten()),
            }
        }
        found.sort_by_key(|grant: &Grant| grant.role);
        found
    }
}

fn account_of(subject: &Value) -> Option<(Option<&str>, Option<&str>)> {
    let name = subject["name"].text();
    match subject["kind"].text() {
        "ServiceAccount" => Some((subject["namespace"].non_empty(), Some(name))),
        "User" => name
            .strip_prefix("system:serviceaccount:")?
            .split_once(':')
            .map(|(namespace, name)| (Some(namespace), Some(name))),
        "Group" => Some((
            name.strip_prefix("system:serviceaccounts")?
                .strip_prefix(':'),
            None,
        )),
        _ => None,
    }
}

fn grants_of<'a>(
    role: &'a str,
    manifests: &'a Inventory,
    roles: &LabelIndex<'a, &'a Object>,
) -> Vec<Grant<'a>> {
    let Some(object) = manifests.find("ClusterRole", None, role) else {
        let everything = TRUST_KINDS.map(|(kind, _)| Grant {
            kind,
            role,
            names: &[],
            is_deliberate: false,
        });
        return if role == "cluster-admin" {
            everything.into()
        } else {
            Vec::new()
        };
    };
    let mut members = vec![object];
    for selector in object.value["aggregationRule"]["clusterRoleSelectors"].items() {
        let candidates: Vec<_> = match selector["matchLabels"].entries().next() {
            Some(_) => roles
                .matching(None, &selector["matchLabels"])
                .copied()
                .collect(),
            None => manifests.of_kind("ClusterRole").collect(),
        };
        members.extend(
            candidates
                .into_iter()
                .filter(|member| selects(selector, member.labels())),
        );
    }
    let rules = members
        .into_iter()
        .flat_map(|member| member.value["rules"].items());
    rules
        .flat_map(|rule| {
            TRUST_KINDS
                .into_iter()
                .filter_map(move |(kind, group)| grant_in(rule, role, kind, group))
        })
        .collect()
}

fn grant_in<'a>(
    rule: &'a Value,
    role: &'a str,
    kind: &'static str,
    group: &str,
) -> Option<Grant<'a>> {
    let lists = |field: &str, word: &str| rule[field].strings().any(|listed| listed == word);
    let names_group = lists("apiGroups", group);
    let names_resource = rule["resources"].strings().any(|resource| {
        resource
            .strip_suffix('s')
            .is_some_and(|singular| singular.eq_ignore_ascii_case(kind))
    });
    let allows = (names_group || lists("apiGroups", "*"))
        && (names_resource || lists("resources", "*"))
        && ["update", "patch", "*"]
            .iter()
            .any(|verb| lists("verbs", verb));
    allows.then(|| Grant {
        kind,
        role,
        names: rule["resourceNames"].items(),
        is_deliberate: names_group || names_resource,
    })
}
