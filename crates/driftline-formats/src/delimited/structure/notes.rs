//! Whether a row that follows a break is a note: it fills few columns, and is unlike the values above it.

use driftline_values::Shape;

use super::above::{Above, Values};
use super::row::Row;
use super::traits::Traits;
use super::{Preview, words};

/// A trait is unlike a column if no more than one of its texts in this many has it.
const RARITY: usize = 10;
const WORDS_IN_A_NAME: usize = 4;

/// What a row comes after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum After {
    Data,
    /// An empty row, a rule or a count.
    Break,
    Total,
    Note,
}

/// `is_prose` says that the row is a sentence that its commas have cut up.
pub(super) fn is_note(preview: &Preview, above: &Above, after: After, row: &Row, is_prose: bool) -> bool {
    let Some((first, value)) = row.cells().next().filter(|_| after != After::Data && above.rows > 0) else {
        return false;
    };
    if after == After::Total && words::is_summary(value) {
        return true;
    }
    // It has a figure, but is no row: its label is where dates or numbers go, or has more words than any text above.
    let is_out_of_place = |values: &Values| values.are_typed() || Traits::of(value).words > values.most_words;
    if row.filled() == 2 && words::names_footer(value) && above.values(first).is_some_and(is_out_of_place) {
        return true;
    }
    if !preview.is_thin(row.filled(), first) {
        let has_only_text = row.shapes.iter().all(|shape| *shape == Shape::Text);
        let has_typed_column = (0..preview.width).any(|column| above.is_typed(column));
        return is_prose && has_only_text && has_typed_column && is_unlike(above, after, row, first);
    }
    match after {
        After::Note if row.filled() == 1 && row.shape(first) == Shape::Text && value.contains(&b' ') => true,
        After::Note => row.cells().any(|(column, _)| is_unlike(above, after, row, column)),
        _ => is_unlike(above, after, row, first),
    }
}

fn is_unlike(above: &Above, after: After, row: &Row, column: usize) -> bool {
    let value = &row.values[column];
    let Some(values) = above.values(column) else { return true };
    match row.shape(column) {
        Shape::Null => false,
        Shape::Text if values.are_typed() => !words::is_placeholder(value) || row.filled() == 1,
        Shape::Text if above.has_seen(column, value) => false,
        Shape::Text => {
            let traits = Traits::of(value);
            let has_rare_trait =
                traits.has.iter().zip(values.traits).any(|(has, count)| *has && count * RARITY <= values.texts);
            // Such as `Draft figures`, where no text above has two words. `New York` has a second capital.
            let is_plain_phrase =
                values.most_words == 1 && row.width == 1 && !value[1..].iter().any(u8::is_ascii_uppercase);
            let is_wordier = traits.words > values.most_words;
            let is_far_longer = traits.words > WORDS_IN_A_NAME && value.len() > 2 * values.longest;
            has_rare_trait || (is_wordier && (is_far_longer || is_plain_phrase || after != After::Break))
        }
        // Such as the date of a report, beneath a column of names.
        Shape::Moment => values.typed == 0 && values.texts > 0,
        Shape::Number | Shape::Boolean => false,
    }
}
