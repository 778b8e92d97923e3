//! Functions of dates, times and intervals.
//!
//! The session's zone is UTC, so a form for timestamps serves those with a zone too, unless its result has their type.

mod buckets;
mod differences;
mod formats;
mod kernels;
mod making;
mod parts;
mod truncation;
mod units;
mod unix;
mod zones;

use super::Library;

pub(super) fn define(library: &mut Library) {
    library.section("Dates and times");
    define_clock(library);
    making::define(library);
    truncation::define(library);
    buckets::define(library);
    differences::define(library);
    zones::define(library);
    unix::define(library);
    library.section("Parts of dates and times");
    parts::define(library);
    library.section("Dates and times as text");
    formats::define(library);
    library.section("Intervals");
    making::define_intervals(library);
}

fn define_clock(library: &mut Library) {
    library.in_sql("current_timestamp()", "now()");
    library.alias("current_timestamp", &["get_current_timestamp", "transaction_timestamp"]);
    library.in_sql("current_date()", "now()::date");
    library.alias("current_date", &["today"]);
    library.in_sql("current_time()", "now()::time");
    library.alias("current_time", &["get_current_time", "localtime", "current_localtime"]);
    library.in_sql("localtimestamp()", "now()::timestamp");
    library.alias("localtimestamp", &["current_localtimestamp"]);
    library.in_sql("ago(length)", "now() - length::interval");
}
