//! The dates in a feed's file names, in whichever order of day, month and year they all fit.

use chrono::{Month, NaiveDate};

/// A number with its count of digits, or with none for a month's name.
type Token = (u32, usize);

/// The places of the year, the month and the day.
const ORDERS: [[usize; 3]; 3] = [[0, 1, 2], [2, 1, 0], [2, 0, 1]];

/// A date for each name that has one, if most do. Of two orders that fit, the one that spans less time is taken.
pub fn dates_in_names(names: &[&str]) -> Vec<Option<NaiveDate>> {
    let tokens: Vec<Vec<&str>> = names.iter().map(|name| runs(name)).collect();
    let in_order = |order, year_digits| tokens.iter().map(|runs| date(runs, order, year_digits)).collect::<Vec<_>>();
    let readings = [4, 2].into_iter().flat_map(|digits| ORDERS.map(|order| (digits, in_order(order, digits))));
    let months = (3, tokens.iter().map(|runs| month(runs)).collect());
    let merit = |(digits, dates): &(usize, Vec<Option<NaiveDate>>)| {
        let found = || dates.iter().flatten();
        (
            std::cmp::Reverse((found().count(), *digits)),
            found().max().zip(found().min()).map(|(last, first)| *last - *first),
        )
    };
    let best = readings.chain([months]).min_by_key(merit).map(|(_, dates)| dates);
    best.filter(|dates| 2 * dates.iter().flatten().count() > names.len()).unwrap_or_else(|| vec![None; names.len()])
}

/// The runs of digits and of letters.
fn runs(name: &str) -> Vec<&str> {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let runs = words.flat_map(|word| word.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()));
    runs.filter_map(|run| str::from_utf8(run).ok()).collect()
}

fn token(run: &str) -> Option<Token> {
    run.parse()
        .ok()
        .map(|number| (number, run.len()))
        .or_else(|| Some((run.parse::<Month>().ok()?.number_from_month(), 0)))
}

fn is_likely(year: u32) -> bool {
    (1970..2100).contains(&year)
}

/// The last date, since a folder's name may have one too.
fn date(runs: &[&str], [year, month, day]: [usize; 3], year_digits: usize) -> Option<NaiveDate> {
    let split = |run: &&str| match run.len() {
        8 | 12 | 14 if year_digits == 4 && run.starts_with(|c: char| c.is_ascii_digit()) => {
            let cuts = if year == 0 { [0..4, 4..6, 6..8] } else { [0..2, 2..4, 4..8] };
            cuts.into_iter().filter_map(|cut| token(&run[cut])).collect()
        }
        _ => Vec::from_iter(token(run)),
    };
    let tokens: Vec<Token> = runs.iter().flat_map(split).collect();
    tokens.windows(3).rev().find_map(|parts| {
        let full_year = if year_digits == 2 { parts[year].0.saturating_add(2000) } else { parts[year].0 };
        let fits = parts[year].1 == year_digits
            && is_likely(full_year)
            && parts[month].1 <= 2
            && (1..=2).contains(&parts[day].1);
        NaiveDate::from_ymd_opt(full_year.cast_signed(), parts[month].0, parts[day].0).filter(|_| fits)
    })
}

fn month(runs: &[&str]) -> Option<NaiveDate> {
    let tokens: Vec<Token> = runs.iter().filter_map(|run| token(run)).collect();
    tokens.windows(2).rev().flat_map(|pair| [(pair[0], pair[1]), (pair[1], pair[0])]).find_map(|(year, month)| {
        NaiveDate::from_ymd_opt(year.0.cast_signed(), month.0, 1)
            .filter(|_| year.1 == 4 && is_likely(year.0) && [0, 2].contains(&month.1))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_the_one_that_all_names_fit() {
        for (names, dates) in [
            ("01-14-2021.csv 02-01-2020.csv", "2021-01-14 2020-02-01"),
            ("in/v2_14.01.2021.csv in/v2_02.01.2020.csv", "2021-01-14 2020-01-02"),
            ("01-03-2031.csv 02-03-2031.csv", "2031-03-01 2031-03-02"),
            ("03-01-2031.csv 03-02-2031.csv", "2031-03-01 2031-03-02"),
            ("x20310301120000.gz x20310402.gz", "2031-03-01 2031-04-02"),
            ("year=2031/month=3/day=9/part-0.csv", "2031-03-09"),
            ("5Mar2031.csv 6April2031.csv notes.csv", "2031-03-05 2031-04-06 -"),
            ("Dec-2030.xlsx Jan-2031.xlsx", "2030-12-01 2031-01-01"),
            ("4294967295-1-2.csv", "-"),
            ("batch_0041.csv batch_0042.csv", "- -"),
        ] {
            let found = dates_in_names(&names.split(' ').collect::<Vec<_>>());
            let found: Vec<_> = found.iter().map(|date| date.map_or("-".into(), |date| date.to_string())).collect();
            assert_eq!(found.join(" "), dates, "{names}");
        }
    }
}
