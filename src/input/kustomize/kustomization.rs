//! One kustomization file: what it names, and whether it can be built without the network.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::chart::values::read_document;
use crate::input::read_text;
use crate::manifest::{self, FieldPath, Fields};
use crate::platform::Checkout;

/// The names that kustomize looks for.
pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Whether `path` is a file with one of the names that kustomize looks for.
pub fn is_kustomization_file(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| FILE_NAMES.iter().any(|own| name == *own))
        && path.is_file()
}

/// The kustomization file in `folder`.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    let mut files = FILE_NAMES.iter().map(|name| folder.join(name));
    files.find(|file| file.is_file())
}

/// What one kustomization file names. Every path is canonical.
#[derive(Default)]
pub struct Kustomization {
    checkout: Option<Checkout>,
    folder: PathBuf,
    file: PathBuf,
    /// A component is never built alone.
    pub is_component: bool,
    /// It does more than list resources.
    pub transforms: bool,
    /// The folders of the kustomizations that it includes.
    pub children: Vec<PathBuf>,
    /// The folders of the kustomizations that hold its generators and transformers.
    pub plugin_children: Vec<PathBuf>,
    pub resources: Vec<PathBuf>,
    pub patches: Vec<Patch>,
    /// All that it reads, itself included.
    pub files: Vec<PathBuf>,
    /// What a comment names, as scaffolds do with the parts that are switched off.
    pub commented_out: Vec<PathBuf>,
    /// Why caulk will not build it. Continues a sentence about the kustomization.
    pub obstacle: Option<&'static str>,
}

/// A patch that a kustomization applies.
#[derive(Clone)]
pub struct Patch {
    pub file: PathBuf,
    /// The field of `file` that holds the patch, and its text, unless the patch is the file.
    pub inline: Option<(FieldPath, String)>,
    pub target: Value,
}

impl Kustomization {
    /// Reads the kustomization in `folder`, if there is one in `checkout`.
    pub fn read(folder: &Path, checkout: &Checkout) -> Option<Self> {
        let file = file_in(folder).filter(|file| checkout.holds(file))?;
        let mut own = Self {
            checkout: Some(checkout.clone()),
            folder: folder.to_owned(),
            files: vec![file.clone()],
            file,
            ..Self::default()
        };
        let text = read_text(&own.file);
        match read_document(text.as_bytes()) {
            Some(content) if content.is_object() => {
                own.is_component = content["kind"] == "Component";
                for (field, value) in content.entries() {
                    own.transforms |=
                        !["apiVersion", "kind", "resources", "bases"].contains(&field);
                    own.read_field(field, value);
                }
            }
            _ => own.obstruct("cannot be read"),
        }
        for line in text.lines().map(str::trim) {
            if line.starts_with('#')
                && let Some(item) = line.trim_start_matches(['#', ' ']).strip_prefix("- ")
            {
                let name = item.trim().trim_start_matches("path: ");
                own.commented_out.extend(folder.join(name).canonicalize());
            }
        }
        Some(own)
    }

    /// Records what one field names. kustomize reads the names of fields in any case.
    fn read_field(&mut self, field: &str, value: &Value) {
        match field.to_uppercase().as_str() {
            "RESOURCES" | "BASES" | "COMPONENTS" => {
                for name in value.strings() {
                    match self.resolve(name) {
                        Some(path) if path.is_dir() => self.children.push(path),
                        found => self.resources.extend(found),
                    }
                }
            }
            "GENERATORS" | "TRANSFORMERS" | "VALIDATORS" => {
                for entry in value.strings() {
                    self.read_plugin(entry);
                }
            }
            "PATCHES" | "PATCHESSTRATEGICMERGE" | "PATCHESJSON6902" => {
                for (index, entry) in value.items().iter().enumerate() {
                    self.read_patch(FieldPath::default().key(field).index(index), entry);
                }
                self.add_files_named_in(value);
            }
            "CRDS" | "CONFIGURATIONS" => {
                for name in value.strings() {
                    self.resolve(name);
                }
            }
            "CONFIGMAPGENERATOR" | "SECRETGENERATOR" | "REPLACEMENTS" | "OPENAPI" => {
                self.add_files_named_in(value);
            }
            "HELMCHARTS" | "HELMCHARTINFLATIONGENERATOR" if !value.items().is_empty() => {
                self.obstruct("inflates a Helm chart, which may be remote");
            }
            _ => {}
        }
    }

