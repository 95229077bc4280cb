//! Finds and loads charts, kustomizations and files, and says where in them each finding lies.

mod caveats;
mod chart;
mod comments;
mod configs;
mod declaration;
mod discover;
mod files;
mod inputs;
mod installations;
mod kustomize;
mod load;
mod loaded;
mod loader;
mod locate_in_files;
mod read;
mod snippet;
mod tree;
mod unknowns;

pub use chart::ChartSource;
pub use declaration::{Declaration, Tool};
pub use discover::Input;
pub use inputs::Inputs;
pub use loaded::{Lines, Loaded, Problems, Recipe, Rendering, Written};
pub use loader::{Depth, InputLoader, Settings};
pub use locate_in_files::locate_in_files;
pub use read::{is_stdin, read_manifest, read_previous};
