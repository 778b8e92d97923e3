//! The codes of errors. Each has one kind, and so one exit code.

use serde::{Deserialize, Serialize};

use super::codes;

/// Whose move it is. Each kind has its own exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Storage, the network or a running query failed.
    Failed,
    /// The call is wrong: its options, SQL, contract, source or target.
    WrongCall,
    /// The source's columns drifted in a way that is not allowed.
    Drift,
    /// The data is unreadable, ambiguous, restated, or has too many rejects.
    Data,
    /// The caller cancelled the operation.
    Cancelled,
}

impl ErrorKind {
    /// The exit code that the `driftline` program gives for this kind.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Failed => 1,
            Self::WrongCall => 2,
            Self::Drift => 3,
            Self::Data => 4,
            Self::Cancelled => 130,
        }
    }
}

macro_rules! error_codes {
    ($($kind:ident { $($variant:ident = $word:literal, $meaning:literal;)+ })+) => {
        codes! {
            /// Which error it is.
            ErrorCode { $($($variant = $word, $meaning;)+)+ }
        }

        impl ErrorCode {
            /// Whose move it is.
            pub fn kind(self) -> ErrorKind {
                match self {
                    $($(Self::$variant)|+ => ErrorKind::$kind),+
                }
            }
        }
    };
}

