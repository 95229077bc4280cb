//! Which Secrets a chart reads with `lookup`, for the bare post-renderer, which cannot render it.

/// The Secrets that a chart may look up. In doubt a Secret counts: to keep a pair wrongly ignores
/// a request to rotate it, while to deploy one wrongly only rotates it.
#[derive(Debug, Clone, Default)]
pub struct SecretLookups {
    names: Vec<String>,
    /// A lookup whose name is computed, beside the making of a certificate or in a helper.
    has_computed_name: bool,
}

const CERTIFICATE_FUNCTIONS: [&str; 4] = [
    "genCA",
    "genSignedCert",
    "genSelfSignedCert",
    "buildCustomCert",
];

impl SecretLookups {
    /// Takes each template's path and text.
    pub fn in_templates<'a>(templates: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut lookups = Self::default();
        for (path, text) in templates {
            let is_helper = path
                .rsplit('/')
                .next()
                .is_some_and(|name| name.starts_with('_'));
            let makes_certificates = CERTIFICATE_FUNCTIONS.iter().any(|name| text.contains(name));
            for arguments in secret_lookups_in(text) {
                match literal_name(arguments) {
                    Some(name) => lookups.names.push(name.to_owned()),
                    None => lookups.has_computed_name |= is_helper || makes_certificates,
                }
            }
        }
        lookups
    }

    /// Whether a certificate in `secret` may come from the cluster.
    pub fn may_read(&self, secret: &str) -> bool {
        self.has_computed_name || self.names.iter().any(|name| name == secret)
    }
}

/// What follows the kind in each `lookup "v1" "Secret" ...`, up to the end of its action.
fn secret_lookups_in(template: &str) -> impl Iterator<Item = &str> {
    let actions = template
        .split("{{")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once("}}")?.0));
    actions
        .filter(|action| !action.trim_start_matches(['-', ' ']).starts_with("/*"))
        .flat_map(|action| action.split("lookup").skip(1))
        .filter_map(|call| Some(call.split_once("\"Secret\"")?.1))
}

/// The name in `NAMESPACE "name"`, when the namespace is one word and the name is spelt out.
fn literal_name(arguments: &str) -> Option<&str> {
    let (namespace, rest) = arguments.trim_start().split_once(char::is_whitespace)?;
    let (name, _) = rest.trim_start().strip_prefix('"')?.split_once('"')?;
    if namespace.starts_with('(') || name.is_empty() {
        None
    } else {
        Some(name)
    }
}

#[cfg(test)]
mod tests {
    use super::SecretLookups;

    #[test]
    fn only_a_lookup_that_could_find_the_secret_counts() {
        for (path, template, may_read) in [
            (
                "tls.yaml",
                r#"{{ (lookup "v1" "Secret" .Release.Namespace "tls").data }}"#,
                true,
            ),
            (
                "tls.yaml",
                r#"{{ lookup "v1" "Secret" $ns $name }}{{ genCA "x" 1 }}"#,
                true,
            ),
            (
                "tls.yaml",
                r#"{{ lookup "v1" "Secret" (include "ns" .) $n }}{{ genCA "x" 1 }}"#,
                true,
            ),
            (
                "a/_helpers.tpl",
                r#"{{ lookup "v1" "Secret" .namespace .name }}"#,
                true,
            ),
            (
                "tls.yaml",
                r#"{{ lookup "v1" "Secret" $ns "password" }}{{ genCA "x" 1 }}"#,
                false,
            ),
            (
                "password.yaml",
                r#"{{ lookup "v1" "Secret" $ns $name }}"#,
                false,
            ),
            (
                "tls.yaml",
                r#"{{ lookup "v1" "ConfigMap" $ns "tls" }}"#,
                false,
            ),
            ("tls.yaml", r#"# lookup "v1" "Secret" $ns "tls""#, false),
            (
                "tls.yaml",
                r#"{{- /* lookup "v1" "Secret" $ns "tls" */}}"#,
                false,
            ),
        ] {
            assert_eq!(
                SecretLookups::in_templates([(path, template)]).may_read("tls"),
                may_read,
                "{template}"
            );
        }
    }
}
