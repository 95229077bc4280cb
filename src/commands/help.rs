//! `caulk explain`, `caulk completions` and `caulk man`.

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap_mangen::Man;

use crate::cli::console;
use crate::report::reference;
use crate::rules::{self, RULES};

/// The flags of `caulk explain`.
#[derive(clap::Args)]
pub struct ExplainArgs {
    /// The rule, such as ca-mismatch
    #[arg(value_parser = PossibleValuesParser::new(RULES.iter().map(|rule| rule.name)))]
    #[arg(hide_possible_values = true)]
    rule: Option<String>,
    /// Print the whole rule reference as Markdown
    #[arg(long, conflicts_with = "rule")]
    markdown: bool,
}

/// Prints one rule, the list of rules, or the whole reference.
pub fn explain(args: &ExplainArgs) -> Result<()> {
    let text = match &args.rule {
        Some(name) => reference::explain(rules::named(name).context("there is no such rule")?),
        None if args.markdown => reference::markdown(),
        None => reference::index(),
    };
    console::print(text.as_bytes())
}

/// Prints the completion script for `shell`.
pub fn completions(mut cli: clap::Command, shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "caulk", &mut script);
    console::print(&script)
}

/// Prints one manual page, with a section for each command.
pub fn manual(cli: clap::Command) -> Result<()> {
    let mut page = Vec::new();
    let top = Man::new(cli.clone());
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    top.render_description_section(&mut page)?;
    if let Some(examples) = cli.get_after_help() {
        page.extend(format!(".PP\n{}", verbatim(&examples.to_string())).bytes());
    }
    for command in cli.get_subcommands() {
        let name = format!("caulk {}", command.get_name());
        let mut command = command.clone().bin_name(&name).term_width(72);
        let help = verbatim(&command.render_long_help().to_string());
        page.extend(format!(".SH \"{}\"\n{help}", name.to_uppercase()).bytes());
    }
    console::print(&page)
}

/// roff that shows `text` as it is.
fn verbatim(text: &str) -> String {
    let mut roff = String::from(".nf\n");
    for line in text.lines() {
        roff += &format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-"));
    }
    roff + ".fi\n"
}
