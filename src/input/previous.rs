//! What `--previous` names: a manifest, charts, or a git revision.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::discover::{Discovery, chart_name};
use super::{Problems, Revision, is_stdin, read_previous, tree};
use crate::manifest::Object;
use crate::platform::Checkout;

/// What the inputs are an upgrade of.
pub enum Previous {
    Nothing,
    Manifest(Vec<Arc<Object>>),
    /// Folders or archives, and what they may read.
    Charts(Vec<PathBuf>, Checkout),
    Revision(Revision),
}

impl Previous {
    /// Reads `name`. One that is no file is a revision of the repository that holds `input`.
    pub fn read(name: Option<&Path>, input: &Path) -> Result<Self> {
        let Some(name) = name else {
            return Ok(Self::Nothing);
        };
        if name.is_dir() || tree::is_archive(name) && name.is_file() {
            let paths = [name.to_owned()];
            let checkout = tree::checkout_of(&paths);
            let charts = Discovery::of(&paths, false, &checkout).charts;
            ensure!(
                !charts.is_empty(),
                "--previous: {} holds no chart",
                name.display()
            );
            return Ok(Self::Charts(charts, checkout));
        }
        match tree::repository_of(input) {
            Some(repository) if !name.exists() && !is_stdin(name) => {
                let revision = Revision::export(&repository, name.as_os_str());
                let problem = || {
                    format!(
                        "--previous: {} is neither a file nor a revision that git has fetched",
                        name.display()
                    )
                };
                revision.map(Self::Revision).with_context(problem)
            }
            _ => Ok(Self::Manifest(
                read_previous(Some(name))?.unwrap_or_default(),
            )),
        }
    }

    /// The chart that the one at `path` follows, and what it may read. Says so if there is none.
    pub fn chart_before(
        &self,
        path: &Path,
        problems: &mut Problems,
    ) -> Option<(PathBuf, Checkout)> {
        let found = match self {
            Self::Nothing | Self::Manifest(_) => return None,
            Self::Revision(revision) => revision
                .counterpart(path)
                .filter(|it| it.is_file() || tree::is_chart_folder(it))
                .map(|it| (it, revision.checkout())),
            Self::Charts(charts, checkout) => {
                let namesake = charts.iter().find(|it| chart_name(it) == chart_name(path));
                namesake.map(|it| (it.clone(), checkout.clone()))
            }
        };
        if found.is_none() {
            problems.details.insert(format!(
                "{} was not compared, because --previous has no such chart",
                path.display()
            ));
        }
        found
    }
}
