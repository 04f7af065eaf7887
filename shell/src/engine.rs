//! DuckDB as the shell sees it. `shell/engine/` translates each call to DuckDB's C++ API.

use cxx::UniquePtr;

pub use ffi::*;

use crate::error::{Result, fail};

#[cxx::bridge(namespace = "merganser::shell")]
mod ffi {
    /// An option that is fixed when a database is opened.
    #[derive(Clone)]
    struct Setting {
        name: String,
        value: String,
    }

    struct Column {
        name: String,
        /// The name of the type without its parameters, such as `DECIMAL` or `LIST`.
        type_id: String,
        is_number: bool,
        /// The type is JSON itself, or nested.
        is_structured: bool,
    }

    #[namespace = "duckdb"]
    #[repr(u8)]
    enum StatementReturnType {
        QUERY_RESULT,
        /// The one value of the result counts the rows that the statement changed.
        CHANGED_ROWS,
        NOTHING,
    }

    /// Where `duckbox` spells out numbers, as in "1.20 million".
    #[namespace = "duckdb"]
    #[repr(i32)]
    enum LargeNumberRendering {
        NONE,
        FOOTER,
        ALL,
    }

    /// How the `duckbox` mode draws a result.
    struct BoxLayout<'a> {
        max_rows: usize,
        /// 0 is the terminal's width.
        max_width: usize,
        /// How many rows decide the widths of the columns.
        measured_rows: usize,
        null_value: &'a str,
        /// Stands under a result of which a part is hidden.
        hint: &'a str,
        /// For either separator, 0 leaves numbers as they are.
        decimal_separator: u8,
        thousand_separator: u8,
        transposed: bool,
        large_numbers: LargeNumberRendering,
    }

    #[namespace = "duckdb"]
    #[cxx_name = "SimplifiedTokenType"]
    #[repr(u8)]
    enum TokenKind {
        #[cxx_name = "SIMPLIFIED_TOKEN_IDENTIFIER"]
        Identifier,
        #[cxx_name = "SIMPLIFIED_TOKEN_NUMERIC_CONSTANT"]
        Number,
        #[cxx_name = "SIMPLIFIED_TOKEN_STRING_CONSTANT"]
        String,
        #[cxx_name = "SIMPLIFIED_TOKEN_OPERATOR"]
        Operator,
        #[cxx_name = "SIMPLIFIED_TOKEN_KEYWORD"]
        Keyword,
        #[cxx_name = "SIMPLIFIED_TOKEN_COMMENT"]
        Comment,
    }

    /// A token reaches to the start of the next one.
    struct Token {
        start: usize,
        kind: TokenKind,
    }

    /// An object of the catalog, and the statement that creates it.
    struct Definition {
        oid: u64,
        schema_oid: u64,
        /// DuckDB's word for the kind of object, such as `Table` or `Macro Function`.
        kind: String,
        name: String,
        sql: String,
    }

    // These enums are DuckDB's own. The C++ compiler checks the values above against them.
    #[namespace = "duckdb"]
    extern "C++" {
        type StatementReturnType;
        type LargeNumberRendering;
        #[cxx_name = "SimplifiedTokenType"]
        type TokenKind;
    }

    unsafe extern "C++" {
        include!("engine/session.hpp");

        /// A database, and the one connection to it.
        type Session;
        fn open(path: &str, settings: &[Setting]) -> Result<UniquePtr<Session>>;
        fn parse(self: &Session, sql: &[u8]) -> Result<UniquePtr<Statements>>;
        /// Makes these rows the table `_` for as long as they live. Returns false, and does nothing, for a stream.
        fn offer_as_last(self: &Session, rows: &Rows) -> bool;
        /// Tells whether a statement has named `_` since the previous call.
        fn take_last_was_read(self: &Session) -> bool;
        /// The sequences, types, tables, macros, views and indexes of the current database, in that order.
        fn definitions(self: &Session) -> Result<Vec<Definition>>;
        /// Cancels the running query. May be called from a signal handler.
        fn interrupt();

        /// Parses one statement at a time, since each may change how the next is read.
        type Statements;
        fn advance(self: Pin<&mut Statements>) -> Result<bool>;
        fn text(self: &Statements) -> &[u8];
        fn is_explain(self: &Statements) -> bool;
        /// Plans the current statement. With `may_spill`, its result counts against the memory limit.
        fn submit(self: Pin<&mut Statements>, may_spill: bool) -> Result<UniquePtr<Rows>>;

        type Rows;
        /// Runs the statement, to its end unless it may stream and can. It is called once, before all else.
        fn run(self: Pin<&mut Rows>, may_stream: bool) -> Result<StatementReturnType>;
        fn columns(self: &Rows) -> Vec<Column>;
        /// Moves to the next batch of rows, as text, and returns its size: 0 at the end.
        fn fetch(self: Pin<&mut Rows>, as_json: bool) -> Result<usize>;
        fn is_null(self: &Rows, row: usize, column: usize) -> bool;
        fn value(self: &Rows, row: usize, column: usize) -> &[u8];
        /// The value as a SQL expression that spells out its type.
        fn literal(self: &Rows, row: usize, column: usize) -> Result<String>;
        /// Draws a whole result, which must not be streaming.
        fn draw_box(self: &Rows, layout: &BoxLayout) -> Result<UniquePtr<CxxString>>;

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
    /// Runs one of the shell's own statements to its end.
    pub fn query(&self, sql: &str) -> Result<UniquePtr<Rows>> {
        self.start(sql, false)
    }

    /// Starts one of the shell's own queries, whose rows are computed as they are fetched.
    pub fn stream(&self, sql: &str) -> Result<UniquePtr<Rows>> {
        self.start(sql, true)
    }

    fn start(&self, sql: &str, may_stream: bool) -> Result<UniquePtr<Rows>> {
        let mut statements = self.parse(sql.as_bytes())?;
        if !statements.pin_mut().advance()? {
            return fail("Invalid Input Error: the query is empty");
        }
        let mut rows = statements.pin_mut().submit(false)?;
        rows.pin_mut().run(may_stream)?;
        Ok(rows)
    }

    /// The first `N` columns of a query that has at least as many, as text. NULL is the empty text.
    pub fn table<const N: usize>(&self, sql: &str) -> Result<Vec<[String; N]>> {
        let mut rows = self.query(sql)?;
        let mut table = Vec::new();
        while let count @ 1.. = rows.pin_mut().fetch(false)? {
            let text = |row, column| String::from_utf8_lossy(rows.cell(row, column).unwrap_or_default()).into_owned();
            table.extend((0..count).map(|row| std::array::from_fn(|column| text(row, column))));
        }
        Ok(table)
    }

    pub fn first_column(&self, sql: &str) -> Result<Vec<String>> {
        Ok(self.table::<1>(sql)?.into_flattened())
    }

    /// The answer of a user's query, which must be one value that is not NULL.
    pub fn single_value(&self, sql: &str) -> Result<String> {
        let mut rows = self.query(sql)?;
        let is_single = rows.columns().len() == 1 && rows.pin_mut().fetch(false)? == 1;
        let value = is_single.then(|| rows.cell(0, 0)).flatten().map(|text| String::from_utf8_lossy(text).into_owned());
        match value {
            Some(value) if rows.pin_mut().fetch(false)? == 0 => Ok(value),
            _ => fail(format!("Invalid Input Error: \"{sql}\" must give exactly one value, and not NULL")),
        }
    }
}

pub fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
