//! Files work however an editor or a shell has saved them.

use crate::fixtures::objects::{BUNDLE, injected, new_pair, serving, without_source};
use crate::fixtures::project::Project;
use crate::fixtures::saving::WAYS_TO_SAVE;
use crate::fixtures::table::assert_rows;
use crate::support::certificates::Authority;

#[test]
fn a_manifest_is_repaired_and_keeps_its_encoding() {
    let (project, faulty, healthy) = (
        Project::new(),
        injected().set(BUNDLE, "Cg==").yaml(),
        injected().yaml(),
    );
    for (way, save) in WAYS_TO_SAVE {
        assert!(
            project.render_bytes(save(&healthy), &[]) == save(&healthy),
            "healthy, with {way}"
        );
        assert!(
            project.render_bytes(save(&faulty), &[]) == save(&healthy),
            "faulty, with {way}"
        );
    }
}

#[test]
fn an_added_line_ends_like_its_neighbours() {
    let input = serving(&new_pair())
        .unset(BUNDLE)
        .yaml()
        .replace('\n', "\r\n");
    let output = Project::new().render(&input, &[]);
    assert!(output.contains("caBundle"));
    assert_eq!(output.matches('\n').count(), output.matches("\r\n").count());
}

#[test]
fn pem_files_are_read() {
    let (project, authority) = (Project::new(), Authority::new("company CA"));
    let input = without_source().mounting("hook-tls");
    assert_rows(WAYS_TO_SAVE.map(|(way, save)| {
        project
            .write("ca.pem", save(&authority.pem()))
            .write("ca.key", save(&authority.key().serialize_pem()));
        let bundle = |flags| project.render_objects(&input, flags).get(BUNDLE);
        let bundles = [
            bundle(&["--ca-file=ca.pem"][..]),
            bundle(&["--ca-file=ca.pem", "--ca-key=ca.key"]),
        ];
        (way, bundles, [authority.bundle(), authority.bundle()])
    }));
}

#[test]
fn utf16_without_a_byte_order_mark_is_named_and_not_guessed() {
    let (project, text) = (Project::new(), injected().yaml());
    for pair in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<_> = text.encode_utf16().flat_map(pair).collect();
        project.write("app.yaml", &bytes);
        for target in ["app.yaml", "."] {
            let outcome = project.caulk(&["lint", target, "--format=concise"]);
            assert_eq!(outcome.code, Some(1));
            assert!(
                outcome.stdout.contains("UTF-16 without a byte-order mark"),
                "{}",
                outcome.stdout
            );
        }
    }
}

#[test]
fn a_slip_of_an_editor_or_a_paste_is_named() {
    let slips = [
        ("rules:\n\ta: b\n", "a tab"),
        ("```yaml\nrules: {}\n```\n", "code fence"),
        ("exclude: []\nrules:\u{a0}\n  a: b\n", "no-break space"),
    ];
    for (text, cause) in slips {
        let project = Project::new();
        let manifest = format!("apiVersion: v1\nkind: ConfigMap\n{text}");
        project.write("app.yaml", manifest).write("config", text);
        let in_manifest = project
            .caulk(&["lint", "app.yaml", "--format=concise"])
            .stdout;
        assert!(in_manifest.contains(cause), "{in_manifest}");
        project
            .caulk(&["lint", "app.yaml", "--config=config"])
            .fails_with(cause);
    }
}
