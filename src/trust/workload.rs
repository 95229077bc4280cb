//! Objects that run pods.

use serde_json::Value;

use super::Mount;
use super::names::looks_like_tls;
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

    /// Whether caulk may change the pod template. A Pod's or Job's is immutable, and a custom kind's
    /// follows other rules.
    pub fn is_editable(&self) -> bool {
        !matches!(
            self.object.kind(),
            "Pod" | "Job" | "Rollout" | "DeploymentConfig"
        )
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
                let located =
                    move |(index, container)| (self.spec_path().key(list).index(index), container);
                self.spec()[list].items().iter().enumerate().map(located)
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

    /// The Secrets that could bring a certificate into the pod.
    pub fn mounts(&self) -> Vec<Mount<'a>> {
        let mut mounts = Vec::new();
        for volume in self.volumes() {
            let is_mount = |mount: &&Value| mount["name"] == volume["name"];
            let folder = self.containers().find_map(|(_, container)| {
                container["volumeMounts"].items().iter().find(is_mount)?["mountPath"].as_str()
            });
            let projected = volume["projected"]["sources"]
                .items()
                .iter()
                .map(|source| (&source["secret"], "name"));
            for (source, name_field) in [(&volume["secret"], "secretName")]
                .into_iter()
                .chain(projected)
            {
                let mount = |secret| Mount {
                    secret,
                    items: source["items"].items(),
                    folder,
                    optional: source["optional"] == true,
                };
                mounts.extend(source[name_field].non_empty().map(mount));
            }
        }
        for (_, container) in self.containers() {
            let keys = container["env"]
                .items()
                .iter()
                .map(|variable| (&variable["valueFrom"]["secretKeyRef"], "key"));
            let whole = container["envFrom"]
                .items()
                .iter()
                .map(|source| (&source["secretRef"], "name"));
            for (reference, _) in keys
                .chain(whole)
                .filter(|(reference, clue)| looks_like_tls(reference[clue].text()))
            {
                let mount = |secret| Mount {
                    optional: reference["optional"] == true,
                    ..Mount::named(secret)
                };
                mounts.extend(reference["name"].non_empty().map(mount));
            }
        }
        mounts
    }

    /// Whether a volume delivers files from something other than a Secret that we could read.
    pub fn has_opaque_volume(&self) -> bool {
        self.volumes().iter().any(|volume| {
            volume["csi"].is_object()
                || volume["projected"]["sources"]
                    .items()
                    .iter()
                    .any(|source| source["podCertificate"].is_object())
        })
    }
}
