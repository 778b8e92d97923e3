//! The manual's commands run as written, and its links lead somewhere.
//!
//! In the README, the tutorial and the guides, an `sh` block is run, and a `text` block after it is its whole output.
//! A line of `...` there stands for any lines. A command that is refused ends in `|| echo "exit $?"`, so that its
//! output shows the code. A `bash` block is not run, and is only for what needs a server or a compiler. The
//! `python` blocks are run by `python/tests/test_manual.py`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use driftline_testing::copy_folder;

use crate::support::{Run, Scratch, each};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The files at or below these paths of the repository.
fn files(paths: &[&str]) -> Vec<PathBuf> {
    let mut pending: Vec<PathBuf> = paths.iter().map(|path| root().join(path)).collect();
    let mut files = Vec::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else {
            files.push(path);
        }
    }
    files
}

/// A fenced block, with the `text` block that comes next, if one does.
struct Example<'a> {
    language: &'a str,
    code: &'a str,
    output: Option<&'a str>,
}

fn examples(page: &str) -> Vec<Example<'_>> {
    let mut blocks = page.split("```").skip(1).step_by(2).peekable();
    let mut examples = Vec::new();
    while let Some(block) = blocks.next() {
        let (language, code) = block.split_once('\n').unwrap();
        let output = blocks.peek().copied().and_then(|next| next.strip_prefix("text\n"));
        examples.push(Example { language, code, output });
    }
    examples
}

/// Its lines without what differs between runs: durations, times of loads and sizes of stored files.
fn steady(output: &str) -> Vec<String> {
    let steady_line = |line: &str| {
        let mut words: Vec<&str> = line.split_whitespace().collect();
        for at in 1..words.len() {
            let is_clock = words[at].len() == 8 && words[at].matches(':').count() == 2;
            if is_clock || words[at].starts_with("s)") || words[at].starts_with("kB") {
                words[at - 1] = "#";
                words[at] = "#";
            }
        }
        words.join(" ")
    };
    output.lines().map(steady_line).collect()
}

fn agrees(shown: &[String], printed: &[String]) -> bool {
    match shown {
        [] => printed.is_empty(),
        [gap, rest @ ..] if gap == "..." => (1..=printed.len()).any(|skipped| agrees(rest, &printed[skipped..])),
        [line, rest @ ..] => printed.first() == Some(line) && agrees(rest, &printed[1..]),
    }
}

/// What a script prints on both streams, with its folder called `/data`. Every command in it must succeed.
fn run_script(scratch: &Scratch, script: &str) -> String {
    let program = scratch.command("");
    let program_folder = Path::new(program.get_program()).parent().unwrap();
    let folder = scratch.path("data").canonicalize().unwrap();

    let mut shell = Command::new("bash");
    shell.args(["-e", "-o", "pipefail", "-c", &format!("exec 2>&1\n{script}")]);
    shell.env_clear().envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.env("PATH", format!("{}:/usr/bin:/bin", program_folder.display()));
    shell.current_dir(&folder).stdin(Stdio::null());
    Run::of(shell.output().unwrap()).succeeds().stdout.replace(folder.to_str().unwrap(), "/data")
}

#[test]
fn the_tutorial_and_the_guides_do_what_they_say() {
    let pages = files(&["README.md", "docs/first-ten-minutes.md", "docs/guides"]);
    assert!(pages.len() > 10);
    each(pages, |scratch, path| {
        copy_folder(&root().join("testdata/customers"), &scratch.path("data/testdata/customers"));
        let page = fs::read_to_string(&path).unwrap();
        let examples = examples(&page);
        assert!(examples.iter().any(|example| ["sh", "bash", "sql"].contains(&example.language)));

        for Example { language, code, output } in examples {
            match language {
                "sh" => {
                    let printed = run_script(scratch, code);
                    match output {
                        Some(shown) => assert!(agrees(&steady(shown), &steady(&printed)), "{code}prints:\n{printed}"),
                        None => assert!(!code.contains("||"), "its exit code is not shown:\n{code}"),
                    }
                }
                "bash" => assert!(
                    ["://", "cargo ", "pip "].iter().any(|sign| code.contains(sign)),
                    "this could be run:\n{code}"
                ),
                "python" => assert!(path.ends_with("README.md") || path.ends_with("python.md"), "it is never run"),
                _ => assert!(["text", "sql", "yaml", "csv"].contains(&language), "`{language}` is never run"),
            }
        }
    });
}

