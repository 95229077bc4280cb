//! A plan as a comment on a pull request.

use super::output::{duration, line, rollback_advice, sentence, totals, without_reasons};
use super::preview::Preview;
use crate::report::Style;
use crate::report::markdown::{self, block, code};

/// GitHub takes a comment of up to 65,536 characters.
const LONGEST_LIST: usize = 40_000;
const MOST_REASONS: usize = 10;

/// The verdicts with their reasons, the next command, the objects, and the other findings.
pub fn format(preview: &Preview, style: Style) -> String {
    let mut text = format!(
        "### Release {} in {}\n\n",
        code(&preview.release),
        code(&preview.namespace)
    );
    for (name, forecast, _) in preview.verdicts() {
        let name = name[..1].to_uppercase() + &name[1..];
        text += &format!(
            "- {name}: **{}**{}\n",
            forecast.verdict(),
            duration(forecast)
        );
        let reasons = forecast.reasons();
        for reason in reasons.iter().take(MOST_REASONS) {
            text += &format!("  - {}: {}\n", reason.rule, code(&sentence(reason)));
        }
        text.extend(
            (reasons.len() > MOST_REASONS)
                .then(|| format!("  - and {} more\n", reasons.len() - MOST_REASONS)),
        );
    }
    text.extend(rollback_advice(preview).map(|it| format!("  - {}\n", code(&it))));
    if !preview.restarts.is_empty() {
        text += &format!("- Restarts: {}\n", code(&preview.restarts.join(", ")));
    }
    text.extend(
        preview
            .next
            .iter()
            .map(|it| format!("\nNext:\n\n{}", block("sh", it))),
    );
    if !preview.objects.is_empty() {
        let totals = totals(&preview.objects);
        text += &format!(
            "\n<details><summary>Objects: {totals}</summary>\n\n{}\n</details>\n",
            block("diff", &objects(preview))
        );
    }
    text + "\n" + &markdown::items(&without_reasons(preview), style)
}

/// Every object comes before any diff, so that only diffs are cut.
fn objects(preview: &Preview) -> String {
    let mut text = String::from_iter(preview.objects.iter().map(|it| line(it) + "\n"));
    for object in &preview.objects {
        if let Some(diff) = object.diff.as_ref().filter(|it| !it.is_empty()) {
            text += &format!("\n@@ {}/{} @@\n{diff}", object.kind, object.name);
        }
    }
    if text.len() > LONGEST_LIST {
        text.truncate(text.floor_char_boundary(LONGEST_LIST));
        text += "\n(cut short; --format json has all of it)\n";
    }
    text
}
