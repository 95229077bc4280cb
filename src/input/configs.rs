//! Finds the configuration of each input, and what it leaves out.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::{Input, InputLoader, tree};
use crate::config::Config;

/// Finds the configuration for a path, reading each file once.
pub struct Configs<'a> {
    pub(super) loader: &'a InputLoader,
    by_folder: HashMap<PathBuf, Arc<Config>>,
    by_file: HashMap<Option<PathBuf>, Arc<Config>>,
}

impl<'a> Configs<'a> {
    /// An empty cache, which follows the loader's `--config` and `--exclude`.
    pub fn new(loader: &'a InputLoader) -> Self {
        Self {
            loader,
            by_folder: HashMap::new(),
            by_file: HashMap::new(),
        }
    }

    /// Whether the flags or the configuration of `path` exclude it.
    pub fn excludes(&mut self, path: &Path) -> Result<bool> {
        Ok(self.loader.exclusions.contains(path) || self.of(path)?.exclusions.contains(path))
    }

    /// Pairs each input with its configuration, and leaves out those that it ignores whole.
    pub fn pair(&mut self, inputs: Vec<Input>) -> Result<Vec<(Input, Arc<Config>)>> {
        let mut pairs = Vec::new();
        for input in inputs {
            let config = self.of(input.path())?;
            if !is_ignored(&input, &config) {
                pairs.push((input, config));
            }
        }
        Ok(pairs)
    }

    fn of(&mut self, path: &Path) -> Result<Arc<Config>> {
        let folder = if path.is_dir() {
            path
        } else {
            tree::folder_of(path)
        };
        if let Some(config) = self.by_folder.get(folder) {
            return Ok(config.clone());
        }
        let given = self.loader.settings.config.clone();
        let file = given.or_else(|| Config::find(folder));
        let config = match (self.by_file.get(&file), &file) {
            (Some(config), _) => config.clone(),
            (None, Some(file)) if self.loader.settings.config.is_some() => {
                Arc::new(Config::load(file)?)
            }
            (None, Some(file)) => {
                tree::refuse_link_out(file)?;
                Arc::new(Config::load(file)?.confined_to(&self.loader.checkout)?)
            }
            (None, None) => Arc::default(),
        };
        self.by_file.insert(file, config.clone());
        self.by_folder.insert(folder.to_owned(), config.clone());
        Ok(config)
    }
}

fn is_ignored(input: &Input, config: &Config) -> bool {
    match input {
        Input::Stdin => false,
        // An ignored file is still read with its neighbours, which may refer to its objects.
        Input::Files(files) => files.iter().all(|file| config.ignores_all_of(file)),
        Input::Chart(path) => config.ignores_all_of(path),
        Input::Kustomizations(family) => {
            let mut builds = family.builds.iter();
            builds.all(|build| config.ignores_all_of(&build.shown))
        }
    }
}
