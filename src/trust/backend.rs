//! What answers at an address: its Service, workloads and Secrets.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use serde_json::Value;

use super::names::{looks_like_credentials, looks_like_tls};
use super::{Serving, TlsSecret, Workload};
use crate::cluster::Seen;
use crate::context::Context;
use crate::manifest::{Fields, Object};
use crate::pki::Certificate;

/// Where the API server sends its calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Address<'a> {
    Service {
        namespace: &'a str,
        name: &'a str,
        port: i64,
    },
    /// Shown, and never dialled.
    Url(&'a str),
    Nowhere,
}

impl Address<'_> {
    /// The name that the serving certificate must cover.
    pub fn host(&self) -> String {
        match self {
            Self::Service {
                namespace, name, ..
            } => format!("{name}.{namespace}.svc"),
            Self::Url(url) => url
                .parse::<http::Uri>()
                .ok()
                .and_then(|url| url.host().map(str::to_owned))
                .unwrap_or_default(),
            Self::Nowhere => String::new(),
        }
    }
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service {
                namespace,
                name,
                port,
            } => write!(f, "{namespace}/{name}:{port}"),
            // The rest of a URL may hold a token.
            Self::Url(_) => write!(f, "https://{}", self.host()),
            Self::Nowhere => f.write_str("no address"),
        }
    }
}

/// A Secret that a pod receives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mount<'a> {
    pub secret: &'a str,
    /// The keys that are projected; empty for all.
    pub items: &'a [Value],
    pub folder: Option<&'a str>,
    pub optional: bool,
}

impl<'a> Mount<'a> {
    /// A mount of the whole Secret, at no known folder.
    pub fn named(secret: &'a str) -> Self {
        Self {
            secret,
            items: &[],
            folder: None,
            optional: false,
        }
    }

    /// Whether its name, folder or keys suggest a certificate.
    pub fn looks_like_tls(&self) -> bool {
        let keys = self.items.iter().map(|item| item["key"].text());
        [self.secret]
            .into_iter()
            .chain(self.folder)
            .chain(keys)
            .any(looks_like_tls)
    }

    /// The certificates in `secret` that the pod gets, and could serve.
    pub(super) fn candidates(&self, secret: &'a Object) -> Vec<Serving<'a>> {
        let mut candidates = Serving::candidates(&Rc::new(TlsSecret::read(secret)));
        candidates.retain(|candidate| self.projects(candidate.key));
        candidates
    }

    /// Whether the pod gets this key of the Secret.
    pub fn projects(&self, key: &str) -> bool {
        self.items.is_empty() || self.items.iter().any(|item| item["key"] == key)
    }
}

/// What answers at an address. Shared by every trust point that uses it.
pub struct Backend<'a> {
    pub address: Address<'a>,
    pub host: String,
    pub service: Seen<&'a Object>,
    pub workloads: Vec<Workload<'a>>,
    pub mounts: Vec<Mount<'a>>,
    /// Certificates in the input that it may serve.
    pub(super) rendered: Vec<Serving<'a>>,
    pub(super) context: Context<'a>,
    pub(super) live: OnceCell<Vec<Serving<'a>>>,
    pub(super) nearby: OnceCell<Vec<Rc<TlsSecret<'a>>>>,
}

