//! Swaps rendered certificates, keys and random values for live ones, inside any text.

use super::embedded::{MAX_ENCODINGS, decode_text};
use crate::manifest::{Object, Origin};
use crate::pki::{Certificate, PrivateKey, encode_base64};

/// Rendered values, each with the live one that replaces it.
#[derive(Default)]
pub struct Substitution {
    /// Each rendered certificate with its live stand-in.
    pub certificates: Vec<(Certificate, Certificate)>,
    swaps: Vec<Swap>,
}

struct Swap {
    rendered: String,
    live: String,
    /// A live key may go only into its own Secret.
    only_in: Option<Origin>,
    /// Only a field that holds nothing else is swapped.
    only_whole: bool,
}

impl Substitution {
    /// Swaps a certificate everywhere. False if `rendered` already has another replacement.
    pub fn add_certificate(&mut self, rendered: &Certificate, live: &Certificate) -> bool {
        if let Some(known) = self.stand_in_for(rendered) {
            return known == live;
        }
        self.certificates.push((rendered.clone(), live.clone()));
        self.swaps.push(Swap {
            rendered: rendered.pem(),
            live: live.pem(),
            only_in: None,
            only_whole: false,
        });
        true
    }

    /// Swaps a private key, within `secret` only.
    pub fn add_key(&mut self, secret: &Object, rendered: &PrivateKey, live: &PrivateKey) {
        self.swaps.push(Swap {
            rendered: rendered.pem(),
            live: live.pem(),
            only_in: secret.origin.clone(),
            only_whole: false,
        });
    }

    /// Swaps any text everywhere, or `only_whole` fields.
    pub fn add_text(&mut self, rendered: &str, live: &str, only_whole: bool) {
        self.swaps.push(Swap {
            rendered: rendered.to_owned(),
            live: live.to_owned(),
            only_in: None,
            only_whole,
        });
    }

    /// The live certificate that replaces `rendered`.
    pub fn stand_in_for(&self, rendered: &Certificate) -> Option<&Certificate> {
        self.certificates
            .iter()
            .find(|(known, _)| known == rendered)
            .map(|(_, live)| live)
    }

    /// `text`, a field of `object`, with whatever can be swapped in it.
    pub fn rewrite(&self, object: &Object, text: &str) -> String {
        self.rewrite_within(object, text, MAX_ENCODINGS)
    }

    fn rewrite_within(&self, object: &Object, text: &str, encodings: usize) -> String {
        // A password may look like base64 by chance, so the text itself is tried too.
        if encodings > 0
            && let Some(inner) = decode_text(text)
            && let rewritten = self.rewrite_within(object, &inner, encodings - 1)
            && rewritten != inner
        {
            return encode_base64(rewritten.as_bytes());
        }
        let mut text = text.to_owned();
        for swap in &self.swaps {
            let is_elsewhere = swap.only_in.is_some() && swap.only_in != object.origin;
            if is_elsewhere || swap.only_whole && text != swap.rendered {
                continue;
            }
            text = text.replace(swap.rendered.trim_end(), swap.live.trim_end());
            text = text.replace(
                &encode_base64(swap.rendered.as_bytes()),
                &encode_base64(swap.live.as_bytes()),
            );
        }
        text
    }
}
