//! The running pods behind a backend: whether they are ready, and what they serve.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use serde_json::Value;

use super::{Address, Backend, Workload};
use crate::cluster::{Handshake, Route, Seen, Served, Unserved};
use crate::context::{Context, Mode, Probe};
use crate::manifest::{Fields, Inventory, Object};
use crate::pki::Certificate;

/// A pod that was dialled, or the Service itself.
pub struct Replica<'a> {
    pub name: String,
    /// `None` for the Service.
    pub pod: Option<&'a Object>,
    pub port: u16,
    /// The chain that it served, or why none was seen.
    pub served: Seen<&'a Served>,
}

impl<'a> Replica<'a> {
    /// The certificates that it served, leaf first.
    pub fn chain(&self) -> Option<&'a [Certificate]> {
        self.served.found()?.as_deref().ok()
    }

    /// Why its handshake showed no certificate.
    pub fn failure(&self) -> Option<&'a Unserved> {
        self.served.found()?.as_ref().err()
    }

    /// Whether nothing listens on its port.
    pub fn is_refused(&self) -> bool {
        matches!(self.failure(), Some(Unserved::Refused(_)))
    }

    fn speaks_no_tls(&self) -> bool {
        matches!(self.failure(), Some(Unserved::NotTls))
    }
}

/// The live pods that a Service selects.
pub(super) fn pods_behind<'a>(
    context: Context<'a>,
    service: &Object,
    namespace: &str,
) -> Seen<&'a Inventory> {
    let mut terms = Vec::new();
    for (key, value) in service.value["spec"]["selector"].entries() {
        terms.push(format!("{key}={}", value.text()));
    }
    if terms.is_empty() {
        return Seen::Absent;
    }
    let selector = terms.join(",");
    context.cluster.list("Pod", Some(namespace), &selector)
}

impl<'a> Backend<'a> {
    /// One handshake for each pod, or one for the Service. None unless a cluster is probed.
    pub fn replicas(&self) -> Vec<Replica<'a>> {
        match self.context.mode {
            Mode::Manifests | Mode::Forecast | Mode::Cluster(Probe::None) => Vec::new(),
            Mode::Cluster(Probe::Direct) => self.dial_service().into_iter().collect(),
            Mode::Cluster(Probe::Forward) if self.pods().is_pending() => vec![Replica {
                name: String::new(),
                pod: None,
                port: 0,
                served: Seen::Pending,
            }],
            Mode::Cluster(Probe::Forward) => {
                let pods = self.running_pods();
                pods.filter_map(|pod| self.dial_pod(pod)).collect()
            }
        }
    }

    fn dial_service(&self) -> Option<Replica<'a>> {
        let address = self.socket_address()?;
        Some(Replica {
            name: self.service.found()?.to_string(),
            pod: None,
            port: address.port(),
            served: self.handshake(Route::Direct(address)),
        })
    }

    fn dial_pod(&self, pod: &'a Object) -> Option<Replica<'a>> {
        let port = self.port_in(pod)?;
        let route = Route::Forward {
            namespace: self.namespace()?.to_owned(),
            pod: pod.name().to_owned(),
            port,
        };
        Some(Replica {
            name: pod.to_string(),
            pod: Some(pod),
            port,
            served: self.handshake(route),
        })
    }

    fn handshake(&self, route: Route) -> Seen<&'a Served> {
        let host = self.host.clone();
        self.context.cluster.handshake(Handshake { route, host })
    }

    /// The Service's cluster IP and port. An external name is dialled only if it is loopback.
    fn socket_address(&self) -> Option<SocketAddr> {
        let Address::Service { port, .. } = self.address else {
            return None;
        };
        let spec = &self.service.found()?.value["spec"];
        let address = match spec["externalName"].non_empty() {
            Some("localhost") => Ipv4Addr::LOCALHOST.into(),
            Some(name) => name.parse().ok().filter(IpAddr::is_loopback)?,
            None => spec["clusterIP"].text().parse().ok()?,
        };
        Some(SocketAddr::new(address, port.try_into().ok()?))
    }

    /// Whether the Service leads to a loopback address and to no pod on a node, as it does for a
    /// backend that is run beside a local API server.
    pub fn is_on_loopback(&self) -> bool {
        let mut pods = self.running_pods();
        let address = self.socket_address();
        address.is_some_and(|address| address.ip().is_loopback())
            && pods.all(|pod| pod.value["spec"]["nodeName"].is_null())
    }

    /// The port of `pod` that calls go to. `None` when it lacks the one that the Service names.
    pub fn port_in(&self, pod: &Object) -> Option<u16> {
        let service_port = self.service_port()?;
        let number = match &service_port["targetPort"] {
            Value::Null => &service_port["port"],
            name @ Value::String(_) => {
                &declared_ports(pod).find(|port| port["name"] == *name)?["containerPort"]
            }
            number => number,
        };
        number.as_u64()?.try_into().ok()
    }

    fn pods(&self) -> Seen<&'a Inventory> {
        match (self.service.found(), self.namespace()) {
            (Some(service), Some(namespace)) => pods_behind(self.context, service, namespace),
            _ => Seen::Absent,
        }
    }

    fn running_pods(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        let pods = self.pods().found().into_iter();
        pods.flat_map(Inventory::objects)
            .filter(|pod| !has_ended(pod))
    }

    /// The pods that the Service sends calls to.
    pub fn ready_pods(&self) -> impl Iterator<Item = &'a Object> {
        self.running_pods().filter(|pod| self.takes_calls(pod))
    }

    /// Whether the Service routes to `pod`: it is ready, or unready addresses are published.
    pub fn takes_calls(&self, pod: &Object) -> bool {
        let service = self.service.found();
        is_ready(pod)
            || service.is_some_and(|it| it.value["spec"]["publishNotReadyAddresses"] == true)
    }

    /// Whether `replica` gets calls, and the handshake proved that they fail. A time-out or a
    /// hang-up proves nothing, since the API server takes another route.
    pub fn turns_calls_away(&self, replica: &Replica) -> bool {
        match replica.pod {
            Some(pod) if !self.takes_calls(pod) => false,
            Some(pod) if may_ignore_port_forward(pod) => replica.speaks_no_tls(),
            Some(_) => replica.is_refused() || replica.speaks_no_tls(),
            None => replica.speaks_no_tls() || replica.is_refused() && self.is_up(),
        }
    }

    /// Whether the cluster shows that something should answer.
    fn is_up(&self) -> bool {
        match self.slices().found() {
            Some(slices) if slices.objects().next().is_some() => has_ready_endpoint(slices),
            _ => self.has_listed_address() || self.ready_pods().next().is_some(),
        }
    }

    /// Whether the cluster shows that nothing would answer.
    pub fn is_down(&self) -> bool {
        let (Some(service), Some(slices)) = (self.service.found(), self.slices().found()) else {
            return false;
        };
        if slices.objects().next().is_some() {
            return !has_ready_endpoint(slices);
        }
        // No controller keeps slices for this Service, so look for any other sign of life.
        service.value["spec"]["type"] != "ExternalName"
            && !self.may_have_answered()
            && !self.is_up()
    }

    fn may_have_answered(&self) -> bool {
        let mut replicas = self.replicas().into_iter();
        replicas.any(|replica| replica.chain().is_some() || replica.served.is_pending())
    }

    fn slices(&self) -> Seen<&'a Inventory> {
        let (context, namespace) = (self.context, self.namespace());
        match self.service.found() {
            Some(service) if context.checks_live_objects() => {
                let selector = format!("kubernetes.io/service-name={}", service.name());
                context.cluster.list("EndpointSlice", namespace, &selector)
            }
            _ => Seen::Hidden,
        }
    }

    /// Whether an Endpoints object, the forerunner of slices, has a ready address.
    fn has_listed_address(&self) -> bool {
        let (cluster, namespace) = (self.context.cluster, self.namespace());
        let Some(service) = self.service.found() else {
            return false;
        };
        let Some(endpoints) = cluster.get("Endpoints", namespace, service.name()).found() else {
            return false;
        };
        let mut subsets = endpoints.value["subsets"].items().iter();
        subsets.any(|subset| !subset["addresses"].items().is_empty())
    }
}

