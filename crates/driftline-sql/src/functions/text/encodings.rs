//! Bytes as text and back, and hashes.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array};
use arrow::datatypes::DataType;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha1::{Digest, Sha1};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::columns::count_of;
use crate::functions::{Call, Library, borrowed};
use crate::value::Value;
use crate::value::cast::cast;
use crate::value::kernel::Kernel;
use crate::value::types::{INTEGER, TEXT};
use crate::{Fault, Result};

const BYTES: DataType = DataType::Binary;
const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const MOST_DIGITS: usize = 64;

pub(super) fn define(library: &mut Library) {
    define_digits(library);
    define_hashes(library);
    library.scalar("octet_length(bytes)", |text: &str| text.len() as i64);
    library.scalar("octet_length(bytes)", |bytes: &[u8]| bytes.len() as i64);
    library.scalar("bit_length(text)", |text: &str| text.len() as i64 * 8);
    library.scalar("encode(text)", |text: &str| text.as_bytes().to_vec());
    library.scalar("decode(bytes)", |bytes: &[u8]| text_of(bytes.into()));
    library.custom("encode(bytes, format)", with_format);
    library.custom("decode(text, format)", with_format);
    library.scalar("to_base64(bytes)", |bytes: &[u8]| BASE64_STANDARD.encode(bytes));
    library.alias("to_base64", &["base64"]);
    library.scalar("from_base64(text)", |text: &str| {
        BASE64_STANDARD.decode(text).map_err(|_| Fault::failed(format!("`{text}` is not in base 64")))
    });
    library.scalar("url_encode(text)", |text: &str| utf8_percent_encode(text, RESERVED_IN_URLS).to_string());
    library.scalar("url_decode(text)", |text: &str| text_of(percent_decode_str(text).collect()));
    library.custom("uuid()", |call| call.arguments.is_empty().then(|| borrowed::call("uuid", Vec::new())).transpose());
    library.alias("uuid", &["gen_random_uuid", "uuidv4"]);
}

fn define_digits(library: &mut Library) {
    library.scalar("hex(value)", |text: &str| hex(text.as_bytes()));
    library.scalar("hex(value)", hex);
    library.scalar("hex(value)", |number: i64| format!("{number:X}"));
    library.alias("hex", &["to_hex"]);
    library.scalar("unhex(text)", |text: &str| bytes_of_digits(text, 16, 2));
    library.alias("unhex", &["from_hex"]);
    library.scalar("bin(value)", |text: &str| text.bytes().map(|byte| format!("{byte:08b}")).collect::<String>());
    library.scalar("bin(value)", |number: i64| format!("{number:b}"));
    library.alias("bin", &["to_binary"]);
    library.scalar("unbin(text)", |text: &str| bytes_of_digits(text, 2, 8));
    library.alias("unbin", &["from_binary"]);
    library.scalar("to_base(number, radix)", |number: i64, radix: i64| in_base(number, radix, 0));
    library.scalar("to_base(number, radix, length)", in_base);
}

fn define_hashes(library: &mut Library) {
    library.borrowed("md5(value)", &[TEXT], "md5");
    library.borrowed("md5(value)", &[BYTES], "md5");
    library.scalar("sha1(value)", |text: &str| hex(&Sha1::digest(text)).to_lowercase());
    library.scalar("sha1(value)", |bytes: &[u8]| hex(&Sha1::digest(bytes)).to_lowercase());
    library.custom("sha256(value)", |call| {
        let [value] = call.arguments else { return Ok(None) };
        let value = if value.ty == BYTES { value.clone() } else { cast(value.clone(), &TEXT)? };
        let digest = borrowed::call("sha256", vec![value])?;
        borrowed::call("encode", vec![digest, Value::literal("hex")]).map(Some)
    });
    library.custom("hash(value, …)", |call| {
        let texts = call.arguments.iter().map(|value| cast(value.clone(), &TEXT)).collect::<Result<Vec<_>>>()?;
        Ok((!texts.is_empty()).then(|| hashing().call(texts, INTEGER)))
    });
    library.share(hashing());
}

/// DataFusion's forms, for `hex` and `base64`.
fn with_format(call: &Call) -> Result<Option<Value>> {
    (call.arguments.len() == 2).then(|| borrowed::call(call.name, call.arguments.into())).transpose()
}

/// It is of the values' text, so a code has one hash whether a folder has it as a number or not. It is never negative.
fn hashing() -> Kernel {
    let kernel = Kernel::new("hash", |arguments| {
        let mut hashes = vec![0_u64; arguments.rows];
        for texts in arguments.arrays()? {
            for (hash, text) in hashes.iter_mut().zip(texts.as_string::<i32>()) {
                // No text has this byte.
                *hash = xxh3_64_with_seed(text.map_or(&[u8::MAX], str::as_bytes), *hash);
            }
        }
        Ok(Arc::new(Int64Array::from_iter_values(hashes.into_iter().map(|hash| (hash >> 1).cast_signed()))))
    });
    kernel.safe()
}

fn text_of(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes)
        .map_err(|_| Fault::failed("the bytes are not text in UTF-8").with_hint("try(…) gives a null for such a value"))
}

fn digit(value: u32, radix: u32) -> char {
    char::from_digit(value, radix).unwrap_or_default().to_ascii_uppercase()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xf]).map(|half| digit(half.into(), 16)).collect()
}

/// The first byte may have fewer digits than the others.
fn bytes_of_digits(text: &str, radix: u32, digits_in_byte: usize) -> Result<Vec<u8>> {
    let byte = |digits: &[u8]| {
        let value = digits.iter().try_fold(0, |value, digit| Some(value * radix + char::from(*digit).to_digit(radix)?));
        u8::try_from(value?).ok()
    };
    let bytes: Option<Vec<u8>> = text.as_bytes().rchunks(digits_in_byte).rev().map(byte).collect();
    bytes.ok_or_else(|| Fault::failed(format!("`{text}` is not made of digits in base {radix}")))
}

fn in_base(number: i64, radix: i64, length: i64) -> Result<String> {
    let length = count_of(length);
    if number < 0 || !(2..=36).contains(&radix) || length > MOST_DIGITS {
        return Err(Fault::failed(format!(
            "`to_base` takes a number that is not negative, a radix from 2 to 36, and a length of at most {MOST_DIGITS}"
        )));
    }
    let mut digits = Vec::new();
    let mut rest = number;
    while rest > 0 || digits.len() < length.max(1) {
        digits.push(digit((rest % radix) as u32, radix as u32));
        rest /= radix;
    }
    Ok(digits.into_iter().rev().collect())
}
