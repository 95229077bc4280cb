//! What the RBAC in a set of manifests lets each account do to trust points.

use std::collections::HashMap;

use serde_json::Value;

use super::TRUST_KINDS;
use super::labels::{LabelIndex, selects};
use crate::manifest::{Fields, Inventory, Object};

/// Permission to update or patch one of [`TRUST_KINDS`].
#[derive(Clone, Copy)]
pub(super) struct Grant<'a> {
    pub kind: &'static str,
    pub role: &'a str,
    /// `None` for every object of the kind.
    pub name: Option<&'a str>,
    /// `*` on every group proves little: it is mostly there for something else.
    pub is_deliberate: bool,
}

/// The roles bound to each account. Only a ClusterRoleBinding reaches cluster-scoped objects.
pub(super) struct Bindings<'a> {
    /// By account name (`None` for a group of all accounts), then namespace (`None` for any).
    roles: HashMap<Option<&'a str>, HashMap<Option<&'a str>, Vec<&'a str>>>,
    grants: HashMap<&'a str, Vec<Grant<'a>>>,
}

impl<'a> Bindings<'a> {
    pub fn of(manifests: &'a Inventory) -> Self {
        let index = LabelIndex::new(
            manifests
                .of_kind("ClusterRole")
                .map(|role| (None, role.labels(), role)),
        );
        let mut bindings = Self {
            roles: HashMap::new(),
            grants: HashMap::new(),
        };
        for binding in manifests.of_kind("ClusterRoleBinding") {
            let role = binding.value["roleRef"]["name"].text();
            if bindings
                .grants
                .entry(role)
                .or_insert_with(|| grants_of(role, manifests, &index))
                .is_empty()
            {
                continue;
            }
            for (namespace, name) in binding.value["subjects"]
                .items()
                .iter()
                .filter_map(account_of)
            {
                bindings
                    .roles
                    .entry(name)
                    .or_default()
                    .entry(namespace)
                    .or_default()
                    .push(role);
            }
        }
        bindings
    }

    /// In the order of their roles' names. An unknown namespace matches any.
    pub fn grants(&self, namespace: Option<&str>, account: &str) -> Vec<Grant<'a>> {
        let mut roles = Vec::<&str>::new();
        for by_namespace in [Some(account), None]
            .iter()
            .filter_map(|name| self.roles.get(name))
        {
            if namespace.is_some() {
                roles.extend(
                    [namespace, None]
                        .iter()
                        .filter_map(|namespace| by_namespace.get(namespace))
                        .flatten(),
                );
            } else {
                roles.extend(by_namespace.values().flatten());
            }
        }
        roles.sort_unstable();
        roles.dedup();
        roles
            .into_iter()
            .flat_map(|role| &self.grants[role])
            .copied()
            .collect()
    }
}

/// The namespace and name of the accounts that a subject stands for.
fn account_of(subject: &Value) -> Option<(Option<&str>, Option<&str>)> {
    let name = subject["name"].text();
    match subject["kind"].text() {
        "ServiceAccount" => Some((subject["namespace"].non_empty(), Some(name))),
        "User" => {
            let (namespace, name) = name
                .strip_prefix("system:serviceaccount:")?
                .split_once(':')?;
            Some((Some(namespace), Some(name)))
        }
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
    index: &LabelIndex<'a, &'a Object>,
) -> Vec<Grant<'a>> {
    let Some(object) = manifests.find("ClusterRole", None, role) else {
        let everything = TRUST_KINDS.map(|(kind, _)| Grant {
            kind,
            role,
            name: None,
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
            Some(_) => index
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
    members
        .into_iter()
        .flat_map(|member| member.value["rules"].items())
        .flat_map(|rule| grants_in(rule, role))
        .collect()
}

fn grants_in<'a>(rule: &'a Value, role: &'a str) -> Vec<Grant<'a>> {
    let mut grants = Vec::new();
    if !["update", "patch", "*"]
        .iter()
        .any(|verb| lists(&rule["verbs"], verb))
    {
        return grants;
    }
    for (kind, group) in TRUST_KINDS {
        let names_group = lists(&rule["apiGroups"], group);
        let names_resource = rule["resources"]
            .strings()
            .any(|resource| is_plural_of(resource, kind));
        if (names_group || lists(&rule["apiGroups"], "*"))
            && (names_resource || lists(&rule["resources"], "*"))
        {
            let grant = Grant {
                kind,
                role,
                name: None,
                is_deliberate: names_group || names_resource,
            };
            match rule["resourceNames"].items() {
                [] => grants.push(grant),
                _ => grants.extend(rule["resourceNames"].strings().map(|name| Grant {
                    name: Some(name),
                    ..grant
                })),
            }
        }
    }
    grants
}

fn lists(list: &Value, word: &str) -> bool {
    list.strings().any(|listed| listed == word)
}

fn is_plural_of(resource: &str, kind: &str) -> bool {
    resource
        .strip_suffix('s')
        .is_some_and(|singular| singular.eq_ignore_ascii_case(kind))
}
