//! How the lines of a file are shared out among its sections.

/// The last column of a section that has a parent: the line of the nearest parent row above.
pub const PARENT_ROW: &str = "_parent_row";

/// Which lines make one section, and how they are cut into values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SectionRule {
    pub name: String,
    pub extent: Extent,
    /// Its first line names the columns.
    pub header: bool,
    /// A file may lack it.
    pub optional: bool,
    /// Sections are routed a sheet at a time.
    pub sheet: Option<String>,
    /// The name of an earlier section on the same sheet.
    pub parent: Option<String>,
    pub fields: Fields,
}

/// Which lines belong to a section. On one sheet, all sections are `Matching` or none is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    ToEnd,
    UntilBlankRow,
    /// This many rows, not counting the header.
    Rows(u64),
    /// Up to the line that this regular expression finds, which starts the next section.
    UntilMatch(String),
    /// Every line that this regular expression finds, unless an earlier section's does.
    Matching(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fields {
    /// The contract names this many columns, without [`PARENT_ROW`].
    Delimited(usize),
    Fixed(Vec<FixedColumn>),
}

impl Fields {
    pub fn count(&self) -> usize {
        match self {
            Self::Delimited(count) => *count,
            Self::Fixed(columns) => columns.len(),
        }
    }
}

/// A column of a fixed-width line. All sizes are in characters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FixedColumn {
    pub name: String,
    /// How many characters come before it.
    pub offset: usize,
    pub length: usize,
    /// A line that ends within the column must hold this much of it, or the value may be cut off.
    pub least_length: usize,
    /// How many of its digits come after a point that is not written.
    pub implied_scale: Option<u8>,
}
