//! Finds and loads charts and files, and says where in them each finding lies.

mod charts;
mod discover;
mod inputs;
mod kustomize;
mod loader;
mod locate_in_chart;
mod locate_in_files;
mod read;
mod snippet;
mod trace;

pub use discover::Input;
pub use inputs::Inputs;
pub use loader::{InputLoader, Loaded, Problems, Rendering, Settings};
pub use locate_in_files::locate_in_files;
pub use read::{is_stdin, read_manifest, read_previous};
pub use trace::Lines;
