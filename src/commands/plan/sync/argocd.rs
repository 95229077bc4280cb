//! A sync by Argo CD: `helm template`, then what kubectl would do.

use anyhow::Result;
use serde_json::{Value, json};

use super::{NextSync, mark, values_in};
use crate::cluster::{Seen, Snapshot, Supposed};
use crate::commands::gitops::Committed;
use crate::helm::{Applier, DryRun};
use crate::input::{Declaration, Inputs, Tool};
use crate::judge::applier::{LAST_APPLIED, suppose_last_applied};
use crate::manifest::{Action, Edit, Fields, Object};
use crate::rules::unchecked_upgrade;

const HELM_HOOK: &str = "helm.sh/hook";
const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const INSTANCE: &str = "app.kubernetes.io/instance";

impl NextSync<'_> {
    /// The objects that it sends.
    pub(super) fn as_argocd_applies(&mut self) -> Result<Vec<Value>> {
        let (declared, spec) = (self.declared, &self.declared.object.value["spec"]);
        let (version, mut api_versions) = self.cluster.capabilities()?;
        if !declared.installation.api_versions.is_empty() {
            api_versions.clone_from(&declared.installation.api_versions);
        }
        let version = declared
            .installation
            .kube_version
            .as_ref()
            .unwrap_or(&version);
        let mut flags = vec![format!("--kube-version={version}")];
        flags.extend(api_versions.iter().map(|it| format!("--api-versions={it}")));
        if Declaration::sources_of(&declared.object)
            .iter()
            .all(|it| it["helm"]["skipCrds"] != true)
        {
            flags.push("--include-crds".into());
        }
        let text = DryRun::new("upgrade", &declared.arguments)?.template(&self.helm, &flags)?;
        let objects: Vec<_> = values_in(text)?
            .into_iter()
            .filter_map(with_helms_hooks)
            .map(Object::live)
            .collect();
        let entries = Committed::read(Tool::Argocd, None, spec);
        self.session.read(|snapshot| {
            let sent = objects.iter().map(|object| {
                let namespace = object.namespace().unwrap_or(&declared.namespace);
                match snapshot.live_version(object, Some(namespace)).found() {
                    Some(live) if !object.is_hook() => {
                        over(live, object, &entries, &declared.declaration.name)
                    }
                    _ => object.value.clone(),
                }
            });
            sent.collect()
        })
    }

    /// Has `inputs` be applied as the Application says, over what it has applied last.
    pub(super) fn start_from_last_sync(&mut self, inputs: &mut Inputs) -> Result<()> {
        let policy = &self.declared.object.value["spec"]["syncPolicy"];
        let has_option = |option| policy["syncOptions"].strings().any(|it| it == option);
        inputs.operation = inputs.operation.clone().by(
            Applier::ArgoCd,
            has_option("ServerSideApply=true") && !has_option("Replace=true"),
        );
        inputs.operation.replaces = has_option("Replace=true");
        let mut pruned = Vec::new();
        if policy["automated"]["prune"] == true {
            let (application, namespace) = (&self.declared.object, &self.declared.own_namespace);
            match self
                .session
                .read(|it| tracked(it, application, namespace))?
            {
                Some(all) => pruned = all,
                None => self.doubts.push(unchecked_upgrade::because(
                    "what it prunes is known only from the Application in the cluster",
                )),
            }
        }
        pruned.retain(|it| {
            inputs
                .objects
                .find(it.kind(), it.namespace(), it.name())
                .is_none()
        });
        // Argo CD prunes what Helm would keep.
        let unkept = pruned.iter().map(|it| {
            let mut value = it.value.clone();
            value["metadata"]["annotations"]
                .as_object_mut()
                .map(|it| it.shift_remove("helm.sh/resource-policy"));
            Supposed::object(it, it.namespace(), Some(Object::live(value).into()))
        });
        self.session.suppose(Vec::from_iter(unkept));
        suppose_last_applied(&mut self.session, inputs, &pruned)
    }
}

/// `object` with the Helm hook that says when Argo CD runs it. `None` if a sync never does.
fn with_helms_hooks(mut value: Value) -> Option<Value> {
    let object = Object::live(value.clone());
    let phases = object.annotation("argocd.argoproj.io/hook");
    let runs_at = |moment: &str, phase: &str| match phases {
        Some(phases) => phases
            .split(',')
            .any(|it| it.trim() == phase || it.trim() == "Sync" && moment == "post"),
        None => object
            .hook_events()
            .any(|it| it == format!("{moment}-install") || it == format!("{moment}-upgrade")),
    };
    let moments = [("pre", "PreSync"), ("post", "PostSync")]
        .into_iter()
        .filter(|it| runs_at(it.0, it.1));
    let events = Vec::from_iter(moments.map(|(it, _)| format!("{it}-install,{it}-upgrade")));
    if events.is_empty() && (phases.is_some() || object.hook_events().any(|it| it != "crd-install"))
    {
        return None;
    }
    if events.is_empty() {
        value["metadata"]["annotations"]
            .as_object_mut()
            .map(|it| it.shift_remove(HELM_HOOK));
    } else {
        mark(
            &mut value,
            "annotations",
            HELM_HOOK,
            events.join(",").into(),
        );
    }
    Some(value)
}

/// `rendered` with the live values of the ignored fields, and the marks by which `application` tracks it.
fn over(live: &Object, rendered: &Object, entries: &Committed, application: &str) -> Value {
    let mut value = rendered.value.clone();
    for path in entries.ignored_at_sync(rendered, live) {
        let kept = path
            .counterpart(&rendered.value, &live.value)
            .and_then(|it| it.get(&live.value));
        let action = kept.map_or(Action::Remove, |it| Action::Set(it.clone()));
        Edit { path, action }.apply_to(&mut value);
    }
    for key in [TRACKING_ID, LAST_APPLIED] {
        if let Some(text) = live.annotation(key) {
            mark(&mut value, "annotations", key, text.into());
        }
    }
    if live.labels()[INSTANCE] == application {
        mark(&mut value, "labels", INSTANCE, application.into());
    }
    value
}

/// The live objects that the Application may prune. `None` if the cluster does not show it.
fn tracked(snapshot: &Snapshot, application: &Object, namespace: &str) -> Option<Vec<Object>> {
    let live = match snapshot.live_version(application, Some(namespace)) {
        Seen::Absent if !snapshot.lacks_api_of(application) => return Some(Vec::new()),
        live => live.found()?,
    };
    let resources = live.value["status"]["resources"]
        .items()
        .iter()
        .filter(|it| it["hook"] != true);
    let lives = resources.filter_map(|it| {
        let api_version = format!("{}/{}", it["group"].text(), it["version"].text());
        let object = json!({"apiVersion": api_version.trim_start_matches('/'), "kind": it["kind"], "metadata": {"name": it["name"]}});
        snapshot.live_version(&Object::live(object), it["namespace"].non_empty()).found()
    });
    let options = |it: &Object| {
        it.annotation("argocd.argoproj.io/sync-options")
            .unwrap_or_default()
            .to_owned()
    };
    Some(
        lives
            .filter(|it| !options(it).contains("Prune=false"))
            .cloned()
            .collect(),
    )
}
