//! Rejects as JSON Lines.

use bytes::Bytes;
use driftline_core::target::RejectFile;
use driftline_core::{Error, ErrorCode, KeptReject, Result};
use driftline_store::Location;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};
use object_store::ObjectStoreExt;

use crate::objects::failed_at;

pub(crate) type Rejects = BoxStream<'static, Result<KeptReject>>;

pub(crate) fn encode(rejects: &[KeptReject]) -> Result<Bytes> {
    let mut lines = Vec::new();
    for reject in rejects {
        serde_json::to_writer(&mut lines, reject).map_err(Error::internal)?;
        lines.push(b'\n');
    }
    Ok(lines.into())
}

/// The rejects in these files whose source files are among the [`RejectFile::counts`].
pub(crate) fn read_counted(folder: Location, files: Vec<RejectFile>) -> Rejects {
    let counted = move |file: RejectFile| {
        read(folder.child(&file.name))
            .try_filter(move |reject| future::ready(file.counts.contains_key(&reject.source_file)))
    };
    stream::iter(files).filter(|file| future::ready(!file.counts.is_empty())).flat_map(counted).boxed()
}

/// Holds only one piece of the file at a time.
pub(crate) fn read(file: Location) -> Rejects {
    let opened = async move {
        let pieces = file.store.get(&file.path).await.map_err(failed_at(&file))?.into_stream();
        // The added line end completes a last line that lacks its own.
        let pieces = pieces.chain(stream::iter([Ok(Bytes::from_static(b"\n"))]));
        let mut pending = Vec::new();
        let batches = pieces.map(move |piece| {
            pending.extend_from_slice(&piece.map_err(failed_at(&file))?);
            let rest = pending.split_off(pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
            let rejects = decode(&std::mem::replace(&mut pending, rest)).map_err(|cause| {
                Error::new(ErrorCode::DamagedTarget, format!("this file of rejects is damaged: {cause}"))
                    .in_file(&file.shown)
                    .with_source(cause)
                    .with_hint("restore it from a backup")
            })?;
            Ok::<_, Error>(stream::iter(rejects).map(Ok))
        });
        Ok::<_, Error>(batches.try_flatten())
    };
    stream::once(opened).try_flatten().boxed()
}

fn decode(lines: &[u8]) -> serde_json::Result<Vec<KeptReject>> {
    serde_json::Deserializer::from_slice(lines).into_iter().collect()
}
