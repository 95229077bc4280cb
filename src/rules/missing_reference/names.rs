//! Which names a chart uses, and which it tells to something that may create an object.

use std::collections::HashSet;

use super::settings::told_secrets;
use crate::apply::Method;
use crate::history::references::references;
use crate::manifest::{FieldPath, Fields, Object};
use crate::rules::common::allows;
use crate::trust::{Graph, Workload};

/// How an RBAC rule may name the resources that pods mount.
const MOUNTED: &[&str] = &["secrets", "configmaps", "persistentvolumeclaims", "*"];

/// The names in one render.
pub struct Names<'a> {
    /// In settings, scripts, annotations, `resourceNames` and custom resources.
    told: HashSet<String>,
    /// An operator names what it makes after its custom resource.
    owners: Vec<&'a str>,
    /// Some role may change Secrets or ConfigMaps.
    has_writer: bool,
    /// Each kind and name that the chart makes, and that nothing refers to.
    unused: Vec<(&'a str, String)>,
    picked: HashSet<(&'a str, &'a str, &'a str)>,
}

impl<'a> Names<'a> {
    /// Reads them from the whole input.
    pub fn of(graph: &Graph<'a>) -> Self {
        let input = graph.context.input;
        let (mut told, mut used, mut owners) = (HashSet::new(), HashSet::new(), Vec::new());
        told.extend(
            graph
                .workloads
                .iter()
                .flat_map(Workload::settings)
                .flat_map(|it| words(&it)),
        );
        for object in input
            .objects()
            .filter(|it| it.kind() != "CustomResourceDefinition")
        {
            let is_custom = Method::client_side(object.group()) == Method::TwoWayPatch;
            let is_owner = is_custom
                && !matches!(
                    object.group(),
                    "apiregistration.k8s.io" | "cert-manager.io" | "monitoring.coreos.com"
                );
            owners.extend(is_owner.then(|| object.name()));
            FieldPath::for_each_scalar(&object.value, &mut |path, value| {
                let pointer = path.pointer().to_ascii_lowercase();
                let is_script = object.kind() == "ConfigMap" && pointer.starts_with("/data/");
                if is_owner
                    || is_script
                    || pointer.contains("/annotations/") && !pointer.contains("inject-ca-from")
                {
                    told.extend(words(value.text()));
                } else if ["secret", "configmap", "claimname"]
                    .iter()
                    .any(|it| pointer.contains(it))
                    && object.kind() != "Certificate"
                {
                    used.insert(value.text().to_owned());
                }
            });
        }
        for set in input.of_kind("StatefulSet") {
            let claims = set.value["spec"]["volumeClaimTemplates"].items().iter();
            told.extend(
                claims.map(|it| format!("{}-{}-0", it["metadata"]["name"].text(), set.name())),
            );
        }
        let rules: Vec<_> = input
            .roles()
            .flat_map(|it| it.value["rules"].items())
            .collect();
        // Where no pod may create any, the name of a Service is told only as a host.
        if !rules.iter().any(|it| allows(it, &["create"], MOUNTED)) {
            for service in input.of_kind("Service") {
                told.remove(service.name());
            }
        }
        let made = ["Secret", "ConfigMap", "PersistentVolumeClaim"]
            .into_iter()
            .flat_map(|kind| input.of_kind(kind));
        let made = made
            .filter(|it| !told.contains(it.name()))
            .map(|it| (it.kind(), it.name().to_owned()));
        let issued = input
            .of_kind("Certificate")
            .filter(|it| it.value["spec"]["isCA"] != true);
        let issued = issued.map(|it| it.value["spec"]["secretName"].text().to_owned());
        let ordered = graph
            .workloads
            .iter()
            .filter(|it| it.is_job())
            .flat_map(told_secrets);
        let unused = made.chain(issued.chain(ordered).map(|name| ("Secret", name)));
        Self {
            unused: unused.filter(|(_, name)| !used.contains(name)).collect(),
            picked: input
                .objects()
                .flat_map(references)
                .filter_map(|it| Some((it.kind, it.name, it.key?)))
                .collect(),
            has_writer: rules
                .iter()
                .any(|it| allows(it, &["update", "patch"], MOUNTED)),
            told,
            owners,
        }
    }

    /// Whether a program or an operator may create an object of this name.
    pub fn may_be_created(&self, name: &str) -> bool {
        self.told.contains(name) || self.owners.iter().any(|owner| name.starts_with(owner))
    }

    /// Whether a program may add keys to the Secret or ConfigMap of this name.
    pub fn may_be_written(&self, name: &str) -> bool {
        self.has_writer && self.told.contains(name) || self.owners.contains(&name)
    }

    /// The objects of a kind that the chart makes or orders, and that nothing refers to.
    pub fn unused(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.unused
            .iter()
            .filter(move |it| it.0 == kind)
            .map(|it| it.1.as_str())
    }

    /// Whether some pod asks for this very key of `holder`.
    pub fn is_picked(&self, holder: &Object, key: &str) -> bool {
        self.picked.contains(&(holder.kind(), holder.name(), key))
    }
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"-.".contains(letter));
    words.map(str::to_owned).collect()
}
