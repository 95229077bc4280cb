//! The files in a chart's `crds/` folders, which Helm applies at an install only.

use std::path::Path;

use anyhow::{Context, Result};

use super::dry_run::{flag_of, take_values};
use super::{DryRun, Helm, RenderedRelease, source_files};
use crate::manifest::{Fields, Manifest, Schemas, to_utf8};
use crate::pki::decode_base64;
use crate::platform::PrivateFolder;

/// The flags that say which chart it is, and how to get it.
#[rustfmt::skip]
const CHART_FLAGS: [&str; 10] = [
    "--version", "--repo", "--username", "--password", "--ca-file", "--cert-file", "--key-file",
    "--registry-config", "--repository-cache", "--repository-config",
];
const CHART_SWITCHES: [&str; 4] = [
    "--devel",
    "--insecure-skip-tls-verify",
    "--pass-credentials",
    "--plain-http",
];
#[rustfmt::skip]
const VALUE_FLAGS: [&str; 7] = [
    "-f", "--values", "--set", "--set-string", "--set-json", "--set-literal", "--set-file",
];
/// Only the list of files counts, and Helm's own default is older than many charts allow.
const KUBE_VERSION: &str = "--kube-version=1.34.0";

/// The CRDs of the chart of `dry_run` and of its enabled subcharts. `rendered` is the result of
/// that dry run, if it has succeeded.
pub fn crds_of(
    helm: &Helm,
    dry_run: &DryRun,
    rendered: Option<&RenderedRelease>,
) -> Result<Manifest> {
    let text = match rendered {
        _ if dry_run.arguments.iter().any(|it| it == "--skip-crds") => Vec::new(),
        Some(rendered) if !has_subcharts(rendered) => own_files(rendered),
        // A release holds nothing of its subcharts.
        _ => from_template(helm, dry_run, rendered)?,
    };
    Ok(Manifest::parse("crds/", text, Schemas::Skip)?)
}

fn has_subcharts(rendered: &RenderedRelease) -> bool {
    let mut lines = rendered.0["manifest"].text().lines();
    !rendered.0["chart"]["metadata"]["dependencies"]
        .items()
        .is_empty()
        || lines.any(|line| line.starts_with("# Source: ") && line.contains("/charts/"))
}

fn own_files(rendered: &RenderedRelease) -> Vec<u8> {
    let mut text = Vec::new();
    for file in rendered.0["chart"]["files"].items() {
        let path = Path::new(file["name"].text());
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.starts_with("crds") && ["yaml", "yml", "json"].iter().any(|it| extension == *it) {
            text.extend(b"\n---\n");
            text.extend(
                decode_base64(file["data"].text().as_bytes())
                    .and_then(to_utf8)
                    .unwrap_or_default(),
            );
        }
    }
    text
}

fn from_template(
    helm: &Helm,
    dry_run: &DryRun,
    rendered: Option<&RenderedRelease>,
) -> Result<Vec<u8>> {
    let (mut command, folder) = (helm.command(), PrivateFolder::new()?);
    command.args(["template", "--include-crds", KUBE_VERSION]);
    command
        .args(&dry_run.command.release)
        .args(&dry_run.command.chart);
    let mut flags = CHART_FLAGS.to_vec();
    match rendered {
        // These include what Helm reuses from the last revision.
        Some(rendered) => {
            _ = command
                .arg("-f")
                .arg(folder.write("values.json", rendered.values().to_string().as_bytes())?)
        }
        None => flags.extend(VALUE_FLAGS),
    }
    for flag in flags {
        for value in take_values(&mut dry_run.arguments.clone(), flag) {
            command.arg(flag).arg(value);
        }
    }
    command.args(
        dry_run
            .arguments
            .iter()
            .filter(|it| CHART_SWITCHES.contains(&flag_of(it))),
    );
    // Its error may quote the values.
    let output = helm
        .run(command, b"")
        .ok()
        .context("`helm template --include-crds` fails for this chart")?;
    let render = Manifest::parse("<template>", output.stdout, Schemas::Skip)?;
    let mut text = Vec::new();
    for (document, source) in render.documents().zip(source_files(&render)) {
        if source.is_some_and(|it| it.contains("/crds/") && !it.contains("/templates/")) {
            text.extend([b"\n---\n", document].concat());
        }
    }
    Ok(text)
}
