//! The guard as a MutatingAdmissionPolicy and its binding.

use serde_json::{Value, json};

use super::{EDITS, FINGERPRINT, MARK, Roster, SHORTEST_BUNDLE};
use crate::apply::ownership::DEPLOYERS;
use crate::cluster::FIELD_MANAGER;
use crate::cluster::guard::NAME;
use crate::manifest::{Fields, Object};

/// Field managers that deploy, besides those that are known by their whole name. A person's
/// `kubectl edit` or `kubectl patch` is not among them.
const DEPLOYER_PATTERNS: &str = "helm([^a-z].*)?|before-first-apply|kubectl(-client-side-apply|-last-applied|-replace|-create)?|terraform.*|pulumi-.*";

/// The policy and its binding, in this API version.
pub fn manifests(api_version: &str, roster: &Roster) -> [Value; 2] {
    let object = |kind: &str, spec: Value| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": NAME}, "spec": spec});
    [
        object("MutatingAdmissionPolicy", spec(roster)),
        object(
            "MutatingAdmissionPolicyBinding",
            json!({"policyName": NAME}),
        ),
    ]
}

/// Whether the `installed` policy is the one for `roster`. Its stale bundles may differ, since a chart
/// may bring another at each render, and calls work either way.
pub fn is_current(installed: &Object, roster: &Roster) -> bool {
    has_todays_logic(installed)
        && serde_json::from_str(variable(installed, "writers")).ok() == Some(json!(roster.writers))
}

/// Whether `installed` is this caulk's policy, whichever objects it lists.
pub(super) fn has_todays_logic(installed: &Object) -> bool {
    let mut wanted = spec(&Roster::default());
    for (index, name) in ["writers", "stale"].into_iter().enumerate() {
        wanted["variables"][index]["expression"] = variable(installed, name).into();
    }
    includes(&installed.value["spec"], &wanted)
}

/// The expression of a variable of `policy`.
pub(super) fn variable<'a>(policy: &'a Object, name: &str) -> &'a str {
    let mut variables = policy.value["spec"]["variables"].items().iter();
    variables
        .find(|it| it["name"] == name)
        .map_or("", |it| it["expression"].text())
}

/// Whether `whole` is `part`, with the server's defaults.
fn includes(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, it)| includes(&whole[key], it)),
        (Value::Array(all), Value::Array(items)) => {
            all.len() == items.len() && all.iter().zip(items).all(|(whole, it)| includes(whole, it))
        }
        _ => whole == part,
    }
}

