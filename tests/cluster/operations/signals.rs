//! The copy that lint makes of a chart is private, and goes when caulk is told to stop.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;

use tempfile::TempDir;

use crate::support::command::{isolated, run};
use crate::support::tools;
use crate::support::wait::wait_until;

/// Helm, except that it waits on a temporary chart for as long as that and caulk are there.
const SLOW_HELM: &str = r#"#!/bin/sh
for word; do
    case $word in "$TMPDIR"/caulk-*)
        touch "$HOME/waiting"
        while [ -e "$word" ] && kill -0 $PPID; do sleep 0.1; done
    esac
done
exec "$REAL_HELM" "$@"
"#;

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_stop_signal_removes_the_copy_of_a_chart() {
    for (name, number) in [("INT", 2), ("TERM", 15), ("HUP", 1)] {
        let folder = TempDir::new().unwrap();
        let (home, temporary) = (folder.path(), folder.path().join("tmp"));
        fs::create_dir(&temporary).unwrap();
        // A fix is tried on a copy first.
        fs::create_dir_all(home.join("chart/templates")).unwrap();
        fs::write(
            home.join("chart/Chart.yaml"),
            "apiVersion: v2\nname: a\nversion: 1.0.0\n",
        )
        .unwrap();
        fs::copy(
            tools::testdata("sample.yaml"),
            home.join("chart/templates/all.yaml"),
        )
        .unwrap();
        fs::write(home.join("draft"), SLOW_HELM).unwrap();
        run(isolated(Path::new("install"), home).args(["draft", "helm"])).succeeds();
        // Under nohup, caulk would inherit the order to ignore SIGHUP.
        let mut lint = isolated(Path::new("env"), home)
            .arg("--default-signal")
            .arg(tools::caulk())
            .args(["lint", "--diff", "chart"])
            .env("HELM_BIN", home.join("helm"))
            .env("REAL_HELM", tools::helm3())
            .env("TMPDIR", &temporary)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();

        wait_until("Helm to be given a copy", || {
            assert_eq!(lint.try_wait().unwrap(), None, "lint made no copy");
            home.join("waiting").exists()
        });
        let copy = fs::read_dir(&temporary).unwrap().next().unwrap().unwrap();
        assert_eq!(copy.metadata().unwrap().mode() & 0o777, 0o700);
        let kill = format!("kill -s {name} {}", lint.id());
        run(isolated(Path::new("sh"), home).args(["-c", &kill])).succeeds();

        assert_eq!(lint.wait().unwrap().signal(), Some(number));
        assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
    }
}
