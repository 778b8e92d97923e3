//! Which of a file's first rows are titles, which are the header, and which are data.
//!
//! The first row is the header unless there is good evidence against it, because a row that is
//! wrongly kept becomes a visible reject, while one wrongly set aside gets only a warning.

use std::collections::BTreeSet;
use std::ops::Range;

use driftline_core::ReadOptions;
use driftline_core::names::normalize;
use driftline_values::Shape;

use super::contrast::{contrasts, could_be_names, has_contrast};
use super::kind::without_mark;
use super::row::{Row, as_integer, column_type, is_typed, is_year, usual_width};
use super::tables::holds_table;
use super::words::{is_placeholder, names_fact};

/// The most rows that are set aside unasked.
const MAX_TITLE_ROWS: usize = 30;
/// Above a blank line, up to this many rows are a preamble even if they look like a small table.
const MAX_PREAMBLE_ROWS: usize = 10;
const MAX_HEADER_ROWS: usize = 3;

/// The positions of the header's rows, which are none if there is no header. Titles come before, and data after.
pub(in crate::delimited) fn find(
    rows: &[Row],
    options: &ReadOptions,
    expected_names: &BTreeSet<String>,
) -> Range<usize> {
    if rows.is_empty() || options.header == Some(false) {
        return 0..0;
    }
    let first = if options.skip.is_some() { 0 } else { after_titles(rows) };
    let reach = if options.skip.is_some() { 0 } else { first.max(MAX_PREAMBLE_ROWS) };
    let known = rows.iter().take(reach + 1).position(|row| has_names(row, expected_names));
    let known = known.filter(|at| !holds_table(&rows[..*at]));
    if known.is_some() || options.header.is_some() {
        let first = known.unwrap_or(first);
        let has_units =
            options.header.is_none() && continues(&rows[first], &rows[first + 1..]) && is_units(&rows[first + 1]);
        return first..first + 1 + usize::from(has_units);
    }
    if is_data(&rows[first], &rows[first + 1..]) {
        return first..first;
    }
    let mut found = first..first + 1;
    while found.len() < MAX_HEADER_ROWS && found.start > 0 && groups(&rows[found.start - 1], &rows[found.start]) {
        found.start -= 1;
    }
    while found.len() < MAX_HEADER_ROWS && continues(&rows[found.end - 1], &rows[found.end..]) {
        found.end += 1;
    }
    found
}

/// Whether a row's values are mostly distinct names from `names`, and not just one of many.
fn has_names(row: &Row, names: &BTreeSet<String>) -> bool {
    let spelled =
        row.values.iter().filter(|_| !names.is_empty()).map(|value| normalize(&String::from_utf8_lossy(value)));
    let found = spelled.filter(|name| names.contains(name)).collect::<BTreeSet<_>>().len();
    2 * found > row.filled() && (found >= 2 || names.len() == 1)
}

/// The column names that these header rows give. With no header, as many blanks as a row has fields.
pub(in crate::delimited) fn join(header: &[Row], body: &[Row]) -> Vec<String> {
    let Some(last) = header.last() else { return vec![String::new(); usual_width(body)] };
    // Groups above a full row of names, and units below it, are not needed to tell columns apart.
    let columns = header.iter().map(|row| row.without_empty_end().len()).max().unwrap_or(0);
    let names_all =
        |row: &&Row| row.without_empty_end().len() == columns && !leaves_columns_unnamed(row) && !is_units(row);
    let margin = |row: &Row| row.values.iter().take_while(|value| value.is_empty()).count();
    let header = match header.iter().filter(names_all).collect::<Vec<_>>()[..] {
        [only] if header.iter().all(|row| margin(row) >= margin(only)) => std::slice::from_ref(only),
        _ => header,
    };
    let last = header.last().unwrap_or(last);
    let has_groups = header.iter().any(|row| row.values != last.values);
    let name = |column: usize| {
        let parts = header.iter().map(|row| {
            // A blank above a name continues the group to its left, as a merged cell would.
            let is_group = !std::ptr::eq(row, last) && !last.values[column].is_empty();
            let reach = if is_group { 0 } else { column };
            row.values.get(reach..=column).and_then(|values| values.iter().rfind(|value| !value.is_empty()))
        });
        let mut parts: Vec<_> = parts.flatten().map(|part| String::from_utf8_lossy(without_mark(part))).collect();
        // A cell that is merged down the header's rows is in each.
        if has_groups {
            parts.dedup();
        }
        parts.join(" ")
    };
    (0..last.values.len()).map(name).collect()
}

