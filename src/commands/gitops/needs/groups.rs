//! Sorts regenerated fields into groups that only work together: copies of one password, or a CA
//! with all that it signed.

use std::collections::{HashMap, HashSet};
use std::slice::from_ref;

use serde_json::Value;

use super::changes::Change;
use crate::input::DisjointSets;
use crate::manifest::{FieldPath, Fields};
use crate::pki::{self, Certificate};
use crate::repair::embedded::{Embedded, decode_text};

/// Shorter random words would meet by chance.
const SHORTEST_WORD: usize = 4;

/// Regenerated fields that must come from the same render.
#[derive(Default)]
pub(super) struct Group<'a> {
    pub changes: Vec<Change<'a>>,
    pub has_certificate: bool,
}

/// What a value is made of.
#[derive(Default)]
struct Contents {
    pem: Embedded,
    words: HashSet<String>,
}

/// Groups the changes that share a random word, a certificate, its key or its signer.
pub(super) fn of(changes: Vec<Change<'_>>) -> Vec<Group<'_>> {
    let contents: Vec<_> = changes.iter().map(Contents::new_in).collect();
    let mut links = DisjointSets::new(changes.len());
    link_words(&contents, &mut links);
    link_certificates(&contents, &mut links);

    let mut groups = Vec::new();
    for members in links.group(changes.into_iter().zip(&contents)) {
        let mut group = Group::default();
        for (change, contents) in members {
            group.has_certificate |= !contents.pem.certificates.is_empty();
            group.changes.push(change);
        }
        groups.push(group);
    }
    groups
}

fn link_words(contents: &[Contents], links: &mut DisjointSets) {
    let mut holders = HashMap::new();
    for (index, own) in contents.iter().enumerate() {
        for word in &own.words {
            links.join(index, *holders.entry(word).or_insert(index));
        }
    }
}

fn link_certificates(contents: &[Contents], links: &mut DisjointSets) {
    let mut holders = HashMap::<&str, (usize, &Certificate)>::new();
    for (index, own) in contents.iter().enumerate() {
        for certificate in &own.pem.certificates {
            let first = holders
                .entry(certificate.fingerprint())
                .or_insert((index, certificate));
            links.join(index, first.0);
        }
    }
    for &(holder, certificate) in holders.values() {
        for &(other, signer) in holders.values() {
            if pki::signer_of(from_ref(certificate), from_ref(signer)).is_some() {
                links.join(holder, other);
            }
        }
        for (other, own) in contents.iter().enumerate() {
            if own.pem.keys.iter().any(|key| key.belongs_to(certificate)) {
                links.join(holder, other);
            }
        }
    }
}

impl Contents {
    /// The contents of a changed value, less what the second render also has.
    fn new_in(change: &Change) -> Self {
        let (mut own, fixed) = (Self::of(change.value()), Self::of(change.again));
        own.words.retain(|word| !fixed.words.contains(word));
        own.pem
            .certificates
            .retain(|certificate| !fixed.pem.certificates.contains(certificate));
        own
    }

    fn of(value: &Value) -> Self {
        let mut contents = Self::default();
        FieldPath::for_each_scalar(value, &mut |_, scalar| contents.add(scalar.text()));
        contents
    }

    fn add(&mut self, text: &str) {
        let found = Embedded::in_text(text);
        self.pem.certificates.extend(found.certificates);
        self.pem.keys.extend(found.keys);
        let decoded = decode_text(text).unwrap_or_default();
        self.add_words(&decoded);
        // The base64 of PEM is left out, since unrelated certificates have much of it in common.
        if !decoded.contains("-----BEGIN ") {
            self.add_words(text);
        }
    }

    /// Adds the words outside PEM blocks.
    fn add_words(&mut self, text: &str) {
        let mut parts = text.split("-----BEGIN ");
        let start = parts.next();
        let after_blocks = parts.filter_map(|part| Some(part.split_once("-----END ")?.1));
        for part in start.into_iter().chain(after_blocks) {
            let words = part.split(|letter: char| !letter.is_ascii_alphanumeric());
            let words = words.filter(|word| word.len() >= SHORTEST_WORD);
            self.words.extend(words.map(str::to_owned));
        }
    }
}
