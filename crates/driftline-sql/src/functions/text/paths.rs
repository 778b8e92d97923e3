//! The parts of a file's path.

use crate::functions::Library;

const BOTH: &[char] = &['/', '\\'];

pub(super) fn define(library: &mut Library) {
    library.scalar("parse_filename(path)", |path: &str| file_name(path, false, BOTH));
    library.scalar("parse_filename(path, separator)", |path: &str, name: &str| file_name(path, false, slashes(name)));
    library.scalar("parse_filename(path, trim_extension)", |path: &str, trims: bool| file_name(path, trims, BOTH));
    library.scalar("parse_filename(path, trim_extension, separator)", |path: &str, trims: bool, name: &str| {
        file_name(path, trims, slashes(name))
    });
    library.scalar("parse_dirname(path)", |path: &str| top_folder(path, BOTH));
    library.scalar("parse_dirname(path, separator)", |path: &str, name: &str| top_folder(path, slashes(name)));
    library.scalar("parse_dirpath(path)", |path: &str| folder(path, BOTH));
    library.scalar("parse_dirpath(path, separator)", |path: &str, name: &str| folder(path, slashes(name)));
    library.scalar("parse_path(path)", |path: &str| parts(path, BOTH));
    library.scalar("parse_path(path, separator)", |path: &str, name: &str| parts(path, slashes(name)));
}

fn slashes(name: &str) -> &'static [char] {
    match name {
        "system" => &[std::path::MAIN_SEPARATOR],
        "forward_slash" => &['/'],
        "backslash" => &['\\'],
        _ => BOTH,
    }
}

fn file_name(path: &str, trims_extension: bool, slashes: &[char]) -> String {
    let name = path.rsplit(slashes).next().unwrap_or(path);
    name.rsplit_once('.').filter(|_| trims_extension).map_or(name, |(stem, _)| stem).into()
}

fn top_folder(path: &str, slashes: &[char]) -> String {
    path[..path.find(slashes).map_or(0, |offset| offset.max(1))].into()
}

fn folder(path: &str, slashes: &[char]) -> String {
    let is_root = path.len() == 1 && path.starts_with(slashes);
    if is_root { path } else { path.rsplit_once(slashes).map_or("", |(folder, _)| folder) }.into()
}

fn parts(path: &str, slashes: &[char]) -> Vec<Option<String>> {
    let root = path.get(..1).filter(|first| first.starts_with(slashes));
    let names = path.split(slashes).filter(|name| !name.is_empty());
    root.into_iter().chain(names).map(|part| Some(part.into())).collect()
}
