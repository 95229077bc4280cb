//! Reads from a failed render what the chart requires of its user, and supplies it.

use serde_json::Value;

use super::template::{Place, Solver, TemplateIndex, Term};
use super::values::{STAND_IN, STAND_IN_NUMBER, is_empty};
use super::{Chart, Subchart};
use crate::manifest::Fields;

const SCHEMA_FILE: &str = "values.schema.json";

/// Why a render failed.
#[derive(Debug, PartialEq, Eq)]
pub enum FailureCause {
    /// The chart wants a value that is empty: by `required`, its schema, or as a global.
    MissingValue,
    /// A `fail` under a condition.
    RefusedValues,
    Other,
}

/// A failed render of a chart.
pub struct Failure<'a> {
    pub chart: &'a Chart,
    pub index: &'a TemplateIndex<'a>,
    /// What Helm printed.
    pub message: &'a str,
    /// A dependency is absent, and so are its default values.
    pub lacks_defaults: bool,
}

impl Failure<'_> {
    /// Adds to the choices of `solver` whatever may get the render further.
    pub fn supply(&self, solver: &mut Solver) -> FailureCause {
        if self.is_from_schema() {
            return self.satisfy_schema(solver);
        }
        if let Some((_, rest)) = self.message.split_once("execution error at (") {
            let words = rest.split_once("): ").map_or("", |(_, words)| words);
            return self.satisfy_demand(words, solver);
        }
        if let Some(keys) = self.unset_value()
            && (self.lacks_defaults || keys[0] == "global")
        {
            stand_in(solver, keys, &Value::Null);
            return FailureCause::MissingValue;
        }
        FailureCause::Other
    }

    /// The file without which Helm would get further.
    pub fn culprit(&self) -> Option<String> {
        if self.is_from_schema() {
            let part = self
                .message
                .lines()
                .find_map(|line| self.chart_headed_by(line))?;
            return Some(format!("{}{SCHEMA_FILE}", part.prefix));
        }
        let (name, _) = self.position()?;
        let is_helper = name.rsplit('/').next()?.starts_with('_');
        (!is_helper).then(|| name.to_owned())
    }

    fn is_from_schema(&self) -> bool {
        self.message.contains("specifications of the schema")
    }

    /// The chart whose part of Helm's schema report starts at `line`, which reads `NAME:`.
    fn chart_headed_by(&self, line: &str) -> Option<&Subchart> {
        let name = line.strip_suffix(':')?;
        self.chart.parts.iter().find(|part| part.is_called(name))
    }

    /// The first template that the message names, with the line if it gives one.
    fn position(&self) -> Option<(&str, Option<usize>)> {
        self.message.split([' ', '(', '\n']).find_map(|word| {
            let mut fields = word.split(':');
            let name = self.chart.resolve(fields.next()?)?;
            Some((name, fields.next().and_then(|line| line.parse().ok())))
        })
    }

    /// The keys in `at <.Values.a.b>: nil pointer`, or where a function was given nothing.
    fn unset_value(&self) -> Option<Vec<String>> {
        let (_, rest) = self.message.rsplit_once(" at <")?;
        let term = Term::parse(rest.split_once(">:")?.0);
        let keys = term.values_keys()?;
        if keys.first()? == "global" {
            return Some(keys.to_vec());
        }
        Some([&self.chart.part_of(self.position()?.0)?.keys, keys].concat())
    }

    /// Answers the `required` or `fail` that raised `words`. Helm names only the outermost
    /// template, so a call in a helper is found by its message.
    fn satisfy_demand(&self, words: &str, solver: &mut Solver) -> FailureCause {
        let mut cause = FailureCause::Other;
        for (place, action) in self.index.actions_with("required") {
            for arguments in self.index.term(place.file, action).calls_of("required") {
                let [message, value] = arguments else {
                    continue;
                };
                if self.is_raised_by(place, message, words) {
                    cause = FailureCause::MissingValue;
                } else if !self.is_certain_to_run(place, solver) {
                    continue;
                }
                if solver.truth(value) == Some(false) {
                    self.require(value, solver);
                }
            }
        }
        if cause == FailureCause::MissingValue {
            return cause;
        }
        for (place, action) in self.index.actions_with("fail") {
            let (term, guard) = (self.index.term(place.file, action), self.index.guard(place));
            if let Some([message]) = term.calls_of("fail").first()
                && self.is_raised_by(place, message, words)
                && guard.parts().len() > 1
            {
                solver.make(&guard, false);
                cause = FailureCause::RefusedValues;
            }
        }
        cause
    }

    fn is_raised_by(&self, place: Place, message: &Term, words: &str) -> bool {
        let file = &self.index.files[place.file];
        let mut texts = message.parts().into_iter().filter_map(Term::text);
        self.position() == Some((file.name, Some(file.template.line_of(place.offset))))
            || texts.any(|text| {
                let longest = text.split(['%', '\n']).max_by_key(|own| own.len());
                let fixed = longest.and_then(|own| own.get(1..)).unwrap_or_default();
                fixed.len() > 3 && words.contains(fixed.trim())
            })
    }

    /// Whether the call at `place` runs with these values. Answering it early saves a render.
    fn is_certain_to_run(&self, place: Place, solver: &Solver) -> bool {
        let template = &self.index.files[place.file].template;
        template.definition_at(place.offset).is_none()
            && solver.truth(&self.index.guard(place)) == Some(true)
    }

    fn require(&self, value: &Term, solver: &mut Solver) {
        match value.values_keys() {
            // `required` accepts false, zero and empty collections.
            Some(keys) if !solver.value(keys).is_null() && *solver.value(keys) != "" => {}
            Some(keys) => {
                let schema = self.chart.document(SCHEMA_FILE);
                stand_in(solver, keys.to_vec(), schema_at(&schema, keys));
            }
            None => _ = solver.make(value, true),
        }
    }

    fn satisfy_schema(&self, solver: &mut Solver) -> FailureCause {
        let (mut prefix, mut schema) = (&[][..], Value::Null);
        for line in self.message.lines() {
            if let Some(part) = self.chart_headed_by(line) {
                let file = format!("{}{SCHEMA_FILE}", part.prefix);
                (prefix, schema) = (&part.keys, self.chart.document(&file));
            }
            for own in keys_in_complaint(line) {
                let keys = [prefix, &own].concat();
                if solver.choices.get(&keys).is_none() && !is_empty(solver.value(&keys)) {
                    return FailureCause::Other;
                }
                stand_in(solver, keys, schema_at(&schema, &own));
            }
        }
        FailureCause::MissingValue
    }
}