#[test]
fn output_agrees_only_if_it_is_whole_and_in_order() {
    let agree = |shown: &str, printed: &str| agrees(&steady(shown), &steady(printed));
    assert!(agree("2 rows (9 B, 0.01 s)\n...\nexit 3", "2 rows (9 B, 1.50 s)\na\nb\nexit 3"));
    assert!(!agree("2 rows (9 B, 0.01 s)", "3 rows (9 B, 0.01 s)"));
    assert!(!agree("a\nb", "b\na"));
    assert!(!agree("a", "a\nexit 3"));
    assert!(!agree("...\nexit 3", "a\nb"));
}

/// Each `sql` block prints the `text` block that follows it.
#[test]
fn the_guide_to_sql_shows_what_its_queries_give() {
    let scratch = Scratch::new();
    copy_folder(&root().join("testdata/shop"), &scratch.path(""));
    let page = fs::read_to_string(root().join("docs/guides/write-sql.md")).unwrap();
    let queries: Vec<_> = examples(&page).into_iter().filter(|example| example.language == "sql").collect();
    assert!(queries.len() >= 5);
    for query in queries {
        let printed = Run::of(scratch.command("sql").arg(query.code.trim()).output().unwrap()).succeeds();
        assert_eq!(printed.stdout + &printed.stderr, query.output.unwrap());
    }
}

/// Each file's comments give the commands that prepare it after `$`, and its answer after `>`.
#[test]
fn the_worked_queries_give_their_answers() {
    let queries = files(&["queries"]);
    assert!(queries.len() >= 5);
    each(queries, |scratch, query| {
        for folder in ["testdata", "queries"] {
            copy_folder(&root().join(folder), &scratch.path(folder));
        }
        let text = fs::read_to_string(query).unwrap();
        let after = |mark: &'static str| text.lines().filter_map(move |line| line.strip_prefix(mark));
        let last = after("-- $ driftline ").map(|words| scratch.run(words).succeeds()).reduce(|_, next| next);
        assert_eq!(last.unwrap().stdout.lines().collect::<Vec<_>>(), after("-- > ").collect::<Vec<_>>());
    });
}

#[test]
fn every_command_has_an_example_a_man_page_and_completions() {
    let scratch = Scratch::new();
    scratch.run("man pages").succeeds();
    let completions = scratch.run("completions bash").succeeds().stdout;
    let pages = scratch.files("pages");
    assert!(pages.len() > 15);
    for page in pages {
        let words = page.file_stem().unwrap().to_str().unwrap().trim_start_matches("driftline").replace('-', " ");
        assert!(scratch.run(&format!("{words} --help")).succeeds().stdout.contains("Example"), "{words}");
        assert!(words.split_whitespace().all(|word| completions.contains(word)));
    }
}

/// A page without its fenced blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// Whether a heading of the page has this anchor, as GitHub spells it.
fn has_anchor(page: &Path, anchor: &str) -> bool {
    let is_kept = |letter: &char| letter.is_alphanumeric() || "-_ ".contains(*letter);
    prose(page).lines().filter(|line| line.starts_with('#')).any(|heading| {
        let words: String = heading.chars().filter(is_kept).collect();
        words.trim().to_lowercase().replace(' ', "-") == anchor
    })
}

fn resolves(page: &Path, link: &str) -> bool {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { page.to_owned() } else { page.parent().unwrap().join(path) };
    target.exists() && (anchor.is_empty() || has_anchor(&target, anchor))
}

#[test]
fn every_link_and_anchor_resolves() {
    let mut pages = files(&["README.md", "CONTRIBUTING.md", "CHANGELOG.md", "docs"]);
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut count = 0;
    let mut broken = Vec::new();
    for page in pages {
        let outside_code: String = prose(&page).split('`').step_by(2).collect();
        for rest in outside_code.split("](").skip(1) {
            let (link, _) = rest.split_once(')').unwrap();
            count += 1;
            if !link.contains("://") && !resolves(&page, link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(count > 100);
    assert!(broken.is_empty(), "these lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn every_page_that_the_source_names_exists() {
    let is_in_path = |letter: char| letter.is_ascii_alphanumeric() || "/._-".contains(letter);
    let mut count = 0;
    for file in files(&["crates", "scripts", ".ci", ".github", "Cargo.toml", "pyproject.toml"]) {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        let words = text.split(|letter| !is_in_path(letter)).map(|word| word.trim_matches(['.', '/']));
        for page in words.filter(|word| word.starts_with("docs/") && word.ends_with(".md")) {
            count += 1;
            assert!(root().join(page).exists(), "{} names {page}", file.display());
        }
    }
    assert!(count > 5);
}
