//! What the commands share: flags, the standard streams and exit statuses.

mod channel;
pub mod common;
pub mod console;
pub mod log;

pub use channel::{MESSAGES_VARIABLE, MessageChannel};

/// The exit status for a finding at or above `--fail-on`.
pub const FINDINGS: u8 = 1;
/// The exit status when caulk could not do its job.
pub const FAILURE: u8 = 2;
