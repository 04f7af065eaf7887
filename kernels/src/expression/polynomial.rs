//! Splits an argument that reads several leaves into sums of products, each factor of which reads only one.
//!
//! No joined row is ever computed from the split form, so nothing would notice a row that overflows. An exact argument
//! is therefore split only where value bounds prove that no row does, or where the kernels can check it.

use super::facts::is_within;
use super::{Constant, Op, Scalar};

/// Sums of floats up to this can be multiplied without overflowing where no single product does.
pub const TAME_MAGNITUDE: f64 = 1e50;

/// Each product is a state in every summary that it crosses.
const MOST_PRODUCTS: usize = 16;

/// The kernels' exact sums count on 64 bits for each row.
const ROW_MAGNITUDE: f64 = i64::MAX as f64;

/// What splitting needs to know of the expressions under an argument.
pub trait Leaves {
    /// Whether `scalar` reads the columns of more than one leaf.
    fn are_spanned_by(&self, scalar: &Scalar) -> bool;
    /// See [`Facts::magnitude`](super::facts::Facts::magnitude).
    fn magnitude(&self, scalar: &Scalar) -> f64;
    fn can_fail(&self, scalar: &Scalar) -> bool;
}

/// An argument as *branches*. No row is in two of them, and the argument is NULL for a row that is in none.
#[derive(Clone, Debug, Default)]
pub struct Polynomial {
    pub branches: Vec<Branch>,
    /// Set for a single product of two factors that was not proved to fit. The query must fail if, in a joined row,
    /// that product is outside this range.
    pub checked_range: Option<(i64, i64)>,
}

/// For the rows that meet the conditions, the stored value of the argument is the sum of the products.
#[derive(Clone, Debug, Default)]
pub struct Branch {
    pub not_null: Vec<Scalar>,
    pub is_true: Vec<Scalar>,
    pub products: Vec<Product>,
}

#[derive(Clone, Debug)]
pub struct Product {
    pub coefficient: i64,
    pub factors: Vec<Scalar>,
}

impl Branch {
    /// The product of these factors, which is NULL if one of them is.
    fn product_of(factors: &[Scalar]) -> Self {
        let products = vec![Product { coefficient: 1, factors: factors.to_vec() }];
        Self { not_null: factors.to_vec(), is_true: Vec::new(), products }
    }

    /// The branch of the rows that are in both.
    fn meet(&self, other: &Self, products: Vec<Product>) -> Self {
        Self {
            not_null: [&self.not_null[..], &other.not_null].concat(),
            is_true: [&self.is_true[..], &other.is_true].concat(),
            products,
        }
    }

    fn plus(&self, other: &Self) -> Option<Self> {
        Some(self.meet(other, [&self.products[..], &other.products].concat()))
    }

    fn times(&self, other: &Self) -> Option<Self> {
        let pairs = self.products.iter().flat_map(|a| other.products.iter().map(move |b| (a, b)));
        let products = pairs.map(|(a, b)| {
            let factors = [&b.factors[..], &a.factors].concat();
            Some(Product { coefficient: a.coefficient.checked_mul(b.coefficient)?, factors })
        });
        Some(self.meet(other, products.collect::<Option<_>>()?))
    }
}

/// Splits the argument of a sum or a count. `None` if the split form could give another value, or miss an error.
pub fn split(argument: &Scalar, leaves: &impl Leaves) -> Option<Polynomial> {
    if !leaves.are_spanned_by(argument) {
        return Some(Polynomial {
            branches: vec![Branch::product_of(std::slice::from_ref(argument))],
            checked_range: None,
        });
    }
    match expand(argument, leaves) {
        Some(Bounded { branches, magnitude }) if argument.ty.is_float() || is_within(magnitude, ROW_MAGNITUDE) => {
            Some(Polynomial { branches, checked_range: None })
        }
        _ => unbounded_product(argument, leaves),
    }
}

/// Conditions of one leaf each that are all true exactly where `condition` is.
pub fn conjuncts(condition: &Scalar, leaves: &impl Leaves) -> Option<Vec<Scalar>> {
    if !leaves.are_spanned_by(condition) {
        return Some(vec![condition.clone()]);
    }
    // One conjunct may be what keeps another from failing.
    if condition.op != Op::And || leaves.can_fail(condition) {
        return None;
    }
    let parts: Option<Vec<_>> = condition.arguments.iter().map(|part| conjuncts(part, leaves)).collect();
    Some(parts?.concat())
}

/// A product of one factor from each of two leaves needs no bounds: the kernels check it as they run.
fn unbounded_product(argument: &Scalar, leaves: &impl Leaves) -> Option<Polynomial> {
    let checked_range = argument.ty.range_in_one_word();
    let splits = argument.function_name() == Some("*")
        && (checked_range.is_some() || argument.ty.is_double())
        && !argument.is_volatile()
        && argument.arguments.iter().all(|factor| factor.ty.is_numeric() && !leaves.are_spanned_by(factor));
    splits.then(|| Polynomial { branches: vec![Branch::product_of(&argument.arguments)], checked_range })
}

