//! Everything about Helm: who called us, release records, charts and plugins.

mod caller;
mod chart;
mod command;
mod lookups;
pub mod plugin;
mod program;
mod record;
mod release;
mod template_blocks;
mod template_edit;
mod template_lines;
mod values;

pub use caller::{Caller, HelmProcess};
pub use chart::Chart;
pub use command::{HelmCommand, KubeFlags, Verb};
pub use lookups::SecretLookups;
pub use program::{Helm, RenderOptions};
pub use record::{Record, Storage};
pub use release::{Release, StoredChart};
pub use template_edit::{TemplateEdit, edit_template};
pub use template_lines::{Marks, TemplateLine, source_files};
pub use values::{ValuesFile, find_values_key};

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
