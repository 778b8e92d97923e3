//! Takes a column's type from the contract or the target through each file, and judges every change.

use driftline_core::evidence::Evidence;
use driftline_core::{Doubt, Drift, DriftKind, Opt, Type, Verdict, Warning, WarningCode, command, currency};

use super::doubts;
use super::file_column::FileColumn;
use super::findings::{Findings, drift_error};
use super::leaves::make_text_at;
use super::typing::{first_mismatch, infer, roomy_decimal, widen_in_kind, widenings};
use crate::policy::verdict_option;
use crate::{ColumnRule, Purpose, Rules};

pub(super) struct TypeJudge<'a> {
    pub name: String,
    pub sources: &'a [FileColumn<'a>],
    pub rules: &'a Rules<'a>,
    pub findings: &'a mut Findings,
}

impl TypeJudge<'_> {
    /// Reports drift of types in one file under its usual verdict, and gives the verdict.
    pub(super) fn drift(&mut self, source: &FileColumn, kind: DriftKind, from: &Type, to: &Type) -> Verdict {
        let verdict = self.rules.verdict(kind);
        self.report(source, kind, from, to, verdict);
        verdict
    }

    /// Reports drift of types in one file, and refuses the file if that is the verdict.
    fn report(&mut self, source: &FileColumn, kind: DriftKind, from: &Type, to: &Type, verdict: Verdict) {
        self.findings
            .drift(source.at, change_of_type(Drift::new(kind, &self.name, verdict, source.input.name), from, to));
        if verdict != Verdict::Fail {
            return;
        }
        let misfit =
            |why: String| drift_error(kind, &self.name, format!("the column `{}` is {from}, {why}", self.name));
        let changed = source.evidence.as_deref().filter(|_| kind == DriftKind::Changed);
        let mismatch = changed.and_then(|evidence| first_mismatch(from, evidence).or(source.first_contrary(from)));
        let signs = changed.map(|evidence| currency::shown(&evidence.currencies)).filter(|signs| !signs.is_empty());
        let error = match (mismatch, source.declared, signs) {
            (Some(example), ..) => misfit(format!("which cannot hold `{}`", example.value)).at_line(example.line),
            (_, Some(declared), _) if !source.is_measured => misfit(format!("but the source declares {declared}")),
            (.., Some(signs)) => misfit(format!("but the file's amounts in {signs} do not go with the earlier ones")),
            _ if source.is_measured => misfit(format!("but its values now need {to}")),
            _ => misfit(format!("but the file's values need {to}")),
        };
        let error = error.with_field("expected", from).with_field("found", to);
        self.findings.refuse(source.at, error.with_hint(self.rules.remedy(kind)));
    }

    fn is_allowed(&self, ty: &Type) -> bool {
        !self.rules.ruled_out.iter().any(|(name, ruled_out)| *name == self.name && ruled_out == ty)
    }

    /// The column's type, and the type that files are read as, which the first holds.
    pub(super) fn by_contract(&mut self, rule: &ColumnRule, stored: Option<&Type>, seen: &Evidence) -> (Type, Type) {
        let sized = rule.sized_by_values.then(|| self.size_by_values(&rule.column.ty, stored, seen));
        let agreed = sized.flatten().unwrap_or_else(|| rule.column.ty.clone());
        let absorbs = self.rules.verdict(DriftKind::Widened) == Verdict::Absorb;
        // What an earlier load has absorbed is no news.
        let mut read_as = stored
            .filter(|_| absorbs)
            .and_then(|stored| agreed.widen_in_kind(stored))
            .unwrap_or_else(|| agreed.clone());
        let start = read_as.clone();
        for source in self.sources {
            let wider = match (&source.evidence, source.declared) {
                (Some(evidence), _) => widen_in_kind(&read_as, evidence),
                (None, Some(declared)) if *declared == agreed || accepts_any(rule, declared, absorbs) => continue,
                (None, Some(needed)) if source.is_measured => read_as.widen_in_kind(needed).unwrap_or(read_as.clone()),
                (None, Some(declared)) => match read_as.widen_in_kind(declared).filter(|_| !agreed.holds(declared)) {
                    Some(wider) => wider,
                    None => {
                        let united = unite(&read_as, declared);
                        let is_absorbed = self.rules.verdict(DriftKind::Changed) == Verdict::Absorb;
                        let becomes_text = is_absorbed && united.is_none() && agreed != Type::TEXT;
                        self.drift(
                            source,
                            DriftKind::Changed,
                            &agreed,
                            if becomes_text { &Type::TEXT } else { declared },
                        );
                        if is_absorbed {
                            read_as = united.unwrap_or(Type::TEXT);
                        }
                        continue;
                    }
                },
                (None, None) => continue,
            };
            if wider != read_as && self.drift(source, DriftKind::Widened, &read_as, &wider) == Verdict::Absorb {
                read_as = wider;
            }
        }
        let Some(stored) = stored else { return (read_as.clone(), read_as) };
        (self.reconcile(stored, &start, &read_as), read_as)
    }

    /// The decimal that these values need, for a contract that gives no size. A stored one stays while it has room.
    fn size_by_values(&self, agreed: &Type, stored: Option<&Type>, seen: &Evidence) -> Option<Type> {
        let numbers = &seen.numbers[0];
        let own = (u32::from(numbers.whole_digits), agreed.digits()?.1.max(numbers.places.into()));
        let declared = self.sources.iter().filter_map(|source| source.declared?.digits());
        let (whole, places) = declared.fold(own, |a, b| (a.0.max(b.0), a.1.max(b.1)));
        let has_room = |stored: &&Type| {
            !stored.is_integer() && stored.digits().is_some_and(|room| room.0 >= whole && room.1 >= places)
        };
        stored.filter(has_room).cloned().or_else(|| roomy_decimal(whole, places))
    }

    /// The type that the target's column takes on under a contract. `start` is before any file widened it.
    fn reconcile(&mut self, stored: &Type, start: &Type, read_as: &Type) -> Type {
        let origin = self.rules.contract.map_or("", |contract| contract.origin.as_str());
        let with_most_digits = || {
            let places = stored.digits()?.1.max(read_as.digits()?.1);
            roomy_decimal(38 - places, places)
        };
        let united = unite(stored, read_as).or_else(with_most_digits).filter(|united| self.is_allowed(united));
        let (kind, verdict) = match &united {
            Some(united) if united == stored || start == stored => return united.clone(),
            Some(_) => (DriftKind::Widened, Verdict::Absorb),
            None if start == stored => return Type::TEXT,
            None => (DriftKind::Changed, self.rules.verdict(DriftKind::Changed)),
        };
        let becomes_text = verdict == Verdict::Absorb && *stored != Type::TEXT;
        let to = united.as_ref().unwrap_or(if becomes_text { &Type::TEXT } else { read_as });
        self.findings.drift(0, change_of_type(Drift::new(kind, &self.name, verdict, origin), stored, to));
        if verdict == Verdict::Fail {
            let cause = format!("the column `{}` is {stored} in the target, but {read_as} in the contract", self.name);
            let absorb = verdict_option(DriftKind::Changed, Verdict::Absorb);
            let migrate = command(format!("migrate {}", Opt::Contract));
            let hint = format!("{migrate} casts the stored values, and {absorb} keeps them all as text");
            let error = drift_error(kind, &self.name, cause).with_hint(hint);
            for source in self.sources {
                self.findings.refuse(source.at, error.clone());
            }
            return stored.clone();
        }
        united.unwrap_or(Type::TEXT)
    }

    /// The type of a column that no contract names. `None` if it has held only nulls.
    pub(super) fn by_values(&mut self, stored: Option<&Type>, seen: &Evidence, currency: Option<char>) -> Option<Type> {
        if stored.is_none() && self.sources.iter().any(|source| source.input.options.all_text == Some(true)) {
            return Some(Type::TEXT);
        }
        let Some(base) = self.unite_declared(stored) else { return infer(seen) };
        let mut current = base.clone();
        let mut so_far = Evidence { currencies: currency.into_iter().collect(), ..Evidence::default() };
        for (source, evidence) in self.sources.iter().filter_map(|source| Some((source, source.evidence.as_ref()?))) {
            if current == Type::TEXT {
                break;
            }
            let mut with_this = so_far.clone();
            with_this.merge(evidence, 0);
            let wider = widenings(&base, &with_this).find(|wider| self.is_allowed(wider));
            current = self.step(source, &current, wider.clone(), stored.is_some());
            if wider.as_ref() == Some(&current) {
                so_far = with_this;
            }
        }
        Some(current)
    }

    /// The target's type, taken through each file that declares one.
    fn unite_declared(&mut self, stored: Option<&Type>) -> Option<Type> {
        let mut ty = stored.cloned();
        let may_become_text =
            self.rules.purpose == Purpose::Query || self.rules.verdict(DriftKind::Changed) == Verdict::Absorb;
        let mut gave_way_to_text = false;
        for (source, declared) in self.sources.iter().filter_map(|source| Some((source, source.declared?))) {
            let declared = &if source.is_measured { with_room(declared, ty.as_ref()) } else { declared.clone() };
            let current = ty.get_or_insert_with(|| declared.clone());
            let is_narrower =
                |stored: &&Type| *stored != declared && (stored.holds(declared) || **stored == Type::TEXT);
            if let Some(stored) = stored.filter(is_narrower) {
                let verdict = self.rules.stated_verdict(DriftKind::Changed).unwrap_or(Verdict::Absorb);
                self.report(source, DriftKind::Changed, stored, declared, verdict);
            } else if !gave_way_to_text {
                // A load keeps the rows that a float cannot hold as rejects, but a query would only lose them.
                let is_load = self.rules.purpose == Purpose::Load;
                let united = if is_load { unite(current, declared) } else { current.widen_across_kinds(declared) };
                let are_decimals = matches!((&*current, declared), (Type::Decimal(..), Type::Decimal(..)));
                let united = united.or_else(|| (source.is_measured && are_decimals).then(|| declared.clone()));
                // Older writers save text as bytes.
                let is_text_as_bytes =
                    matches!((&*current, declared), (Type::String(_), Type::Binary) | (Type::Binary, Type::String(_)));
                let united = united.or_else(|| (is_text_as_bytes && stored.is_none()).then_some(Type::TEXT));
                let united = united.filter(|united| self.is_allowed(united));
                gave_way_to_text = united.is_none() && may_become_text;
                *current = self.step(source, current, united, stored.is_some());
            }
        }
        ty
    }

    /// The type after one more file, which needs `wider`, or fits no type but text.
    fn step(&mut self, source: &FileColumn, current: &Type, wider: Option<Type>, is_stored: bool) -> Type {
        let (kind, to) = match wider {
            Some(wider) if wider == *current || !is_stored => return wider,
            Some(wider) => (DriftKind::Widened, wider),
            // Under a contract, a value of another kind is a reject.
            None if self.rules.names_columns() && source.evidence.is_some() => return current.clone(),
            None if self.rules.purpose == Purpose::Query => {
                let name = &self.name;
                let text = format!("the column `{name}` is not {current} as in other files, so it is read as string");
                self.findings
                    .warn(Warning::new(WarningCode::ReadAsText, text).in_file(source.input.name).with_column(name));
                return Type::TEXT;
            }
            None => (DriftKind::Changed, Type::TEXT),
        };
        if self.drift(source, kind, current, &to) == Verdict::Absorb { to } else { current.clone() }
    }

    /// Refuses files whose numbers or dates could be read in two ways. A query reads them as text.
    pub(super) fn raise_doubts(
        &mut self,
        ty: &Type,
        pattern: Option<&str>,
        is_declared: bool,
    ) -> (Type, Option<Doubt>) {
        let mut read_as = ty.clone();
        let mut doubt = None;
        for source in self.sources {
            for (leaf, ambiguity) in source.ambiguities(ty, pattern) {
                if self.rules.purpose == Purpose::Load || is_declared {
                    self.findings.refuse(source.at, ambiguity.error(&self.name));
                    break;
                }
                make_text_at(&mut read_as, &leaf.path);
                let own = doubts::doubt(leaf.ty, ambiguity.reason(source.input.name), Some(ambiguity.remedy));
                doubt = doubts::united(doubt, Some(doubts::at_path(own, &leaf.path)));
            }
        }
        (read_as, doubt)
    }
}

