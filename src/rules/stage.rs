//! When Helm creates an object, during an install or an upgrade.

use crate::manifest::Object;

/// The kinds that Helm creates before webhook configurations. It creates all others afterwards,
/// except that Helm 3 sorts those by name.
const EARLY_KINDS: [&str; 31] = [
    "APIService",
    "ClusterRole",
    "ClusterRoleBinding",
    "ConfigMap",
    "CronJob",
    "CustomResourceDefinition",
    "DaemonSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "Ingress",
    "IngressClass",
    "Job",
    "LimitRange",
    "Namespace",
    "NetworkPolicy",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Pod",
    "PodDisruptionBudget",
    "PodSecurityPolicy",
    "PriorityClass",
    "ReplicaSet",
    "ReplicationController",
    "ResourceQuota",
    "Role",
    "RoleBinding",
    "Secret",
    "Service",
    "ServiceAccount",
    "StatefulSet",
    "StorageClass",
];

/// The pre-hooks, the release's objects and the post-hooks, in order. Hooks go by their weight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Before(i64),
    Release,
    After(i64),
}

impl Stage {
    /// When an install creates `object`. `None` for a hook that it does not run.
    pub fn at_install(object: &Object) -> Option<Self> {
        Self::of(object, "pre-install", "post-install")
    }

    /// When an upgrade first applies `object`. `None` for a hook that it does not run.
    pub fn at_upgrade(object: &Object) -> Option<Self> {
        Self::of(object, "pre-upgrade", "post-upgrade")
    }

    /// The last stage of an install at which the object runs, as a hook may run at both.
    pub fn last_at_install(object: &Object) -> Option<Self> {
        Self::last_of(object, "pre-install", "post-install")
    }

    /// The same for an upgrade.
    pub fn last_at_upgrade(object: &Object) -> Option<Self> {
        Self::last_of(object, "pre-upgrade", "post-upgrade")
    }

    fn last_of(object: &Object, before: &str, after: &str) -> Option<Self> {
        if has_event(object, after) {
            Some(Self::After(weight(object)))
        } else {
            Self::of(object, before, after)
        }
    }

    fn of(object: &Object, before: &str, after: &str) -> Option<Self> {
        if !object.is_hook() {
            Some(Self::Release)
        } else if has_event(object, before) {
            Some(Self::Before(weight(object)))
        } else if has_event(object, after) {
            Some(Self::After(weight(object)))
        } else {
            None
        }
    }
}

/// Whether Helm creates objects of this kind before webhook configurations.
pub fn precedes_webhooks(object: &Object) -> bool {
    EARLY_KINDS.contains(&object.kind())
}

fn has_event(object: &Object, wanted: &str) -> bool {
    object.hook_events().any(|event| event == wanted)
}

fn weight(hook: &Object) -> i64 {
    let written = hook.annotation("helm.sh/hook-weight").unwrap_or_default();
    written.parse().unwrap_or(0)
}
