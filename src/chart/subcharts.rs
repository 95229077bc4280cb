//! How a chart's subcharts are named, switched and given their values.

use serde_json::Value;

use super::Chart;
use super::archive::MAX_SUBCHART_DEPTH;
use super::files::CHART_FILE;
use crate::manifest::Fields;

/// A chart or one of its subcharts.
#[derive(Default)]
pub struct Subchart {
    /// What the names of its files start with.
    pub prefix: String,
    /// Where its values lie in those of the outermost chart, under its first alias.
    pub keys: Vec<String>,
    /// The keys of the conditions on it and on its parents.
    pub switches: Vec<Vec<String>>,
    name: String,
    aliases: Vec<String>,
    parent: Option<usize>,
}

impl Chart {
    /// Lists the chart and its subcharts in `parts`, from its files.
    pub(super) fn find_parts(&mut self) {
        self.parts = vec![Subchart {
            name: self.document(CHART_FILE)["name"].text().to_owned(),
            ..Subchart::default()
        }];
        let mut next = 0;
        while next < self.parts.len() && self.parts[next].keys.len() <= MAX_SUBCHART_DEPTH {
            let children = self.children_of(next);
            self.parts.extend(children);
            next += 1;
        }
    }

    fn children_of(&self, index: usize) -> Vec<Subchart> {
        let parent = &self.parts[index];
        let (_, declaration) = self.declaration(&parent.prefix);
        let mut children = Vec::new();
        for (prefix, name) in self.subcharts(&parent.prefix) {
            let entries: Vec<_> = declaration["dependencies"]
                .items()
                .iter()
                .filter(|entry| entry["name"] == *name)
                .collect();
            let first = entries.first().copied().unwrap_or(&Value::Null);
            let key = first["alias"].non_empty().unwrap_or(&name).to_owned();
            let mut switches = parent.switches.clone();
            switches.extend(switch_of(first).map(|own| [&parent.keys[..], &own].concat()));
            let aliases = entries.iter().filter_map(|entry| entry["alias"].as_str());
            children.push(Subchart {
                prefix,
                keys: [&parent.keys[..], &[key]].concat(),
                switches,
                aliases: aliases.map(str::to_owned).collect(),
                name,
                parent: Some(index),
            });
        }
        children
    }

    /// The prefix and name of each chart directly under the one at `parent`.
    pub(super) fn subcharts(&self, parent: &str) -> Vec<(String, String)> {
        let charts = format!("{parent}charts/");
        let mut subcharts = Vec::new();
        for (file, _) in self.files.range(charts.clone()..) {
            let Some(inside) = file.strip_prefix(&charts) else {
                break;
            };
            if let Some((folder, CHART_FILE)) = inside.split_once('/') {
                let name = self.document(file)["name"].text().to_owned();
                subcharts.push((format!("{charts}{folder}/"), name));
            }
        }
        subcharts
    }

    /// The name and content of the file that lists the dependencies of the chart at `prefix`.
    pub(super) fn declaration(&self, prefix: &str) -> (String, Value) {
        let mut name = format!("{prefix}requirements.yaml");
        if !self.files.contains_key(&name) {
            name = format!("{prefix}{CHART_FILE}");
        }
        let content = self.document(&name);
        (name, content)
    }

    /// The innermost chart that has the file `name`.
    pub fn part_of(&self, name: &str) -> Option<&Subchart> {
        self.parts
            .iter()
            .rfind(|part| name.starts_with(&part.prefix))
    }

    /// The file that Helm's `# Source:` comment names. Helm calls a subchart
    /// by its name or alias, which need not be its folder's.
    pub fn resolve(&self, source: &str) -> Option<&str> {
        let (_, mut rest) = source.split_once('/')?;
        let mut current = 0;
        while let Some(below) = rest.strip_prefix("charts/")
            && let Some((called, inner)) = below.split_once('/')
        {
            current = self
                .parts
                .iter()
                .position(|part| part.parent == Some(current) && part.is_called(called))?;
            rest = inner;
        }
        let name = format!("{}{rest}", self.parts.get(current)?.prefix);
        Some(self.files.get_key_value(&name)?.0)
    }
}

impl Subchart {
    /// Whether `called` is its name or one of its aliases.
    pub(super) fn is_called(&self, called: &str) -> bool {
        self.name == called || self.aliases.iter().any(|alias| alias == called)
    }
}

/// The keys of a dependency's first condition, in its parent's values.
pub(super) fn switch_of(dependency: &Value) -> Option<Vec<String>> {
    let first = dependency["condition"].non_empty()?.split(',').next()?;
    Some(first.trim().split('.').map(str::to_owned).collect())
}
