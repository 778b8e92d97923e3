//! The codes of warnings.

use super::codes;

codes! {
    /// Which warning it is.
    WarningCode {
        MoreWarnings = "more_warnings", "There are more warnings than are shown.";
        NothingToRead = "nothing_to_read", "A source, or a file in it, holds nothing to read.";
        FilesWaiting = "files_waiting", "Files are too young, and are left for the next run.";
        DuplicateSkipped = "duplicate_skipped", "A file was skipped, as its content has been loaded.";
        UnendedFile = "unended_file", "A file lacks the final line end that its feed has always had.";
        RowsPadded = "rows_padded", "Short rows were padded with nulls.";
        RowsLeftOut = "rows_left_out", "A query left rejects out.";
        RememberedSettings = "remembered_settings", "Files were read with settings that the target remembers.";
        TableRewritten = "table_rewritten", "A new type made the load write the stored files again.";
        RefusalNotKept = "refusal_not_kept", "A refusal and its rejects could not be stored.";
        NotReplayable = "not_replayable", "Some rejects cannot be read again.";
        Retried = "retried", "A table was tried again after a transient failure.";
        CursorWindow = "cursor_window", "A cursor misses rows that commit later than its look-back.";
        CursorUnusable = "cursor_unusable", "A table cannot follow the cursor, so all of it is read.";
        ChangeLogGap = "change_log_gap", "A log of changes lacks something, so tables were read again, or a slot is left behind.";
        ValuesReplaced = "values_replaced", "Values that their column cannot hold became null or a stand-in.";
        NothingMatched = "nothing_matched", "A pattern or a contract of a copy matches no table.";
        CopyResumed = "copy_resumed", "Says what a resumed copy passes over, or that it cannot be resumed.";
        AlertNotSent = "alert_not_sent", "An alert could not be sent, or not be remembered as sent.";
        ContractAdvice = "contract_advice", "A contract is valid, but needs a look.";
        NotArchived = "not_archived", "A loaded file could not be moved to the archive. The next load tries again.";
        FeedLate = "feed_late", "A feed has not brought the new rows that are expected of it.";
        RunNotRemembered = "run_not_remembered", "How a feed's run ended could not be kept for `status`.";
        RanLocally = "ran_locally", "A part of the work cannot run on a cluster.";

        FileLeftOut = "file_left_out", "A file, a sheet or a member of an archive is not data, and was left out.";
        RowsSetAside = "rows_set_aside", "A title, a total or notes were set aside.";
        LayoutAssumed = "layout_assumed", "Something about a file's header, rows or encoding was assumed.";

        ValuesAssumed = "values_assumed", "Null markers, a currency sign or two-digit years were read in the usual way.";
        ReadAsText = "read_as_text", "A column is text, though most of its values look like something else.";
        PossibleRename = "possible_rename", "A column seems to have been renamed, and the two names were not united.";
        StrayFile = "stray_file", "A file shares few columns with the others.";
        ColumnsLeftOut = "columns_left_out", "A file's audit columns, from the load that wrote it, were left out.";

        SourceCaveat = "source_caveat", "A database cannot promise all that a read of it usually does.";
        TypeFromValues = "type_from_values", "A database column's values do not fit its declared type, so it is read as another.";
    }
}
