//! Parses words that a program has put together, and names what is wrong with them in that program's spelling.

use clap::error::ErrorKind;
use clap::{Arg, Command, FromArgMatches};
use driftline::syntax::option_named;
use driftline::{Error, ErrorCode, Result, without_password};

/// A comma does not divide the values of the flags in `undivided`.
pub(crate) fn parse<T: FromArgMatches>(command: Command, words: &[String], undivided: &[String]) -> Result<T> {
    let mut command = keep_whole(command, undivided).no_binary_name(true);
    let parsed = command.try_get_matches_from_mut(words).and_then(|matches| T::from_arg_matches(&matches));
    parsed.map_err(|error| explain(&error, command, words))
}

fn keep_whole(command: Command, undivided: &[String]) -> Command {
    let keep = |argument: Arg| match argument.get_long() {
        Some(flag) if undivided.iter().any(|it| it == flag) => argument.value_delimiter(None),
        _ => argument,
    };
    command.mut_args(keep).mut_subcommands(|below| keep_whole(below, undivided))
}

/// The parser's message without its usage, and with its flags left for the caller to spell.
fn explain(error: &clap::Error, mut whole: Command, words: &[String]) -> Error {
    let rendered = without_passwords(&error.render().to_string(), words);
    let cause = rendered.split("\n\n").next().unwrap_or_default();
    let mut message = cause.lines().map(str::trim).collect::<Vec<_>>().join(" ");

    whole.build();
    let command = words.iter().take(2).fold(&whole, |command, word| command.find_subcommand(word).unwrap_or(command));
    let mut arguments: Vec<&Arg> = command.get_arguments().collect();
    // A flag's value may be spelled as a positional argument is.
    arguments.sort_by_key(|argument| argument.is_positional());
    for argument in arguments {
        let name = argument.get_long().map_or(argument.get_id().to_string(), |flag| flag.replace('-', "_"));
        message = match argument.is_positional() {
            true => message.replace(&format!("<{}>", name.to_uppercase()), &name).replace(&argument.to_string(), &name),
            false => message.replace(&argument.to_string(), &option_named(&name, None)),
        };
    }
    error_of(error.kind(), &message)
}

pub(crate) fn error_of(kind: ErrorKind, message: &str) -> Error {
    let code = match kind {
        ErrorKind::ArgumentConflict => ErrorCode::ConflictingOptions,
        ErrorKind::MissingRequiredArgument => ErrorCode::MissingOption,
        _ => ErrorCode::InvalidOption,
    };
    Error::new(code, message.trim().trim_start_matches("error: "))
}

/// The parser's message may quote any argument, or the value of one such as `--source=…`.
pub(crate) fn without_passwords(message: &str, arguments: &[String]) -> String {
    let values = arguments.iter().filter_map(|argument| Some(argument.strip_prefix("--")?.split_once('=')?.1));
    let quoted = arguments.iter().map(String::as_str).chain(values);
    quoted.fold(message.into(), |message: String, text| message.replace(text, &without_password(text)))
}
