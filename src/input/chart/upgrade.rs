//! Plays the upgrades to a chart: from an install of itself, and from one of `--previous`.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::attempt::Rendered;
use super::installed::Installed;
use super::sets::{Role, ValueSet};
use super::{ChartSource, without_crds_folder};
use crate::chart::RenderOptions;
use crate::chart::upgrade::{ANSWERS_FILE, answers, upgrading};
use crate::helm::TimedOut;
use crate::input::{Inputs, Loaded, Problems, Replacements};
use crate::manifest::{FieldPath, Inventory, Step};

/// An upgrade of a release that exists only in memory.
pub struct Upgrade {
    pub installed: Installed,
    /// What Helm renders for it, or why Helm fails.
    pub render: Result<Arc<Inventory>, String>,
    pub started: Timestamp,
    /// It starts from `--previous`.
    pub is_from_previous: bool,
    /// The two renders lack different parts of the chart, which may be all that sets them apart.
    pub is_in_doubt: bool,
}

impl Loaded<'_> {
    /// The upgrade from `render` to itself, then the one from `previous` with the same values.
    pub(super) fn upgrades(
        &self,
        source: &ChartSource,
        previous: Option<&ChartSource>,
        render: &Rendered,
    ) -> (Vec<Upgrade>, Problems) {
        let (set, mut problems) = (&render.set, Problems::default());
        let mut upgrades = vec![self.upgrade(source, set, render)];
        if let Some(previous) = previous.filter(|_| set.role != Role::Explored) {
            match previous.attempt(set.clone()) {
                Ok(old) => upgrades.push(self.upgrade(source, set, &old).map(|upgrade| Upgrade {
                    is_from_previous: true,
                    is_in_doubt: old.set.options.left_out != set.options.left_out
                        || previous.absent_names() != source.absent_names(),
                    ..upgrade
                })),
                Err(_) => {
                    let values = set
                        .shown
                        .values
                        .first()
                        .map_or("its default values", String::as_str);
                    problems.notices.insert(format!(
                        "{} was not compared with --previous, which does not render with {values}",
                        source.path.display()
                    ));
                }
            }
        }
        let played = upgrades.into_iter().filter_map(|it| {
            it.map_err(|error| problems.add_error(&source.path, &error))
                .ok()
        });
        (played.collect(), problems)
    }

    fn upgrade(&self, source: &ChartSource, set: &ValueSet, install: &Rendered) -> Result<Upgrade> {
        let RenderOptions {
            release, namespace, ..
        } = &set.options;
        let (manifests, started) = (std::slice::from_ref(&install.manifest), Timestamp::now());
        let inputs =
            Inputs::of_manifests(manifests, Some(namespace), self.config.clone(), self.now());
        let installed = Installed::of(release, &install.manifest, &inputs);
        let (options, files) = source.as_upgrade(&set.options, &installed);
        let render = match source.render(&options, &files) {
            Ok(render) => Ok(Arc::new(Inventory::new(
                without_crds_folder(&render),
                Some(namespace),
            ))),
            Err(error) if error.is::<TimedOut>() => return Err(error),
            Err(error) => Err(format!("{error:#}")),
        };
        Ok(Upgrade {
            installed,
            render,
            started,
            is_from_previous: false,
            is_in_doubt: false,
        })
    }
}

impl ChartSource<'_> {
    /// The options and files under which the chart sees `installed`.
    fn as_upgrade(
        &self,
        options: &RenderOptions,
        installed: &Installed,
    ) -> (RenderOptions, Replacements) {
        let mut options = RenderOptions {
            is_upgrade: true,
            ..options.clone()
        };
        let templates = self.chart.templates();
        let mut files: Replacements = templates
            .filter_map(|(name, text)| Some((name.to_owned(), upgrading(text)?.into())))
            .collect();
        let in_values = templates_in_values(self.values(&options));
        if !files.is_empty() || !in_values.is_empty() {
            files.insert(ANSWERS_FILE.into(), answers(&installed.live).into());
        }
        options.choices.values.extend(in_values);
        (options, files)
    }
}

/// The values that change for an upgrade, since `tpl` may run them. A list is replaced as a whole.
fn templates_in_values(mut values: Value) -> Vec<(Vec<String>, Value)> {
    let mut changes = Vec::new();
    FieldPath::for_each_scalar(&values, &mut |path, value| {
        changes.extend(
            value
                .as_str()
                .and_then(upgrading)
                .map(|text| (path.clone(), text)),
        );
    });
    for (path, text) in &changes {
        if let Some(value) = values.pointer_mut(&path.pointer()) {
            *value = text.as_str().into();
        }
    }
    let roots = changes.iter().map(|(path, _)| path.up_to_first_list());
    roots
        .map(|root| {
            let keys = root.steps().iter().filter_map(|step| match step {
                Step::Key(key) => Some(key.to_string()),
                Step::Index(_) => None,
            });
            (keys.collect(), root.read(&values).clone())
        })
        .collect()
}
