//! Helm as a program: its command line, release records and plugins.

mod applier;
mod caller;
mod chart_facts;
mod command;
mod crds;
mod dry_run;
mod lookups;
mod operation;
pub mod plugin;
mod program;
mod record;
mod release;

pub use applier::Applier;
pub use caller::{Caller, HelmProcess};
pub use chart_facts::{ChartFacts, StaleCrd, UnreachedTemplate};
pub use command::position_of_verb;
pub use command::{HelmCommand, KubeFlags, RollbackCommand, Verb};
pub use crds::crds_of;
pub use dry_run::{DryRun, HelmFailure, PRIVATE_FLAGS, RenderedRelease, names_a_stream};
pub use lookups::SecretLookups;
pub use operation::Operation;
pub use program::{Helm, TimedOut};
pub use record::{Record, Storage};
pub use release::{Release, StoredChart};

use crate::manifest::{Manifest, Object};

/// On a record that `caulk disown` has rewritten: when.
pub const DISOWNED_AT: &str = "caulk/disowned-at";
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// Whether an object reached us through Helm 4, which marks what it hands to a post-renderer.
pub fn is_from_helm4(object: &Object) -> bool {
    object
        .annotation("postrenderer.helm.sh/postrender-filename")
        .is_some()
}

/// On a record: the version of the `caulk upgrade` or `caulk rollback` that has made it.
pub const DEPLOYED_BY: &str = "caulk/deployed-by";

/// The namespace and name of the release that a live object belongs to.
pub fn release_of(live: &Object) -> Option<(&str, &str)> {
    Some((
        live.annotation(RELEASE_NAMESPACE)?,
        live.annotation(RELEASE_NAME)?,
    ))
}

/// The `# Source:` of each document. Helm names a file in `crds/` once, for all its documents.
pub fn source_files(render: &Manifest) -> Vec<Option<&str>> {
    let (mut sources, mut current) = (Vec::new(), None);
    for document in render.documents() {
        let first_line = document.split(|&byte| byte == b'\n').next();
        if let Some(named) = first_line.and_then(|line| line.strip_prefix(b"# Source: ")) {
            current = str::from_utf8(named).ok().map(str::trim);
        }
        sources.push(current);
    }
    sources
}
