use serde_json::{Value, json};

use super::*;

const HEAD: &str = "apiVersion: v1\nkind: Thing\n";

fn parse(text: &str) -> Manifest {
    Manifest::parse("in.yaml", text.into(), Schemas::Skip).unwrap()
}

fn rewrite(text: &str, edits: &[Edit]) -> String {
    let manifest = parse(text);
    let origin = manifest.objects[0].origin.as_ref().unwrap();
    String::from_utf8(
        manifest
            .rewrite(edits.iter().map(|edit| (origin, edit)), &[])
            .unwrap()
            .into(),
    )
    .unwrap()
}

#[track_caller]
fn check(body: &str, edits: &[Edit], expected: &str) {
    assert_eq!(
        rewrite(&format!("{HEAD}{body}"), edits),
        format!("{HEAD}{expected}")
    );
}

fn remove(path: &str) -> Edit {
    Edit {
        path: FieldPath::of(path),
        action: Action::Remove,
    }
}

fn set(path: &str, value: impl Into<Value>) -> Edit {
    Edit {
        path: FieldPath::of(path),
        action: Action::Set(value.into()),
    }
}

#[test]
fn removes_a_field_however_it_is_spelt() {
    for (body, expected) in [
        ("a:\n  ca: X # note\n  b: 1\n", "a:\n  b: 1\n"),
        (
            "a:\r\n  b: 1\r\n  ca: \r\nc: 2\r\n",
            "a:\r\n  b: 1\r\nc: 2\r\n",
        ),
        ("a:\n  ca: |\n    X\n\n  b: 1\n", "a:\n\n  b: 1\n"),
        (
            "a:\n  ca: >- # note\n    X\n    Y\n  # after\n  b: 1\n",
            "a:\n  # after\n  b: 1\n",
        ),
        ("a:\n  b: 1\n  ca: |\n    X", "a:\n  b: 1\n"),
        ("a:\n  'ca': \"X\n    Y\"\n  b: 1\n", "a:\n  b: 1\n"),
        ("a:\n  ? ca\n  : X\n  b: 1\n", "a:\n  b: 1\n"),
        ("a:\n  ca: X\n", "a:\n  {}\n"),
        ("a:\n  ca: X\n  b: 1\n  ca: Y\n", "a:\n  b: 1\n"),
        ("a: {ca: X, b: 1}\n", "a: {b: 1}\n"),
        ("a: {b: 1, ca: X, ca: Y}\n", "a: {b: 1}\n"),
        ("a: {ca: X, }\n", "a: {}\n"),
        ("a: {\"b\":1,\"ca\":\"X\"}\n", "a: {\"b\":1}\n"),
        (
            "é: \"it\\'s\"\nf: {k:, l: m}\na:\n  ca: X\n  b: 1\n",
            "é: \"it\\'s\"\nf: {k:, l: m}\na:\n  b: 1\n",
        ),
    ] {
        check(body, &[remove("a.ca")], expected);
    }
}

