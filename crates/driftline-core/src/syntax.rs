//! How a message names an option or a command, without knowing how its caller spells them.
//!
//! [`Opt`] and [`command`] put marks into a message. Whoever shows it replaces them by way of a [`Syntax`], so the same hint
//! says `--date-order dmy` on the command line and `date_order=dmy` to a program. The marks are Unicode noncharacters,
//! which are reserved for such use.

use std::fmt;

const OPTION: char = '\u{fdd0}';
const COMMAND: char = '\u{fdd1}';
const VALUE: char = '\u{fdd2}';
const END: char = '\u{fdd3}';

/// How a caller spells options and commands.
#[derive(Clone, Copy, Debug)]
pub struct Syntax {
    /// From an option's name, such as `date_order`, and any value.
    pub option: fn(&str, Option<&str>) -> String,
    /// From a command's name and its arguments, which are already spelled.
    pub command: fn(&str) -> String,
}

impl Default for Syntax {
    fn default() -> Self {
        Self {
            option: |name, value| value.map_or_else(|| name.into(), |value| format!("{name}={value}")),
            command: |words| format!("`{words}`"),
        }
    }
}

impl Syntax {
    /// The message as this caller should read it.
    pub fn spell(self, marked: &str) -> String {
        let mut text = String::with_capacity(marked.len());
        let mut starts = Vec::new();
        for letter in marked.chars() {
            if letter == END
                && let Some(start) = starts.pop()
            {
                let mention = text.split_off(start);
                text += &self.spell_one(&mention);
                continue;
            }
            if letter == OPTION || letter == COMMAND {
                starts.push(text.len());
            }
            text.push(letter);
        }
        text
    }

    fn spell_one(self, mention: &str) -> String {
        let Some(option) = mention.strip_prefix(OPTION) else {
            return (self.command)(mention.trim_start_matches(COMMAND));
        };
        match option.split_once(VALUE) {
            Some((name, value)) => (self.option)(name, Some(value)),
            None => (self.option)(option, None),
        }
    }
}

/// Names a command in a message, as in `command("history")` or `command(format!("unload {}", Opt::File))`.
pub fn command(words: impl fmt::Display) -> String {
    format!("{COMMAND}{words}{END}")
}

/// Names an option whose name is only known at run time.
pub fn option_named(name: &str, value: Option<&str>) -> String {
    match value {
        Some(value) => format!("{OPTION}{name}{VALUE}{value}{END}"),
        None => format!("{OPTION}{name}{END}"),
    }
}

macro_rules! options {
    ($($variant:ident = $name:literal),+ $(,)?) => {
        /// An option that a message can name: by `Display`, or with a value by [`Opt::with`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Opt {
            $($variant),+
        }

        impl Opt {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }
    };
}

options! {
    Alias = "alias",
    AllText = "all_text",
    AllowEmpty = "allow_empty",
    AllowUnended = "allow_unended",
    Archive = "archive",
    Changes = "changes",
    ClusterCa = "cluster_ca",
    ClusterCert = "cluster_cert",
    ClusterKey = "cluster_key",
    Contract = "contract",
    Contracts = "contracts",
    Cursor = "cursor",
    DateOrder = "date_order",
    DecimalMark = "decimal_mark",
    Deletes = "deletes",
    Delimiter = "delimiter",
    Drift = "drift",
    Duplicates = "duplicates",
    Drop = "drop",
    Encoding = "encoding",
    Escape = "escape",
    Exclude = "exclude",
    File = "file",
    FirstYear = "first_year",
    Format = "format",
    Formulas = "formulas",
    FullRefresh = "full_refresh",
    Header = "header",
    History = "history",
    Json = "json",
    Listen = "listen",
    Load = "load",
    LookBack = "look_back",
    MaxRejectPercent = "max_reject_percent",
    MaxRemovedPercent = "max_removed_percent",
    MemoryLimit = "memory_limit",
    MergeOrder = "merge_order",
    Merged = "merged",
    MinAge = "min_age",
    MissingRows = "missing_rows",
    Mode = "mode",
    Names = "names",
    NoCache = "no_cache",
    NoHeader = "no_header",
    NullValues = "null_values",
    OutDelimiter = "out_delimiter",
    Output = "output",
    PartitionBy = "partition_by",
    Queries = "queries",
    Quote = "quote",
    Range = "range",
    ReadAs = "read_as",
    Records = "records",
    ReplaceBy = "replace_by",
    RequireNew = "require_new",
    Restated = "restated",
    Resume = "resume",
    Retain = "retain",
    Rows = "rows",
    Sheet = "sheet",
    ShortRows = "short_rows",
    Skip = "skip",
    Source = "source",
    State = "state",
    StopChanges = "stop_changes",
    Table = "table",
    TargetSchema = "target_schema",
    Threads = "threads",
    TimeZone = "time_zone",
    Totals = "totals",
}

impl Opt {
    pub fn with(self, value: impl fmt::Display) -> String {
        option_named(self.name(), Some(&value.to_string()))
    }
}

impl fmt::Display for Opt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&option_named(self.name(), None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marks_are_spelled() {
        let shouting = Syntax {
            option: |name, value| format!("{}:{}", name.to_uppercase(), value.unwrap_or("-")),
            command: |words| format!("<{words}>"),
        };
        let unload = command(format!("unload {}", Opt::File));
        let message = format!("`mode=x --skip` {END}: give {}, or {unload} {OPTION}", Opt::DateOrder.with("dmy"));
        assert_eq!(
            shouting.spell(&message),
            format!("`mode=x --skip` {END}: give DATE_ORDER:dmy, or <unload FILE:-> {OPTION}")
        );
        assert!(Syntax::default().spell(&message).contains("give date_order=dmy, or `unload file`"));
    }
}
