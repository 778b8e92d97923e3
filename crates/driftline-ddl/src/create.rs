//! `CREATE TABLE`, and comments.

use crate::spec::{Comments, IfAbsent};
use crate::{Definition, Table};

impl Table {
    /// `CREATE TABLE`, and then the comments where they are statements of their own.
    pub fn create(&self) -> Vec<String> {
        self.with_comments(self.create_table(""))
    }

    /// As [`Self::create`], but safe to repeat.
    pub fn create_if_absent(&self) -> Vec<String> {
        self.with_comments(match self.dialect().spec().ddl().if_absent {
            IfAbsent::Clause => self.create_table("IF NOT EXISTS "),
            IfAbsent::Wrapped(wrap) => wrap(self.name.parts(), &self.create_table("")),
        })
    }

    fn create_table(&self, condition: &str) -> String {
        let dialect = self.dialect();
        let ddl = dialect.spec().ddl();
        let mut lines: Vec<String> = self.columns.iter().map(|column| self.spell(column)).collect();
        let key = self.columns.iter().filter(|column| column.primary_key);
        let key: Vec<String> = key.map(|column| dialect.quote(&column.name)).collect();
        if !key.is_empty() {
            lines.push(format!("PRIMARY KEY ({})", key.join(", ")));
        }
        let comment = self.inline_comment(self.comment.as_deref());
        let (inside, after) = match ddl.comments {
            Comments::InSource => (comment.as_str(), ""),
            Comments::Clause | Comments::Statement(_) => ("", comment.as_str()),
        };
        let options = (ddl.table_options)(after);
        format!("CREATE TABLE {condition}{} ({inside}\n  {}\n){options}", self.name, lines.join(",\n  "))
    }

    /// A column as `CREATE TABLE` lists it.
    pub fn spell(&self, column: &Definition) -> String {
        let dialect = self.dialect();
        let comment = self.inline_comment(column.comment.as_deref());
        format!("{} {}", dialect.quote(&column.name), (dialect.spec().ddl().declare)(column, &comment))
    }

    fn inline_comment(&self, comment: Option<&str>) -> String {
        let Some(comment) = comment else { return String::new() };
        match self.dialect().spec().ddl().comments {
            Comments::Clause => format!(" COMMENT {}", self.dialect().comment(comment)),
            Comments::InSource => format!(" /* {} */", comment.replace(char::is_control, " ").replace("*/", "* /")),
            Comments::Statement(_) => String::new(),
        }
    }

    fn with_comments(&self, create: String) -> Vec<String> {
        let mut statements = vec![create];
        statements.extend(self.comment_on(None));
        statements.extend(self.columns.iter().filter_map(|column| self.comment_on(Some(column))));
        statements
    }

    /// The statement that gives a column, or else the table, its comment, where that takes one.
    pub(crate) fn comment_on(&self, column: Option<&Definition>) -> Option<String> {
        let dialect = self.dialect();
        let comment = column.map_or(&self.comment, |column| &column.comment).as_deref()?;
        let column = column.map(|column| dialect.identifier(&column.name));
        match dialect.spec().ddl().comments {
            Comments::Clause | Comments::InSource => None,
            Comments::Statement(spell) => Some(spell(self.name.parts(), column.as_ref(), &dialect.comment(comment))),
        }
    }
}
