//! The words by which totals, counts, notes and labels are known. Each list is in lower case, with spaces between.

/// Each of these has one of the `finder`'s stems.
const TOTALS: &str = "totaux totali totales totais totalt totalen sum suma summen somme somma soma razem celkem toplam \
    yhteensä insgesamt összesen итог итого всего всього σύνολο";
/// How a German spreadsheet labels subtotals. It has no stem: the grand total beneath them calls for the walk.
const RESULT: &str = "ergebnis";
/// As in `Subtotal` and `Zwischensumme`.
const TOTAL_ENDINGS: [&str; 6] = ["total", "totals", "totaal", "totale", "summe", "summa"];
/// As in `Gesamtbetrag`.
const TOTAL_BEGINNING: &str = "gesamt";
/// From scripts that have no case, and may have no spaces.
pub(super) const TOTAL_SIGNS: [&str; 10] =
    ["合計", "合计", "小計", "小计", "総計", "总计", "總計", "합계", "소계", "총계"];
/// They may stand beside a word for total, and name nothing.
const QUALIFIERS: &str = "grand sub sous overall net gross all amount général general generale geral genel ara общий";
/// After a word for total, they show that what follows is not the rest of a name.
const CONNECTIVES: &str = "for of in by für pour du des por del per voor за по";
const SUMMARIES: &str = "min minimum max maximum count anzahl media média";
const NOTES: &str = "note notes footnote footnotes source sources quelle quellen hinweis anmerkung anmerkungen fuente \
    fonte nota notas bron remarque copyright confidential provisional disclaimer";
const LABELS: &str = "account author batch file invoice order prepared quarter week \
    balance bank branch by client code company count created currency customer date department \
    end exported from generated iban id month name no number page period printed records ref reference report rows run \
    source start statement time title to total updated user version year bis datum konto kontostand saldo stand von \
    zeitraum compte période solde cuenta fecha";
/// A footer such as `Closing balance` or `Number of records` has one of the first words, and no others but the second.
const FOOTERS: &str = "balance count records rows transactions saldo kontostand endsaldo anfangssaldo solde";
const FOOTER_QUALIFIERS: &str = "opening closing starting beginning ending final new previous available brought carried \
    forward record row line item number no of alter neuer ancien nouveau initial inicial";
const MEASURES: &str = "amount balance cost count fee number price qty quantity score total value weight";
const AVERAGES: &str = "average avg mean median durchschnitt mittelwert moyenne promedio gemiddelde";
const PLACEHOLDERS: &str = "tbc tbd tba na nd nk dk nil none unk unkn unknown missing pending suppressed withheld \
    redacted refused illegible nodata notknown notavailable notapplicable notgiven notstated notrecorded notreported x";
/// What a total is of, as in `Total Hours`.
const DIMENSIONS: &str = "hours hrs time duration distance length area volume size worked";
/// What columns of text are called.
const COLUMN_WORDS: &str = "account address agent airport animal area author bank branch brand capital carrier category \
    city class client code color colour comment comments company contact country county course currency customer date \
    department dept depot description district driver email employee family first full gender genre grade group id item \
    job key kind label language last location make manager member model name note number office order owner person \
    phone place player position postcode product project province reason ref reference region remark role room route \
    school sector site sku state status store street student subject supplier surname task teacher team title town type \
    unit url user value vehicle vendor warehouse zip zone";
const ROW_NOUNS: &str =
    "row rows record records zeile zeilen ligne lignes fila filas riga righe linha linhas rij rijen";
const ROW_VERBS: &str = "affected selected returned fetched retrieved exported set betroffen ausgewählt";

const MAX_LABEL_BYTES: usize = 120;
/// A word for total is among this many words at either end of its label.
const LABEL_REACH: usize = 2;

/// How surely a cell that has a word for total is the label of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Label {
    /// `Total North`, but also `Total Care Ltd`.
    Leading,
    /// `North total`.
    Trailing,
    /// `Grand total:` or `Total for March`.
    Plain,
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn lower_case(value: &[u8]) -> String {
    String::from_utf8_lossy(value).to_lowercase()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty())
}

fn is_total(word: &str) -> bool {
    TOTAL_ENDINGS.iter().any(|ending| word.ends_with(ending))
        || word.starts_with(TOTAL_BEGINNING)
        || is_in(TOTALS, word)
        || word == RESULT
        || (!word.is_ascii() && TOTAL_SIGNS.iter().any(|sign| word.contains(sign)))
}

pub(super) fn has_total(text: &[u8]) -> bool {
    words(&lower_case(text)).any(is_total)
}

