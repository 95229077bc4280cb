//! Picks the serving certificate out of Secrets.

use std::rc::Rc;

use jiff::Timestamp;

use super::TlsSecret;
use super::names::is_named_ca;
use crate::pki::{self, Certificate, Refusal};

/// A certificate chain in a Secret, which a backend may serve.
#[derive(Clone)]
pub struct Serving<'a> {
    pub secret: Rc<TlsSecret<'a>>,
    pub key: &'a str,
    /// Never empty.
    pub chain: Vec<Certificate>,
}

impl<'a> Serving<'a> {
    /// Every value that could be served. A copy of the CA, or of an older certificate, is not.
    pub fn candidates(secret: &Rc<TlsSecret<'a>>) -> Vec<Self> {
        let chains = secret
            .entries
            .iter()
            .filter(|entry| !entry.certificates.is_empty());
        let mut candidates: Vec<_> = chains
            .map(|entry| Self {
                secret: secret.clone(),
                key: entry.key,
                chain: entry.certificates.clone(),
            })
            .collect();
        candidates.retain(|candidate| {
            let leaf = candidate.leaf();
            // Kyverno's CA is called `*.kyverno.svc`, and is never served.
            let is_named_for_a_service =
                leaf.common_name.ends_with(".svc") && !leaf.common_name.starts_with('*');
            !leaf.is_ca || !leaf.dns_names.is_empty() || is_named_for_a_service
        });
        if candidates
            .iter()
            .any(|candidate| !is_named_ca(candidate.key))
        {
            candidates.retain(|candidate| !is_named_ca(candidate.key));
        } else {
            candidates.retain(|candidate| secret.key_of(candidate.leaf()).is_some());
        }
        if candidates.len() > 1
            && candidates
                .iter()
                .any(|candidate| secret.key_of(candidate.leaf()).is_some())
        {
            candidates.retain(|candidate| secret.key_of(candidate.leaf()).is_some());
        }
        candidates
    }

    /// The candidate made for `host`, else one that `bundle` signed. Of several, the one that it
    /// signed is the served one.
    pub fn pick<'c>(
        candidates: &'c [Self],
        host: &str,
        bundle: &[Certificate],
    ) -> Option<&'c Self> {
        let ranked = candidates.iter().map(|candidate| {
            (
                (
                    candidate.leaf().covers(host),
                    candidate.is_signed_by(bundle),
                ),
                candidate,
            )
        });
        let (rank, best) = ranked.rev().max_by_key(|&(rank, _)| rank)?;
        (rank != (false, false)).then_some(best)
    }

    /// Whether a CA in `bundle` signed the chain, valid or not.
    pub fn is_signed_by(&self, bundle: &[Certificate]) -> bool {
        pki::signer_of(&self.chain, bundle).is_some()
    }

    /// Tells a serving certificate with the wrong name from one for another purpose, such as a
    /// database client's.
    pub(super) fn was_meant_for(&self, host: &str) -> bool {
        let (leaf, service) = (self.leaf(), host.split('.').next());
        leaf.dns_names
            .iter()
            .chain([&leaf.common_name])
            .any(|name| name.contains(".svc") || name.split('.').next() == service)
    }

    /// The certificate itself, without its intermediates.
    pub fn leaf(&self) -> &Certificate {
        &self.chain[0]
    }

    /// The certificate that signed this one, or itself, among `bundle` and its own Secret.
    pub fn signer(&self, bundle: &[Certificate]) -> Option<Certificate> {
        let stored: Vec<_> = self.secret.certificates().cloned().collect();
        pki::signer_of(&self.chain, bundle)
            .or_else(|| pki::signer_of(&self.chain, &stored))
            .cloned()
    }

    /// A CA in this Secret that the API server would accept the chain with.
    pub fn authority(&self, now: Timestamp) -> Option<Certificate> {
        authority_for(&self.chain, self.secret.certificates(), now)
    }

    /// Its Secret and key, for a message.
    pub fn place(&self) -> String {
        format!("{} ({})", self.secret.object, self.key)
    }
}

/// The CA among `roots` under which the API server accepts `chain`. A certificate that starts in
/// the future counts, because this machine's clock may be slow.
pub fn accepting_root(
    chain: &[Certificate],
    roots: &[Certificate],
    now: Timestamp,
) -> Option<Certificate> {
    let mut time = now;
    loop {
        match pki::verify(chain, roots, time) {
            Ok(mut path) => return path.pop(),
            Err(Refusal::NotYetValid(early)) if early.not_before > time => time = early.not_before,
            Err(_) => return None,
        }
    }
}

/// Whether there is an [`accepting_root`].
pub fn accepts(chain: &[Certificate], roots: &[Certificate], now: Timestamp) -> bool {
    accepting_root(chain, roots, now).is_some()
}

/// The first of `candidates` that verifies `chain`, or the first root that does: a root outlives
/// its intermediates. A leaf counts only if it signed itself, since pinning any other would break
/// at its next renewal.
pub(super) fn authority_for<'c>(
    chain: &[Certificate],
    candidates: impl Iterator<Item = &'c Certificate>,
    now: Timestamp,
) -> Option<Certificate> {
    let passing = candidates.filter(|&candidate| {
        let is_pin = chain.first() == Some(candidate) && !candidate.is_self_issued();
        !is_pin && accepts(chain, std::slice::from_ref(candidate), now)
    });
    passing
        .min_by_key(|candidate| !candidate.is_self_issued())
        .cloned()
}
