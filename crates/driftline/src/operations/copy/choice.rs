//! Which tables and queries a copy takes, under which contracts, and into which folders.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use driftline_contract::Contract;
use driftline_core::names::{name_columns, normalize};
use driftline_core::{Error, ErrorCode, NameStyle, Opt, Result, Warning, WarningCode};
use driftline_db::{Database, Heir, Listed, Relation};
use driftline_store::Filter;
use globset::{GlobBuilder, GlobMatcher};

use super::inheritance::{check_partition, inherited, withholds};
use crate::input::database::{FoundTable, no_such_table};
use crate::operations::alerts::only_alerts;
use crate::request::{CopyOptions, Runtime, read_text};

/// The start of the names of the ledger and the rejects in a warehouse.
const OWN_TABLES: &str = "_driftline";
const CONTRACT_EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(Clone)]
pub(super) struct Chosen {
    pub found: FoundTable,
    /// Below the copy's target.
    pub folder: String,
    pub contract: Option<Arc<Contract>>,
}

impl Chosen {
    pub(super) fn is_query(&self) -> bool {
        matches!(self.found.relation, Relation::Query(_))
    }

    /// Whether its bare name finds it in the source.
    pub(super) fn is_in_own_schema(&self) -> bool {
        let Relation::Table(listed) = &self.found.relation else { return true };
        self.found.database.search_path().first() == Some(&listed.schema)
    }
}

/// What the call asks for. It is read, and its faults are found, before the database is asked anything.
pub(super) struct Choice {
    /// `None` is all tables.
    included: Option<Vec<Pattern>>,
    excluded: Vec<Pattern>,
    /// Each with the stem of its file, as are the contracts.
    queries: Vec<(String, String)>,
    contracts: Vec<(String, Arc<Contract>)>,
}

struct Pattern(GlobMatcher);

impl Pattern {
    fn all(globs: &[String]) -> Result<Vec<Self>> {
        let compile = |glob: &String| {
            GlobBuilder::new(glob)
                .case_insensitive(true)
                .build()
                .map_err(|error| Error::wrap(ErrorCode::InvalidOption, error))
        };
        globs.iter().map(|glob| Ok(Self(compile(glob)?.compile_matcher()))).collect()
    }

    fn text(&self) -> &str {
        self.0.glob().glob()
    }

    /// A table goes by the database's spelling or by the lake's, and only a glob with a point looks at its schema.
    fn matches(&self, table: &Listed) -> bool {
        let spellings =
            [[table.schema.clone(), table.name.clone()], [&table.schema, &table.name].map(|n| normalize(n))];
        spellings.iter().any(|[schema, name]| {
            self.0.is_match(name) || self.text().contains('.') && self.0.is_match(format!("{schema}.{name}"))
        })
    }

    fn takes(&self, table: &Listed) -> bool {
        self.matches(table) && (is_ordinary(table) || !self.text().contains(['*', '?', '[']))
    }
}

/// Whether it is copied without being named.
fn is_ordinary(table: &Listed) -> bool {
    !table.is_view && !table.name.to_lowercase().starts_with(OWN_TABLES)
}

impl Choice {
    pub(super) async fn read(options: &CopyOptions, exclude: &[String]) -> Result<Self> {
        let mut queries = Vec::new();
        for (name, path) in files_in(options.queries.as_deref(), &["sql"]).await? {
            let sql = read_text(&path, "SQL file").await?;
            driftline_contract::refuse_variables(&sql, "the query", None).map_err(|error| error.in_file(&path))?;
            queries.push((name, sql));
        }
        let mut contracts = Vec::new();
        for (name, path) in files_in(options.contracts.as_deref(), &CONTRACT_EXTENSIONS).await? {
            contracts.push((name, Arc::new(Contract::parse_for_table(&read_text(&path, "contract").await?, &path)?)));
        }
        if let Some(folder) = options.queries.as_ref().filter(|_| queries.is_empty()) {
            return Err(Error::new(ErrorCode::NotFound, "it holds no .sql file")
                .in_file(folder)
                .with_hint("check the path"));
        }
        let takes_all = options.tables.is_empty() && options.queries.is_none();
        let included = (!takes_all).then(|| Pattern::all(&options.tables)).transpose()?;
        Ok(Self { included, excluded: Pattern::all(exclude)?, queries, contracts })
    }

    /// Whether a table that only the target has would be copied, if the source had it.
    pub(super) fn would_take(&self, schema: &str, name: &str) -> bool {
        let table = Listed { schema: schema.into(), name: name.into(), is_view: false, bytes: 0 };
        let is_included = self.included.as_ref().is_none_or(|all| all.iter().any(|one| one.matches(&table)));
        is_included && !self.excluded.iter().any(|pattern| pattern.matches(&table))
    }

