//! Helm's command line and environment, read as Helm reads them.

mod rollback;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use rollback::RollbackCommand;

use crate::platform;

/// Flags whose value may be the next argument. Any other flag stands alone or uses `=`.
#[rustfmt::skip]
const FLAGS_WITH_VALUE: &[&str] = &[
    "api-versions", "burst-limit", "ca-file", "cert-file", "color", "colour", "content-cache",
    "description", "history-max", "key-file", "keyring", "kube-apiserver", "kube-as-group",
    "kube-as-user", "kube-ca-file", "kube-context", "kube-tls-server-name", "kube-token",
    "kube-version", "kubeconfig", "labels", "name-template", "namespace", "output", "output-dir",
    "password", "post-renderer", "post-renderer-args", "qps", "registry-config", "repo",
    "repository-cache", "repository-config", "set", "set-file", "set-json", "set-literal",
    "set-string", "show-only", "timeout", "username", "values", "version",
    // klog's, which `--help` hides.
    "log-backtrace-at", "log-dir", "log-file", "log-file-max-size", "stderrthreshold",
    "alsologtostderrthreshold", "v", "vmodule",
];
const SHORT_FLAGS_WITH_VALUE: &str = "aflnosv";

/// A command of Helm's that runs a post-renderer.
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
    /// Helm's own, from which come the proxy and what a credential helper sees.
    pub environment: HashMap<String, String>,
    /// Where Helm runs; empty for here.
    pub directory: PathBuf,
}

impl KubeFlags {
    /// The settings that a Helm started here, with no flags, would use.
    pub fn from_environment() -> Self {
        Self::resolve(
            &Arguments::default(),
            &platform::environment(),
            Path::new(""),
        )
    }

    /// A variable of Helm's environment, unless it is empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        non_empty(variable(&self.environment, name))
    }

    fn resolve(
        arguments: &Arguments,
        environment: &HashMap<String, String>,
        directory: &Path,
    ) -> Self {
        let settings = Settings {
            arguments,
            environment,
        };
        let insecure = settings.get(
            "kube-insecure-skip-tls-verify",
            "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
        );
        let ca_file = settings.get("kube-ca-file", "HELM_KUBECAFILE");
        let kubeconfig = settings.kubeconfig();
        Self {
            kubeconfig: kubeconfig.iter().map(|path| directory.join(path)).collect(),
            context: settings.get("kube-context", "HELM_KUBECONTEXT"),
            namespace: settings.get("namespace", "HELM_NAMESPACE"),
            api_server: settings.get("kube-apiserver", "HELM_KUBEAPISERVER"),
            token: settings.get("kube-token", "HELM_KUBETOKEN"),
            ca_file: ca_file.map(|path| directory.join(path)),
            tls_server_name: settings.get("kube-tls-server-name", "HELM_KUBETLS_SERVER_NAME"),
            insecure: insecure.as_deref().and_then(boolean) == Some(true),
            as_user: settings.get("kube-as-user", "HELM_KUBEASUSER"),
            as_groups: settings.groups(),
            driver: environment.get("HELM_DRIVER").cloned(),
            environment: environment.clone(),
            directory: directory.to_owned(),
        }
    }
}

/// Helm's flags, and the variables that give their defaults.
struct Settings<'a> {
    arguments: &'a Arguments<'a>,
    environment: &'a HashMap<String, String>,
}

impl Settings<'_> {
    fn get(&self, flag: &str, name: &str) -> Option<String> {
        let value = self
            .arguments
            .last(flag)
            .or(variable(self.environment, name));
        non_empty(value).map(str::to_owned)
    }

    fn kubeconfig(&self) -> Vec<PathBuf> {
        if let Some(path) = non_empty(self.arguments.last("kubeconfig")) {
            return vec![path.into()];
        }
        if let Some(paths) = non_empty(variable(self.environment, "KUBECONFIG")) {
            let paths = std::env::split_paths(paths);
            return paths.filter(|path| !path.as_os_str().is_empty()).collect();
        }
        match platform::HOME_VARIABLE.and_then(|name| variable(self.environment, name)) {
            Some(home) => vec![Path::new(home).join(".kube").join("config")],
            None => Vec::new(),
        }
    }

    fn groups(&self) -> Vec<String> {
        let mut groups: Vec<_> = self.arguments.all("kube-as-group").collect();
        if groups.is_empty() {
            let listed = variable(self.environment, "HELM_KUBEASGROUPS").unwrap_or_default();
            groups.extend(listed.trim_matches([',', ' ']).split_terminator(','));
        }
        groups.into_iter().map(str::to_owned).collect()
    }
}

fn variable<'a>(environment: &'a HashMap<String, String>, name: &str) -> Option<&'a str> {
    environment.get(name).map(String::as_str)
}

fn non_empty(value: Option<&str>) -> Option<&str> {
    value.filter(|value| !value.is_empty())
}

/// What caulk needs to know of `helm install`, `upgrade` or `template`.
#[derive(Clone)]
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
    pub takes_ownership: bool,
    pub dry_run: bool,
    pub runs_hooks: bool,
    pub post_renderer: Option<String>,
}

impl HelmCommand {
    /// Reads the `arguments` that follow the program's name. Relative paths start at `directory`.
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
        Some(Self {
            verb,
            release: if let [_, release, _, ..] = arguments.words[..] {
                Some(release.to_owned())
            } else {
                None
            },
            kube: KubeFlags::resolve(&arguments, environment, directory),
            replaces: arguments.replaces(),
            server_side: arguments.last("server-side").and_then(boolean),
            forces_conflicts: arguments.is_set("force-conflicts"),
            takes_ownership: arguments.is_set("take-ownership"),
            chart: arguments.words.last().map(|chart| directory.join(chart)),
            dry_run: arguments.is_dry_run(),
            runs_hooks: !arguments.is_set("no-hooks"),
            post_renderer: arguments.last("post-renderer").map(str::to_owned),
        })
    }
}

/// Where Helm's command stands among its `arguments`, which may begin with flags.
pub fn position_of_verb(arguments: &[String]) -> Option<usize> {
    let verb = *Arguments::parse(arguments).words.first()?;
    arguments
        .iter()
        .position(|it| std::ptr::eq(it.as_str(), verb))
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
                // `--server-side` is a switch only on install.
                let takes_value = FLAGS_WITH_VALUE.contains(&flag)
                    || flag == "server-side"
                        && matches!(parsed.words.first(), Some(&"upgrade" | &"rollback"));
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

    /// The two flags set one variable, so the last of them counts.
    fn replaces(&self) -> bool {
        let mut flags = self.flags.iter();
        let last = flags.rfind(|(name, _)| matches!(*name, "force" | "force-replace"));
        last.is_some_and(|(_, value)| boolean(value) == Some(true))
    }

    /// Helm 3 takes an empty mode for `none`, and Helm 4 refuses it.
    fn is_dry_run(&self) -> bool {
        non_empty(self.last("dry-run"))
            .is_some_and(|mode| mode != "none" && boolean(mode) != Some(false))
    }

    fn is_set(&self, flag: &str) -> bool {
        self.last(flag).and_then(boolean) == Some(true)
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
            "install --server-side rel chart -n other --namespace=ns --post-renderer-args -n",
            "--stderrthreshold 2 upgrade --log-file f --log-dir d rel chart -n ns",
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
        let undone = parse("upgrade rel chart --force --force-replace=false --dry-run --dry-run=");
        assert_eq!((undone.replaces, undone.dry_run), (false, false));
    }
}
