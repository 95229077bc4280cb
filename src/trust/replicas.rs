//! The running pods behind a backend: whether they are ready, and what they serve.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use serde_json::Value;

use super::{Address, Backend, Context, Mode, Probe};
use crate::cluster::{Handshake, Route, Seen};
use crate::manifest::{Fields, Inventory, Object};
use crate::pki::Certificate;

pub struct Replica<'a> {
    pub name: String,
    /// The chain that it served, or why none was seen.
    pub served: Seen<&'a Result<Vec<Certificate>, String>>,
}

impl<'a> Replica<'a> {
    pub fn chain(&self) -> Option<&'a [Certificate]> {
        self.served.found()?.as_deref().ok()
    }
}

pub(super) fn pods_behind<'a>(
    context: Context<'a>,
    service: &Object,
    namespace: &str,
) -> Seen<&'a Inventory> {
    let terms: Vec<_> = service.value["spec"]["selector"]
        .entries()
        .map(|(key, value)| format!("{key}={}", value.text()))
        .collect();
    if terms.is_empty() {
        Seen::Absent
    } else {
        context
            .cluster
            .list("Pod", Some(namespace), &terms.join(","))
    }
}

impl<'a> Backend<'a> {
    /// One handshake for each pod, or one for the Service. Only a live check makes any.
    pub fn replicas(&self) -> Vec<Replica<'a>> {
        let (
            Mode::Cluster(probe),
            Some(service),
            Address::Service {
                namespace, port, ..
            },
        ) = (self.context.mode, self.service.found(), self.address)
        else {
            return Vec::new();
        };
        let handshake = |name, route| Replica {
            name,
            served: self.context.cluster.handshake(Handshake {
                route,
                host: self.host.clone(),
            }),
        };
        match probe {
            Probe::None => Vec::new(),
            Probe::Direct => service_address(service, port)
                .map(|address| handshake(service.to_string(), Route::Direct(address)))
                .into_iter()
                .collect(),
            Probe::Forward => {
                let pods = pods_behind(self.context, service, namespace);
                if pods.is_pending() {
                    return vec![Replica {
                        name: String::new(),
                        served: Seen::Pending,
                    }];
                }
                let forward = |pod: &Object| {
                    let port = target_port(self.service_port()?, pod)?;
                    Some(handshake(
                        pod.to_string(),
                        Route::Forward {
                            namespace: namespace.to_owned(),
                            pod: pod.name().to_owned(),
                            port,
                        },
                    ))
                };
                pods.found()
                    .into_iter()
                    .flat_map(Inventory::objects)
                    .filter(|pod| is_serving(pod))
                    .filter_map(forward)
                    .collect()
            }
        }
    }

    /// Whether the cluster shows that nothing would answer.
    pub fn is_down(&self) -> bool {
        let (
            true,
            Some(service),
            Address::Service {
                namespace, name, ..
            },
        ) = (
            self.context.checks_live_objects(),
            self.service.found(),
            self.address,
        )
        else {
            return false;
        };
        let cluster = self.context.cluster;
        let Some(slices) = cluster
            .list(
                "EndpointSlice",
                Some(namespace),
                &format!("kubernetes.io/service-name={name}"),
            )
            .found()
        else {
            return false;
        };
        if slices.objects().next().is_some() {
            return !slices
                .objects()
                .flat_map(|slice| slice.value["endpoints"].items())
                .any(|endpoint| endpoint["conditions"]["ready"] != false);
        }
        // No controller keeps slices for this Service, so look for any other sign of life.
        let has_address = |endpoints: &Object| {
            endpoints.value["subsets"]
                .items()
                .iter()
                .any(|subset| !subset["addresses"].items().is_empty())
        };
        service.value["spec"]["type"] != "ExternalName"
            && !self
                .replicas()
                .iter()
                .any(|replica| replica.chain().is_some() || replica.served.is_pending())
            && !cluster
                .get("Endpoints", Some(namespace), name)
                .found()
                .is_some_and(has_address)
            && !pods_behind(self.context, service, namespace)
                .found()
                .is_some_and(|pods| pods.objects().any(is_ready))
    }
}

/// An external name is as foreign as a URL, and is not dialled unless it means this machine.
fn service_address(service: &Object, port: i64) -> Option<SocketAddr> {
    let spec = &service.value["spec"];
    let address = match spec["externalName"].non_empty() {
        Some("localhost") => Ipv4Addr::LOCALHOST.into(),
        Some(name) => name.parse().ok().filter(IpAddr::is_loopback)?,
        None => spec["clusterIP"].text().parse().ok()?,
    };
    Some(SocketAddr::new(address, port.try_into().ok()?))
}

fn target_port(service_port: &Value, pod: &Object) -> Option<u16> {
    let number = match &service_port["targetPort"] {
        Value::Null => &service_port["port"],
        name @ Value::String(_) => {
            let mut ports = pod.value["spec"]["containers"]
                .items()
                .iter()
                .flat_map(|container| container["ports"].items());
            &ports.find(|port| port["name"] == *name)?["containerPort"]
        }
        number => number,
    };
    number.as_u64()?.try_into().ok()
}

fn is_serving(pod: &Object) -> bool {
    pod.value["metadata"]["deletionTimestamp"].is_null()
        && !matches!(pod.value["status"]["phase"].text(), "Succeeded" | "Failed")
}

fn is_ready(pod: &Object) -> bool {
    pod.value["status"]["conditions"]
        .items()
        .iter()
        .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}
