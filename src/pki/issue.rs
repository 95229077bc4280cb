//! Issues serving certificates, under a new CA or the user's own.

use std::slice::from_ref;

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};

use super::{Certificate, PrivateKey, Refusal, verify};

/// Ten years, since only an upgrade renews a certificate, and a release may go years without one.
const VALIDITY: SignedDuration = SignedDuration::from_hours(10 * 365 * 24);
const AUTHORITY_PREFIX: &str = "caulk CA for ";
const LONGEST_COMMON_NAME: usize = 64;
pub(super) const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// Why a certificate could not be issued.
#[derive(Debug, thiserror::Error)]
pub enum IssueError {
    #[error(
        "the key is encrypted or of an unsupported kind; \
             use an unencrypted RSA (2048 bits or more), ECDSA or Ed25519 key"
    )]
    UnreadableKey,
    #[error("the key belongs to none of the CA certificates")]
    WrongKey,
    #[error("cannot sign a certificate: {0}")]
    Signing(#[from] rcgen::Error),
    #[error("the API server would refuse a certificate signed by this CA: {0}")]
    Refused(&'static str),
}

/// A new serving certificate, with its key and the CA that signed it.
pub struct Issued {
    pub authority: Certificate,
    pub certificate: Certificate,
    pub key_pem: String,
}

/// Issues serving certificates, each with a new key.
pub struct Issuer {
    /// Without one, each certificate gets a CA of its own, whose key is then dropped.
    authority: Option<(Certificate, PrivateKey)>,
    now: Timestamp,
    not_before: Timestamp,
}

impl Issuer {
    /// An issuer whose certificates last from `now`, but are already valid by the `real` clock.
    pub fn new(now: Timestamp, real: Timestamp) -> Self {
        Self {
            authority: None,
            now,
            not_before: now.min(real).saturating_sub(CLOCK_SKEW).unwrap_or(now),
        }
    }

    /// This issuer, signing with the one of `authorities` that `key` belongs to.
    pub fn signing_with(
        self,
        authorities: &[Certificate],
        key: PrivateKey,
    ) -> Result<Self, IssueError> {
        if !key.is_readable() {
            return Err(IssueError::UnreadableKey);
        }
        let authority = authorities
            .iter()
            .find(|authority| key.belongs_to(authority))
            .ok_or(IssueError::WrongKey)?;
        Ok(Self {
            authority: Some((authority.clone(), key)),
            ..self
        })
    }

    /// The user's own CA, if one was given.
    pub fn authority(&self) -> Option<&Certificate> {
        self.authority.as_ref().map(|(certificate, _)| certificate)
    }

    /// Whether this issuer could have signed with `authority`.
    pub fn has_issued(&self, authority: &Certificate) -> bool {
        match self.authority() {
            Some(own) => own == authority,
            None => Self::has_made(authority),
        }
    }

    /// Whether `authority` is a CA that some issuer has made for itself.
    pub fn has_made(authority: &Certificate) -> bool {
        authority.common_name.starts_with(AUTHORITY_PREFIX)
    }

    /// Whether `certificate` is in the second half of its life, and a new one would do better.
    pub fn should_renew(&self, certificate: &Certificate) -> bool {
        let new_lifetime = self.not_after().duration_since(self.now);
        certificate.remaining(self.now) < certificate.lifetime().min(new_lifetime) / 2
    }

    fn not_after(&self) -> Timestamp {
        let full_term = self.now.saturating_add(VALIDITY).unwrap_or(Timestamp::MAX);
        match self.authority() {
            Some(authority) => authority.not_after.min(full_term),
            None => full_term,
        }
    }

    /// A verified certificate for `names`. The first is its common name.
    pub fn issue(&self, names: &[String]) -> Result<Issued, IssueError> {
        let name = names.first().map_or("", String::as_str);
        let (authority, authority_key) = match &self.authority {
            Some((certificate, key)) => (certificate.clone(), key.key_pair()?),
            None => self.new_authority(name)?,
        };
        let signer =
            rcgen::Issuer::from_ca_cert_der(&authority.der.as_slice().into(), authority_key)?;

        let mut params = self.params(name, names)?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = parse(&params.signed_by(&key, &signer)?)?;

        verify(from_ref(&certificate), from_ref(&authority), self.now).map_err(refused)?;
        Ok(Issued {
            authority,
            certificate,
            key_pem: key.serialize_pem(),
        })
    }

    fn new_authority(&self, name: &str) -> Result<(Certificate, KeyPair), IssueError> {
        let mut params = self.params(&format!("{AUTHORITY_PREFIX}{name}"), &[])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Ok((parse(&params.self_signed(&key)?)?, key))
    }

    fn params(&self, common_name: &str, names: &[String]) -> Result<CertificateParams, IssueError> {
        let common_name: String = common_name.chars().take(LONGEST_COMMON_NAME).collect();
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name = DistinguishedName::new();
        params
            .distinguished_name
            .push(DnType::CommonName, common_name);
        params.not_before = date_time(self.not_before)?;
        params.not_after = date_time(self.not_after())?;
        Ok(params)
    }
}

fn refused(refusal: Refusal) -> IssueError {
    IssueError::Refused(match refusal {
        Refusal::Expired(_) | Refusal::NotYetValid(_) => "the CA has expired or is not yet valid",
        Refusal::Unusable { reason, .. } => reason,
        Refusal::UnknownAuthority { .. } => {
            "its subject repeats an attribute, which caulk cannot write as an issuer"
        }
    })
}

/// `time` as rcgen takes it.
pub(super) fn date_time(time: Timestamp) -> Result<time::OffsetDateTime, rcgen::Error> {
    time::OffsetDateTime::from_unix_timestamp(time.as_second()).map_err(|_| rcgen::Error::Time)
}

/// What rcgen has issued, read back.
pub(super) fn parse(certificate: &rcgen::Certificate) -> Result<Certificate, rcgen::Error> {
    Certificate::from_der(certificate.der()).ok_or(rcgen::Error::CouldNotParseCertificate)
}
