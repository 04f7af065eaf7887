//! The SQL types that columns are drawn from.

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Integer,
    Decimal,
    Float,
    Boolean,
    Date,
    Timestamp,
    /// Any other type of fixed width.
    Fixed,
    Text,
    /// Any other type of variable width.
    Variable,
}

#[derive(Clone, Copy)]
pub struct Type {
    pub name: &'static str,
    pub class: Class,
    /// Turns `#`, a small non-negative BIGINT, into a value.
    pub from_code: &'static str,
    /// How many values `from_code` can give.
    pub values: usize,
    pub extremes: &'static [&'static str],
    pub collation: &'static str,
    /// Makes equal values, as `#`, print alike. A group, a MIN or a MAX may show any one of them.
    pub canonical: &'static str,
}

impl Type {
    const fn new(name: &'static str, class: Class, from_code: &'static str, extremes: &'static [&'static str]) -> Self {
        Self { name, class, from_code, values: usize::MAX, extremes, collation: "", canonical: "#" }
    }

    const fn with_values(self, values: usize) -> Self {
        Self { values, ..self }
    }

    pub fn cast(&self, sql: &str) -> String {
        format!("({sql})::{}{}", self.name, self.collation)
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self.class, Integer | Decimal | Float)
    }

    pub fn is_fixed_width(&self) -> bool {
        !matches!(self.class, Text | Variable)
    }
}

use Class::*;

const INFINITIES: &[&str] = &["infinity", "-infinity"];
const FLOAT_EXTREMES: &[&str] = &["nan", "-nan", "inf", "-inf", "-0.0", "0.0"];
const BIGINT_EXTREMES: &[&str] = &["-9223372036854775808", "9223372036854775807", "-1", "4294967296"];
const TEXT_EXTREMES: &[&str] = &["", "é", "twelve bytes", "twelve bytes+", "twelve bytes-", "K1"];
/// Folded into the years that TIMESTAMP_NS can hold.
const HOURS: &str = "TIMESTAMP '1969-12-30' + to_hours(# % 200000 * 12) + to_seconds(# // 200000)";
const SECONDS: &str = "TIME '00:00:00' + to_seconds(#)";

pub const BOOLEAN: Type = Type::new("BOOLEAN", Boolean, "# % 2 = 1", &[]).with_values(2);
const TINYINT: Type = Type::new("TINYINT", Integer, "# % 128 - 3", &["-128", "127"]).with_values(128);
const SMALLINT: Type = Type::new("SMALLINT", Integer, "# % 32768 - 3", &["-32768", "32767"]).with_values(32768);
pub const INTEGER: Type = Type::new("INTEGER", Integer, "# - 3", &["-2147483648", "2147483647"]);
pub const BIGINT: Type = Type::new("BIGINT", Integer, "# - 3", BIGINT_EXTREMES);
const UTINYINT: Type = Type::new("UTINYINT", Integer, "# % 256", &["255"]).with_values(256);
const USMALLINT: Type = Type::new("USMALLINT", Integer, "# % 65536", &["65535"]).with_values(65536);
const UINTEGER: Type = Type::new("UINTEGER", Integer, "#", &["4294967295"]);
const UBIGINT: Type = Type::new("UBIGINT", Integer, "#", &["18446744073709551615", "9223372036854775808"]);
const SPARSE: Type = Type::new("BIGINT", Integer, "(# - 3) * 100000000003", BIGINT_EXTREMES);
const WIDE: Type = Type::new(
    "HUGEINT",
    Integer,
    "(# // 2 - 3) * 18446744073709551616 + # % 2",
    &["-170141183460469231731687303715884105728", "170141183460469231731687303715884105727"],
);
const UHUGEINT: Type =
    Type::new("UHUGEINT", Integer, "# * 18446744073709551616", &["340282366920938463463374607431768211455"]);
