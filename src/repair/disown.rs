//! Which fields of a stored revision belong to a writer, and should leave Helm's history.

use super::{Change, Repairs, is_opted_out};
use crate::apply::{Effect, FieldState, LiveField, Method, effect};
use crate::cluster::Seen;
use crate::context::{CaSource, Context};
use crate::history::bundle::{field_of, has_unexpired};
use crate::history::contested;
use crate::history::edits::Recorded;
use crate::manifest::{Action, FieldPath, Fields, Object};
use crate::pki::{self, Bundle, Certificate};
use crate::trust::{Graph, TrustPoint, injection};

/// The removals for the revision in `graph`. `chart_text` is its values and templates, which tell
/// the chart's own certificates from live values stored in the release.
pub fn repairs(graph: &Graph, chart_text: &str) -> Repairs {
    let context = graph.context;
    let mut repairs = Repairs::default();
    let mut fields: Vec<(&Object, FieldPath)> = Vec::new();
    for point in &graph.points {
        if has_writer(context, point, chart_text)
            || is_recorded_live_value(context, point, chart_text)
        {
            fields.push((point.site.object, point.site.bundle_path()));
            fields.extend(written_secret_keys(context, point));
        } else if point.source.is_writer()
            && is_helms_alone(context, point)
            && !point.verifies_serving()
        {
            repairs.notices.insert(format!(
                "Left the caBundle of {}, which only Helm has written so far. Run disown \
                 again once its writer has.",
                point.site.object
            ));
        }
        fields.extend(raised_policy(point).map(|path| (point.site.object, path)));
    }
    for key in contested::secret_keys(graph) {
        if key.is_written {
            fields.push((key.field.object, key.path));
        }
    }

    fields.retain(|(object, path)| {
        !object.is_hook() && !is_opted_out(object) && path.get(&object.value).is_some()
    });
    fields.sort_by_key(|(object, path)| (object.origin.clone(), path.clone()));
    fields.dedup_by_key(|(object, path)| (object.origin.clone(), path.clone()));
    for (object, path) in fields {
        let summary = format!("remove {path}");
        let change = Change::new(object, path, Action::Remove, summary);
        repairs.changes.push(change);
    }
    repairs
}

/// The same for a revision that stays in the history. Where Helm sends only what two manifests
/// differ in, the chart's own value stays: without it, the next plain upgrade would send that value.
pub fn repairs_of_history(graph: &Graph, chart_text: &str) -> Repairs {
    let mut repairs = repairs(graph, chart_text);
    for point in &graph.points {
        let field = field_of(graph.context, &point.site);
        let is_edited = matches!(field.record_on(Some(field.object)), Recorded::Field(_));
        if field.state().method == Method::TwoWayPatch && !is_edited {
            repairs
                .changes
                .retain(|change| change.origin != field.object.origin);
        }
    }
    repairs
}

fn has_writer<'a>(context: Context<'a>, point: &TrustPoint<'a>, chart_text: &str) -> bool {
    match (point.source, point.active_writer()) {
        // A rotator's bundle and Secret, once stored in the release, look like the chart's own.
        (CaSource::Secret, _) => {
            let pair = point.rendered.as_ref();
            pair.is_some_and(|pair| !is_charts_own(pair.leaf(), chart_text))
                && !written_secret_keys(context, point).is_empty()
        }
        (source, _) if !source.is_writer() => false,
        (_, Some(_)) => !brings_own_secret(context, point),
        // A writer that is only suspected is no reason to remove a certificate.
        (_, None) if !point.has_confirmed_writer() && !point.bundle.certificates.is_empty() => {
            false
        }
        (_, None) => !point.verifies_serving() && !is_helms_alone(context, point),
    }
}

/// Whether Helm would delete the live certificate even after it had left every stored manifest, as
/// server-side apply does with a field that has no other owner.
pub(super) fn is_helms_alone<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> bool {
    let field = field_of(context, &point.site);
    let disowned = FieldState {
        stored: Seen::Absent,
        ..field.state()
    };
    !point.bundle.certificates.is_empty()
        && field.rendered == field.live_value()
        && effect(disowned, None) == Effect::Deleted
}

/// Whether caulk put someone else's CA into this revision, and Helm would leave the live one alone
/// without it.
fn is_recorded_live_value<'a>(
    context: Context<'a>,
    point: &TrustPoint<'a>,
    chart_text: &str,
) -> bool {
    let mut authorities = point.bundle.certificates.iter();
    let is_the_charts_too =
        point.rendered.is_some() || authorities.any(|ca| is_charts_own(ca, chart_text));
    is_stored_live_value(context, point)
        && !is_helms_alone(context, point)
        && !(is_the_charts_too && point.verifies_serving())
}

/// Whether `caulk/edits` says that the bundle in this revision holds someone else's CA.
pub(super) fn is_stored_live_value<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> bool {
    let field = field_of(context, &point.site);
    matches!(field.record_on(Some(field.object)), Recorded::Field(record) if record.is_live_value)
}

/// Whether the chart's templates or values hold `certificate`, or may have generated it.
pub(super) fn is_charts_own(certificate: &Certificate, chart_text: &str) -> bool {
    let pem = certificate.pem();
    let is_generated = certificate.has_server_and_client_usage()
        && ["genSignedCert", "genSelfSignedCert"]
            .iter()
            .any(|name| chart_text.contains(name));
    let encoded = Bundle::encode([certificate]);
    is_generated
        || pki::pem::is_quoted_in(&pem, chart_text)
        || chart_text.contains(encoded.get(..pem.len()).unwrap_or_default())
}

/// Whether the revision's backend used a Secret from outside that today's does not.
fn brings_own_secret<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> bool {
    let backend = &point.backend;
    let live_mounts = backend.live_mounts();
    injection::requested(point.site.object).is_none()
        && has_unexpired(context, &point.bundle.certificates)
        && backend.mounts.iter().any(|mount| {
            backend.rendered_secret(mount).is_none()
                && live_mounts.iter().all(|live| live.secret != mount.secret)
        })
}

/// The keys of the backend's Secrets that someone other than Helm owns in the cluster.
fn written_secret_keys<'a>(
    context: Context<'a>,
    point: &TrustPoint<'a>,
) -> Vec<(&'a Object, FieldPath)> {
    let mut keys = Vec::new();
    for secret in point.backend.rendered_secrets() {
        let Some(live) = context.live(secret).found() else {
            continue;
        };
        for (key, _) in secret.value["data"].entries() {
            let path = FieldPath::of("data").key(key);
            if LiveField::read(live, &path).other_owner().is_some() {
                keys.push((secret, path));
            }
        }
    }
    keys
}

/// The path of a `failurePolicy` that a controller has raised to Fail, which is also its default.
fn raised_policy(point: &TrustPoint) -> Option<FieldPath> {
    let live = &point.live_bundle()?.site;
    let policy = LiveField::read(live.object, &live.webhook.as_ref()?.1.key("failurePolicy"));
    if policy.value != "Fail" || policy.writer().is_none() {
        return None;
    }
    let (_, entry) = point.site.webhook.as_ref()?;
    Some(entry.key("failurePolicy"))
}
