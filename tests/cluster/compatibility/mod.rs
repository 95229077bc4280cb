//! What earlier versions offered or wrote keeps working.
//!
//! The files in `released/` are the inputs and outputs of 0.1.0, and `released/0.2.0` holds what that
//! version has added; it wrote the same baseline. They are never edited: a test that fails here
//! means that a user's script, dashboard or release would break.

mod command_line;
mod edits;
mod files;
mod generated;
mod reports;

use std::fs;
use std::path::Path;

use crate::fixtures::project::Project;

/// The time at which the files were made.
const NOW: &str = "--now=2027-06-01T00:00:00Z";

/// A project that holds the files in `released/`.
fn project() -> Project {
    let project = Project::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cluster/compatibility/released");
    for version in ["", "0.2.0/"] {
        for entry in fs::read_dir(folder.join(version)).unwrap().flatten() {
            if entry.path().is_file() {
                let name = format!("{version}{}", entry.file_name().display());
                project.write(&name, fs::read(entry.path()).unwrap());
            }
        }
    }
    project
}
