//! The compressor of long pages, against the `snap` crate.

use driftline_parquet::Snappy;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use xxhash_rust::xxh3::xxh3_64;

/// Each stretch is noise, or repeats what stood so far back. The sizes lie around those at which the format changes.
fn text() -> impl Strategy<Value = Vec<u8>> {
    let size = || prop_oneof![8 => 1..80_usize, 2 => 250..270_usize, 2 => 2040..2056_usize, 1 => 65_530..65_540_usize];
    vec((size(), prop::option::of(size())), 0..40).prop_map(|stretches| {
        let mut text = Vec::<u8>::new();
        for (length, offset) in stretches {
            for at in text.len()..text.len() + length {
                let repeated = offset.and_then(|offset| at.checked_sub(offset)).map(|earlier| text[earlier]);
                text.push(repeated.unwrap_or_else(|| xxh3_64(&at.to_le_bytes()) as u8));
            }
        }
        text
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_compressed_comes_back(texts in vec(text(), 1..3)) {
        let mut snappy = Snappy::default();
        for text in texts {
            let compressed = snappy.compress(&text);
            prop_assert!(compressed.len() <= snap::raw::max_compress_len(text.len()));
            prop_assert!(snap::raw::Decoder::new().decompress_vec(&compressed).unwrap() == text);
        }
    }
}

#[test]
fn words_shrink_as_much_as_with_the_crate() {
    let word = |at: u64| format!("{:x} ", xxh3_64(&(xxh3_64(&at.to_le_bytes()) % 300).to_le_bytes()) >> 36);
    let text: String = (0..30_000).map(word).collect();
    let twin = snap::raw::Encoder::new().compress_vec(text.as_bytes()).unwrap();
    assert!(Snappy::default().compress(text.as_bytes()).len() <= twin.len());
}
