//! What a merge would find, for a dry run, which has no staged rows to look at.

use driftline_core::Result;
use driftline_core::census::Matched;

use super::winners::{Losers, decide};
use crate::input::database::position_of;
use crate::load::keys::Bits;
use crate::load::matching::Matching;

pub(in crate::load::revise) async fn forecast(matching: Matching<'_>, merge_order: Option<&str>) -> Result<Matched> {
    let plan = matching.plan;
    let key = matching.key();
    if key.is_empty() {
        return Ok(Matched::default());
    }
    let order = merge_order.and_then(|name| position_of(name, &plan.columns));
    let entries = matching.entries(plan, &key, order.as_slice()).await?;
    let mut losers = vec![Losers::default(); plan.sources.len().max(1)];
    let matched = decide(entries, &[Bits::default()], &mut losers).await?;
    // A warehouse updates each stored repeat of a key.
    Ok(if matching.state().files.is_some() { matched } else { Matched { repeats: 0, ..matched } })
}
