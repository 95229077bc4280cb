//! Runs the user's own kustomize, or the one in kubectl.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::Build;
use crate::config::{absolute, relative_to};
use crate::input::{Replacements, tree};
use crate::manifest::{self, Fields, MAX_INPUT_BYTES, Manifest, Origin, Schemas};
use crate::platform::{self, OFFLINE_LIMIT, PrivateFolder};

const ORIGIN_ANNOTATION: &str = "config.kubernetes.io/origin";

/// The file that each built object was read from.
pub type Sources = HashMap<Origin, PathBuf>;

/// The commands to try, in order.
const COMMANDS: [[&str; 2]; 2] = [["kustomize", "build"], ["kubectl", "kustomize"]];

impl Build {
    /// Builds the kustomization. An error continues a sentence about it.
    pub(super) fn run(&self) -> Result<(Manifest, Sources)> {
        if let Some(obstacle) = &self.obstacle {
            bail!("{obstacle}");
        }
        self.run_in(&self.folder)
    }

    /// Builds a private copy in which the files in `replaced` have that content.
    pub fn run_with(&self, replaced: &Replacements) -> Result<Manifest> {
        let replaced: HashMap<_, _> = replaced
            .iter()
            .map(|(file, content)| (absolute(Path::new(file)), content))
            .collect();
        let copy = PrivateFolder::new()?;
        for file in &self.files {
            let content = match replaced.get(file) {
                Some(content) => content.to_vec(),
                None => platform::read_limited(file, MAX_INPUT_BYTES)?,
            };
            copy.write(rootless(file), &content)?;
        }
        Ok(self.run_in(&copy.path().join(rootless(&self.folder)))?.0)
    }

    /// Builds `folder` as the base of a private kustomization, which asks for origins.
    fn run_in(&self, folder: &Path) -> Result<(Manifest, Sources)> {
        let wrapper = PrivateFolder::new()?;
        let home = absolute(wrapper.path());
        let field = if self.is_component {
            "components"
        } else {
            "resources"
        };
        let content = json!({
            field: [relative_to(folder, &home)],
            "buildMetadata": ["originAnnotations"],
        });
        wrapper.write("kustomization.yaml", content.to_string().as_bytes())?;
        let output = run_kustomize(&home, stays_in_repository(self))?;
        let name = self.shown.display().to_string();
        let mut manifest = Manifest::parse(&name, output, Schemas::Skip).context("is too large")?;
        let sources = take_origins(&mut manifest, &home);
        Ok((manifest, sources))
    }
}

/// `manifest` after one `kustomize` post-renderer of a HelmRelease.
pub fn post_rendered(manifest: &[u8], renderer: &serde_json::Value) -> Result<Vec<u8>> {
    // Flux takes no other key, and `path` could name any file.
    let patches = renderer["patches"].items().iter();
    let patches = patches.map(|it| json!({"patch": it["patch"], "target": it["target"]}));
    let content = json!({"resources": ["all.yaml"], "patches": Vec::from_iter(patches), "images": renderer["images"]});
    let folder = PrivateFolder::new()?;
    folder.write("all.yaml", manifest)?;
    folder.write("kustomization.yaml", content.to_string().as_bytes())?;
    run_kustomize(folder.path(), false)
}

fn run_kustomize(folder: &Path, may_read_other_folders: bool) -> Result<Vec<u8>> {
    for [program, verb] in COMMANDS {
        let mut command = Command::new(program);
        command.arg(verb).arg(folder);
        if may_read_other_folders {
            command.arg("--load-restrictor=LoadRestrictionsNone");
        }
        // A second guard against remote bases. Errors quote whole objects, so they are not shown.
        command.env("GIT_ALLOW_PROTOCOL", "none");
        match platform::output_of(command.stdin(Stdio::null()), b"", Some(OFFLINE_LIMIT)) {
            Ok(output) if output.status.success() => return Ok(output.stdout),
            Ok(_) => bail!("does not build; `{program} {verb}` says why"),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                bail!("was not built, because {program} {error}")
            }
            Err(error) => bail!("was not built, because {program} cannot be run: {error}"),
        }
    }
    bail!("was not built, because neither kustomize nor kubectl is installed")
}

/// Whether the build reads only files of its repository. Flux allows that, and many rely on it.
fn stays_in_repository(build: &Build) -> bool {
    tree::repository_of(&build.folder)
        .is_some_and(|root| build.files.iter().all(|file| file.starts_with(&root)))
}

fn rootless(path: &Path) -> PathBuf {
    let parts = path.components();
    parts
        .filter(|part| matches!(part, Component::Normal(_)))
        .collect()
}

/// Removes the annotation that caulk asked for, whose paths start at `home`.
fn take_origins(manifest: &mut Manifest, home: &Path) -> Sources {
    let mut sources = Sources::new();
    for object in &mut manifest.objects {
        let annotation = object.annotation(ORIGIN_ANNOTATION).unwrap_or_default();
        let (Some(source), Some(origin)) =
            (manifest::read_value(annotation.as_bytes()), &object.origin)
        else {
            continue;
        };
        if let Some(path) = source["path"]
            .non_empty()
            .or(source["configuredIn"].non_empty())
        {
            sources.insert(origin.clone(), absolute(&home.join(path)));
        }
        let mut value = object.value.clone();
        if let Some(annotations) = value["metadata"]["annotations"].as_object_mut() {
            annotations.shift_remove(ORIGIN_ANNOTATION);
        }
        *object = Arc::new(object.with_value(value));
    }
    sources
}
