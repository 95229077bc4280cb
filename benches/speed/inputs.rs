//! Generated inputs.

use std::fmt::Write;

const SAMPLE: &str = include_str!("../../testdata/sample.yaml");

/// `add` comes first because `remove` fails on a field that is absent.
pub const KUSTOMIZATION: &str = "\
resources: [input.yaml]
patches:
  - target: {group: admissionregistration.k8s.io}
    patch: |
      - {op: add, path: /webhooks/0/clientConfig/caBundle, value: ''}
      - {op: remove, path: /webhooks/0/clientConfig/caBundle}
";

/// A webhook with a literal CA, and its Service, workload and RBAC.
pub fn release(name: &str) -> String {
    SAMPLE
        .replace("guard", name)
        .replace("      nodePort: 30443\n", "")
}

pub fn releases(count: usize) -> String {
    (0..count)
        .map(|index| format!("---\n{}", release(&format!("guard-{index}"))))
        .collect()
}

/// Objects so small that what caulk keeps of each outweighs its text.
pub fn config_maps(count: usize) -> String {
    let config_map = |index| {
        format!(
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c{index}\ndata:\n  a: b\n"
        )
    };
    (0..count).map(config_map).collect()
}

/// The shape of a big operator's chart: mostly CRD schemas.
pub fn large_render() -> String {
    (0..10).map(crd).collect::<String>() + &releases(15)
}

fn crd(index: usize) -> String {
    let mut text = format!(
        "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: things{index}.example.com
spec:
  group: example.com
  names: {{kind: Thing{index}, plural: things{index}}}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
"
    );
    let description =
        "              Says how this part of the thing behaves, at the length that API docs do.\n"
            .repeat(4);
    for field in 0..1100 {
        let _ = write!(
            text,
            "          field{field}:\n            description: |-\n\
             {description}            type: string\n"
        );
    }
    text
}
