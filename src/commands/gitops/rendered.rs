//! The settings for one rendering, and which Application or HelmRelease they are for.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::needs::{self, Chart, Level, Settings};
use crate::chart::values::add_layer;
use crate::chart::{self, RenderOptions};
use crate::cluster::Cluster;
use crate::input::{Declaration, Loaded, Recipe, Rendering, Replacements, Tool};
use crate::judge::Session;
use crate::manifest::{Manifest, Schemas};

/// The settings for one rendering, and what tells which Application or HelmRelease deploys it.
pub struct RenderedSource {
    pub settings: Settings,
    /// The Applications and HelmReleases among its objects.
    pub declarations: Vec<Declaration>,
    /// How the chart was rendered, if it is one.
    pub options: Option<RenderOptions>,
    declared_in: Option<String>,
}

impl RenderedSource {
    /// Examines a chart as each Application or HelmRelease installs it, or else with its first
    /// values, since a patch that suits one set of values fails on another.
    pub fn all_of(loaded: &Loaded, cluster: Option<&Cluster>, tool: Tool) -> Result<Vec<Self>> {
        let mut renderings = Vec::from_iter(&loaded.renderings);
        renderings.retain(|rendering| declaring_file(rendering).is_some());
        if renderings.is_empty() {
            renderings.extend(loaded.deployments());
        }
        renderings
            .into_iter()
            .map(|rendering| examine(loaded, rendering, cluster, tool))
            .collect()
    }

    /// Higher for a render that is more like what `declaration` asks for. `None` for other names.
    fn likeness(&self, declaration: &Declaration) -> Option<[bool; 4]> {
        let options = self.options.as_ref()?;
        if !declaration.names(&options.release, &options.namespace) {
            return None;
        }
        let declared_files = declaration.values_files.iter().map(Path::new);
        let used_files = options.values.iter().map(|file| file.file_name());
        let is_same_file = match (&self.declared_in, &declaration.file) {
            (Some(ours), Some(theirs)) => same_file::is_same_file(ours, &**theirs).unwrap_or(false),
            _ => false,
        };
        Some([
            declared_files.map(Path::file_name).eq(used_files),
            includes(&options.inline_values, &declaration.values),
            is_same_file,
            options.inline_values == declaration.values,
        ])
    }
}

/// The positions of the charts that `declaration` deploys. Names alone do not tell, since each
/// cluster of a repository often has a release of the same name.
pub fn deployed_by(declaration: &Declaration, parts: &[RenderedSource]) -> Vec<usize> {
    let mut ranked = Vec::new();
    for (position, part) in parts.iter().enumerate() {
        ranked.extend(part.likeness(declaration).map(|own| (own, position)));
    }
    ranked.sort_by_key(|&(likeness, _)| std::cmp::Reverse(likeness));
    let best = ranked.into_iter().take(declaration.sources);
    best.map(|(_, position)| position).collect()
}

fn includes(values: &Value, part: &Value) -> bool {
    let mut merged = values.clone();
    add_layer(&mut merged, part);
    merged == *values
}

fn declaring_file(rendering: &Rendering) -> Option<&String> {
    match &rendering.recipe {
        Recipe::Helm(_, shown) => shown.installed_by.as_ref(),
        _ => None,
    }
}

fn examine(
    loaded: &Loaded,
    rendering: &Rendering,
    cluster: Option<&Cluster>,
    tool: Tool,
) -> Result<RenderedSource> {
    let (mut chart, mut options) = (None, None);
    if let (Recipe::Helm(used, _), Some(source)) = (&rendering.recipe, &loaded.chart) {
        if reads_the_clock(&source.chart) {
            // A timestamp shows only once the second has changed.
            std::thread::sleep(Duration::from_secs(1));
        }
        chart = Some(Chart {
            again: loaded.remake(rendering, &Replacements::new())?.objects,
            plain_crds: plain_crds(&source.chart),
        });
        options = Some(RenderOptions::clone(used));
    }
    let (inputs, mut session) = (&rendering.inputs, Session::new(cluster));
    let mut settings =
        session.inspect(inputs, |graph| needs::settings(graph, tool, chart.as_ref()))?;
    for what in session.blind_spots() {
        let text = format!("{what}, so a writer may have been missed.");
        settings.remark(Level::Warning, text);
    }
    remark_on_gaps(&mut settings, loaded.input.path(), rendering);
    let declarations = inputs.objects.objects().filter_map(Declaration::of);
    Ok(RenderedSource {
        settings,
        declarations: declarations.collect(),
        options,
        declared_in: declaring_file(rendering).cloned(),
    })
}

fn reads_the_clock(chart: &chart::Chart) -> bool {
    let templates = chart.files.iter();
    let templates = templates.filter(|(name, _)| name.contains("templates/"));
    for (_, file) in templates {
        let text = String::from_utf8_lossy(&file.content);
        let actions = text.split("{{").filter_map(|rest| rest.split_once("}}"));
        let mut words = actions.flat_map(|(action, _)| action.split([' ', '(', ')', '|']));
        if words.any(|word| word == "now") {
            return true;
        }
    }
    false
}

fn plain_crds(chart: &chart::Chart) -> HashSet<String> {
    let mut names = HashSet::new();
    for (name, file) in &chart.files {
        if name.split('/').any(|folder| folder == "crds")
            && !name.contains("templates/")
            && let Ok(manifest) = Manifest::parse(name, file.content.clone(), Schemas::Skip)
        {
            names.extend(manifest.objects.iter().map(|crd| crd.name().to_owned()));
        }
    }
    names
}

fn remark_on_gaps(settings: &mut Settings, path: &Path, rendering: &Rendering) {
    for unreadable in &rendering.inputs.unreadable {
        settings.remark(Level::Unseen, format!("{unreadable}."));
    }
    let (caveats, path) = (&rendering.caveats, path.display());
    if caveats.is_incomplete || matches!(rendering.recipe, Recipe::Unbuilt) {
        let text = format!(
            "Only a part of {path} was seen, since a dependency, a base or some values are not \
             here. The rest may need entries."
        );
        settings.remark(Level::Unseen, text);
    } else if caveats.has_guessed_values() {
        let text = format!(
            "{path} was rendered with stand-ins for the values that it requires. Give the real \
             ones with -f or --set."
        );
        settings.remark(Level::Warning, text);
    }
}
