//! Works out which Secret a backend reads its certificate from, and under which keys.

use crate::manifest::Fields;
use crate::trust::{Mount, TrustPoint, Workload, World, is_named_ca, looks_like_tls};

pub struct Keys {
    pub certificate: String,
    pub key: String,
    pub authority: String,
}

#[derive(PartialEq, Eq, Clone, Copy)]
enum Role {
    Certificate,
    Key,
    Authority,
}

/// `None` when several Secrets, or none, could be the one.
pub fn secret_of<'a>(point: &TrustPoint<'a>) -> Option<Mount<'a>> {
    let backend = &point.backend;
    if let Some(name) = point.serving().map(|serving| serving.secret.object.name()) {
        return Some(backend.mounts.iter().copied().find(|mount| mount.secret == name).unwrap_or(Mount::named(name)));
    }
    let is_likely = |mount: &&Mount| {
        let stored = backend
            .rendered_secret(mount)
            .into_iter()
            .flat_map(|secret| secret.value["data"].entries())
            .map(|(key, _)| key);
        mount.looks_like_tls() || stored.into_iter().any(looks_like_tls)
    };
    let likely: Vec<_> = backend.mounts.iter().filter(is_likely).collect();
    match (&backend.mounts[..], &likely[..]) {
        (_, [only]) => Some(**only),
        // A lone Secret that the chart fills with something else is not for certificates.
        ([only], [])
            if backend.rendered_secret(only).is_none_or(|secret| {
                secret.value["data"].entries().chain(secret.value["stringData"].entries()).next().is_none()
            }) =>
        {
            Some(*only)
        }
        _ => None,
    }
}

/// Asks the configuration, then the volume, the Secret and the arguments.
pub fn keys_of<'a>(world: World<'a>, point: &TrustPoint<'a>, mount: &Mount<'a>) -> Keys {
    let projected = mount.items.iter().map(|item| {
        let (key, file) = (item["key"].text(), item["path"].text());
        (role_of_file(key).or_else(|| role_of_file(file)), key.to_owned())
    });
    let secret = point.backend.rendered_secret(mount);
    let stored = secret
        .into_iter()
        .flat_map(|secret| secret.value["data"].entries().chain(secret.value["stringData"].entries()));
    let served = point.serving().into_iter().flat_map(|serving| {
        let key = serving.secret.key_of(serving.leaf()).map(|(entry, _)| (Some(Role::Key), entry.key.to_owned()));
        [(Some(Role::Certificate), serving.key.to_owned())].into_iter().chain(key)
    });
    let arguments = point
        .backend
        .workloads
        .iter()
        .flat_map(Workload::settings)
        .filter_map(|setting| file_in_setting(&setting, mount));
    let clues: Vec<_> = served
        .chain(projected)
        .chain(stored.map(|(key, _)| (role_of_file(key), key.to_owned())))
        .chain(arguments)
        .collect();

    let hinted = world.hint_for(point.site.object).map(|hint| hint.keys.clone()).unwrap_or_default();
    let name = |hinted: Option<String>, role, default: &str| {
        hinted
            .or_else(|| clues.iter().find(|(found, _)| *found == Some(role)).map(|(_, name)| name.clone()))
            .unwrap_or(default.to_owned())
    };
    Keys {
        certificate: name(hinted.cert, Role::Certificate, "tls.crt"),
        key: name(hinted.key, Role::Key, "tls.key"),
        authority: name(hinted.ca, Role::Authority, "ca.crt"),
    }
}

/// Reads `--tls-cert-file=/certs/server.pem`, or `--cert-name=server.pem` beside a folder.
fn file_in_setting(setting: &str, mount: &Mount) -> Option<(Option<Role>, String)> {
    let (option, value) = setting.split_once('=')?;
    let option = option.to_ascii_lowercase();
    let file = match value.strip_prefix(mount.folder?.trim_end_matches('/')) {
        Some(inside) => inside.strip_prefix('/')?,
        None => Some(value)
            .filter(|value| looks_like_tls(&option) || option.contains("key") && looks_like_tls(value))
            .filter(|value| role_of_file(value).is_some() && value.contains('.'))?,
    };
    let is_file = !file.is_empty() && !file.contains('/') && !option.contains("client");
    is_file.then(|| {
        (
            if is_named_ca(&option) || is_named_ca(file) {
                role_of_file("ca")
            } else {
                role_of_file(&option).or_else(|| role_of_file(file))
            },
            file.to_owned(),
        )
    })
}

fn role_of_file(name: &str) -> Option<Role> {
    let lower = name.to_ascii_lowercase();
    let is_key = lower.contains("key") && (lower == "key" || looks_like_tls(&lower) || lower.starts_with('-'));
    match (is_named_ca(name), is_key) {
        (true, true) => None,
        (true, false) => Some(Role::Authority),
        (false, true) => Some(Role::Key),
        (false, false) => ["crt", "cert", ".pem"].iter().any(|hint| lower.contains(hint)).then_some(Role::Certificate),
    }
}
