//! How much memory a query may use before it spills, where no limit is set.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::LazyLock;

/// DataFusion counts a hash table only once it has grown, and while it grows it takes three times its size.
const SHARE_IN_PERCENT: usize = 25;

/// `None` where the system does not say how much there is.
pub(crate) fn default_limit() -> Option<usize> {
    static ROOM: LazyLock<Option<usize>> =
        LazyLock::new(|| of_machine().into_iter().chain(of_containers()).chain(of_process()).min());
    ROOM.map(|room| room / 100 * SHARE_IN_PERCENT)
}

/// The first number on the line of this file that begins so.
fn number_after(file: impl AsRef<Path>, start: &str) -> Option<usize> {
    let text = read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(start))?.split_whitespace().next()?.parse().ok()
}

fn of_machine() -> Option<usize> {
    number_after("/proc/meminfo", "MemTotal:")?.checked_mul(1024)
}

/// The limits of the control groups that hold the process, in either version of them.
fn of_containers() -> Vec<usize> {
    let mut limits = Vec::new();
    for line in read_to_string("/proc/self/cgroup").unwrap_or_default().lines() {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        limits.extend(groups.filter_map(|group| number_after(Path::new(root).join(group).join(file), "")));
    }
    limits
}

fn of_process() -> impl Iterator<Item = usize> {
    ["Max data size", "Max address space"].into_iter().filter_map(|limit| number_after("/proc/self/limits", limit))
}
