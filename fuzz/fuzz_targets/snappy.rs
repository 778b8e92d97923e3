//! The compressor of Parquet's long pages gives what the `snap` crate turns back into the input.
#![no_main]

use driftline_parquet::Snappy;
use libfuzzer_sys::fuzz_target;

fuzz_target!(|input: (u8, &[u8])| {
    // Repeats take it past the 64 KiB at which positions wrap around.
    let text = input.1.repeat(1 + usize::from(input.0));
    let compressed = Snappy::default().compress(&text);
    assert!(snap::raw::Decoder::new().decompress_vec(&compressed).unwrap() == text);
});
