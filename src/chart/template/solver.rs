//! Chooses values that make a template's condition true or false.

use serde_json::Value;

use super::Term;
use crate::chart::values::{STAND_IN, is_empty, plain_text, set_value, value_at};

/// Values and API versions that caulk chose for a render.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choices {
    /// Each with its keys below `.Values`.
    pub values: Vec<(Vec<String>, Value)>,
    pub api_versions: Vec<String>,
}

impl Choices {
    /// The value that was chosen for `keys`.
    pub fn get(&self, keys: &[String]) -> Option<&Value> {
        let (_, value) = self.values.iter().find(|(own, _)| own == keys)?;
        Some(value)
    }

    /// `values` with the chosen ones set in them.
    pub fn applied_to(&self, mut values: Value) -> Value {
        for (keys, value) in &self.values {
            set_value(&mut values, keys, value.clone());
        }
        values
    }
}

/// What the solver may do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Means {
    /// Set booleans and compared values, but supply no stand-in.
    Switches,
    /// Fill in what is empty, and change nothing that is set.
    StandIns,
    Both,
}

/// Evaluates conditions against a chart's values, and chooses values that satisfy them.
pub struct Solver<'a> {
    pub values: &'a Value,
    /// What the user has set, which stays.
    pub pinned: &'a Value,
    pub api_versions: &'a [String],
    pub means: Means,
    pub choices: Choices,
}

