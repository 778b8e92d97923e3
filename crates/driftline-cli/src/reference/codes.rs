//! `codes.md`.

use driftline::{ErrorCode, RejectCode, WarningCode};

use super::{assert_current, code, table};

const INTRODUCTION: &str = "\
# Codes

A message may be reworded, but a code keeps its name and its meaning from release to release. Later releases may add codes.
";

#[test]
fn the_page_is_current() {
    let mut errors = ErrorCode::ALL.to_vec();
    errors.sort_by_key(|error| error.kind().exit_code());
    let errors = errors.iter().map(|it| [code(it), it.kind().exit_code().to_string(), it.meaning().into()]);
    let warnings = WarningCode::ALL.iter().map(|it| [code(it), it.meaning().into()]);
    let rejects = RejectCode::ALL.iter().map(|it| [code(it), it.meaning().into()]);
    let page = [
        INTRODUCTION,
        "\n## Errors\n\nIn a report's `error_code`, and in `code` with `--log-format json`.\n",
        &table(["Code", "Exit code", "Meaning"], errors),
        "\n## Warnings\n\nIn a report's `warning_codes`, and in `code` with `--log-format json`.\n",
        &table(["Code", "Meaning"], warnings),
        "\n## Rejects\n\nIn a reject's `reason_code`.\n",
        &table(["Code", "Meaning"], rejects),
    ];
    assert_current("codes.md", &page.concat());
}
