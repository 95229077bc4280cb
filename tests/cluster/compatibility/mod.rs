//! What version 0.1.0 offered or wrote keeps working.
//!
//! The files in `released/` are that version's inputs and outputs. They are never edited: a test
//! that fails here means that a user's script, dashboard or release would break.

mod command_line;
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
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        project.write(&name, fs::read(entry.path()).unwrap());
    }
    project
}
