//! Builds a path from a serving certificate to a bundle.

use jiff::Timestamp;

use super::Certificate;
use super::signature::{self, Signature};

/// Go gives up after this many, which also bounds a crafted bundle.
const MAX_SIGNATURE_CHECKS: usize = 100;

/// Why the API server would refuse a chain.
#[derive(Debug, Clone)]
pub enum Refusal {
    /// `impostor` has the issuer's name and another key.
    UnknownAuthority {
        impostor: Option<Certificate>,
    },
    Expired(Certificate),
    NotYetValid(Certificate),
    /// `reason` is in Go's words.
    Unusable {
        certificate: Certificate,
        reason: &'static str,
    },
}

/// The path from the leaf of `served` to one of `roots`.
///
/// Host names are checked separately, by [`Certificate::covers`].
pub fn verify(
    served: &[Certificate],
    roots: &[Certificate],
    now: Timestamp,
) -> Result<Vec<Certificate>, Refusal> {
    let (leaf, intermediates) = served
        .split_first()
        .ok_or(Refusal::UnknownAuthority { impostor: None })?;
    check_alone(leaf, now)?;
    if roots.contains(leaf) {
        return Ok(vec![leaf.clone()]);
    }
    let mut search = Search {
        roots,
        intermediates,
        now,
        checks: 0,
    };
    search.extend(std::slice::from_ref(leaf))
}

/// The first of `candidates` that signed `served`'s chain, else the one that is its leaf,
/// whatever the dates and usages.
pub fn signer_of<'a>(
    served: &[Certificate],
    candidates: &'a [Certificate],
) -> Option<&'a Certificate> {
    let leaf = served.first()?;
    let chain = linked_start(served);
    for candidate in candidates {
        if chain.iter().any(|child| is_signed_by(child, candidate)) {
            return Some(candidate);
        }
    }
    candidates.iter().find(|&candidate| candidate == leaf)
}

/// The leaf, and each later certificate for as long as it signed the one before.
fn linked_start(served: &[Certificate]) -> &[Certificate] {
    let links = served
        .windows(2)
        .take(MAX_SIGNATURE_CHECKS)
        .take_while(|pair| is_signed_by(&pair[0], &pair[1]))
        .count();
    &served[..=links]
}

fn is_signed_by(child: &Certificate, parent: &Certificate) -> bool {
    child.raw_issuer == parent.raw_subject && signature::check(child, parent) != Signature::Bad
}

struct Search<'a> {
    roots: &'a [Certificate],
    intermediates: &'a [Certificate],
    now: Timestamp,
    checks: usize,
}

impl Search<'_> {
    /// Completes `path` up to a root. Of several refusals, the first with a cause is kept.
    fn extend(&mut self, path: &[Certificate]) -> Result<Vec<Certificate>, Refusal> {
        let child = &path[path.len() - 1];
        let mut refusal = Refusal::UnknownAuthority { impostor: None };
        for (index, parent) in self.roots.iter().chain(self.intermediates).enumerate() {
            if parent.raw_subject != child.raw_issuer || path.contains(parent) {
                continue;
            }
            self.checks += 1;
            if self.checks > MAX_SIGNATURE_CHECKS {
                break;
            }
            let longer = || [path, std::slice::from_ref(parent)].concat();
            let outcome = match check_link(path, parent, self.now) {
                Ok(()) if index < self.roots.len() => Ok(longer()),
                Ok(()) => self.extend(&longer()),
                Err(reason) => Err(reason),
            };
            match outcome {
                Ok(whole) => return Ok(whole),
                Err(Refusal::UnknownAuthority { impostor: None }) => {}
                Err(reason) if matches!(refusal, Refusal::UnknownAuthority { .. }) => {
                    refusal = reason
                }
                Err(_) => {}
            }
        }
        Err(refusal)
    }
}

fn unusable(certificate: &Certificate, reason: &'static str) -> Result<(), Refusal> {
    Err(Refusal::Unusable {
        certificate: certificate.clone(),
        reason,
    })
}

fn check_alone(certificate: &Certificate, now: Timestamp) -> Result<(), Refusal> {
    if certificate.has_unknown_critical_extension {
        unusable(certificate, "unhandled critical extension")
    } else if now < certificate.not_before {
        Err(Refusal::NotYetValid(certificate.clone()))
    } else if certificate.is_expired(now) {
        Err(Refusal::Expired(certificate.clone()))
    } else if certificate.forbids_serving {
        unusable(
            certificate,
            "certificate specifies an incompatible key usage",
        )
    } else {
        Ok(())
    }
}

fn check_link(path: &[Certificate], parent: &Certificate, now: Timestamp) -> Result<(), Refusal> {
    let (leaf, child) = (&path[0], &path[path.len() - 1]);
    match signature::check(child, parent) {
        Signature::Good => {}
        Signature::Insecure => {
            return unusable(child, "cannot verify signature: insecure algorithm");
        }
        Signature::Bad => {
            return Err(Refusal::UnknownAuthority {
                impostor: Some(parent.clone()),
            });
        }
    }
    if parent.is_v3 && !parent.is_ca || parent.forbids_signing {
        return unusable(
            parent,
            "invalid signature: parent certificate cannot sign this kind of certificate",
        );
    }
    check_alone(parent, now)?;
    if let Some(most) = parent.max_path_length
        && path.len() - 1 > most as usize
    {
        return unusable(parent, "too many intermediates for path length constraint");
    }
    // Every name counts, not only the one that is dialled.
    if !leaf.dns_names.iter().all(|name| may_sign_for(parent, name)) {
        return unusable(
            parent,
            "a root or intermediate certificate is not authorized to sign for this name",
        );
    }
    Ok(())
}

fn may_sign_for(authority: &Certificate, name: &str) -> bool {
    let (permitted, excluded) = (&authority.permitted_names, &authority.excluded_names);
    let applies = |constraint: &String| is_within(name.as_bytes(), constraint.as_bytes());
    (permitted.is_empty() || permitted.iter().any(applies)) && !excluded.iter().any(applies)
}

fn is_within(name: &[u8], constraint: &[u8]) -> bool {
    let Some(prefix_length) = name.len().checked_sub(constraint.len()) else {
        return false;
    };
    let (prefix, suffix) = name.split_at(prefix_length);
    let is_at_label = prefix.is_empty()
        || prefix.ends_with(b".")
        || constraint.is_empty()
        || constraint.starts_with(b".");
    is_at_label && suffix.eq_ignore_ascii_case(constraint)
}
