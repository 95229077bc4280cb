//! Saves in the cluster what caulk is about to change, so that any later command can put it back.
//!
//! Each entry is a Secret, or a ConfigMap, beside Helm's records. The command that wrote it settles
//! it once Helm has ended. If that command was killed, the next one does.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::recreate::{self, Orphans};
use crate::cluster::{Cluster, Seen};
use crate::helm::{DEPLOYED_BY, Record, Storage};
use crate::history::edits::digest;
use crate::judge::Session;
use crate::manifest::{FieldPath, Fields, Object, read_json};
use crate::pki::{decode_base64, encode_base64, sha256_hex};
use crate::repair::prepare::Preparation;

const LABEL: &str = "caulk/journal";
const ANNOTATION: &str = "caulk/undo";

/// The journal of one release.
#[derive(Clone, Copy)]
pub struct Journal<'a> {
    pub cluster: &'a Cluster,
    pub storage: Storage,
    pub namespace: &'a str,
    pub release: &'a str,
}

/// How to undo one write.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Undo {
    /// The entry holds the original record. The manifest goes back into each of `revisions` that
    /// holds the edited one.
    Manifest { revisions: Vec<u64>, edited: String },
    /// The old value goes back, unless `revision` or a later one has been deployed.
    Field {
        kind: String,
        namespace: Option<String>,
        name: String,
        path: String,
        old: Value,
        managers: Value,
        edited: String,
        revision: u64,
    },
    /// The entry holds an object that was deleted for `revision` to create again.
    Object { orphans: Value, revision: u64 },
}

impl<'a> Journal<'a> {
    /// `None` when Helm keeps its records outside the cluster.
    pub fn of(cluster: &'a Cluster, namespace: &'a str, release: &'a str) -> Option<Self> {
        Some(Self {
            cluster,
            storage: cluster.storage()?,
            namespace,
            release,
        })
    }

    /// The release's records, oldest first.
    pub fn records(&self) -> Result<Vec<Object>> {
        let mut records = self.list("name", &Record::selector(self.release))?;
        records.sort_by_key(Record::revision_of);
        Ok(records)
    }

    /// Marks the deployed revision as made through caulk. Helm copies no annotation to the next one.
    pub fn sign_latest(self) -> Result<()> {
        let selector = format!("{},status=deployed", Record::selector(self.release));
        let records = self.list("name", &selector)?;
        let latest = records
            .iter()
            .max_by_key(|it| Record::revision_of(it))
            .context("there is no record")?;
        let mut annotations = latest.value["metadata"]["annotations"].clone();
        annotations[DEPLOYED_BY] = env!("CARGO_PKG_VERSION").into();
        self.cluster
            .update_without_owning(latest, &[("/metadata/annotations".into(), annotations)])
    }

    /// Saves the record `stored`, and then gives it another `manifest` until the journal is settled.
    /// Helm may copy that into the revision `copy`, which then gets the original too.
    pub fn rewrite(&self, stored: &Object, manifest: &[u8], copy: Option<u64>) -> Result<()> {
        let undo = Undo::Manifest {
            revisions: [Record::revision_of(stored)]
                .into_iter()
                .chain(copy)
                .collect(),
            edited: sha256_hex(manifest),
        };
        self.save(&undo, &stored.value["data"])?;
        self.store(stored, manifest)
    }

    /// Saves what `write` is about to replace.
    pub fn save_field(&self, write: &Preparation) -> Result<()> {
        let latest = self.records()?.last().map_or(0, Record::revision_of);
        for (path, value) in &write.fields {
            let undo = Undo::Field {
                kind: write.live.kind().to_owned(),
                namespace: write.live.namespace().map(str::to_owned),
                name: write.live.name().to_owned(),
                path: path.to_string(),
                old: path.read(&write.live.value).clone(),
                managers: write.live.value["metadata"]["managedFields"].clone(),
                edited: outline(value),
                revision: latest + 1,
            };
            self.save(&undo, &json!({}))?;
        }
        Ok(())
    }

    /// Saves the `live` object, which is about to be deleted and to leave `orphans`.
    pub fn save_object(&self, live: &Object, orphans: &Orphans) -> Result<()> {
        let revision = self.records()?.last().map_or(0, Record::revision_of) + 1;
        let undo = Undo::Object {
            orphans: serde_json::to_value(orphans)?,
            revision,
        };
        self.save(
            &undo,
            &json!({"object": encode_base64(live.value.to_string().as_bytes())}),
        )
    }

    /// Whether there is something to undo, and no Helm is at work that may still depend on it.
    pub fn is_left_over(&self) -> Result<bool> {
        let is_pending = |latest: &Object| Record::status_of(latest).starts_with("pending");
        Ok(!self.entries()?.is_empty() && !self.records()?.last().is_some_and(is_pending))
    }

    fn entries(&self) -> Result<Vec<Object>> {
        self.list(LABEL, &format!("{LABEL}={}", self.release))
    }

