//! The one place whose code differs between operating systems.

mod checkout;
mod child;
mod clock;
mod private_folder;
mod process;
mod read;
mod signals;
mod streams;
#[cfg(all(test, unix))]
mod tests;
mod write;

pub use checkout::Checkout;
pub use child::{OFFLINE_LIMIT, output_of};
pub use clock::Clock;
pub use private_folder::PrivateFolder;
pub use process::{Process, ancestors, environment, interrupt, own_path};
pub use read::{is_pipe, read_limited, read_stream_limited};
pub use signals::Interruption;
pub use streams::{
    controlling_terminal, is_same_file, is_standard_input, is_standard_output, may_feed, stderr_of,
};
pub use write::{link, rewrite_source, state_folder, write_atomically, write_private};

/// The variable from which Go takes the home folder, where that is the only source.
pub const HOME_VARIABLE: Option<&str> = if cfg!(unix) { Some("HOME") } else { None };