fn is_data(row: &Row, below: &[Row]) -> bool {
    let typed: Vec<usize> = (0..row.shapes.len()).filter(|column| is_typed(row.shape(*column))).collect();
    let counts_from =
        |start: u32| typed.iter().zip(start..).all(|(column, n)| as_integer(&row.values[*column]) == Some(n));
    let numbers_its_columns = typed.len() >= 3 && (counts_from(0) || (counts_from(1) && typed.len() < row.width));
    let matches = |column: &usize| below.is_empty() || column_type(below, *column) == Some(row.shape(*column));
    let has_text = row.shapes.contains(&Shape::Text);
    let matches_below = if has_text { typed.iter().all(matches) } else { typed.iter().any(matches) };
    !typed.is_empty()
        && matches_below
        && !numbers_its_columns
        && !could_be_names(row, below)
        && !has_contrast(row, below)
}

/// The position of the first row that is not a title or a comment.
fn after_titles(rows: &[Row]) -> usize {
    let leading = rows.iter().take_while(|row| row.is_comment).count();
    let comments = match rows[leading..].split_first() {
        Some((next, below)) if leading > 0 => {
            // `#id,name` is a header, and `#ff0000,red` is data.
            let is_narrower_or_wider = rows[leading - 1].width != usual_width(&rows[leading..]);
            let next_is_header = could_be_names(next, below) && has_contrast(next, below);
            let is_prose =
                rows[leading - 1].values[0].starts_with(b"# ") && could_be_names(next, below) && next.width == 1;
            if is_narrower_or_wider || next_is_header || is_prose {
                leading
            } else {
                usize::from(leading > 1 && rows[0].width != next.width) * (leading - 1)
            }
        }
        _ => 0,
    };
    let rows = &rows[comments..];
    let is_header = |at: &usize| heads_table(rows, *at) && !holds_table(&rows[..*at]);
    comments + (1..rows.len().min(MAX_TITLE_ROWS + 1)).rfind(is_header).unwrap_or(0)
}

/// Whether the row at `at` stands out from those above it as a header does from titles.
fn heads_table(rows: &[Row], at: usize) -> bool {
    let above = &rows[..at];
    let row = &rows[at];
    let below = &rows[at + 1..];
    let fullest_above = above.iter().map(Row::filled).max().unwrap_or(0);
    if row.filled() < fullest_above || row.broken || !could_be_names(row, below) {
        return false;
    }
    let fitting = below.iter().filter(|next| (row.filled()..=row.width + 1).contains(&next.width)).count();
    let starts_second_table = above[..at - 1].iter().any(|earlier| shares_most_names(earlier, row));
    if fitting * 2 < below.len() || starts_second_table {
        return false;
    }
    let contrast = has_contrast(row, below);
    if row.filled() == fullest_above {
        let is_fact = |title: &Row| {
            names_fact(&title.values[0]) || (title.shape(0) == Shape::Text && !could_be_names(title, below))
        };
        let is_title = |title: &Row| if fullest_above == 1 { is_phrase(title) } else { is_fact(title) };
        contrast
            && ((row.after_blank && above.iter().all(is_title))
                || (above.iter().all(is_sentence) && !is_sentence(row) && !below.iter().any(is_sentence)))
    } else if fullest_above == 1 {
        row.after_blank || follows_lone_cells(above, row, contrast)
    } else {
        let above_is_table = above.len() >= 3 && has_contrast(&above[0], &above[1..]);
        // A statement with no entries has no values for its header to stand out against.
        let ends_labels = below.is_empty() && above.iter().filter(|title| is_label(title)).count() * 2 > at;
        let stands_out = contrast || row.filled() >= 2 * fullest_above || above.iter().any(is_label);
        let lacks_one_name =
            at == 1 && above[0].width == row.width && fullest_above + 1 == row.filled() && !is_label(&above[0]);
        ends_labels
            || (row.after_blank && stands_out && (at <= MAX_PREAMBLE_ROWS || !above_is_table))
            || (contrast && !above_is_table && !lacks_one_name)
    }
}

/// Whether a header is one word in its first cell, above a row that could be the real header.
pub(in crate::delimited) fn may_be_title(header: &Row, body: &[Row]) -> bool {
    let is_lone = header.width > 1 && header.filled() == 1 && !header.values[0].is_empty();
    is_lone && body.split_first().is_some_and(|(next, below)| next.filled() > 1 && could_be_names(next, below))
}

fn is_label(row: &Row) -> bool {
    row.values[0].ends_with(b":")
}

/// Whether a row is prose that its own comma has cut in two, as in `Sales report, March`.
fn is_sentence(row: &Row) -> bool {
    row.width == 2 && is_phrase(row) && row.raw.len() == row.values[0].len() + row.values[1].len() + 2
}

fn is_phrase(row: &Row) -> bool {
    row.values[0].contains(&b' ') || is_label(row)
}

