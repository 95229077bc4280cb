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
    /// False for `*` on every group and resource, which is mostly granted for something else.
    pub is_deliberate: bool,
}

/// By account name (`None` for a group of all accounts), then namespace (`None` for any).
type RolesByAccount<'a> = HashMap<Option<&'a str>, HashMap<Option<&'a str>, Vec<&'a str>>>;

/// The roles bound to each account. Only a ClusterRoleBinding reaches cluster-scoped objects.
pub(super) struct Bindings<'a> {
    roles: RolesByAccount<'a>,
    grants: HashMap<&'a str, Vec<Grant<'a>>>,
}

impl<'a> Bindings<'a> {
    /// Indexes the ClusterRoleBindings whose roles grant any such permission.
    pub fn of(manifests: &'a Inventory) -> Self {
        let cluster_roles = manifests.of_kind("ClusterRole");
        let index = LabelIndex::new(cluster_roles.map(|role| (None, role.labels(), role)));
        let (mut roles, mut grants) = (RolesByAccount::new(), HashMap::new());
        for binding in manifests.of_kind("ClusterRoleBinding") {
            let role = binding.value["roleRef"]["name"].text();
            let granted = grants
                .entry(role)
                .or_insert_with(|| grants_of(role, manifests, &index));
            if granted.is_empty() {
                continue;
            }
            let subjects = binding.value["subjects"].items();
            for (namespace, name) in subjects.iter().filter_map(account_of) {
                let by_namespace = roles.entry(name).or_default();
                by_namespace.entry(namespace).or_default().push(role);
            }
        }
        Self { roles, grants }
    }

    /// What a service account may update, ordered by role name. An unknown namespace matches any.
    pub fn grants(&self, namespace: Option<&str>, account: &str) -> Vec<Grant<'a>> {
        let mut roles = Vec::<&str>::new();
        for name in [Some(account), None] {
            let Some(by_namespace) = self.roles.get(&name) else {
                continue;
            };
            if namespace.is_some() {
                roles.extend(by_namespace.get(&namespace).into_iter().flatten());
                roles.extend(by_namespace.get(&None).into_iter().flatten());
            } else {
                roles.extend(by_namespace.values().flatten());
            }
        }
        roles.sort_unstable();
        roles.dedup();
        let grants = roles.into_iter().flat_map(|role| &self.grants[role]);
        grants.copied().collect()
    }
}

/// The namespace and name of the accounts that a subject stands for.
fn account_of(subject: &Value) -> Option<(Option<&str>, Option<&str>)> {
    let name = subject["name"].text();
    match subject["kind"].text() {
        "ServiceAccount" => Some((subject["namespace"].non_empty(), Some(name))),
        "User" => {
            let account = name.strip_prefix("system:serviceaccount:")?;
            let (namespace, name) = account.split_once(':')?;
            Some((Some(namespace), Some(name)))
        }
        "Group" => {
            let suffix = name.strip_prefix("system:serviceaccounts")?;
            Some((suffix.strip_prefix(':'), None))
        }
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
        let labels = &selector["matchLabels"];
        let mut selected: Vec<_> = match labels.entries().next() {
            Some(_) => index.matching(None, labels).copied().collect(),
            None => manifests.of_kind("ClusterRole").collect(),
        };
        selected.retain(|member| selects(selector, member.labels()));
        members.extend(selected);
    }
    members
        .into_iter()
        .flat_map(|member| member.value["rules"].items())
        .flat_map(|rule| grants_in(rule, role))
        .collect()
}

fn grants_in<'a>(rule: &'a Value, role: &'a str) -> Vec<Grant<'a>> {
    let lists = |field: &str, word: &str| rule[field].strings().any(|listed| listed == word);
    let mut grants = Vec::new();
    if !(lists("verbs", "update") || lists("verbs", "patch") || lists("verbs", "*")) {
        return grants;
    }
    let names = match rule["resourceNames"].items() {
        [] => vec![None],
        _ => rule["resourceNames"].strings().map(Some).collect(),
    };
    for (kind, group) in TRUST_KINDS {
        let names_group = lists("apiGroups", group);
        let names_resource = rule["resources"].strings().any(|it| is_plural_of(it, kind));
        if (names_group || lists("apiGroups", "*")) && (names_resource || lists("resources", "*")) {
            grants.extend(names.iter().map(|&name| Grant {
                kind,
                role,
                name,
                is_deliberate: names_group || names_resource,
            }));
        }
    }
    grants
}

fn is_plural_of(resource: &str, kind: &str) -> bool {
    resource
        .strip_suffix('s')
        .is_some_and(|singular| singular.eq_ignore_ascii_case(kind))
}
