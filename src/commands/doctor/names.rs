//! The names under which a user may know a CA bundle.

use crate::cluster::Snapshot;
use crate::helm;
use crate::trust::{Address, Site};

const LEAST_SIMILARITY: f64 = 0.8;

/// A word of an error, without its punctuation. Of a URL it is the host.
pub fn bare(pasted: &str) -> &str {
    let mut name = pasted.trim_matches(['"', '\'', '\\', ':', ',', '(', ')', '[', ']']);
    if let Some((_, url)) = name.split_once("https://") {
        name = url.split_once(['/', '?']).map_or(url, |(host, _)| host);
    }
    match name.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => name,
    }
}

/// Whether `name` is that of the object, the webhook or the host, or is an APIService's API version.
pub fn goes_by(site: &Site, name: &str) -> bool {
    let object = site.object;
    let is_object = match name.split_once('/') {
        Some((first, last)) => {
            last == object.name() && stands_for(first, object.kind())
                || object.kind() == "APIService" && object.name() == format!("{last}.{first}")
        }
        None => name == object.name(),
    };
    is_object
        || site.webhook_name() == Some(name)
        || !name.is_empty() && site.address().host() == name
}

/// Whether `name` is that of the backend's Service, or of the release of that or of the object. Each
/// may follow its namespace and a slash.
pub fn belongs_to(snapshot: &Snapshot, site: &Site, name: &str) -> bool {
    let is_meant = |(namespace, own): (&str, &str)| {
        name == own || name.split_once('/') == Some((namespace, own))
    };
    if helm::release_of(site.object).is_some_and(is_meant) {
        return true;
    }
    let Address::Service {
        namespace,
        name: service,
        ..
    } = site.address()
    else {
        return false;
    };
    let release = || {
        snapshot
            .get("Service", Some(namespace), service)
            .found()
            .and_then(helm::release_of)
    };
    [namespace, "svc", "service"]
        .iter()
        .any(|it| is_meant((it, service)))
        || name == format!("{service}.{namespace}")
        || release().is_some_and(is_meant)
}

/// The end of an error, which offers the name that is most like `name`.
pub fn suggestion(sites: &[Site], name: &str) -> String {
    let names = sites.iter().flat_map(|site| {
        let service = site.config()["service"]["name"].as_str();
        [
            Some(site.object.name()),
            site.webhook_name(),
            service,
            helm::release_of(site.object).map(|it| it.1),
        ]
    });
    let likeness = |it: &str| {
        strsim::jaro(it, name).max(if it.contains(name) {
            LEAST_SIMILARITY
        } else {
            0.0
        })
    };
    let best = names
        .flatten()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let best = best.filter(|it| likeness(it) >= LEAST_SIMILARITY);
    best.map(|it| format!("; did you mean {it:?}?"))
        .unwrap_or_default()
}

/// Accepts a kind as kubectl spells it, with or without its group, or as doctor's table does.
fn stands_for(word: &str, kind: &str) -> bool {
    let word = word.split('.').next().unwrap_or(word).to_lowercase();
    match word.as_str() {
        "crd" | "crds" => kind == "CustomResourceDefinition",
        word => format!("{}s", kind.to_lowercase()).starts_with(word),
    }
}
