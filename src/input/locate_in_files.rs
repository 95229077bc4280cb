//! Gives each finding in a plain manifest its line there.

use std::collections::HashMap;

use super::snippet;
use crate::manifest::{Locator, Manifest};
use crate::rules::{Finding, Location};

pub fn locate_in_files(manifests: &[Manifest], findings: &mut [Finding]) {
    let by_file: HashMap<_, _> = manifests
        .iter()
        .map(|manifest| (&manifest.file, manifest))
        .collect();
    let mut locators = HashMap::new();
    for finding in findings {
        if finding.location.is_none()
            && let Some(origin) = &finding.origin
            && let Some(&manifest) = by_file.get(&origin.file)
        {
            let locator = locators
                .entry(&manifest.file)
                .or_insert_with(|| Locator::new(manifest));
            let mut location = Location {
                file: manifest.file.to_string(),
                ..Location::default()
            };
            if let Some(position) = locator.find(origin, &finding.path) {
                let value = if finding.may_show_value() {
                    position.scalar
                } else {
                    None
                };
                location.line = Some(position.line);
                location.column = Some(position.column);
                location.snippet = Some(snippet::entry(position.key, value));
            }
            finding.location = Some(location);
        }
    }
}
