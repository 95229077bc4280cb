//! For how long a bundle will go on accepting a chain.

use jiff::{SignedDuration, Timestamp};

use super::{Observation, TrustPoint};
use crate::pki::{self, Certificate, Refusal};

impl TrustPoint<'_> {
    /// The certificate whose expiry stops calls, or has stopped them. A CA that was issued again
    /// with the same key takes over from the old one.
    pub fn first_to_end(&self, observation: &Observation, now: Timestamp) -> Option<Certificate> {
        if let Err(Refusal::Expired(expired)) = &observation.verdict {
            return Some(expired.clone());
        }
        let (mut time, mut first) = (now, None);
        while let Ok(path) = pki::verify(&observation.chain, &self.bundle.intended, time) {
            let ending = path.into_iter().min_by_key(|it| it.not_after)?;
            let after = ending.not_after.checked_add(SignedDuration::from_secs(1));
            first = Some(ending);
            match after {
                Ok(after) if after > time => time = after,
                _ => break,
            }
        }
        first
    }
}
