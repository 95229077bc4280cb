//! When a render cannot do its job it exits with 2, names the cause and writes no output.

use crate::fixtures::objects::{self, without_source};
use crate::fixtures::project::Project;
use crate::support::certificates::Authority;

#[track_caller]
fn assert_refused(project: &Project, input: impl AsRef<[u8]>, flags: &[&str], cause: &str) {
    let outcome = project
        .pipe(input, &[&["--offline"], flags].concat())
        .fails_with(cause);
    assert_eq!(
        (outcome.code, outcome.stdout.as_str()),
        (Some(2), ""),
        "with {flags:?}"
    );
}

#[test]
fn bad_flags() {
    let project = Project::new();
    project.write("ca.pem", Authority::new("test CA").pem());
    for (flags, cause) in [
        (&["--no-such-flag"][..], "--no-such-flag"),
        (&["--ca=sometimes"], "sometimes"),
        (&["--live"], "--live"),
        (&["--ca=live"], "needs the cluster"),
        (&["--ca=remove", "--ca-file=ca.pem"], "do not go with"),
        (&["--ca=generate", "--ca-file=ca.pem"], "--ca-key"),
        (&["--ca-key=ca.pem"], "--ca-file"),
        (&["--ca-secret=no-namespace"], "NAMESPACE/NAME"),
        (&["--ca-secret=apps/absent"], "apps/absent"),
        (&["--select=hook"], "KIND/NAME"),
        (&["--now=tomorrow"], "tomorrow"),
        (&["--ca=generate"], "cannot tell which Secret"),
    ] {
        assert_refused(&project, without_source().yaml(), flags, cause);
    }
}

#[test]
fn files_that_cannot_be_read_or_written() {
    for flag in ["--ca-file", "--previous", "--config", "--report", "--"] {
        assert_refused(
            &Project::new(),
            without_source().yaml(),
            &[flag, "absent/file"],
            "absent/file",
        );
    }
}

#[test]
fn files_with_the_wrong_content() {
    let (project, pem) = (Project::new(), Authority::new("test CA").pem());
    project
        .write("ca.pem", &pem)
        .write("cut.pem", format!("{pem}{}", &pem[..200]))
        .write("other.key", objects::new_pair().key)
        .write("broken.yaml", "kind: [Pod\n");
    for (flags, cause) in [
        (&["--ca-file=other.key"][..], "no certificate in other.key"),
        (&["--ca-file=cut.pem"], "cut short"),
        (
            &["--ca-file=ca.pem", "--ca-key=ca.pem"],
            "no unencrypted PEM private key",
        ),
        (&["--ca-file=ca.pem", "--ca-key=other.key"], "other.key"),
        (&["--previous=broken.yaml"], "broken.yaml"),
        (&["--config=broken.yaml"], "broken.yaml"),
    ] {
        assert_refused(&project, without_source().yaml(), flags, cause);
    }
}

#[test]
fn input_past_a_limit() {
    let nested = format!("kind: Deep\nspec: {}{}\n", "[".repeat(300), "]".repeat(300));
    assert_refused(&Project::new(), nested, &[], "256");

    let level = |depth: usize| {
        format!(
            "l{depth}: &l{depth} [{}]\n",
            vec![format!("*l{}", depth - 1); 10].join(", ")
        )
    };
    let multiplied = format!(
        "kind: Wide\nl0: &l0 x\n{}",
        (1..=8).map(level).collect::<String>()
    );
    assert_refused(&Project::new(), multiplied, &[], "aliases");
}