fn has_ready_endpoint(slices: &Inventory) -> bool {
    slices
        .objects()
        .flat_map(|slice| slice.value["endpoints"].items())
        .any(|endpoint| endpoint["conditions"]["ready"] != false)
}

/// The ports of all containers, including sidecars among the init containers.
fn declared_ports(pod: &Object) -> impl Iterator<Item = &Value> {
    let spec = &pod.value["spec"];
    let containers = spec["containers"].items().iter();
    containers
        .chain(spec["initContainers"].items())
        .flat_map(|container| container["ports"].items())
}

/// Whether the pod may not listen on loopback, which port-forward dials: it runs in a sandbox, or
/// is told to bind its own address.
fn may_ignore_port_forward(pod: &Object) -> bool {
    let spec = &pod.value["spec"];
    let containers = spec["containers"].items().iter();
    let mut variables = containers.flat_map(|container| container["env"].items());
    spec["runtimeClassName"].is_string() || variables.any(|it| is_address_to_bind(pod, it))
}

fn is_address_to_bind(pod: &Object, variable: &Value) -> bool {
    let field = variable["valueFrom"]["fieldRef"]["fieldPath"].text();
    if !matches!(field, "status.podIP" | "status.hostIP") {
        return false;
    }
    let name = variable["name"].text();
    let mut settings = Workload::of(pod).into_iter().flat_map(|pod| pod.settings());
    ["BIND", "LISTEN"].iter().any(|word| name.contains(word))
        || settings.any(|setting| setting.contains('$') && setting.contains(name))
}

fn has_ended(pod: &Object) -> bool {
    !pod.value["metadata"]["deletionTimestamp"].is_null()
        || matches!(pod.value["status"]["phase"].text(), "Succeeded" | "Failed")
}

/// Whether a pod has the condition `Ready`.
pub fn is_ready(pod: &Object) -> bool {
    let mut conditions = pod.value["status"]["conditions"].items().iter();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}