/// The values that a line of Helm's schema report is about. Helm 3.18 changed its wording.
fn keys_in_complaint(line: &str) -> Vec<Vec<String>> {
    let Some((place, complaint)) = line.strip_prefix("- ").and_then(|own| own.split_once(": "))
    else {
        return Vec::new();
    };
    let keys: Vec<_> = match place.strip_prefix("at '") {
        Some(pointer) => pointer.trim_end_matches('\'').split('/').skip(1).collect(),
        None if place == "(root)" => Vec::new(),
        None => place.split('.').collect(),
    };
    let missing: Vec<_> = if complaint.starts_with("missing propert") {
        complaint.split('\'').skip(1).step_by(2).collect()
    } else {
        complaint.strip_suffix(" is required").into_iter().collect()
    };
    let keys: Vec<_> = keys.into_iter().map(str::to_owned).collect();
    if missing.is_empty() {
        return vec![keys];
    }
    missing
        .into_iter()
        .map(|name| [&keys[..], &[name.to_owned()]].concat())
        .collect()
}

fn schema_at<'a>(root: &'a Value, keys: &[String]) -> &'a Value {
    keys.iter().fold(dereferenced(root, root), |schema, key| {
        dereferenced(root, &schema["properties"][key])
    })
}

fn dereferenced<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    let pointer = schema["$ref"].text().strip_prefix('#');
    pointer.and_then(|own| root.pointer(own)).unwrap_or(schema)
}

/// Chooses a value of the type that `schema` asks for, unless one has been tried.
fn stand_in(solver: &mut Solver, keys: Vec<String>, schema: &Value) {
    if keys.is_empty() || solver.choices.get(&keys).is_some() || !is_empty(solver.value(&keys)) {
        return;
    }
    let allowed = schema["enum"].items().iter().find(|own| !is_empty(own));
    let kind = schema["type"].strings().find(|kind| *kind != "null");
    let last = keys[keys.len() - 1].to_lowercase();
    let value = match (allowed, kind.or(schema["type"].as_str())) {
        (Some(allowed), _) => allowed.clone(),
        (_, Some("integer" | "number")) => STAND_IN_NUMBER.into(),
        (_, Some("boolean")) => false.into(),
        (_, None) if last.ends_with("enabled") => false.into(),
        (_, Some("object")) => Value::Object(serde_json::Map::new()),
        (_, Some("array")) => vec![STAND_IN].into(),
        _ => STAND_IN.into(),
    };
    solver.choices.values.push((keys, value));
}

#[cfg(test)]
mod tests {
    use super::keys_in_complaint;

    #[test]
    fn both_wordings_of_a_schema_report_are_read() {
        for (line, expected) in [
            ("- at '': missing property 'z'", &["z"][..]),
            ("- at '/q': missing properties 'a', 'b'", &["q.a", "q.b"]),
            ("- at '/a/m': minLength: got 0, want 1", &["a.m"]),
            ("- (root): z is required", &["z"]),
            ("- a.m: String length must be greater than 0", &["a.m"]),
            ("web:", &[]),
        ] {
            let keys = keys_in_complaint(line);
            let keys: Vec<_> = keys.iter().map(|own| own.join(".")).collect();
            assert_eq!(keys, expected, "{line}");
        }
    }
}
