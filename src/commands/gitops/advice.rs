//! The pipeline for tools that cannot run a post-renderer: which fields must they leave alone?

use anyhow::Result;

use super::needs::{Level, Settings};
use super::rendered::{self, RenderedSource};
use crate::cluster::Cluster;
use crate::input::{Declaration, InputLoader, Tool};
use crate::judge::Report;
use crate::manifest::shell_word;

/// The settings that the inputs need, divided by Application or HelmRelease.
pub struct Advice {
    /// First what no Application or HelmRelease among the inputs deploys, then each of those.
    pub sections: Vec<Section>,
    /// Whether the first section has a chart.
    pub has_undeclared_chart: bool,
    pub report: Report,
}

/// The settings for one Application or HelmRelease.
#[derive(Default)]
pub struct Section {
    pub declaration: Option<Declaration>,
    pub settings: Settings,
}

/// Works out the settings that `tool` needs for each input.
pub fn advise(loader: &InputLoader, cluster: Option<&Cluster>, tool: Tool) -> Result<Advice> {
    let (parts, problems) = loader.visit(|loaded| RenderedSource::all_of(loaded, cluster, tool))?;
    let parts: Vec<_> = parts.into_iter().flatten().collect();

    let (mut sections, mut is_declared) = (vec![Section::default()], vec![false; parts.len()]);
    for declaration in parts.iter().flat_map(|part| &part.declarations) {
        let own = rendered::deployed_by(declaration, &parts);
        let mut section = declared_section(declaration, own.len(), tool);
        for position in own {
            is_declared[position] = true;
            section.settings.absorb(&parts[position].settings);
        }
        sections.push(section);
    }
    let mut has_undeclared_chart = false;
    for (part, is_declared) in parts.into_iter().zip(is_declared) {
        if !is_declared {
            has_undeclared_chart |= part.options.is_some();
            sections[0].settings.absorb(&part.settings);
        }
    }
    Ok(Advice {
        sections,
        has_undeclared_chart,
        report: problems.into(),
    })
}

impl Advice {
    /// The sections to print: without the first, if it only covers the files that declare the rest.
    pub fn shown_sections(&self) -> &[Section] {
        let rest = &self.sections[0].settings;
        if self.sections.len() == 1
            || self.has_undeclared_chart
            || rest.has_entries()
            || rest.remarks.iter().any(|(level, _)| *level != Level::Note)
        {
            &self.sections
        } else {
            &self.sections[1..]
        }
    }

    /// What one Application or HelmRelease needs, or for `None`, what all the inputs need.
    pub fn settings_for(&self, declaration: Option<&Declaration>) -> Settings {
        let mut sections = Vec::from_iter(&self.sections);
        if let Some(wanted) = declaration {
            let is_wanted = |own: &Declaration| {
                own.name == wanted.name && own.own_namespace == wanted.own_namespace
            };
            sections.retain(|section| section.declaration.as_ref().is_some_and(is_wanted));
            if sections.is_empty() {
                sections.push(&self.sections[0]);
            }
        }
        let mut needed = Settings::default();
        for section in sections {
            needed.absorb(&section.settings);
        }
        needed
    }
}

fn declared_section(declaration: &Declaration, charts_seen: usize, tool: Tool) -> Section {
    let mut settings = Settings::default();
    if charts_seen < declaration.sources {
        let mut flags = format!("--release {}", shell_word(&declaration.release));
        if let Some(namespace) = &declaration.namespace {
            flags += &format!(" -n {}", shell_word(namespace));
        }
        let text = format!(
            "What {declaration} deploys is not a chart in this tree, so caulk cannot tell what it \
             needs. Fetch the chart, and give it to caulk with its values and {flags}"
        );
        settings.remark(Level::Unseen, text);
    }
    if declaration.tool != tool {
        let text = format!("These settings are not for the tool that runs {declaration}.");
        settings.remark(Level::Warning, text);
    }
    Section {
        declaration: Some(declaration.clone()),
        settings,
    }
}
