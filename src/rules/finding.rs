//! What a rule reports. A finding holds no Secret data, so that no format can show any.

use super::Rule;
use crate::manifest::{FieldPath, Object, ObjectName, Origin, shell_word};
use crate::pki::{Certificate, Facts};
use crate::trust::TrustPoint;

const IGNORE_ANNOTATION: &str = "caulk/ignore";

/// The level of a finding, from the lowest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl std::fmt::Display for Severity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// One fault that a rule has found.
#[derive(Debug, Clone)]
pub struct Finding {
    pub rule: &'static Rule,
    pub severity: Severity,
    /// Names the cause and not the webhook, so that findings with one cause read alike.
    pub message: String,
    pub help: String,
    pub object: Option<ObjectName>,
    pub path: FieldPath,
    pub location: Option<Location>,
    pub fixable: bool,
    pub fixed: bool,
    /// The change that ends this finding, by its index in the repairs.
    pub remedy: Option<usize>,
    pub webhook: Option<String>,
    /// What the API server will say.
    pub api_server_error: Option<String>,
    pub certificates: Vec<Facts>,
    pub origin: Option<Origin>,
    /// For a finding in a chart, the values that produced it.
    pub rendered_with: Option<RenderedWith>,
    /// The object as its source file names it, where a build has renamed or moved it.
    pub written_as: Option<ObjectName>,
    /// `None` for a fault that this operation does not cause, such as one that is there already.
    pub consequence: Option<Consequence>,
    /// An annotation hides it from reports. It still counts towards the verdict.
    pub is_silenced: bool,
    /// The flag of `caulk upgrade` that ends it.
    pub cure: Option<&'static str>,
    /// The cluster shows the fault already, so the upgrade does not cause it.
    pub is_preexisting: bool,
}

/// What an operation newly causes, from the mildest to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Consequence {
    /// It depends on something that could not be seen.
    Unknown,
    /// Calls or pods fail until a rollout, an injector or another controller catches up.
    Gap,
    /// They fail until a person acts, or a field that the chart asks for never arrives.
    Outage,
    /// Data, a key or an address is gone for good.
    Loss,
    /// Helm fails.
    Refusal,
}

/// What a chart was given beyond its default values.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RenderedWith {
    /// Values files, as the user would name them.
    pub values: Vec<String>,
    /// `KEY=VALUE` pairs. A value that the user gave may be private, so it reads `KEY=…`.
    pub set: Vec<String>,
    /// The file of the HelmRelease or Application whose values came on top.
    pub installed_by: Option<String>,
}

/// A finding's place in the user's files.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    /// `None` when only the file is known.
    pub line: Option<usize>,
    pub column: Option<usize>,
    pub values: Option<ValuesLocation>,
    /// The entry as written, from its key on, with nothing private left in it.
    pub snippet: Option<String>,
}

/// Where a literal lives in a chart's values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ValuesLocation {
    pub file: String,
    pub key: FieldPath,
}

impl Rule {
    /// A finding that is about no object.
    pub(super) fn finding(&'static self, message: impl Into<String>) -> Finding {
        Finding {
            rule: self,
            severity: self.level,
            message: message.into(),
            help: String::new(),
            object: None,
            path: FieldPath::default(),
            location: None,
            fixable: false,
            fixed: false,
            remedy: None,
            webhook: None,
            api_server_error: None,
            certificates: Vec::new(),
            origin: None,
            rendered_with: None,
            written_as: None,
            consequence: None,
            is_silenced: false,
            is_preexisting: false,
            cure: None,
        }
    }

    /// A finding at a field of `object`.
    pub fn on(
        &'static self,
        object: &Object,
        path: FieldPath,
        message: impl Into<String>,
    ) -> Finding {
        let ignored = object.annotation(IGNORE_ANNOTATION).unwrap_or_default();
        let is_silenced = ignored
            .split(',')
            .map(str::trim)
            .any(|name| name == self.name || name == "all");
        Finding {
            object: Some(object.full_name()),
            origin: object.origin.clone(),
            path,
            is_silenced,
            ..self.finding(message)
        }
    }

    /// A finding at a field of a webhook, conversion webhook or APIService.
    pub(super) fn on_point(
        &'static self,
        point: &TrustPoint,
        path: FieldPath,
        message: impl Into<String>,
    ) -> Finding {
        Finding {
            webhook: point.site.webhook_name().map(str::to_owned),
            ..self.on(point.site.object, path, message)
        }
    }

    /// A finding at its `caBundle`.
    pub(super) fn on_bundle(
        &'static self,
        point: &TrustPoint,
        message: impl Into<String>,
    ) -> Finding {
        self.on_point(point, point.site.bundle_path(), message)
    }
}

