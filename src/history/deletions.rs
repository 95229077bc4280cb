//! What an upgrade deletes, and who still uses it.

use std::collections::{HashMap, HashSet};

use super::references::references;
use crate::apply::{Effect, Field, Method};
use crate::cluster::Seen;
use crate::context::Context;
use crate::manifest::{FieldPath, Fields, Inventory, Object};
use crate::trust::Graph;

const USED_KINDS: [&str; 4] = [
    "Secret",
    "ConfigMap",
    "PersistentVolumeClaim",
    "ServiceAccount",
];
const WORKLOAD_KINDS: [&str; 6] = [
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "CronJob",
    "Job",
    "Pod",
];

/// An object or key that the upgrade deletes, and that is or may be in use.
pub struct Deletion<'a> {
    /// The live object or, if that may not be read, the last manifest's.
    pub object: &'a Object,
    /// Present when only this key of it goes.
    pub key: Option<&'a str>,
    pub usage: Usage<'a>,
}

/// What depends on a deleted object.
pub enum Usage<'a> {
    /// An object that refers to it at this path.
    Reference(&'a Object, FieldPath),
    /// An object that is deleted along with its CRD or namespace.
    Content(&'a Object),
    /// It is gone for good, whoever uses it: this says what, and continues "deletes it with".
    Irreplaceable(&'static str),
    /// caulk may not list the objects that could use it.
    Unknown,
}

type Identity<'a> = (&'a str, &'a str, Option<&'a str>, &'a str);
/// A kind, a namespace, a name, and perhaps a key.
type Needed<'a> = (&'a str, Option<&'a str>, &'a str, Option<&'a str>);
type Users<'a> = HashMap<Needed<'a>, (&'a Object, FieldPath)>;

/// The deletions that hurt, or may.
pub fn in_use<'a>(graph: &Graph<'a>) -> Vec<Deletion<'a>> {
    let context = graph.context;
    let Some(last) = last_manifest(context) else {
        return Vec::new();
    };
    let mut going = dropped_keys(context, last);
    for object in dropped(context) {
        if !is_supplied_anew(graph, last, object) {
            going.push((object, None));
        }
    }
    let mut search = Search {
        context,
        last,
        in_input: None,
        outside: HashMap::new(),
    };
    let mut deletions = Vec::new();
    for (stored, key) in going {
        let is_holder = matches!(stored.kind(), "CustomResourceDefinition" | "Namespace");
        let is_usable = stored.group().is_empty() && USED_KINDS.contains(&stored.kind());
        let may_be_irreplaceable = matches!(stored.kind(), "StatefulSet" | "Service");
        if !is_holder && !is_usable && !may_be_irreplaceable {
            continue;
        }
        let object = match context.live(stored) {
            Seen::Found(live) => live,
            Seen::Hidden => stored,
            Seen::Absent | Seen::Pending => continue,
        };
        if key.is_none() && is_kept(object) {
            continue;
        }
        let usage = match lost_with(object) {
            Some(what) => Some(Usage::Irreplaceable(what)),
            None if object.kind() == "Service" => {
                search.user_in_input(("Service", last.namespace_of(object), object.name(), None))
            }
            None if may_be_irreplaceable => None,
            None => search.usage_of(object, key),
        };
        deletions.extend(usage.map(|usage| Deletion { object, key, usage }));
    }
    deletions
}

impl Deletion<'_> {
    /// Whether data or an address is gone for good.
    pub fn is_loss(&self) -> bool {
        match self.usage {
            Usage::Content(_) | Usage::Irreplaceable(_) => true,
            Usage::Reference(..) => self.object.kind() == "PersistentVolumeClaim",
            Usage::Unknown => false,
        }
    }
}

/// What goes with `live` and cannot be made again, though nothing names it afterwards.
fn lost_with(live: &Object) -> Option<&'static str> {
    let (spec, status) = (&live.value["spec"], &live.value["status"]);
    match live.kind() {
        "PersistentVolumeClaim" if status["phase"] == "Bound" => Some("the data of its volume"),
        "Service" if !status["loadBalancer"]["ingress"].items().is_empty() => {
            Some("its load balancer, and that one's address")
        }
        "StatefulSet" if !spec["volumeClaimTemplates"].items().is_empty() => {
            Some("the use of its claims; under another name it starts empty")
        }
        _ => None,
    }
}

/// Whether `live` can be deleted with no loss and no outage. A custom resource may stand for data.
pub fn is_harmless<'a>(context: Context<'a>, live: &'a Object) -> bool {
    let is_custom = Method::client_side(live.group()) == Method::TwoWayPatch;
    if holds_data(live) || is_custom && live.kind() != "APIService" || lost_with(live).is_some() {
        return false;
    }
    let mut search = Search {
        context,
        last: context.input,
        in_input: None,
        outside: HashMap::new(),
    };
    !USED_KINDS.contains(&live.kind()) || search.usage_of(live, None).is_none()
}