impl Solver<'_> {
    /// Adds to the choices so that `term` may be `wanted`. A failure adds nothing.
    pub fn make(&mut self, term: &Term, wanted: bool) -> bool {
        if self.truth(term) == Some(wanted) {
            return true;
        }
        let before = self.choices.clone();
        let is_made = self.change(term, wanted) && self.truth(term) != Some(!wanted);
        if !is_made {
            self.choices = before;
        }
        is_made
    }

    fn change(&mut self, term: &Term, wanted: bool) -> bool {
        if let Some(keys) = term.values_keys() {
            return self.change_value(keys, wanted);
        }
        let Term::Call(function, arguments) = term else {
            return self.may_assume();
        };
        match (function.as_str(), &arguments[..]) {
            ("not" | "empty", [inner]) => self.make(inner, !wanted),
            ("and", all) if wanted => all.iter().all(|own| self.make(own, true)),
            ("or" | "coalesce", all) if !wanted => all.iter().all(|own| self.make(own, false)),
            ("and" | "or" | "coalesce", any) => self.make_one(any, wanted),
            ("eq", [left, right, ..]) => self.make_equal(left, right, wanted),
            ("ne", [left, right]) => self.make_equal(left, right, !wanted),
            ("hasKey", [map, Term::Literal(Value::String(key))]) if wanted => {
                self.make(&map.clone().below(std::slice::from_ref(key)), true)
            }
            ("Has", [Term::Literal(Value::String(version))]) if wanted => {
                self.choices.api_versions.push(version.clone());
                true
            }
            (name, [.., last]) if passes_through(name) => self.make(last, wanted),
            _ => self.may_assume(),
        }
    }

    /// Whether a condition that cannot be evaluated may be assumed to hold, for a render to
    /// confirm. Not when choosing stand-ins, since then a render has just failed.
    fn may_assume(&self) -> bool {
        self.means != Means::StandIns
    }

    /// Makes one of `terms` be `wanted`: by a switch, else by a stand-in, else by assuming it.
    fn make_one(&mut self, terms: &[Term], wanted: bool) -> bool {
        let means = self.means;
        let (known, unknown): (Vec<_>, Vec<_>) =
            terms.iter().partition(|term| self.truth(term).is_some());
        if means == Means::Both {
            self.means = Means::Switches;
            let is_made = known.iter().any(|term| self.make(term, wanted));
            self.means = means;
            if is_made {
                return true;
            }
        }
        known
            .into_iter()
            .chain(unknown)
            .any(|term| self.make(term, wanted))
    }

    fn make_equal(&mut self, left: &Term, right: &Term, wanted: bool) -> bool {
        let ((Term::Literal(literal), other) | (other, Term::Literal(literal))) = (left, right)
        else {
            return self.may_assume();
        };
        if let Some(truth) = truth_meant_by(literal) {
            return self.make(other, truth == wanted);
        }
        match unwrapped(other).values_keys() {
            Some(keys) if wanted => self.choose(keys, literal.clone()),
            Some(_) => false,
            None => self.may_assume(),
        }
    }

    fn change_value(&mut self, keys: &[String], wanted: bool) -> bool {
        let is_named_as_switch = keys.last().is_some_and(|key| is_switch_name(key));
        match self.value(keys) {
            Value::Bool(_) => self.choose(keys, wanted.into()),
            Value::Null if is_named_as_switch => self.choose(keys, wanted.into()),
            Value::Null | Value::String(_) if wanted && self.means != Means::Switches => {
                self.choose(keys, STAND_IN.into())
            }
            _ => false,
        }
    }

    fn choose(&mut self, keys: &[String], value: Value) -> bool {
        let is_off_limits = match self.means {
            Means::StandIns => !is_empty(self.value(keys)),
            Means::Switches | Means::Both => !value_at(self.pinned, keys).is_null(),
        };
        if keys.is_empty() || self.choices.get(keys).is_some() || is_off_limits {
            return false;
        }
        self.choices.values.push((keys.to_vec(), value));
        true
    }

    /// The value at `keys`: the chosen one, or else the chart's.
    pub fn value(&self, keys: &[String]) -> &Value {
        let chosen = self.choices.get(keys);
        chosen.unwrap_or_else(|| value_at(self.values, keys))
    }

    /// Whether `term` holds with these values. `None` when only a render can tell.
    pub fn truth(&self, term: &Term) -> Option<bool> {
        if let Some(keys) = term.values_keys() {
            let mut chosen = self.choices.values.iter().map(|(own, _)| own);
            let has_chosen_child =
                chosen.any(|own| own.len() > keys.len() && own.starts_with(keys));
            return Some(has_chosen_child || is_truthy(self.value(keys)));
        }
        let (function, arguments) = match term {
            Term::Call(function, arguments) => (function.as_str(), &arguments[..]),
            Term::Literal(value) => return Some(is_truthy(value)),
            _ => return None,
        };
        match (function, arguments) {
            ("not" | "empty", [inner]) => Some(!self.truth(inner)?),
            ("and", all) => self.truth_unless_any(all, false),
            ("or" | "coalesce" | "default", any) => self.truth_unless_any(any, true),
            ("eq", [left, right]) => self.equals(left, right),
            ("ne", [left, right]) => Some(!self.equals(left, right)?),
            ("hasKey", [map, key]) => {
                let keys = [map.values_keys()?, &[key.text()?.to_owned()]].concat();
                Some(!self.value(&keys).is_null())
            }
            ("Has", [version]) => {
                let version = version.text()?;
                let mut given = self.api_versions.iter().chain(&self.choices.api_versions);
                Some(given.any(|own| own == version))
            }
            ("dict" | "list", []) => Some(false),
            (name, [.., last]) if passes_through(name) => self.truth(last),
            _ => None,
        }
    }

    /// `decisive` if any term is, else its opposite if all are known.
    fn truth_unless_any(&self, terms: &[Term], decisive: bool) -> Option<bool> {
        let mut result = Some(!decisive);
        for term in terms {
            match self.truth(term) {
                Some(truth) if truth == decisive => return Some(decisive),
                Some(_) => {}
                None => result = None,
            }
        }
        result
    }

    fn equals(&self, left: &Term, right: &Term) -> Option<bool> {
        let ((Term::Literal(literal), other) | (other, Term::Literal(literal))) = (left, right)
        else {
            return None;
        };
        match unwrapped(other).values_keys().map(|keys| self.value(keys)) {
            Some(value) if !is_empty(value) => Some(plain_text(value) == plain_text(literal)),
            // A `default` in between may stand for the empty value.
            Some(_) if other.values_keys().is_some() => Some(literal == ""),
            _ => Some(self.truth(other)? == truth_meant_by(literal)?),
        }
    }
}

/// Whether a function's result is, for a condition, as good as its last argument.
fn passes_through(function: &str) -> bool {
    matches!(
        function,
        "default" | "toString" | "lower" | "trim" | "required" | "writes"
    )
}

fn unwrapped(term: &Term) -> &Term {
    match term {
        Term::Call(function, arguments) if passes_through(function) => {
            arguments.last().map_or(term, unwrapped)
        }
        _ => term,
    }
}

fn truth_meant_by(literal: &Value) -> Option<bool> {
    match plain_text(literal).as_str() {
        "true" => Some(true),
        "false" | "" => Some(false),
        _ => None,
    }
}

fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Bool(truth) => *truth,
        Value::Number(number) => number.as_f64() != Some(0.0),
        _ => !is_empty(value),
    }
}

fn is_switch_name(key: &str) -> bool {
    let key = key.to_lowercase();
    ["enable", "create", "install", "use", "deploy", "generate"]
        .iter()
        .any(|verb| key.starts_with(verb) && !key.starts_with("user"))
        || key.ends_with("enabled")
}
