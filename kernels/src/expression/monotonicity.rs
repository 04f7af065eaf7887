//! Finds the parts of an ASOF join's extra predicate that end the search for a left row, such as a maximum age.

use super::{Class, Comparison, Constant, Op, Scalar, Slope};

const DAYS_IN_MONTH: i128 = 30;
const MICROS_IN_DAY: i128 = 86_400_000_000;

/// The join's inequality.
pub struct Timeline {
    pub left_time: Scalar,
    pub right_time: Scalar,
    /// The columns with a lower index are the left side's.
    pub left_columns: usize,
    /// The search goes towards later right rows.
    pub forward: bool,
}

/// A predicate as two lists of conditions, all of which must hold.
#[derive(Default)]
pub struct Predicate {
    /// If one of these fails for a right row, the predicate fails for that row and for all that are further away.
    pub bounds: Vec<Scalar>,
    pub filters: Vec<Scalar>,
}

impl Slope {
    fn reversed(self) -> Self {
        match self {
            Self::Rising => Self::Falling,
            Self::Falling => Self::Rising,
            Self::Level | Self::Unknown => self,
        }
    }

    /// The slope of a value that two others move, with these slopes.
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Level, slope) | (slope, Self::Level) => slope,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }

    /// The slope of a function's result, given the slope of an argument and the function's `own` slope in it.
    fn through(self, own: Self) -> Self {
        match (self, own) {
            (Self::Level, _) | (_, Self::Rising) => self,
            (_, Self::Falling) => self.reversed(),
            _ => Self::Unknown,
        }
    }
}

impl Timeline {
    /// Sorts the `conditions` of a predicate into bounds and filters.
    pub fn split(&self, conditions: &[Scalar]) -> Predicate {
        let mut predicate = Predicate::default();
        conditions.iter().for_each(|condition| self.add(condition, &mut predicate));
        predicate
    }

    fn add(&self, condition: &Scalar, predicate: &mut Predicate) {
        let arguments = &condition.arguments[..];
        let bounds = &mut predicate.bounds;
        let is_bound = match (&condition.op, arguments) {
            _ if condition.is_volatile() => false,
            _ if self.reads_only_left(condition) => true,
            (Op::And, _) => return arguments.iter().for_each(|part| self.add(part, predicate)),
            (&Op::Between([lower, upper]), [value, low, high]) => {
                self.add(&value.compare(lower, low), predicate);
                return self.add(&value.compare(upper, high), predicate);
            }
            (Op::Compare(Comparison::Less | Comparison::LessOrEqual), [a, b]) => self.is_bound(condition, a, b, bounds),
            (Op::Compare(Comparison::Greater | Comparison::GreaterOrEqual), [a, b]) => {
                self.is_bound(condition, b, a, bounds)
            }
            _ => false,
        };
        if is_bound { &mut predicate.bounds } else { &mut predicate.filters }.push(condition.clone());
    }

    /// Whether a comparison that puts `lesser` below `greater` is a bound. If not, any looser bounds that follow from
    /// it are added to `bounds`.
    fn is_bound(&self, comparison: &Scalar, lesser: &Scalar, greater: &Scalar, bounds: &mut Vec<Scalar>) -> bool {
        if self.left_time.ty.class == Class::ZonedTimestamp
            && self.is_difference(lesser, self.forward)
            && matches!(greater.op, Op::Constant(_))
        {
            return is_zoned_bound(lesser, greater, bounds);
        }
        let mut has_gaps = false;
        if self.slope(lesser, &mut has_gaps).and(self.slope(greater, &mut has_gaps).reversed()) != Slope::Rising {
            return false;
        }
        if has_gaps {
            // A NULL or a NaN, which an infinite time can give, says nothing of the rows beyond.
            let mut goes_on = vec![comparison.is_not(false)];
            for side in &comparison.arguments {
                if self.reads_only_left(side) {
                    bounds.push(side.is_not_null());
                } else if side.ty.is_float() {
                    goes_on
                        .push(side.compare(Comparison::Equal, &Scalar::constant(Constant::Number(f64::NAN), side.ty)));
                }
            }
            bounds.extend(Scalar::connect(Op::Or, goes_on));
        }
        !has_gaps
    }

    /// Whether `scalar` is one side's time minus the other's.
    fn is_difference(&self, scalar: &Scalar, right_first: bool) -> bool {
        let (left, right) = (&self.left_time, &self.right_time);
        scalar.function_name() == Some("-")
            && scalar.arguments.iter().eq(if right_first { [right, left] } else { [left, right] })
    }

    fn reads_only_left(&self, scalar: &Scalar) -> bool {
        scalar.columns().iter().all(|column| column.index < self.left_columns)
    }

    /// How `scalar` moves, for one left row, as the right row gets further away. Sets `has_gaps` if it may be NULL or
    /// NaN for one right row and not for another.
    fn slope(&self, scalar: &Scalar, has_gaps: &mut bool) -> Slope {
        if self.reads_only_left(scalar) {
            return Slope::Level;
        }
        *has_gaps |= scalar.ty.is_float();
        if *scalar == self.right_time {
            return if self.forward { Slope::Rising } else { Slope::Falling };
        }
        match (&scalar.op, &scalar.arguments[..]) {
            (Op::Cast { or_null: false }, [value])
                if (value.ty.is_numeric() && scalar.ty.is_numeric())
                    || (value.ty.class, scalar.ty.class) == (Class::Date, Class::Timestamp) =>
            {
                self.slope(value, has_gaps)
            }
            (Op::Call(function), [value])
                if function.name == "abs" && (self.is_difference(value, false) || self.is_difference(value, true)) =>
            {
                Slope::Rising
            }
            (Op::Call(function), arguments) => {
                *has_gaps |= function.name != "-" && function.name != "+";
                let own = function.slopes.iter().copied().chain(std::iter::repeat(Slope::Unknown));
                let slopes =
                    arguments.iter().zip(own).map(|(argument, own)| self.slope(argument, has_gaps).through(own));
                slopes.fold(Slope::Level, Slope::and)
            }
            _ => Slope::Unknown,
        }
    }
}

/// An age between zoned timestamps counts calendar days, so across a change of the clocks it can fall back by up to a
/// day as the rows get further apart. It never falls to below one day, so a shorter limit is a bound as it stands.
fn is_zoned_bound(age: &Scalar, limit: &Scalar, bounds: &mut Vec<Scalar>) -> bool {
    let Op::Constant(Constant::Interval { months, days, micros }) = limit.op else {
        return limit.op == Op::Constant(Constant::Null);
    };
    let length = (i128::from(months) * DAYS_IN_MONTH + i128::from(days)) * MICROS_IN_DAY + i128::from(micros);
    if length >= MICROS_IN_DAY
        && let Some(days) = days.checked_add(1)
    {
        let looser = Scalar::constant(Constant::Interval { months, days, micros }, limit.ty);
        bounds.push(age.compare(Comparison::LessOrEqual, &looser));
    }
    length < MICROS_IN_DAY
}
