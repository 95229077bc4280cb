//! Pods that cannot start until Helm reaches a later stage of the install.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::RULE;
use crate::context::Context;
use crate::history::accounts::{NAME, own_account};
use crate::manifest::{FieldPath, Fields, Inventory, Object};
use crate::rules::stage::Stage;
use crate::rules::{Consequence, Finding, Severity};
use crate::trust::{Graph, Workload, looks_like_tls};

/// The kind, namespace and name of something that a pod needs.
type Need<'a> = (&'static str, Option<&'a str>, &'a str);

/// The object that brings something about, and when.
#[derive(Clone, Copy)]
struct Provider<'a> {
    object: &'a Object,
    stage: Stage,
}

/// Reports the pods that Helm waits for before it creates something that they need.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let (context, input) = (graph.context, graph.context.input);
    if !input.objects().any(Object::is_hook) {
        return Vec::new();
    }
    let providers = first_providers(input);
    let jobs = jobs_by_word(graph);
    let mut findings = Vec::new();
    for pod in &graph.workloads {
        let Some(stage) = Stage::at_install(pod.object) else {
            continue;
        };
        // Helm waits for no other hook, and for no CronJob.
        let is_awaited = match pod.object.kind() {
            "Job" | "Pod" => true,
            kind => stage == Stage::Release && kind != "CronJob",
        };
        if !is_awaited {
            continue;
        }
        let namespace = input.namespace_of(pod.object);
        let late = needs(pod).into_iter().find_map(|(kind, name, path)| {
            let need = (kind, namespace, name);
            let provider = match providers.get(&need) {
                Some(&provider) => provider,
                None => creating_job(&jobs, need)?,
            };
            let is_late = provider.stage > stage && !may_exist(context, need);
            is_late.then(|| report(pod, path, need, provider))
        });
        let Some(finding) = late else { continue };
        // A hook that never starts fails the install, with or without --wait.
        if pod.object.is_hook() && context.release(pod.object).is_absent() {
            findings.push(finding.causes(Consequence::Refusal));
        } else {
            findings.push(finding);
        }
    }
    findings
}

fn may_exist(context: Context, (kind, namespace, name): Need) -> bool {
    let live = context.cluster.get(kind, namespace, name);
    live.is_pending() || live.found().is_some()
}

fn report(pod: &Workload, path: FieldPath, need: Need, provider: Provider) -> Finding {
    let (kind, _, name) = need;
    let origin = match provider.stage {
        Stage::Release => "which Helm creates after the pre-install hooks".to_owned(),
        Stage::Before(_) => format!("which comes from a later hook, {}", provider.object),
        Stage::After(_) => format!("which comes from the post-install hook {}", provider.object),
    };
    if pod.object.is_hook() {
        let message = format!("this hook cannot start without the {kind} {name}, {origin}");
        let finding = RULE.on(pod.object, path, message);
        let help = "Make that a hook with a lower weight, or run this hook later.";
        return finding.severity(Severity::Error).help(help);
    }
    let message =
        format!("an install with --wait cannot end: the pod needs the {kind} {name}, {origin}");
    RULE.on(pod.object, path, message).help(
        "With --wait, and under Flux and Argo CD, that hook runs only once the pods are ready. \
         Make that an ordinary object, or a pre-install hook.",
    )
}

/// The earliest source of each thing, since a hook may share its name with an ordinary object.
fn first_providers(input: &Inventory) -> HashMap<Need<'_>, Provider<'_>> {
    let mut providers = HashMap::<Need, Provider>::new();
    for kind in ["Secret", "ConfigMap", "ServiceAccount", "Certificate"] {
        for object in input.of_kind(kind) {
            let Some(stage) = Stage::at_install(object) else {
                continue;
            };
            let namespace = input.namespace_of(object);
            let mut provider = Provider { object, stage };
            let mut need = (kind, namespace, object.name());
            if kind == "Certificate" {
                let secret = object.value["spec"]["secretName"].text();
                need = ("Secret", namespace, secret);
                provider = with_issuer(input, provider);
            }
            let first = providers.entry(need).or_insert(provider);
            if provider.stage < first.stage {
                *first = provider;
            }
        }
    }
    providers
}