    pub(super) fn into_contracts(self) -> Vec<Arc<Contract>> {
        self.contracts.into_iter().map(|(_, contract)| contract).collect()
    }

    pub(super) async fn among(
        &self,
        tables: &[Listed],
        database: &Arc<dyn Database>,
        connected: DateTime<Utc>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Chosen>> {
        let needs_heirs = self.contracts.iter().any(|(_, contract)| withholds(contract));
        let heirs = if needs_heirs { database.heirs().await? } else { Vec::new() };
        let mut included = self.included.iter().flatten();
        if let Some(idle) = included.find(|pattern| !tables.iter().any(|table| pattern.takes(table))) {
            let error = no_such_table(idle.text(), tables);
            let matches_views = tables.iter().any(|table| idle.matches(table));
            return Err(if matches_views {
                error.with_hint("a view is copied only when named in full")
            } else {
                error
            });
        }
        let queries = self.queries.iter().map(|(name, sql)| {
            let listed = Listed { schema: String::new(), name: name.clone(), is_view: false, bytes: 0 };
            (listed, Relation::Query(sql.clone()), name.clone(), name.clone())
        });
        let all = tables.iter().zip(folders(tables));
        let all = all.map(|(table, folder)| (table.clone(), Relation::Table(table.clone()), table.to_string(), folder));

        let mut chosen = Vec::new();
        let mut used = HashSet::new();
        let mut contracts = HashMap::new();
        let mut idle: Vec<&Pattern> = self.excluded.iter().collect();
        for (listed, relation, name, folder) in all.chain(queries) {
            let contract = self.contract_for(&name, &folder);
            used.extend(contract.map(|(stem, _)| stem));
            contracts.extend(contract.map(|(_, contract)| ((listed.schema.clone(), listed.name.clone()), &**contract)));
            idle.retain(|pattern| !pattern.matches(&listed));
            let is_included = matches!(relation, Relation::Query(_))
                || self.included.as_ref().map_or(is_ordinary(&listed), |all| all.iter().any(|one| one.takes(&listed)));
            if is_included && !self.excluded.iter().any(|pattern| pattern.matches(&listed)) {
                let found =
                    FoundTable { database: Arc::clone(database), relation, name, connected, inherited: Vec::new() };
                chosen.push(Chosen { found, folder, contract: contract.map(|(_, contract)| Arc::clone(contract)) });
            }
        }
        for table in &mut chosen {
            self.apply_lineage(table, &heirs, &contracts)?;
            let filter = table.contract.as_ref().and_then(|contract| contract.table_rules.filter.as_deref());
            database.announce(&table.found.relation, filter);
        }
        let mut warn = |text: String| warnings.push(Warning::new(WarningCode::NothingMatched, text));
        for pattern in idle {
            warn(format!("{} matches no table", Opt::Exclude.with(pattern.text())));
        }
        if chosen.is_empty() {
            warn("there is no table to copy".into());
        }
        for (stem, contract) in self.contracts.iter().filter(|(stem, _)| !used.contains(stem)) {
            check_unused(stem, contract, &chosen)?;
            warn(format!("{}: there is no table or query `{stem}` for this contract", contract.origin));
        }
        check_folders(&chosen).map(|()| chosen)
    }

    /// Gives a table the rules of its ancestors, and checks those of its partitions. `contracts` are by schema and name.
    fn apply_lineage(
        &self,
        table: &mut Chosen,
        heirs: &[Heir],
        contracts: &HashMap<(String, String), &Contract>,
    ) -> Result<()> {
        let Relation::Table(Listed { schema, name, .. }) = &table.found.relation else { return Ok(()) };
        for heir in heirs.iter().filter(|heir| heir.schema == *schema && heir.name == *name) {
            let contract = contracts.get(&(heir.ancestor_schema.clone(), heir.ancestor_name.clone()));
            table.found.inherited.extend(contract.map(|contract| (contract.origin.clone(), inherited(heir, contract))));
        }
        let is_part =
            |heir: &&Heir| heir.is_partition && heir.ancestor_schema == *schema && heir.ancestor_name == *name;
        for part in heirs.iter().filter(is_part) {
            let folder = format!("{}/{}", normalize(&part.schema), normalize(&part.name));
            if let Some((_, own)) = self.contract_for(&format!("{}.{}", part.schema, part.name), &folder) {
                check_partition(part, own, table.contract.as_deref())?;
            }
        }
        Ok(())
    }

    fn contract_for(&self, name: &str, folder: &str) -> Option<&(String, Arc<Contract>)> {
        let exact = self.contracts.iter().find(|(stem, _)| stem == name);
        let is_near =
            |stem: &str| [name, &folder.replace('/', ".")].iter().any(|n| n.to_lowercase() == stem.to_lowercase());
        exact.or_else(|| self.contracts.iter().find(|(stem, _)| is_near(stem)))
    }
}

/// A misnamed contract must not let its table through unfiltered.
fn check_unused(stem: &str, contract: &Contract, chosen: &[Chosen]) -> Result<()> {
    let stem = stem.to_lowercase();
    let is_meant = |table: &&Chosen| {
        let name = table.found.name.to_lowercase();
        let bare = |name: &str| name.rsplit('.').next().map(String::from);
        table.contract.is_none() && (bare(&name) == bare(&stem) || strsim::damerau_levenshtein(&name, &stem) <= 2)
    };
    chosen.iter().find(is_meant).map_or(Ok(()), |table| {
        Err(Error::new(ErrorCode::TableNotFound, format!("there is no table `{stem}` for this contract"))
            .in_file(&contract.origin)
            .with_hint(format!("if it is for {0}, name it {0}.yaml; if not, move it away", table.found.name)))
    })
}

fn check_folders(chosen: &[Chosen]) -> Result<()> {
    let is_clash = |query: &&Chosen| {
        let folder = format!("{}/", query.folder);
        query.is_query() && chosen.iter().any(|table| table.folder.starts_with(&folder))
    };
    chosen.iter().find(is_clash).map_or(Ok(()), |query| {
        Err(Error::new(
            ErrorCode::NameClash,
            format!("the query `{}` would go to the folder of a schema", query.folder),
        )
        .with_hint("rename its file"))
    })
}

/// `schema/table` for each, by the rules for columns. It does not depend on which are copied.
pub(super) fn folders(tables: &[Listed]) -> Vec<String> {
    let schemas = distinct_names(tables.iter().map(|table| table.schema.as_str()));
    let within = |schema: &str| distinct_names(tables.iter().filter(|t| t.schema == schema).map(|t| t.name.as_str()));
    let names: HashMap<&str, _> = schemas.keys().map(|schema| (*schema, within(schema))).collect();
    let folder = |Listed { schema, name, .. }: &Listed| {
        format!("{}/{}", schemas[schema.as_str()], names[schema.as_str()][name.as_str()])
    };
    tables.iter().map(folder).collect()
}

/// Of names that come to the same, one that is already so spelled keeps it.
fn distinct_names<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<&'a str, String> {
    let mut names: Vec<&str> = names.collect();
    names.sort_by_cached_key(|name| (normalize(name) != *name, *name));
    names.dedup();
    let distinct = name_columns(&names, NameStyle::Normalized);
    names.into_iter().zip(distinct).collect()
}