/// What stays the same in a finding while its object is edited.
#[derive(PartialEq, Eq, Hash)]
pub struct FindingKey {
    rule: &'static str,
    object: Option<ObjectName>,
    origin: Option<Origin>,
    webhook: Option<String>,
    path: FieldPath,
}

impl Finding {
    /// What identifies the fault before and after an edit.
    pub fn key(&self) -> FindingKey {
        FindingKey {
            rule: self.rule.name,
            object: self.object.clone(),
            origin: self.origin.clone(),
            webhook: self.webhook.clone(),
            path: self.path.clone(),
        }
    }

    /// Takes the words and severity of a later finding about the same fault.
    pub fn reword_as(&mut self, later: &Self) {
        *self = Self {
            location: self.location.take(),
            rendered_with: self.rendered_with.take(),
            written_as: self.written_as.take(),
            ..later.clone()
        };
    }

    /// The names by which the user may know the object.
    pub fn object_names(&self) -> impl Iterator<Item = &ObjectName> {
        self.object.iter().chain(&self.written_as)
    }

    /// Whether a report may quote the value at this finding's path.
    pub fn may_show_value(&self) -> bool {
        let may_be_private = !self.rule.quotes_value || self.path.last_key() == Some("value");
        self.object
            .as_ref()
            .is_some_and(|object| object.kind != "Secret")
            && !may_be_private
    }

    /// Turns it into a note that it cannot be checked, because it depends on `unknown`.
    pub fn withdraw(&mut self, unknown: &str, help: &str) {
        self.message = format!("caulk cannot check this, because it depends on {unknown}");
        (self.severity, self.help) = (Severity::Note, help.to_owned());
        (self.remedy, self.fixable, self.api_server_error) = (None, false, None);
    }

    /// With the way out.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: help.into(),
            ..self
        }
    }

    /// With the API server's own error for it.
    pub(super) fn server_says(self, words: impl Into<String>) -> Self {
        Self {
            api_server_error: Some(words.into()),
            ..self
        }
    }

    /// With the flag of `caulk upgrade` that ends it.
    pub fn cured_by(self, flag: &'static str) -> Self {
        Self {
            cure: Some(flag),
            ..self
        }
    }

    /// With what the operation causes through it.
    pub fn causes(self, consequence: Consequence) -> Self {
        Self {
            consequence: Some(consequence),
            ..self
        }
    }

    /// At this level, unless its own is lower.
    pub fn at_most(self, severity: Severity) -> Self {
        Self {
            severity: self.severity.min(severity),
            ..self
        }
    }

    /// At this level.
    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// With the facts of the first few `certificates`, labelled by their `role`.
    pub(super) fn showing<'a>(
        mut self,
        role: &'static str,
        certificates: impl IntoIterator<Item = &'a Certificate>,
    ) -> Self {
        const MOST_SHOWN: usize = 3;
        self.certificates.extend(
            certificates
                .into_iter()
                .take(MOST_SHOWN)
                .map(|certificate| certificate.facts(role)),
        );
        self
    }
}

pub(super) const UNKNOWN_AUTHORITY: &str = "x509: certificate signed by unknown authority";
pub(super) const UNPARSABLE_BUNDLE: &str =
    "unable to load root certificates: unable to parse bytes as PEM block";

/// Appended to advice that removes a field from a chart.
pub const REMOVAL_WARNING: &str = "Existing releases lose the live value on their next \
    upgrade, unless that upgrade goes through caulk.";

/// The day of `time`, as in `2030-01-31`.
pub(super) fn date(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

/// The command that makes a backend load its certificate again.
pub(super) fn restart_command(point: &TrustPoint) -> String {
    let namespace = shell_word(point.backend.namespace().unwrap_or("default"));
    match point
        .backend
        .workloads
        .first()
        .map(|workload| workload.object)
    {
        Some(pod) if pod.kind() == "Pod" => format!(
            "kubectl -n {namespace} delete pod {}",
            shell_word(pod.name())
        ),
        Some(workload) => {
            format!(
                "kubectl -n {namespace} rollout restart {}/{}",
                workload.kind().to_lowercase(),
                shell_word(workload.name())
            )
        }
        None => format!("kubectl -n {namespace} rollout restart WORKLOAD"),
    }
}

/// The command that removes a configuration whose backend is not coming back.
pub(super) fn delete_command(object: &Object) -> String {
    format!(
        "kubectl delete {} {}",
        object.kind().to_lowercase(),
        shell_word(object.name())
    )
}
