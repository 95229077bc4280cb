//! Objects that run pods.

use serde_json::Value;

use crate::manifest::{FieldPath, Fields, Object};

#[derive(Clone)]
pub struct Workload<'a> {
    pub object: &'a Object,
    /// The pod template; empty for a Pod.
    pub template: FieldPath,
}

impl<'a> Workload<'a> {
    pub fn of(object: &'a Object) -> Option<Self> {
        let template = match (object.group(), object.kind()) {
            ("", "Pod") => FieldPath::default(),
            ("batch", "CronJob") => FieldPath::of("spec.jobTemplate.spec.template"),
            ("apps" | "extensions", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("batch", "Job")
            | ("", "ReplicationController")
            | ("argoproj.io", "Rollout")
            | ("apps.openshift.io", "DeploymentConfig") => FieldPath::of("spec.template"),
            _ => return None,
        };
        Some(Self { object, template }).filter(|workload| workload.spec().is_object())
    }

    pub fn spec_path(&self) -> FieldPath {
        self.template.key("spec")
    }

    pub fn spec(&self) -> &'a Value {
        &self.template.read(&self.object.value)["spec"]
    }

    pub fn pod_metadata(&self) -> &'a Value {
        &self.template.read(&self.object.value)["metadata"]
    }

    pub fn pod_labels(&self) -> &'a Value {
        &self.pod_metadata()["labels"]
    }

    /// Runs to completion.
    pub fn is_job(&self) -> bool {
        matches!(self.object.kind(), "Job" | "CronJob")
            || self.object.kind() == "Pod" && self.object.is_hook()
    }

    /// Whether caulk may change the pod template. A Pod's or Job's is immutable, and a custom
    /// kind's follows other rules.
    pub fn is_editable(&self) -> bool {
        !matches!(
            self.object.kind(),
            "Pod" | "Job" | "Rollout" | "DeploymentConfig"
        )
    }

    /// Whether a change to the pod template replaces the pods, with nobody's help.
    pub fn rolls_by_itself(&self) -> bool {
        let spec = &self.object.value["spec"];
        matches!(
            self.object.kind(),
            "Deployment" | "StatefulSet" | "DaemonSet" | "Rollout" | "DeploymentConfig"
        ) && spec["updateStrategy"]["type"] != "OnDelete"
            && spec["paused"] != true
    }

    /// The account that is named, under either spelling.
    pub fn account(&self) -> Option<&'a str> {
        self.spec()["serviceAccountName"]
            .non_empty()
            .or(self.spec()["serviceAccount"].non_empty())
    }

    pub fn containers(&self) -> impl Iterator<Item = (FieldPath, &'a Value)> {
        ["initContainers", "containers"]
            .into_iter()
            .flat_map(move |list| {
                let containers = self.spec()[list].items().iter().enumerate();
                containers.map(move |(index, container)| {
                    (self.spec_path().key(list).index(index), container)
                })
            })
    }

    /// Each container's command and arguments, and its variables as `NAME=value`.
    pub fn settings(&self) -> Vec<String> {
        let mut settings = Vec::new();
        for (_, container) in self.containers() {
            // One argument may be a whole shell script.
            let mut words = container["command"]
                .strings()
                .chain(container["args"].strings())
                .flat_map(str::split_whitespace)
                .peekable();
            while let Some(word) = words.next() {
                let value = words.next_if(|next| {
                    word.starts_with('-') && !word.contains('=') && !next.starts_with('-')
                });
                settings.push(value.map_or(word.to_owned(), |value| format!("{word}={value}")));
            }
            settings.extend(container["env"].items().iter().map(|variable| {
                format!("{}={}", variable["name"].text(), variable["value"].text())
            }));
        }
        settings
    }

    pub fn volumes(&self) -> &'a [Value] {
        self.spec()["volumes"].items()
    }

    /// Whether the server copies either spelling of the account into the other on an update. It
    /// does not for a custom kind, and a Pod is never updated.
    pub fn mirrors_its_account(&self) -> bool {
        !matches!(self.object.kind(), "Pod" | "Rollout" | "DeploymentConfig")
    }
}