/// Whom the contracts in a folder name, even if some are broken.
pub(in crate::operations) async fn alerts_in_folder(runtime: &Runtime, folder: Option<&str>) -> Vec<Arc<Contract>> {
    let files = runtime.unless_cancelled(all_files_in(folder, &CONTRACT_EXTENSIONS)).await;
    let mut contracts = Vec::new();
    for (_, path) in files.unwrap_or_default() {
        contracts.extend(only_alerts(runtime, &path).await);
    }
    contracts
}

/// As [`all_files_in`], where no two may have one stem.
async fn files_in(folder: Option<&str>, extensions: &[&str]) -> Result<Vec<(String, String)>> {
    let found = all_files_in(folder, extensions).await?;
    let mut seen = HashMap::new();
    for (stem, path) in &found {
        if let Some(first) = seen.insert(stem, path) {
            let error = Error::new(ErrorCode::NameClash, format!("{first} is also for `{stem}`")).in_file(path);
            return Err(error.with_hint("keep one of the two"));
        }
    }
    Ok(found)
}

/// The stem and the path of each file with one of these extensions.
async fn all_files_in(folder: Option<&str>, extensions: &[&str]) -> Result<Vec<(String, String)>> {
    let Some(folder) = folder else { return Ok(Vec::new()) };
    let mut found = Vec::new();
    for file in driftline_store::list(folder, &Filter::default()).await?.files {
        let name = file.path.filename().unwrap_or_default().rsplit_once('.');
        if let Some((stem, _)) = name.filter(|(_, extension)| extensions.contains(&extension.to_lowercase().as_str())) {
            found.push((stem.into(), file.shown.clone()));
        }
    }
    Ok(found)
}
