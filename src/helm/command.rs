//! Helm's command line and environment, read as Helm reads them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::platform;

/// Flags whose value may be the next argument. Any other flag stands alone or uses `=`.
#[rustfmt::skip]
const FLAGS_WITH_VALUE: &[&str] = &[
    "api-versions", "burst-limit", "ca-file", "cert-file", "color", "colour", "content-cache", "description",
    "history-max", "key-file", "keyring", "kube-apiserver", "kube-as-group", "kube-as-user", "kube-ca-file",
    "kube-context", "kube-tls-server-name", "kube-token", "kube-version", "kubeconfig", "labels", "name-template",
    "namespace", "output", "output-dir", "password", "post-renderer", "post-renderer-args", "qps",
    "registry-config", "repo", "repository-cache", "repository-config", "set", "set-file", "set-json",
    "set-literal", "set-string", "show-only", "timeout", "username", "v", "values", "version", "vmodule",
];
const SHORT_FLAGS_WITH_VALUE: &str = "aflnosv";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Install,
    Upgrade,
    Template,
}

/// Which cluster to talk to, and as whom. Has no `Debug`: it may hold a token.
#[derive(Clone, Default)]
pub struct KubeFlags {
    /// Empty for the default file.
    pub kubeconfig: Vec<PathBuf>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub api_server: Option<String>,
    pub token: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub tls_server_name: Option<String>,
    pub insecure: bool,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    /// Where releases are stored.
    pub driver: Option<String>,
}

impl KubeFlags {
    /// The settings that a Helm started here, with no flags, would use.
    pub fn from_environment() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let environment = std::env::vars_os()
            .map(|(name, value)| (text(name), text(value)))
            .collect();
        Self::resolve(&Arguments::default(), &environment, Path::new(""))
    }

    fn resolve(
        arguments: &Arguments,
        environment: &HashMap<String, String>,
        directory: &Path,
    ) -> Self {
        let variable = |name: &str| environment.get(name).map(String::as_str);
        let setting = |flag, name| {
            arguments
                .last(flag)
                .or(variable(name))
                .filter(|value| !value.is_empty())
        };
        let owned = |flag, name| setting(flag, name).map(str::to_owned);
        let kubeconfig: Vec<PathBuf> =
            match arguments.last("kubeconfig").filter(|path| !path.is_empty()) {
                Some(path) => vec![path.into()],
                None => match (
                    variable("KUBECONFIG").filter(|paths| !paths.is_empty()),
                    platform::HOME_VARIABLE.and_then(variable),
                ) {
                    (None, Some(home)) => vec![Path::new(home).join(".kube").join("config")],
                    (paths, _) => std::env::split_paths(paths.unwrap_or_default()).collect(),
                },
            };
        let mut as_groups: Vec<String> =
            arguments.all("kube-as-group").map(str::to_owned).collect();
        if as_groups.is_empty() {
            as_groups = variable("HELM_KUBEASGROUPS")
                .unwrap_or_default()
                .split_terminator(',')
                .map(str::to_owned)
                .collect();
        }
        Self {
            kubeconfig: kubeconfig
                .iter()
                .filter(|path| !path.as_os_str().is_empty())
                .map(|path| directory.join(path))
                .collect(),
            context: owned("kube-context", "HELM_KUBECONTEXT"),
            namespace: owned("namespace", "HELM_NAMESPACE"),
            api_server: owned("kube-apiserver", "HELM_KUBEAPISERVER"),
            token: owned("kube-token", "HELM_KUBETOKEN"),
            ca_file: setting("kube-ca-file", "HELM_KUBECAFILE").map(|path| directory.join(path)),
            tls_server_name: owned("kube-tls-server-name", "HELM_KUBETLS_SERVER_NAME"),
            insecure: setting(
                "kube-insecure-skip-tls-verify",
                "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
            )
            .and_then(boolean)
                == Some(true),
            as_user: owned("kube-as-user", "HELM_KUBEASUSER"),
            as_groups,
            driver: variable("HELM_DRIVER").map(str::to_owned),
        }
    }
}

pub struct HelmCommand {
    pub verb: Verb,
    /// `None` when Helm makes the name up.
    pub release: Option<String>,
    /// Where the chart is, if it is a local one.
    pub chart: Option<PathBuf>,
    pub kube: KubeFlags,
    pub replaces: bool,
    /// `None` follows the release.
    pub server_side: Option<bool>,
    pub forces_conflicts: bool,
    pub dry_run: bool,
    pub runs_hooks: bool,
    pub post_renderer: Option<String>,
}

