//! The ways in which a chart supplies a bundle, and what it renders for each.

use serde_json::{Value, json};

use crate::explorer::target::Target;
use crate::support::certificates::Pair;

pub const CHARTS_SECRET: &str = "tls";
pub const OUTSIDE_SECRET: &str = "outside";
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
pub const ISSUED_SECRET: &str = "issued";

/// What stands in `caBundle` when something else is meant to write it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stub {
    Absent,
    Placeholder,
    Literal,
}

/// A sign of a writer that does not exist.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FalseSign {
    None,
    Annotation,
    Rights,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// Each new pod makes a CA and writes it.
    Controller(Stub),
    CertManager(Stub),
    /// A Job that the render does not show makes a Secret and writes its CA.
    HiddenJob,
    /// An operator from elsewhere hands the pod a certificate, and writes over a literal.
    OutsideOperator,
    /// The pod fills the chart's empty Secret, and writes its CA.
    Rotator,
    OwnPair,
    GenCa,
    /// The chart has the CA, and the Secret arrives by other means.
    OutsideSecret(FalseSign),
    InImage,
}

pub const WAYS: [Way; 14] = [
    Way::Controller(Stub::Absent),
    Way::Controller(Stub::Placeholder),
    Way::Controller(Stub::Literal),
    Way::CertManager(Stub::Absent),
    Way::CertManager(Stub::Placeholder),
    Way::HiddenJob,
    Way::OutsideOperator,
    Way::Rotator,
    Way::OwnPair,
    Way::GenCa,
    Way::OutsideSecret(FalseSign::None),
    Way::OutsideSecret(FalseSign::Annotation),
    Way::OutsideSecret(FalseSign::Rights),
    Way::InImage,
];

#[derive(Debug, Clone)]
pub struct Chart {
    pub target: Target,
    pub way: Way,
    /// Which of the fixed pairs it uses.
    pub edition: usize,
    /// The numbers in the names of its webhooks.
    pub entries: Vec<usize>,
}

/// Where a release lives. The namespace also names its cluster-scoped objects.
#[derive(Clone)]
pub struct Place {
    pub namespace: String,
    pub port: u16,
}

impl Chart {
    pub fn new(target: Target, way: Way) -> Self {
        Self {
            target,
            way,
            edition: 0,
            entries: vec![0],
        }
    }

    /// `data` is that of the chart's pair: the fixed one of its edition, or one made for this render.
    pub fn objects(&self, place: &Place, data: &Value) -> Vec<Value> {
        let mut objects = vec![
            self.service(place),
            self.deployment(),
            self.configuration(place, &data["ca.crt"]),
        ];
        match self.way {
            Way::OwnPair | Way::GenCa => {
                objects.push(object("v1", "Secret", CHARTS_SECRET, json!({"data": data})))
            }
            Way::Rotator => {
                let data = Pair {
                    certificate: String::new(),
                    key: String::new(),
                    authority: String::new(),
                }
                .secret_data();
                objects.push(object("v1", "Secret", CHARTS_SECRET, json!({"data": data})));
            }
            Way::CertManager(_) => {
                let spec = json!({
                    "secretName": ISSUED_SECRET,
                    "dnsNames": [format!("hook.{}.svc", place.namespace)],
                    "issuerRef": {"group": "example.com", "kind": "Vault", "name": "vault"},
                });
                objects.push(object(
                    "cert-manager.io/v1",
                    "Certificate",
                    "serving",
                    json!({"spec": spec}),
                ));
            }
            _ => {}
        }
        if matches!(
            self.way,
            Way::Controller(_) | Way::Rotator | Way::OutsideSecret(FalseSign::Rights)
        ) {
            objects.extend(patch_rights(self.target, &place.namespace));
        }
        objects
    }

    /// What the pods and everything outside the chart go by, wherever a rollback has taken it.
    pub fn label(&self) -> String {
        let way = WAYS
            .iter()
            .position(|&way| way == self.way)
            .expect("a listed way");
        format!("{way}-{}", self.edition)
    }

    pub fn with_label(&self, label: &str) -> Self {
        let (way, edition) = label.split_once('-').expect("a label");
        Self {
            edition: edition.parse().unwrap(),
            ..Self::new(self.target, WAYS[way.parse::<usize>().unwrap()])
        }
    }

    pub fn mounted_secret(&self) -> Option<&'static str> {
        match self.way {
            Way::Rotator | Way::OwnPair | Way::GenCa => Some(CHARTS_SECRET),
            Way::HiddenJob | Way::OutsideSecret(_) => Some(OUTSIDE_SECRET),
            Way::CertManager(_) => Some(ISSUED_SECRET),
            Way::Controller(_) | Way::OutsideOperator | Way::InImage => None,
        }
    }

    fn service(&self, place: &Place) -> Value {
        let spec = json!({"selector": {"app": "hook"}, "ports": [{"port": place.port}]});
        let mut service = object("v1", "Service", "hook", json!({"spec": spec}));
        service["metadata"]["labels"] = json!({"chart": self.label()});
        service
    }

    /// The pod template changes only with what the pod does, as a real one would.
    fn deployment(&self) -> Value {
        let image = match self.way {
            Way::Controller(_) => "controller".to_owned(),
            Way::Rotator => "rotator".to_owned(),
            Way::OutsideOperator => "managed".to_owned(),
            Way::InImage => format!("baked:{}", self.edition),
            _ => "reader".to_owned(),
        };
        let mut pod = json!({"containers": [{"name": "hook", "image": image}]});
        if let Some(secret) = self.mounted_secret() {
            pod["volumes"] = json!([{"name": "tls", "secret": {"secretName": secret}}]);
        }
        let labels = json!({"app": "hook"});
        let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
        object("apps/v1", "Deployment", "hook", json!({"spec": spec}))
    }

    fn configuration(&self, place: &Place, authority: &Value) -> Value {
        let (namespace, placeholder) = (&place.namespace, "Cg==".into());
        let bundle = match self.way {
            Way::Controller(Stub::Absent)
            | Way::CertManager(Stub::Absent)
            | Way::HiddenJob
            | Way::Rotator => None,
            Way::Controller(Stub::Placeholder) | Way::CertManager(Stub::Placeholder) => {
                Some(&placeholder)
            }
            _ => Some(authority),
        };
        let mut configuration = self.target.object(place, &self.entries, bundle);
        if matches!(
            self.way,
            Way::CertManager(_) | Way::OutsideSecret(FalseSign::Annotation)
        ) {
            configuration["metadata"]["annotations"] =
                json!({"cert-manager.io/inject-ca-from": format!("{namespace}/serving")});
        }
        configuration
    }
}

fn patch_rights(target: Target, namespace: &str) -> [Value; 2] {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let rule = json!({
        "apiGroups": [target.group()],
        "resources": [format!("{}s", target.kind().to_lowercase())],
        "verbs": ["patch"],
    });
    let binding = json!({
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": namespace},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}],
    });
    [
        object(
            &format!("{RBAC}/v1"),
            "ClusterRole",
            namespace,
            json!({"rules": [rule]}),
        ),
        object(
            &format!("{RBAC}/v1"),
            "ClusterRoleBinding",
            namespace,
            binding,
        ),
    ]
}

pub fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    fields["metadata"] = json!({"name": name});
    fields
}
