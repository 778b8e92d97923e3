//! The four kinds of workbook behind one face.

use driftline_core::Result;

use super::area::Area;
use super::row::Visitor;

/// A sheet that has cells, as a chart does not.
#[derive(Clone, Debug)]
pub(super) struct Tab {
    pub name: String,
    pub is_hidden: bool,
}

#[derive(Clone, Debug)]
pub(super) struct DefinedTable {
    pub name: String,
    /// With its header and totals rows.
    pub area: Area,
    pub headers: Vec<String>,
    pub has_header: bool,
    pub has_totals: bool,
}

/// A sheet is given by its position among the tabs.
pub(super) trait Book {
    fn tabs(&self) -> &[Tab];

    fn tables(&mut self, _sheet: usize) -> Result<Vec<DefinedTable>> {
        Ok(Vec::new())
    }

    fn merged_areas(&mut self, sheet: usize) -> Result<Vec<Area>>;

    /// Whether its formulas are marked to be calculated on opening.
    fn awaits_calculation(&self, _sheet: usize) -> bool {
        false
    }

    fn visit(&mut self, sheet: usize, visitor: Visitor) -> Result<()>;
}
