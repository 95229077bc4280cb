//! Seeded property tests over randomly spelt documents.

use fastrand::Rng;

use super::*;

/// Writes random YAML with comments, flow, blocks, duplicates, anchors and merges.
struct Author {
    rng: Rng,
    scalar_anchors: Vec<String>,
    mapping_anchors: Vec<String>,
    anchors_made: usize,
}

impl Author {
    fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            scalar_anchors: Vec::new(),
            mapping_anchors: Vec::new(),
            anchors_made: 0,
        }
    }

    fn pick(&mut self, options: &[&str]) -> String {
        options[self.rng.usize(..options.len())].to_owned()
    }

    fn anchor(&mut self) -> Option<String> {
        self.anchors_made += 1;
        (self.rng.u8(..6) == 0).then(|| format!("n{}", self.anchors_made))
    }

    fn mapping(&mut self, indent: usize, depth: usize) -> String {
        let pad = " ".repeat(indent);
        let mut text = String::new();
        for _ in 0..self.rng.usize(1..5) {
            if let (0, Some(anchor)) = (self.rng.u8(..8), self.rng.choice(&self.mapping_anchors)) {
                text += &format!("{pad}<<: *{anchor}\n");
            }
            let key = self.pick(&["a", "b", "c", "'d'", "\"e\"", "caBundle"]);
            text += &format!("{pad}{key}:{}", self.value(indent, depth));
            text += &self.pick(&["", "", "", "\n", "# comment\n"]);
        }
        text
    }

    fn value(&mut self, indent: usize, depth: usize) -> String {
        let pad = " ".repeat(indent + 2);
        let anchor = self.anchor();
        let label = anchor
            .as_ref()
            .map_or(String::new(), |anchor| format!(" &{anchor}"));
        match self.rng.u8(..if depth == 0 { 5 } else { 9 }) {
            0 => format!(
                " {}\n{pad}one\n{pad}two\n",
                self.pick(&["|", ">-", "|- # header"])
            ),
            1 => format!(
                " {}\n",
                self.pick(&[
                    "{a: 1, b: {c: x}}",
                    "{\"a\":\"x\",\"b\":[1]}",
                    "{}",
                    "{a: , b: 2,}"
                ])
            ),
            2 if !self.scalar_anchors.is_empty() => {
                format!(" *{}\n", self.rng.choice(&self.scalar_anchors).unwrap())
            }
            2..=4 => {
                self.scalar_anchors.extend(anchor);
                format!(
                    "{label} {}\n",
                    self.pick(&["x", "'q'", "\"é\" # note", "0644", "yes", "null", "1.5"])
                )
            }
            5 => format!(
                "\n{pad}- {}",
                self.mapping(indent + 4, depth - 1).trim_start()
            ),
            6 if !self.mapping_anchors.is_empty() => {
                format!(" *{}\n", self.rng.choice(&self.mapping_anchors).unwrap())
            }
            _ => {
                let body = self.mapping(indent + 2, depth - 1);
                self.mapping_anchors.extend(anchor);
                format!("{label}\n{body}")
            }
        }
    }

    fn line_endings(&mut self, text: String) -> String {
        if self.rng.bool() {
            text.replace('\n', "\r\n")
        } else {
            text
        }
    }
}

#[test]
fn edits_change_only_their_target() {
    for seed in 0..3000 {
        let mut author = Author::new(seed);
        let text = format!("{HEAD}spec:\n{}", author.mapping(2, 3));
        let text = author.line_endings(text);
        let mut expected = parse(&text).objects[0].value.clone();

        let mut paths = Vec::new();
        FieldPath::for_each_scalar(&expected["spec"], &mut |path, _| {
            paths.push(FieldPath::of("spec").join(path))
        });
        paths.retain(|path| path.last_key().is_some());
        author.rng.shuffle(&mut paths);
        let mut edits = Vec::new();
        for path in paths.into_iter().take(3) {
            let action = if author.rng.bool() {
                Action::Remove
            } else {
                Action::Set(author.pick(&["", "new", "no"]).into())
            };
            edits.push(Edit { path, action });
        }
        edits
            .iter()
            .for_each(|edit| edit.apply_to(&mut expected).unwrap());

        let neighbour = format!("---\n# untouched\n{HEAD}");
        let manifest = parse(&format!("{text}{neighbour}"));
        let origin = manifest.objects[0].origin.as_ref().unwrap();
        let output = manifest.rewrite(edits.iter().map(|edit| (origin, edit)), &[]);
        let output = String::from_utf8(
            output
                .unwrap_or_else(|_| panic!("seed {seed}: {edits:?}\n{text}"))
                .into(),
        )
        .unwrap();
        assert!(
            output.starts_with("apiVersion: v1") && output.ends_with(&neighbour),
            "seed {seed}"
        );
        // An independent reader would be no judge here: only Helm's dialect counts.
        assert_eq!(
            *parse(&output).objects[0].value,
            expected,
            "seed {seed}\n{text}\n{output}"
        );
    }
}

#[test]
fn skipping_schemas_equals_a_full_parse() {
    for seed in 0..2000 {
        let mut author = Author::new(seed);
        let indent = author.rng.usize(1..3) * 2;
        let dash = " ".repeat(indent);
        let before = author.mapping(2, 1);
        let schema = author.mapping(indent + 2, 3);
        let tail = author.pick(&[
            "",
            "z: \"runs\n  conversion: on\"\n",
            "z: [1,\n  2]\n",
            "z: 'runs\nkind: on'\n",
        ]);
        let tail = if tail.is_empty() {
            tail
        } else {
            format!("{dash}  {tail}")
        };
        let text = format!(
            "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec:\n{before}  \
                 versions:\n{dash}- {}{tail}{}",
            schema.trim_start(),
            author.mapping(2, 1),
        );
        let text = author.line_endings(text);
        let read = |schemas| {
            Manifest::parse("in.yaml", text.clone().into(), schemas)
                .unwrap()
                .objects[0]
                .value
                .clone()
        };
        assert_eq!(
            read(Schemas::Skip),
            read(Schemas::Parse),
            "seed {seed}\n{text}"
        );
    }
}

#[test]
fn a_skipped_schema_is_not_parsed() {
    let text = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
                spec:\n  versions:\n  - [\n  group: g\n";
    assert_eq!(parse(text).objects[0].value["spec"], json!({"group": "g"}));
    assert_eq!(
        Manifest::parse("in.yaml", text.into(), Schemas::Parse)
            .unwrap()
            .unreadable
            .len(),
        1
    );
}
