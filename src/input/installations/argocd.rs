//! The `helm` options of an Application, as Argo CD's repo server turns them into Helm's flags.

use std::path::PathBuf;

use globset::GlobBuilder;
use serde_json::Value;
use walkdir::WalkDir;

use super::Installation;
use crate::input::Declaration;
use crate::manifest::{Fields, Object};

/// `found`, with the values and capabilities in the `helm` options of a source of `application`.
pub fn with_options(
    mut found: Installation,
    declaration: &Declaration,
    application: &Object,
    helm: &Value,
) -> Installation {
    let expand = |text: &str| with_variables(text, application);
    let is_optional = helm["ignoreMissingValueFiles"] == true;
    let paths: Vec<_> = declaration
        .values_files
        .iter()
        .map(|it| path_of(&found, &expand(it)))
        .collect();
    for (name, path) in declaration.values_files.iter().zip(&paths) {
        let matches = matching(&found, path);
        // A file that is also named counts where it is named.
        for file in matches.iter().filter(|it| !paths.contains(it)) {
            found.add_file(file, false);
        }
        if matches.is_empty() {
            // What is missing here may be in another repository, or at a URL.
            let is_local =
                !name.contains("://") && !name.starts_with('$') || name.starts_with("$ARGOCD_");
            found.add_file(path, is_optional && is_local);
        }
    }
    found.values = declaration.values.clone();
    for parameter in helm["parameters"].items() {
        let setting = format!(
            "{}={}",
            parameter["name"].text(),
            as_one_value(&expand(parameter["value"].text()))
        );
        if parameter["forceString"] == true {
            found.text_flags.push(format!("--set-string={setting}"));
        } else {
            found.set.push(setting);
        }
    }
    for parameter in helm["fileParameters"].items() {
        let (name, path) = (
            parameter["name"].text(),
            path_of(&found, &expand(parameter["path"].text())),
        );
        // Helm would take what follows a comma or an equals sign for another file.
        let file = found.readable(&path).map(|it| it.display().to_string());
        match file.filter(|file| !name.contains(['=', ',']) && !file.contains(['=', ',', '\\'])) {
            Some(file) => found.text_flags.push(format!("--set-file={name}={file}")),
            None => found.lacks_values = true,
        }
    }
    found.kube_version = helm["kubeVersion"].non_empty().map(str::to_owned);
    found.api_versions = helm["apiVersions"].strings().map(str::to_owned).collect();
    found
}

/// `$values/` names another source, which is often this same repository.
fn path_of(found: &Installation, name: &str) -> PathBuf {
    let path = match name.split_once('/') {
        Some((first, rest)) if first.is_empty() || first.starts_with('$') => found.root.join(rest),
        _ => found.chart.join(name),
    };
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            std::path::Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}

/// The files that `pattern` matches, in order. None if it has no wildcard.
fn matching(found: &Installation, pattern: &std::path::Path) -> Vec<PathBuf> {
    let is_plain = |path: &&std::path::Path| !path.to_string_lossy().contains(['*', '?', '[']);
    let glob = GlobBuilder::new(&pattern.to_string_lossy())
        .literal_separator(true)
        .build();
    let folder = pattern
        .ancestors()
        .find(is_plain)
        .filter(|it| *it != pattern && it.starts_with(&found.root));
    let (Ok(glob), Some(folder)) = (glob.map(|it| it.compile_matcher()), folder) else {
        return Vec::new();
    };
    let entries = WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    entries
        .map(|it| it.into_path())
        .filter(|it| glob.is_match(it))
        .collect()
}

/// Escapes the commas of a value that is no list.
fn as_one_value(value: &str) -> String {
    if value.starts_with('{') && value.ends_with('}') {
        return value.to_owned();
    }
    value.replace("\\,", ",").replace(',', "\\,")
}

/// Fills in those of Argo CD's variables that follow from the Application alone.
fn with_variables(text: &str, application: &Object) -> String {
    let spec = &application.value["spec"];
    // The longer name comes first, since the other is its beginning.
    let variables = [
        (
            "ARGOCD_APP_NAMESPACE",
            spec["destination"]["namespace"].text(),
        ),
        ("ARGOCD_APP_NAME", application.name()),
        ("ARGOCD_APP_PROJECT_NAME", spec["project"].text()),
    ];
    variables
        .iter()
        .fold(text.to_owned(), |text, (name, value)| {
            text.replace(&format!("${{{name}}}"), value)
                .replace(&format!("${name}"), value)
        })
}
