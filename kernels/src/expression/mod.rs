//! A small form for the host's scalar expressions, and what can be proved of them.
//!
//! The host still computes every expression. It translates them into this form so that the planners can take them
//! apart, and translates back the pieces that the planners return.

pub mod addends;
pub mod calendar;
pub mod compression;
pub mod facts;
pub mod inequality;
pub mod monotonicity;
pub mod polynomial;
mod types;
pub(crate) mod units;

use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

pub use types::{Class, Type};

/// An expression. Clones share their nodes.
#[derive(Clone, Debug)]
pub struct Scalar(Rc<Node>);

#[derive(Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub arguments: Vec<Scalar>,
    /// `None` for a node that a planner made.
    pub origin: Option<Origin>,
    size: usize,
    volatile: bool,
}

/// The host's node that a [`Node`] was translated from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The host finds its node again by this number.
    pub number: usize,
    /// Two nodes have the same identity if they compute the same from the same arguments.
    pub identity: usize,
    /// What a message calls a column, or the text of a short string constant.
    pub label: String,
    /// The node may give different values for the same arguments, as `random()` does.
    pub volatile: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Column(ColumnId),
    Constant(Constant),
    /// A prepared statement's parameter.
    Parameter,
    Cast {
        /// `TRY_CAST`: a value that does not convert becomes NULL.
        or_null: bool,
    },
    /// See [`compression`].
    Narrow,
    Widen,
    Compare(Comparison),
    /// The first argument is compared with the second and with the third.
    Between([Comparison; 2]),
    In,
    And,
    Or,
    Not,
    IsNull,
    IsNotNull,
    Coalesce,
    /// The arguments are a condition and a value for each arm, and then the value for no arm.
    Case,
    Call(Function),
    /// Nothing is known of it.
    Other,
}

/// A column of one of a plan's operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ColumnId {
    /// Unique to the operator that makes the column.
    pub table: u64,
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Null,
    Boolean(bool),
    Integer(i64),
    /// Any other number, rounded. A date is its number of days.
    Number(f64),
    Interval {
        months: i32,
        days: i32,
        micros: i64,
    },
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Distinct,
    NotDistinct,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Its name in SQL, which for an operator is the symbol.
    pub name: String,
    /// The host declares that it can raise an error. Some functions do so without declaring it.
    pub fallible: bool,
    /// For each argument, how the result moves as that argument rises.
    pub slopes: Vec<Slope>,
}

/// How one value moves as another rises. A rising or falling value may also stay as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slope {
    Level,
    Rising,
    Falling,
    Unknown,
}

impl Scalar {
    pub fn new(op: Op, ty: Type, arguments: Vec<Self>, origin: Option<Origin>) -> Self {
        let size = arguments.iter().fold(1, |size: usize, argument| size.saturating_add(argument.size));
        let volatile = origin.as_ref().is_some_and(|origin| origin.volatile) || arguments.iter().any(Self::is_volatile);
        Self(Rc::new(Node { op, ty, arguments, origin, size, volatile }))
    }

    pub fn constant(value: Constant, ty: Type) -> Self {
        Self::new(Op::Constant(value), ty, Vec::new(), None)
    }

    pub fn condition(op: Op, arguments: Vec<Self>) -> Self {
        Self::new(op, Type::BOOLEAN, arguments, None)
    }

    pub fn compare(&self, comparison: Comparison, other: &Self) -> Self {
        Self::condition(Op::Compare(comparison), vec![self.clone(), other.clone()])
    }

    /// `self IS DISTINCT FROM value`.
    pub fn is_not(&self, value: bool) -> Self {
        self.compare(Comparison::Distinct, &Self::constant(Constant::Boolean(value), Type::BOOLEAN))
    }

    pub fn is_not_null(&self) -> Self {
        Self::condition(Op::IsNotNull, vec![self.clone()])
    }

    /// The conditions joined by [`Op::And`] or [`Op::Or`], if there are any.
    pub fn connect(op: Op, mut conditions: Vec<Self>) -> Option<Self> {
        if conditions.len() > 1 { Some(Self::condition(op, conditions)) } else { conditions.pop() }
    }

    /// The same node over other arguments of the same types.
    pub fn with_arguments(&self, arguments: Vec<Self>) -> Self {
        if arguments.iter().zip(&self.arguments).all(|(new, old)| Rc::ptr_eq(&new.0, &old.0)) {
            return self.clone();
        }
        Self::new(self.op.clone(), self.ty, arguments, self.origin.clone())
    }

    /// Replaces each node, arguments first, by what `rule` makes of it.
    pub fn rewrite(&self, rule: &impl Fn(Self) -> Self) -> Self {
        rule(self.with_arguments(self.arguments.iter().map(|argument| argument.rewrite(rule)).collect()))
    }

    /// The number of nodes, were none of them shared.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn is_volatile(&self) -> bool {
        self.volatile
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        if let Op::Column(column) = self.op { Some(column) } else { None }
    }

    pub fn function_name(&self) -> Option<&str> {
        if let Op::Call(function) = &self.op { Some(&function.name) } else { None }
    }

    /// Whether `test` holds for this node or for one below it.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || self.arguments.iter().any(|argument| argument.any(test))
    }

    pub fn columns(&self) -> Vec<ColumnId> {
        let mut columns = Vec::new();
        self.any(&mut |node| {
            columns.extend(node.as_column());
            false
        });
        columns
    }
}

impl Deref for Scalar {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

/// Equal expressions give the same value for every row, unless they are volatile.
impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        let same_node = match (&self.origin, &other.origin) {
            (Some(ours), Some(theirs)) => ours.identity == theirs.identity,
            (None, None) => self.op == other.op,
            _ => false,
        };
        same_node && self.ty == other.ty && self.arguments == other.arguments
    }
}

/// Enough of the expression for a user to recognise it in a message.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments: Vec<String> = self.arguments.iter().map(Self::to_string).collect();
        let label = self.origin.as_ref().map_or("", |origin| &origin.label);
        let mut infix = |symbol: &str| write!(f, "({})", arguments.join(&format!(" {symbol} ")));
        match &self.op {
            Op::Compare(comparison) => infix(comparison.symbol()),
            Op::And => infix("AND"),
            Op::Or => infix("OR"),
            Op::Call(_) if arguments.len() == 2 && !label.starts_with(char::is_alphabetic) => infix(label),
            Op::Narrow | Op::Widen => f.write_str(&arguments[0]),
            Op::Constant(Constant::Null) => f.write_str("NULL"),
            Op::Constant(Constant::Boolean(value)) => value.fmt(f),
            Op::Constant(Constant::Integer(value)) => value.fmt(f),
            Op::Constant(Constant::Number(value)) if self.ty.is_numeric() => value.fmt(f),
            Op::Constant(_) => f.write_str("..."),
            Op::Column(_) => f.write_str(label),
            _ => write!(f, "{label}({})", arguments.join(", ")),
        }
    }
}

impl Comparison {
    fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Distinct => "IS DISTINCT FROM",
            Self::NotDistinct => "IS NOT DISTINCT FROM",
        }
    }
}
