//! `--accept` and `accept`: the damage that the user has agreed to.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, ensure};

use crate::rules::Finding;

/// `RULE`, or `RULE:KIND/NAME` for one object.
#[derive(Debug, Clone)]
pub struct Acceptance {
    rule: String,
    object: Option<String>,
}

impl Acceptance {
    /// The narrowest one that covers `finding`.
    pub fn of(finding: &Finding) -> Self {
        Self {
            rule: finding.rule.name.to_owned(),
            object: finding.object.as_ref().map(ToString::to_string),
        }
    }

    /// Whether it lets `finding` through.
    pub fn covers(&self, finding: &Finding) -> bool {
        self.rule == finding.rule.name
            && (self.object.is_none() || self.object == Self::of(finding).object)
    }
}

impl FromStr for Acceptance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (rule, object) = text
            .split_once(':')
            .map_or((text, None), |(rule, it)| (rule, Some(it)));
        super::check_rule_name(rule)?;
        ensure!(
            object.is_none_or(|it| it.contains('/')),
            "write {text:?} as RULE or RULE:KIND/NAME"
        );
        Ok(Self {
            rule: rule.to_owned(),
            object: object.map(str::to_owned),
        })
    }
}

impl fmt::Display for Acceptance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.object {
            Some(object) => write!(f, "{}:{object}", self.rule),
            None => f.write_str(&self.rule),
        }
    }
}
