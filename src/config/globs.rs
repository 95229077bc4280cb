//! Patterns for objects and paths.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use globset::{Glob, GlobBuilder, GlobMatcher, GlobSet, GlobSetBuilder};

use super::files::{absolute, relative_to};

/// Paths that are not to be checked.
#[derive(Default)]
pub struct Exclusions {
    folder: PathBuf,
    globs: GlobSet,
}

impl Exclusions {
    /// Compiles `patterns` as a `.gitignore` in `folder`: one without a slash matches at any depth.
    pub fn new(patterns: &[String], folder: &Path) -> Result<Self> {
        let mut globs = GlobSetBuilder::new();
        for pattern in patterns {
            if pattern.starts_with('!') {
                bail!("{pattern:?} cannot take a path back in: exclude the other paths by name");
            }
            let pattern = match Path::new(pattern).strip_prefix(absolute(folder)) {
                Ok(inside) => inside.to_string_lossy().into_owned(),
                Err(_) if pattern.trim_end_matches('/').contains('/') => pattern.clone(),
                Err(_) => format!("**/{pattern}"),
            };
            globs.add(glob_of_path(pattern.trim_start_matches('/'))?);
        }
        Ok(Self {
            folder: absolute(folder),
            globs: globs.build()?,
        })
    }

    /// Whether `path`, or a folder above it, is excluded.
    pub fn contains(&self, path: &Path) -> bool {
        !self.globs.is_empty() && lineage(path, &self.folder).any(|own| self.globs.is_match(own))
    }
}

/// Compiles a pattern for `KIND/NAME`.
pub fn object_glob(pattern: &str) -> Result<GlobMatcher> {
    if !pattern.contains(['/', '*']) {
        bail!("{pattern:?} can match no object: write KIND/NAME, as in \"*/{pattern}\"");
    }
    Ok(Glob::new(pattern)?.compile_matcher())
}

/// Compiles a pattern for paths, in which `*` does not cross a slash.
pub fn path_glob(pattern: &str) -> Result<GlobMatcher> {
    Ok(glob_of_path(pattern)?.compile_matcher())
}

fn glob_of_path(pattern: &str) -> Result<Glob> {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    Ok(GlobBuilder::new(if pattern == "." { "" } else { pattern })
        .literal_separator(true)
        .build()?)
}

/// Whether `glob`, which is relative to `folder`, matches all of `path`.
pub fn covers(glob: &GlobMatcher, path: &Path, folder: &Path) -> bool {
    lineage(path, folder).any(|own| glob.is_match(own))
}

/// `path` from `folder`, and the folders above it. A folder starts with something deep inside it,
/// so that `vendor/**` matches `vendor`.
fn lineage(path: &Path, folder: &Path) -> impl Iterator<Item = PathBuf> {
    let mut deepest = relative_to(path, folder);
    if path.is_dir() {
        deepest.push("\0/\0");
    }
    std::iter::successors(Some(deepest), |own| Some(own.parent()?.to_owned()))
        .filter(|own| !own.as_os_str().is_empty())
}
