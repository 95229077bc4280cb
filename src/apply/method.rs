//! How Helm will send an object to the API server.

use crate::cluster::Seen;
use crate::context::Context;
use crate::manifest::Object;

/// How Helm sends one object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Client-side: from the last manifest, the new one and the live object.
    ThreeWayPatch,
    /// Client-side, for kinds that Helm has no schema of: from the two manifests alone.
    TwoWayPatch,
    /// The same for an object that Helm adopts. The new manifest is its own base, so the live
    /// object does not change at all.
    EmptyPatch,
    /// `--force` or `--force-replace`. Recreating a hook comes to the same.
    Replace,
    ServerSide,
    /// With `--force-conflicts`.
    ForcedServerSide,
}

/// The groups with a dot whose types are compiled into Helm. `apiregistration.k8s.io` is not one.
const BUILT_IN_GROUPS: [&str; 13] = [
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

impl Method {
    /// How the operation of `context` sends `object`.
    pub fn of<'a>(context: Context<'a>, object: &'a Object) -> Self {
        let operation = context.operation;
        if object.is_hook() {
            // Helm's flags do not reach hooks. Client-side, one that still exists is refused.
            let is_applied = !is_recreated(object) && is_server_side(context, object);
            if is_applied {
                Self::ServerSide
            } else {
                Self::Replace
            }
        } else if operation.replaces {
            Self::Replace
        } else if !is_server_side(context, object) {
            match Self::client_side(object.group()) {
                _ if !operation.applier.is_helm() => Self::ThreeWayPatch,
                Self::TwoWayPatch if is_adopted(context, object) => Self::adopting(context, object),
                method => method,
            }
        } else if operation.forces_conflicts {
            Self::ForcedServerSide
        } else {
            Self::ServerSide
        }
    }

    /// Only an install with `--take-ownership` compares an adopted custom kind with the cluster.
    fn adopting<'a>(context: Context<'a>, object: &'a Object) -> Self {
        if context.operation.takes_ownership && context.release(object).is_absent() {
            Self::ThreeWayPatch
        } else {
            Self::EmptyPatch
        }
    }

    /// The patch that client-side apply computes for an API group.
    pub fn client_side(group: &str) -> Self {
        if !group.contains('.') || BUILT_IN_GROUPS.contains(&group) {
            Self::ThreeWayPatch
        } else {
            Self::TwoWayPatch
        }
    }

    /// Whether Helm computes the difference itself, from the last manifest.
    pub fn is_patch(self) -> bool {
        matches!(self, Self::ThreeWayPatch | Self::TwoWayPatch)
    }

    /// Whether the API server computes it, from `managedFields`.
    pub fn is_server_side(self) -> bool {
        matches!(self, Self::ServerSide | Self::ForcedServerSide)
    }
}

/// Whether Helm deletes a hook's live version before it creates the hook. It never deletes a CRD.
pub fn is_recreated(hook: &Object) -> bool {
    let policies = hook.annotation("helm.sh/hook-delete-policy");
    hook.kind() != "CustomResourceDefinition"
        && policies.is_none_or(|all| all.to_lowercase().contains("before-hook-creation"))
}

/// Whether `object` is in the cluster already, and new to the release.
fn is_adopted<'a>(context: Context<'a>, object: &'a Object) -> bool {
    context.live(object).found().is_some() && context.last(object).is_absent()
}

/// Helm 4 applies a new release server-side, and an old one as its latest revision was applied.
fn is_server_side<'a>(context: Context<'a>, object: &'a Object) -> bool {
    if !context.operation.is_helm4 {
        return false;
    }
    if let Some(chosen) = context.operation.server_side {
        return chosen;
    }
    match context.release(object) {
        Seen::Found(release) => release.server_side,
        seen => seen.is_absent(),
    }
}