    fn read_patch(&mut self, field: FieldPath, entry: &Value) {
        let (file, inline) = match (entry.as_str(), entry["patch"].as_str()) {
            (Some(text), _) if is_inline(text) => (None, Some((field, text.to_owned()))),
            (_, Some(text)) => (None, Some((field.key("patch"), text.to_owned()))),
            (name, _) => match self.resolve(name.unwrap_or(entry["path"].text())) {
                None => return,
                file => (file, None),
            },
        };
        self.patches.push(Patch {
            file: file.unwrap_or_else(|| self.file.clone()),
            inline,
            target: entry["target"].clone(),
        });
    }

    fn read_plugin(&mut self, entry: &str) {
        if is_inline(entry) {
            return self.read_plugin_configuration(entry);
        }
        match self.resolve(entry) {
            Some(folder) if folder.is_dir() => self.plugin_children.push(folder),
            Some(file) => self.read_plugin_configuration(&read_text(&file)),
            None => {}
        }
    }

    fn read_plugin_configuration(&mut self, text: &str) {
        if may_name_remote_file(text) {
            self.obstruct(REMOTE);
        }
        for document in text.split("\n---") {
            self.add_files_named_in(&manifest::read_value(document.as_bytes()).unwrap_or_default());
        }
    }

    /// Records the files that `value` names. Its keys may also hold field paths, so a miss is fine.
    fn add_files_named_in(&mut self, value: &Value) {
        for item in value.items() {
            self.add_files_named_in(item);
        }
        for (key, child) in value.entries() {
            let key = key.to_uppercase();
            if ["PATH", "PATHS", "FILES", "ENV", "ENVS", "TARGETFILEPATH"].contains(&key.as_str()) {
                for entry in child.strings().chain(child.as_str()) {
                    let name = entry.split_once('=').map_or(entry, |(_, name)| name);
                    if is_remote(entry) || is_remote(name) || self.folder.join(name).is_file() {
                        self.resolve(if is_remote(entry) { entry } else { name });
                    }
                }
            }
            self.add_files_named_in(child);
        }
    }

    /// The local path `name`. Any other is an obstacle, since kustomize would try to fetch it.
    fn resolve(&mut self, name: &str) -> Option<PathBuf> {
        if is_remote(name) {
            self.obstruct(REMOTE);
            return None;
        }
        let Ok(path) = self.folder.join(name).canonicalize() else {
            self.obstruct("names a path that does not exist");
            return None;
        };
        if self.checkout.as_ref().is_some_and(|it| !it.holds(&path)) {
            self.obstruct("names a path outside the checkout");
            return None;
        }
        if path.is_file() {
            self.files.push(path.clone());
        } else if !path.is_dir() {
            self.obstruct("names a path that is neither a file nor a folder");
            return None;
        }
        Some(path)
    }

    fn obstruct(&mut self, reason: &'static str) {
        self.obstacle.get_or_insert(reason);
    }
}

pub const REMOTE: &str = "has a remote base or file, which caulk does not fetch";

fn is_remote(name: &str) -> bool {
    let first = name.split('/').next().unwrap_or_default();
    name.contains("://") || first.contains([':', '@']) || first.eq_ignore_ascii_case("github.com")
}

/// Whether the configuration of a generator or transformer may make kustomize fetch something.
/// An escape could spell an address, so it counts as one.
pub fn may_name_remote_file(text: &str) -> bool {
    let mut lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    lines.any(|line| {
        ["://", "\\x", "\\u", "\\U", "\\/", "!!binary"]
            .iter()
            .any(|sign| line.contains(sign))
            || line.trim_end().ends_with('\\')
    })
}

fn is_inline(entry: &str) -> bool {
    entry.contains('\n') || entry.starts_with('{')
}
