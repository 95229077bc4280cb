use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::manifest::{Fields, Object};
use crate::pki::Certificate;
use crate::trust::{CaSource, Graph, TrustPoint, Workload, injection};

pub static RULE: Rule = Rule {
    name: "cert-name-mismatch",
    level: Severity::Error,
    summary: "The serving certificate lacks the name `NAME.NAMESPACE.svc`",
    explanation: "\
The API server dials a Service as `NAME.NAMESPACE.svc` and looks for exactly that among the certificate's DNS \
names. The common name, `NAME.NAMESPACE`, the `.cluster.local` form and the cluster IP do not count. A wildcard \
stands for the first label only.

This rule reads certificates in Secrets and the `dnsNames` of cert-manager Certificates. The usual cause is a \
Service name or namespace that is written out in one template and computed in another.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    part: Part::Certificate,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let addressed = graph.points.iter().filter(|point| {
        !point.backend.host.is_empty() && !point.backend.is_url() && !point.site.is_insecure()
    });
    addressed
        .filter_map(|point| issued(point).or_else(|| requested(graph, point)))
        .collect()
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
    let finding = RULE.on_point(
        point,
        point.site.config.key("service"),
        format!(
            "the certificate from {} is not valid for {host}",
            observation.place
        ),
    );
    Some(
        finding
            .server_says(refusal)
            .showing("served", [leaf])
            .help(format!("Issue the certificate with the DNS name {host}.")),
    )
}

fn requested<'a>(graph: &Graph<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    let (context, backend) = (graph.context, &point.backend);
    let producer = |secret| graph.requests.producing(backend.namespace(), secret);
    let injected = || {
        let (namespace, name) =
            injection::reference(point.site.object.annotation(injection::FROM_CERTIFICATE)?)?;
        // With a backend in sight that does not mount it, it only supplies the CA.
        context
            .input
            .find("Certificate", Some(namespace), name)
            .filter(|_| backend.outside_source().is_none() && point.rendered.is_none())
    };
    let mut requests: Vec<_> = backend
        .mounts
        .iter()
        .filter_map(|mount| producer(mount.secret))
        .chain(injected())
        .collect();
    requests.retain(|request| request.value["spec"]["isCA"] != true);

    let names = |request: &'a Object| request.value["spec"]["dnsNames"].strings();
    let is_covered = requests
        .iter()
        .flat_map(|request| names(request))
        .any(|name| Certificate::name_covers(name, &backend.host));
    // A backend may mount a Certificate for something else, such as its metrics.
    let has_other_source = point.rendered.is_some()
        || matches!(point.source, CaSource::Controller | CaSource::Job)
        || backend.workloads.iter().any(Workload::has_opaque_volume)
        || backend
            .mounts
            .iter()
            .any(|mount| producer(mount.secret).is_none() && mount.looks_like_tls());
    let request = requests
        .first()
        .filter(|_| !is_covered && !has_other_source)?;
    let message = format!("the dnsNames of {request} lack {}", backend.host);
    let refusal = format!(
        "x509: certificate is valid for {}, not {}",
        names(request).collect::<Vec<_>>().join(", "),
        backend.host
    );
    let help = format!(
        "Add {} to dnsNames, or correct the Service's name and namespace here.",
        backend.host
    );
    Some(
        RULE.on_point(point, point.site.config.key("service"), message)
            .server_says(refusal)
            .help(help),
    )
}
