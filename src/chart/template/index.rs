//! All the templates of a chart, and what their conditions mean in terms of its values.

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;

use super::Term;
use super::syntax::{Action, ActionKind, Template};
use crate::chart::{Chart, Subchart};

/// Variables and helpers can refer to each other without end, so reading one term has a budget.
const MAX_STEPS: usize = 400;

/// An offset in one of the templates of a [`TemplateIndex`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub file: usize,
    pub offset: usize,
}

/// One parsed template, and the chart or subchart that it belongs to.
pub struct IndexedFile<'a> {
    /// The file's name in its [`Chart`].
    pub name: &'a str,
    pub template: Template<'a>,
    part: &'a Subchart,
}

/// The parsed templates of a chart, in which variables and helpers can be resolved.
pub struct TemplateIndex<'a> {
    pub files: Vec<IndexedFile<'a>>,
    /// The file and the body of each `define`.
    definitions: HashMap<&'a str, (usize, Range<usize>)>,
    steps: Cell<usize>,
}

impl<'a> TemplateIndex<'a> {
    /// Parses each template of `chart`, leaving out any that is damaged.
    pub fn new(chart: &'a Chart) -> Self {
        let (mut files, mut definitions) = (Vec::new(), HashMap::new());
        for (name, text) in chart.templates() {
            let (Some(template), Some(part)) = (Template::parse(text), chart.part_of(name)) else {
                continue;
            };
            for branch in &template.branches {
                if let Some(defined) = template.opener(branch).defined_name() {
                    definitions.insert(defined, (files.len(), template.body(branch)));
                }
            }
            files.push(IndexedFile {
                name,
                template,
                part,
            });
        }
        Self {
            files,
            definitions,
            steps: Cell::new(0),
        }
    }

    /// Whether some template has a `define` of this name.
    pub fn defines(&self, name: &str) -> bool {
        self.definitions.contains_key(name)
    }

    /// The actions in which `word` appears.
    pub fn actions_with(&self, word: &str) -> Vec<(Place, &Action<'a>)> {
        let mut found = Vec::new();
        for (file, IndexedFile { template, .. }) in self.files.iter().enumerate() {
            for action in &template.actions {
                if action.pipeline.contains(word) {
                    let offset = action.span.start;
                    found.push((Place { file, offset }, action));
                }
            }
        }
        found
    }

    /// An action's pipeline, with each field named from the root context of the outermost chart.
    pub fn term(&self, file: usize, action: &Action) -> Term {
        self.steps.set(0);
        self.resolve_action(file, action)
    }

    /// What must be true for `place` to be reached, from the outside in.
    pub fn guard(&self, place: Place) -> Term {
        self.steps.set(0);
        let switches = self.files[place.file].part.switches.iter();
        let mut conditions: Vec<_> = switches.map(|keys| unless_switched_off(keys)).collect();
        conditions.extend(self.conditions(place));
        Term::call("and", conditions)
    }

