//! Fields other than bundles that an upgrade leaves behind or fights over.
//!
//! Rules report what is found here and the plan repairs it, so both see the same facts.

pub mod accounts;
pub mod contests;
pub mod leftovers;

use crate::manifest::{Object, Path};

/// Server-set fields that came along when an object was exported from a cluster.
pub fn exported_fields(object: &Object) -> impl Iterator<Item = Path> {
    let is_set = |field: &&str| {
        let value = &object.value["metadata"][field];
        !value.is_null() && value != "" && value != &serde_json::json!([])
    };
    ["resourceVersion", "uid", "selfLink", "managedFields", "creationTimestamp"]
        .into_iter()
        .filter(is_set)
        .map(|field| Path::of("metadata").key(field))
}
