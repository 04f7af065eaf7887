//! DuckDB as the shell sees it. `shell/engine/` translates each call to DuckDB's C++ API.

use cxx::UniquePtr;

pub use ffi::*;

use crate::error::Result;

#[cxx::bridge(namespace = "merganser::shell")]
mod ffi {
    /// An option that is fixed when a database is opened.
    #[derive(Clone)]
    struct Setting {
        name: String,
        value: String,
    }

    /// What an output mode must know of a column's type.
    enum ColumnKind {
        Text,
        Boolean,
        Number,
        /// A number that a JSON reader's double cannot hold.
        WideNumber,
        /// JSON itself, or a nested type.
        Structured,
    }

    struct Column {
        name: String,
        kind: ColumnKind,
    }

    /// The limits of the `duckbox` mode. A `max_width` of 0 is the terminal's.
    struct BoxLayout<'a> {
        max_rows: usize,
        max_width: usize,
        null_value: &'a str,
        for_terminal: bool,
    }

    enum TokenKind {
        Other,
        Keyword,
        Constant,
        Comment,
    }

    /// A token reaches to the start of the next one.
    struct Token {
        start: usize,
        kind: TokenKind,
    }

    unsafe extern "C++" {
        include!("engine/session.hpp");
        include!("engine/text.hpp");

        /// A database, and the one connection to it.
        type Session;
        fn open(path: &str, settings: &[Setting]) -> Result<UniquePtr<Session>>;
        fn parse(self: &Session, sql: &[u8]) -> Result<UniquePtr<Statements>>;
        /// Cancels the running query. May be called from a signal handler.
        fn interrupt();

        /// Parses one statement at a time, since each may change how the next is read.
        type Statements;
        fn advance(self: Pin<&mut Statements>) -> Result<bool>;
        fn text(self: &Statements) -> &[u8];
        fn is_explain(self: &Statements) -> bool;
        /// Runs the current statement. Null when it returns no rows.
        fn execute(self: Pin<&mut Statements>, stream: bool) -> Result<UniquePtr<Rows>>;

        type Rows;
        fn columns(self: &Rows) -> Vec<Column>;
        /// Moves to the next batch of rows, as text, and returns its size: 0 at the end.
        fn fetch(self: Pin<&mut Rows>, as_json: bool) -> Result<usize>;
        fn is_null(self: &Rows, row: usize, column: usize) -> bool;
        fn value(self: &Rows, row: usize, column: usize) -> &[u8];
        /// Draws a whole result, which must not be streaming.
        fn draw_box(self: Pin<&mut Rows>, layout: &BoxLayout) -> Result<UniquePtr<CxxString>>;

        fn version() -> String;
        fn tokenize(sql: &[u8]) -> Result<Vec<Token>>;
        fn quote_identifier(name: &str) -> String;
        /// The columns that valid UTF-8 takes on a terminal.
        fn display_width(text: &[u8]) -> usize;
    }
}

impl Rows {
    pub fn cell(&self, row: usize, column: usize) -> Option<&[u8]> {
        (!self.is_null(row, column)).then(|| self.value(row, column))
    }
}

impl Session {
    /// Runs one of the shell's own statements.
    pub fn query(&self, sql: &str) -> Result<UniquePtr<Rows>> {
        let mut statements = self.parse(sql.as_bytes())?;
        statements.pin_mut().advance()?;
        Ok(statements.pin_mut().execute(false)?)
    }

    pub fn first_column(&self, sql: &str) -> Result<Vec<String>> {
        let mut rows = self.query(sql)?;
        let mut values = Vec::new();
        while let count @ 1.. = rows.pin_mut().fetch(false)? {
            let cells = (0..count).filter_map(|row| rows.cell(row, 0));
            values.extend(cells.map(|cell| String::from_utf8_lossy(cell).into_owned()));
        }
        Ok(values)
    }
}
