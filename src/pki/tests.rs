use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, DnType, ExtendedKeyUsagePurpose,
    GeneralSubtree, IsCa, KeyPair, KeyUsagePurpose, NameConstraints, date_time_ymd,
};

use super::*;

const HOST: &str = "hook.ns.svc";

type Adjust = fn(&mut CertificateParams);

fn now() -> Timestamp {
    "2027-01-01T00:00:00Z".parse().unwrap()
}

struct Made {
    certificate: Certificate,
    signer: rcgen::Issuer<'static, KeyPair>,
}

fn make(name: &str, parent: Option<&Made>, adjust: impl FnOnce(&mut CertificateParams)) -> Made {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    adjust(&mut params);
    let key = KeyPair::generate().unwrap();
    let signed = match parent {
        Some(parent) => params.signed_by(&key, &parent.signer),
        None => params.self_signed(&key),
    };
    Made {
        certificate: Certificate::from_der(signed.unwrap().der()).unwrap(),
        signer: rcgen::Issuer::new(params, key),
    }
}

fn authority(
    name: &str,
    parent: Option<&Made>,
    adjust: impl FnOnce(&mut CertificateParams),
) -> Made {
    make(name, parent, |params| {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        adjust(params);
    })
}

fn leaf(parent: Option<&Made>) -> Made {
    make(HOST, parent, |params| {
        params.subject_alt_names = vec![rcgen::SanType::DnsName(HOST.try_into().unwrap())]
    })
}

fn certificates(made: &[&Made]) -> Vec<Certificate> {
    made.iter().map(|made| made.certificate.clone()).collect()
}

fn judge(served: &[&Made], roots: &[&Made]) -> Result<usize, Refusal> {
    verify(&certificates(served), &certificates(roots), now()).map(|path| path.len())
}

#[test]
fn accepts_what_go_accepts() {
    let root = authority("root", None, |_| {});
    let namesake = authority("root", None, |_| {});
    let middle = authority("middle", Some(&root), |_| {});
    let (direct, deep, alone) = (leaf(Some(&root)), leaf(Some(&middle)), leaf(None));
    assert_eq!(judge(&[&direct], &[&namesake, &root]).unwrap(), 2);
    assert_eq!(judge(&[&deep, &middle], &[&root]).unwrap(), 3);
    assert_eq!(judge(&[&deep], &[&middle]).unwrap(), 2);
    assert_eq!(judge(&[&direct], &[&direct]).unwrap(), 1);
    assert_eq!(judge(&[&alone], &[&alone]).unwrap(), 1);
    assert!(matches!(
        judge(&[&deep], &[&root]),
        Err(Refusal::UnknownAuthority { impostor: None })
    ));
    assert!(matches!(
        judge(&[&direct], &[&namesake]),
        Err(Refusal::UnknownAuthority { impostor: Some(_) })
    ));
}

#[test]
fn refuses_an_unfit_authority() {
    let refusal = |adjust: Adjust| {
        let root = authority("root", None, adjust);
        judge(&[&leaf(Some(&root))], &[&root]).unwrap_err()
    };
    assert!(matches!(
        refusal(|ca| ca.not_after = date_time_ymd(2026, 1, 1)),
        Refusal::Expired(_)
    ));
    assert!(matches!(
        refusal(|ca| ca.not_before = date_time_ymd(2028, 1, 1)),
        Refusal::NotYetValid(_)
    ));
    let unusable: [(Adjust, &str); 5] = [
        (|ca| ca.is_ca = IsCa::ExplicitNoCa, "cannot sign"),
        (
            |ca| ca.key_usages = vec![KeyUsagePurpose::DigitalSignature],
            "cannot sign",
        ),
        (
            |ca| ca.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth],
            "key usage",
        ),
        (
            |ca| {
                let excluded_subtrees = vec![GeneralSubtree::DnsName("ns.svc".into())];
                ca.name_constraints = Some(NameConstraints {
                    permitted_subtrees: Vec::new(),
                    excluded_subtrees,
                });
            },
            "not authorized",
        ),
        (
            |ca| {
                let mut extension =
                    CustomExtension::from_oid_content(&[1, 3, 6, 1, 4, 1, 32473, 1], vec![5, 0]);
                extension.set_criticality(true);
                ca.custom_extensions.push(extension);
            },
            "critical extension",
        ),
    ];
    for (adjust, words) in unusable {
        assert!(
            matches!(refusal(adjust), Refusal::Unusable { reason, .. } if reason.contains(words)),
            "{words}"
        );
    }
}

#[test]
fn a_remembered_signature_holds_for_its_own_pair_only() {
    let (root, namesake) = (
        authority("root", None, |_| {}),
        authority("root", None, |_| {}),
    );
    let (ours, theirs) = (leaf(Some(&root)), leaf(Some(&namesake)));
    let both = certificates(&[&root, &namesake]);
    for _ in 0..2 {
        assert_eq!(signer_of(&certificates(&[&ours]), &both), Some(&both[0]));
        assert_eq!(signer_of(&certificates(&[&theirs]), &both), Some(&both[1]));
        assert_eq!(signer_of(&certificates(&[&theirs]), &both[..1]), None);
    }
    assert_eq!(signer_of(&[], &both), None);
}

