use super::broken_issuance::mounted_certificates;
use super::common::unless_dormant;
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::context::CaSource;
use crate::manifest::{Fields, Object};
use crate::pki::Certificate;
use crate::trust::{Graph, TrustPoint, Workload, injection};

pub static RULE: Rule = Rule {
    name: "cert-name-mismatch",
    level: Severity::Error,
    summary: "The serving certificate lacks the name `NAME.NAMESPACE.svc`",
    explanation: "\
The API server dials a Service as `NAME.NAMESPACE.svc` and looks for exactly that among the \
certificate's DNS names. The common name, `NAME.NAMESPACE`, the `.cluster.local` form and the \
cluster IP do not count. A wildcard stands for the first label only.

This rule reads certificates in Secrets, the `dnsNames` of cert-manager Certificates, and the `--host` \
of a Job that makes the Secret. The usual \
cause is a Service name or namespace that is written out in one template and computed in another.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Certificate,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let mut findings = Vec::new();
    for point in &graph.points {
        let backend = &point.backend;
        let dials_service =
            !backend.host.is_empty() && !backend.is_url() && !backend.is_api_server();
        if dials_service && !point.site.is_insecure() {
            let finding = issued(point)
                .or_else(|| requested(graph, point))
                .or_else(|| ordered(graph, point));
            findings.extend(finding.map(|finding| unless_dormant(point, finding)));
        }
    }
    findings
}

fn issued(point: &TrustPoint) -> Option<Finding> {
    let host = &point.backend.host;
    let observation = point
        .decisive_observations()
        .iter()
        .find(|observation| !observation.chain[0].covers(host))?;
    let leaf = &observation.chain[0];
    let refusal = match &leaf.dns_names[..] {
        [] if leaf.common_name == *host => {
            "x509: certificate relies on legacy Common Name field, use SANs instead".to_owned()
        }
        [] => format!("x509: certificate is not valid for any names, but wanted to match {host}"),
        names => format!(
            "x509: certificate is valid for {}, not {host}",
            names.join(", ")
        ),
    };
    let place = &observation.place;
    let message = format!("the certificate from {place} is not valid for {host}");
    let help = format!("Issue the certificate with the DNS name {host}.");
    let finding = RULE.on_point(point, point.site.config.key("service"), message);
    Some(
        finding
            .server_says(refusal)
            .showing("served", [leaf])
            .help(help),
    )
}

fn requested<'a>(graph: &Graph<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    let host = &point.backend.host;
    let requests = serving_requests(graph, point);
    let mut names = requests.iter().flat_map(|request| dns_names(request));
    if names.any(|name| Certificate::name_covers(name, host)) || has_other_source(graph, point) {
        return None;
    }
    let request = requests.first()?;
    let names: Vec<_> = dns_names(request).collect();
    let message = format!("the dnsNames of {request} lack {host}");
    let refusal = format!(
        "x509: certificate is valid for {}, not {host}",
        names.join(", ")
    );
    let help = format!("Add {host} to dnsNames, or correct the Service's name and namespace here.");
    let finding = RULE.on_point(point, point.site.config.key("service"), message);
    Some(finding.server_says(refusal).help(help))
}

/// Reports the Job that makes the mounted Secret, if it is told other names. In a cluster the Secret
/// itself decides.
fn ordered(graph: &Graph, point: &TrustPoint) -> Option<Finding> {
    let (backend, host) = (&point.backend, &point.backend.host);
    if graph.context.cluster.has_cluster() || point.rendered.is_some() {
        return None;
    }
    graph
        .workloads
        .iter()
        .filter(|it| it.is_job())
        .find_map(|job| {
            let settings = job.settings();
            let settings: Vec<_> = settings
                .iter()
                .filter_map(|it| it.split_once('='))
                .collect();
            settings.iter().find(|(option, value)| {
                option.contains("secret") && backend.mounts_secret(value)
            })?;
            let lists = settings
                .iter()
                .filter(|(option, _)| matches!(*option, "--host" | "--hosts" | "--dns-names"));
            let names = lists.flat_map(|(_, list)| list.split(','));
            let names: Vec<_> = names
                .map(|name| with_namespace(name, backend.namespace().unwrap_or_default()))
                .collect();
            if names.is_empty()
                || names
                    .iter()
                    .any(|it| it.contains('$') || Certificate::name_covers(it, host))
            {
                return None;
            }
            let message = format!(
                "{} is told to issue the certificate for other names than {host}",
                job.object
            );
            let finding = RULE.on_point(point, point.site.config.key("service"), message);
            let refusal = format!(
                "x509: certificate is valid for {}, not {host}",
                names.join(", ")
            );
            Some(
                finding
                    .server_says(refusal)
                    .help(format!("Add {host} to the Job's names.")),
            )
        })
}

/// `name` with a variable such as `$(POD_NAMESPACE)` filled in.
fn with_namespace(name: &str, namespace: &str) -> String {
    let labels = name.trim_matches(['"', '\'']).split('.');
    let labels = labels.map(|it| {
        if it.starts_with("$(") && it.ends_with("NAMESPACE)") {
            namespace
        } else {
            it
        }
    });
    Vec::from_iter(labels).join(".")
}

fn dns_names(request: &Object) -> impl Iterator<Item = &str> {
    request.value["spec"]["dnsNames"].strings()
}

/// The cert-manager Certificates of which the backend may serve one.
fn serving_requests<'a>(graph: &Graph<'a>, point: &TrustPoint<'a>) -> Vec<&'a Object> {
    let backend = &point.backend;
    let mut requests = mounted_certificates(graph, point);
    // When the backend has another certificate, the injected one only supplies the CA.
    if backend.outside_source().is_none()
        && point.rendered.is_none()
        && let Some(reference) = point.site.object.annotation(injection::FROM_CERTIFICATE)
        && let Some((namespace, name)) = injection::reference(reference)
    {
        let input = graph.context.input;
        requests.extend(input.find("Certificate", Some(namespace), name));
    }
    requests.retain(|request| request.value["spec"]["isCA"] != true);
    requests
}

/// A backend may mount a Certificate for something else, such as its metrics.
fn has_other_source<'a>(graph: &Graph<'a>, point: &TrustPoint<'a>) -> bool {
    let (backend, namespace) = (&point.backend, point.backend.namespace());
    let mut certificates = backend.mounts.iter().filter(|it| it.looks_like_tls());
    point.rendered.is_some()
        || matches!(point.source, CaSource::Controller | CaSource::Job)
        || backend.workloads.iter().any(Workload::has_opaque_volume)
        || certificates.any(|it| graph.requests.producing(namespace, it.secret).is_none())
}