    /// The outermost condition around `place`, as written.
    pub fn written_guard(&self, place: Place) -> Option<&'a str> {
        let template = &self.files[place.file].template;
        let branch = template.branches_at(place.offset).last()?;
        Some(template.opener(branch).pipeline).filter(|pipeline| !pipeline.is_empty())
    }

    fn conditions(&self, Place { file, offset }: Place) -> Vec<Term> {
        let template = &self.files[file].template;
        let mut conditions = Vec::new();
        for branch in template.branches_at(offset) {
            let opener = template.opener(branch);
            if !matches!(opener.kind, ActionKind::Else | ActionKind::Define) {
                conditions.push(self.resolve_action(file, opener));
            }
            for earlier in template.branches_before(branch).take(MAX_STEPS) {
                let failed = self.resolve_action(file, template.opener(earlier));
                conditions.push(Term::call("not", vec![failed]));
            }
        }
        conditions.reverse();
        conditions
    }

    fn resolve_action(&self, file: usize, action: &Action) -> Term {
        self.steps.set(self.steps.get() + 1);
        if self.steps.get() > MAX_STEPS {
            return Term::Unknown;
        }
        let pipeline = match action.pipeline.split_once(":=") {
            Some((declared, pipeline)) if declared.starts_with('$') => pipeline,
            _ => action.pipeline,
        };
        let offset = action.span.start;
        self.resolve(Place { file, offset }, Term::parse(pipeline))
    }

    fn resolve(&self, place: Place, term: Term) -> Term {
        let IndexedFile { template, part, .. } = &self.files[place.file];
        if let Some(keys) = term.values_keys() {
            let is_global = keys.first().is_some_and(|key| key == "global");
            let prefix = if is_global { &[][..] } else { &part.keys };
            return values_field(&[prefix, keys].concat());
        }
        match term {
            Term::Field(keys) => self.dot(place).below(&keys),
            Term::Variable(name, keys) => match template.declaration(&name, place.offset) {
                Some(action) => self.resolve_action(place.file, action).below(&keys),
                None => Term::Unknown,
            },
            Term::Call(function, arguments) => {
                let resolved = arguments.into_iter().map(|own| self.resolve(place, own));
                self.simplify(function, resolved.collect())
            }
            other => other,
        }
    }

    fn dot(&self, place: Place) -> Term {
        let template = &self.files[place.file].template;
        for branch in template.branches_at(place.offset) {
            let opener = template.opener(branch);
            match opener.kind {
                ActionKind::With => return self.resolve_action(place.file, opener),
                ActionKind::Range => return Term::Unknown,
                _ => {}
            }
        }
        Term::Unknown
    }

    /// Rewrites the calls that only reach into a value, or stand for a condition.
    fn simplify(&self, function: String, arguments: Vec<Term>) -> Term {
        match (function.as_str(), &arguments[..]) {
            ("tpl", [text, _]) => text.clone(),
            ("index" | "get", [map, keys @ ..]) => below_literals(map, keys),
            ("dig", [keys @ .., fallback, map]) => {
                Term::call("default", vec![fallback.clone(), below_literals(map, keys)])
            }
            ("include", [name, _]) => match name.text().and_then(|name| self.writes(name)) {
                Some(condition) => Term::call("writes", vec![name.clone(), condition]),
                None => Term::Call(function, arguments),
            },
            _ => Term::Call(function, arguments),
        }
    }

    /// The condition under which a helper writes something other than `false`.
    fn writes(&self, helper: &str) -> Option<Term> {
        const MOST_OUTPUTS: usize = 8;
        let (file, body) = self.definitions.get(helper)?.clone();
        let template = &self.files[file].template;
        let outputs = template.outputs_in(body);
        if outputs.len() > MOST_OUTPUTS {
            return None;
        }
        let mut ways = Vec::new();
        for offset in outputs {
            let mut conditions = self.conditions(Place { file, offset });
            match template.action_at(offset) {
                Some(action) => conditions.push(self.resolve_action(file, action)),
                None if template.text[template.text_around(offset)].trim() == "false" => continue,
                None => {}
            }
            ways.push(Term::call("and", conditions));
        }
        Some(Term::call("or", ways))
    }
}

fn values_field(keys: &[String]) -> Term {
    Term::Field(vec!["Values".to_owned()]).below(keys)
}

/// The condition of a dependency, which is on unless the value at `keys` is false.
fn unless_switched_off(keys: &[String]) -> Term {
    Term::call("ne", vec![values_field(keys), Term::Literal(false.into())])
}

fn below_literals(map: &Term, keys: &[Term]) -> Term {
    let keys: Option<Vec<_>> = keys
        .iter()
        .map(|key| Some(key.text()?.to_owned()))
        .collect();
    keys.map_or(Term::Unknown, |keys| map.clone().below(&keys))
}
