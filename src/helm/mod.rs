//! Everything about Helm: who called us, release records, charts and plugins.

mod archive;
mod caller;
mod capabilities;
mod chart;
mod command;
mod dependencies;
mod lookups;
pub mod modes;
pub mod plugin;
mod program;
mod record;
mod rehearsal;
mod release;
mod shelf;
mod stand_ins;
mod subcharts;
pub mod template;
pub mod values;

pub use caller::{Caller, HelmProcess};
pub use capabilities::{deny_withdrawn_apis, serves_withdrawn_apis};
pub use chart::{CHART_FILE, Chart, Home};
pub use command::{HelmCommand, KubeFlags, RollbackCommand, Verb};
pub use dependencies::Absent;
pub use lookups::SecretLookups;
pub use program::{Helm, RenderOptions};
pub use record::{Record, Storage};
pub use rehearsal::{HelmFailure, Rehearsal, Rendering};
pub use release::{Release, StoredChart};
pub use shelf::{Shelf, chart_metadata};
pub use stand_ins::{Cause, Failure};
pub use subcharts::Part;
pub use template::source_files;
pub use values::ValuesFile;

use std::path::{Path, PathBuf};

use crate::manifest::Object;

pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// Whether an object reached us through Helm 4, which marks what it hands to a post-renderer.
pub fn is_from_helm4(object: &Object) -> bool {
    object
        .annotation("postrenderer.helm.sh/postrender-filename")
        .is_some()
}

/// The namespace and name of the release that a live object belongs to.
pub fn release_of(live: &Object) -> Option<(&str, &str)> {
    Some((
        live.annotation(RELEASE_NAMESPACE)?,
        live.annotation(RELEASE_NAME)?,
    ))
}

/// A canonical path as the user would name it: from the current folder, if it lies there.
pub fn shortest_spelling(path: &Path) -> PathBuf {
    let current = Path::new(".").canonicalize().unwrap_or_default();
    match path.strip_prefix(current) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
        Ok(inside) => inside.to_owned(),
        Err(_) => path.to_owned(),
    }
}
