//! Fields that a change of strategy or Service type has made illegal.

use serde_json::Value;

use crate::cluster::Seen;
use crate::manifest::{Fields, Object, Path};
use crate::trust::{Apply, LiveField, World};

pub struct Leftover {
    pub path: Path,
    /// The setting that forbids the field.
    pub forbidden_by: String,
    pub is_rendered: bool,
    /// The API server's words; `None` where it tolerates the field.
    pub refusal: Option<&'static str>,
    pub remedy: Remedy,
}

pub enum Remedy {
    Remove,
    /// Only an explicit null makes Helm's patch delete the live value.
    SetNull,
    /// No output works: the live object needs this command first.
    Patch(String),
}

pub fn find<'a>(world: World<'a>, object: &'a Object) -> Vec<Leftover> {
    let strategy = |field, kind, refusal| rolling_update(world, object, field, kind, refusal).into_iter().collect();
    match (object.group(), object.kind()) {
        ("", "Service") => cluster_ip_extras(world, object),
        ("apps", "Deployment") => strategy(
            "strategy",
            "Recreate",
            Some("rollingUpdate: Forbidden: may not be specified when strategy `type` is 'Recreate'"),
        ),
        ("apps", "StatefulSet") => strategy(
            "updateStrategy",
            "OnDelete",
            Some("rollingUpdate: Invalid value: only allowed for updateStrategy 'RollingUpdate'"),
        ),
        ("apps", "DaemonSet") => strategy("updateStrategy", "OnDelete", None),
        _ => Vec::new(),
    }
}

fn rolling_update<'a>(
    world: World<'a>,
    object: &'a Object,
    field: &str,
    kind: &str,
    refusal: Option<&'static str>,
) -> Option<Leftover> {
    let strategy = Path::of("spec").key(field);
    if strategy.read(&object.value)["type"] != kind {
        return None;
    }
    let path = strategy.key("rollingUpdate");
    let rendered = path.get(&object.value);
    let is_rendered = rendered.is_some_and(|value| !value.is_null());
    let remedy = match outlives_removal(world, object, &strategy) {
        Some(Apply::ClientSide) if rendered != Some(&Value::Null) => Remedy::SetNull,
        Some(Apply::ServerSide) if refusal.is_some() => {
            let namespace =
                world.input.namespace_of(object).map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
            let patch = serde_json::json!({"spec": {field: {"type": kind, "rollingUpdate": null}}});
            Remedy::Patch(format!(
                "kubectl patch {} {}{namespace} --type=merge --field-manager=helm -p '{patch}'",
                object.kind().to_lowercase(),
                object.name()
            ))
        }
        _ if is_rendered => Remedy::Remove,
        _ => return None,
    };
    Some(Leftover { path, forbidden_by: format!("the strategy {kind}"), is_rendered, refusal, remedy })
}

/// The apply method, if the live `rollingUpdate` would stay when the manifest omits it.
fn outlives_removal<'a>(world: World<'a>, object: &'a Object, strategy: &Path) -> Option<Apply> {
    let path = strategy.key("rollingUpdate");
    let last = || world.last(object).found();
    let live = match world.live(object) {
        Seen::Found(live) => Some(Some(LiveField::read(live, &path)).filter(|field| !field.value.is_null())?),
        // With no strategy in the last manifest, the server filled one in.
        Seen::Hidden if strategy.read(&last()?.value)["type"].is_null() => None,
        _ => return None,
    };
    let method = world.apply_method(object);
    let stays = match method {
        Apply::Replace => false,
        Apply::ServerSide => !live.is_some_and(|field| field.is_installers()),
        // A Deployment's strategy is patched as a whole.
        Apply::ClientSide => {
            object.kind() != "Deployment" && last().is_none_or(|last| path.read(&last.value).is_null())
        }
    };
    stays.then_some(method)
}

fn cluster_ip_extras<'a>(world: World<'a>, service: &'a Object) -> Vec<Leftover> {
    let spec = &service.value["spec"];
    if !matches!(spec["type"].text(), "" | "ClusterIP") {
        return Vec::new();
    }
    let leftover = |path, refusal| Leftover {
        path,
        forbidden_by: "a ClusterIP Service".into(),
        is_rendered: true,
        refusal: Some(refusal),
        remedy: Remedy::Remove,
    };
    let mut leftovers = Vec::new();
    for (index, port) in spec["ports"].items().iter().enumerate() {
        if port["nodePort"].as_i64().is_some_and(|number| number != 0) {
            let path = Path::of("spec.ports").index(index).key("nodePort");
            leftovers.push(leftover(path, "nodePort: Forbidden: may not be used when `type` is 'ClusterIP'"));
        }
    }
    if spec["externalTrafficPolicy"].non_empty().is_some() && spec["externalIPs"].items().is_empty() {
        let refusal = "externalTrafficPolicy: Invalid value: may only be set for externally-accessible services";
        leftovers.push(leftover(Path::of("spec.externalTrafficPolicy"), refusal));
    }
    // A type that someone else gave the live Service stays, and needs these fields.
    let is_exposed = |live: &Object| {
        let kind = LiveField::read(live, &Path::of("spec.type"));
        kind.value != "ClusterIP" && kind.other_owner().is_some()
    };
    if !leftovers.is_empty() && spec["type"].is_null() && world.live(service).found().is_some_and(is_exposed) {
        leftovers.clear();
    }
    leftovers
}
