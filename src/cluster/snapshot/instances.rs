//! The objects of a CRD.

use super::{Query, Seen, Snapshot};
use crate::manifest::{Fields, Inventory, Object};

impl Snapshot {
    /// The metadata of some of the objects of a live CRD, from all namespaces.
    pub fn instances_of(&self, crd: &Object) -> Seen<&Inventory> {
        let metadata = &crd.value["metadata"];
        // Only a dry run has created it.
        if metadata["uid"].is_string() && metadata["resourceVersion"].is_null() {
            return Seen::Absent;
        }
        let stored = crd.value["status"]["storedVersions"].strings();
        let mut versions: Vec<_> = stored.map(str::to_owned).collect();
        // The last one is the storage version, which needs no conversion.
        versions.reverse();
        versions.extend_from_slice(crd.version_names().unwrap_or_default());
        self.objects(Query::Instances {
            crd: crd.name().to_owned(),
            versions,
        })
    }
}
