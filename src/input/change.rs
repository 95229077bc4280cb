//! The change under review: which files it touches, and what an input was before it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::previous::Previous;
use super::{Input, InputLoader, Loaded, Revision, Settings, aside, tree};
use crate::config::absolute;

impl InputLoader {
    /// Whether this is the pre-commit hook, whose paths are the files that a commit touches.
    pub fn is_hook(&self) -> bool {
        self.touched.is_some()
    }

    /// Whether this is the hook, and the commit touches `file`.
    pub(super) fn is_touched(&self, file: &Path) -> bool {
        let touched = self.touched.as_ref();
        touched.is_some_and(|all| absolute(file).ancestors().any(|it| all.contains(it)))
    }

    /// Whether this is the hook, and the commit leaves `file` alone.
    pub fn is_untouched(&self, file: &Path) -> bool {
        self.is_hook() && !self.is_touched(file)
    }

    /// For the hook, the touched files in `folder`, by their paths from there. `None` for all.
    pub(super) fn touched_in(&self, folder: &Path) -> Option<Vec<PathBuf>> {
        let (touched, folder) = (self.touched.as_ref()?, absolute(folder));
        let inside = touched
            .iter()
            .filter_map(|it| Some(it.strip_prefix(&folder).ok()?.to_owned()));
        Some(Vec::from_iter(inside)).filter(|it| !it.is_empty())
    }

    /// Whether `--previous` names a git revision.
    pub fn has_revision(&self) -> bool {
        matches!(self.previous, Previous::Revision(_))
    }

    /// The revision that the change starts from: that of `--previous`, else the last commit.
    fn base(&self) -> Option<&Revision> {
        if let Previous::Revision(revision) = &self.previous {
            return Some(revision);
        }
        let export = || {
            Revision::export(
                &tree::repository_of(&self.settings.paths[0])?,
                "HEAD".as_ref(),
            )
            .ok()
        };
        self.head.get_or_init(export).as_ref()
    }
}

impl Loaded<'_> {
    /// A loader of this input as it was before the change. `None` without git, or if it is new.
    pub fn before_the_change(&self) -> Result<Option<InputLoader>> {
        let Some(revision) = self.loader.base() else {
            return Ok(None);
        };
        let paths = match self.input {
            Input::Stdin => Vec::new(),
            Input::Files(files) => files.iter().collect(),
            Input::Chart(path) => vec![path],
            Input::Kustomizations(family) => family.builds.iter().map(|it| &it.shown).collect(),
        };
        let paths: Vec<_> = paths
            .into_iter()
            .filter_map(|it| revision.counterpart(it))
            .collect();
        if paths.is_empty() {
            return Ok(None);
        }
        let settings = Settings {
            paths,
            previous: None,
            with_neighbours: false,
            ..self.loader.settings.clone()
        };
        let mut loader = InputLoader::new(settings)?;
        let touched = self.loader.touched.as_ref();
        loader.touched = touched.map(|all| {
            all.iter()
                .filter_map(|it| revision.counterpart(it))
                .collect()
        });
        loader.shows_progress = false;
        Ok(Some(loader))
    }

    /// Whether a walk has come upon this input among documentation or a test's data.
    pub fn is_documentation(&self) -> bool {
        let (path, named) = (absolute(self.input.path()), &self.loader.settings.paths);
        let mut ways = named
            .iter()
            .filter_map(|root| Some(path.strip_prefix(absolute(root)).ok()?.to_owned()))
            .peekable();
        ways.peek().is_some() && ways.all(|way| aside::is_documentation(&way))
    }
}
