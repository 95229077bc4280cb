//! The records in which Helm stores each revision of a release.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;
use serde_json::value::RawValue;

use super::SecretLookups;
use crate::manifest::{self, Fields, Inventory, MAX_INPUT_BYTES, Manifest, Object, Schemas};
use crate::pki::{decode_base64, encode_base64};
use crate::platform;

/// The kind of object in which Helm keeps its records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Secret,
    ConfigMap,
}

impl Storage {
    /// `None` for a driver that keeps releases outside the cluster.
    pub fn of_driver(driver: Option<&str>) -> Option<Self> {
        match driver.unwrap_or_default() {
            "" | "secret" | "secrets" => Some(Self::Secret),
            "configmap" | "configmaps" => Some(Self::ConfigMap),
            _ => None,
        }
    }

    /// The kind, as the API server names it.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Secret => "Secret",
            Self::ConfigMap => "ConfigMap",
        }
    }
}

/// One revision. Its JSON is kept as text, so that a rewrite changes nothing but the manifest.
pub struct Record {
    name: String,
    namespace: Option<String>,
    is_secret: bool,
    json: String,
    fields: HashMap<String, Range<usize>>,
}

impl Record {
    /// The label selector for a release's records.
    pub fn selector(release: &str) -> String {
        format!("owner=helm,name={release}")
    }

    /// The name of the object that holds one revision.
    pub fn name_of(release: &str, revision: u64) -> String {
        format!("sh.helm.release.v1.{release}.v{revision}")
    }

    /// The revision that a stored object holds, by its labels.
    pub fn revision_of(stored: &Object) -> u64 {
        stored.labels()["version"].text().parse().unwrap_or(0)
    }

    /// Its status, such as `deployed` or `failed`.
    pub fn status_of(stored: &Object) -> &str {
        stored.labels()["status"].text()
    }

    /// Unpacks the Secret or ConfigMap `stored`.
    pub fn decode(stored: &Object) -> Result<Self> {
        Self::read(stored).with_context(|| format!("cannot read the release record {stored}"))
    }