/// Branches, and a bound on the stored value that they give for any row.
struct Bounded {
    branches: Vec<Branch>,
    magnitude: f64,
}

impl Bounded {
    fn scaled(mut self, factor: i64) -> Option<Self> {
        for product in self.branches.iter_mut().flat_map(|branch| &mut branch.products) {
            product.coefficient = product.coefficient.checked_mul(factor)?;
        }
        self.magnitude *= (factor as f64).abs();
        Some(self)
    }

    fn combined(&self, other: &Self, combine: fn(&Branch, &Branch) -> Option<Branch>, magnitude: f64) -> Option<Self> {
        let branches = self.branches.iter().flat_map(|a| other.branches.iter().map(move |b| combine(a, b)));
        Some(Self { branches: branches.collect::<Option<_>>()?, magnitude })
    }
}

fn expand(scalar: &Scalar, leaves: &impl Leaves) -> Option<Bounded> {
    if !scalar.ty.is_numeric() {
        return None;
    }
    if !leaves.are_spanned_by(scalar) {
        return expand_factor(scalar, leaves);
    }
    let expanded = match scalar.op {
        Op::Case => expand_case(scalar, leaves)?,
        _ if scalar.ty.is_exact() => expand_exact(scalar, leaves)?,
        _ => expand_float_product(scalar, leaves)?,
    };
    (expanded.branches.iter().map(|branch| branch.products.len()).sum::<usize>() <= MOST_PRODUCTS).then_some(expanded)
}

fn expand_factor(factor: &Scalar, leaves: &impl Leaves) -> Option<Bounded> {
    let magnitude = leaves.magnitude(factor);
    let constant =
        |coefficient| Branch { products: vec![Product { coefficient, factors: Vec::new() }], ..Branch::default() };
    let branches = match factor.op {
        Op::Constant(Constant::Null) => Vec::new(),
        Op::Constant(Constant::Integer(value)) => vec![constant(value)],
        Op::Constant(_) if magnitude == 0.0 => vec![constant(0)],
        // A factor is computed for all of its leaf's rows, whatever CASE it stands in.
        _ if leaves.can_fail(factor) => return None,
        _ => vec![Branch::product_of(std::slice::from_ref(factor))],
    };
    Some(Bounded { branches, magnitude })
}

fn expand_case(case: &Scalar, leaves: &impl Leaves) -> Option<Bounded> {
    let mut result = Bounded { branches: Vec::new(), magnitude: 0.0 };
    let mut no_earlier_arm = Vec::new();
    for arm in case.arguments.chunks(2) {
        let (value, condition) = arm.split_last()?;
        if condition.iter().any(|condition| leaves.can_fail(condition) || leaves.are_spanned_by(condition)) {
            return None;
        }
        let value = expand(value, leaves)?;
        result.magnitude = result.magnitude.max(value.magnitude);
        for mut branch in value.branches {
            branch.is_true.extend(no_earlier_arm.iter().chain(condition).cloned());
            result.branches.push(branch);
        }
        no_earlier_arm.extend(condition.iter().map(|condition| condition.is_not(true)));
    }
    Some(result)
}

fn expand_exact(scalar: &Scalar, leaves: &impl Leaves) -> Option<Bounded> {
    // A bound on the magnitude does not keep a value from falling below zero.
    let signed = !scalar.ty.is_unsigned();
    let operand = |scalar| expand(scalar, leaves);
    let sum = |a: Bounded, b: Bounded| a.combined(&b, Branch::plus, a.magnitude + b.magnitude);
    let result = match (&scalar.op, scalar.function_name(), &scalar.arguments[..]) {
        (Op::Cast { .. }, _, [a]) if signed => operand(a)?.scaled(a.ty.cast_factor(scalar.ty)?),
        (_, Some("+"), [a]) => operand(a),
        (_, Some("-"), [a]) if signed => operand(a)?.scaled(-1),
        (_, Some("+"), [a, b]) => sum(operand(a)?, operand(b)?),
        (_, Some("-"), [a, b]) if signed => sum(operand(a)?, operand(b)?.scaled(-1)?),
        (_, Some("*"), [a, b]) => {
            let (a, b) = (operand(a)?, operand(b)?);
            a.combined(&b, Branch::times, a.magnitude * b.magnitude)
        }
        _ => None,
    };
    result.filter(|result| is_within(result.magnitude, scalar.ty.magnitude()))
}

/// Only products of DOUBLEs split. A FLOAT product rounds row by row, and separate sums of floats cancel where each
/// row's difference is exact.
fn expand_float_product(scalar: &Scalar, leaves: &impl Leaves) -> Option<Bounded> {
    let (Some("*"), [a, b], true) = (scalar.function_name(), &scalar.arguments[..], scalar.ty.is_double()) else {
        return None;
    };
    let tame = |factor| expand(factor, leaves).filter(|factor| factor.magnitude <= TAME_MAGNITUDE);
    let (a, b) = (tame(a)?, tame(b)?);
    a.combined(&b, Branch::times, a.magnitude * b.magnitude)
}
