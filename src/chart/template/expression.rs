//! Parses the pipeline of an action.

use serde_json::Value;

use super::syntax::{is_word_letter, quoted_length};

const MAX_DEPTH: usize = 32;

/// An expression in a Go template.
#[derive(Debug, Clone, PartialEq)]
pub enum Term {
    /// Keys below the dot; once resolved, below the chart's root context.
    Field(Vec<String>),
    /// Keys below a variable. `$` has the empty name.
    Variable(String, Vec<String>),
    Literal(Value),
    /// `a | f b` is the call `f b a`.
    Call(String, Vec<Term>),
    Unknown,
}

impl Term {
    /// Parses a pipeline. What cannot be read becomes `Unknown`.
    pub fn parse(pipeline: &str) -> Self {
        let mut parser = Parser { rest: pipeline };
        match parser.pipeline(0) {
            Some(term) if parser.rest.is_empty() => term,
            _ => Self::Unknown,
        }
    }

    /// A call of `function` with `arguments`.
    pub fn call(function: &str, arguments: Vec<Self>) -> Self {
        Self::Call(function.to_owned(), arguments)
    }

    /// The text of a string literal.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Literal(value) => value.as_str(),
            _ => None,
        }
    }

    /// The keys below `.Values`, also in a context that was passed on, as in `.root.Values`.
    pub fn values_keys(&self) -> Option<&[String]> {
        let (Self::Field(keys) | Self::Variable(_, keys)) = self else {
            return None;
        };
        let values = keys.iter().position(|key| key == "Values")?;
        Some(&keys[values + 1..])
    }

    /// This term and all within it.
    pub fn parts(&self) -> Vec<&Self> {
        let mut parts = vec![self];
        if let Self::Call(_, arguments) = self {
            parts.extend(arguments.iter().flat_map(Self::parts));
        }
        parts
    }

    /// The arguments of each call of `function` in this term.
    pub fn calls_of(&self, function: &str) -> Vec<&[Self]> {
        let mut calls = Vec::new();
        for part in self.parts() {
            if let Self::Call(name, arguments) = part
                && name == function
            {
                calls.push(arguments.as_slice());
            }
        }
        calls
    }

    /// The value that `more` names within this one.
    pub fn below(self, more: &[String]) -> Self {
        match self {
            term if more.is_empty() => term,
            Self::Field(keys) => Self::Field([&keys, more].concat()),
            Self::Variable(name, keys) => Self::Variable(name, [&keys, more].concat()),
            Self::Call(function, mut arguments) if function == "default" => {
                arguments.pop().map_or(Self::Unknown, |own| own.below(more))
            }
            _ => Self::Unknown,
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn pipeline(&mut self, mut depth: usize) -> Option<Term> {
        let mut term = self.command(None, depth)?;
        while let Some(rest) = self.rest.strip_prefix('|') {
            (self.rest, depth) = (rest, depth + 1);
            term = self.command(Some(term), depth)?;
        }
        Some(term)
    }

    fn command(&mut self, piped: Option<Term>, depth: usize) -> Option<Term> {
        if depth > MAX_DEPTH {
            return None;
        }
        let mut operands = Vec::new();
        loop {
            self.rest = self.rest.trim_start();
            if self.rest.is_empty() || self.rest.starts_with(['|', ')']) {
                break;
            }
            operands.push(self.operand(depth)?);
        }
        operands.extend(piped);
        if operands.is_empty() {
            return None;
        }
        Some(match operands.remove(0) {
            first if operands.is_empty() => first,
            Term::Call(function, _) => Term::Call(function, operands),
            // A method, such as `.Capabilities.APIVersions.Has`.
            Term::Field(mut keys) | Term::Variable(_, mut keys) => {
                Term::Call(keys.pop()?, operands)
            }
            _ => Term::Unknown,
        })
    }

    fn operand(&mut self, depth: usize) -> Option<Term> {
        match self.rest.chars().next()? {
            '(' => {
                self.rest = &self.rest[1..];
                let inner = self.pipeline(depth + 1)?;
                self.rest = self.rest.strip_prefix(')')?;
                Some(inner.below(&self.keys()))
            }
            '"' | '`' | '\'' => {
                let quoted;
                (quoted, self.rest) = self.rest.split_at(quoted_length(self.rest)?);
                let raw = &quoted[1..quoted.len() - 1];
                Some(Term::Literal(
                    serde_json::from_str(quoted).unwrap_or_else(|_| raw.into()),
                ))
            }
            '.' => Some(Term::Field(self.keys())),
            '$' => {
                self.rest = &self.rest[1..];
                Some(Term::Variable(self.word(is_word_letter), self.keys()))
            }
            _ => match self.word(|letter| is_word_letter(letter) || "-.".contains(letter)) {
                word if word.is_empty() => None,
                word => Some(match serde_json::from_str(&word) {
                    Ok(value) => Term::Literal(value),
                    Err(_) => Term::Call(word, Vec::new()),
                }),
            },
        }
    }

    fn keys(&mut self) -> Vec<String> {
        let mut keys = Vec::new();
        while let Some(rest) = self.rest.strip_prefix('.') {
            self.rest = rest;
            keys.push(self.word(is_word_letter));
        }
        keys.retain(|key| !key.is_empty());
        keys
    }

    fn word(&mut self, is_letter: impl Fn(char) -> bool) -> String {
        let rest = self.rest.trim_start_matches(is_letter);
        let word = self.rest[..self.rest.len() - rest.len()].to_owned();
        self.rest = rest;
        word
    }
}