/// A Certificate or its issuer, whichever comes later.
fn with_issuer<'a>(input: &'a Inventory, certificate: Provider<'a>) -> Provider<'a> {
    let reference = &certificate.object.value["spec"]["issuerRef"];
    let kind = reference["kind"].non_empty().unwrap_or("Issuer");
    let namespace = input.namespace_of(certificate.object);
    if let Some(object) = input.find(kind, namespace, reference["name"].text())
        && let Some(stage) = Stage::at_install(object)
        && stage > certificate.stage
    {
        return Provider { object, stage };
    }
    certificate
}

/// For each word in the settings of a Job that creates something, the first such Job to run.
fn jobs_by_word<'a>(graph: &Graph<'a>) -> HashMap<String, Provider<'a>> {
    let mut jobs = HashMap::<String, Provider>::new();
    for job in graph.workloads.iter().filter(|it| it.is_job()) {
        let Some(stage) = Stage::at_install(job.object) else {
            continue;
        };
        let settings = job.settings();
        let words: HashSet<_> = settings.iter().flat_map(|it| it.split('=')).collect();
        // An earlier Job may create the Secret in a way that does not show.
        if stage > Stage::Release && !words.contains("create") {
            continue;
        }
        let provider = Provider {
            object: job.object,
            stage,
        };
        for word in words {
            let first = jobs.entry(word.to_owned()).or_insert(provider);
            if stage < first.stage {
                *first = provider;
            }
        }
    }
    jobs
}

/// A post-install Job that makes a certificate which no manifest holds.
fn creating_job<'a>(jobs: &HashMap<String, Provider<'a>>, need: Need) -> Option<Provider<'a>> {
    let (kind, _, name) = need;
    let job = *jobs.get(name)?;
    (kind == "Secret" && looks_like_tls(name) && job.stage > Stage::Release).then_some(job)
}

/// The kind and name of all that the pod cannot start without, and where it is named.
fn needs<'a>(pod: &Workload<'a>) -> Vec<(&'static str, &'a str, FieldPath)> {
    let mut needs = Vec::new();
    if let Some(account) = own_account(pod) {
        needs.push(("ServiceAccount", account, pod.spec_path().key(NAME)));
    }
    let mut add = |kind, reference: &'a Value, name_field: &str, path: FieldPath| {
        if let Some(name) = reference[name_field].non_empty()
            && reference["optional"] != true
        {
            needs.push((kind, name, path));
        }
    };
    for (index, volume) in pod.volumes().iter().enumerate() {
        let path = pod.spec_path().key("volumes").index(index);
        add(
            "Secret",
            &volume["secret"],
            "secretName",
            path.key("secret"),
        );
        add(
            "ConfigMap",
            &volume["configMap"],
            "name",
            path.key("configMap"),
        );
        let path = path.key("projected");
        for source in volume["projected"]["sources"].items() {
            add("Secret", &source["secret"], "name", path.clone());
            add("ConfigMap", &source["configMap"], "name", path.clone());
        }
    }
    for (path, container) in pod.containers() {
        for (index, variable) in container["env"].items().iter().enumerate() {
            let Some(source) = variable.get("valueFrom") else {
                continue;
            };
            let path = path.key("env").index(index).key("valueFrom");
            add("Secret", &source["secretKeyRef"], "name", path.clone());
            add("ConfigMap", &source["configMapKeyRef"], "name", path);
        }
        for source in container["envFrom"].items() {
            let path = path.key("envFrom");
            add("Secret", &source["secretRef"], "name", path.clone());
            add("ConfigMap", &source["configMapRef"], "name", path);
        }
    }
    needs
}
