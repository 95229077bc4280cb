//! What a plan prints, and what it never does.

use crate::plan::release::{GENCA, Release, deployment, objects_of};
use crate::support::certificates::base64;
use crate::support::command::run;
use crate::support::helm::Mode;

fn printed(release: &Release, flags: &[&str]) -> String {
    let outcome = run(release.plan_command().args(flags));
    outcome.stdout + &outcome.stderr
}

fn config_maps(numbers: std::ops::Range<usize>, value: &str) -> String {
    let one = |it| {
        format!(
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c{it}}}\ndata: {{a: {value:?}}}\n"
        )
    };
    numbers.map(one).collect()
}

matrix!(a_large_upgrade_fits_on_one_screen: helm3);
fn a_large_upgrade_fits_on_one_screen(mode: Mode) {
    let release = Release::installed(mode, &config_maps(0..21, "old"));
    release.change_to(&config_maps(2..31, "new"));
    let text = printed(&release, &[]);
    assert!(
        text.contains(
            "objects     2 to delete, 19 to change, 10 to create\n  delete  ConfigMap/c0\n"
        ),
        "{text}"
    );
    assert!(text.lines().count() <= 24, "{text}");
    assert_eq!(objects_of(&release.plan(&[])).len(), 31);
    assert_eq!(
        printed(&release, &["--diff"]).matches("+  a: new").count(),
        29
    );
}

matrix!(no_format_shows_a_secrets_value: helm3, helm4);
fn no_format_shows_a_secrets_value(mode: Mode) {
    let (old, new) = ("old-Canary's-1", "new-Canary's-2");
    let copies = "---
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {pw: {{ quote .Values.pw }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: copies}
data:
  url: {{ printf \"%s: db://app:%s@db\" .Values.pw .Values.pw | quote }}
  encoded: {{ .Values.pw | default \"\" | b64enc | quote }}
  key: {{ quote $pair.Key }}
";
    let release = Release::installed(mode, &deployment(""));
    release.change_to(&format!("{GENCA}{copies}"));
    release
        .upgrade()
        .flags(&["--set", &format!("pw={old}")])
        .succeeds();
    for format in [
        "human", "concise", "json", "sarif", "github", "gitlab", "junit", "markdown",
    ] {
        let text = printed(
            &release,
            &[
                "--diff",
                "--rotate",
                "--format",
                format,
                "--set",
                &format!("pw={new}"),
            ],
        );
        for private in [
            "Canary",
            &base64(old),
            &base64(new),
            "PRIVATE KEY",
            &base64("-----BEGIN RSA P")[..20],
        ] {
            assert!(!text.contains(private), "{format} shows {private}:\n{text}");
        }
        assert_eq!(
            text.contains("pw: (hidden, changed)"),
            format != "junit",
            "{format}: {text}"
        );
    }
}

matrix!(text_from_a_chart_stays_text_in_markdown: helm3);
fn text_from_a_chart_stays_text_in_markdown(mode: Mode) {
    let release = Release::installed(mode, &config_maps(0..1, "old"));
    release.change_to(&config_maps(0..1, "x\n```\n</details>@all [a](b)\n````"));
    let text = printed(&release, &["--diff", "--format=markdown"]);
    let [before, block, after] = text.split("`````").collect::<Vec<_>>()[..] else {
        panic!("{text}");
    };
    assert!(block.contains("@all") && !before.contains("@all") && !after.contains("@all"));

    release.change_to("{{ fail \"`` @all <img> \\n# x\" }}");
    let text = printed(&release, &["--format=markdown"]);
    for line in text.lines().filter(|it| it.contains("@all")) {
        assert!(
            line.starts_with("  - refused-upgrade: ``` ") && line.ends_with(" ```"),
            "{line}"
        );
    }
    assert!(text.contains("@all") && text.contains("With caulk: **refused**"));
}

matrix!(junit_carries_the_verdicts_and_breaks_says_for_how_long: helm3);
fn junit_carries_the_verdicts_and_breaks_says_for_how_long(mode: Mode) {
    let release = Release::installed(mode, GENCA);
    let junit = run(release.plan_command().arg("--format=junit"))
        .succeeds()
        .stdout;
    for name in [
        "plain Helm: breaks until someone acts",
        "with caulk: safe",
        "rollback: safe",
    ] {
        assert!(junit.contains(&format!("name=\"{name}\"")), "{junit}");
    }
    let text = printed(&release, &["--rotate"]);
    assert!(text.contains("rollback    breaks for a while"), "{text}");
    assert!(
        text.contains("To go back, use `caulk rollback r -n "),
        "{text}"
    );
}