impl<'a> Backend<'a> {
    /// That of its Service, else the release's.
    pub fn namespace(&self) -> Option<&'a str> {
        match self.address {
            Address::Service { namespace, .. } => Some(namespace),
            _ => self.context.input.namespace(),
        }
    }

    /// Whether the input holds a certificate that it may serve.
    pub fn has_rendered_certificate(&self) -> bool {
        !self.rendered.is_empty()
    }

    /// Whether it is called by URL, not through a Service.
    pub fn is_url(&self) -> bool {
        matches!(self.address, Address::Url(_))
    }

    /// Whether this is the API server's own Service, which it dials with its own credentials.
    pub fn is_api_server(&self) -> bool {
        matches!(
            self.address,
            Address::Service {
                namespace: "default",
                name: "kubernetes",
                ..
            }
        )
    }

    /// The Service's entry for the port that is dialled.
    pub fn service_port(&self) -> Option<&'a Value> {
        let Address::Service { port, .. } = self.address else {
            return None;
        };
        self.service.found()?.value["spec"]["ports"]
            .items()
            .iter()
            .find(|entry| entry["port"] == port)
    }

    /// The input's version of a mounted Secret.
    pub fn rendered_secret(&self, mount: &Mount) -> Option<&'a Object> {
        self.context
            .input
            .find("Secret", self.namespace(), mount.secret)
    }

    /// The mounted Secrets that are in the input.
    pub fn rendered_secrets(&self) -> impl Iterator<Item = &'a Object> {
        self.mounts
            .iter()
            .filter_map(|mount| self.rendered_secret(mount))
    }

    /// What the cluster's versions of the workloads mount.
    pub fn live_mounts(&self) -> Vec<Mount<'a>> {
        let live = self
            .workloads
            .iter()
            .filter_map(|workload| Workload::of(self.context.live(workload.object).found()?));
        live.flat_map(|workload| workload.mounts()).collect()
    }

    /// The cluster's version of a mounted Secret.
    pub fn live_secret(&self, mount: &Mount) -> Seen<&'a Object> {
        self.context
            .cluster
            .get("Secret", self.namespace(), mount.secret)
    }

    /// Whether its pods mount the Secret of this name.
    pub fn mounts_secret(&self, name: &str) -> bool {
        self.mounts.iter().any(|mount| mount.secret == name)
    }

    /// The mounted Secrets that are not in the input.
    pub fn outside_mounts(&self) -> impl Iterator<Item = &Mount<'a>> {
        self.mounts
            .iter()
            .filter(|mount| self.rendered_secret(mount).is_none())
    }

    /// What probably brings a certificate from outside the input, if anything does.
    pub fn outside_source(&self) -> Option<String> {
        if let Some(mount) = self.likeliest_outside_mount() {
            return Some(format!("Secret/{}", mount.secret));
        }
        if self.workloads.iter().any(Workload::has_opaque_volume) {
            return Some("a CSI or projected volume".into());
        }
        self.service.found()?.value["spec"]["externalName"].non_empty()?;
        Some("an external name".into())
    }

    fn likeliest_outside_mount(&self) -> Option<&Mount<'a>> {
        if let Some(mount) = self.outside_mounts().find(|mount| mount.looks_like_tls()) {
            return Some(mount);
        }
        self.outside_mounts()
            .find(|mount| !looks_like_credentials(mount.secret))
    }

    /// Whether anything at all could give the pods a certificate that caulk does not see.
    pub fn may_be_handed_a_certificate(&self) -> bool {
        let mut secrets = self.workloads.iter().flat_map(Workload::secret_names);
        self.outside_mounts().next().is_some()
            || secrets.any(|name| {
                self.context
                    .input
                    .find("Secret", self.namespace(), name)
                    .is_none()
            })
            || self
                .workloads
                .iter()
                .any(Workload::takes_files_from_elsewhere)
    }

    /// A way in which the backend could come by a certificate that caulk cannot follow.
    pub fn untraced_source(&self, bundle: &[Certificate]) -> Option<&'static str> {
        let mut volumes = self.workloads.iter().flat_map(Workload::volumes);
        if bundle.iter().any(|authority| self.holds_key_of(authority)) {
            Some("the backend holds the CA's key, and may sign its own certificate")
        } else if !self.named_secrets().is_empty() {
            Some("the backend may read a Secret that its arguments name")
        } else if volumes.any(|volume| volume["hostPath"].is_object()) {
            Some("the backend may read its certificate from the node")
        } else {
            None
        }
    }

    fn holds_key_of(&self, authority: &Certificate) -> bool {
        self.rendered_secrets()
            .any(|secret| TlsSecret::read(secret).key_of(authority).is_some())
    }

    /// Whether `authority` signed a certificate that the backend mounts today.
    pub fn mounts_one_signed_by(&self, authority: &Certificate) -> bool {
        self.live_candidates()
            .iter()
            .any(|serving| serving.is_signed_by(std::slice::from_ref(authority)))
    }

    /// Certificates in the cluster's versions of the mounted Secrets.
    pub(super) fn live_candidates(&self) -> &[Serving<'a>] {
        self.live
            .get_or_init(|| self.candidates_behind(&self.mounts))
    }

    /// Certificates in the cluster's versions of these Secrets.
    pub(super) fn candidates_behind(&self, mounts: &[Mount<'a>]) -> Vec<Serving<'a>> {
        let mut candidates = Vec::new();
        for mount in mounts {
            if let Some(secret) = self.live_secret(mount).found() {
                candidates.extend(mount.candidates(secret));
            }
        }
        candidates
    }
}
