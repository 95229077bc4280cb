//! Collects the decisions of one pass over a graph.

use std::collections::{BTreeMap, HashMap};

use super::{ADDED_BY_CAULK, Change, Options, Repairs};
use crate::apply::Field;
use crate::context::Context;
use crate::history::edits::{self, Edits, FieldRecord};
use crate::manifest::{Action, FieldPath, Object, Origin, shell_word};
use crate::trust::{Graph, TrustPoint};

const KEEP_ANNOTATION: &str = "caulk/keep";

/// A Secret's namespace and name.
pub type SecretName = (Option<String>, String);

/// What one pass has to tell the next about a Secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SecretState {
    Generated,
    /// The chart regenerated its pair, and the live one stays.
    Kept,
    /// Its certificates are a rotator's, or the user has asked to keep them.
    Yielded,
    /// The real run will keep the live pair. This one shows another, so as to print no live key.
    Previewed,
    /// A hook that Helm 3 hides will trust its new certificate.
    TrustedByHiddenHook,
}

/// The state of one pass: its inputs, and the repairs so far. Each sibling module adds methods.
pub struct Repairer<'p, 'a> {
    pub context: Context<'a>,
    pub graph: &'p Graph<'a>,
    pub options: &'p Options,
    pub repairs: Repairs,
    secrets: HashMap<SecretName, SecretState>,
    records: Records<'a>,
    /// The same for the objects of the last manifest.
    pub(super) handed_over: Records<'a>,
}

/// The `caulk/edits` of each object.
type Records<'a> = BTreeMap<Option<Origin>, (&'a Object, Edits)>;

impl<'p, 'a> Repairer<'p, 'a> {
    /// Starts a pass. `secrets` is what an earlier pass has decided about Secrets.
    pub fn new(
        graph: &'p Graph<'a>,
        options: &'p Options,
        secrets: HashMap<SecretName, SecretState>,
    ) -> Self {
        Self {
            context: graph.context,
            graph,
            options,
            repairs: Repairs::default(),
            secrets,
            records: BTreeMap::new(),
            handed_over: BTreeMap::new(),
        }
    }

    /// Adds the `caulk/edits` annotations, and returns the repairs and the state of each Secret.
    pub fn finish(mut self) -> (Repairs, HashMap<SecretName, SecretState>) {
        for (object, records) in std::mem::take(&mut self.records).into_values() {
            if let Some(text) = records.encode() {
                let path = FieldPath::of("metadata.annotations").key(edits::ANNOTATION);
                self.add(object, Change::set(object, path, text, ""));
            }
        }
        self.annotate_handed_over();
        (self.repairs, self.secrets)
    }

    /// The trust points whose objects caulk may edit.
    pub fn editable_points(&self) -> Vec<&'p TrustPoint<'a>> {
        let points = self.graph.points.iter();
        points.filter(|it| self.may_edit(it.site.object)).collect()
    }

    /// Whether the options let caulk edit `object`.
    pub fn may_edit(&self, object: &Object) -> bool {
        self.options.may_edit(object)
    }

    /// Adds a change, less any edit that would change nothing.
    pub fn add(&mut self, object: &Object, mut change: Change) {
        change
            .edits
            .retain(|edit| match (&edit.action, edit.path.get(&object.value)) {
                (Action::Set(value), present) => present != Some(value),
                (_, present) => present.is_some(),
            });
        let has_no_text = object
            .origin
            .as_ref()
            .is_some_and(|origin| &*origin.file == ADDED_BY_CAULK);
        if !change.edits.is_empty() && !has_no_text {
            self.repairs.changes.push(change);
        }
    }

    /// Notes in `caulk/edits` what the chart rendered. Objects are annotated only with a cluster.
    pub fn record(&mut self, field: &Field<'a>, record: FieldRecord) {
        if self.context.cluster.has_cluster() {
            let (_, edits) = self
                .records
                .entry(field.object.origin.clone())
                .or_insert_with(|| (field.object, Edits::default()));
            edits.fields.insert(field.key(), record);
        }
    }

    /// Adds a notice for the user.
    pub fn notify(&mut self, notice: impl Into<String>) {
        self.repairs.notices.insert(notice.into());
    }

    /// Adds a reason to the debug log. The arguments must hold nothing private.
    pub fn explain(&mut self, reason: std::fmt::Arguments) {
        if tracing::enabled!(tracing::Level::DEBUG) {
            self.repairs.reasons.push(reason.to_string());
        }
    }

    /// Warns that the release will store someone else's live value in `field`.
    pub fn warn_of_stored_live_value(&mut self, field: &Field<'a>) {
        // The wrapper takes it out again as soon as Helm has ended.
        if self.context.operation.is_prepared {
            return;
        }
        let release = match self.context.release_name(field.object) {
            Some((namespace, name)) => format!("{} -n {}", shell_word(name), shell_word(namespace)),
            None => "RELEASE".to_owned(),
        };
        // Server-side apply deletes a field that leaves the manifest, if only Helm owns it.
        let remedy = if field.state().method.is_server_side() && !field.state().owners.others {
            "the next `caulk upgrade` takes it out".to_owned()
        } else {
            format!("run `caulk disown {release}` to take it out")
        };
        self.notify(format!(
            "a live value is stored in Helm's history, where a rollback or an upgrade without \
             caulk would undo its writer's work; {remedy}"
        ));
    }

    /// Remembers what was decided about a Secret.
    pub fn mark_secret(&mut self, namespace: Option<&str>, name: &str, state: SecretState) {
        self.secrets
            .insert((namespace.map(str::to_owned), name.to_owned()), state);
    }

    /// What was decided about `secret`, if anything.
    pub fn secret_state(&self, secret: &Object) -> Option<SecretState> {
        let namespace = self.context.input.namespace_of(secret);
        self.secrets
            .get(&(namespace.map(str::to_owned), secret.name().to_owned()))
            .copied()
    }
}

/// Whether `object` is annotated with `caulk/keep: "true"`, which forbids every edit.
pub fn is_opted_out(object: &Object) -> bool {
    let value = object.annotation_value(KEEP_ANNOTATION);
    *value == true || *value == "true"
}
