//! Refuses a query that would miss the rows in which a column has another name.

use driftline_contract::explain::alias_option;
use driftline_core::names::normalize;
use driftline_core::{Column, DriftKind, Error, ErrorCode, Opt, Partner, Result, Verdict, command};
use driftline_sql::{Usage, name_in_sql};

use crate::query::table::Table;
use crate::request::SourceOptions;

pub(super) fn refuse_half_of_a_column(usage: &Usage, tables: &[Table], options: &SourceOptions) -> Result<()> {
    let mut verdicts = options.drift.iter().filter(|(kind, _)| *kind == DriftKind::Renamed);
    let keeps_them_apart = verdicts.next_back().is_some_and(|(_, verdict)| *verdict == Verdict::Absorb);
    if keeps_them_apart {
        return Ok(());
    }
    for (schema, used) in &usage.tables {
        for column in used.iter().map(|position| Column::from_field(schema.field(*position))) {
            for partner in &column.annotations.renamed {
                let Ok(other) = schema.index_of(&partner.name) else { continue };
                // A `*` brings both, but does not make up for a filter that names one.
                let comes_along = used.contains(&other) && !usage.named.contains(&column.name);
                if !usage.named.contains(&partner.name) && !comes_along {
                    let is_stored = !tables.iter().any(|it| !it.is_lake() && it.schema().columns.contains(&column));
                    return Err(renamed(&column, partner, &Column::from_field(schema.field(other)), is_stored));
                }
            }
        }
    }
    Ok(())
}

fn renamed(column: &Column, partner: &Partner, other: &Column, is_stored: bool) -> Error {
    let name = &column.name;
    let other_name = &other.name;
    let place = partner.file.as_ref().map_or("other rows have".into(), |file| format!("{file} has"));
    let cause =
        format!("the query would miss rows: {place} no `{name}` but `{other_name}`, which looks like the same column");
    let unite = if is_stored {
        let migrate = command(format!("migrate {}", alias_option(other_name, name)));
        format!("{migrate} makes them one, coalesce({}, {}) reads both", name_in_sql(name), name_in_sql(other_name))
    } else {
        let header = if normalize(&other.original_name) == *other_name { other_name } else { &other.original_name };
        format!("{} unites them", alias_option(header, name))
    };
    let hint = format!("{unite}, and {} keeps them apart", Opt::Drift.with("renamed=absorb"));
    Error::new(ErrorCode::ColumnRenamed, cause).with_column(name).with_hint(hint)
}
