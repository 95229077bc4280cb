use super::common::{MOST_COMPARED, unless_dormant};
use super::finding::delete_command;
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::context::{CaSource, Context};
use crate::manifest::{Fields, Object, shell_word};
use crate::trust::{Address, Graph, TrustPoint, shares_a_word};

pub static RULE: Rule = Rule {
    name: "missing-service",
    level: Severity::Error,
    summary: "The Service or port that a webhook or APIService names does not exist",
    explanation: "\
The API server has nowhere to send the call. The port defaults to 443. Charts are linted under an \
unusual release name and namespace, so that a name written out in one template and computed in \
another shows up here.

It is a warning when the Service may be in another release, or when a controller may rewrite a \
name that is written out. It is a note on a CRD with one version, whose conversion webhook is never called.

In a cluster this rule also reports a Service with no ready endpoint, and a configuration that an \
uninstall has left behind.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Service,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

/// The Service that a trust point names.
struct Reference<'p, 'a> {
    context: Context<'p>,
    point: &'p TrustPoint<'a>,
    namespace: &'a str,
    name: &'a str,
    port: i64,
}

fn check(graph: &Graph) -> Vec<Finding> {
    let mut findings = Vec::new();
    for point in &graph.points {
        if !point.backend.is_api_server()
            && let Some(reference) = Reference::of(graph.context, point)
            && let Some(finding) = reference.report()
        {
            findings.push(unless_dormant(point, finding));
        }
    }
    findings
}

/// Whether the reference misses a Service of the input, so that the backend cannot be elsewhere.
pub(super) fn is_misnamed(context: Context, point: &TrustPoint) -> bool {
    point.backend.service.found().is_none()
        && Reference::of(context, point).is_some_and(|it| it.lookalike().is_some())
}

impl<'p, 'a> Reference<'p, 'a> {
    fn of(context: Context<'p>, point: &'p TrustPoint<'a>) -> Option<Self> {
        let Address::Service {
            namespace,
            name,
            port,
        } = point.backend.address
        else {
            return None;
        };
        Some(Self {
            context,
            point,
            namespace,
            name,
            port,
        })
    }

    fn report(&self) -> Option<Finding> {
        let (context, point, name) = (self.context, self.point, self.name);
        let is_gone = context.is_gone(point.site.object, "Service", Some(self.namespace), name);
        let mut finding = match point.backend.service.found() {
            Some(service) if !is_gone => self.wrong_port(service).or_else(|| self.down(service))?,
            _ => self
                .absent(is_gone)?
                .server_says(format!("service {name:?} not found")),
        };
        // A controller may write its own Service's name and namespace over a scaffold's.
        let is_computed = context.linted_release().is_some_and(|it| name.contains(it));
        let last = context.last(point.site.object).found();
        let last = last.and_then(|it| point.site.counterpart(it));
        let is_changed =
            last.is_some_and(|it| it.config.read(&it.object.value)["service"]["name"] != name);
        let is_meant =
            is_computed || is_changed || point.backend.service.found().is_some() && !is_gone;
        if point.source == CaSource::Controller && !context.checks_live_objects() && !is_meant {
            finding.message += ", unless the controller rewrites this reference";
            finding = finding.at_most(Severity::Warning);
        }
        Some(finding)
    }

    fn finding(&self, message: String) -> Finding {
        RULE.on_point(self.point, self.point.site.config.key("service"), message)
    }

    fn wrong_port(&self, service: &Object) -> Option<Finding> {
        let (spec, name, port) = (&service.value["spec"], self.name, self.port);
        if spec["type"] == "ExternalName" || self.point.backend.service_port().is_some() {
            return None;
        }
        let ports = spec["ports"].items().iter();
        let ports: Vec<_> = ports.map(|entry| entry["port"].to_string()).collect();
        let finding = self
            .finding(format!("{service} has no port {port}"))
            .server_says(format!("no service port {port} found for service {name:?}"));
        Some(finding.help(format!(
            "Set `port` to one that it has ({}).",
            ports.join(", ")
        )))
    }

    fn down(&self, service: &Object) -> Option<Finding> {
        if !self.point.backend.is_down() {
            return None;
        }
        let (namespace, name) = (self.namespace, self.name);
        let finding = self
            .finding(format!("{service} in {namespace} has no ready endpoint"))
            .server_says(format!("no endpoints available for service {name:?}"));
        let command = format!("kubectl -n {} get pods", shell_word(namespace));
        Some(finding.help(format!("See why its pods are not ready: `{command}`.")))
    }

    /// `is_gone` when the cluster confirms it.
    fn absent(&self, is_gone: bool) -> Option<Finding> {
        let service = format!("{}/{}", self.namespace, self.name);
        if self.context.checks_live_objects() {
            return is_gone.then(|| self.left_behind(&service));
        }
        let finding = self.finding(format!("there is no Service {service}"));
        if let Some(meant) = self.lookalike() {
            let meant = match self.context.input.namespace_of(meant) {
                Some(namespace) => format!("{namespace}/{}", meant.name()),
                None => meant.name().to_owned(),
            };
            return Some(finding.help(format!("Did you mean {meant}?")));
        }
        if is_gone {
            return Some(finding.help("Create it, or correct the reference."));
        }
        // A backend in another release is one cause, which `no-ca-source` already names. That is
        // no likely place for the backend of a chart's own CRD.
        let chart = self.context.operation.chart.iter();
        let mut own_crds = chart.flat_map(|it| &it.install_only_crds);
        if self.point.source == CaSource::None
            && !own_crds.any(|it| it == self.point.site.object.name())
        {
            return None;
        }
        let finding = self
            .finding(format!("the Service {service} is not in the input"))
            .help("Make sure that another release creates it.");
        Some(finding.at_most(Severity::Warning))
    }

    fn left_behind(&self, service: &str) -> Finding {
        let object = self.point.site.object;
        let help = if object.kind() == "CustomResourceDefinition" {
            "Reinstall the backend. Deleting the CRD would delete all its objects.".to_owned()
        } else {
            let command = delete_command(object);
            format!("Reinstall the backend or, if it was uninstalled, run `{command}`.")
        };
        let message =
            format!("the Service {service} does not exist; an uninstall may have left this behind");
        self.finding(message).help(help)
    }

    /// A Service of the input with the right name in another namespace, or with the right port in
    /// the right one.
    fn lookalike(&self) -> Option<&'p Object> {
        let input = self.context.input;
        if let Some(namesake) = input.find("Service", None, self.name) {
            return Some(namesake);
        }
        input
            .of_kind("Service")
            .take(MOST_COMPARED)
            .filter(|service| self.is_neighbour(service) && self.has_port(service))
            .max_by_key(|service| service.name().contains("webhook"))
    }

    fn is_neighbour(&self, service: &Object) -> bool {
        match self.context.input.namespace_of(service) {
            Some(theirs) => theirs == self.namespace,
            None => shares_a_word(service.name(), self.name),
        }
    }

    fn has_port(&self, service: &Object) -> bool {
        let mut ports = service.value["spec"]["ports"].items().iter();
        ports.any(|entry| entry["port"] == self.port)
    }
}
