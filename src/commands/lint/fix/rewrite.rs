//! Applies edits to the bytes of their files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::SourceEdit;
use crate::chart::template::edit_template;
use crate::input::{Loaded, Recipe, read_manifest};
use crate::manifest::Schemas;

/// A file before and after its fixes.
pub struct Rewrite {
    /// The file's name in its chart, or else its path.
    pub(super) name: String,
    pub path: PathBuf,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// The rewrite of each file that `edits` touch. They must be sorted by file.
pub fn all(loaded: &Loaded, edits: &[&SourceEdit]) -> Result<Vec<Rewrite>> {
    let as_written = loaded
        .renderings
        .iter()
        .filter(|own| matches!(own.recipe, Recipe::AsWritten));
    let manifests = as_written.flat_map(|rendering| &rendering.manifests);
    let already_read: HashMap<_, _> = manifests.map(|own| (&*own.file, own)).collect();
    let mut rewrites = Vec::new();
    for edits in edits.chunk_by(|a, b| a.file() == b.file()) {
        let name = edits[0].file().to_owned();
        let (mut in_template, mut in_manifest) = (Vec::new(), Vec::new());
        for edit in edits {
            match edit {
                SourceEdit::Template(edit) => in_template.push(edit),
                SourceEdit::Manifest(origin, edit) => in_manifest.push((origin, edit)),
            }
        }
        let (path, before, after);
        if let Some(source) = &loaded.chart {
            let file = &source.chart.files[&name];
            (path, before) = (file.shown.clone(), file.content.clone());
            after = edit_template(&before, &in_template)
                .context("the template cannot take this edit")?;
        } else {
            let manifest = match already_read.get(name.as_str()) {
                Some(manifest) => *manifest,
                None => &read_manifest(Path::new(&name), Schemas::Parse)?,
            };
            path = PathBuf::from(&*manifest.file);
            before = manifest.rewrite([], &[])?.into_owned();
            after = manifest.rewrite(in_manifest, &[])?.into_owned();
        }
        rewrites.push(Rewrite {
            name,
            path,
            before,
            after,
        });
    }
    Ok(rewrites)
}
