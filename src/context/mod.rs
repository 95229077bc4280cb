//! Everything that a decision may look at.

mod hints;

use std::collections::HashMap;

use jiff::Timestamp;

pub use hints::{CaSource, Hint, KeptField, KeyNames};

use crate::cluster::{DryRunResult, Seen, Snapshot};
use crate::helm::{self, Operation, Release, StaleCrd};
use crate::manifest::{Inventory, Object, Origin, Unreadable};
use crate::pki::Certificate;

/// What the API server has said of each object of the input.
pub type DryRuns = HashMap<Origin, DryRunResult>;

/// The input, the state before it is applied, and the operation that applies it.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub mode: Mode,
    pub input: &'a Inventory,
    pub unreadable: &'a [Unreadable],
    /// The last manifest as the user gave it, in place of Helm's record.
    pub previous: Option<&'a Inventory>,
    /// Another render of the same chart and values. It shows what is random, and the hooks that
    /// Helm 3 hides.
    pub other_render: Option<&'a Inventory>,
    pub cluster: &'a Snapshot,
    pub dry_runs: Option<&'a DryRuns>,
    pub operation: &'a Operation,
    pub hints: &'a [Hint],
    pub kept_fields: &'a [KeptField],
    pub now: Timestamp,
}

/// What the input is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Manifests,
    /// All that an operation applies, hooks too, for a verdict on it.
    Forecast,
    /// Live objects.
    Cluster(Probe),
}

/// How to see the certificate that a backend serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Probe {
    /// Reach each pod through the API server's port-forward
    Forward,
    /// Dial the Service's address, from inside the cluster
    Direct,
    /// Look at Secrets only
    None,
}

impl<'a> Context<'a> {
    /// Whether the input is live objects, which nobody is about to apply.
    pub fn checks_live_objects(&self) -> bool {
        matches!(self.mode, Mode::Cluster(_))
    }