/// Far from the limits: whether a running sum passes them depends on the order of the rows.
const SUMMABLE_HUGEINT: Type =
    Type::new("HUGEINT", Integer, "# - 3", &["1000000000000000000000000000007", "-36893488147419103232"]);
pub const DECIMAL_16: Type = Type::new("DECIMAL(4, 1)", Decimal, "(# % 1000 - 3) * 0.5", &["-999.9"]).with_values(1000);
const DECIMAL_32: Type = Type::new("DECIMAL(9, 2)", Decimal, "(# - 3) * 0.5", &["9999999.99"]);
const DECIMAL_64: Type = Type::new("DECIMAL(18, 3)", Decimal, "(# - 3) * 0.125", &["999999999999999.999"]);
const DECIMAL_128: Type = Type::new("DECIMAL(38, 4)", Decimal, "(# - 3) * 0.5", &["-99999999999999999999999.9999"]);
const FLOAT: Type = Type::new("FLOAT", Float, "(# - 1) * 0.1", FLOAT_EXTREMES);
pub const DOUBLE: Type = Type::new("DOUBLE", Float, "(# - 1) * 0.1", FLOAT_EXTREMES);
/// A small variance around a large mean, which sums of squares would lose.
const OFFSET_DOUBLE: Type = Type::new("DOUBLE", Float, "# + 100000.5", &[]);
pub const DATE: Type = Type::new("DATE", Date, "DATE '1969-12-30' + #::INTEGER", INFINITIES);
pub const TIMESTAMP: Type = Type::new("TIMESTAMP", Timestamp, HOURS, INFINITIES);
const TIMESTAMP_S: Type = Type::new("TIMESTAMP_S", Timestamp, HOURS, INFINITIES);
const TIMESTAMP_MS: Type = Type::new("TIMESTAMP_MS", Timestamp, HOURS, INFINITIES);
const TIMESTAMP_NS: Type = Type::new("TIMESTAMP_NS", Timestamp, HOURS, INFINITIES);
pub const TIMESTAMPTZ: Type = Type::new("TIMESTAMPTZ", Timestamp, "to_timestamp(# * 43200)", INFINITIES);
const TIME: Type = Type::new("TIME", Fixed, SECONDS, &["24:00:00"]).with_values(86400);
const TIMETZ: Type = Type::new("TIMETZ", Fixed, SECONDS, &["00:00:01+05", "23:00:00-03", "01:00:00+01"]);
const INTERVAL: Type = Type {
    canonical: "(((year(#) * 12 + month(#)) * 30 + day(#)) * 24 + hour(#))",
    ..Type::new("INTERVAL", Fixed, "if(i % 2 = 0, to_days(#::INTEGER), to_hours(# * 24))", &["1 month", "30 days"])
};
const UUID: Type = Type::new(
    "UUID",
    Fixed,
    "md5(#::VARCHAR)",
    &["00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"],
);
const ENUM: Type = Type::new("ENUM('d', 'b', 'a', 'c')", Fixed, "chr(97 + #::INTEGER % 4)", &[]).with_values(4);
pub const SHORT_TEXT: Type = Type::new("VARCHAR", Text, "'k' || #", TEXT_EXTREMES);
const LONG_TEXT: Type = Type::new("VARCHAR", Text, "'a long shared prefix ' || #", TEXT_EXTREMES);
const MIXED_TEXT: Type = Type::new("VARCHAR", Text, "repeat('x', # % 19) || #", TEXT_EXTREMES);
const NOCASE: Type = Type {
    collation: " COLLATE NOCASE",
    canonical: "lower(#)",
    ..Type::new("VARCHAR", Text, "if(i % 2 = 0, 'k', 'K') || #", TEXT_EXTREMES)
};
const BLOB: Type = Type::new("BLOB", Variable, "'b' || #", &["", "\\x00", "\\x00\\x00", "\\xFF"]);
const LIST: Type = Type::new("BIGINT[]", Variable, "[# // 3, nullif(# % 3, 0)]", &["[]", "[NULL]"]);
const STRUCT: Type = Type::new(
    "STRUCT(p BIGINT, q VARCHAR)",
    Variable,
    "{p: nullif(# // 3, 0), q: 'a field of some length ' || nullif(# % 3, 0)}",
    &[],
);
const ARRAY: Type = Type::new("BIGINT[2]", Variable, "[#, 7]", &[]);
const MAP: Type = Type::new("MAP(VARCHAR, BIGINT[])", Variable, "MAP {'a': range(# % 4)}", &[]).with_values(4);
pub const TEXT_OF_LENGTH: Type = Type::new("VARCHAR", Text, "repeat('x', #)", &[]);
pub const RECORD: Type = Type::new("STRUCT(a INTEGER, b VARCHAR)", Variable, "{a: nullif(#, 5), b: 'b' || #}", &[]);
/// The square of 10²⁰ is beyond a FLOAT. The other values are so plain that their products add up exactly.
pub const HUGE_FLOAT: Type = Type::new("FLOAT", Float, "if(# = 1, 1e20, # * 0.5)", &[]);
pub const SMALL_BIGINT: Type = Type::new("BIGINT", Integer, "#", &[]);

