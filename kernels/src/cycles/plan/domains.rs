//! Which variables number their values alike.

use crate::cycles::shape::Shape;
use crate::keys::KeyColumn;

/// Variables that read the same key of an input, or that are compared. Equal values have the same *id* in all of them.
pub struct Domain {
    pub variables: Vec<usize>,
    pub columns: Vec<KeyColumn>,
    /// Some test asks which of two values is less.
    pub is_ordered: bool,
}

/// The domains, and that of each variable.
pub fn find(shape: &Shape) -> (Vec<Domain>, Vec<usize>) {
    let mut leader: Vec<usize> = (0..shape.values.len()).collect();
    let mut links: Vec<[usize; 2]> = shape.tests.iter().map(|test| test.sides).collect();
    for relation in &shape.relations {
        let first = shape.relations.iter().find(|other| other.input == relation.input).expect("it is among them");
        links.extend(relation.variables.iter().zip(&first.variables).map(|(&a, &b)| [a, b]));
    }
    for link in links {
        let [kept, replaced] = link.map(|variable| leader[variable]);
        leader.iter_mut().filter(|own| **own == replaced).for_each(|own| *own = kept);
    }
    let (mut domains, mut domain_of) = (Vec::new(), vec![0; leader.len()]);
    for first in (0..leader.len()).filter(|&variable| leader[variable] == variable) {
        let variables: Vec<usize> = (0..leader.len()).filter(|&variable| leader[variable] == first).collect();
        variables.iter().for_each(|&variable| domain_of[variable] = domains.len());
        let (relation, key) = shape.uses(first).next().expect("a variable is in a relation");
        domains.push(Domain {
            columns: shape.inputs[shape.relations[relation].input].keys[key].clone(),
            is_ordered: shape.tests.iter().any(|test| test.needs_order() && variables.contains(&test.sides[0])),
            variables,
        });
    }
    (domains, domain_of)
}
