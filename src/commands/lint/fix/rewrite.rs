//! Applies edits to the bytes of their files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::SourceEdit;
use crate::chart::template::edit_template;
use crate::input::{Loaded, Recipe, read_manifest};
use crate::manifest::{Manifest, Schemas};

pub struct Rewrite {
    /// The file's name in its chart, or else its path.
    pub(super) name: String,
    pub path: PathBuf,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// `edits` are sorted by file.
pub fn all(loaded: &Loaded, edits: &[&SourceEdit]) -> Result<Vec<Rewrite>> {
    let as_written = loaded
        .renderings
        .iter()
        .filter(|own| matches!(own.recipe, Recipe::AsWritten));
    let manifests = as_written.flat_map(|rendering| &rendering.manifests);
    let already_read: HashMap<_, _> = manifests.map(|own| (&*own.file, own)).collect();
    let mut rewrites = Vec::new();
    for edits in edits.chunk_by(|a, b| a.file() == b.file()) {
        let name = edits[0].file();
        rewrites.push(match (&loaded.chart, already_read.get(name)) {
            (Some(source), _) => {
                let file = &source.chart.files[name];
                Rewrite {
                    name: name.to_owned(),
                    path: file.shown.clone(),
                    before: file.content.clone(),
                    after: edited_template(&file.content, edits)?,
                }
            }
            (None, Some(manifest)) => of_manifest(manifest, edits)?,
            (None, None) => of_manifest(&read_manifest(Path::new(name), Schemas::Parse)?, edits)?,
        });
    }
    Ok(rewrites)
}

fn edited_template(content: &[u8], edits: &[&SourceEdit]) -> Result<Vec<u8>> {
    let mut own = Vec::new();
    for edit in edits {
        if let SourceEdit::Template(edit) = edit {
            own.push(edit);
        }
    }
    edit_template(content, &own).context("the template cannot take this edit")
}

fn of_manifest(manifest: &Manifest, edits: &[&SourceEdit]) -> Result<Rewrite> {
    let mut own = Vec::new();
    for edit in edits {
        if let SourceEdit::Manifest(origin, edit) = edit {
            own.push((origin, edit));
        }
    }
    Ok(Rewrite {
        name: manifest.file.to_string(),
        path: manifest.file.as_ref().into(),
        before: manifest.rewrite([], &[])?.into_owned(),
        after: manifest.rewrite(own, &[])?.into_owned(),
    })
}