fn shares_most_names(earlier: &Row, row: &Row) -> bool {
    let is_shared = |(ours, theirs): &(&Vec<u8>, &Vec<u8>)| !ours.is_empty() && ours.eq_ignore_ascii_case(theirs);
    let shared = earlier.values.iter().zip(&row.values).filter(is_shared).count();
    shared >= 2 && shared * 3 > earlier.filled() * 2
}

/// Whether `row` is a header, given that the rows right above it have one value each.
fn follows_lone_cells(above: &[Row], row: &Row, contrast: bool) -> bool {
    if above.iter().any(|title| title.values[0].is_empty()) {
        // `,qty` is the header of a table whose first column has no name.
        return contrast && row.width > 2;
    }
    // In a file of one column, `Tanner, Bo` is a value with a comma in it.
    let is_unquoted_prose =
        row.width == 2 && row.raw.len() > row.values[0].len() + row.values[1].len() + 1 && above[0].width == 1;
    contrast || row.filled() >= 3 || (above.iter().all(is_phrase) && !is_unquoted_prose)
}

/// Whether `upper` names groups of the columns in `lower`, as in `Sales,,Costs,` over `Q1,Q2,Q1,Q2`.
fn groups(upper: &Row, lower: &Row) -> bool {
    let is_label_and_value = upper.values.iter().skip(2).all(Vec::is_empty) && upper.filled() == 2;
    let all_text = upper.shapes.iter().all(|shape| !is_typed(*shape))
        || upper.values.iter().all(|value| value.is_empty() || is_year(value));
    upper.width == lower.width
        && !lower.after_blank
        && !upper.is_comment
        && upper.filled() >= 2
        && all_text
        && !is_label_and_value
}

/// Whether the first of `rest` is one more row of the header.
fn continues(header: &Row, rest: &[Row]) -> bool {
    let Some((row, below)) = rest.split_first() else { return false };
    if row.width != header.width || row.after_blank {
        return false;
    } else if divides_groups(header, row, below) {
        return true;
    } else if row.shapes.iter().any(|shape| is_typed(*shape)) {
        return false;
    }
    let below = &below[below.iter().take_while(|next| next.values == row.values).count()..];
    let typed = (0..row.width).filter(|column| column_type(below, *column).is_some()).count();
    let labelled = contrasts(row, below).count();

    let mut labels: Vec<_> = contrasts(row, below).map(|column| &row.values[column]).collect();
    labels.dedup();
    // Such as `<0.1` or `withheld`, which stand for a value in a row of data.
    let is_stand_in = |label: &&Vec<u8>| is_placeholder(label);
    let are_names = labels.len() >= 3 && below.len() >= 3 && !labels.iter().any(is_stand_in);
    let is_second_row_of_names =
        labelled == typed && (leaves_columns_unnamed(header) || row.values == header.values || are_names);
    labelled > 0 && (is_units(row) || is_second_row_of_names)
}

/// Whether `row` names the parts of a group in `header`, as `,Yes,No` or `,2030,2031` does beneath `ward,Votes,`.
fn divides_groups(header: &Row, row: &Row, below: &[Row]) -> bool {
    let Some((first, name)) = header.cells().next() else { return false };
    let is_part = |column: usize| {
        let is_in_group = header.values[column].is_empty() || header.values[column] == header.values[column - 1];
        is_in_group && row.values[column - 1..=column].iter().all(|value| !value.is_empty())
    };
    let stands_out = |(column, value): (usize, &[u8])| {
        column == first || row.shape(column) == Shape::Text || is_year(value) || column_type(below, column).is_some()
    };
    let has_numbers_below = |column: usize| column_type(below, column) == Some(Shape::Number);
    (row.values[first].is_empty() || row.values[first] == name)
        && (first + 1..row.values.len()).any(|column| is_part(column) && has_numbers_below(column))
        && row.cells().all(stands_out)
        && could_be_names(row, below)
}

fn is_units(row: &Row) -> bool {
    const UNITS: &str =
        "% $ € £ ¥ USD EUR GBP CHF JPY kg g mg t lb lbs km m cm mm m² m³ l ml s ms min h °C °F kW kWh MW MWh pcs units";
    let is_unit = |value: &Vec<u8>| {
        matches!(value[..], [] | [b'(', .., b')'] | [b'[', .., b']'])
            || UNITS.split(' ').any(|unit| unit.as_bytes() == value)
    };
    row.values.iter().all(is_unit)
}

/// Whether a name is blank or repeated, as it is over a group of columns. Margins do not count.
fn leaves_columns_unnamed(header: &Row) -> bool {
    let mut names: Vec<&Vec<u8>> = header.without_empty_end().iter().skip_while(|name| name.is_empty()).collect();
    names.sort();
    names.iter().any(|name| name.is_empty()) || names.windows(2).any(|pair| pair[0] == pair[1])
}
