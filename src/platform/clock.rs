//! The time by which certificates are judged.

use jiff::Timestamp;

/// The real time, unless `--now` has fixed it.
///
/// Read it after Helm has rendered: a certificate from `genCA` is not valid any earlier.
#[derive(Debug, Clone, Copy, Default)]
pub struct Clock(pub Option<Timestamp>);

impl Clock {
    /// The present moment.
    pub fn now(self) -> Timestamp {
        self.0.unwrap_or_else(Timestamp::now)
    }
}
