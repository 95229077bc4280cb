//! Which text of a template is certain to be written, exactly once, whenever the template writes anything.

use std::ops::Range;

/// The offset of every mention of `word` outside actions, unless one is in a loop, a definition or a branch.
pub fn certain_mentions(template: &str, word: &str) -> Option<Vec<usize>> {
    let pieces = output_pieces(template)?;
    // Blocks around everything that is written, such as `if .Values.enabled`, must have been entered.
    let shared = |depth: &usize| {
        pieces.iter().all(|piece| {
            piece
                .blocks
                .get(*depth)
                .is_some_and(|block| Some(block) == pieces[0].blocks.get(*depth))
        })
    };
    let depth = (0..pieces.first()?.blocks.len()).take_while(shared).count();

    let mut offsets = Vec::new();
    for piece in &pieces {
        let mentions: Vec<_> = template[piece.text.clone()]
            .match_indices(word)
            .map(|(at, _)| piece.text.start + at)
            .collect();
        if !mentions.is_empty()
            && (piece.blocks.len() > depth
                || piece.blocks.iter().any(|block| !block.runs_at_most_once))
        {
            return None;
        }
        offsets.extend(mentions);
    }
    Some(offsets)
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Block {
    /// The offset of the action that opens this branch.
    start: usize,
    runs_at_most_once: bool,
}

/// Literal text, or an action that writes something, whose `text` is empty.
struct Piece {
    text: Range<usize>,
    blocks: Vec<Block>,
}

/// `None` for a template that this simple reading cannot follow.
fn output_pieces(template: &str) -> Option<Vec<Piece>> {
    let (mut pieces, mut blocks, mut at) = (Vec::new(), Vec::<Block>::new(), 0);
    loop {
        let start = template[at..]
            .find("{{")
            .map_or(template.len(), |open| at + open);
        if !template[at..start].trim().is_empty() {
            pieces.push(Piece {
                text: at..start,
                blocks: blocks.clone(),
            });
        }
        if start == template.len() {
            return blocks.is_empty().then_some(pieces);
        }
        at = start + template[start..].find("}}")? + 2;
        let action = template.get(start + 2..at - 2)?.trim_matches('-').trim();
        let is_comment = action.starts_with("/*");
        let is_cut_short = if is_comment {
            !action.ends_with("*/")
        } else {
            ['"', '`']
                .iter()
                .any(|&quote| action.matches(quote).count() % 2 == 1)
        };
        match action
            .split(|letter: char| !letter.is_alphabetic())
            .next()?
        {
            _ if is_cut_short => return None,
            "if" | "with" => blocks.push(Block {
                start,
                runs_at_most_once: true,
            }),
            "range" | "define" | "block" => blocks.push(Block {
                start,
                runs_at_most_once: false,
            }),
            "else" => blocks.last_mut()?.start = start,
            "end" => drop(blocks.pop()?),
            _ if is_comment || action.starts_with('$') && action.contains(":=") => {}
            _ => pieces.push(Piece {
                text: at..at,
                blocks: blocks.clone(),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::certain_mentions;

    #[test]
    fn only_text_that_must_be_written_once_is_certain() {
        for (template, count) in [
            ("ca: 1\nb: {{ .Values.ca }}\nca: 2\n", Some(2)),
            (
                "{{/* ca */}}{{ $x := 1 }}{{- if .a }}\nca: 1\n{{ if .b }}b: 1{{ end }}\n{{- end }}\n",
                Some(1),
            ),
            ("a: 1\n{{ if .a }}ca: 1{{ end }}", None),
            ("{{ if .a }}ca: 1{{ else }}{{ toYaml .b }}{{ end }}", None),
            ("{{ range .a }}ca: 1{{ end }}", None),
            ("{{ define \"x\" }}ca: 1{{ end }}", None),
            ("{{/* {{ end }} */}}ca: 1", None),
        ] {
            assert_eq!(
                certain_mentions(template, "ca").map(|offsets| offsets.len()),
                count,
                "{template}"
            );
        }
    }
}
