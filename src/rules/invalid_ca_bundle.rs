use super::finding::UNPARSABLE_BUNDLE;
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::pki::{BundleState, Defect};
use crate::trust::{Graph, TrustPoint};

pub static RULE: Rule = Rule {
    name: "invalid-ca-bundle",
    level: Severity::Error,
    summary: "A bundle is not base64 of PEM certificates, or holds a private key",
    explanation: "\
A bundle is PEM text, encoded as base64 once. The API server refuses other text when the object is \
applied. It stores DER, double base64, indented PEM and PEMs joined without a line break, and then \
fails every call.

A private key in a bundle works, but everyone who may read the object can read the key. Replace \
that key.

caulk re-encodes the bundle when it can find the certificates in it.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Authority,
    impact: Impact::Now,
    quotes_value: false,
    check: |graph: &Graph| graph.points.iter().filter_map(report).collect(),
};

fn report(point: &TrustPoint) -> Option<Finding> {
    const NOT_BASE64: &str = "illegal base64 data";
    let BundleState::Invalid(defect) = point.bundle.state else {
        return None;
    };
    // The API server reads no bundle in order to call itself, but it stores only base64.
    let is_stored = !matches!(defect, Defect::NotBase64 | Defect::RawPem);
    if point.backend.is_api_server() && is_stored && defect != Defect::PrivateKey {
        return None;
    }
    let (what, refusal, help) = match defect {
        Defect::NotBase64 => (
            "is not valid base64",
            NOT_BASE64,
            "Encode the PEM text as base64, with padding and without spaces.",
        ),
        Defect::RawPem => (
            "is PEM text that was not encoded",
            NOT_BASE64,
            "Encode it as base64, as `b64enc` does.",
        ),
        Defect::Base64Twice => (
            "is encoded as base64 twice",
            UNPARSABLE_BUNDLE,
            "Encode it once: a Secret's data is base64 already.",
        ),
        Defect::Der => (
            "holds DER, not PEM",
            UNPARSABLE_BUNDLE,
            "Convert it with `openssl x509 -inform der` before encoding it.",
        ),
        Defect::MalformedPem => (
            "holds PEM that Go cannot read",
            UNPARSABLE_BUNDLE,
            "Put each BEGIN CERTIFICATE and END CERTIFICATE marker on a line of its own, \
             without indentation.",
        ),
        Defect::NoCertificate => (
            "holds no certificate",
            UNPARSABLE_BUNDLE,
            "Set it to the base64 of the CA's PEM certificate.",
        ),
        Defect::PrivateKey => {
            let help = "Keep only certificates in the bundle, and replace the key: \
                        anyone who may read this object has seen it.";
            return Some(
                RULE.on_bundle(point, "caBundle holds a private key")
                    .help(help),
            );
        }
    };
    Some(
        RULE.on_bundle(point, format!("caBundle {what}"))
            .server_says(refusal)
            .help(help),
    )
}
