//! What the host found under an aggregate. The host computes every expression, so each is here only a column that a
//! leaf delivers: an *input*.

use crate::column::Kind;
pub use crate::expression::polynomial::TAME_MAGNITUDE;
use crate::ordered::Inequality;

/// A join of more leaves runs natively.
pub const MAX_LEAVES: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Query {
    pub leaves: Vec<Leaf>,
    /// The conditions of the inner joins, lowest join first.
    pub equalities: Vec<Equality>,
    pub outer_joins: Vec<OuterJoin>,
    /// Of inner and outer joins alike. Each is between inputs of one word, and holds exactly where its band says so.
    pub inequalities: Vec<Inequality<InputRef>>,
    pub groups: Vec<InputRef>,
    pub aggregates: Vec<Aggregate>,
    pub checks: Vec<ProductCheck>,
    /// The same joins as the host would run them, for the cost gate.
    pub native_joins: Vec<NativeJoin>,
    /// The pairs of rows on which those joins would test inequalities.
    pub compared_pairs: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Leaf {
    pub inputs: Vec<Input>,
    /// A boolean input; only rows where it is true take part.
    pub filter: Option<usize>,
    /// An input that says how many rows each row stands for. It is never zero.
    pub weight: Option<usize>,
    /// Leaves that inner joins connect share a block. The aggregate sits on block zero.
    pub block: usize,
    /// The estimated rows that it delivers.
    pub rows: f64,
    /// The rows of the table or file that it filters. For a join, those of the table that has its key, if they are more.
    pub unfiltered_rows: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub kind: Kind,
    /// Whether it can be NULL. The kernels rely on a `false`.
    pub nullable: bool,
    /// It is NULL in the row of NULLs that a LEFT join adds, and in no other. The kernels rely on a `true`.
    pub null_only_if_unmatched: bool,
    /// Estimated distinct values before the leaf's filters, if anything is known.
    pub distinct: Option<f64>,
    /// Estimated nanoseconds to compute one value, beyond reading its columns.
    pub cost: f64,
    /// Whether the values are thought to fill their range.
    pub dense: bool,
    /// No value is further from zero, which the kernels rely on. It is infinite if nothing is known.
    pub magnitude: f64,
    /// The least and greatest value that statistics suggest, for integers of one word.
    pub range: Option<(i64, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputRef {
    pub leaf: usize,
    pub input: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Equality {
    pub left: InputRef,
    pub right: InputRef,
    /// `IS NOT DISTINCT FROM`.
    pub null_safe: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Semi,
    Anti,
}

/// These match every kind by name, so that a new one does not compile until each question has its answer.
impl JoinKind {
    /// Whether a parent row without a partner is dropped.
    pub fn needs_partner(self) -> bool {
        match self {
            Self::Inner | Self::Semi => true,
            Self::Left | Self::Anti => false,
        }
    }

    /// Whether the child's rows and columns are part of the join, and do not only filter the parent.
    pub fn passes_columns(self) -> bool {
        match self {
            Self::Inner | Self::Left => true,
            Self::Semi | Self::Anti => false,
        }
    }

    /// Whether a parent row without a partner is joined to a row of NULLs.
    pub fn pads_with_nulls(self) -> bool {
        match self {
            Self::Left => true,
            Self::Inner | Self::Semi | Self::Anti => false,
        }
    }
}

/// Hangs the block of `child` under `parent`. A LEFT join's miss stands for one row in which every column of the
/// leaves below is NULL, and which matches nothing.
#[derive(Clone, Debug)]
pub struct OuterJoin {
    pub kind: JoinKind,
    pub parent: usize,
    pub child: usize,
    /// Each has the parent's input on the left.
    pub keys: Vec<Equality>,
    /// A boolean input of the parent; where it is not true, the row has no partner.
    pub guard: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct NativeJoin {
    pub probe_rows: f64,
    pub build_rows: f64,
    pub output_rows: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Count,
    /// Exact, as 128 bits. A product of several factors is promised to lie within 64 bits, or has a [`ProductCheck`].
    IntegerSum,
    /// In a product of more than two factors, none is beyond [`TAME_MAGNITUDE`].
    FloatSum,
    /// These two also take a sum of several products, each one factor of another leaf. All are signed integers whose sum
    /// fits, or they are two finite doubles.
    Min,
    Max,
    /// The second factor of the row with the least first factor, NULL included.
    ArgMin,
    ArgMax,
    BitAnd,
    BitOr,
    BitXor,
    /// For each value, sets the bit that its lowest six bits number. Only the planner asks for it.
    Bitmap,
    Spread(Spread),
    /// Of one product, whose two factors are `y` and `x`.
    Regression(Regression),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    VarSamp,
    VarPop,
    StddevSamp,
    StddevPop,
    StandardError,
    Mean,
    /// The sum of the squared distances from the mean.
    Squares,
}

/// Named as in SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Regression {
    Count,
    Sxy,
    CovarPop,
    CovarSamp,
    Corr,
    R2,
    Slope,
    Intercept,
}

/// A function of the joined rows that one of the `branches` accepts. Only counts and sums have other than one branch.
#[derive(Clone, Debug)]
pub struct Aggregate {
    pub function: Function,
    /// No row is in two of them, as with the arms of a CASE.
    pub branches: Vec<Branch>,
}

/// For the rows that meet all the conditions, the argument is the sum of the products.
#[derive(Clone, Debug, Default)]
pub struct Branch {
    /// They include that no factor is NULL.
    pub conditions: Vec<Condition>,
    pub products: Vec<Product>,
}

#[derive(Clone, Debug)]
pub struct Product {
    pub coefficient: i64,
    pub factors: Vec<InputRef>,
}

/// The query fails if, in any joined row, the product of two integers of different leaves is out of this range.
#[derive(Clone, Copy, Debug)]
pub struct ProductCheck {
    /// Each fits a signed word.
    pub factors: [InputRef; 2],
    pub range: (i64, i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Condition {
    NotNull(InputRef),
    True(InputRef),
}

impl Condition {
    pub fn input(self) -> InputRef {
        let (Self::NotNull(input) | Self::True(input)) = self;
        input
    }
}

impl Query {
    pub fn has_weights(&self) -> bool {
        self.leaves.iter().any(|leaf| leaf.weight.is_some())
    }

    pub fn input(&self, at: InputRef) -> Input {
        self.leaves[at.leaf].inputs[at.input]
    }
}