pub(super) fn label(value: &[u8]) -> Option<Label> {
    let text = lower_case(Some(value).filter(|value| value.len() <= MAX_LABEL_BYTES)?);
    let all: Vec<&str> = words(&text).collect();
    let first = all.iter().position(|word| is_total(word))?;
    let last = all.iter().rposition(|word| is_total(word))?;
    let is_filler = |word: &&str| is_total(word) || is_in(QUALIFIERS, word);
    let rest = text.split_once(all[first]).map_or("", |(_, rest)| rest.trim_start());
    let is_marked_off = rest.starts_with([':', '(', '[']) || rest.starts_with("- ");
    let is_connected = all.get(first + 1).is_some_and(|next| is_in(CONNECTIVES, next));
    if all[..first].iter().all(is_filler) && (is_marked_off || is_connected || all.iter().all(is_filler)) {
        Some(Label::Plain)
    } else if last + 1 == all.len() {
        Some(Label::Trailing)
    } else {
        (first < LABEL_REACH || last + LABEL_REACH >= all.len()).then_some(Label::Leading)
    }
}

pub(super) fn may_have_result(line: &[u8]) -> bool {
    memchr::memmem::find(line, &RESULT.as_bytes()[1..]).is_some()
}

/// Whether a label of a total is more than the one word that a firm could be named, as `Grand total` and `Total:` are.
pub(super) fn is_no_name(label: &[u8]) -> bool {
    let text = lower_case(label);
    let is_long_form = |word: &str| word.starts_with(TOTAL_BEGINNING) || word.starts_with("sub") || word == "totals";
    text.ends_with(':') || words(&text).any(|word| is_in(QUALIFIERS, word) || is_long_form(word))
}

/// Whether a label of a total is spelled as no product or title is: unlike `Total Body`, as `Total hours` is.
pub(super) fn is_no_product(value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(value);
    let is_dimension = |word: &str| is_total(word) || is_in(DIMENSIONS, word) || is_in(MEASURES, word);
    label(value) == Some(Label::Plain)
        || words(&text).skip(1).any(|word| word.starts_with("total"))
        || words(&text).skip(1).all(|word| word.starts_with(char::is_lowercase))
        || words(&lower_case(value)).all(is_dimension)
}

/// Such as `City` or `customer_id`, which name a column even above other text.
pub(crate) fn is_column_name(value: &[u8]) -> bool {
    let text = lower_case(value);
    let mut all = words(&text).peekable();
    all.peek().is_some() && !value.iter().any(u8::is_ascii_digit) && all.all(|word| is_in(COLUMN_WORDS, word))
}

pub(super) fn names_footer(value: &[u8]) -> bool {
    let text = lower_case(value);
    value.len() <= MAX_LABEL_BYTES
        && words(&text).any(|word| is_in(FOOTERS, word))
        && words(&text).all(|word| is_in(FOOTERS, word) || is_in(FOOTER_QUALIFIERS, word))
}

/// Such as `Average`.
pub(super) fn is_summary(value: &[u8]) -> bool {
    let text = lower_case(value);
    let mut all = words(&text).peekable();
    all.peek().is_some() && all.all(|word| is_in(SUMMARIES, word) || is_in(AVERAGES, word))
}

/// Whether it labels a figure that is worked out from rows, such as a total or an average.
pub(crate) fn names_summary(value: &[u8]) -> bool {
    has_total(value) || is_summary(value)
}

pub(super) fn is_average(value: &[u8]) -> bool {
    let word = value.strip_suffix(b":").unwrap_or(value);
    AVERAGES.split(' ').any(|known| known.as_bytes().eq_ignore_ascii_case(word))
}

/// Such as `Amount`, `Crates` or `unit_price`, which are more likely to name a column than to be a value.
pub(super) fn names_column(value: &[u8]) -> bool {
    value.first().is_some_and(u8::is_ascii_lowercase)
        || value.ends_with(b"s")
        || words(&lower_case(value)).any(|word| is_in(MEASURES, word))
}

/// Such as `Notes` or `Source: …`.
pub(super) fn opens_note(value: &[u8]) -> bool {
    words(&lower_case(value)).next().is_some_and(|word| is_in(NOTES, word))
}

/// Such as `Account number` or `Run by:`, which a value follows.
pub(super) fn names_fact(value: &[u8]) -> bool {
    value.ends_with(b":") || words(&lower_case(value)).any(|word| is_in(LABELS, word))
}

/// Such as `tbc` or `-`, which stand where a value is not known.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let letters: String = words(&lower_case(value)).collect();
    letters.is_empty() || is_in(PLACEHOLDERS, &letters)
}

/// Such as `(5 rows)`, `(1 row(s) affected)` or `5 rows selected.`
pub(super) fn is_count(value: &[u8]) -> bool {
    let bracketed = value.strip_prefix(b"(").and_then(|rest| rest.strip_suffix(b")"));
    let inner = bracketed.unwrap_or(value);
    if !inner.first().is_some_and(u8::is_ascii_digit) || inner.len() > MAX_LABEL_BYTES || !inner.contains(&b' ') {
        return false;
    }
    let text = lower_case(inner);
    let mut all = words(&text);
    all.next().is_some_and(|noun| is_in(ROW_NOUNS, noun))
        && (bracketed.is_some() || all.any(|word| is_in(ROW_VERBS, word)))
}
