//! The quick reader, and values that are parsed again on demand, must agree with the full parser.

use fastrand::Rng;

use super::*;
use crate::manifest::syntax::AliasBudget;

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "a", "b", "c.d/e-f", "y", "null", "1", "0x1", "\"q\"", "\"\"", "\"1\"", "'s'", "a b", "é",
    "<<", "? k", "a ", "-k", "{a", "&n k", "!!str k", "*n",
];
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "", "", "", "x", "x y", "x  ", "x # c", "x#c", "# c", "a: b", "a:b", "a:", "-", "-x", "- x",
    "--", "0644", "1_0", "1.0", ".5", "~", "no", "é", "x\u{a0}", "x\u{2028}y", "x\u{85}", "\tx",
    "\"\"", "''", "\"", "'", "\"x\"", "'x'", "\"x\" # c", "\"x\" y", "'it''s'", "\"a\\nb\"",
    "'a\\nb'", "\"a\": \"b\"", "\"open", "shut\"", "{}", "[]", "{a: 1}", "[1,", "2]", "[x]: y",
    "[a, b]", "[ \"a\",'b' ]", "[a,]", "[ ]", "[-, -a, ---, 1, no]", "[\"a,b\"]", "[a] [b]",
    "x\ty", "x\t", "\t", "\t# c", "|\t", "x, [y]", "|", "|", "|-", "|-", "|+", "|2", "| # c", ">",
    ">-", "&n x", "&n", "*n", "!!str 1", "!!binary eA==", "@x", "`x", "%x", "?", "? x", ":",
    ": x", "...", "{{ x }}",
];

/// Lines that are mostly, but not always, in a sensible order.
fn document(rng: &mut Rng) -> String {
    let (mut text, mut indent) = (String::from("top:\n"), 0);
    for _ in 0..rng.usize(1..7) {
        indent = match rng.u8(..8) {
            0..4 => indent,
            4 | 5 => indent + 2,
            6 => rng.usize(..=indent / 2) * 2,
            _ => rng.usize(..6),
        };
        let key = match rng.u8(..4) {
            0 => rng.choice(KEYS).unwrap(),
            _ => rng.choice(&KEYS[..3]).unwrap(),
        };
        let value = rng.choice(VALUES).unwrap();
        let line = match rng.u8(..12) {
            0..5 => format!("{key}: {value}"),
            5 => format!("{key}:"),
            6 => format!("- {key}: {value}"),
            7 => format!("-   {key}: {value}"),
            8 | 9 => format!("- {value}"),
            _ => (*value).to_owned(),
        };
        text += &format!("{}{line}\n", " ".repeat(indent));
    }
    text
}

#[test]
fn what_the_quick_reader_accepts_it_reads_as_the_full_parser_does() {
    let mut accepted = 0;
    for seed in 0..std::env::var("CAULK_SEEDS").map_or(60_000, |seeds| seeds.parse().unwrap()) {
        let text = document(&mut Rng::with_seed(seed));
        let Some(quick) = crate::manifest::quick_reader::read(&text) else {
            continue;
        };
        let full = syntax::parse(&text, &mut AliasBudget::default());
        // As text, the order of keys counts too.
        let full = full.ok().map(|tree| tree.root.to_value().to_string());
        assert_eq!(Some(quick.to_string()), full, "seed {seed}\n{text}");
        accepted += 1;
    }
    assert!(accepted > 6_000, "only {accepted} were compared");
}

#[test]
fn the_quick_reader_takes_what_charts_emit() {
    let sample = include_str!("../../../testdata/sample.yaml");
    for document in parse(sample).documents() {
        let text = str::from_utf8(document).unwrap();
        let full = syntax::parse(text, &mut AliasBudget::default()).unwrap();
        let expected = Some(full.root.to_value()).filter(Value::is_object);
        assert_eq!(crate::manifest::quick_reader::read(text), expected);
    }
}

#[test]
fn the_limit_on_depth_holds_across_both_readers() {
    let nested = |blocks: usize, flows: usize| {
        let keys: String = (0..blocks)
            .map(|depth| format!("{}a:\n", " ".repeat(depth)))
            .collect();
        let brackets = "[".repeat(flows) + &"]".repeat(flows);
        let text = format!("{HEAD}{keys}{}{brackets}\n", " ".repeat(blocks));
        Manifest::parse("in.yaml", text.into(), Schemas::Skip).is_ok()
    };
    for blocks in [1, 120, 127, 128, 250] {
        assert!(nested(blocks, 256 - blocks));
        assert!(!nested(blocks, 257 - blocks));
    }
}

#[test]
fn a_peek_finds_a_key_however_it_is_spelt() {
    for key in ["uid", "'uid'", "\"\\x75id\"", "!!binary dWlk"] {
        let object = &parse(&format!("{HEAD}metadata:\n  a: b\n  {key}: found\n")).objects[0];
        assert_eq!(object.value.peek(&["metadata", "absent"]), &Value::Null);
        assert_eq!(object.value.peek(&["metadata", "uid"]), "found", "{key}");
        assert_eq!(object.value["metadata"]["a"], "b");
    }
}
