//! From evidence to types. The evidence is always as `conventions::as_read` leaves it.

use driftline_core::evidence::{Evidence, Example, Numbers, Trait};
use driftline_core::names::positions_among;
use driftline_core::{MAX_DECIMAL_DIGITS, Type};
use driftline_values::MAX_EXACT_PLACES;

/// The most digits of a decimal that is stored in 64 bits.
const SMALL_DECIMAL_DIGITS: u8 = 18;

fn numbers(evidence: &Evidence) -> &Numbers {
    &evidence.numbers[0]
}

pub(super) fn is_all_numbers(evidence: &Evidence, declared: bool) -> bool {
    numbers(evidence).count == evidence.values
        && evidence.currencies.len() <= 1
        && (declared || !evidence.shows(Trait::LeadingZero))
}

/// The type that the values give by themselves. `None` if there are only nulls.
pub(super) fn infer(evidence: &Evidence) -> Option<Type> {
    let values = evidence.values;
    let moments = evidence.moments();
    if values == 0 {
        // With no other value, nothing says that `NA` is not Namibia.
        return (evidence.markers > 0).then_some(Type::TEXT);
    }

    Some(match &evidence.nested {
        Some(nested) if nested.lists == values => Type::List(Box::new(infer_part(&nested.item))),
        Some(nested) if nested.objects == values && nested.fields.is_empty() => Type::Json,
        Some(nested) if nested.objects == values => {
            Type::Struct(nested.fields.iter().map(|(name, field)| (name.clone(), infer_part(field))).collect())
        }
        _ if evidence.booleans == values && evidence.shows(Trait::Yes) == evidence.shows(Trait::No) => Type::Boolean,
        _ if is_all_numbers(evidence, false) => infer_number(evidence).unwrap_or(Type::TEXT),
        _ if moments.times == values => Type::Time,
        _ if moments.dates == values => Type::Date,
        _ if moments.dates + moments.timestamps == values => Type::Timestamp,
        _ if moments.zoned == values => Type::TimestampTz,
        _ => Type::TEXT,
    })
}

fn infer_part(evidence: &Evidence) -> Type {
    infer(evidence).unwrap_or(Type::Null)
}

/// Whether the values that could be IP addresses have no others beside them to show that they are thousands.
pub(super) fn are_addresses(evidence: &Evidence) -> bool {
    evidence.shows(Trait::Address) && !evidence.shows(Trait::CommaMark) && !evidence.shows(Trait::EitherMark)
}

fn infer_number(evidence: &Evidence) -> Option<Type> {
    let are_phone_numbers = evidence.shows(Trait::Plus) && !numbers(evidence).negative;
    number_type(evidence).filter(|_| !are_phone_numbers && !evidence.text_as_numbers && !are_addresses(evidence))
}

/// The type for values that are known to be meant as numbers.
fn number_type(evidence: &Evidence) -> Option<Type> {
    let numbers = numbers(evidence);
    let exact = if numbers.non_finite || numbers.past_decimal {
        None
    } else if numbers.places == 0 && !numbers.past_int64 {
        Some(Type::Int64)
    } else {
        roomy_decimal(numbers.whole_digits.into(), numbers.places.into())
    };
    let has_fractions = evidence.shows(Trait::PointMark) || evidence.shows(Trait::CommaMark);
    let has_tiny_places = numbers.places > MAX_EXACT_PLACES || (numbers.past_decimal && has_fractions);
    let are_measurements = numbers.exponent || numbers.non_finite || has_tiny_places;
    // A float that is written out to 17 digits prints with fewer, so a decimal that holds them all is better.
    let is_float = !numbers.inexact_float || (exact.is_none() && !numbers.lossy_float);
    if are_measurements && is_float { Some(Type::Float64) } else { exact }
}

/// `decimal(18,s)` or `decimal(38,s)`, so that the next larger value does not widen it again.
pub(super) fn roomy_decimal(whole_digits: u32, places: u32) -> Option<Type> {
    let Type::Decimal(digits, scale) = Type::decimal(whole_digits, places)? else { return None };
    Some(Type::Decimal(if digits <= SMALL_DECIMAL_DIGITS { SMALL_DECIMAL_DIGITS } else { MAX_DECIMAL_DIGITS }, scale))
}

/// Whether `ty` holds every value. With `declared`, a leading zero is no bar to being a number.
pub(super) fn fits(ty: &Type, evidence: &Evidence, declared: bool) -> bool {
    let values = evidence.values;
    let numbers = numbers(evidence);
    let moments = evidence.moments();
    let exact = is_all_numbers(evidence, declared) && !numbers.non_finite && !numbers.past_decimal;
    let integer = |bits: u8| exact && numbers.needed_places == 0 && !numbers.past_int64 && numbers.integer_bits <= bits;
    match (ty, &evidence.nested) {
        (Type::String(Some(length)), _) => evidence.longest <= *length,
        (Type::Null, _) => evidence.is_blank(),
        _ if ty.is_textual() || values == 0 => true,
        (Type::Boolean, _) => evidence.booleans == values,
        (Type::Int16, _) => integer(16),
        (Type::Int32, _) => integer(32),
        (Type::Int64, _) => integer(64),
        (Type::Decimal(digits, scale), _) => {
            exact && numbers.needed_places <= *scale && numbers.whole_digits <= digits - scale
        }
        (Type::Float32, _) => is_all_numbers(evidence, declared) && !numbers.lossy_float32,
        (Type::Float64, _) => is_all_numbers(evidence, declared) && !numbers.lossy_float,
        (Type::Time, _) => moments.times == values,
        (Type::Date, _) => moments.dates + moments.timestamps == values && !moments.time_of_day,
        (Type::Timestamp, _) => moments.dates + moments.timestamps == values,
        (Type::TimestampTz, _) => moments.zoned == values,
        (Type::List(item), Some(nested)) => nested.lists == values && fits(item, &nested.item, declared),
        (Type::Struct(fields), Some(nested)) => {
            let mut places = nested.fields.iter().zip(positions_among(fields, &nested.fields));
            nested.objects == values
                && places.all(|((_, field), at)| at.is_some_and(|at| fits(&fields[at].1, field, declared)))
        }
        _ => false,
    }
}

