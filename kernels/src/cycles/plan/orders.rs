//! The orders of variables that the planner tries. In each, a variable shares a relation with an earlier one.

use std::cmp::Reverse;

use crate::cycles::shape::Shape;

/// Up to this many variables, every order is tried: at most 120.
const FEW_VARIABLES: usize = 5;
/// With more, so many beginnings are completed greedily.
const MOST_BEGINNINGS: usize = 48;

pub fn worth_trying(shape: &Shape) -> Vec<Vec<usize>> {
    let variables = shape.values.len();
    let mut firsts: Vec<usize> = (0..variables).collect();
    firsts.sort_by_key(|&variable| !shape.shows(variable));
    let mut orders: Vec<Vec<usize>> = firsts.into_iter().map(|first| vec![first]).collect();
    for length in 1..variables {
        let choices = if variables <= FEW_VARIABLES || length == 1 { variables } else { 1 };
        let extended = |order: &Vec<usize>| {
            let next = next_variables(shape, order).into_iter().take(choices);
            next.map(|next| [&order[..], &[next]].concat()).collect::<Vec<_>>()
        };
        orders = orders.iter().flat_map(extended).collect();
        if variables > FEW_VARIABLES {
            orders.truncate(MOST_BEGINNINGS);
        }
    }
    orders
}

/// The variables that may follow: first those with the most relations to earlier ones, and among these the nearest to
/// the start. So a ring is walked from both sides, to meet in the middle.
fn next_variables(shape: &Shape, order: &[usize]) -> Vec<usize> {
    let rank = |variable: usize| {
        let earliest = |(relation, _): (usize, usize)| {
            order.iter().position(|&earlier| shape.relations[relation].key_of(earlier).is_some())
        };
        let links: Vec<usize> = shape.uses(variable).filter_map(earliest).collect();
        Some((Reverse(links.len()), links.into_iter().min()?, variable))
    };
    let mut ranked: Vec<_> = (0..shape.values.len()).filter(|next| !order.contains(next)).filter_map(rank).collect();
    ranked.sort();
    ranked.into_iter().map(|(.., variable)| variable).collect()
}
