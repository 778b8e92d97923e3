//! Text as views, which is how Polars holds it. Arrow's cast is the plain twin.

use driftline::arrow::array::builder::make_view;
use driftline::arrow::array::{Array, StringArray, StringViewArray};

/// Text up to this long is held in its view, after its length. Longer text has four bytes there, and then its place.
const INLINE_BYTES: usize = 12;

#[allow(unsafe_code)]
pub(crate) fn of(texts: &StringArray) -> StringViewArray {
    let bytes = texts.value_data();
    let mut longest = 0;
    let view = |ends: &[i32]| {
        let start = ends[0] as usize;
        let length = (ends[1] - ends[0]) as usize;
        longest = longest.max(length);
        let Some(head) = bytes[start..].first_chunk().map(|head| u128::from_le_bytes(*head)) else {
            return make_view(&bytes[start..start + length], 0, start as u32);
        };
        let (held, place) = if length <= INLINE_BYTES { (length, 0) } else { (4, start as u128) };
        length as u128 | (head & !(u128::MAX << (8 * held))) << 32 | place << 96
    };
    let views: Vec<u128> = texts.value_offsets().windows(2).map(view).collect();
    let buffers = Vec::from_iter((longest > INLINE_BYTES).then(|| texts.values().clone()));
    // SAFETY: each view is of one of the array's own values, which are UTF-8, and any place is one in its only buffer.
    unsafe { StringViewArray::new_unchecked(views.into(), buffers, texts.nulls().cloned()) }
}