error_codes! {
    Failed {
        Internal = "internal", "Driftline met a state that it should never be in. Please report it.";
        RowCountMismatch = "row_count_mismatch", "The rows read are not the rows loaded plus the rows rejected. Nothing was committed.";
        CommitConflict = "commit_conflict", "Other writers kept committing first.";
        FeedsFailed = "feeds_failed", "Some feeds of a run failed. Each has its own error.";
        TablesFailed = "tables_failed", "Some tables of a copy or a vacuum failed. Each has its own error.";
        ClusterFailed = "cluster_failed", "A scheduler or an executor does not answer, or lost its work.";
        AlertFailed = "alert_failed", "An alert could not be sent.";
        TemporaryFile = "temporary_file", "A temporary file could not be written or read.";
        OutputFailed = "output_failed", "A result could not be written.";

        StorageFailed = "storage_failed", "A disk or an object store failed a request.";
        AccessDenied = "access_denied", "Storage or a database refused the login, or a privilege is missing.";
        SourceChanged = "source_changed", "A source changed while it was being read.";
        DamagedTarget = "damaged_target", "A target's log, ledger or files are damaged.";

        ConnectionFailed = "connection_failed", "A server cannot be reached, or the connection was lost.";
        DatabaseFailed = "database_failed", "A database failed a statement.";
        UnreadableTable = "unreadable_table", "A database table cannot be read as it is.";

        QueryFailed = "query_failed", "A query failed on a value, as in an overflow or a cast.";
        OutOfMemory = "out_of_memory", "The work does not fit the memory limit, even with spilling.";
    }
    WrongCall {
        InvalidOption = "invalid_option", "An option has a value that it cannot have.";
        ConflictingOptions = "conflicting_options", "An option does not go with another, or with this source or target.";
        MissingOption = "missing_option", "An option that this call needs is missing.";
        MissingFeature = "missing_feature", "This build of Driftline lacks the feature.";
        ChangeLogUnavailable = "change_log_unavailable", "The server, or this login, is not set up to show its log of changes.";
        MissingKey = "missing_key", "A merge or a cursor has no key to match rows by.";
        MissingAuditColumns = "missing_audit_columns", "The table lacks the audit columns by which its rows are found.";
        LoadNotFound = "load_not_found", "The target has no such load or loaded file.";
        CannotUnload = "cannot_unload", "These rows cannot be taken out on their own.";
        CannotReplay = "cannot_replay", "These rejects cannot be replayed.";
        NameClash = "name_clash", "Two things would get the same name or place.";
        ResultTooLarge = "result_too_large", "The result does not fit the format that it is to be saved in.";

        InvalidAddress = "invalid_address", "A path, a URL or a connection setting cannot be understood.";
        NotFound = "not_found", "There is no such file, folder or target.";
        InvalidTarget = "invalid_target", "What is at the target cannot take this load.";
        UnsupportedTarget = "unsupported_target", "The target uses or lacks a feature, so that this cannot be done.";
        NewerFormat = "newer_format", "A later release of Driftline stored it.";

        TableNotFound = "table_not_found", "There is no such table, or more than one.";
        ColumnNotFound = "column_not_found", "There is no such column, or more than one.";

        InvalidContract = "invalid_contract", "The contract, or SQL in it, is not valid.";
        InvalidProject = "invalid_project", "The file of feeds has a mistake.";
        InvalidSql = "invalid_sql", "The SQL is not valid, or its types do not fit.";
        UnsupportedSql = "unsupported_sql", "The SQL is valid, but Driftline cannot answer it rightly.";
    }
    Drift {
        DerivationChanged = "derivation_changed", "A `derive` now gives other values or another type than those stored.";
        KeyChanged = "key_changed", "The table has been merged by another key.";
        OtherDataset = "other_dataset", "The table has been merged under another dataset's contract.";
        NeedsMigration = "needs_migration", "The contract changes what is stored, which only a migration does.";
        FeedsDrifted = "feeds_drifted", "Some feeds of a run were refused for drift. Each has its own code.";
        TablesDrifted = "tables_drifted", "Some tables of a copy were refused for drift. Each has its own code.";
        BreakingChange = "breaking_change", "A new contract would refuse files, or break queries, that the old one allowed.";

        ColumnAdded = "column_added", "A file has a column that is not allowed.";
        ColumnRemoved = "column_removed", "A file lacks a column.";
        ColumnRenamed = "column_renamed", "A column seems to have been renamed.";
        ColumnsReordered = "columns_reordered", "A file has its columns in another order.";
        TypeWidened = "type_widened", "A column's values are larger than its type allows.";
        TypeChanged = "type_changed", "A column holds another kind of value.";

        TargetCannotChange = "target_cannot_change", "The target's column or table cannot be changed to take the rows.";
    }
    Data {
        TooManyRejects = "too_many_rejects", "A file has a greater share of rejects than is allowed.";
        ControlFailed = "control_failed", "A control total does not agree.";
        RestatedFile = "restated_file", "A file was loaded, and has changed since.";
        DuplicateFile = "duplicate_file", "A file has the content of one that was loaded under another name.";
        RepeatedRows = "repeated_rows", "A table was loaded, and appending it again would repeat rows.";
        LateFile = "late_file", "A file sorts before one that is merged, and would overwrite its rows.";
        CannotRestore = "cannot_restore", "The rows that a merged file overwrote, or that lost to it, are gone or cannot be known.";
        MissingRows = "missing_rows", "Another program took out the rows of a loaded file, or brought back unloaded ones.";
        TooManyDeletes = "too_many_deletes", "Deletes would take a greater share of a table than is allowed, or are in doubt.";
        DeletesUndecided = "deletes_undecided", "Rows have left a source whose target may be an archive.";
        TablesDiffer = "tables_differ", "A copy differs from its source.";
        EmptySource = "empty_source", "A source has no rows, so it would empty the target, or give no contract.";
        NothingNew = "nothing_new", "There is no new file, and one is required.";
        FeedsRefused = "feeds_refused", "Some feeds of a run were refused for their data. Each has its own code.";
        FeedsNeedAttention = "feeds_need_attention", "`status` found feeds that are late, refused or failed.";
        TablesRefused = "tables_refused", "Some tables of a copy were refused for their data. Each has its own code.";

        ValueDoesNotFit = "value_does_not_fit", "A value does not fit its column's type, or the output's format.";
        RowsDoNotFit = "rows_do_not_fit", "Stored rows break a rule of the contract that they are to be migrated to.";
        TargetConstraint = "target_constraint", "A key of the target, or a table or a view that depends on it, is in the load's way.";
        DamagedFile = "damaged_file", "A file is cut off or corrupt.";
        InvalidEncoding = "invalid_encoding", "A file's text is not valid in the encoding that it is read in.";
        MissingPart = "missing_part", "A file lacks the sheet, table, section or records that are asked for.";
        UnsupportedFile = "unsupported_file", "A file is of a format, or uses a feature, that cannot be read.";
        LimitExceeded = "limit_exceeded", "A file, a row or a result is past a stated limit.";
        AmbiguousLayout = "ambiguous_layout", "It is not clear where a file's table, header or records are.";
        AmbiguousOrder = "ambiguous_order", "A source has several rows for a key, and nothing tells which came last.";
        AmbiguousValues = "ambiguous_values", "A column's dates or numbers can be read in more than one way.";

        TextInDoubt = "text_in_doubt", "A query would sum, order or compare text that is meant as something else.";
    }
    Cancelled {
        Cancelled = "cancelled", "The operation was interrupted.";
    }
}
