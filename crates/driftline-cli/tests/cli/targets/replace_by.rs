//! `--replace-by`.

use super::{Target, on_targets};
use crate::support::{DATA, fields};

on_targets!(all[a_file_replaces_the_groups_that_it_has]);

fn a_file_replaces_the_groups_that_it_has(target: &Target) {
    target.deliver("a.csv", "shop,n\nx,1\nx,2\ny,10\n,100\n", "--replace-by shop").succeeds();
    target.scratch.write("drops/c.csv", "shop,n\nx,3\n,200\n");
    let ended = target.deliver("d.csv", "shop,n\nx,4\nx,5\n", "").succeeds();
    assert_eq!(fields(&ended.json()["changes"], "inserted superseded removed"), "3 1 3");
    assert_eq!(target.query("select n from t order by n"), ["4", "5", "10", "200"]);
    target.deliver("b.csv", "shop,n\nx,6\n", "").exits(DATA).says(&["b.csv", "d.csv"]);
}