/// A column of text absorbs another type by staying text, so it is those values that change.
fn change_of_type(drift: Drift, from: &Type, to: &Type) -> Drift {
    let stays_text = drift.verdict == Verdict::Absorb && *from == Type::TEXT && !matches!(to, Type::String(_));
    if stays_text { drift.between(to, from) } else { drift.between(from, to) }
}

/// Whether the contract's type takes this declared one as it is.
fn accepts_any(rule: &ColumnRule, declared: &Type, absorbs_widening: bool) -> bool {
    match (&rule.column.ty, declared) {
        (Type::String(None), Type::String(_)) | (Type::Json, Type::String(_) | Type::List(_) | Type::Struct(_)) => true,
        // Files rarely declare a length, so where the column may not grow, each value is measured.
        (Type::String(Some(_)), Type::String(None)) => !absorbs_widening,
        _ => rule.sized_by_values && declared.digits().is_some(),
    }
}

/// The type for measured values: the stored one if it holds them, else one that the next value is unlikely to widen.
fn with_room(needed: &Type, stored: Option<&Type>) -> Type {
    if let Some(stored) = stored.filter(|stored| stored.holds(needed) || **stored == Type::TEXT) {
        return stored.clone();
    }
    let (Type::Decimal(..), Some((whole, places))) = (needed, needed.digits()) else { return needed.clone() };
    let places = places.max(stored.and_then(Type::digits).map_or(0, |(_, places)| places));
    roomy_decimal(whole, places).unwrap_or(Type::TEXT)
}

/// The type for values of both. Exact numbers go with floats as long as each value survives.
fn unite(a: &Type, b: &Type) -> Option<Type> {
    let with_float = a.is_number() && b.is_number() && (a.is_float() || b.is_float());
    a.widen_across_kinds(b).or_else(|| with_float.then_some(Type::Float64))
}
