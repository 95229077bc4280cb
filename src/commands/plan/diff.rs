//! `--diff`: an object before and after, with nothing private in it.

use serde_json::Value;
use similar::TextDiff;

use crate::context::Context;
use crate::history::deletions;
use crate::manifest::{FieldPath, Fields, Object, masked};
use crate::pki::encode_base64;
use crate::repair::embedded::Embedded;
use crate::trust::{TlsSecret, bundle_of};

const CONTEXT_LINES: usize = 3;
/// kubectl keeps a copy of the whole object here.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Compares the objects of one release.
pub struct Differ {
    private: Vec<String>,
}

impl Differ {
    /// One that hides the values of the release's Secrets, before and after, wherever they stand.
    pub fn of<'a>(context: Context<'a>, removed: &'a [Object]) -> Self {
        let rendered = context.input.of_kind("Secret");
        let secrets = rendered.flat_map(|it| context.live(it).found().into_iter().chain([it]));
        let mut private = values_of(secrets.chain(deletions::deleted(context)).chain(removed));
        for index in 0..private.len() {
            let value = &private[index];
            private.extend([encode_base64(value.as_bytes()), value.replace('\'', "''")]);
        }
        private.sort();
        private.dedup();
        Self { private }
    }

    /// The lines of a unified diff. Null stands for an object that is not there.
    pub fn diff(&self, before: &Value, after: &Value) -> String {
        let [old, new] =
            [(before, &Value::Null), (after, before)].map(|(it, earlier)| text_of(it, earlier));
        let diff = TextDiff::from_lines(&old, &new);
        let mut hunks = Vec::new();
        for hunk in diff
            .unified_diff()
            .context_radius(CONTEXT_LINES)
            .iter_hunks()
        {
            let lines = hunk
                .iter_changes()
                .map(|it| format!("{}{}", it.tag(), it.value()));
            hunks.push(String::from_iter(lines));
        }
        let text = hunks.join("@@\n");
        let present = self.private.iter().filter(|it| {
            it.lines()
                .any(|line| text.contains(line.trim()) || line.contains(['"', '\\']))
        });
        masked(&text, present.cloned().collect())
    }
}

/// The text of each value of the Secrets among `objects`.
pub fn values_of<'a>(objects: impl Iterator<Item = &'a Object>) -> Vec<String> {
    let mut values = Vec::new();
    for secret in objects
        .filter(|it| it.kind() == "Secret")
        .map(TlsSecret::read)
    {
        let bytes = secret
            .entries
            .iter()
            .filter_map(|it| secret.bytes_of(it.key));
        values.extend(
            bytes
                .filter(|it| !it.is_empty())
                .map(|it| String::from_utf8_lossy(it).into_owned()),
        );
    }
    values
}

/// `object` as YAML. What is hidden says whether it differs from `earlier`.
fn text_of(object: &Value, earlier: &Value) -> String {
    let mut shown = object.clone();
    FieldPath::for_each_scalar(object, &mut |path, value| {
        let is_data = object["kind"] == "Secret"
            && ["/data/", "/stringData/"]
                .iter()
                .any(|it| path.pointer().starts_with(it));
        let is_private = is_data
            || path.last_key() == Some(LAST_APPLIED)
            || !Embedded::in_text(value.text()).keys.is_empty();
        let stand_in = if is_private {
            let has_changed = path.get(earlier).is_some_and(|old| old != value);
            Some(
                if has_changed {
                    "(hidden, changed)"
                } else {
                    "(hidden)"
                }
                .to_owned(),
            )
        } else {
            fingerprints(value).filter(|_| path.last_key() == Some("caBundle"))
        };
        if let Some((stand_in, place)) =
            stand_in.and_then(|it| Some((it, shown.pointer_mut(&path.pointer())?)))
        {
            *place = stand_in.into();
        }
    });
    shown.sort_all_objects();
    let text = (!shown.is_null()).then(|| serde_yaml::to_string(&shown).ok());
    text.flatten().unwrap_or_default()
}

fn fingerprints(bundle: &Value) -> Option<String> {
    let certificates = bundle_of(Some(bundle)).certificates;
    let names = Vec::from_iter(certificates.iter().map(|it| &it.fingerprint()[..16]));
    (!names.is_empty()).then(|| format!("(CA {})", names.join(", ")))
}
