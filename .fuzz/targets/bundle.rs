//! Any field decodes without a panic, and what is recovered from it encodes to a sound bundle.
#![no_main]

use caulk::pki::{self, Bundle, BundleState, encode_base64, pem};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The input as the field itself, as its content, and as a certificate in it.
    let as_certificate = encode_base64(pem::encode(pem::CERTIFICATE, bytes).as_bytes());
    for field in [
        String::from_utf8_lossy(bytes).into_owned(),
        encode_base64(bytes),
        as_certificate,
    ] {
        let found = Bundle::decode(&field).intended;
        let Some(first) = found.first() else { continue };
        let again = Bundle::decode(&Bundle::encode(&found));
        assert_eq!(
            (again.state, &again.certificates),
            (BundleState::Pem, &found)
        );
        let _ = (
            first.facts(""),
            first.lifetime(),
            pki::verify(&found, &found[1..], first.not_before),
            pki::signer_of(&found, &found),
        );
    }
});
