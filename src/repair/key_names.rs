//! Works out which Secret a backend reads its certificate from, and under which keys.

use anyhow::{Result, bail};

use crate::context::Context;
use crate::manifest::Fields;
use crate::trust::{Backend, Mount, TrustPoint, Workload, looks_like_tls};

const AUTHORITY_WORDS: &[&str] = &[
    "ca", "cacert", "cakey", "cabundle", "cafile", "root", "rootca",
];

/// The keys of a Secret that hold the certificate, its private key and its CA.
pub struct Keys {
    pub certificate: String,
    pub key: String,
    pub authority: String,
}

#[derive(Debug, PartialEq, Eq, Clone, Copy)]
enum Role {
    Certificate,
    Key,
    Authority,
    /// For clients or metrics, or a CA's key: not ours to fill.
    Other,
}

/// A key of the Secret, and what it seems to be for.
type Clue = (Option<Role>, String);

/// The Secret that the backend serves from. `None` when several, or none, could be the one.
pub fn secret_of<'a>(point: &TrustPoint<'a>) -> Option<Mount<'a>> {
    let backend = &point.backend;
    if let Some(serving) = point.serving() {
        let name = serving.secret.object.name();
        let mounted = backend.mounts.iter().find(|mount| mount.secret == name);
        return Some(mounted.copied().unwrap_or(Mount::named(name)));
    }
    for test in [is_read_as_certificate, is_likely, is_free] {
        let mut passing = backend.mounts.iter().filter(|mount| test(backend, mount));
        if let Some(first) = passing.next()
            && passing.all(|other| other.secret == first.secret)
        {
            return Some(*first);
        }
    }
    None
}

fn is_read_as_certificate(backend: &Backend, mount: &Mount) -> bool {
    key_for(Role::Certificate, &named_in_arguments(backend, mount)).is_some()
}

fn is_likely(backend: &Backend, mount: &Mount) -> bool {
    mount.looks_like_tls() || stored_keys(backend, mount).into_iter().any(looks_like_tls)
}

/// Whether this is the backend's only Secret, and the chart puts nothing else in it.
fn is_free(backend: &Backend, mount: &Mount) -> bool {
    backend.mounts.len() == 1 && stored_keys(backend, mount).is_empty()
}

/// The keys under which the backend expects its pair. Fails if they cannot be told.
pub fn keys_of<'a>(
    context: Context<'a>,
    point: &TrustPoint<'a>,
    mount: &Mount<'a>,
) -> Result<Keys> {
    let clues = clues_about(context, point, mount);
    let certificate = key_for(Role::Certificate, &clues).unwrap_or("tls.crt");
    let key = key_for(Role::Key, &clues).unwrap_or("tls.key");
    let authority = key_for(Role::Authority, &clues).unwrap_or("ca.crt");
    let are_distinct = certificate != key && authority != certificate && authority != key;
    if !are_distinct || !mount.projects(certificate) || !mount.projects(key) {
        bail!(
            "cannot tell which keys of Secret/{} hold the certificate and its key; name them in a \
             file given to --config: trust: [{{object: \"{}\", keys: {{cert: KEY, key: KEY}}}}]",
            mount.secret,
            point.site.object
        );
    }
    Ok(Keys {
        certificate: certificate.to_owned(),
        key: key.to_owned(),
        authority: authority.to_owned(),
    })
}

/// Hints at the role of each key, best first: from the configuration, the live certificate, the
/// arguments, the pod spec and the Secret.
fn clues_about<'a>(context: Context<'a>, point: &TrustPoint<'a>, mount: &Mount<'a>) -> Vec<Clue> {
    let (backend, mut clues) = (&point.backend, Vec::new());
    if let Some(hint) = context.hint_for(point.site.object) {
        for (role, key) in [
            (Role::Certificate, &hint.keys.cert),
            (Role::Key, &hint.keys.key),
            (Role::Authority, &hint.keys.ca),
        ] {
            if let Some(key) = key {
                clues.push((Some(role), key.clone()));
            }
        }
    }
    if let Some(serving) = point.serving() {
        clues.push((Some(Role::Certificate), serving.key.to_owned()));
        if let Some((entry, _)) = serving.secret.key_of(serving.leaf()) {
            clues.push((Some(Role::Key), entry.key.to_owned()));
        }
    }
    let arguments = named_in_arguments(backend, mount).into_iter();
    clues.extend(arguments.filter(|(_, file)| !file.is_empty()));
    for workload in &backend.workloads {
        clues.extend(named_in_pod(workload, mount));
    }
    for key in stored_keys(backend, mount) {
        clues.push((role_of(&[key]), key.to_owned()));
    }
    clues
}

fn key_for(role: Role, clues: &[Clue]) -> Option<&str> {
    let (_, key) = clues.iter().find(|(found, _)| *found == Some(role))?;
    Some(key)
}

fn stored_keys<'a>(backend: &Backend<'a>, mount: &Mount) -> Vec<&'a str> {
    let Some(secret) = backend.rendered_secret(mount) else {
        return Vec::new();
    };
    let entries = ["data", "stringData"].map(|section| secret.value[section].entries());
    entries.into_iter().flatten().map(|(key, _)| key).collect()
}

