//! Helm's first write is the new revision's record. It fails when that is over 1 MiB, or when a
//! webhook that is down guards Secrets.

use anyhow::Result;
use serde_json::json;

use crate::cluster::{Cluster, Ruling, Verb, Write, refusals};
use crate::helm::{Record, RenderedRelease, Storage};
use crate::pki::encode_base64;
use crate::rules::{Finding, refused_upgrade};

/// Why the server refuses the record, if it does. It is tried under its name, with filler in it.
pub fn refusal(
    cluster: &Cluster,
    storage: Storage,
    release: &RenderedRelease,
) -> Result<Option<Finding>> {
    let name = Record::name_of(release.name(), release.revision());
    let filler = "A".repeat(release.stored_size_if_large()?.unwrap_or(4));
    let mut body = json!({
        "apiVersion": "v1",
        "kind": storage.kind(),
        "metadata": {"name": name, "labels": {"owner": "helm", "name": release.name()}},
        "data": {"release": filler},
    });
    if storage == Storage::Secret {
        body["type"] = "helm.sh/release.v1".into();
        body["data"]["release"] = encode_base64(filler.as_bytes()).into();
    }
    let write = Write {
        api_version: "v1".into(),
        kind: storage.kind().into(),
        namespace: release.namespace().into(),
        name,
        verb: Verb::Create,
        body,
    };
    let Some(Ruling::Refused(status)) = cluster.dry_run(&[&write])?.pop() else {
        return Ok(None);
    };
    // An install may create its namespace, or replace the record of an uninstalled release.
    if matches!(
        status["reason"].as_str(),
        Some("NotFound" | "AlreadyExists")
    ) {
        return Ok(None);
    }
    let words = refusals(&status, &[]).swap_remove(0).words;
    let help = if words.contains("Too long") || status["code"] == 413 {
        "Leave files out of the chart with .helmignore, or split it."
    } else {
        ""
    };
    let message = format!("Helm cannot store the release's record: {words}");
    Ok(Some(refused_upgrade::because(message).help(help)))
}
