//! Date patterns in Java's letters, as contracts and Talend jobs give them.

use chrono::NaiveDate;

use crate::calendar::{MONTHS, WEEKDAYS};
use crate::moment::{Day, Moment, Text, epoch_day, full_year, hour_of_day, micros_of_day};

/// A compiled pattern such as `dd/MM/yyyy HH:mm`.
#[derive(Clone, Debug)]
pub struct Pattern(Vec<Item>);

#[derive(Clone, Debug)]
enum Item {
    Literal(String),
    /// A letter, and how many times it is repeated.
    Field(char, usize),
}

impl Item {
    fn is_numeric(&self) -> bool {
        matches!(self, Self::Field('y' | 'u' | 'd' | 'D' | 'H' | 'h' | 'm' | 's' | 'S', _) | Self::Field('M', 1 | 2))
    }
}

impl Pattern {
    /// Compiles a pattern, or says what is wrong with it.
    pub fn new(pattern: &str) -> Result<Self, String> {
        let mut items = Vec::new();
        let mut chars = pattern.chars().peekable();
        let mut quoted = false;
        while let Some(c) = chars.next() {
            if c == '\'' && chars.next_if_eq(&'\'').is_none() {
                quoted = !quoted;
            } else if quoted || !c.is_ascii_alphabetic() {
                items.push(Item::Literal(c.into()));
            } else if "yuMdDHhmsSaEXxZz".contains(c) {
                items.push(Item::Field(c, 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count()));
            } else if c == 'Y' {
                return Err("`Y` is the year of a week: write `y` for the year".into());
            } else {
                return Err(format!(
                    "`{c}` is not one of the letters y M d D H h m s S a E X Z; quote plain text, as in 'T'"
                ));
            }
        }
        let pattern = Self(items);
        if quoted {
            Err("a quote is not closed".into())
        } else if pattern.has("h") && !pattern.has("a") {
            Err("`h` is an hour from 1 to 12 and needs `a` for AM or PM: write `H` for an hour from 0 to 23".into())
        } else if pattern.has("m") && !pattern.has("Hh") {
            Err("`m` is a minute: write `M` for the month".into())
        } else if pattern.has("D") && pattern.has("M") {
            Err("`D` is a day of the year: write `d` for a day of the month".into())
        } else if pattern.has_date() != pattern.has("MdD") || (pattern.has("d") && !pattern.has("M")) {
            Err("a date needs a year `y` and a month `M`".into())
        } else if !pattern.has("yuHh") {
            Err("it has neither a date nor a time".into())
        } else {
            Ok(pattern)
        }
    }

    pub fn has_date(&self) -> bool {
        self.has("yu")
    }

    fn has(&self, letters: &str) -> bool {
        self.0.iter().any(|item| matches!(item, Item::Field(letter, _) if letters.contains(*letter)))
    }

    pub(crate) fn parse(&self, value: &[u8], first_year: Option<u16>) -> Option<Moment> {
        let mut text = Text(value);
        let mut moment = Moment::default();
        let mut year = None;
        let mut month = 1;
        let mut day = 1;
        let mut day_of_year = None;
        let mut hour = None;
        let mut minute = 0;
        let mut second = 0;
        let mut micros = 0;
        let mut afternoon = None;
        for (index, item) in self.0.iter().enumerate() {
            let (letter, count) = match item {
                Item::Literal(literal) if text.eat(literal) => continue,
                Item::Literal(_) => return None,
                Item::Field(letter, count) => (*letter, *count),
            };
            // With no separator between two numbers, only the count of letters says where each ends.
            let abuts =
                [index.wrapping_sub(1), index + 1].iter().any(|other| self.0.get(*other).is_some_and(Item::is_numeric));
            let mut number =
                |most: usize| if abuts { Some((text.fixed(count.min(most))?, count)) } else { text.number(most) };
            match letter {
                'y' | 'u' => {
                    year = match number(4)? {
                        (short, 2) if count <= 2 => {
                            moment.short_year = Some(short);
                            Some(full_year(short, first_year))
                        }
                        (long, 4) => Some(long),
                        _ => return None,
                    };
                }
                'M' if count <= 2 => month = number(2)?.0,
                'M' => month = text.name(MONTHS)?.number,
                'd' => day = number(2)?.0,
                'D' => day_of_year = Some(number(3)?.0),
                'H' | 'h' => hour = Some(number(2)?.0),
                'm' => minute = number(2)?.0,
                's' => second = number(2)?.0,
                'S' => micros = text.micros()?,
                'a' => afternoon = Some(text.meridiem()?),
                'E' => {
                    text.name(WEEKDAYS)?;
                    text.eat("-feira");
                }
                _ => moment.offset = Some(text.offset()?),
            }
        }
        if let Some(year) = year {
            let ordinal = |day| Some(NaiveDate::from_yo_opt(year.cast_signed(), day)?.to_epoch_days());
            moment.day = Some(Day::Certain(day_of_year.map_or_else(|| epoch_day(year, month, day), ordinal)?));
        }
        if let Some(hour) = hour {
            let hour = if self.has("h") { hour_of_day(hour, afternoon?)? } else { hour };
            // Under `HH:mm a`, `01:00 PM` contradicts itself.
            afternoon.is_none_or(|afternoon| afternoon == (hour >= 12)).then_some(())?;
            moment.time = Some(micros_of_day(hour, minute, second)? + micros);
        }
        text.0.is_empty().then_some(moment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pattern: &str, value: &str) -> Option<Moment> {
        Pattern::new(pattern).unwrap().parse(value.as_bytes(), None).map(|moment| Moment { short_year: None, ..moment })
    }

    #[test]
    fn patterns_read_their_own_spelling() {
        for (pattern, value, iso) in [
            ("dd/MM/yyyy", "4/03/2031", "2031-03-04"),
            ("yyyyMMdd", "20310304", "2031-03-04"),
            ("yyDDD", "31063", "2031-03-04"),
            ("EEE, d MMM yy h:mm a", "Tue, 4 Mar 31 1:06 PM", "2031-03-04 13:06"),
            ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2031-03-04T05:06:07.120+01:00", "2031-03-04 05:06:07.12+01"),
            ("d. MMMM yyyy", "4. März 2031", "2031-03-04"),
            ("HHmm", "0506", "05:06"),
        ] {
            assert_eq!(read(pattern, value), Some(Moment::parse(iso.as_bytes()).unwrap()), "{pattern}");
        }
    }

    #[test]
    fn other_spellings_do_not_fit() {
        for value in ["03/23/2031", "04/03/31", "2031-03-04", "04/03/2031 10:00"] {
            assert_eq!(read("dd/MM/yyyy", value), None, "{value}");
        }
        assert_eq!(read("yyyyMMdd", "2031111"), None);
    }

    #[test]
    fn an_hour_of_the_day_must_agree_with_am_or_pm() {
        assert_eq!(read("HH:mm a", "01:00 PM"), None);
        assert_eq!(read("HH:mm a", "12:00 AM"), None);
        assert_eq!(read("HH:mm a", "13:00 PM"), Moment::parse(b"13:00"));
    }

    #[test]
    fn usual_slips_are_named() {
        for (pattern, advice) in [
            ("dd/mm/yyyy", "`M`"),
            ("YYYY-MM-dd", "`y`"),
            ("yyyy-MM-DD", "`d`"),
            ("hh:mm", "`H`"),
            ("yyyy-MM-ddTHH", "'T'"),
        ] {
            assert!(Pattern::new(pattern).unwrap_err().contains(advice), "{pattern}");
        }
    }
}
