//! The graph: trust point → Service → workload → Secret → serving certificate → CA,
//! and who writes each bundle at run time. No I/O happens here.

mod backend;
mod bindings;
mod discovery;
pub mod injection;
mod labels;
mod lifetime;
mod names;
mod point;
mod replicas;
mod requests;
mod resolver;
mod rights;
mod serving;
mod site;
mod source;
mod tls_secret;
mod volumes;
mod workload;
mod writer;

use std::collections::HashMap;
use std::rc::Rc;

use crate::context::Context;

pub use backend::{Address, Backend, Mount};
pub use discovery::{is_object_name, takes_a_secret};
pub use labels::{LabelIndex, has_all, selects};
pub use names::{is_named_ca, looks_like_tls, shares_a_word};
pub use point::{LiveBundle, Observation, TrustPoint};
pub use replicas::is_ready;
pub use requests::CertificateRequests;
pub use serving::{Serving, accepting_root, accepts};
pub use site::{Site, TRUST_KINDS, bundle_of};
pub use tls_secret::{Entry as SecretEntry, TlsSecret};
pub use workload::Workload;
pub use writer::Writer;

/// The input's trust points and workloads, and how they are connected.
pub struct Graph<'a> {
    pub context: Context<'a>,
    pub points: Vec<TrustPoint<'a>>,
    pub workloads: Vec<Workload<'a>>,
    pub requests: CertificateRequests<'a>,
}

impl<'a> Graph<'a> {
    /// Follows each webhook, conversion webhook and APIService of the input to its CA.
    pub fn build(context: Context<'a>) -> Self {
        let workloads: Vec<_> = context.input.objects().filter_map(Workload::of).collect();
        let sites: Vec<_> = context.input.objects().flat_map(Site::all_in).collect();
        let requests = CertificateRequests::of(context.input);
        if sites.is_empty() {
            return Self {
                context,
                points: Vec::new(),
                workloads,
                requests,
            };
        }
        let resolver = resolver::Resolver::new(context, &workloads);
        let writers = writer::Writers::new(context);
        let mut backends = HashMap::new();
        let mut points = Vec::with_capacity(sites.len());
        for site in sites {
            let address = site.address();
            let secret = context
                .hint_for(site.object)
                .and_then(|hint| hint.secret.as_deref());
            let backend = backends
                .entry((address, secret))
                .or_insert_with(|| Rc::new(resolver.resolve(address, secret)));
            let mut point = TrustPoint::new(context, site, Rc::clone(backend), &resolver);
            (point.source, point.evidence) = source::classify(context, &writers, &point);
            if !context.checks_live_objects() {
                point.writer = writers.strongest(&point);
            }
            points.push(point);
        }
        Self {
            context,
            points,
            workloads,
            requests,
        }
    }
}
