//! What the planners need to know of a SQL type.

use crate::column::Kind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type {
    pub class: Class,
    /// How a value reaches the kernels.
    pub kind: Kind,
    /// Two values are equal exactly when the kernels find them equal.
    pub is_key: bool,
    /// A value comes back from the kernels exactly as it went in.
    pub round_trips: bool,
    /// The host's number for the type. `None` for the constants below.
    pub origin: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Boolean,
    Integer,
    /// Stored as an integer: the value times ten to the power of `scale`.
    Decimal {
        digits: u8,
        scale: u8,
    },
    Float,
    Date,
    /// In microseconds.
    Timestamp,
    /// In microseconds. Arithmetic on it follows the calendar of a time zone.
    ZonedTimestamp,
    Interval,
    String,
    /// Any other type whose values have no parts and are equal only if identical, such as TIME, UUID and BLOB.
    Plain,
    /// Nested types, and all that is not known.
    Other,
}

impl Type {
    pub const BOOLEAN: Self = Self::built_in(Class::Boolean, Kind::U8);
    pub const UINTEGER: Self = Self::built_in(Class::Integer, Kind::U32);
    pub const BIGINT: Self = Self::built_in(Class::Integer, Kind::I64);
    pub const HUGEINT: Self = Self::built_in(Class::Integer, Kind::I128);
    pub const DOUBLE: Self = Self::built_in(Class::Float, Kind::F64);

    pub const fn built_in(class: Class, kind: Kind) -> Self {
        Self { class, kind, is_key: true, round_trips: true, origin: None }
    }

    pub fn is_integer(self) -> bool {
        self.class == Class::Integer
    }

    pub fn is_unsigned(self) -> bool {
        self.is_integer() && !self.kind.is_signed()
    }

    pub fn is_decimal(self) -> bool {
        matches!(self.class, Class::Decimal { .. })
    }

    /// Whether it is a number on which addition and multiplication do not round.
    pub fn is_exact(self) -> bool {
        self.is_integer() || self.is_decimal()
    }

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    pub fn is_double(self) -> bool {
        self.kind == Kind::F64
    }

    pub fn is_numeric(self) -> bool {
        self.is_exact() || self.is_float()
    }

    pub fn scale(self) -> u8 {
        if let Class::Decimal { scale, .. } = self.class { scale } else { 0 }
    }

    /// A number of this type as it is stored.
    pub fn stored(self, value: f64) -> f64 {
        value * 10f64.powi(self.scale().into())
    }

    /// No value, as stored, is further from zero. Infinite unless the type is exact.
    pub fn magnitude(self) -> f64 {
        match self.class {
            Class::Decimal { digits, .. } => 10f64.powi(digits.into()),
            Class::Integer => 2f64.powi(8 * self.kind.bytes() as i32 - i32::from(self.kind.is_signed())),
            _ => f64::INFINITY,
        }
    }

    /// The least and the greatest stored value of an exact type, if they fit a signed word.
    pub fn range_in_one_word(self) -> Option<(i64, i64)> {
        let bits = 8 * self.kind.bytes() as u32;
        match self.class {
            Class::Decimal { digits, .. } => 10i64.checked_pow(digits.into()).map(|limit| (1 - limit, limit - 1)),
            Class::Integer if self.kind.is_signed() && bits <= 64 => {
                Some((i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)))
            }
            Class::Integer if bits < 64 => Some((0, (1 << bits) - 1)),
            _ => None,
        }
    }

    /// What a cast to `target` multiplies a stored value by, if both types are exact and the cast does not round.
    pub fn cast_factor(self, target: Self) -> Option<i64> {
        let digits = target.scale().checked_sub(self.scale()).filter(|_| self.is_exact() && target.is_exact())?;
        10i64.checked_pow(digits.into())
    }
}
