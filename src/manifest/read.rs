//! Turns the documents of a stream into objects.

use std::sync::Arc;

use rayon::prelude::*;
use serde_json::Value;

use super::content::Source;
use super::locate::Lines;
use super::syntax::{self, AliasBudget, Failure};
use super::{
    Error, FieldPath, Manifest, Object, Origin, Schemas, Unreadable, object, quick_reader, schema,
};

/// A smaller stream takes less time to read than threads take to start.
const SMALLEST_PARALLEL: usize = 256 << 10;
/// Documents that are read at one time. It bounds the memory that uncollected results take.
const BATCH: usize = 4096;

/// What one document holds.
struct Document {
    objects: Vec<Arc<Object>>,
    is_resource_list: bool,
}

impl Manifest {
    /// Fills in `objects` and `unreadable`, in parallel for a large stream.
    pub(super) fn read_documents(&mut self, schemas: Schemas) -> Result<(), Error> {
        let (mut budget, mut lines) = (AliasBudget::default(), None);
        for first in (0..self.documents.len()).step_by(BATCH) {
            let batch = first..self.documents.len().min(first + BATCH);
            let read_quickly = |index| self.read_quickly(index, schemas);
            let quick: Vec<_> = if self.text.len() < SMALLEST_PARALLEL {
                batch.clone().map(read_quickly).collect()
            } else {
                batch.clone().into_par_iter().map(read_quickly).collect()
            };
            for (index, quick) in batch.zip(quick) {
                match quick.map_or_else(|| self.read_in_full(index, &mut budget), Ok) {
                    Ok(document) => {
                        self.is_resource_list |= document.is_resource_list;
                        self.objects.extend(document.objects);
                    }
                    Err(Failure::Limit(limit)) => return Err(self.past_limit(index, limit)),
                    Err(Failure::Syntax(offset, problem)) => {
                        let lines = lines.get_or_insert_with(|| Lines::of(&self.text));
                        let offset = self.documents[index].start + offset;
                        let (line, column) = lines.at(&self.text, offset);
                        self.unreadable.push(Unreadable {
                            file: self.file.clone(),
                            document: index,
                            line,
                            column,
                            problem,
                        });
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads a document by a fast path, if one applies. None takes aliases, so none needs a budget.
    fn read_quickly(&self, index: usize, schemas: Schemas) -> Option<Document> {
        let range = self.documents[index].clone();
        let text = &self.text[range.clone()];
        if schemas == Schemas::Skip
            && let Some(value) = schema::read_without_versions(text)
        {
            return Some(self.document(index, value, None));
        }
        let value = quick_reader::read(str::from_utf8(text).ok()?)?;
        Some(self.document(index, value, Source::of(&self.text, range)))
    }

    fn read_in_full(&self, index: usize, budget: &mut AliasBudget) -> Result<Document, Failure> {
        let value = syntax::read(&self.text[self.documents[index].clone()], budget)?;
        Ok(self.document(index, value, None))
    }

    fn document(&self, index: usize, value: Value, source: Option<Source>) -> Document {
        let origin = Origin {
            file: self.file.clone(),
            document: index,
            path: FieldPath::default(),
        };
        let mut document = Document {
            objects: Vec::new(),
            is_resource_list: object::is_resource_list(&value),
        };
        object::collect(value, origin, source, &mut document.objects);
        document
    }
}
