//! The options of `COPY … TO`.

use driftline_core::target::Compression;
use driftline_core::{Error, ErrorCode, Result};

use crate::query::rows::SaveOptions;

pub(super) fn saving(options: &[(String, Option<String>)], compression: Compression) -> Result<SaveOptions> {
    let mut saving = SaveOptions { compression, ..SaveOptions::default() };
    for (key, value) in options {
        let lower = value.as_deref().map(str::to_lowercase);
        match (key.as_str(), lower.as_deref()) {
            ("format", Some(format)) => saving.format = Some(format.into()),
            ("header", None | Some("true" | "1")) => {}
            ("header", Some("false" | "0")) => saving.has_no_header = true,
            ("delimiter" | "delim" | "sep", Some("\\t")) => saving.delimiter = Some(b'\t'),
            ("delimiter" | "delim" | "sep", Some(mark))
                if let [mark] = mark.as_bytes()
                    && !mark.is_ascii_alphanumeric()
                    && !b"\"\r\n".contains(mark) =>
            {
                saving.delimiter = Some(*mark);
            }
            ("compression", Some("uncompressed")) => saving.compression = Compression::None,
            ("compression", Some(name)) if let Ok(known) = name.parse() => saving.compression = known,
            _ => {
                let written = value.as_ref().map_or(key.clone(), |value| format!("{key} {value}"));
                return Err(Error::new(ErrorCode::InvalidSql, format!("COPY has no option `{written}`"))
                    .with_hint("its options are FORMAT, HEADER, DELIMITER and, for Parquet, COMPRESSION"));
            }
        }
    }
    Ok(saving)
}
