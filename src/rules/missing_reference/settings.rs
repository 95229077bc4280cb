//! The names that the writer of a bundle is told, in its arguments and variables.

use super::RULE;
use crate::rules::Finding;
use crate::rules::common::called_points;
use crate::trust::{
    Address, Graph, TRUST_KINDS, TrustPoint, Workload, is_object_name, takes_a_secret,
};

/// Reports each writer that is told of another object than the chart's.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let mut findings = Vec::new();
    for point in called_points(graph) {
        let Some(writer) = point.writer.as_ref().and_then(|it| it.workload.as_ref()) else {
            continue;
        };
        let jobs = graph
            .workloads
            .iter()
            .filter(|it| writer.is_job() && it.is_job() && it.account() == writer.account());
        let writers: Vec<_> = jobs.chain((!writer.is_job()).then_some(writer)).collect();
        let mut told = writers.iter().flat_map(|&workload| {
            names_told(workload)
                .into_iter()
                .map(move |it| (workload, it))
        });
        findings.extend(told.find_map(|(workload, (option, name))| {
            let (what, meant) = meant_by(graph, point, workload, &option, &name)?;
            let message = format!(
                "{} is told of the {what} {name}, which is not the chart's",
                workload.object
            );
            Some(
                RULE.on_bundle(point, message)
                    .help(format!("Set {option} to {meant}.")),
            )
        }));
    }
    findings
}

/// The Secrets that the settings of `workload` name.
pub fn told_secrets(workload: &Workload) -> Vec<String> {
    let told = names_told(workload).into_iter();
    told.filter(|(option, _)| takes_a_secret(option))
        .map(|(_, name)| name)
        .collect()
}

/// Each option whose value may be an object's name.
fn names_told(workload: &Workload) -> Vec<(String, String)> {
    let settings = workload.settings();
    let pairs = settings.iter().filter_map(|it| it.split_once('='));
    let names = pairs.filter(|(_, value)| is_object_name(value) && value.contains('-'));
    names
        .map(|(option, name)| (option.to_owned(), name.to_owned()))
        .collect()
}

/// What `option` stands for, and the name that it should have, if `name` is that of nothing.
fn meant_by<'a>(
    graph: &Graph,
    point: &TrustPoint<'a>,
    writer: &Workload,
    option: &str,
    name: &str,
) -> Option<(&'static str, &'a str)> {
    let (input, object) = (graph.context.input, point.site.object);
    let words = option.to_ascii_lowercase().replace(['-', '_', '.'], "");
    let words = words.strip_suffix("name").unwrap_or(&words);
    let (what, meant, exists) = if takes_a_secret(option) {
        let mut mounts = point.backend.outside_mounts();
        let mount = mounts.find(|it| {
            graph
                .workloads
                .iter()
                .any(|job| job.is_job() && told_secrets(job).iter().any(|told| told == it.secret))
        })?;
        let is_used = graph
            .workloads
            .iter()
            .any(|it| it.secret_names().contains(&name));
        (
            "Secret",
            mount.secret,
            is_used || !writer.is_job() || input.find("Secret", None, name).is_some(),
        )
    } else if words == "service" || words.ends_with("webhookservice") {
        let Address::Service { name: service, .. } = point.backend.address else {
            return None;
        };
        (
            "Service",
            service,
            input.find("Service", None, name).is_some(),
        )
    } else if ["webhook", "webhookconfig", "webhookconfiguration"]
        .iter()
        .any(|it| words.ends_with(it))
    {
        let is_of_other_kind = ["mutating", "validating"]
            .iter()
            .any(|it| words.contains(it) && !object.kind().to_ascii_lowercase().contains(it));
        // A controller may add a word of its own.
        let is_stem = !writer.is_job() && object.name().contains(name);
        let exists = TRUST_KINDS
            .iter()
            .any(|(kind, _)| input.find(kind, None, name).is_some());
        (
            "webhook configuration",
            object.name(),
            exists
                || is_stem
                || is_of_other_kind
                || point.site.webhook_name().is_none_or(|it| it == name),
        )
    } else {
        return None;
    };
    // An option may be given once for each of several objects.
    let is_told_too = names_told(writer)
        .iter()
        .any(|it| it.0 == option && it.1 == meant);
    (!exists && !is_told_too && name != meant).then_some((what, meant))
}