/// Whether deleting an object of this kind deletes what it holds.
pub fn holds_data(object: &Object) -> bool {
    matches!(
        object.kind(),
        "PersistentVolumeClaim" | "PersistentVolume" | "CustomResourceDefinition" | "Namespace"
    )
}

/// Whether a workload keeps data in persistent volume claims.
pub fn has_claims(workload: &Object) -> bool {
    let mut needed = references(workload).into_iter();
    !workload.value["spec"]["volumeClaimTemplates"]
        .items()
        .is_empty()
        || needed.any(|reference| reference.kind == "PersistentVolumeClaim")
}

/// The live objects that Helm deletes.
pub fn deleted<'a>(context: Context<'a>) -> Vec<&'a Object> {
    let live = dropped(context)
        .into_iter()
        .filter_map(|it| context.live(it).found());
    live.filter(|it| !is_kept(it)).collect()
}

/// The objects of the last manifest that the input lacks. Helm deletes them, unless they are kept.
fn dropped<'a>(context: Context<'a>) -> Vec<&'a Object> {
    let Some(last) = last_manifest(context) else {
        return Vec::new();
    };
    let mut staying = HashSet::new();
    for object in context.input.objects() {
        if outlasts_the_upgrade(object) && !is_install_only(context, object) {
            staying.insert(identity(context.input, object));
        }
    }
    last.objects()
        .filter(|stored| !stored.is_hook() && !staying.contains(&identity(last, stored)))
        .collect()
}

/// Whether `live` is annotated so that Helm does not delete it.
pub fn is_kept(live: &Object) -> bool {
    live.annotation("helm.sh/resource-policy") == Some("keep")
}

/// Whether `object` is still there after Helm's deletions, which only post-upgrade hooks follow.
fn outlasts_the_upgrade(object: &Object) -> bool {
    !object.is_hook() || object.hook_events().any(|event| event == "post-upgrade")
}

/// A CRD from `crds/`, which lint is shown although it is in no manifest.
fn is_install_only(context: Context, object: &Object) -> bool {
    let Some(chart) = &context.operation.chart else {
        return false;
    };
    let mut names = chart.install_only_crds.iter();
    object.kind() == "CustomResourceDefinition" && names.any(|name| name == object.name())
}

/// The release's last manifest, if the input is known to be the whole of its next one.
fn last_manifest(context: Context<'_>) -> Option<&Inventory> {
    if context.operation.is_install || !context.unreadable.is_empty() {
        return None;
    }
    if context.previous.is_some() {
        return context.previous;
    }
    let name = context.operation.release.as_deref()?;
    let release = context.cluster.release(context.input.namespace()?, name);
    Some(&release.found()?.objects)
}

fn identity<'a>(among: &'a Inventory, object: &'a Object) -> Identity<'a> {
    let namespace = among.namespace_of(object);
    (object.group(), object.kind(), namespace, object.name())
}

/// Whether the input asks a controller for a Secret of this name.
fn is_supplied_anew(graph: &Graph, last: &Inventory, secret: &Object) -> bool {
    if secret.kind() != "Secret" {
        return false;
    }
    let (input, namespace) = (graph.context.input, last.namespace_of(secret));
    let mut requests = input
        .of_kind("ExternalSecret")
        .chain(input.of_kind("SealedSecret"));
    graph.requests.producing(namespace, secret.name()).is_some()
        || requests.any(|request| {
            let target = request.value["spec"]["target"]["name"].non_empty();
            input.namespace_of(request) == namespace
                && target.unwrap_or(request.name()) == secret.name()
        })
}

fn dropped_keys<'a>(
    context: Context<'a>,
    last: &'a Inventory,
) -> Vec<(&'a Object, Option<&'a str>)> {
    let mut keys = Vec::new();
    for stored in last.of_kind("Secret").chain(last.of_kind("ConfigMap")) {
        let namespace = last.namespace_of(stored);
        let Some(object) = context.input.find(stored.kind(), namespace, stored.name()) else {
            continue;
        };
        let sections = ["data", "binaryData", "stringData"];
        for section in sections {
            for (key, _) in stored.value[section].entries() {
                if context.is_applied(object)
                    && sections.iter().all(|it| object.value[it][key].is_null())
                    && is_key_deleted(context, object, section, key)
                {
                    keys.push((stored, Some(key)));
                }
            }
        }
    }
    keys
}

fn is_key_deleted<'a>(context: Context<'a>, object: &'a Object, section: &str, key: &str) -> bool {
    if let Seen::Hidden = context.live(object) {
        return section != "stringData";
    }
    let live_section = section.replace("stringData", "data");
    let field = Field::of(context, object, FieldPath::of(&live_section).key(key));
    field.effect(field.rendered) == Effect::Deleted
}

