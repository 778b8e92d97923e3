//! A lake table as a source. It needs only its log and its live files.

mod balance;
mod news;

use driftline_core::target::TableState;
use driftline_core::{ErrorCode, Result};
use driftline_store::{DELTA_LOG, Location};
use object_store::path::Path;

pub use self::news::{FoundFile, News, RowFilter};
use crate::delta::{self, is_table};
use crate::objects;
use crate::table::untyped;

/// A table at its latest version.
#[derive(Clone, Debug)]
pub struct LakeTable {
    pub folder: Location,
    pub state: TableState,
    /// It stays the same when the table is moved or copied.
    pub id: String,
    version: u64,
}

impl LakeTable {
    /// Fails where a log may be there, but cannot be looked at.
    pub async fn at(folder: &Location) -> Result<Option<Self>> {
        match is_table(folder).await {
            Ok(true) => Self::read(folder).await.map(Some),
            Ok(false) => Ok(None),
            // A store may deny what it does not have, and the folders above a source need not be open to its reader.
            Err(error) => match objects::children(folder).await {
                Ok(names) if !names.iter().any(|name| name == DELTA_LOG) => Ok(None),
                Err(denied) if denied.code() == ErrorCode::AccessDenied => Ok(None),
                _ => Err(error),
            },
        }
    }

    /// For a folder that [`is_table`].
    pub async fn read(folder: &Location) -> Result<Self> {
        let (mut state, id, version) = delta::read_table(folder).await.map_err(|error| error.in_file(&folder.shown))?;
        untyped::settle(folder, &mut state).await?;
        Ok(Self { folder: folder.clone(), state, id, version })
    }

    /// Below the table's folder.
    pub fn name_of(&self, path: &Path) -> String {
        objects::name_below(&self.folder, path)
    }
}
