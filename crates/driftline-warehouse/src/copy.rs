//! The tables of one copy. Those that foreign keys join are committed together, once all have been read.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use driftline_core::Result;
use driftline_core::census::Matched;
use driftline_db::{Address, connect_warehouse};
use driftline_ddl::TableName;

use crate::Named;
use crate::commit::{Load, PendingLoad, Transaction, conflict};
use crate::metadata::Metadata;
use crate::relations::{Graph, Relations};

#[derive(Debug)]
pub struct CopyTargets {
    address: Address,
    pub(crate) relations: Arc<Relations>,
    /// Those that exist, as the catalogue has them.
    pub(crate) tables: Vec<TableName>,
    /// Those that refer to another of them, or are referred to by one.
    linked: Vec<Named>,
    waiting: Mutex<Vec<(Named, PendingLoad)>>,
}

/// Loads that have passed, and that are committed together or not at all.
#[derive(Debug)]
pub struct LinkedLoads {
    targets: Arc<CopyTargets>,
    loads: Vec<(Named, PendingLoad)>,
}

impl CopyTargets {
    pub async fn open(address: &Address, targets: &[Named]) -> Result<Arc<Self>> {
        let database = connect_warehouse(address, true).await?;
        let relations = Relations::read(&*database).await?;
        let mut existing = Vec::new();
        let targets = if relations.is_empty() { &[] } else { targets };
        for named in targets {
            // What is wrong with a table is for its own load to say.
            match async { database.describe(&named.in_dialect(database.dialect())?).await }.await {
                Ok(Some(live)) => existing.push((named.clone(), live.name)),
                Err(error) if error.is_transient() => return Err(error),
                Ok(None) | Err(_) => {}
            }
        }
        let (names, tables): (Vec<Named>, Vec<TableName>) = existing.into_iter().unzip();
        let components = Graph::new(&relations, &Vec::from_iter(&tables)).components();
        let linked = components.into_iter().filter(|tables| tables.len() > 1).flatten();
        let linked = linked.map(|at| names[at].clone()).collect();
        let relations = Arc::new(relations);
        Ok(Arc::new(Self { address: address.clone(), relations, tables, linked, waiting: Mutex::default() }))
    }

    /// Whether this table's load only waits, when it says that it has committed, for [`LinkedLoads::commit`].
    pub fn is_linked(&self, table: &Named) -> bool {
        self.linked.contains(table)
    }

    pub(crate) fn hold(&self, table: &Named, load: PendingLoad) {
        self.waiting().push((table.clone(), load));
    }

    /// The loads that wait, in sets that no foreign key joins.
    pub fn take_waiting(self: &Arc<Self>) -> Vec<LinkedLoads> {
        let mut waiting = std::mem::take(&mut *self.waiting());
        // Two copies take their locks in the same order.
        waiting.sort_by_cached_key(|(_, load)| load.snapshot.tables[0].name.to_string());
        let tables: Vec<&TableName> = waiting.iter().map(|(_, load)| &load.snapshot.tables[0].name).collect();
        let components = Graph::new(&self.relations, &tables).components();
        let mut sets = Vec::new();
        for component in components {
            let loads = component.into_iter().map(|at| waiting[at].clone()).collect();
            sets.push(LinkedLoads { targets: Arc::clone(self), loads });
        }
        sets
    }

    fn waiting(&self) -> MutexGuard<'_, Vec<(Named, PendingLoad)>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LinkedLoads {
    pub fn tables(&self) -> impl Iterator<Item = &Named> {
        self.loads.iter().map(|(table, _)| table)
    }

    /// What the commit has found of one of the tables.
    pub fn matched(&self, table: &Named) -> Matched {
        let found = self.loads.iter().find(|(named, _)| named == table);
        found.map(|(_, load)| load.counts.get().matched).unwrap_or_default()
    }

    /// It may be tried again after a fault that passes.
    pub async fn commit(&self) -> Result<()> {
        let CopyTargets { address, relations, tables, .. } = &*self.targets;
        let database = connect_warehouse(address, false).await?;
        let mut all_metadata = Vec::new();
        for table in self.tables() {
            all_metadata.push(Metadata::open(Arc::clone(&database), table).await?);
        }
        let mut loads = Vec::new();
        for (metadata, (_, pending)) in all_metadata.iter().zip(&self.loads) {
            let is_alone = metadata.lock().await?;
            if !pending.snapshot.is_current(metadata).await? {
                return Err(conflict().in_file(&metadata.table));
            }
            loads.push(Load::new(metadata, pending, is_alone)?);
        }
        let transaction = Transaction { address, database: &database, relations, copied: tables, loads };
        if transaction.run().await? { Ok(()) } else { Err(conflict()) }
    }
}
