//! The file that `--check` names.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::advice::{Advice, Section};
use super::needs::{Committed, Settings};
use crate::input::{Declaration, Tool};
use crate::manifest::{self, MAX_INPUT_BYTES, Manifest, Schemas};
use crate::platform;

/// The entries of one Application or HelmRelease in a file.
pub struct Commitment {
    /// `None` for a file that has only the `spec` that caulk printed.
    pub declaration: Option<Declaration>,
    pub entries: Committed,
}

/// Never returns an empty list.
pub fn read_commitments(file: &Path, tool: Tool) -> Result<Vec<Commitment>> {
    let name = file.display().to_string();
    let content = platform::read_limited(file, MAX_INPUT_BYTES)
        .with_context(|| format!("cannot read {name}"))?;
    let manifest = Manifest::parse(&name, content.clone(), Schemas::Parse)?;
    if let Some(unreadable) = manifest.unreadable.first() {
        bail!("{name}:{}: {}", unreadable.line, unreadable.problem);
    }
    let mut commitments = Vec::new();
    for object in &manifest.objects {
        if let Some(declaration) = Declaration::of(object)
            && declaration.tool == tool
        {
            commitments.push(Commitment {
                declaration: Some(declaration),
                entries: Committed::read(tool, &object.value["spec"]),
            });
        }
    }
    if manifest.objects.is_empty() {
        let document = manifest::read_first_document(content).context(name.clone())?;
        if document.is_null() || document["spec"].is_object() {
            commitments.push(Commitment {
                declaration: None,
                entries: Committed::read(tool, &document["spec"]),
            });
        }
    }
    match tool {
        _ if !commitments.is_empty() => Ok(commitments),
        Tool::Argocd => bail!("{name} has no Application"),
        Tool::Flux => bail!("{name} has no HelmRelease"),
    }
}

impl Commitment {
    /// What this Application or HelmRelease needs, of all that `advice` holds.
    pub fn needs_in(&self, advice: &Advice) -> Settings {
        let mut sections = Vec::from_iter(&advice.sections);
        if let Some(declaration) = &self.declaration {
            sections.retain(|section| is_for(section, declaration));
            if sections.is_empty() {
                sections.push(&advice.sections[0]);
            }
        }
        let mut needed = Settings::default();
        for section in sections {
            needed.absorb(section.settings.clone());
        }
        needed
    }
}

fn is_for(section: &Section, declaration: &Declaration) -> bool {
    let own = section.declaration.as_ref();
    own.is_some_and(|own| {
        own.name == declaration.name && own.own_namespace == declaration.own_namespace
    })
}