fn spec(roster: &Roster) -> Value {
    let rules = [
        (
            "admissionregistration.k8s.io",
            "validatingwebhookconfigurations",
        ),
        (
            "admissionregistration.k8s.io",
            "mutatingwebhookconfigurations",
        ),
        ("apiextensions.k8s.io", "customresourcedefinitions"),
        ("apiregistration.k8s.io", "apiservices"),
    ];
    let rules = rules.map(|(group, resource)| {
        json!({"apiGroups": [group], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": [resource]})
    });
    // JSON is CEL too, so every name stays text.
    let lists = [
        ("writers", json!(roster.writers).to_string()),
        ("stale", json!(roster.stale).to_string()),
    ];
    let variables = lists.into_iter().chain(variables());
    let variables =
        variables.map(|(name, expression)| json!({"name": name, "expression": expression}));
    json!({
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "Never",
        "matchConstraints": {"resourceRules": rules},
        "matchConditions": [{"name": "changes-a-client-config", "expression": CHANGES_A_CLIENT_CONFIG}],
        "variables": Vec::from_iter(variables),
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": mutation()}}],
    })
}

/// Spares most writes the rest.
const CHANGES_A_CLIENT_CONFIG: &str = "\
request.kind.kind == 'APIService' ? object.spec.?caBundle != oldObject.spec.?caBundle
: request.kind.kind == 'CustomResourceDefinition' ? object.spec.?conversion != oldObject.spec.?conversion
: object.?webhooks != oldObject.?webhooks";

/// The client configs of `object` or `oldObject`: each with its webhook's name, and its path.
fn sites(object: &str) -> String {
    let site = |name: &str, path: &str, config: &str| {
        format!("{{'name': dyn({name}), 'path': dyn({path}), 'config': dyn({config})}}")
    };
    let conversion = format!("{object}.spec.?conversion.?webhook.?clientConfig.orValue({{}})");
    format!(
        "request.kind.kind == 'APIService' ? [{}]\n\
         : request.kind.kind == 'CustomResourceDefinition' ? [{}]\n\
         : {object}.?webhooks.orValue([]).transformList(i, w, {})",
        site("''", "'/spec'", &format!("{object}.spec")),
        site("''", "'/spec/conversion/webhook/clientConfig'", &conversion),
        site(
            "w.name",
            "'/webhooks/' + string(i) + '/clientConfig'",
            "w.clientConfig"
        ),
    )
}

/// A literal, which the API server compiles once.
fn deployers() -> String {
    let names = DEPLOYERS
        .iter()
        .filter(|&&it| it != FIELD_MANAGER && it != "k9s");
    format!(
        "'^(?i)({}|{DEPLOYER_PATTERNS})$'",
        Vec::from_iter(names.copied()).join("|")
    )
}

fn variables() -> [(&'static str, String); 8] {
    // A new webhook goes by the name of the first old one that has a bundle for its backend.
    let after = format!(
        "({}).map(s, s.name in variables.before ? s : {{'path': s.path, 'config': s.config, 'name':
  (variables.old.filter(o, size(o.config.?caBundle.orValue('')) >= {SHORTEST_BUNDLE}
    && o.config.?service.?name == s.config.?service.?name
    && o.config.?service.?namespace == s.config.?service.?namespace
    && o.config.?service.?port == s.config.?service.?port) + [s])[0].name}})",
        sites("object")
    );
    let changes = format!(
        "variables.after.filter(s, s.name in variables.before && has(s.config.service)
  && !s.config.?insecureSkipTLSVerify.orValue(false)
  && variables.before[s.name].?service.?name == optional.of(s.config.service.name)
  && variables.before[s.name].?service.?namespace == optional.of(s.config.service.namespace))
.map(s, {{'name': string(s.name), 'path': string(s.path), 'new': string(s.config.?caBundle.orValue('')),
  'old': string(variables.before[s.name].?caBundle.orValue(''))}})
.filter(c, c.new != c.old && size(c.old) >= {SHORTEST_BUNDLE})"
    );
    let owners = "variables.changes.transformMapEntry(i, c, {c.path:
  dyn(oldObject.metadata).?managedFields.orValue([]).filter(m, has(m.fieldsV1)
    && (request.kind.kind == 'APIService' ? m.fieldsV1[?'f:spec']
      : request.kind.kind == 'CustomResourceDefinition'
        ? m.fieldsV1[?'f:spec'][?'f:conversion'][?'f:webhook'][?'f:clientConfig']
      : m.fieldsV1[?'f:webhooks'][?('k:{\"name\":\"' + c.name + '\"}')][?'f:clientConfig']
    )[?'f:caBundle'].hasValue())
  .map(m, m.manager).filter(name, !name.matches(DEPLOYERS))})";
    [
        ("key", "request.kind.kind + '/' + request.name".into()),
        (
            "manager",
            "request.?options.?fieldManager.orValue('')".into(),
        ),
        ("old", sites("oldObject")),
        (
            "before",
            "variables.old.transformMapEntry(i, s, {s.name: s.config})".into(),
        ),
        ("after", after),
        ("changes", changes),
        ("owners", owners.replace("DEPLOYERS", &deployers())),
        (
            "writer",
            "variables.key in variables.writers ? string(variables.writers[variables.key]) : '?'"
                .into(),
        ),
    ]
}

/// Base64 can be joined once its padding has become line breaks.
fn mutation() -> String {
    let ((start, end), deployers) = (FINGERPRINT, deployers());
    format!(
        "variables.changes.filter(c, variables.manager != '{FIELD_MANAGER}' && (size(c.new) < {SHORTEST_BUNDLE}
  ? (variables.writer in ['?', ''] ? !(variables.manager in variables.owners[c.path]) : variables.manager != variables.writer)
  : variables.manager.matches({deployers})
    && !object.metadata.?annotations[?'{EDITS}'].hasValue()
    && (variables.writer == '?' ? c.old.contains('{MARK}') || size(variables.owners[c.path]) > 0 : variables.writer != '')))
.map(c, JSONPatch{{op: 'add', path: c.path + '/caBundle', value:
  size(c.new) < {SHORTEST_BUNDLE} || variables.key in variables.stale
    && string(size(c.new)) + c.new.substring(size(c.new) - {start}, size(c.new) - {end}) in variables.stale[variables.key]
  ? c.old
  : c.old.split('{MARK}')[0].replace('==', 'oK').replace('=', 'K') + '{MARK}' + c.new}})"
    )
}