    /// Whether reading a record failed on a limit, which must stop the run, rather than on damage.
    pub fn is_past_a_limit(error: &anyhow::Error) -> bool {
        let is_too_large =
            error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::FileTooLarge);
        is_too_large || matches!(error.downcast_ref(), Some(manifest::Error::Limit { .. }))
    }

    fn read(stored: &Object) -> Result<Self> {
        let is_secret = stored.kind() == "Secret";
        let json = unpack(stored.value["data"]["release"].text(), is_secret)?;
        let raw: HashMap<String, &RawValue> = serde_json::from_str(&json)
            .ok()
            .context("it is not a JSON object")?;
        let mut fields = HashMap::new();
        for (name, raw) in raw {
            let start = raw.get().as_ptr().addr() - json.as_ptr().addr();
            fields.insert(name, start..start + raw.get().len());
        }
        Ok(Self {
            name: stored.to_string(),
            namespace: stored.namespace().map(str::to_owned),
            is_secret,
            json,
            fields,
        })
    }

    /// A top-level field, or null: Helm leaves out one that is empty, even the manifest.
    fn field(&self, name: &str) -> Value {
        let Some(range) = self.fields.get(name) else {
            return Value::Null;
        };
        manifest::read_json(self.json[range.clone()].as_bytes()).unwrap_or_default()
    }

    /// The objects that Helm applied, without the hooks.
    pub fn manifest(&self) -> Result<Manifest> {
        Ok(Manifest::parse(
            &self.name,
            self.field("manifest").text().into(),
            Schemas::Skip,
        )?)
    }

    /// The hooks of all events.
    pub fn hooks(&self) -> Result<Manifest> {
        let stream: String = self
            .field("hooks")
            .items()
            .iter()
            .map(|hook| format!("\n---\n{}", hook["manifest"].text()))
            .collect();
        Ok(Manifest::parse(
            &format!("{} (hooks)", self.name),
            stream.into(),
            Schemas::Skip,
        )?)
    }

    /// The manifest and the hooks.
    pub fn objects(&self) -> Result<Inventory> {
        let mut objects = self.manifest()?.objects;
        objects.extend(self.hooks()?.objects);
        let namespace = self.release_namespace().or(self.namespace.clone());
        Ok(Inventory::new(objects, namespace.as_deref()))
    }

    /// Where the release's objects are. Flux keeps the record itself elsewhere.
    pub fn release_namespace(&self) -> Option<String> {
        self.field("namespace").non_empty().map(str::to_owned)
    }

    /// Whether Helm 4 applied the revision server-side.
    pub fn is_server_side(&self) -> bool {
        self.field("apply_method") == "ssa"
    }

    /// Whether a rollback has made the revision, from an earlier one's manifest.
    pub fn is_rollback(&self) -> bool {
        self.field("info")["description"]
            .text()
            .starts_with("Rollback")
    }

    /// The values that the user gave.
    pub(super) fn values(&self) -> Value {
        self.field("config")
    }

    /// The Secrets that its templates may read with `lookup`.
    pub(super) fn secret_lookups(&self) -> SecretLookups {
        let chart = self.field("chart");
        let templates = decoded_files(&chart["templates"]);
        SecretLookups::in_templates(templates.iter().map(|(name, text)| (*name, text.as_str())))
    }

    /// The values, templates and files that the revision was rendered from, as one text to search.
    pub fn chart_text(&self) -> String {
        let chart = self.field("chart");
        let files = decoded_files(&chart["templates"])
            .into_iter()
            .chain(decoded_files(&chart["files"]));
        files
            .map(|(_, text)| text)
            .chain([
                chart["values"].to_string(),
                self.field("config").to_string(),
            ])
            .collect()
    }

    /// Whether the chart had subcharts, of which a record holds nothing.
    pub fn has_subcharts(&self) -> bool {
        let manifest = self.field("manifest");
        let mut lines = manifest.text().lines();
        lines.any(|line| line.starts_with("# Source: ") && line.contains("/charts/"))
            || !self.field("chart")["metadata"]["dependencies"]
                .items()
                .is_empty()
    }

    /// Whether `other` was rendered from the same chart and values.
    pub fn has_same_source(&self, other: &Self) -> bool {
        self.field("chart")["metadata"] == other.field("chart")["metadata"]
            && self.chart_text() == other.chart_text()
    }

    /// The path and content of each file of the chart. Its schema is left out: Helm would fetch
    /// what that refers to, and the stored values have passed it.
    pub fn chart_files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let (chart, mut files) = (self.field("chart"), Vec::new());
        for file in chart["templates"]
            .items()
            .iter()
            .chain(chart["files"].items())
        {
            let path = PathBuf::from(file["name"].text());
            let stays_inside = path
                .components()
                .all(|it| matches!(it, Component::Normal(_)));
            if stays_inside
                && !path.starts_with("charts")
                && path != Path::new("values.schema.json")
            {
                files.extend(decode_base64(file["data"].text().as_bytes()).map(|it| (path, it)));
            }
        }
        for (name, field) in [("Chart.yaml", "metadata"), ("values.yaml", "values")] {
            files.push((name.into(), chart[field].to_string().into()));
        }
        files
    }

    /// The stored `data.release` of this record with another manifest.
    pub fn with_manifest(&self, manifest: &[u8]) -> Result<String> {
        let manifest = serde_json::to_string(str::from_utf8(manifest)?)?;
        let mut json = self.json.clone();
        match self.fields.get("manifest") {
            Some(range) => json.replace_range(range.clone(), &manifest),
            None => ensure!(manifest == "\"\"", "{} has no manifest", self.name),
        }
        let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
        gzip.write_all(json.as_bytes())?;
        let data = encode_base64(&gzip.finish()?);
        Ok(if self.is_secret {
            encode_base64(data.as_bytes())
        } else {
            data
        })
    }
}

/// The name and content of each file that is text.
fn decoded_files(files: &Value) -> Vec<(&str, String)> {
    let mut decoded = Vec::new();
    for file in files.items() {
        if let Some(Ok(text)) = decode_base64(file["data"].text().as_bytes()).map(String::from_utf8)
        {
            decoded.push((file["name"].text(), text));
        }
    }
    decoded
}

fn unpack(data: &str, is_secret: bool) -> Result<String> {
    let mut bytes = data.as_bytes().to_vec();
    for _ in 0..=u8::from(is_secret) {
        bytes = decode_base64(&bytes).context("it is not base64")?;
    }
    if bytes.starts_with(&[0x1f, 0x8b]) {
        bytes = platform::read_stream_limited(GzDecoder::new(bytes.as_slice()), MAX_INPUT_BYTES)
            .context("cannot unpack it")?;
    }
    String::from_utf8(bytes).ok().context("it is not text")
}
