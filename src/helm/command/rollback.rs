//! The command line of `helm rollback`.

use std::collections::HashMap;
use std::path::Path;

use super::{Arguments, KubeFlags, boolean};

/// What caulk needs to know of `helm rollback`.
pub struct RollbackCommand {
    pub release: String,
    /// `None` or zero for the one before the latest.
    pub revision: Option<u64>,
    pub kube: KubeFlags,
    pub replaces: bool,
    /// `None` follows the revision.
    pub server_side: Option<bool>,
    pub forces_conflicts: bool,
    pub dry_run: bool,
}

impl RollbackCommand {
    /// `arguments` follow the program's name. `None` when Helm will only print its help or an error.
    pub fn parse(arguments: &[String], environment: &HashMap<String, String>) -> Option<Self> {
        let asks_for_help = arguments.iter().any(|word| word == "-h");
        let arguments = Arguments::parse(arguments);
        let (release, revision) = match arguments.words[..] {
            _ if asks_for_help || arguments.is_set("help") => return None,
            ["rollback", release] => (release, None),
            ["rollback", release, revision] => (release, Some(revision.parse().ok()?)),
            _ => return None,
        };
        Some(Self {
            release: release.to_owned(),
            revision,
            kube: KubeFlags::resolve(&arguments, environment, Path::new("")),
            replaces: arguments.replaces(),
            server_side: arguments.last("server-side").and_then(boolean),
            forces_conflicts: arguments.is_set("force-conflicts"),
            dry_run: arguments.is_dry_run(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Option<(String, Option<u64>)> {
        let arguments: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let command = RollbackCommand::parse(&arguments, &HashMap::new())?;
        Some((command.release, command.revision))
    }

    #[test]
    fn finds_the_release_and_revision_among_flags() {
        let line = "rollback -n 7 --history-max 5 web --server-side false 3 --wait";
        assert_eq!(parse(line), Some(("web".into(), Some(3))));
        assert_eq!(parse("rollback web"), Some(("web".into(), None)));
        for line in [
            "rollback",
            "rollback web x",
            "rollback web --help",
            "rollback -h web",
        ] {
            assert_eq!(parse(line), None, "{line}");
        }
    }
}