/// Looks for users in the input, then among the live workloads that the release does not hold.
struct Search<'a> {
    context: Context<'a>,
    last: &'a Inventory,
    in_input: Option<Users<'a>>,
    /// By namespace, with whether all its workloads could be listed.
    outside: HashMap<Option<&'a str>, (Users<'a>, bool)>,
}

impl<'a> Search<'a> {
    fn usage_of(&mut self, object: &'a Object, key: Option<&'a str>) -> Option<Usage<'a>> {
        match object.kind() {
            "CustomResourceDefinition" => self.instance_of(object),
            "Namespace" => self.content_of(object.name()),
            kind => self.user_of((kind, self.last.namespace_of(object), object.name(), key)),
        }
    }

    /// An object that the release drops along with its CRD does not count.
    fn instance_of(&self, crd: &'a Object) -> Option<Usage<'a>> {
        let context = self.context;
        let kind = crd.value["spec"]["names"]["kind"].text();
        let instances = match context.cluster.instances_of(crd) {
            Seen::Found(instances) => instances,
            Seen::Hidden => return Some(Usage::Unknown),
            Seen::Absent | Seen::Pending => return None,
        };
        let mut staying = instances.objects().filter(|instance| {
            let (namespace, name) = (instance.namespace(), instance.name());
            self.last.find(kind, namespace, name).is_none()
                || context.input.find(kind, namespace, name).is_some()
        });
        staying.next().map(Usage::Content)
    }

    fn content_of(&self, namespace: &'a str) -> Option<Usage<'a>> {
        let input = self.context.input;
        let mut rendered = input.objects();
        if let Some(object) = rendered.find(|it| input.namespace_of(it) == Some(namespace)) {
            return Some(Usage::Content(object));
        }
        match self.outside_workloads(Some(namespace)) {
            (workloads, _) if !workloads.is_empty() => Some(Usage::Content(workloads[0])),
            (_, saw_all) => (!saw_all).then_some(Usage::Unknown),
        }
    }

    fn user_in_input(&mut self, needed: Needed<'a>) -> Option<Usage<'a>> {
        let context = self.context;
        let in_input = self.in_input.get_or_insert_with(|| {
            let applied = context.input.objects().filter(|it| context.is_applied(it));
            users_among(context.input, applied)
        });
        let (user, path) = in_input.get(&needed)?;
        Some(Usage::Reference(user, path.clone()))
    }

    fn user_of(&mut self, needed: Needed<'a>) -> Option<Usage<'a>> {
        let (context, (kind, namespace, ..)) = (self.context, needed);
        // The input's own accounts have rules of their own.
        if kind != "ServiceAccount"
            && let Some(usage) = self.user_in_input(needed)
        {
            return Some(usage);
        }
        if !self.outside.contains_key(&namespace) {
            let (workloads, saw_all) = self.outside_workloads(namespace);
            let users = users_among(context.input, workloads.into_iter());
            self.outside.insert(namespace, (users, saw_all));
        }
        let (users, saw_all) = &self.outside[&namespace];
        match users.get(&needed) {
            Some((user, path)) => Some(Usage::Reference(user, path.clone())),
            None => (!saw_all).then_some(Usage::Unknown),
        }
    }

    /// The live workloads that are not the release's, and whether all kinds could be listed.
    fn outside_workloads(&self, namespace: Option<&str>) -> (Vec<&'a Object>, bool) {
        let (mut workloads, mut saw_all) = (Vec::new(), true);
        for kind in WORKLOAD_KINDS {
            let listed = self.context.cluster.list(kind, namespace, "");
            saw_all &= listed.is_known();
            for live in listed.found().into_iter().flat_map(Inventory::objects) {
                let is_ours = [self.last, self.context.input]
                    .iter()
                    .any(|ours| ours.find(kind, namespace, live.name()).is_some());
                if !is_ours && is_running_on_its_own(live) {
                    workloads.push(live);
                }
            }
        }
        (workloads, saw_all)
    }
}

fn users_among<'a>(input: &'a Inventory, objects: impl Iterator<Item = &'a Object>) -> Users<'a> {
    let mut users = Users::new();
    for object in objects {
        for reference in references(object) {
            let namespace = input.namespace_of(object);
            users
                .entry((reference.kind, namespace, reference.name, reference.key))
                .or_insert((object, reference.path));
        }
    }
    users
}

/// Whether a workload still runs, and is not made from the template of another.
fn is_running_on_its_own(live: &Object) -> bool {
    let (metadata, status) = (&live.value["metadata"], &live.value["status"]);
    let mut owners = metadata["ownerReferences"].items().iter();
    let has_template = owners.any(|owner| {
        owner["kind"] == "ReplicaSet" || WORKLOAD_KINDS.contains(&owner["kind"].text())
    });
    let has_ended = matches!(status["phase"].text(), "Succeeded" | "Failed")
        || status["completionTime"].is_string()
        || metadata["deletionTimestamp"].is_string();
    !has_template && !has_ended
}