    /// Undoes each entry that is still in force, and deletes it. Returns false if one stays, since
    /// old pods must go on serving.
    pub fn settle(&self) -> Result<bool> {
        let mut is_settled = true;
        for entry in self.entries()? {
            let undo = serde_json::from_str(entry.annotation(ANNOTATION).unwrap_or_default());
            if self.undo(
                &entry,
                undo.with_context(|| format!("cannot read {entry}"))?,
            )? {
                self.cluster.delete(&entry)?;
            } else {
                is_settled = false;
            }
        }
        Ok(is_settled)
    }

    fn undo(&self, entry: &Object, undo: Undo) -> Result<bool> {
        let records = self.records()?;
        let has_succeeded = |revision| {
            records.iter().any(|it| {
                Record::status_of(it) == "deployed" && Record::revision_of(it) >= revision
            })
        };
        match undo {
            Undo::Object { orphans, revision } => {
                let saved = decode_base64(entry.value["data"]["object"].text().as_bytes());
                let old = Object::live(read_json(&saved.unwrap_or_default())?);
                let is_installed = records
                    .last()
                    .is_some_and(|it| Record::status_of(it) != "uninstalled");
                let orphans = serde_json::from_value(orphans)?;
                return recreate::finish(
                    self.cluster,
                    &old,
                    &orphans,
                    is_installed && !has_succeeded(revision),
                );
            }
            Undo::Manifest { revisions, edited } => {
                for stored in records
                    .iter()
                    .filter(|it| revisions.contains(&Record::revision_of(it)))
                {
                    if sha256_hex(Record::decode(stored)?.manifest()?.text()) == edited {
                        self.store(stored, Record::decode(entry)?.manifest()?.text())?;
                    }
                }
            }
            Undo::Field {
                kind,
                namespace,
                name,
                path,
                old,
                managers,
                edited,
                revision,
            } => {
                let path: FieldPath = path.parse()?;
                let live = || {
                    let mut session = Session::new(Some(self.cluster));
                    session.read(|it| it.get(&kind, namespace.as_deref(), &name).found().cloned())
                };
                if let Some(now) = live()?.filter(|it| {
                    !has_succeeded(revision) && outline(path.read(&it.value)) == edited
                }) {
                    let old = with_present_webhooks(old, path.read(&now.value));
                    self.cluster.update(&now, &[(path.pointer(), old)])?;
                    // A write takes over each field that it changes, so the owners come second.
                    let now = live()?.context("it has been deleted")?;
                    self.cluster
                        .update(&now, &[("/metadata/managedFields".into(), managers)])?;
                }
            }
        }
        Ok(true)
    }

    fn save(&self, undo: &Undo, data: &Value) -> Result<()> {
        let undo = serde_json::to_string(undo)?;
        let entry = Object::live(json!({
            "apiVersion": "v1",
            "kind": self.storage.kind(),
            "metadata": {
                "name": format!("caulk.journal.{}.{}", self.release, &sha256_hex(format!("{undo}{data}").as_bytes())[..8]),
                "namespace": self.namespace,
                "labels": {LABEL: self.release},
                "annotations": {ANNOTATION: undo},
            },
            "data": data,
        }));
        self.cluster
            .create(&entry)
            .context("cannot save what caulk would change")
    }

    /// Gives the record `stored` another `manifest`, for good.
    pub fn store(&self, stored: &Object, manifest: &[u8]) -> Result<()> {
        let data = Record::decode(stored)?.with_manifest(manifest)?;
        self.cluster
            .update_without_owning(stored, &[("/data/release".into(), data.into())])
    }

    /// What `selector` finds, if its `label` is the release's name. A comma in that name would make
    /// the selector mean something else.
    fn list(&self, label: &str, selector: &str) -> Result<Vec<Object>> {
        let namespace = self.namespace;
        let is_ours = |object: &&Object| object.labels()[label] == self.release;
        Session::new(Some(self.cluster)).read(|snapshot| {
            match snapshot.list(self.storage.kind(), Some(namespace), selector) {
                Seen::Found(all) => Ok(all.objects().filter(is_ours).cloned().collect()),
                Seen::Hidden => bail!("reading Helm's release records in {namespace} is forbidden"),
                Seen::Absent | Seen::Pending => Ok(Vec::new()),
            }
        })?
    }
}

/// A digest by which caulk knows its own write. Of a list it covers the items' names, since a
/// writer may have been at work in them, and since the server drops an empty list.
fn outline(value: &Value) -> String {
    let names = value
        .items()
        .iter()
        .map(|item| item["name"].clone())
        .collect();
    digest(Some(if value.is_object() { value } else { &names }))
}

/// `old`, with each webhook in it as it is in the `present` list.
fn with_present_webhooks(mut old: Value, present: &Value) -> Value {
    let items = old.as_array_mut().into_iter().flatten();
    for item in items.filter(|it| it["clientConfig"].is_object()) {
        if let Some(newer) = present.items().iter().find(|it| it["name"] == item["name"]) {
            *item = newer.clone();
        }
    }
    old
}
