//! The command line. Each command has a folder with its flags, its own steps and its output.

mod audit;
mod disown;
mod doctor;
mod gitops;
mod graph;
mod guard;
mod help;
mod lint;
mod plan;
mod render;
mod rollback;
mod rotate;
mod setup;
mod stand_in;
pub mod upgrade;

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::cli::{FAILURE, console, log};

/// Keeps caBundles and service accounts intact across Helm upgrades
///
/// With no command, caulk is a Helm post-renderer: it reads a rendered chart on
/// standard input and writes it, corrected, to standard output.
#[derive(Parser)]
#[command(
    name = "caulk",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  caulk upgrade web ./chart -n apps
  caulk plan web ./chart -n apps
  caulk lint charts/
  caulk doctor validate.example.com

Exit status: 0 done, 1 a finding at or above --fail-on, 2 could not do the job."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Correct a rendered chart: YAML in, YAML out (the default)
    Render(render::Args),
    /// Check charts and manifests
    Lint(lint::Args),
    /// Say what `helm upgrade` would do, with and without caulk, and change nothing
    Plan(plan::Args),
    /// List the releases of a cluster with the risks of an upgrade or a rollback
    Audit(audit::Args),
    /// Check the CA bundles of a live cluster
    Doctor(doctor::Args),
    /// Draw the trust chains of a chart or a cluster
    Graph(graph::Args),
    /// Print the admission policy with which the API server keeps CA bundles, whoever deploys
    Guard(guard::Args),
    /// Print the ignore rules and patches that Argo CD or Flux needs
    Gitops(gitops::Args),
    /// Take fields that are set at run time out of a release's history
    Disown(disown::Args),
    /// Plan, prepare, run and check `helm install`
    Install(upgrade::Args),
    /// Plan, prepare, run and check `helm upgrade`; it stops before damage
    Upgrade(upgrade::Args),
    /// Run `helm rollback`, and end with working webhooks and the right service accounts
    Rollback(rollback::Args),
    /// Replace a release's generated CA and certificates, with no failed call
    Rotate(rotate::Args),
    /// Run `helm template` with caulk attached
    Template(upgrade::Args),
    /// Link caulk-helm, which stands in for Helm, and register the post-renderer with Helm 4
    Setup,
    /// Explain a rule, or list them all
    Explain(help::ExplainArgs),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

/// Parses the command line, runs the command, and returns its exit status.
pub fn run() -> ExitCode {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if stand_in::is_called(&arguments) {
        match stand_in::run(&arguments[1..]) {
            Ok(ControlFlow::Continue(own)) => drop(arguments.splice(1.., own)),
            Ok(ControlFlow::Break(status)) => return status,
            Err(error) => return failure(&error),
        }
    }
    let arguments = with_command_first(arguments);
    let is_render = arguments.get(1).is_some_and(|command| command == "render");
    match Cli::try_parse_from(arguments) {
        Ok(cli) => log::start()
            .and_then(|()| dispatch(cli.command))
            .unwrap_or_else(|error| failure(&error)),
        Err(error) if is_render && error.use_stderr() => render::usage_error(&error),
        Err(error) => error.exit(),
    }
}

fn failure(error: &anyhow::Error) -> ExitCode {
    console::print_error(&console::error_text(error));
    ExitCode::from(FAILURE)
}

fn dispatch(command: Command) -> Result<ExitCode> {
    let done = |result: Result<()>| result.map(|()| ExitCode::SUCCESS);
    match command {
        Command::Render(args) => Ok(render::run(&args)),
        Command::Lint(args) => lint::run(&args),
        Command::Plan(args) => plan::run(&args),
        Command::Audit(args) => audit::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Graph(args) => graph::run(&args),
        Command::Guard(args) => guard::run(&args),
        Command::Gitops(args) => gitops::run(args),
        Command::Disown(args) => done(disown::run(&args)),
        Command::Install(args) => upgrade::run("install", &args),
        Command::Upgrade(args) => upgrade::run("upgrade", &args),
        Command::Rollback(args) => rollback::run(&args),
        Command::Rotate(args) => rotate::run(&args),
        Command::Template(args) => upgrade::run("template", &args),
        Command::Setup => done(setup::run()),
        Command::Explain(args) => done(help::explain(&args)),
        Command::Completions { shell } => done(help::completions(Cli::command(), shell)),
        Command::Man => done(help::manual(Cli::command())),
    }
}

/// Lets flags come before the command, and makes `render` the command when there is none.
fn with_command_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let first = arguments.get(1).and_then(|first| first.to_str());
    let wants_help = matches!(first, Some("-h" | "--help" | "-V" | "--version" | "help"));
    if arguments.is_empty() || wants_help || arguments.len() == 1 && std::io::stdin().is_terminal()
    {
        return arguments;
    }
    let cli = Cli::command();
    let mut position = 1;
    while let Some(word) = arguments.get(position).and_then(|word| word.to_str())
        && word.starts_with('-')
        && !matches!(word, "-" | "--")
    {
        position += if takes_value(&cli, word) { 2 } else { 1 };
    }
    let command = match arguments.get(position) {
        Some(word) if is_meant_as_command(&cli, word) => arguments.remove(position),
        _ => "render".into(),
    };
    // Everything after a Helm verb is Helm's, even `--` and `--help`.
    if ["install", "upgrade", "rollback", "template"]
        .iter()
        .any(|verb| command == *verb)
    {
        arguments.insert(1, "--".into());
    } else if command == "plan" {
        let rest = arguments.split_off(1);
        arguments.extend(plan::sorted(rest));
    }
    arguments.insert(1, command);
    arguments
}

fn takes_value(cli: &clap::Command, flag: &str) -> bool {
    let mut options = cli.get_subcommands().flat_map(clap::Command::get_opts);
    options.any(|option| {
        let long = option.get_long().map(|long| format!("--{long}"));
        let short = option.get_short().map(|short| format!("-{short}"));
        [long, short].contains(&Some(flag.to_owned())) && option.get_action().takes_values()
    })
}

/// Whether `word` is a command, or a slip of one for which clap can suggest the right name.
fn is_meant_as_command(cli: &clap::Command, word: &OsStr) -> bool {
    const LEAST_SIMILARITY: f64 = 0.8;
    if cli.find_subcommand(word).is_some() {
        return true;
    }
    let Some(word) = word.to_str() else {
        return false;
    };
    let may_be_a_file = word.contains(['.', '/']) || Path::new(word).exists();
    !may_be_a_file
        && cli
            .get_subcommands()
            .any(|command| strsim::jaro(word, command.get_name()) > LEAST_SIMILARITY)
}
