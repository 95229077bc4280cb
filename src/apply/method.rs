//! How Helm will send an object to the API server.

use crate::cluster::Seen;
use crate::context::Context;
use crate::manifest::Object;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Client-side: from the last manifest, the new one and the live object.
    ThreeWayPatch,
    /// Client-side, for kinds that Helm has no schema of: from the two manifests alone.
    TwoWayPatch,
    /// `--force` or `--force-replace`. A hook is made anew, which comes to the same.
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
    pub fn of<'a>(context: Context<'a>, object: &'a Object) -> Self {
        let operation = context.operation;
        if operation.replaces || object.is_hook() {
            Self::Replace
        } else if !is_server_side(context, object) {
            Self::client_side(object.group())
        } else if operation.forces_conflicts {
            Self::ForcedServerSide
        } else {
            Self::ServerSide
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

    pub fn is_patch(self) -> bool {
        matches!(self, Self::ThreeWayPatch | Self::TwoWayPatch)
    }

    pub fn is_server_side(self) -> bool {
        matches!(self, Self::ServerSide | Self::ForcedServerSide)
    }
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
