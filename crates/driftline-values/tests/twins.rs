//! The fast kernels and the plain parsers agree, and evidence does not depend on how values are divided.
#![cfg(test)]

use arrow::array::Float64Array;
use driftline_core::evidence::{Conventions, Evidence};
use driftline_core::source::Reading;
use driftline_core::{DateOrder, DecimalMark, ErrorCode, RejectCode, Type};
use driftline_values::{Cells, Decoder, Observer, OwnedCells, Path};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Columns mostly of one sort, so that the fast path warms up, with strays of every other.
fn column() -> impl Strategy<Value = Vec<String>> {
    const SORTS: [&str; 23] = [
        "-?[0-9]{1,6}",
        "-?[1-9][0-9]{8,19}",
        "-?[0-9]{0,6}\\.[0-9]{0,3}0?",
        "-?[1-9][0-9]{0,3}[.,][0-9]{3}",
        "[0-9]{1,11}[.,](00|[0-9]{1,9})",
        "(19|20|00)[0-9]{2}-[01][0-9]-[0-3][0-9]",
        "20[0-9]{2}-0[0-9]-[0-2][0-9][ T](00:00:00|[0-2][0-9]:[0-6][0-9]:[0-6][0-9])(\\.[0-9]{0,7})?Z?",
        "(no|NA|n/a|NaN|null|Yes|true|FALSE|inf|Infinity|Mar 4, 2031|Sun|N|note|track)( |\t|\u{a0}|-|€|s)?",
        "[-+0-9.,e$ /:é]{0,9}",
        "[a-zA-Z][a-z é]{0,40}",
        "-?0\\.[0-9]{2}|-?[0-9]{0,12}\\.[0-9]{2}",
        "",
        "-?(0|[1-9][0-9]{0,7})\\.[0-9]{4}",
        "-?[0-9]{1,3}\\.0{0,5}[0-9]{11,18}([eE][-+][012]?[0-9])?",
        "(000|159|160|189|190|199|200|210|999)[0-9]-(0[1-3]|12)-(01|2[89]|3[01])",
        "2031-0[1-3]-1[0-9]T1[0-9]:00:[0-6]0(\\.[0-9]{1,3})?(Z|[-+][01][0-9]:[036]0)",
        "true|false|TRUE|False|trues|tru\u{5}",
        " {0,9}(true|NULL|-Infinity|Mar 4, 2031 1:00 PM|\\$1234567890|march on the|é{6}x)",
        "-?(3276[6-9]|214748364[6-9]|0|9{15,16})",
        "[0-9]{1,2}(:[0-5][0-9])?[ -]?(pm|AM|Z|HIGH|st)",
        "(märz|MÄRZ|févr\\.|août|Okt|enero|mei|mail|May|Dienstag, 4\\. Mai|sábado 4 de|miércoles 4 dic|Zone) ?4?[ -](20)?[3-9]1",
        "[1-9](er|\\.|º de)? (März|déc\\.|giu|out|outer)( de)? (20)?[3-9]1( à 10:00)?( GMT)?",
        "-?[0-9]{1,3}([.,]5)? ?%|(Na|N)%|1[0-9]{2}(\\.[12][0-9]{2}){3}",
    ];
    let any = proptest::sample::select(&SORTS[..]).prop_flat_map(|sort| sort);
    proptest::sample::select(&SORTS[..]).prop_flat_map(move |sort| {
        proptest::collection::vec(prop_oneof![16 => sort, 1 => any.clone(), 1 => ""], 0..150)
    })
}

fn observe(cells: Cells, first_line: u64, path: Path) -> Evidence {
    let mut observer = Observer::new(path, false);
    observer.observe(cells, &(first_line..).take(cells.spans.len()).collect::<Vec<_>>());
    observer.finish()
}

