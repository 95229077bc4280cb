//! A trust point's bundle across an upgrade: what is trusted now, and whose that is.

use std::collections::HashMap;

use serde_json::Value;

use super::rollout::{Rollouts, chart_replaces_pods};
use super::{ChartChange, Comparison};
use crate::apply::Field;
use crate::context::{CaSource, Context};
use crate::pki::{Bundle, Certificate};
use crate::trust::{Address, Graph, Site, TrustPoint, bundle_of};

/// The live bundle that a trust point inherits: its own, or that of another entry for its backend.
pub struct Inheritance<'a> {
    /// `None` when there is nothing to inherit.
    pub value: Option<&'a Value>,
    pub bundle: Bundle,
    pub comparison: Comparison,
}

/// The entries of a release that have a usable live bundle, by the Service that they dial.
pub struct BundlesByService<'a>(HashMap<(&'a str, &'a str), Site<'a>>);

/// The rendered, stored and live values of a `caBundle`.
pub fn field_of<'a>(context: Context<'a>, site: &Site<'a>) -> Field<'a> {
    Field::of(context, site.object, site.bundle_path())
}

/// What the API server trusts when the field holds `value`.
pub fn certificates_in(value: Option<&Value>) -> Vec<Certificate> {
    bundle_of(value).certificates
}

/// Whether calls will go on under the live bundle, because Helm leaves it alone.
pub fn live_bundle_stays<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> bool {
    !point.live_certificates().is_empty() && field_of(context, &point.site).keeps_live_value()
}

/// Whether a writer has had its chance, and has left the bundle as Helm made it.
pub fn is_writer_idle<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> bool {
    if point.live_bundle().is_none() {
        return false;
    }
    if point.live_certificates().is_empty() {
        return Rollouts::of(context, &point.backend).are_up();
    }
    let field = field_of(context, &point.site);
    !Comparison::of(&field, field.rendered).is_written
}

impl<'a> Inheritance<'a> {
    /// Finds the bundle to inherit. `by_service` is called only for an entry that has none itself.
    pub fn of<'l>(
        context: Context<'a>,
        point: &TrustPoint<'a>,
        by_service: impl FnOnce() -> &'l BundlesByService<'a>,
    ) -> Self
    where
        'a: 'l,
    {
        let rendered = point.site.bundle_field();
        let stays_put = point
            .live_bundle()
            .is_some_and(|live| !has_moved(context, point, live.site.address()));
        if stays_put && has_unexpired(context, point.live_certificates()) {
            return Self::from_site(context, &point.site, rendered);
        }
        if context.cluster.has_cluster()
            && let Address::Service {
                namespace, name, ..
            } = point.backend.address
            && let Some(sibling) = by_service().0.get(&(namespace, name))
        {
            let inherited = Self::from_site(context, sibling, rendered);
            if !(inherited.comparison.is_written && is_about_to_be_filled(context, point)) {
                return inherited;
            }
        }
        Self {
            value: None,
            bundle: bundle_of(None),
            comparison: Comparison::new(ChartChange::Unknown, false),
        }
    }

    fn from_site(context: Context<'a>, site: &Site<'a>, rendered: Option<&Value>) -> Self {
        let field = field_of(context, site);
        let value = field.live_value();
        Self {
            value,
            bundle: bundle_of(value),
            comparison: Comparison::of(&field, rendered),
        }
    }
}

impl<'a> BundlesByService<'a> {
    /// Indexes the entries of the input, and those of the last manifest, which may have been
    /// renamed.
    pub fn of(graph: &Graph<'a>) -> Self {
        let context = graph.context;
        let mut sites: Vec<_> = graph.points.iter().map(|it| it.site.clone()).collect();
        if let Some(first) = graph.points.first()
            && let Some(last) = context.last_manifest(first.site.object).found()
        {
            sites.extend(last.objects().flat_map(Site::all_in));
        }
        let mut by_service = HashMap::new();
        for site in sites {
            if let Some(object) = context.live(site.object).found()
                && let Some(live) = site.counterpart(object)
                && let Address::Service {
                    namespace, name, ..
                } = live.address()
                && !by_service.contains_key(&(namespace, name))
                && has_unexpired(context, &live.bundle().certificates)
            {
                by_service.insert((namespace, name), site);
            }
        }
        Self(by_service)
    }
}

/// Whether any of `certificates` has yet to expire.
pub fn has_unexpired(context: Context, certificates: &[Certificate]) -> bool {
    certificates.iter().any(|it| !it.is_expired(context.now))
}

/// Whether the entry calls another backend than `from`. Another port, another path, or a renamed
/// Service with the same selector, is the same backend.
fn has_moved<'a>(context: Context<'a>, point: &TrustPoint<'a>, from: Address) -> bool {
    let to = point.backend.address;
    if from.host() == to.host() {
        return false;
    }
    let Address::Service {
        namespace, name, ..
    } = from
    else {
        return true;
    };
    let (Some(new), Some(old)) = (
        point.backend.service.found(),
        context.find("Service", Some(namespace), name).found(),
    ) else {
        return true;
    };
    let selector = &new.value["spec"]["selector"];
    point.backend.namespace() != Some(namespace)
        || selector.is_null()
        || *selector != old.value["spec"]["selector"]
}

/// Whether an injector, a hook of this operation or a controller whose pods restart will write it.
pub fn is_about_to_be_filled<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> bool {
    let Some(writer) = &point.writer else {
        return false;
    };
    let writes_at_start = writer.is_confirmed && writer.source == CaSource::Controller;
    let mut workloads = point.backend.workloads.iter();
    writer.is_about_to_run
        || writes_at_start && workloads.any(|it| chart_replaces_pods(context, it))
}