#[test]
fn a_certificate_is_known_by_its_bytes() {
    let (one, other) = (leaf(None).certificate, leaf(None).certificate);
    let reread = Certificate::from_der(&one.der).unwrap();
    assert_eq!(one.fingerprint(), sha256_hex(&one.der));
    assert_eq!(HashSet::from([one, reread, other]).len(), 2);
    assert_eq!(
        sha256_hex(b"abc"),
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
}

fn self_signed(key: Result<KeyPair, rcgen::Error>) -> Certificate {
    let signed = CertificateParams::default().self_signed(&key.unwrap());
    Certificate::from_der(signed.unwrap().der()).unwrap()
}

fn one_of_each_key_type() -> [Certificate; 5] {
    [
        KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
        KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384),
        KeyPair::generate_for(&rcgen::PKCS_ED25519),
        KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, rcgen::RsaKeySize::_2048),
        KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, rcgen::RsaKeySize::_3072),
    ]
    .map(self_signed)
}

#[test]
fn a_key_type_is_an_algorithm_and_a_size() {
    let (firsts, seconds) = (one_of_each_key_type(), one_of_each_key_type());
    for (i, first) in firsts.iter().enumerate() {
        for (j, second) in seconds.iter().enumerate() {
            assert_eq!(first.has_same_key_type(second), i == j, "{i} and {j}");
        }
    }
}

#[test]
fn a_wildcard_covers_one_whole_label() {
    for name in ["HOOK.NS.SVC", "*.ns.svc"] {
        assert!(Certificate::name_covers(name, HOST), "{name}");
    }
    for name in [
        "hook.ns",
        "*.svc",
        "*.*.svc",
        "ho*.ns.svc",
        "hook.ns.svc.",
        "hook.ns.svc.cluster.local",
    ] {
        assert!(!Certificate::name_covers(name, HOST), "{name}");
    }
}

#[test]
fn classifies_and_recovers_bundles() {
    let ca = authority("root", None, |_| {}).certificate;
    let (pem, b64) = (ca.pem(), |text: &str| encode_base64(text.as_bytes()));
    let key = KeyPair::generate().unwrap().serialize_pem();
    for (field, state) in [
        (b64(&pem), BundleState::Pem),
        (
            b64(&format!("junk\n{}", pem.replace('\n', "\r\n").trim_end())),
            BundleState::Pem,
        ),
        (pem.clone(), BundleState::Invalid(Defect::RawPem)),
        (
            format!("{} ", b64(&pem)),
            BundleState::Invalid(Defect::NotBase64),
        ),
        (b64(&b64(&pem)), BundleState::Invalid(Defect::Base64Twice)),
        (encode_base64(&ca.der), BundleState::Invalid(Defect::Der)),
        (
            b64(&pem.replace('\n', " ")),
            BundleState::Invalid(Defect::MalformedPem),
        ),
        (
            b64(&format!("{key}{pem}")),
            BundleState::Invalid(Defect::PrivateKey),
        ),
    ] {
        let bundle = Bundle::decode(&field);
        assert_eq!(
            (bundle.state, &bundle.intended[..]),
            (state, std::slice::from_ref(&ca))
        );
    }
    for field in [
        "Cg==",
        "${CA_BUNDLE}",
        "__CA__",
        "<base64 CA>",
        "CA_PEM",
        "changeme",
        "XG4=",
    ] {
        assert_eq!(
            Bundle::decode(field).state,
            BundleState::Placeholder,
            "{field}"
        );
    }
    assert_eq!(Bundle::decode("").state, BundleState::Empty);
    assert_eq!(
        Bundle::decode("not base64!").state,
        BundleState::Invalid(Defect::NotBase64)
    );
    assert!(
        Bundle::decode(&b64(&format!("{}{pem}", pem.trim_end())))
            .certificates
            .is_empty()
    );
}

#[test]
fn issues_for_the_real_clock_and_renews_past_half_life() {
    let years = |count: i64| now() + SignedDuration::from_hours(count * 365 * 24);
    let issued = Issuer::new(years(1), now()).issue(&[HOST.into()]).unwrap();
    assert!(
        verify(
            std::slice::from_ref(&issued.certificate),
            &[issued.authority],
            now()
        )
        .is_ok()
    );
    assert!(issued.certificate.covers(HOST));
    assert!(PrivateKey::all_in(issued.key_pem.as_bytes())[0].belongs_to(&issued.certificate));
    assert!(!Issuer::new(years(5), now()).should_renew(&issued.certificate));
    assert!(Issuer::new(years(7), now()).should_renew(&issued.certificate));
}
