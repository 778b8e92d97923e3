//! Streams a split's rows out of a binary `COPY`.

use bytes::{Buf, Bytes};
use driftline_core::Result;
use driftline_core::source::Split;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, future};
use serde::{Deserialize, Serialize};

use super::connection::CopyOut;
use super::decode::{Decoder, Format};
use super::field::Field;
use super::guard;
use super::locals::Locals;
use super::pieces::Piece;
use super::snapshot::Transaction;
use crate::Chunk;

/// What is read of each row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Projection {
    names: String,
    values: String,
    /// Some value is printed, and the settings say how.
    follows_settings: bool,
    formats: Vec<Format>,
    is_open_ended: bool,
    limit_clause: String,
}

impl Projection {
    /// It `is_open_ended` if a view or a user's SQL is read, which runs under the database's own `locals`.
    pub(super) fn new(fields: &[Field], locals: &Locals, is_open_ended: bool, limit_clause: &str) -> Self {
        let locals = is_open_ended.then_some(locals);
        let list = |spell: &dyn Fn(&Field) -> String| fields.iter().map(spell).collect::<Vec<_>>().join(", ");
        Self {
            names: list(&|field| field.name.clone()),
            values: list(&|field| field.expression(locals)),
            follows_settings: fields.iter().any(Field::follows_settings),
            formats: fields.iter().map(Field::wire_format).collect(),
            is_open_ended,
            limit_clause: limit_clause.into(),
        }
    }

    /// The transaction has entered the piece's guard.
    pub(super) async fn read(
        &self,
        transaction: Transaction,
        piece: &Piece,
        split: &Split,
    ) -> Result<BoxStream<'static, Result<Chunk>>> {
        let connection = transaction.connection();
        let mut rows = piece.rows(Some(split)) + &self.limit_clause;
        let mut settings = String::new();
        if self.follows_settings && self.is_open_ended {
            // The offset keeps the user's expressions from being moved into ours, where the settings are switched.
            rows = format!("from (select {} {rows} offset 0) as fenced", self.names);
        } else if self.follows_settings {
            settings = connection.locals.our_spellings();
        }
        let set = async { if settings.is_empty() { Ok(()) } else { connection.execute(&settings).await } };
        let sql = format!("copy (select {} {rows}) to stdout (format binary)", self.values);
        let ((), copy) = future::try_join(set, connection.copy_out(&sql)).await?;
        let reader = SplitReader {
            copy,
            transaction,
            unread: Bytes::new(),
            decoder: Decoder::new(&self.formats),
            is_open_ended: self.is_open_ended,
        };
        let step = |reader: Option<SplitReader>| async move {
            let Some(reader) = reader else { return Ok(None) };
            let (chunk, reader) = reader.next_chunk().await?;
            Ok(chunk.map(|chunk| (chunk, reader)))
        };
        Ok(stream::try_unfold(Some(reader), step).boxed())
    }
}

struct SplitReader {
    transaction: Transaction,
    copy: CopyOut,
    unread: Bytes,
    decoder: Decoder,
    is_open_ended: bool,
}

impl SplitReader {
    /// With the last chunk it does not come back, and its connection is free.
    async fn next_chunk(mut self) -> Result<(Option<Chunk>, Option<Self>)> {
        let connection = self.transaction.connection();
        loop {
            let taken = self.decoder.feed(&self.unread).map_err(|error| error.in_file(connection.address()))?;
            self.unread.advance(taken);
            if self.decoder.is_full() {
                return Ok((self.decoder.take_chunk()?, Some(self)));
            }
            let Some(run) = connection.next_run(&mut self.copy).await? else { break };
            self.unread = run;
        }
        if !self.decoder.has_ended() {
            return Err(connection.failed("the server's rows stop short of their end mark"));
        }
        if self.is_open_ended {
            // The driver answers in order, and waits for as long as the last of the `COPY` might be wanted.
            drop(self.copy);
            guard::check_touched(connection).await?;
        }
        self.transaction.finish();
        Ok((self.decoder.take_chunk()?, None))
    }
}
