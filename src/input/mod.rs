//! Finds and loads charts, kustomizations and files, and says where in them each finding lies.

mod aside;
mod caveats;
mod change;
mod chart;
mod comments;
mod configs;
mod declaration;
mod discover;
mod disjoint_sets;
mod files;
mod inputs;
mod installations;
mod kustomize;
mod loaded;
mod loader;
mod locate_in_files;
mod previous;
mod read;
mod revision;
mod settings;
mod snippet;
mod tree;
mod unknowns;

pub use chart::{ChartSource, Upgrade};
pub use declaration::{Declaration, Tool};
use discover::Input;
pub use disjoint_sets::DisjointSets;
pub use inputs::Inputs;
pub use loaded::{Lines, Loaded, Problems, Recipe, Rendering, Replacements, Written};
pub use loader::InputLoader;
pub use locate_in_files::locate_in_files;
pub use read::{is_stdin, read_manifest, read_previous, read_text};
pub use revision::Revision;
pub use settings::{Depth, Settings};
pub use tree::refuse_link_out;
