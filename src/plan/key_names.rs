//! Works out which Secret a backend reads its certificate from, and under which keys.

use anyhow::{Result, bail};

use crate::manifest::Fields;
use crate::trust::{Backend, Context, Mount, TrustPoint, Workload, looks_like_tls};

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

/// `None` when several Secrets, or none, could be the one.
pub fn secret_of<'a>(point: &TrustPoint<'a>) -> Option<Mount<'a>> {
    let backend = &point.backend;
    if let Some(name) = point.serving().map(|serving| serving.secret.object.name()) {
        return Some(
            backend
                .mounts
                .iter()
                .copied()
                .find(|mount| mount.secret == name)
                .unwrap_or(Mount::named(name)),
        );
    }
    let is_read = |mount: &Mount| {
        named_in_arguments(backend, mount)
            .iter()
            .any(|(role, _)| *role == Some(Role::Certificate))
    };
    let is_likely =
        |mount: &Mount| mount.looks_like_tls() || stored_keys(backend, mount).any(looks_like_tls);
    // A lone Secret that the chart fills with something else is not for certificates.
    let is_free =
        |mount: &Mount| backend.mounts.len() == 1 && stored_keys(backend, mount).next().is_none();
    let tests: [&dyn Fn(&Mount) -> bool; 3] = [&is_read, &is_likely, &is_free];
    tests.into_iter().find_map(|test| {
        let mut passing = backend.mounts.iter().filter(|mount| test(mount));
        let first = passing.next()?;
        passing
            .all(|other| other.secret == first.secret)
            .then_some(*first)
    })
}

/// Asks the configuration, then the live certificate, the arguments, the pod spec and the Secret.
pub fn keys_of<'a>(
    context: Context<'a>,
    point: &TrustPoint<'a>,
    mount: &Mount<'a>,
) -> Result<Keys> {
    let backend = &point.backend;
    let mut clues: Vec<Clue> = Vec::new();
    if let Some(serving) = point.serving() {
        clues.push((Some(Role::Certificate), serving.key.to_owned()));
        clues.extend(
            serving
                .secret
                .key_of(serving.leaf())
                .map(|(entry, _)| (Some(Role::Key), entry.key.to_owned())),
        );
    }
    clues.extend(
        named_in_arguments(backend, mount)
            .into_iter()
            .filter(|(_, file)| !file.is_empty()),
    );
    clues.extend(
        backend
            .workloads
            .iter()
            .flat_map(|workload| named_in_pod(workload, mount)),
    );
    clues.extend(stored_keys(backend, mount).map(|key| (role_of(&[key]), key.to_owned())));

    let hinted = context
        .hint_for(point.site.object)
        .map(|hint| hint.keys.clone())
        .unwrap_or_default();
    let name = |hinted: Option<String>, role, default: &str| {
        let found = || {
            clues
                .iter()
                .find(|(found, _)| *found == Some(role))
                .map(|(_, name)| name.clone())
        };
        hinted.or_else(found).unwrap_or(default.to_owned())
    };
    let keys = Keys {
        certificate: name(hinted.cert, Role::Certificate, "tls.crt"),
        key: name(hinted.key, Role::Key, "tls.key"),
        authority: name(hinted.ca, Role::Authority, "ca.crt"),
    };
    let is_projected =
        |key: &String| mount.items.is_empty() || mount.items.iter().any(|item| item["key"] == *key);
    let are_distinct = keys.certificate != keys.key
        && keys.authority != keys.certificate
        && keys.authority != keys.key;
    if !are_distinct || !is_projected(&keys.certificate) || !is_projected(&keys.key) {
        bail!(
            "cannot tell which keys of Secret/{} hold the certificate and its key; name them in a file given to \
             --config: trust: [{{object: \"{}\", keys: {{cert: KEY, key: KEY}}}}]",
            mount.secret,
            point.site.object
        );
    }
    Ok(keys)
}

fn stored_keys<'a>(
    backend: &Backend<'a>,
    mount: &Mount,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let secret = backend.rendered_secret(mount).into_iter();
    secret
        .flat_map(|secret| {
            secret.value["data"]
                .entries()
                .chain(secret.value["stringData"].entries())
        })
        .map(|(key, _)| key)
}

