//! Rows as a file.

use bytes::Bytes;
use driftline_core::target::Compression;
use driftline_core::{Error, ErrorCode, Result};
use driftline_formats::write::to_workbook;
use driftline_parquet::FileWriter;
use driftline_store::{Location, storage_error};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStoreExt;

use super::Rows;

#[derive(Clone, Debug, Default)]
pub(crate) struct SaveOptions {
    /// In place of the name's extension.
    pub format: Option<String>,
    pub compression: Compression,
    pub delimiter: Option<u8>,
    pub has_no_header: bool,
}

impl Rows {
    /// Writes a `.parquet`, `.csv`, `.json`, `.jsonl` or `.xlsx` file, which appears only once it is whole.
    pub async fn save(self, path: &str, compression: Compression) -> Result<()> {
        self.save_as(path, SaveOptions { compression, ..SaveOptions::default() }).await
    }

    pub(crate) async fn save_as(self, path: &str, mut saving: SaveOptions) -> Result<()> {
        let location = Location::parse(path)?;
        if location.shown.to_lowercase().ends_with(".tsv") && saving.format.get_or_insert_with(|| "csv".into()) == "csv"
        {
            saving.delimiter.get_or_insert(b'\t');
        }
        let extension =
            saving.format.as_deref().or_else(|| Some(location.shown.rsplit_once('.')?.1)).unwrap_or_default();
        if !extension.eq_ignore_ascii_case("csv") && (saving.delimiter.is_some() || saving.has_no_header) {
            let error =
                Error::new(ErrorCode::ConflictingOptions, "only CSV has a delimiter, or can do without a header")
                    .in_file(&location.shown);
            return Err(error.with_hint("add FORMAT csv"));
        }
        let mut pieces = match extension.parse() {
            Ok(format) => self.printable().into_text_as(format, &saving).boxed(),
            Err(_) if extension.eq_ignore_ascii_case("parquet") => self.into_parquet(saving.compression)?,
            Err(_) if extension.eq_ignore_ascii_case("xlsx") => {
                let rows = self.printable();
                let book =
                    to_workbook(&rows.schema(), rows.boxed()).await.map_err(|error| error.in_file(&location.shown))?;
                stream::iter([Ok(book.into())]).boxed()
            }
            Err(_) => {
                let hint = "end the name in .parquet, .csv, .json, .jsonl or .xlsx";
                return Err(Error::new(
                    ErrorCode::InvalidOption,
                    "its extension is not that of a format that can be written",
                )
                .in_file(&location.shown)
                .with_hint(hint));
            }
        };
        let failed = |error| storage_error(error, &location.shown);
        let mut upload = location.store.put_multipart(&location.path).await.map_err(failed)?;
        let saved = async {
            while let Some(piece) = pieces.try_next().await? {
                upload.put_part(piece.into()).await.map_err(failed)?;
            }
            upload.complete().await.map(drop).map_err(failed)
        };
        let saved = saved.await;
        if saved.is_err() {
            let _ = upload.abort().await;
        }
        saved
    }

    fn into_parquet(self, compression: Compression) -> Result<BoxStream<'static, Result<Bytes>>> {
        let rows = self.printable();
        let writer = FileWriter::new(
            rows.with_distinct_names(),
            rows.runtime.write_options(rows.schema.fields().len(), compression),
        )?;
        let pieces = stream::try_unfold((rows, Some(writer)), |(mut rows, writer)| async move {
            let Some(mut writer) = writer else { return Ok::<_, Error>(None) };
            let (output, writer) = match rows.try_next().await? {
                Some(batch) => (writer.write(&batch).map(|()| writer.take_output())?, Some(writer)),
                None => (writer.finish()?.0, None),
            };
            Ok(Some((stream::iter(output).map(Ok), (rows, writer))))
        });
        Ok(pieces.try_flatten().boxed())
    }
}
