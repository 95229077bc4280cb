//! Helm 4 hands a post-renderer each template's output as it is, where plain Helm adds a final
//! newline. A block scalar at the very end of a template therefore loses its last one.

use crate::helm::{self, RenderedRelease};
use crate::manifest::{self, FieldPath, Fields, Manifest};

/// A notice for each template of `manifest` to which that happens.
pub fn notices(rendering: &RenderedRelease, manifest: &Manifest) -> Vec<String> {
    let mut notices = Vec::new();
    if !rendering.is_from_helm4() {
        return notices;
    }
    let sources = helm::source_files(manifest);
    for (path, template) in rendering.templates() {
        if !lacks_final_newline(&template) {
            continue;
        }
        let mut documents = manifest.documents().zip(&sources);
        let loses_one = documents.any(|(document, source)| {
            let own_path = source.and_then(|source| Some(source.split_once('/')?.1));
            own_path == Some(path) && ends_in_block_scalar(document, &template)
        });
        if loses_one {
            notices.push(format!(
                "{path} ends in a block scalar without a newline, so under any post-renderer \
                 Helm 4 drops that value's last newline; end the file with one"
            ));
        }
    }
    notices
}

fn lacks_final_newline(template: &str) -> bool {
    let last_line = template.rsplit('\n').next().unwrap_or_default().trim();
    !last_line.is_empty() && !last_line.starts_with("{{ end")
}

/// Of a template's documents, only the one that ends as the template does is its last.
fn ends_in_block_scalar(document: &[u8], template: &str) -> bool {
    let mut last = String::new();
    let value = manifest::read_value(document).unwrap_or_default();
    FieldPath::for_each_scalar(&value, &mut |_, scalar| last = scalar.text().to_owned());
    let literal_end = template.rsplit(['\n', '}']).next().unwrap_or_default();
    let endings = [literal_end, last.lines().next_back().unwrap_or_default()];
    let text = document.trim_ascii_end();
    last.ends_with('\n')
        && endings
            .iter()
            .all(|it| text.ends_with(it.trim().as_bytes()))
}
