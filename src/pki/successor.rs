//! Issues a CA and its certificates again, alike in all but their keys and dates.

use std::net::IpAddr;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, RsaKeySize, SanType,
};

use super::Certificate;
use super::issue::{CLOCK_SKEW, date_time, parse};

/// The successor of `authority`, then that of each of its `leaves`, each with its key as PEM.
pub fn successors(
    authority: &Certificate,
    leaves: &[Certificate],
    now: Timestamp,
) -> Result<Vec<(Certificate, String)>, rcgen::Error> {
    let (params, key) = (params_like(authority, now)?, key_like(authority)?);
    let mut issued = vec![(parse(&params.self_signed(&key)?)?, key.serialize_pem())];
    let signer = rcgen::Issuer::new(params, key);
    for leaf in leaves {
        let (mut params, key) = (params_like(leaf, now)?, key_like(leaf)?);
        // It tells the two CAs of the same name apart.
        params.use_authority_key_identifier_extension = true;
        issued.push((
            parse(&params.signed_by(&key, &signer)?)?,
            key.serialize_pem(),
        ));
    }
    Ok(issued)
}

/// Helm and caulk give a subject nothing but its common name.
fn params_like(old: &Certificate, now: Timestamp) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::CommonName, &old.common_name);
    for name in &old.dns_names {
        params
            .subject_alt_names
            .push(SanType::DnsName(name.as_str().try_into()?));
    }
    let addresses = old.ip_addresses.iter().filter_map(|bytes| {
        let v4 = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
        v4.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from))
            .ok()
    });
    params
        .subject_alt_names
        .extend(addresses.map(SanType::IpAddress));
    let start = now
        .saturating_sub(CLOCK_SKEW.min(old.lifetime() / 10))
        .unwrap_or(now);
    params.not_before = date_time(start)?;
    params.not_after = date_time(
        start
            .saturating_add(old.lifetime())
            .unwrap_or(old.not_after),
    )?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.key_usages.extend(
        old.key_type
            .rsa_bits
            .map(|_| KeyUsagePurpose::KeyEncipherment),
    );
    if old.is_ca {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
    }
    if old.has_server_and_client_usage() {
        params.extended_key_usages = vec![
            ExtendedKeyUsagePurpose::ServerAuth,
            ExtendedKeyUsagePurpose::ClientAuth,
        ];
    } else if !old.is_ca {
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    }
    Ok(params)
}

fn key_like(old: &Certificate) -> Result<KeyPair, rcgen::Error> {
    const ED25519_BYTES: usize = 32;
    let rsa = |size| KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, size);
    match old.key_type.rsa_bits {
        Some(..=2048) => rsa(RsaKeySize::_2048),
        Some(..=3072) => rsa(RsaKeySize::_3072),
        Some(_) => rsa(RsaKeySize::_4096),
        None if old.public_key.len() == ED25519_BYTES => {
            KeyPair::generate_for(&rcgen::PKCS_ED25519)
        }
        None => KeyPair::generate(),
    }
}