    /// What the API server has said of applying `object`, if it was asked.
    pub fn dry_run(&self, object: &Object) -> Option<&'a DryRunResult> {
        self.dry_runs?.get(object.origin.as_ref()?)
    }

    /// The CRDs in `crds/` that differ from the cluster.
    pub fn stale_crds(&self) -> &'a [StaleCrd] {
        self.operation
            .chart
            .as_ref()
            .map_or(&[], |it| &it.stale_crds)
    }

    /// The one among them that defines the kind of `object`.
    pub fn stale_crd_of(&self, object: &Object) -> Option<&'a StaleCrd> {
        self.stale_crds()
            .iter()
            .find(|it| it.object.defines(object))
    }

    /// What the configuration says of the CA of `object`.
    pub fn hint_for(&self, object: &Object) -> Option<&'a Hint> {
        self.hints
            .iter()
            .find(|hint| hint.object.is_match(object.to_string()))
    }

    /// The object from the input, else from the cluster.
    pub fn find(&self, kind: &str, namespace: Option<&str>, name: &str) -> Seen<&'a Object> {
        self.input
            .find(kind, namespace, name)
            .map_or_else(|| self.cluster.get(kind, namespace, name), Seen::Found)
    }

    /// The cluster's version of an object.
    pub fn live(&self, object: &'a Object) -> Seen<&'a Object> {
        match object.origin {
            None => Seen::Found(object),
            Some(_) => self
                .cluster
                .live_version(object, self.input.namespace_of(object)),
        }
    }

    /// The release that `object` is deployed in: the one named, else the one that its live version
    /// names.
    pub fn release_name(&self, object: &'a Object) -> Option<(&'a str, &'a str)> {
        let named = self
            .input
            .namespace()
            .zip(self.operation.release.as_deref());
        named.or_else(|| helm::release_of(self.live(object).found()?))
    }

    /// The revision that Helm will compare `object` with.
    pub fn release(&self, object: &'a Object) -> Seen<&'a Release> {
        let Some((namespace, name)) = self.release_name(object) else {
            return Seen::Hidden;
        };
        if self.operation.is_install {
            return Seen::Absent;
        }
        let release = self.cluster.release(namespace, name);
        // Unless Helm itself has named the place, an object of a release without a record means
        // that the records are elsewhere.
        if release.is_absent()
            && !self.operation.is_run_by_helm
            && let Some(live) = self.live(object).found()
            && helm::release_of(live).is_some()
        {
            return Seen::Hidden;
        }
        release
    }

    /// The manifest and hooks that Helm will compare `object` with.
    pub fn last_manifest(&self, object: &'a Object) -> Seen<&'a Inventory> {
        match self.previous {
            Some(previous) => Seen::Found(previous),
            None => match self.release(object) {
                Seen::Found(release) if self.may_have_missed_rewrite_of(release) => Seen::Hidden,
                seen => seen.and_then(|release| Some(&release.objects)),
            },
        }
    }

    /// Whether `caulk disown` has rewritten the last manifest since Helm started, and may have read it.
    fn may_have_missed_rewrite_of(&self, release: &Release) -> bool {
        self.operation.is_run_by_helm && release.disowned_at > self.operation.rendered_since
    }

    /// The release's name, if the input is a whole chart that lint has rendered.
    pub fn linted_release(&self) -> Option<&'a str> {
        Some(self.operation.chart.as_ref()?.release.as_str()).filter(|it| !it.is_empty())
    }

    /// The last manifest's version of an object.
    pub fn last(&self, object: &'a Object) -> Seen<&'a Object> {
        let namespace = self.input.namespace_of(object);
        self.last_manifest(object).and_then(|last| {
            last.find(object.kind(), namespace, object.name())
                .filter(|last| !last.is_hook())
        })
    }

    /// The manifest and hooks of the revision before the last manifest's.
    pub fn revision_before_last(&self, object: &'a Object) -> Seen<&'a Inventory> {
        self.earlier_revision(object, 1)
    }

    /// The manifest and hooks of the revision `steps` before the last manifest's.
    pub fn earlier_revision(&self, object: &'a Object, steps: u64) -> Seen<&'a Inventory> {
        match (self.release_name(object), self.release(object).found()) {
            (Some((namespace, name)), Some(release)) if release.revision > steps => self
                .cluster
                .revision(namespace, name, release.revision - steps),
            _ => Seen::Absent,
        }
    }

    /// The object in the last manifest, then in each failed one since. Hooks count.
    pub fn stored_versions(&self, object: &'a Object) -> Vec<&'a Object> {
        let manifests: Vec<_> = match self.previous {
            Some(previous) => vec![previous],
            None => self
                .release(object)
                .found()
                .into_iter()
                .flat_map(Release::manifests)
                .collect(),
        };
        let namespace = self.input.namespace_of(object);
        manifests
            .into_iter()
            .filter_map(|manifest| manifest.find(object.kind(), namespace, object.name()))
            .collect()
    }

    /// Whether the chart may read `secret` with `lookup`. Without its templates, the stored ones
    /// tell.
    pub fn may_look_up(&self, secret: &'a Object) -> bool {
        match &self.operation.lookups {
            Some(lookups) => lookups.may_read(secret.name()),
            None => self
                .release(secret)
                .found()
                .is_some_and(|release| release.secret_lookups().may_read(secret.name())),
        }
    }

    /// Whether the cluster shows that something `user` needs is missing, or is about to be deleted.
    pub fn is_gone(
        &self,
        user: &'a Object,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> bool {
        let seen = self.find(kind, namespace, name);
        let Some(found) = seen.found() else {
            return seen.is_absent();
        };
        let stays = found.origin.is_some()
            || self.checks_live_objects()
            || found.annotation("helm.sh/resource-policy") == Some("keep");
        if !stays
            && let Some(last) = self.last_manifest(user).found()
            && let Some(dropped) = last.find(kind, namespace, name)
        {
            return !dropped.is_hook();
        }
        false
    }

    /// False for a hook that this operation does not run, which Helm 4 shows us all the same.
    pub fn is_applied(&self, object: &'a Object) -> bool {
        if !object.is_hook() || !self.cluster.has_cluster() {
            return true;
        }
        let operation = if self.release(object).is_absent() {
            "-install"
        } else {
            "-upgrade"
        };
        !self.operation.skips_hooks && object.hook_events().any(|event| event.ends_with(operation))
    }

    /// Whether a live object belongs to the release of `member`. Private data may be copied from no
    /// other.
    pub fn is_in_release_of(&self, member: &'a Object, live: &'a Object) -> bool {
        // Without a name, the release is that of the live objects, and this may be another's render.
        if self.operation.release.is_none() && self.is_from_other_release(member) {
            return false;
        }
        if let Some(theirs) = helm::release_of(live) {
            return Some(theirs) == self.release_name(member);
        }
        // Helm marks no hook as its own, but the record lists them.
        let release = self.release(member).found();
        live.is_hook()
            && release.is_some_and(|release| {
                release
                    .objects
                    .find(live.kind(), live.namespace(), live.name())
                    .is_some()
            })
    }

    fn is_from_other_release(&self, member: &'a Object) -> bool {
        const INSTANCE: &str = "app.kubernetes.io/instance";
        member.labels()[INSTANCE].as_str()
            != self
                .live(member)
                .found()
                .and_then(|live| live.labels()[INSTANCE].as_str())
    }

    /// Whether this very render made `certificate`, with `genCA` or one of its siblings.
    pub fn is_fresh(&self, certificate: &Certificate) -> bool {
        let Some(since) = self.operation.rendered_since else {
            return false;
        };
        certificate.not_before.as_second() >= since.as_second()
            && certificate.has_server_and_client_usage()
    }
}
