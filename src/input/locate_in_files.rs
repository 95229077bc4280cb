//! Gives each finding in a plain manifest its line there.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::comments::Comments;
use super::snippet;
use crate::manifest::{FieldPath, Locator, Manifest, Object, Origin};
use crate::rules::{Finding, Location};

/// Gives each finding its line in `manifests`, and applies the `# caulk: ignore` comments there.
pub fn locate_in_files(manifests: &[Manifest], findings: &mut [Finding]) {
    let by_file: HashMap<_, _> = manifests.iter().map(|own| (&*own.file, own)).collect();
    let (mut locators, mut comments) = (HashMap::new(), Comments::default());
    for finding in findings {
        if finding.location.is_none()
            && let Some(origin) = &finding.origin
            && let Some(&manifest) = by_file.get(&*origin.file)
        {
            let locator = locators
                .entry(&manifest.file)
                .or_insert_with(|| Locator::new(manifest));
            finding.location = Some(location_of(finding, locator, origin, &finding.path));
        }
        if let Some(location) = &finding.location
            && let Some(manifest) = by_file.get(location.file.as_str())
        {
            comments.apply(finding, manifest.text());
        }
    }
}

/// The place of the field `path` of the object at `origin`, showing what `finding` allows.
pub fn location_of(
    finding: &Finding,
    locator: &mut Locator,
    origin: &Origin,
    path: &FieldPath,
) -> Location {
    let mut location = whole_file(Path::new(&*origin.file));
    if let Some(position) = locator.find(origin, path) {
        let value = position.scalar.filter(|_| finding.may_show_value());
        location.line = Some(position.line);
        location.column = Some(position.column);
        location.snippet = Some(snippet::entry(position.key, value));
    }
    location
}

/// A location with no line.
pub fn whole_file(file: &Path) -> Location {
    Location {
        file: file.display().to_string(),
        ..Location::default()
    }
}

/// Indexes objects by their origin, which is how a finding refers to one.
pub fn by_origin(objects: &[Arc<Object>]) -> HashMap<&Option<Origin>, &Object> {
    objects.iter().map(|own| (&own.origin, &**own)).collect()
}