impl HelmCommand {
    /// `arguments` follow the program's name. Relative paths start at `directory`.
    pub fn parse(
        arguments: &[String],
        environment: &HashMap<String, String>,
        directory: &Path,
    ) -> Option<Self> {
        let arguments = Arguments::parse(arguments);
        let verb = match *arguments.words.first()? {
            "install" => Verb::Install,
            "upgrade" => Verb::Upgrade,
            "template" => Verb::Template,
            _ => return None,
        };
        let is_set = |flag| arguments.last(flag).and_then(boolean) == Some(true);
        Some(Self {
            verb,
            release: if let [_, release, _, ..] = arguments.words[..] {
                Some(release.to_owned())
            } else {
                None
            },
            kube: KubeFlags::resolve(&arguments, environment, directory),
            replaces: is_set("force") || is_set("force-replace"),
            server_side: arguments.last("server-side").and_then(boolean),
            forces_conflicts: is_set("force-conflicts"),
            chart: arguments.words.last().map(|chart| directory.join(chart)),
            dry_run: arguments
                .last("dry-run")
                .is_some_and(|mode| mode != "none" && boolean(mode) != Some(false)),
            runs_hooks: !is_set("no-hooks"),
            post_renderer: arguments.last("post-renderer").map(str::to_owned),
        })
    }
}

fn boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

#[derive(Default)]
struct Arguments<'a> {
    words: Vec<&'a str>,
    flags: Vec<(&'a str, &'a str)>,
}

impl<'a> Arguments<'a> {
    fn parse(arguments: &'a [String]) -> Self {
        let mut parsed = Self::default();
        let mut rest = arguments.iter().map(String::as_str);
        while let Some(argument) = rest.next() {
            if argument == "--" {
                parsed.words.extend(&mut rest);
            } else if let Some(flag) = argument.strip_prefix("--") {
                // `--server-side` is a switch on install, and takes a value on upgrade.
                let takes_value = FLAGS_WITH_VALUE.contains(&flag)
                    || flag == "server-side" && parsed.words.first() == Some(&"upgrade");
                let value = if takes_value {
                    rest.next().unwrap_or_default()
                } else {
                    "true"
                };
                parsed
                    .flags
                    .push(flag.split_once('=').unwrap_or((flag, value)));
            } else if let Some(letters) = argument
                .strip_prefix('-')
                .filter(|letters| !letters.is_empty())
            {
                let switches = letters.split('=').next().unwrap_or_default();
                let Some(at) = switches.find(|letter| SHORT_FLAGS_WITH_VALUE.contains(letter))
                else {
                    continue;
                };
                let value = match &letters[at + 1..] {
                    "" => rest.next().unwrap_or_default(),
                    attached => attached.strip_prefix('=').unwrap_or(attached),
                };
                if letters[at..].starts_with('n') {
                    parsed.flags.push(("namespace", value));
                }
            } else {
                parsed.words.push(argument);
            }
        }
        parsed
    }

    fn all(&self, flag: &str) -> impl Iterator<Item = &'a str> {
        self.flags
            .iter()
            .filter(move |(name, _)| *name == flag)
            .map(|&(_, value)| value)
    }

    fn last(&self, flag: &str) -> Option<&'a str> {
        self.all(flag).last()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> HelmCommand {
        let arguments: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let environment = [
            ("HELM_NAMESPACE", "from-env"),
            ("HELM_KUBECONTEXT", "env-context"),
            ("HOME", "/helms-home"),
        ];
        let environment = environment
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        HelmCommand::parse(&arguments, &environment, Path::new("/cwd")).unwrap()
    }

    #[test]
    fn finds_the_release_and_namespace_among_flags() {
        for line in [
            "-n ns upgrade rel chart",
            "upgrade -if values.yaml --wait --set a=b rel -nns chart",
            "--kube-context install upgrade --server-side true --dry-run rel chart -n=ns",
            "install --server-side rel chart --namespace other --namespace=ns --post-renderer-args -n",
            "template -n ns -- rel chart",
        ] {
            let command = parse(line);
            assert_eq!(
                (
                    command.release.as_deref(),
                    command.kube.namespace.as_deref()
                ),
                (Some("rel"), Some("ns")),
                "{line}"
            );
        }
        assert_eq!(parse("install -g chart").release, None);
    }

    #[test]
    fn flags_outrank_variables() {
        let kube = parse("upgrade rel chart --kube-context flag --kubeconfig config").kube;
        assert_eq!(
            (kube.context.as_deref(), kube.namespace.as_deref()),
            (Some("flag"), Some("from-env"))
        );
        assert_eq!(kube.kubeconfig, [Path::new("/cwd").join("config")]);
    }

    #[test]
    #[cfg(unix)]
    fn the_default_kubeconfig_is_in_helms_home() {
        assert_eq!(
            parse("upgrade rel chart").kube.kubeconfig,
            [Path::new("/helms-home/.kube/config")]
        );
    }

    #[test]
    fn reads_how_the_release_is_applied() {
        let plain = parse(
            "upgrade rel chart --force-conflicts --force=false --server-side=auto --dry-run=none",
        );
        assert_eq!(
            (plain.replaces, plain.server_side, plain.dry_run),
            (false, None, false)
        );
        let forced =
            parse("upgrade rel chart --force-replace --server-side false --dry-run=server");
        assert_eq!(
            (forced.replaces, forced.server_side, forced.dry_run),
            (true, Some(false), true)
        );
    }
}