/// `ty` made just large enough for the values of its own kind. Other values have no say.
pub(super) fn widen_in_kind(ty: &Type, evidence: &Evidence) -> Type {
    let numbers = numbers(evidence);
    match ty {
        Type::String(Some(length)) => Type::String(Some(evidence.longest.max(*length))),
        Type::Int16 | Type::Int32 if numbers.integer_bits == 64 => Type::Int64,
        Type::Int16 if numbers.integer_bits == 32 => Type::Int32,
        Type::Float32 if numbers.lossy_float32 => Type::Float64,
        Type::Decimal(digits, scale) => {
            let whole_digits = numbers.whole_digits.max(digits - scale).min(MAX_DECIMAL_DIGITS - scale);
            let places = numbers.needed_places.max(*scale).min(MAX_DECIMAL_DIGITS - whole_digits);
            Type::Decimal(whole_digits + places, places)
        }
        _ => widen_inside(ty, evidence, widen_in_kind),
    }
}

/// The types that would take both a column of `ty` and these values, best first. Some hold only
/// the values that `ty` is likely to have, so stored rows must be tried against them.
pub(super) fn widenings(ty: &Type, evidence: &Evidence) -> impl Iterator<Item = Type> {
    let numbers = numbers(evidence);
    let mut wider = vec![ty.clone()];
    if let Some((whole_digits, scale)) = ty.digits() {
        let places = if u32::from(numbers.needed_places) > scale { numbers.places.into() } else { scale };
        if ty.is_integer() {
            wider.push(widen_in_kind(ty, evidence));
        }
        wider.extend(number_type(evidence).filter(Type::is_float));
        wider.extend(roomy_decimal(whole_digits.max(numbers.whole_digits.into()), places));
        wider.extend(roomy_decimal(u32::from(MAX_DECIMAL_DIGITS).saturating_sub(places), places));
    } else if *ty == Type::Date {
        wider.push(Type::Timestamp);
    } else {
        wider.push(widen_inside(ty, evidence, |inner, evidence| {
            widenings(inner, evidence).next().unwrap_or_else(|| inner.clone())
        }));
        wider.push(widen_in_kind(ty, evidence));
    }
    wider.retain(|ty| fits(ty, evidence, false));
    wider.into_iter()
}

/// A list or struct with its parts widened, and with any new fields.
fn widen_inside(ty: &Type, evidence: &Evidence, widen: fn(&Type, &Evidence) -> Type) -> Type {
    match (ty, &evidence.nested) {
        (Type::Null, _) => infer_part(evidence),
        (Type::List(item), Some(nested)) => Type::List(Box::new(widen(item, &nested.item))),
        (Type::Struct(fields), Some(nested)) => {
            let places = positions_among(fields, &nested.fields);
            let mut fields = fields.clone();
            for ((name, field), place) in nested.fields.iter().zip(places) {
                match place {
                    Some(at) => fields[at].1 = widen(&fields[at].1, field),
                    None => fields.push((name.clone(), infer_part(field))),
                }
            }
            Type::Struct(fields)
        }
        _ => ty.clone(),
    }
}

/// How many values are of one kind.
pub(super) struct KindCount {
    pub count: u64,
    /// A type of that kind.
    pub ty: Type,
    /// What to call the values.
    pub plural: &'static str,
}

pub(super) fn kinds(evidence: &Evidence) -> impl Iterator<Item = KindCount> {
    let moments = evidence.moments();
    [
        KindCount { count: numbers(evidence).count, ty: Type::Int64, plural: "numbers" },
        KindCount { count: moments.dates + moments.timestamps, ty: Type::Date, plural: "dates" },
        KindCount { count: moments.zoned, ty: Type::TimestampTz, plural: "timestamps with offsets" },
        KindCount { count: moments.times, ty: Type::Time, plural: "times" },
        KindCount { count: evidence.booleans, ty: Type::Boolean, plural: "booleans" },
    ]
    .into_iter()
}

/// The first value that is plainly not of `ty`'s kind.
pub(super) fn first_mismatch<'a>(ty: &Type, evidence: &'a Evidence) -> Option<&'a Example> {
    let is_mismatch = |example: &&Example| match example.shows {
        Trait::Text | Trait::LeadingZero => true,
        Trait::Yes | Trait::No | Trait::TrueOrFalse => *ty != Type::Boolean,
        Trait::Number => !ty.is_number(),
        Trait::Date | Trait::Timestamp => !matches!(ty, Type::Date | Type::Timestamp),
        Trait::Zoned => *ty != Type::TimestampTz,
        Trait::Time => *ty != Type::Time,
        _ => false,
    };
    evidence.examples.iter().find(is_mismatch)
}
