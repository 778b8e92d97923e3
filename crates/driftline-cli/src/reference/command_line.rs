//! `command-line.md`.

use clap::{Arg, ArgAction, Command, CommandFactory};

use super::{assert_current, code, table};
use crate::call::leaves;
use crate::commands::Cli;
use crate::render::escape_markdown;

const INTRODUCTION: &str = "\
# The command line

`driftline COMMAND --help` has the same, with examples. Flags that several commands take are listed once, [at the end](#shared-flags).
`cluster` and `--cluster` need a build with `--features cluster`.
";

/// Flags that commands share, under the heading that `--help` gives them.
struct Group {
    heading: String,
    rows: Vec<[String; 2]>,
}

#[test]
fn the_page_is_current() {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let mut page = INTRODUCTION.to_owned();
    let mut groups = Vec::new();
    for command in leaves(&cli) {
        page += &section(command, &mut groups);
    }
    page += "\n## Shared flags\n";
    for group in groups {
        page += &format!("\n### {}\n{}", group.heading, table(["Flag", "Meaning"], group.rows));
    }
    assert_current("command-line.md", &page);
}

/// Adds the command's shared flags to `groups`, unless they are there.
fn section(command: &Command, groups: &mut Vec<Group>) -> String {
    let mut own = Vec::new();
    let mut links = Vec::new();
    for argument in command.get_arguments().filter(|argument| !matches!(argument.get_action(), ArgAction::Help)) {
        let Some(heading) = argument.get_help_heading() else {
            own.push(row(argument));
            continue;
        };
        let group = match groups.iter().position(|group| group.heading == heading) {
            Some(at) => &mut groups[at],
            None => groups.push_mut(Group { heading: heading.into(), rows: Vec::new() }),
        };
        if !group.rows.contains(&row(argument)) {
            group.rows.push(row(argument));
        }
        if !argument.is_global_set() && !links.contains(&link(heading)) {
            links.push(link(heading));
        }
    }

    let name = command.get_bin_name().unwrap().trim_start_matches("driftline ");
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "").replace(" [OPTIONS]", "");
    let about = escape_markdown(&command.get_about().unwrap().to_string());
    let mut text = format!("\n## {name}\n\n`{usage}`\n\n{about}.");
    if !links.is_empty() {
        text += &format!(" Shared flags: {}.", links.join(", "));
    }
    text.push('\n');
    if !own.is_empty() {
        text += &table(["Argument", "Meaning"], own);
    }
    text
}

fn link(heading: &str) -> String {
    let anchor = heading.to_lowercase().replace(['(', ')'], "").replace(' ', "-");
    format!("[{}](#{anchor})", heading.split(" (").next().unwrap())
}

fn row(argument: &Arg) -> [String; 2] {
    let mut words = Vec::new();
    words.extend(argument.get_short().map(|letter| format!("-{letter},")));
    words.extend(argument.get_long().map(|name| format!("--{name}")));
    let mut meaning = argument.get_help().unwrap().to_string();
    if argument.get_action().takes_values() {
        let choices: Vec<String> = argument.get_possible_values().iter().map(|it| it.get_name().into()).collect();
        words.push(if choices.is_empty() {
            argument.get_value_names().unwrap()[0].to_string()
        } else {
            choices.join("|")
        });
        if let [default] = argument.get_default_values() {
            meaning += &format!(" [default: {}]", default.display());
        }
    }
    if let Some((before, default)) = meaning.strip_suffix(']').and_then(|text| text.split_once(" [default: ")) {
        meaning = format!("{before}. Default: {default}");
    }
    [code(words.join(" ")), escape_markdown(&meaning)]
}
