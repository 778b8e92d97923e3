//! Rows of PostgreSQL's binary `COPY`: an error, or sound arrays of one length.
#![no_main]

use libfuzzer_sys::fuzz_target;

// After the two bytes that choose the formats, each value has a length of one byte, so that most rows are well framed.
fuzz_target!(|input: ([u8; 2], &[u8])| {
    let (formats, mut rest) = input;
    let mut cell = || match *rest.split_off_first()? {
        0xFF => Some(vec![0xFF; 4]),
        // A length that is not true.
        0xFE => Some(std::mem::take(&mut rest).to_vec()),
        length => Some([&u32::from(length).to_be_bytes(), rest.split_off(..length.into())?].concat()),
    };
    let rows: Vec<Vec<u8>> = std::iter::from_fn(|| Some([vec![0, 2], cell()?, cell()?].concat())).collect();
    if let Ok(Some(chunk)) = driftline_db::decode_copy(formats, &rows.iter().map(Vec::as_slice).collect::<Vec<_>>()) {
        for column in chunk.columns {
            assert_eq!(column.len(), rows.len());
            column.to_data().validate_full().unwrap();
        }
    }
});
