//! The fields that a GitOps tool must leave alone, since it cannot keep a live value by itself.

use super::is_opted_out;
use crate::manifest::{FieldPath, Object};
use crate::trust::{CaSource, Graph, TrustPoint};
use crate::upgrade::contested::{self, ContestedField, Kind};

pub struct Exemption {
    pub object: Object,
    pub namespace: Option<String>,
    pub path: FieldPath,
    /// The manifest holds a value that would overwrite the live one, and can do without it.
    pub should_be_removed: bool,
}

/// An object, a field of it, and whether that should be removed.
type Place<'a> = (&'a Object, FieldPath, bool);

/// In the order of the input, so that the fields of one object stand together.
pub fn exemptions(graph: &Graph) -> Vec<Exemption> {
    let mut places: Vec<Place> = graph.points.iter().flat_map(places_of_point).collect();
    for field in contested::find(graph)
        .into_iter()
        .filter(|field| field.kind != Kind::Defaulted)
    {
        let should_be_removed = can_do_without(&field);
        places.push((field.field.object, field.path, should_be_removed));
    }
    places.retain(|(object, ..)| !is_opted_out(object));
    places.sort_by_key(|(object, path, _)| (object.origin.clone(), path.clone()));
    places.dedup_by_key(|(object, path, _)| (object.origin.clone(), path.clone()));
    places
        .into_iter()
        .map(|(object, path, should_be_removed)| Exemption {
            object: object.clone(),
            namespace: graph.context.input.namespace_of(object).map(str::to_owned),
            path,
            should_be_removed,
        })
        .collect()
}

fn places_of_point<'a>(point: &TrustPoint<'a>) -> Vec<Place<'a>> {
    let site = &point.site;
    if point.source.is_writer() {
        return vec![(site.object, site.bundle_path(), should_go(point))];
    }
    let mut places = Vec::new();
    if point.source == CaSource::Secret
        && point.is_regenerated()
        && let Some(serving) = &point.rendered
        // Freezing half of a pair would split it.
        && !is_opted_out(site.object)
        && !is_opted_out(serving.secret.object)
    {
        places.push((site.object, site.bundle_path(), false));
        for entry in &serving.secret.entries {
            if !entry.certificates.is_empty() || !entry.private_keys().is_empty() {
                places.push((
                    serving.secret.object,
                    FieldPath::of("data").key(entry.key),
                    false,
                ));
            }
        }
    }
    places
}

/// A weak sign of a writer never removes a certificate.
fn should_go(point: &TrustPoint) -> bool {
    point.site.bundle_field().is_some()
        && (point.has_firm_writer() || point.bundle.intended.is_empty())
}

fn can_do_without(field: &ContestedField) -> bool {
    match field.kind {
        // A TLS Secret cannot be created without its keys.
        Kind::SecretKey(_) => field.field.object.value["type"] != "kubernetes.io/tls",
        Kind::FailurePolicy => true,
        // Without its rules or selector, it is another webhook altogether.
        Kind::Atomic | Kind::Defaulted | Kind::Kept => false,
    }
}
