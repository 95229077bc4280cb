//! The fields that a GitOps tool must leave alone, since it cannot keep a live value by itself.

use crate::drift::contests;
use crate::manifest::{Fields, Object, Path};
use crate::trust::{Graph, Source};

pub struct Exemption<'a> {
    pub object: &'a Object,
    pub namespace: Option<&'a str>,
    pub path: Path,
    /// The manifest holds a value that would overwrite the live one, and can do without it.
    pub should_be_removed: bool,
}

pub fn exemptions<'a>(graph: &Graph<'a>) -> Vec<Exemption<'a>> {
    let exempt = |object: &'a Object, path, should_be_removed| Exemption {
        object,
        namespace: graph.world.input.namespace_of(object),
        path,
        should_be_removed,
    };
    let mut exemptions = Vec::new();
    for point in &graph.points {
        let site = &point.site;
        if point.source.is_writer() {
            exemptions.push(exempt(site.object, site.bundle_path(), site.bundle_field().is_some()));
        } else if let (Source::Secret, Some(serving), true) = (point.source, &point.rendered, point.is_regenerated()) {
            exemptions.push(exempt(site.object, site.bundle_path(), false));
            let secret = &serving.secret;
            let regenerated = secret
                .entries
                .iter()
                .filter(|entry| !entry.certificates.is_empty() || !entry.private_keys().is_empty());
            exemptions.extend(regenerated.map(|entry| exempt(secret.object, Path::of("data").key(entry.key), false)));
        }
    }
    for contest in contests::find(graph) {
        // A TLS Secret cannot be created without its keys.
        let is_optional = contest.object.value["type"].text() != "kubernetes.io/tls";
        exemptions.push(exempt(contest.object, contest.path, is_optional));
    }
    let key = |exemption: &Exemption| (exemption.object.origin.clone(), exemption.path.clone());
    exemptions.sort_by_key(key);
    exemptions.dedup_by_key(|exemption| key(exemption));
    exemptions
}
