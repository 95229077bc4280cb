//! The folders that lint may read. A checkout is not trusted, and must not lead caulk out of itself.

use std::path::{Path, PathBuf};

/// Canonical folders, with all that is in them.
#[derive(Clone)]
pub struct Checkout(Option<Vec<PathBuf>>);

impl Checkout {
    /// The whole machine, for files that the user deploys and so trusts.
    pub const EVERYTHING: Self = Self(None);

    /// Only what lies under `roots`.
    pub fn of(roots: Vec<PathBuf>) -> Self {
        Self(Some(roots))
    }

    /// This one, and the canonical folder `root` too.
    pub fn and(&self, root: &Path) -> Self {
        Self(
            self.0
                .as_ref()
                .map(|roots| [roots, &[root.to_owned()][..]].concat()),
        )
    }

    /// Whether `path` exists and, with its links followed, lies inside.
    pub fn holds(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else {
            return false;
        };
        self.0
            .as_ref()
            .is_none_or(|roots| roots.iter().any(|root| path.starts_with(root)))
    }
}
