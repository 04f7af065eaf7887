//! When two answers are the same.

use std::cmp::Ordering;

pub type Row = Vec<String>;

/// Floats may differ by this share of their size, or by this much near zero: the order of summation is free.
pub const FLOAT_TOLERANCE: f64 = 1e-9;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Any,
    Same,
}

/// The first way in which `got` is not `want`. Columns marked in `floats` are compared within the tolerance.
pub fn difference(want: &[Row], got: &[Row], floats: &[bool], order: Order) -> Option<String> {
    if want == got {
        return None;
    }
    let (mut want, mut got): (Vec<&Row>, Vec<&Row>) = (want.iter().collect(), got.iter().collect());
    if order == Order::Any {
        sort_rows(&mut want, floats);
        sort_rows(&mut got, floats);
    }
    let mismatch = want.iter().zip(&got).find(|(a, b)| !same_row(a, b, floats));
    let mismatch = mismatch.map(|(a, b)| format!("row {b:?}, not {a:?}"));
    if want.len() != got.len() {
        let first = mismatch.map_or(String::new(), |row| format!("; {row}"));
        return Some(format!("{} rows, not {}{first}", got.len(), want.len()));
    }
    mismatch
}

/// Sorts by the exact columns first, so that rounding in a float column cannot reorder distinct groups.
pub fn sort_rows(rows: &mut [&Row], floats: &[bool]) {
    rows.sort_by(|a, b| {
        let columns = |float| (0..a.len().min(b.len())).filter(move |&i| is_float(floats, i) == float);
        let exact = columns(false).map(|i| a[i].cmp(&b[i]));
        let rounded = columns(true).map(|i| rounded(&a[i]).cmp(&rounded(&b[i])));
        exact.chain(rounded).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    });
}

fn is_float(floats: &[bool], column: usize) -> bool {
    floats.get(column) == Some(&true)
}

/// A sort key that values within the tolerance nearly always share.
fn rounded(text: &str) -> Option<u32> {
    text.parse::<f64>().ok().map(|value| match value {
        value if value.is_nan() => u32::MAX,
        value if value.abs() <= FLOAT_TOLERANCE => 0,
        value => (value as f32).to_bits(),
    })
}

fn same_row(a: &Row, b: &Row, floats: &[bool]) -> bool {
    a.len() == b.len() && (0..a.len()).all(|i| a[i] == b[i] || (is_float(floats, i) && close(&a[i], &b[i])))
}

fn close(a: &str, b: &str) -> bool {
    let (Ok(a), Ok(b)) = (a.parse::<f64>(), b.parse::<f64>()) else {
        return false;
    };
    if a.is_finite() && b.is_finite() {
        return (a - b).abs() <= FLOAT_TOLERANCE * a.abs().max(b.abs()).max(1.0);
    }
    a == b || (a.is_nan() && b.is_nan())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differ(want: &str, got: &str, floats: &[bool], order: Order) -> bool {
        let rows = |text: &str| -> Vec<Row> {
            text.split(';').map(|row| row.split(',').map(String::from).collect()).collect()
        };
        difference(&rows(want), &rows(got), floats, order).is_some()
    }

    #[test]
    fn order_counts_only_on_request() {
        assert!(!differ("a;b", "b;a", &[], Order::Any));
        assert!(differ("a;b", "b;a", &[], Order::Same));
    }

    #[test]
    fn duplicates_count() {
        assert!(differ("a;a;b", "a;b;b", &[], Order::Any));
        assert!(differ("a;a", "a", &[], Order::Any));
    }

    #[test]
    fn only_float_columns_may_round() {
        let (want, got) = ("10000000000.01", "10000000000.02");
        assert!(!differ(want, got, &[true], Order::Any));
        assert!(differ(want, got, &[false], Order::Any));
        assert!(differ("1.0", "1.00001", &[true], Order::Any));
    }

    #[test]
    fn special_values_equal_only_themselves() {
        assert!(!differ("nan;-0.0", "0.0;-nan", &[true], Order::Any));
        for other in ["1e308", "-inf", "nan", "NULL"] {
            assert!(differ("inf", other, &[true], Order::Any));
        }
    }

    #[test]
    fn rounding_does_not_reorder_groups() {
        assert!(!differ("0.3,a;0.30000000000000004,b", "0.30000000000000004,a;0.3,b", &[true, false], Order::Any));
    }
}