/// Types that can be compared with each other, and share values.
pub type Family = &'static [Type];

pub const KEY_FAMILIES: &[Family] = &[
    &[INTEGER],
    &[INTEGER, BIGINT],
    &[BIGINT],
    &[TINYINT, SMALLINT, INTEGER, BIGINT, UTINYINT, USMALLINT, UINTEGER, UBIGINT],
    &[TINYINT, SMALLINT, UTINYINT],
    &[SPARSE],
    &[SPARSE],
    &[WIDE],
    &[UHUGEINT],
    &[DECIMAL_16, DECIMAL_32, DECIMAL_64, DECIMAL_128],
    &[DOUBLE],
    &[FLOAT],
    &[DATE],
    &[DATE, TIMESTAMP],
    &[TIMESTAMP, TIMESTAMP_S, TIMESTAMP_MS, TIMESTAMP_NS],
    &[TIMESTAMPTZ],
    &[TIME],
    &[TIMETZ],
    &[INTERVAL],
    &[UUID],
    &[ENUM],
    &[BOOLEAN],
    &[SHORT_TEXT],
    &[SHORT_TEXT, NOCASE],
    &[LONG_TEXT],
    &[MIXED_TEXT],
    &[BLOB],
    &[LIST],
    &[STRUCT],
];

/// The types that joins on inequalities are most often on.
pub const TIME_FAMILIES: &[Family] = &[
    &[INTEGER],
    &[BIGINT],
    &[SMALLINT, INTEGER, BIGINT],
    &[UINTEGER, UBIGINT],
    &[DECIMAL_32, DECIMAL_64],
    &[DOUBLE],
    &[FLOAT],
    &[DATE],
    &[DATE, TIMESTAMP],
    &[TIMESTAMP],
    &[TIMESTAMPTZ],
];

pub const NUMBERS: Family = &[
    TINYINT,
    SMALLINT,
    INTEGER,
    INTEGER,
    BIGINT,
    BIGINT,
    UTINYINT,
    UINTEGER,
    UBIGINT,
    SUMMABLE_HUGEINT,
    DECIMAL_16,
    DECIMAL_32,
    DECIMAL_64,
    DECIMAL_128,
    FLOAT,
    DOUBLE,
    DOUBLE,
    OFFSET_DOUBLE,
];

pub const PAYLOADS: Family = &[
    BOOLEAN, TINYINT, BIGINT, WIDE, DECIMAL_64, DOUBLE, INTERVAL, ENUM, SHORT_TEXT, LONG_TEXT, MIXED_TEXT, BLOB, LIST,
    STRUCT, ARRAY, MAP,
];
