//! Finds the programs that `scripts/install-test-tools` installs.

use std::env;
use std::path::{Path, PathBuf};

pub fn caulk() -> PathBuf {
    env!("CARGO_BIN_EXE_caulk").into()
}

pub fn etcd() -> PathBuf {
    installed("cluster", "etcd")
}

pub fn kube_apiserver() -> PathBuf {
    installed("cluster", "kube-apiserver")
}

pub fn kube_controller_manager() -> PathBuf {
    installed("cluster", "kube-controller-manager")
}

pub fn kubectl() -> PathBuf {
    installed("cluster", "kubectl")
}

pub fn helm3() -> PathBuf {
    installed("helm3", "helm")
}

pub fn helm4() -> PathBuf {
    installed("helm4", "helm")
}

/// The oldest `helm` or `kube-apiserver` that caulk supports.
pub fn oldest(program: &str) -> PathBuf {
    installed("oldest", program)
}

/// A Helm from before `--dry-run=server`.
pub fn unsupported_helm() -> PathBuf {
    installed("helm3.9", "helm")
}

/// kustomize, yq, helmfile, pre-commit, shellcheck or actionlint.
pub fn extra(program: &str) -> PathBuf {
    installed("extras", program)
}

/// A file or folder under `testdata/`.
pub fn testdata(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("testdata")
        .join(path)
}

fn installed(prefix: &str, program: &str) -> PathBuf {
    let path = folder().join(prefix).join("bin").join(program);
    assert!(
        path.is_file(),
        "{} is missing: run scripts/test, which installs it",
        path.display()
    );
    path
}

fn folder() -> PathBuf {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let cache = || {
        variable("XDG_CACHE_HOME")
            .unwrap_or_else(|| env::home_dir().expect("a home folder").join(".cache"))
    };
    variable("CAULK_TEST_TOOLS").unwrap_or_else(|| cache().join("caulk-test-tools"))
}