/// Found by fuzzing.
#[test]
fn an_edit_at_the_end_of_a_document_leaves_the_separator_alone() {
    check(
        "a:\n  ? ca\r\n---\r\nb: 1\n",
        &[remove("a.ca")],
        "a:\n  {}\r\n---\r\nb: 1\n",
    );
    let manifest = parse(&format!("{HEAD}a:\n  ? kkame: c\r\n---\r\n{HEAD}"));
    let (origin, edit) = (
        manifest.objects[0].origin.as_ref().unwrap(),
        FieldPath::of("a").key(r#"{"kkame":"c"}"#),
    );
    let output = manifest
        .rewrite(
            [(
                origin,
                &Edit {
                    path: edit,
                    action: Action::Remove,
                },
            )],
            &[],
        )
        .unwrap();
    assert_eq!(
        str::from_utf8(&output).unwrap(),
        format!("{HEAD}a:\n  {{}}\r\n---\r\n{HEAD}")
    );
}

#[test]
fn a_first_key_leaves_its_dash_behind() {
    let edit = Edit {
        path: FieldPath::of("a").index(0).key("ca"),
        action: Action::Remove,
    };
    check("a:\n- ca: X\n  b: 1\n", &[edit], "a:\n- b: 1\n");
}

#[test]
fn an_edit_does_not_spread_through_anchors() {
    check(
        "a:\n  ca: &x X\n  b: 1\nc: *x\n",
        &[remove("a.ca")],
        "a:\n  b: 1\nc: \"X\"\n",
    );
    check(
        "c: &x\n  ca: X\n  b: 1\na: *x\n",
        &[remove("a.ca")],
        "c: &x\n  ca: X\n  b: 1\na: {\"b\":1}\n",
    );
    check(
        "c: &x {ca: X}\na:\n  <<: *x\n  ca: Y\n",
        &[remove("a.ca")],
        "c: &x {ca: X}\na:\n  <<: {}\n",
    );
    check(
        "a: &x {ca: X}\nc: *x\n",
        &[set("a.ca", "A"), set("c.ca", "C")],
        "a: &x {ca: \"A\"}\nc: {\"ca\":\"C\"}\n",
    );
}

#[test]
fn an_anchor_stays_shared_when_all_its_users_change_alike() {
    check(
        "a: &x\n  ca: X\n  b: 1\nc: *x\n",
        &[remove("a.ca"), remove("c.ca")],
        "a: &x\n  b: 1\nc: *x\n",
    );
}

#[test]
fn sets_and_adds_fields() {
    check(
        "a:\n  ca: 'X' # note\n",
        &[set("a.ca", "Z")],
        "a:\n  ca: \"Z\" # note\n",
    );
    check(
        "a:\n  ca: # note\n",
        &[set("a.ca", "Z")],
        "a:\n  ca: Z # note\n",
    );
    check(
        "a:\n  ca:\n  - 1\nb: 1\n",
        &[set("a.ca", Value::Null)],
        "a:\n  ca: null\nb: 1\n",
    );
    check(
        "a:\r\n  b: 1\r\n",
        &[set("a.c", ""), set("a.d.e", "yes")],
        "a:\r\n  c: \"\"\r\n  d:\r\n    e: \"yes\"\r\n  b: 1\r\n",
    );
    check(
        "a:\n",
        &[set("a.b", 1), set("a.c", 2)],
        "a: {\"b\":1,\"c\":2}\n",
    );
    check("a: {}\n", &[set("a.b", 1)], "a: {\"b\": 1}\n");
    check(
        "a:\n  old: X # note\n",
        &[Edit {
            path: FieldPath::of("a.old"),
            action: Action::Rename("new"),
        }],
        "a:\n  new: X # note\n",
    );
}

#[test]
fn splits_streams_as_helm_does() {
    for separator in [
        "---\n",
        "--- # c\n",
        "---# c\n",
        "---",
        "...\n---\n",
        "---\r\n\u{feff}",
        "---\n---\n# c\n---\n",
        "...\n%YAML 1.1\n---\n",
    ] {
        let manifest = parse(&format!("\u{feff}{HEAD}a: |\n  ---\n{separator}{HEAD}"));
        assert_eq!(
            (manifest.objects.len(), manifest.unreadable.len()),
            (2, 0),
            "{separator:?}"
        );
    }
}

#[test]
fn a_bad_document_is_located_and_spoils_no_other() {
    for bad in [
        &b"a: [1\nb: 2\n"[..],
        b"a: [a,!b, c\n",
        b"a: caf\xe9\n",
        b"a: *nowhere\n",
    ] {
        let text = [HEAD.as_bytes(), b"---\n", bad, b"---\n", HEAD.as_bytes()].concat();
        let manifest = Manifest::parse("in.yaml", text.clone(), Schemas::Skip).unwrap();
        assert_eq!(manifest.objects.len(), 2);
        assert!(
            (4..=5).contains(&manifest.unreadable[0].line),
            "{:?}",
            manifest.unreadable
        );
        assert_eq!(manifest.rewrite([], &[]).unwrap(), text);
    }
}

#[test]
fn types_scalars_as_yaml_1_1() {
    let value =
        read_value(b"[yes, 'yes', 0644, 1_000, 0x1F, 1.5, ~, =, 1.2.3, !!binary QUJD, !!str 1]");
    assert_eq!(
        value.unwrap(),
        json!([
            true, "yes", 420, 1000, 31, 1.5, null, "=", "1.2.3", "ABC", "1"
        ])
    );
}

#[test]
fn utf16_is_read_and_written_back() {
    for encoding in [encoding_rs::UTF_16LE, encoding_rs::UTF_16BE] {
        let encode = |text: &str| encode(format!("\u{feff}{HEAD}{text}").into(), encoding);
        let manifest = Manifest::parse("in.yaml", encode("a: é\nca: X\n"), Schemas::Skip).unwrap();
        let origin = manifest.objects[0].origin.as_ref().unwrap();
        assert_eq!(
            manifest.rewrite([(origin, &remove("ca"))], &[]).unwrap(),
            encode("a: é\n")
        );
    }
}

#[test]
fn new_objects_join_a_resource_list() {
    let head = "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n";
    let manifest = parse(&format!("{head}- apiVersion: v1\n  kind: A\n"));
    let output = manifest
        .rewrite([], &[json!({"apiVersion": "v1", "kind": "B"})])
        .unwrap();
    assert_eq!(
        str::from_utf8(&output).unwrap(),
        format!("{head}- apiVersion: v1\n  kind: B\n- apiVersion: v1\n  kind: A\n")
    );
}

#[test]
fn locates_the_nearest_key() {
    let manifest = parse(&format!("# c\n---\n{HEAD}a:\n  - b: {{ca: X}}\n"));
    let origin = manifest.objects[0].origin.as_ref().unwrap();
    let item = FieldPath::of("a").index(0).key("b");
    let mut locator = Locator::new(&manifest);
    let exact = locator.find(origin, &item.key("ca")).unwrap();
    assert_eq!((exact.line, exact.column, exact.scalar), (6, 9, Some("X")));
    assert_eq!(locator.find(origin, &item.key("absent")).unwrap().key, "b");
}

mod properties;
mod quick_reader;

#[test]
fn the_versions_of_a_crd_are_counted_with_or_without_their_schemas() {
    for (versions, count) in [
        (
            "\n  - name: v1\n    schema:\n      enum:\n      - a\n",
            Some(1),
        ),
        (
            "\n    # - old\n    - name: v1\n\n    -\n      name: v2\n",
            Some(2),
        ),
        (
            "\r\n  - name: v1\r\n  - name: v2\r\n  scope: Cluster\r\n",
            Some(2),
        ),
        (" [{name: v1}, {name: v2}, {name: v3}]\n", Some(3)),
        ("\n    name: v1\n", None),
        ("\n", None),
    ] {
        let text = format!(
            "apiVersion: a/v1\nkind: CustomResourceDefinition\nspec:\n  versions:{versions}"
        );
        for schemas in [Schemas::Skip, Schemas::Parse] {
            let manifest = Manifest::parse("crd", text.clone().into(), schemas).unwrap();
            let crd = &manifest.objects[0];
            assert_eq!(crd.version_count(), count, "{schemas:?} {versions}");
            assert_eq!(crd.with_value(crd.value.clone()).version_count(), count);
            let names = ["v1", "v2", "v3"].map(String::from);
            assert_eq!(crd.version_names(), count.map(|count| &names[..count]));
            assert!(crd.value["spec"].get("versions").is_none());
        }
    }
}

#[test]
fn an_edit_leaves_the_comments_and_lines_beside_it_alone() {
    let in_item = FieldPath::of("a").index(0).key("ca");
    let [removal, addition] = [Action::Remove, Action::Set("X".into())].map(|action| Edit {
        path: in_item.clone(),
        action,
    });
    for (body, edit, expected) in [
        (
            "a:\n- ca: X\n  # b\n  b: 1\n",
            &removal,
            "a:\n-\n  # b\n  b: 1\n",
        ),
        ("a:\n- ca: X\n\n  b: 1\n", &removal, "a:\n-\n\n  b: 1\n"),
        (
            "a:\n- b: 1\n  ca:\n  # c\n  c: 1\n",
            &removal,
            "a:\n- b: 1\n  # c\n  c: 1\n",
        ),
        (
            "a:\n- ca: X\n  # and\n  ca: Y\n",
            &removal,
            "a:\n- {}\n  # and\n",
        ),
        (
            "a: [{b: 1, # b\n  ca: X}]\n",
            &removal,
            "a: [{b: 1, # b\n  }]\n",
        ),
        (
            "a: [{\n  ca: X,\n  # b, c\n  b: 1}]\n",
            &removal,
            "a: [{\n  # b, c\n  b: 1}]\n",
        ),
        (
            "a: [{ca: X # x, y\n  , b: 1}]\n",
            &removal,
            "a: [{ # x, y\n   b: 1}]\n",
        ),
        (
            "a: [{ca: X\n  # end\n  }]\n",
            &removal,
            "a: [{\n  # end\n  }]\n",
        ),
        (
            "a:\n- b: 1 # b\r\n",
            &addition,
            "a:\n- b: 1 # b\r\n  ca: X\r\n",
        ),
        (
            "a:\n-\n  # b\n  b: 1",
            &addition,
            "a:\n-\n  # b\n  b: 1\n  ca: X",
        ),
        (
            "a:\n- ca: # why\n    Z\n",
            &addition,
            "a:\n- ca: # why\n    X\n",
        ),
        (
            "a:\n- ca: # why\n  - Z\n  b: 1\n",
            &addition,
            "a:\n- ca: X # why\n  b: 1\n",
        ),
    ] {
        check(body, std::slice::from_ref(edit), expected);
    }
}

#[test]
fn a_wide_mapping_is_edited_like_a_narrow_one() {
    let keys: String = (0..100).map(|index| format!("  k{index}: 1\n")).collect();
    check(
        &format!("a:\n  ca: X\n{keys}  ca: Y\n"),
        &[remove("a.ca"), set("a.k99", 2)],
        &format!("a:\n{}", keys.replace("k99: 1", "k99: 2")),
    );
}

#[test]
fn an_anchor_is_shared_only_between_the_documents_of_one_file() {
    let stream = "\
metadata: &m {name: a, annotations: {from: one}}
---
metadata: {<<: *m, annotations: {from: one}}
---
metadata: {<<: *m, annotations: {from: two}}
";
    let manifest = parse(stream)
        .with_shared_anchors_written_out("from")
        .unwrap();
    let expected = stream.replacen("*m", r#"{"name":"a"}"#, 1);
    assert_eq!(str::from_utf8(manifest.text()).unwrap(), expected);
}

#[test]
fn json_as_scripts_write_it_is_read_and_edited() {
    let head = r#"{"apiVersion": "v1", "kind": "Thing", "a": "\ud83d\ude00 \\ud83d\u00e9""#;
    let text = format!("{head}, \"ca\": 1, \"port\": 443.0}}");
    let value = &parse(&text).objects[0].value;
    assert_eq!(value["a"], "\u{1f600} \\ud83d\u{e9}");
    assert_eq!(value["port"], 443);
    let edited = format!("{head}, \"port\": 443.0}}");
    assert_eq!(rewrite(&text, &[remove("ca")]), edited);
}