/// The volume's items, `subPath` mounts of it, and variables taken from the Secret.
fn named_in_pod(workload: &Workload, mount: &Mount) -> Vec<Clue> {
    let mut clues = Vec::new();
    for item in mount.items {
        clues.push(clue_from_use(item["key"].text(), item["path"].text()));
    }
    let volume = workload
        .volumes()
        .iter()
        .find(|volume| volume["secret"]["secretName"] == mount.secret);
    for (_, container) in workload.containers() {
        for used in container["volumeMounts"].items() {
            if volume.is_some_and(|volume| volume["name"] == used["name"])
                && let Some(file) = used["subPath"].non_empty()
            {
                let key = key_behind(mount, file);
                clues.push(clue_from_use(key, used["mountPath"].text()));
            }
        }
        for variable in container["env"].items() {
            let reference = &variable["valueFrom"]["secretKeyRef"];
            if reference["name"] == mount.secret {
                let key = reference["key"].text();
                clues.push(clue_from_use(key, variable["name"].text()));
            }
        }
    }
    clues
}

/// `used_as` is the path or variable under which a container gets `key`.
fn clue_from_use(key: &str, used_as: &str) -> Clue {
    let name = used_as.rsplit('/').next().unwrap_or_default();
    (role_of(&[name, key]), key.to_owned())
}

fn named_in_arguments(backend: &Backend, mount: &Mount) -> Vec<Clue> {
    let settings = backend.workloads.iter().flat_map(Workload::settings);
    settings
        .filter_map(|setting| clue_in_setting(&setting, backend, mount))
        .collect()
}

/// Reads `--tls-cert-file=/certs/server.pem`, a bare path, or `--cert-name=server.pem`.
/// An option that names only the folder gives an empty key.
fn clue_in_setting(setting: &str, backend: &Backend, mount: &Mount) -> Option<Clue> {
    let folder = mount.folder?.trim_end_matches('/');
    let (option, value) = setting.split_once('=').unwrap_or(("", setting));
    let value = value.trim_matches(['"', '\'', ';']);
    let is_file_name = option.ends_with("name") && ends_with_any(value, &[".crt", ".key", ".pem"]);
    let file = match value.strip_prefix(folder) {
        Some("") => "",
        Some(inside) => inside.strip_prefix('/')?,
        None if is_file_name && backend.mounts.len() == 1 => value,
        None => return None,
    };
    if file.contains('/') {
        return None;
    }
    Some((role_of(&[file, option]), key_behind(mount, file).to_owned()))
}

fn key_behind<'a>(mount: &Mount<'a>, file: &'a str) -> &'a str {
    let item = mount.items.iter().find(|item| item["path"] == file);
    item.map_or(file, |item| item["key"].text())
}

/// The role that the words of a file's, key's or option's names suggest.
fn role_of(names: &[&str]) -> Option<Role> {
    let words: Vec<String> = names.iter().flat_map(|name| words_of(name)).collect();
    if has_word(&words, &["client"]) || names.iter().any(|name| name.starts_with("--metrics")) {
        return Some(Role::Other);
    }
    let is_key = (has_word(&words, &["private"]) || has_ending(&words, &["key", "keyfile"]))
        && !names.iter().any(|name| name.ends_with(".crt"));
    let is_certificate = has_word(&words, &["public", "fullchain", "pem"])
        || has_ending(&words, &["crt", "cert", "certs", "certfile", "certificate"]);
    match (has_word(&words, AUTHORITY_WORDS), is_key) {
        (true, true) => Some(Role::Other),
        (true, false) => Some(Role::Authority),
        (false, true) => Some(Role::Key),
        (false, false) => is_certificate.then_some(Role::Certificate),
    }
}

fn has_word(words: &[String], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(&word.as_str()))
}

fn has_ending(words: &[String], endings: &[&str]) -> bool {
    words.iter().any(|word| ends_with_any(word, endings))
}

fn ends_with_any(text: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| text.ends_with(ending))
}

/// Splits at punctuation, and where camel case starts a word.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower = false;
    for letter in name.chars() {
        if !letter.is_alphanumeric() || letter.is_uppercase() && follows_lower {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase().filter(|it| it.is_alphanumeric()));
        follows_lower = letter.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::{Role, role_of};

    #[test]
    fn a_role_follows_whole_words() {
        for (names, role) in [
            (&["keycloak.crt"][..], Some(Role::Certificate)),
            (&["keycloak.key"], Some(Role::Key)),
            (&["private.pem"], Some(Role::Key)),
            (&["serverKey"], Some(Role::Key)),
            (&["caCert"], Some(Role::Authority)),
            (&["ca-key.pem"], Some(Role::Other)),
            (&["b.pem", "--tls-private-key-file"], Some(Role::Key)),
            (&["tls.crt", "--db-client-cert"], Some(Role::Other)),
            (&["serverkey.pem"], Some(Role::Key)),
            (&["ca.pem", "--client-ca-file"], Some(Role::Other)),
            (&["password"], None),
        ] {
            assert_eq!(role_of(names), role, "{names:?}");
        }
    }
}
