//! Reads Go templates as far as lint needs: what guards a line, and which line wrote a key.
//!
//! Nothing here runs a template. Every conclusion is a guess that a real render confirms.

mod edit;
mod expression;
mod index;
mod marks;
mod solver;
mod syntax;

pub use edit::{TemplateAction, TemplateEdit, edit_template, sole_option};
pub use expression::Term;
pub use index::{Place, TemplateIndex};
pub use marks::{Marks, TemplateLine};
pub use solver::{Choices, Means, Solver};
pub use syntax::{ActionKind, Template, lines};
pub(super) use syntax::{is_word_letter, quoted_length};
