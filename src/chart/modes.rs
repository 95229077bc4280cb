//! Finds the values that switch a chart's trust points on, or change how they get their CA.

use super::template::{ActionKind, Choices, Means, Place, Solver, TemplateIndex, Term, lines};
use super::{Chart, Home};

const KINDS: [&str; 3] = [
    "ValidatingWebhookConfiguration",
    "MutatingWebhookConfiguration",
    "APIService",
];
/// Lines of a trust point that say where its CA comes from.
const SOURCE_WORDS: [&str; 4] = [
    "caBundle",
    "inject-ca",
    "inject-apiserver",
    "insecureSkipTLS",
];
/// Signs of a template that makes a certificate or writes a bundle.
const WRITER_WORDS: [&str; 6] = [
    "kind: Certificate",
    "kind: Job",
    "webhookconfigurations",
    "apiservices",
    "inject-",
    "caBundle",
];

/// A template line that begins a trust point.
pub struct TrustLine {
    pub place: Place,
    /// Of the object that the line belongs to.
    pub kind: &'static str,
}

/// The trust points in the chart's own templates. Packaged or fetched subcharts are left out.
pub fn trust_lines(chart: &Chart, index: &TemplateIndex) -> Vec<TrustLine> {
    let mut found = Vec::new();
    for (file, indexed) in index.files.iter().enumerate() {
        let is_subchart = indexed.name.starts_with("charts/");
        if is_subchart && chart.files[indexed.name].home != Home::Folder {
            continue;
        }
        for (offset, line) in lines(indexed.template.text) {
            if let Some(kind) = kind_begun_by(line)
                && indexed.template.action_at(offset).is_none()
            {
                let place = Place { file, offset };
                found.push(TrustLine { place, kind });
            }
        }
    }
    found
}

/// Where each of the chart's own templates begins its first object.
pub fn first_objects(chart: &Chart, index: &TemplateIndex) -> Vec<Place> {
    let files = index.files.iter().enumerate();
    let own = files.filter(|(_, it)| {
        it.name.ends_with("ml")
            && (!it.name.starts_with("charts/") || chart.files[it.name].home == Home::Folder)
    });
    own.filter_map(|(file, indexed)| {
        let template = &indexed.template;
        let (offset, _) = lines(template.text).find(|&(offset, line)| {
            line.starts_with("kind:")
                && template.action_at(offset).is_none()
                && template.definition_at(offset).is_none()
        })?;
        Some(Place { file, offset })
    })
    .collect()
}

/// Choices that meet `conditions` by switches alone, each as many of them as go together.
pub fn combined_modes(mut conditions: Vec<Term>, mut solver: Solver, most: usize) -> Vec<Choices> {
    let (base, mut modes) = (solver.choices.clone(), Vec::new());
    while modes.len() < most {
        solver.choices = base.clone();
        for condition in &conditions {
            solver.make(condition, true);
        }
        if solver.choices == base || modes.contains(&solver.choices) {
            break;
        }
        conditions.retain(|condition| solver.truth(condition) == Some(false));
        modes.push(solver.choices.clone());
    }
    modes
}

fn kind_begun_by(line: &str) -> Option<&'static str> {
    let (key, value) = line.split_once(':')?;
    let value = value.split('#').next()?.trim().trim_matches(['"', '\'']);
    match key {
        "kind" => KINDS.into_iter().find(|kind| *kind == value),
        _ if key.trim() == "strategy" && value == "Webhook" => Some("CustomResourceDefinition"),
        _ => None,
    }
}

/// Whether some `caBundle` of the chart is taken from its values.
pub fn takes_bundle_from_values(chart: &Chart) -> bool {
    let index = TemplateIndex::new(chart);
    for (file, indexed) in index.files.iter().enumerate() {
        let template = &indexed.template;
        for (offset, line) in lines(template.text).filter(|(_, line)| line.contains("caBundle:")) {
            for action in template.actions_in(offset..offset + line.len()) {
                if action.kind == ActionKind::Output && yields_value(&index.term(file, action)) {
                    return true;
                }
            }
        }
    }
    false
}

/// Whether a term's result may be one of the values, and does not only depend on one.
fn yields_value(term: &Term) -> bool {
    match term {
        Term::Call(function, arguments) if function == "ternary" => {
            arguments.iter().take(2).any(yields_value)
        }
        Term::Call(_, arguments) => arguments.iter().any(yields_value),
        _ => term.values_keys().is_some(),
    }
}