#[test]
fn full_width_digits_are_digits() {
    let cells = OwnedCells::from_iter(["１２００．５", "－３"]);
    assert_eq!(observe(cells.cells(), 1, Path::Fast).numbers[0].count, 2);
    let decoder = Decoder::new(&Reading::new("c", Type::Float64), Path::Fast).unwrap();
    let decoded = decoder.decode(cells.cells(), &mut Vec::new()).unwrap();
    assert_eq!(decoded.as_ref(), &Float64Array::from(vec![1200.5, -3.0]));
}

#[test]
fn only_a_year_of_either_century_fails_a_patterned_column() {
    let reading = Reading { pattern: Some("ddMMyy".into()), required: true, ..Reading::new("born", Type::Date) };
    let decode = |values: [&str; 3]| -> driftline_core::Result<Vec<RejectCode>> {
        let mut misfits = Vec::new();
        Decoder::new(&reading, Path::Fast)?.decode(OwnedCells::from_iter(values).cells(), &mut misfits)?;
        Ok(misfits.iter().map(|misfit| misfit.code).collect())
    };
    assert_eq!(decode(["", "soon", "010231"]), Ok(vec![RejectCode::MissingValue, RejectCode::InvalidValue]));
    let error = decode(["", "soon", " 010255"]).unwrap_err();
    assert_eq!(error.code(), ErrorCode::AmbiguousValues);
    assert!(error.to_string().contains("010255") && error.hint().unwrap().starts_with("give first_year,"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn evidence_is_the_same_by_any_path_and_division(values in column(), cut in 0_usize..150) {
        let owned: OwnedCells = values.iter().collect();
        let plain = observe(owned.cells(), 0, Path::Plain);
        prop_assert_eq!(&observe(owned.cells(), 0, Path::Fast), &plain);

        let (before, after) = owned.spans.split_at(cut.min(values.len()));
        let mut merged = observe(Cells { text: &owned.text, spans: before }, 0, Path::Fast);
        merged.merge(&observe(Cells { text: &owned.text, spans: after }, 0, Path::Fast), before.len() as u64);
        prop_assert_eq!(merged, plain);
    }

    #[test]
    fn printed_floats_are_the_same_by_any_path(
        floats in proptest::collection::vec((1.0..10.0_f64, -12..9), 1..300),
        style in 0..5,
    ) {
        let print = |(mantissa, power): (f64, i32)| match (mantissa * 10_f64.powi(power), style) {
            (float, 0) => format!("{float}"),
            (float, 1) => format!("{float:.15e}"),
            (float, 2) => format!("{float:.16e}"),
            (float, 3) => format!("{float:.*}", (16 - power) as usize),
            (float, _) => format!("{}", 2_f64.powi(power) + (float as u64 % 4) as f64 * 2_f64.powi(power - 52)),
        };
        let owned: OwnedCells = floats.into_iter().map(print).collect();
        prop_assert_eq!(observe(owned.cells(), 0, Path::Fast), observe(owned.cells(), 0, Path::Plain));
        let [fast, plain] = [Path::Fast, Path::Plain].map(|path| {
            Decoder::new(&Reading::new("c", Type::Float64), path).unwrap().decode(owned.cells(), &mut Vec::new()).unwrap()
        });
        prop_assert_eq!(&fast, &plain);
    }

    #[test]
    fn arrays_and_misfits_are_the_same_by_any_path(values in column(), comma: bool, required: bool) {
        let owned: OwnedCells = values.iter().collect();
        let mark = if comma { DecimalMark::Comma } else { DecimalMark::Point };
        for ty in ["int16", "int64", "decimal(5,2)", "decimal(38,20)", "float64", "date", "timestamp", "timestamptz", "boolean", "string(6)"] {
            let conventions = Conventions { mark, orders: [Some(DateOrder::Dmy); 6], first_year: None };
            let reading = Reading { conventions, required, ..Reading::new("c", ty.parse().unwrap()) };
            let [fast, plain] = [Path::Fast, Path::Plain].map(|path| {
                let mut misfits = Vec::new();
                (Decoder::new(&reading, path).unwrap().decode(owned.cells(), &mut misfits).unwrap(), misfits)
            });
            prop_assert_eq!(fast, plain, "as {}", ty);
        }
    }
}
