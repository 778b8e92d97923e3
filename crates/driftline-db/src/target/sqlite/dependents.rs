//! What depends on a table's columns. SQLite has no catalogue of that, only the text of each `CREATE`.

use rusqlite::Connection;

use crate::LiveColumn;

/// Words of a column's definition that a new column would not be given.
const CLAUSES: [&str; 4] = ["check", "collate", "references", "unique"];

pub(super) fn add(
    connection: &Connection,
    schema: &str,
    table: &str,
    columns: &mut [LiveColumn],
) -> rusqlite::Result<()> {
    let list = format!(
        "select type, name, sql from {}.sqlite_schema where instr(lower(sql), lower(?1))",
        driftline_ddl::Dialect::Sqlite.quote(schema)
    );
    // A quote in the name is doubled in the text.
    let start = table.split(['"', '`', '\'']).next().unwrap_or_default();
    let mut statement = connection.prepare(&list)?;
    let objects = statement.query_map([start], |row| <(String, String, String)>::try_from(row))?;
    for object in objects {
        let (kind, name, sql) = object?;
        let words = words(&sql);
        if !words.contains(&table.to_ascii_lowercase()) {
            continue;
        }
        for LiveColumn { definition, .. } in &mut *columns {
            let column = definition.name.to_ascii_lowercase();
            let user = if kind == "table" && name == table {
                own_clause(&words, &column)
            } else {
                // The `UPDATE` that fills a new column would fire triggers.
                let is_user = match kind.as_str() {
                    "table" => refers_to(&words, &table.to_ascii_lowercase(), &column),
                    _ => kind == "trigger" || goes_by_position(&words) || words.contains(&column),
                };
                is_user.then(|| format!("the {kind} `{name}`"))
            };
            definition.used_by = definition.used_by.take().or(user);
        }
    }
    Ok(())
}

/// Whether a view matches the columns of a `*` with others by their order, in which a new column would be the last.
fn goes_by_position(words: &[String]) -> bool {
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let has_star = words.windows(2).any(|pair| pair[1] == "*" && pair[0] != "(");
    let lists_names = words.iter().take_while(|word| *word != "as").any(|word| word == "(");
    has_star && (lists_names || has(&["union", "except", "intersect", "with", "by"]))
}

/// Whether a foreign key names the column.
fn refers_to(words: &[String], table: &str, column: &str) -> bool {
    let mut keys = words.split(|word| word == "references").skip(1);
    keys.any(|key| {
        key.starts_with(&[table.into(), "(".into()])
            && key.iter().take_while(|word| *word != ")").any(|word| word == column)
    })
}

/// A clause of the table's own `CREATE` that is the column's, or names it.
fn own_clause(words: &[String], column: &str) -> Option<String> {
    let mut depth = 0;
    let is_between = |word: &String| {
        depth += i32::from(word == "(") - i32::from(word == ")");
        depth == 1 && (word == "," || word == "(")
    };
    let parts: Vec<&[String]> = words.split(is_between).skip(1).collect();
    parts.iter().find_map(|part| match part.split_first()? {
        (name, rest) if name == column => rest
            .iter()
            .find(|word| CLAUSES.contains(&word.as_str()))
            .map(|word| format!("a {} clause", word.to_uppercase())),
        (_, rest) => {
            // What stands before any bracket is another column's type.
            let mut inside = rest.iter().skip_while(|word| *word != "(");
            inside.any(|word| word == column).then(|| "a constraint or a generated column".into())
        }
    })
}

/// Names, words and marks, in small letters and without quotes or comments.
fn words(sql: &str) -> Vec<String> {
    let is_letter = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii();
    let lower = sql.to_ascii_lowercase();
    let mut rest = lower.as_str();
    let mut words: Vec<String> = Vec::new();
    while let Some(first) = rest.chars().next() {
        let until = |start: usize, end: &str| rest[start..].split_once(end).unwrap_or((&rest[start..], ""));
        let (word, after) = match first {
            '-' if rest.starts_with("--") => ("", until(2, "\n").1),
            '/' if rest.starts_with("/*") => ("", until(2, "*/").1),
            '[' => until(1, "]"),
            '"' | '`' | '\'' => {
                let (mut word, mut after) = until(1, &rest[..1]);
                while after.starts_with(first) {
                    let next = rest.len() - after.len() + 1;
                    let (piece, later) = until(next, &rest[..1]);
                    word = &rest[1..next + piece.len()];
                    after = later;
                }
                words.push(word.replace(&rest[..1].repeat(2), &rest[..1]));
                ("", after)
            }
            _ if is_letter(first) => rest.split_at(rest.find(|c| !is_letter(c)).unwrap_or(rest.len())),
            _ => rest.split_at(1),
        };
        if !word.trim().is_empty() {
            words.push(word.into());
        }
        rest = after;
    }
    words
}
