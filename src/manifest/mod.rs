//! A YAML stream as objects, and edits to those objects as bytes.
//!
//! Nothing is ever re-emitted: an edit splices the bytes of one field, and is
//! checked by parsing the result. This module knows nothing of certificates.

mod content;
mod data;
mod dialect;
mod difference;
mod edit;
mod emit;
mod encoding;
mod inventory;
mod layout;
mod lines;
mod locate;
mod mask;
mod object;
mod one_line;
mod path;
mod quick_reader;
mod read;
mod scalar;
mod schema;
mod shared_anchors;
mod shell;
mod splice;
mod splice_mapping;
mod split;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

pub use content::Content;
pub use data::{DataError, read_first_document, read_json, read_value};
pub use difference::differences;
pub use edit::{Action, Edit};
pub use encoding::to_utf8;
use encoding::{decode, encode};
pub use inventory::Inventory;
pub(crate) use layout::Layout;
pub use locate::Locator;
pub use mask::masked;
pub use object::{Fields, Object, ObjectName, Origin};
pub use path::{FieldPath, Step};
pub use schema::Schemas;
pub use shell::shell_word;
pub use syntax::slip_near;

/// What messages call standard input.
pub const STDIN_NAME: &str = "<stdin>";
/// The largest input that caulk reads.
pub const MAX_INPUT_BYTES: usize = 256 << 20;

/// Why a stream could not be read or edited.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{file} is over the input limit of 256 MiB")]
    TooLarge { file: Arc<str> },
    #[error("{file} starts as UTF-16 but is cut short or damaged; save it as UTF-8")]
    Encoding { file: Arc<str> },
    #[error("{file}:{line}: {limit}")]
    Limit {
        file: Arc<str>,
        line: usize,
        limit: &'static str,
    },
    #[error(
        "{file}:{line}: cannot change {field} without disturbing the YAML around it; \
         simplify it, or annotate the object with caulk/keep: \"true\""
    )]
    Uneditable {
        file: Arc<str>,
        line: usize,
        field: FieldPath,
    },
}

/// A document that did not parse. It passes through every edit untouched.
#[derive(Debug, Clone)]
pub struct Unreadable {
    pub file: Arc<str>,
    pub document: usize,
    pub line: usize,
    pub column: usize,
    /// Never quotes the input, which may be a Secret.
    pub problem: &'static str,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{} was not read: {}",
            self.file, self.line, self.problem
        )
    }
}

/// A parsed YAML stream.
pub struct Manifest {
    pub file: Arc<str>,
    pub objects: Vec<Arc<Object>>,
    pub unreadable: Vec<Unreadable>,
    /// The stream is a kustomize function's `ResourceList`.
    pub is_resource_list: bool,
    text: Arc<Vec<u8>>,
    encoding: &'static encoding_rs::Encoding,
    documents: Vec<Range<usize>>,
}

impl Manifest {
    /// Reads UTF-8 or UTF-16 `bytes`. A document with a syntax error goes to `unreadable`.
    pub fn parse(file: &str, bytes: Vec<u8>, schemas: Schemas) -> Result<Self, Error> {
        let file = Arc::<str>::from(file);
        if bytes.len() > MAX_INPUT_BYTES {
            return Err(Error::TooLarge { file });
        }
        let Some((text, encoding)) = decode(bytes) else {
            return Err(Error::Encoding { file });
        };
        let mut manifest = Self {
            file,
            objects: Vec::new(),
            unreadable: Vec::new(),
            is_resource_list: false,
            documents: split::documents(&text),
            text: Arc::new(text),
            encoding,
        };
        manifest.read_documents(schemas)?;
        Ok(manifest)
    }

    /// The stream as UTF-8.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// The bytes of each document, without its `---`.
    pub fn documents(&self) -> impl Iterator<Item = &[u8]> {
        self.documents.iter().map(|range| &self.text[range.clone()])
    }

    /// The value of one of its objects with all that [`Object`] leaves out of a CRD.
    pub fn whole(&self, object: &Object) -> Option<Value> {
        let origin = object.origin.as_ref().filter(|it| it.file == self.file)?;
        let document = read_value(&self.text[self.documents[origin.document].clone()])?;
        Some(origin.path.read(&document).clone())
    }

    /// The stream with `edits` applied and `additions` as new objects, in its own encoding.
    pub fn rewrite<'a>(
        &self,
        edits: impl IntoIterator<Item = (&'a Origin, &'a Edit)>,
        additions: &[Value],
    ) -> Result<Cow<'_, [u8]>, Error> {
        let mut by_document = BTreeMap::<usize, Vec<Edit>>::new();
        for (origin, edit) in edits {
            by_document.entry(origin.document).or_default().push(Edit {
                path: origin.path.join(&edit.path),
                action: edit.action.clone(),
            });
        }
        // A kustomize function prints one `ResourceList`, so new objects join its items.
        let list = match self.objects.first() {
            Some(item) if self.is_resource_list => item.origin.as_ref(),
            _ => None,
        };
        if let Some(origin) = list
            && !additions.is_empty()
        {
            let edit = Edit {
                path: FieldPath::of("items"),
                action: Action::Prepend(additions.to_vec()),
            };
            by_document.entry(origin.document).or_default().push(edit);
        }

        if by_document.is_empty() && additions.is_empty() && self.encoding == encoding_rs::UTF_8 {
            return Ok(Cow::Borrowed(&self.text));
        }
        let mut output = Vec::with_capacity(self.text.len());
        let mut copied = 0;
        for (document, edits) in by_document {
            let range = &self.documents[document];
            let edited = str::from_utf8(&self.text[range.clone()])
                .ok()
                .and_then(|text| edit::apply(text, &edits))
                .ok_or_else(|| Error::Uneditable {
                    file: self.file.clone(),
                    line: self.first_line(document),
                    field: edits[0].path.clone(),
                })?;
            output.extend_from_slice(&self.text[copied..range.start]);
            output.extend_from_slice(edited.as_bytes());
            copied = range.end;
        }
        output.extend_from_slice(&self.text[copied..]);
        if list.is_none() {
            for object in additions {
                emit::append_document(&mut output, object);
            }
        }
        Ok(encode(output, self.encoding).into())
    }

    fn past_limit(&self, document: usize, limit: &'static str) -> Error {
        Error::Limit {
            file: self.file.clone(),
            line: self.first_line(document),
            limit,
        }
    }

    fn first_line(&self, document: usize) -> usize {
        memchr::memchr_iter(b'\n', &self.text[..self.documents[document].start]).count() + 1
    }
}