/// The volume's items, `subPath` mounts of it, and variables taken from the Secret.
fn named_in_pod(workload: &Workload, mount: &Mount) -> Vec<Clue> {
    let clue = |key: &str, used_as: &str| {
        (
            role_of(&[used_as.rsplit('/').next().unwrap_or_default(), key]),
            key.to_owned(),
        )
    };
    let mut clues: Vec<_> = mount
        .items
        .iter()
        .map(|item| clue(item["key"].text(), item["path"].text()))
        .collect();
    let volume = workload
        .volumes()
        .iter()
        .find(|volume| volume["secret"]["secretName"] == mount.secret);
    for (_, container) in workload.containers() {
        let own = container["volumeMounts"]
            .items()
            .iter()
            .filter(|used| volume.is_some_and(|volume| volume["name"] == used["name"]));
        clues.extend(own.filter_map(|used| {
            Some(clue(
                key_behind(mount, used["subPath"].non_empty()?),
                used["mountPath"].text(),
            ))
        }));
        for variable in container["env"].items() {
            let reference = &variable["valueFrom"]["secretKeyRef"];
            clues.extend(
                (reference["name"] == mount.secret)
                    .then(|| clue(reference["key"].text(), variable["name"].text())),
            );
        }
    }
    clues
}

/// Reads `--tls-cert-file=/certs/server.pem`, a bare path, or `--cert-name=server.pem`.
/// An option that names only the folder gives an empty key.
fn named_in_arguments(backend: &Backend, mount: &Mount) -> Vec<Clue> {
    let Some(folder) = mount.folder.map(|folder| folder.trim_end_matches('/')) else {
        return Vec::new();
    };
    let clue = |setting: String| {
        let (option, value) = setting.split_once('=').unwrap_or(("", &setting));
        let value = value.trim_matches(['"', '\'', ';']);
        let is_file_name = option.ends_with("name")
            && [".crt", ".key", ".pem"]
                .iter()
                .any(|ending| value.ends_with(ending));
        let file = match value.strip_prefix(folder) {
            Some("") => "",
            Some(inside) => inside.strip_prefix('/')?,
            None => Some(value).filter(|_| is_file_name && backend.mounts.len() == 1)?,
        };
        (!file.contains('/'))
            .then(|| (role_of(&[file, option]), key_behind(mount, file).to_owned()))
    };
    backend
        .workloads
        .iter()
        .flat_map(Workload::settings)
        .filter_map(clue)
        .collect()
}

fn key_behind<'a>(mount: &Mount<'a>, file: &'a str) -> &'a str {
    mount
        .items
        .iter()
        .find(|item| item["path"] == file)
        .map_or(file, |item| item["key"].text())
}

/// The role that the words of a file's, key's or option's names suggest.
fn role_of(names: &[&str]) -> Option<Role> {
    let words: Vec<String> = names.iter().flat_map(|name| words_of(name)).collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let ends_with = |endings: &[&str]| {
        words
            .iter()
            .any(|word| endings.iter().any(|ending| word.ends_with(ending)))
    };
    if has(&["client"]) || names.iter().any(|name| name.starts_with("--metrics")) {
        return Some(Role::Other);
    }
    let is_key = (has(&["private"]) || ends_with(&["key", "keyfile"]))
        && !names.iter().any(|name| name.ends_with(".crt"));
    let is_certificate = has(&["public", "fullchain", "pem"])
        || ends_with(&["crt", "cert", "certs", "certfile", "certificate"]);
    match (
        has(&[
            "ca", "cacert", "cakey", "cabundle", "cafile", "root", "rootca",
        ]),
        is_key,
    ) {
        (true, true) => Some(Role::Other),
        (true, false) => Some(Role::Authority),
        (false, true) => Some(Role::Key),
        (false, false) => is_certificate.then_some(Role::Certificate),
    }
}

/// Splits at punctuation, and where camel case starts a word.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower = false;
    for letter in name.chars() {
        if !letter.is_alphanumeric() || letter.is_uppercase() && follows_lower {
            spaced.push(' ');
        }
        spaced.extend(
            letter
                .to_lowercase()
                .filter(|letter| letter.is_alphanumeric()),
        );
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
