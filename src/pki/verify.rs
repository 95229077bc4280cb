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

/// The path from the leaf of `served` to one of `roots`. Host names are checked apart, by [`Certificate::covers`].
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
    Search {
        roots,
        intermediates,
        now,
        checks: 0,
    }
    .extend(std::slice::from_ref(leaf))
}

/// The first of `candidates` that is `served`'s leaf or signed its chain, whatever the dates and usages.
pub fn signer_of<'a>(
    served: &[Certificate],
    candidates: &'a [Certificate],
) -> Option<&'a Certificate> {
    let signed = |child: &Certificate, parent: &Certificate| {
        child.raw_issuer == parent.raw_subject && signature::check(child, parent) != Signature::Bad
    };
    let links = 1 + served
        .windows(2)
        .take(MAX_SIGNATURE_CHECKS)
        .take_while(|pair| signed(&pair[0], &pair[1]))
        .count();
    let issuer = candidates.iter().find(|candidate| {
        served
            .iter()
            .take(links)
            .any(|child| signed(child, candidate))
    });
    issuer.or_else(|| {
        candidates
            .iter()
            .find(|candidate| served.first() == Some(candidate))
    })
}

struct Search<'a> {
    roots: &'a [Certificate],
    intermediates: &'a [Certificate],
    now: Timestamp,
    checks: usize,
}

impl Search<'_> {
    fn extend(&mut self, path: &[Certificate]) -> Result<Vec<Certificate>, Refusal> {
        let child = &path[path.len() - 1];
        let roots = self.roots.iter().map(|root| (root, true));
        let parents = roots.chain(
            self.intermediates
                .iter()
                .map(|intermediate| (intermediate, false)),
        );
        let mut refusal = Refusal::UnknownAuthority { impostor: None };
        for (parent, is_root) in parents
            .filter(|(parent, _)| parent.raw_subject == child.raw_issuer && !path.contains(parent))
        {
            self.checks += 1;
            if self.checks > MAX_SIGNATURE_CHECKS {
                break;
            }
            let longer = [path, std::slice::from_ref(parent)].concat();
            let outcome = check_link(path, parent, self.now).and_then(|()| {
                if is_root {
                    Ok(longer)
                } else {
                    self.extend(&longer)
                }
            });
            match outcome {
                Ok(path) => return Ok(path),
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
    } else if certificate.usages.is_some_and(|usages| !usages.server) {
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
    if parent
        .max_path_length
        .is_some_and(|most| path.len() - 1 > most as usize)
    {
        return unusable(parent, "too many intermediates for path length constraint");
    }
    // Every name counts, not only the one that is dialled.
    let is_allowed = |name: &String| {
        let within = |constraint: &String| is_within(name, constraint);
        (parent.permitted_names.is_empty() || parent.permitted_names.iter().any(within))
            && !parent.excluded_names.iter().any(within)
    };
    if !leaf.dns_names.iter().all(is_allowed) {
        return unusable(
            parent,
            "a root or intermediate certificate is not authorized to sign for this name",
        );
    }
    Ok(())
}

fn is_within(name: &str, constraint: &str) -> bool {
    let (name, constraint) = (name.to_ascii_lowercase(), constraint.to_ascii_lowercase());
    name.strip_suffix(&constraint).is_some_and(|prefix| {
        prefix.is_empty()
            || prefix.ends_with('.')
            || constraint.is_empty()
            || constraint.starts_with('.')
    })
}
