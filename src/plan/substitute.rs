//! Swaps rendered certificates and keys for live ones, wherever a render has put them.

use serde_json::Value;

use crate::manifest::{FieldPath, Object, Origin};
use crate::pki::{Certificate, PrivateKey, decode_base64, encode_base64, pem};

/// A kubeconfig in a Secret holds base64 inside base64; nothing goes deeper.
const MAX_ENCODINGS: usize = 2;
/// No PEM block is shorter.
const SHORTEST_PEM: usize = 100;

#[derive(Default)]
pub struct Substitution {
    certificates: Vec<(Certificate, Certificate)>,
    swaps: Vec<Swap>,
}

struct Swap {
    rendered: String,
    live: String,
    /// A live key may go only into its own Secret.
    only_in: Option<Origin>,
}

impl Substitution {
    /// `None` if `rendered` already stands for another certificate.
    pub fn add_certificate(&mut self, rendered: &Certificate, live: &Certificate) -> Option<()> {
        if let Some((_, known)) = self.pairs().find(|(known, _)| *known == rendered) {
            return (known == live).then_some(());
        }
        self.certificates.push((rendered.clone(), live.clone()));
        self.swaps.push(Swap {
            rendered: rendered.pem(),
            live: live.pem(),
            only_in: None,
        });
        Some(())
    }

    pub fn add_key(&mut self, secret: &Object, rendered: &PrivateKey, live: &PrivateKey) {
        self.swaps.push(Swap {
            rendered: rendered.pem(),
            live: live.pem(),
            only_in: secret.origin.clone(),
        });
    }

    /// The certificates alone, from live to rendered.
    pub fn reversed(&self) -> Self {
        let mut reversed = Self::default();
        self.pairs()
            .for_each(|(rendered, live)| _ = reversed.add_certificate(live, rendered));
        reversed
    }

    /// Each rendered certificate with its live stand-in.
    pub fn pairs(&self) -> impl Iterator<Item = (&Certificate, &Certificate)> {
        self.certificates
            .iter()
            .map(|(rendered, live)| (rendered, live))
    }

    pub fn certificate(&self, rendered: &Certificate) -> Certificate {
        self.pairs()
            .find(|(known, _)| *known == rendered)
            .map_or(rendered, |(_, live)| live)
            .clone()
    }

    /// The fields of `object` that change. `None` if one holds a rendered value in a form that cannot be swapped.
    pub fn places_in(&self, object: &Object) -> Option<Vec<FieldPath>> {
        let mut places = Some(Vec::new());
        FieldPath::for_each_scalar(
            &object.value,
            &mut |path, value| match (value, &mut places) {
                (Value::String(text), Some(found)) if text.len() >= SHORTEST_PEM => {
                    match self.rewrite(object, text) {
                        Some(rewritten) if rewritten == *text => {}
                        Some(_) => found.push(path.clone()),
                        None => places = None,
                    }
                }
                _ => {}
            },
        );
        places
    }

    pub fn rewrite(&self, object: &Object, text: &str) -> Option<String> {
        self.rewrite_within(object, text, MAX_ENCODINGS)
    }

    fn rewrite_within(&self, object: &Object, text: &str, encodings: usize) -> Option<String> {
        if let Some(inner) = decode_base64(text.as_bytes())
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .filter(|_| encodings > 0)
        {
            let rewritten = self.rewrite_within(object, &inner, encodings - 1)?;
            return Some(if rewritten == inner {
                text.to_owned()
            } else {
                encode_base64(rewritten.as_bytes())
            });
        }
        let mut text = text.to_owned();
        for swap in self
            .swaps
            .iter()
            .filter(|swap| swap.only_in.is_none() || swap.only_in == object.origin)
        {
            text = text.replace(swap.rendered.trim_end(), swap.live.trim_end());
            text = text.replace(
                &encode_base64(swap.rendered.as_bytes()),
                &encode_base64(swap.live.as_bytes()),
            );
        }
        (!self.swaps.iter().any(|swap| swap.is_left_in(&text))).then_some(text)
    }
}

impl Swap {
    fn is_left_in(&self, text: &str) -> bool {
        self.rendered != self.live
            && (pem::is_quoted_in(&self.rendered, text)
                || text.contains(&encode_base64(self.rendered.as_bytes())))
    }
}
