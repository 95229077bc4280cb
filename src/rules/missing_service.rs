use super::finding::delete_command;
use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::manifest::{Fields, Object};
use crate::trust::{Address, CaSource, Context, Graph, TrustPoint, shares_a_word};

pub static RULE: Rule = Rule {
    name: "missing-service",
    level: Severity::Error,
    summary: "The Service or port that a trust point names does not exist",
    explanation: "\
The API server has nowhere to send the call. The port defaults to 443. Charts are linted under an unusual release \
name and namespace, so that a name written out in one template and computed in another shows up here.

It is a warning when the Service may be in another release, or when a controller may rewrite the reference.

In a cluster this rule also reports a Service with no ready endpoint, and a configuration that an uninstall has \
left behind.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    part: Part::Service,
    impact: Impact::Now,
    quotes_value: true,
    check: |graph: &Graph| graph.points.iter().filter_map(|point| report(graph.context, point)).collect(),
};

fn report<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    let Address::Service {
        namespace,
        name,
        port,
    } = point.backend.address
    else {
        return None;
    };
    let on_service = |message| RULE.on_point(point, point.site.config.key("service"), message);
    let is_gone = context.is_gone(point.site.object, "Service", Some(namespace), name);
    let finding = match point.backend.service.found().filter(|_| !is_gone) {
        Some(service)
            if service.value["spec"]["type"] != "ExternalName"
                && point.backend.service_port().is_none() =>
        {
            let ports: Vec<_> = service.value["spec"]["ports"]
                .items()
                .iter()
                .map(|entry| entry["port"].to_string())
                .collect();
            on_service(format!("{service} has no port {port}"))
                .server_says(format!(
                    "no service port {port} found for service \"{name}\""
                ))
                .help(format!(
                    "Set `port` to one that it has ({}).",
                    ports.join(", ")
                ))
        }
        Some(service) if point.backend.is_down() => {
            on_service(format!("{service} in {namespace} has no ready endpoint"))
                .server_says(format!("no endpoints available for service \"{name}\""))
                .help(format!(
                    "See why its pods are not ready: `kubectl -n {namespace} get pods`."
                ))
        }
        Some(_) => return None,
        None if context.checks_live_objects() && !is_gone => return None,
        // A backend in another release is one cause, which `no-ca-source` already names.
        None if !is_gone
            && point.source == CaSource::None
            && lookalike(context, point).is_none() =>
        {
            return None;
        }
        None => absent(
            context,
            point,
            &format!("{namespace}/{name}"),
            is_gone,
            on_service,
        )
        .server_says(format!("service \"{name}\" not found")),
    };
    let may_be_rewritten = point.source == CaSource::Controller && !context.checks_live_objects();
    Some(if may_be_rewritten {
        Finding {
            message: format!(
                "{}, unless the controller rewrites this reference",
                finding.message
            ),
            ..finding
        }
        .at_most(Severity::Warning)
    } else {
        finding
    })
}

fn absent(
    context: Context,
    point: &TrustPoint,
    service: &str,
    is_gone: bool,
    on_service: impl Fn(String) -> Finding,
) -> Finding {
    let object = point.site.object;
    if context.checks_live_objects() {
        let help = match object.kind() {
            "CustomResourceDefinition" => {
                "Reinstall the backend. Deleting the CRD would delete all its objects.".to_owned()
            }
            _ => format!(
                "Reinstall the backend or, if it was uninstalled, run `{}`.",
                delete_command(object)
            ),
        };
        return on_service(format!(
            "the Service {service} does not exist; an uninstall may have left this behind"
        ))
        .help(help);
    }
    match lookalike(context, point) {
        Some(meant) => {
            let namespace = context
                .input
                .namespace_of(meant)
                .map(|namespace| format!("{namespace}/"))
                .unwrap_or_default();
            on_service(format!("there is no Service {service}"))
                .help(format!("Did you mean {namespace}{}?", meant.name()))
        }
        None if is_gone => on_service(format!("there is no Service {service}"))
            .help("Create it, or correct the reference."),
        None => on_service(format!("the Service {service} is not in the input"))
            .at_most(Severity::Warning)
            .help("Make sure that another release creates it."),
    }
}

/// Whether the reference misses a Service of the input, so that the backend cannot be elsewhere.
pub(super) fn is_misnamed(context: Context, point: &TrustPoint) -> bool {
    point.backend.service.found().is_none() && lookalike(context, point).is_some()
}

/// A Service of the input with the right name in another namespace, or the right port in the right one.
fn lookalike<'a>(context: Context<'a>, point: &TrustPoint) -> Option<&'a Object> {
    /// An input with more Services than this is many releases, where a port proves nothing.
    const MOST_COMPARED: usize = 200;
    let Address::Service {
        namespace,
        name,
        port,
    } = point.backend.address
    else {
        return None;
    };
    let has_port = |service: &&Object| {
        service.value["spec"]["ports"]
            .items()
            .iter()
            .any(|entry| entry["port"] == port)
    };
    let is_neighbour = |service: &&Object| {
        context
            .input
            .namespace_of(service)
            .map_or(shares_a_word(service.name(), name), |theirs| {
                theirs == namespace
            })
    };
    let neighbours = || {
        context
            .input
            .of_kind("Service")
            .take(MOST_COMPARED)
            .filter(is_neighbour)
            .filter(has_port)
    };
    context
        .input
        .find("Service", None, name)
        .or_else(|| neighbours().max_by_key(|service| service.name().contains("webhook")))
}
