//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::path::Path;

/// The file's text, or why it is passed over.
pub(super) fn read(path: &Path) -> Result<String, String> {
    #[cfg(unix)]
    if path.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o077 != 0) {
        return Err(format!("{} is ignored, as others may read it: run `chmod 600` on it", path.display()));
    }
    let bytes = std::fs::read(path).map_err(|error| format!("{} cannot be read: {error}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// The password of the first line that matches this host, port, database and user.
pub(super) fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    text.lines().filter(|line| !line.starts_with('#')).find_map(|mut line| {
        for wanted in wanted {
            let (value, rest) = field(line);
            if !line.starts_with("*:") && value != wanted {
                return None;
            }
            line = rest?;
        }
        Some(field(line).0)
    })
}

/// The first field without its escapes, and what follows its colon.
fn field(line: &str) -> (String, Option<&str>) {
    let mut value = String::new();
    let mut rest = line.chars();
    while let Some(c) = rest.next() {
        match c {
            ':' => return (value, Some(rest.as_str())),
            '\\' => value.push(rest.next().unwrap_or(c)),
            c => value.push(c),
        }
    }
    (value, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_line_wins() {
        let text = "#db:1:crm:ann:no\nshort:line\n\\*:1:crm:ann:no\ndb:*:crm:ann:a\\:b\\\\c\r\n*:*:*:bob:other\n";
        assert_eq!(find(text, ["db", "1", "crm", "ann"]).as_deref(), Some("a:b\\c"));
        assert_eq!(find(text, ["x", "2", "y", "bob"]).as_deref(), Some("other"));
        assert_eq!(find(text, ["db", "1", "hr", "ann"]), None);
    }
}
