//! Looking for one text in another.

use std::sync::Arc;

use arrow::array::{BooleanArray, Datum};
use arrow::compute::kernels::comparison::{contains, ends_with, starts_with};
use arrow::error::ArrowError;

use super::slices::length;
use crate::functions::Library;
use crate::value::kernel::Kernel;
use crate::value::types::{BOOLEAN, TEXT};

type Test = fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>;

pub(super) fn define(library: &mut Library) {
    let tests: [(&str, &str, Test); 3] = [
        ("contains(text, part)", "contains text", contains),
        ("starts_with(text, start)", "starts_with", starts_with),
        ("ends_with(text, end)", "ends_with", ends_with),
    ];
    for (usage, name, test) in tests {
        let kernel = Kernel::new(name, move |arguments| {
            Ok(Arc::new(test(&arguments.array(0)?, &*arguments.datum(&arguments.values[1]))?))
        });
        library.kernel_form(usage, &[TEXT, TEXT], BOOLEAN, kernel.safe());
    }
    library.alias("starts_with", &["prefix"]);
    library.alias("ends_with", &["suffix"]);
    library.scalar("strpos(text, part)", |text: &str, part: &str| {
        text.split_once(part).map_or(0, |(before, _)| length(before) + 1)
    });
    library.alias("strpos", &["instr", "position"]);
}
