//! What a person should know about how a column's values were read.

use driftline_core::Type;
use driftline_core::evidence::{Evidence, Example, Trait};

use super::column::Member;
use super::findings::Findings;
use super::typing::first_stranger;

/// `seen` is the evidence of all `members`.
pub(super) fn about_values(
    name: &str,
    ty: &Type,
    seen: &Evidence,
    members: &[Member],
    is_inferred: bool,
    has_pattern: bool,
    findings: &mut Findings,
) {
    let first = |find: &dyn Fn(&Evidence) -> Option<&Example>| {
        members.iter().find_map(|member| {
            let example = find(member.evidence.as_ref()?)?;
            Some(format!("`{}` ({}, line {})", example.value, member.input.name, example.line))
        })
    };
    let mut warn = |what: String| findings.warn(format!("column `{name}`: {what}"));
    if !ty.is_textual() && seen.markers > 0 {
        warn(format!("{} marker(s) such as NA, N/A or NULL were read as null", seen.markers));
    }
    let has_signs =
        members.iter().any(|member| member.evidence.as_ref().is_some_and(|evidence| !evidence.currencies.is_empty()));
    if let Some(sign) = seen.currencies.first().filter(|_| ty.is_number() && has_signs) {
        warn(format!("the currency sign {sign} was dropped"));
    }
    if let Some(example) =
        first(&|evidence| evidence.example(Trait::TwoDigitYear)).filter(|_| ty.has_date() && !has_pattern)
    {
        warn(format!("two-digit years, as in {example}, were read as 1969 to 2068"));
    }
    if !is_inferred || *ty != Type::TEXT || members.iter().any(|member| member.input.options.all_text == Some(true)) {
        return;
    }

    let moments = &seen.moments;
    let kinds = [
        (seen.numbers[0].count, Type::Int64, "numbers"),
        (moments.dates + moments.timestamps, Type::Date, "dates"),
        (moments.zoned, Type::TimestampTz, "timestamps with offsets"),
        (moments.times, Type::Time, "times"),
        (seen.booleans, Type::Boolean, "booleans"),
    ];
    let commonest =
        kinds.into_iter().rev().max_by_key(|(count, ..)| *count).filter(|(count, ..)| 2 * count >= seen.values.max(1));
    let only_dates = !seen.shows(Trait::Text) && !seen.shows(Trait::Number);
    let either =
        |a: Trait, b: Trait| first(&|evidence| evidence.example(a)).zip(first(&|evidence| evidence.example(b)));
    let spoiler = commonest
        .as_ref()
        .filter(|(count, ..)| *count < seen.values)
        .and_then(|(_, ty, plural)| Some((first(&|evidence| first_stranger(ty, evidence))?, plural)));
    if let Some((example, plural)) = spoiler {
        warn(format!("it is mostly {plural}, but is read as string because of {example}"));
    } else if seen.numbers[0].count == seen.values && seen.currencies.len() > 1 {
        warn(format!("it is read as string because it mixes the currencies {}", String::from_iter(&seen.currencies)));
    } else if let Some((point, comma)) = either(Trait::PointMark, Trait::CommaMark)
        .filter(|_| !seen.shows(Trait::Text) && seen.numbers[0].count < seen.values)
    {
        warn(format!("it is read as string because no --decimal-mark fits both {point} and {comma}"));
    } else if only_dates && moments.with_dates() < seen.values {
        match (
            either(Trait::DayFirst, Trait::MonthFirst),
            first(&|evidence| evidence.example(Trait::DayFirst).or(evidence.example(Trait::MonthFirst))),
        ) {
            (Some((day, month)), _) => {
                warn(format!("it is read as string because no --date-order fits both {day} and {month}"))
            }
            (None, Some(example)) => warn(format!("it is read as string because --date-order does not fit {example}")),
            (None, None) => {}
        }
    }
}