/// A condition that some render should meet.
pub struct Goal {
    pub condition: Term,
    means: Means,
}

/// One goal for each trust point, and one for each way in which it may get its CA.
pub fn goals(index: &TemplateIndex, trust_lines: &[TrustLine]) -> Vec<Goal> {
    /// Each is weighed against every mode, and no chart has this many ways to differ.
    const MOST_GOALS: usize = 200;
    let mut goals = Vec::<Goal>::new();
    let mut files: Vec<_> = trust_lines.iter().map(|line| line.place.file).collect();
    files.dedup();
    let points = trust_lines.iter().map(|line| Goal {
        condition: reach(index, line.place, 0),
        means: Means::Both,
    });
    let sources = files.into_iter().flat_map(|file| source_goals(index, file));
    for goal in points.chain(sources) {
        if goals.len() < MOST_GOALS && !goals.iter().any(|own| own.condition == goal.condition) {
            goals.push(goal);
        }
    }
    goals
}

/// The goals for each way in which `file` may get a CA. They take no stand-in, since a CA that
/// the user would supply shows nothing about the chart.
fn source_goals(index: &TemplateIndex, file: usize) -> Vec<Goal> {
    let template = &index.files[file].template;
    let mut conditions = Vec::new();
    for (offset, line) in lines(template.text) {
        let Some(column) = SOURCE_WORDS.iter().find_map(|word| line.find(word)) else {
            continue;
        };
        let offset = offset + column;
        if line.trim_start().starts_with('#') || template.action_at(offset).is_some() {
            continue;
        }
        let guard = reach(index, Place { file, offset }, 0);
        conditions.push(guard.clone());
        for action in template.actions_in(offset..offset - column + line.len()) {
            let term = index.term(file, action);
            let ternaries = term.calls_of("ternary");
            let mut tests: Vec<_> = ternaries.iter().filter_map(|all| all.last()).collect();
            if action.kind == ActionKind::If {
                tests.push(&term);
            }
            for test in tests {
                for outcome in [test.clone(), Term::call("not", vec![test.clone()])] {
                    conditions.push(Term::call("and", vec![guard.clone(), outcome]));
                }
            }
        }
    }
    let means = Means::Switches;
    conditions
        .into_iter()
        .map(|condition| Goal { condition, means })
        .collect()
}

/// The guard of `place` and, in a helper, that of the first place that includes it.
fn reach(index: &TemplateIndex, place: Place, depth: usize) -> Term {
    const DEEPEST_INCLUDE: usize = 4;
    let guard = index.guard(place);
    if let Some(helper) = index.files[place.file].template.definition_at(place.offset)
        && depth < DEEPEST_INCLUDE
    {
        for (caller, action) in index.actions_with(&format!("\"{helper}\"")) {
            if action.kind != ActionKind::Define {
                return Term::call("and", vec![reach(index, caller, depth + 1), guard]);
            }
        }
    }
    guard
}

/// The fewest additions to the choices of `solver` that meet each goal.
pub fn modes(goals: &[Goal], mut solver: Solver) -> Vec<Choices> {
    let base = solver.choices.clone();
    let mut modes = Vec::<Choices>::new();
    for goal in goals {
        let is_met = modes.iter().any(|mode| {
            solver.choices = mode.clone();
            solver.truth(&goal.condition) == Some(true)
        });
        (solver.choices, solver.means) = (base.clone(), goal.means);
        if !is_met
            && solver.make(&goal.condition, true)
            && solver.choices != base
            && !modes.contains(&solver.choices)
        {
            modes.push(solver.choices.clone());
        }
    }
    modes
}

/// The values that conditions read in `files`, and in templates that may supply a CA.
pub fn switches_around(index: &TemplateIndex, files: &[&str]) -> Vec<Vec<String>> {
    let mut switches = Vec::new();
    for (file, indexed) in index.files.iter().enumerate() {
        let template = &indexed.template;
        let mut terms = Vec::new();
        if files.contains(&indexed.name) {
            terms.extend(template.actions.iter().map(|own| index.term(file, own)));
        }
        for word in WRITER_WORDS {
            for (offset, _) in template.text.match_indices(word) {
                terms.push(index.guard(Place { file, offset }));
            }
        }
        for part in terms.iter().flat_map(Term::parts) {
            if let Some(keys) = part.values_keys()
                && !switches.iter().any(|own| own == keys)
            {
                switches.push(keys.to_vec());
            }
        }
    }
    switches
}
