//! How the engine's messages name options and commands here.

use driftline::Syntax;

pub(crate) const SYNTAX: Syntax = Syntax { option: flag, command: |words| format!("`driftline {words}`") };

/// In a file of feeds, an option is a key.
pub(crate) const KEYS: Syntax = Syntax { option: key, command: with_flags };

fn key(name: &str, value: Option<&str>) -> String {
    match value {
        _ if name == "json" => flag(name, None),
        Some(value) if value.contains('=') => {
            format!("`{name}: {{{}}}`", value.trim_matches('\'').replacen('=', ": ", 1))
        }
        Some(value) => format!("`{name}: {value}`"),
        None => format!("`{name}`"),
    }
}

/// A command's own options have been spelled as keys by now.
fn with_flags(words: &str) -> String {
    let as_flag = |key: &str| match key.split_once(": ") {
        Some((name, pair)) if pair.starts_with('{') => {
            flag(name, Some(&pair.trim_matches(['{', '}']).replacen(": ", "=", 1)))
        }
        Some((name, value)) => flag(name, Some(value)),
        None => flag(key, None),
    };
    let pieces =
        words.split('`').enumerate().map(|(at, piece)| if at % 2 == 1 { as_flag(piece) } else { piece.into() });
    (SYNTAX.command)(&pieces.collect::<String>())
}

fn flag(name: &str, value: Option<&str>) -> String {
    let flag = if name == "output" { "-o".into() } else { format!("--{}", name.replace('_', "-")) };
    match value {
        Some(value) => format!("{flag} {value}"),
        None => flag,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;
    use std::path::{Path, PathBuf};

    use clap::{Command, CommandFactory};
    use driftline::Opt;

    use super::SYNTAX;
    use crate::commands::Cli;

    fn flags_of(command: &Command) -> BTreeSet<String> {
        let mut flags: BTreeSet<String> = command.get_subcommands().flat_map(flags_of).collect();
        for argument in command.get_arguments() {
            flags.extend(argument.get_long().map(|name| format!("--{name}")));
            flags.extend(argument.get_short().map(|letter| format!("-{letter}")));
        }
        flags
    }

    fn source_files(folder: &Path) -> Vec<PathBuf> {
        let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let files = paths.flat_map(|path| if path.is_dir() { source_files(&path) } else { vec![path] });
        files.filter(|file| file.extension().is_some_and(|it| it == "rs") && !file.ends_with("tests.rs")).collect()
    }

    #[test]
    fn every_option_is_a_flag() {
        let flags = flags_of(&Cli::command());
        for option in Opt::ALL {
            assert!(flags.contains(&SYNTAX.spell(&option.to_string())), "{option:?}");
        }
    }

    #[test]
    fn no_other_crate_spells_a_flag_or_a_command() {
        let cli = Cli::command();
        let mut spellings: Vec<String> = flags_of(&cli).into_iter().filter(|flag| flag.starts_with("--")).collect();
        spellings.extend(cli.get_subcommands().map(|command| format!("driftline {}", command.get_name())));
        let spells_one = |code: &str| {
            let ends_word = |rest: &str| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '-');
            let mut found = spellings.iter().flat_map(|spelling| code.split(spelling.as_str()).skip(1));
            found.any(ends_word) || code.contains("--{")
        };

        let mut files = Vec::new();
        for folder in Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().read_dir().unwrap() {
            let folder = folder.unwrap().path();
            // The test helpers pass flags to other programs.
            if !folder.ends_with("driftline-cli") && !folder.ends_with("driftline-testing") {
                files.extend(source_files(&folder.join("src")));
            }
        }
        assert!(files.len() > 100);
        let mut faults = Vec::new();
        for file in files {
            let text = fs::read_to_string(&file).unwrap();
            for (at, line) in text.lines().take_while(|line| *line != "mod tests {").enumerate() {
                if !line.trim_start().starts_with("//") && spells_one(line) {
                    faults.push(format!("{}:{}: {}", file.display(), at + 1, line.trim()));
                }
            }
        }
        assert!(faults.is_empty(), "name these with `Opt` or `command`:\n{}", faults.join("\n"));
    }
}
