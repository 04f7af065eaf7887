//! Where the cycles of a join are. A set of relations is a word with a bit for each, and a variable is here only the
//! set of the relations that have it.

pub type Relations = u64;

pub fn members(relations: Relations) -> impl Iterator<Item = usize> {
    (0..Relations::BITS as usize).filter(move |relation| relations >> relation & 1 == 1)
}

/// The *bags*: sets of relations, each of which is cyclic, such that the join is acyclic once each is one relation.
/// Cycles that meet in only one variable are in bags of their own, since what they count then multiplies.
pub fn bags(variables: &[Relations]) -> Vec<Relations> {
    let variables = distinct_within(variables, Relations::MAX);
    let mut blocks = components(&variables, variables.iter().fold(0, |all, variable| all | variable));
    for cut in 0..variables.len() {
        let others = [&variables[..cut], &variables[cut + 1..]].concat();
        let whole = blocks.iter().fold(0, |all, block| all | block);
        let sides = components(&others, whole);
        blocks = blocks
            .iter()
            .flat_map(|block| sides.iter().map(move |side| block & side))
            .filter(|&block| block != 0)
            .collect();
    }
    let bag = |block| {
        Some(core(&variables, block)).filter(|&core| core != 0).map(|core| core | chords(&variables, block, core))
    };
    blocks.into_iter().filter_map(bag).collect()
}

/// The variables that join some of these relations, as sets of those. Two that have the same relations are one.
pub fn distinct_within(variables: &[Relations], relations: Relations) -> Vec<Relations> {
    let mut within = Vec::new();
    for variable in variables.iter().map(|variable| variable & relations) {
        within.extend((variable.count_ones() > 1 && !within.contains(&variable)).then_some(variable));
    }
    within
}

fn components(variables: &[Relations], relations: Relations) -> Vec<Relations> {
    let mut components: Vec<Relations> = members(relations).map(|relation| 1 << relation).collect();
    for variable in variables {
        let united = components.extract_if(.., |component| *component & variable != 0).fold(0, |all, one| all | one);
        components.push(united);
    }
    components
}

/// What is left of these relations when each *ear* is taken away: a relation that joins the others only by variables
/// which one of them has as well. Nothing is left of an acyclic join.
fn core(variables: &[Relations], mut relations: Relations) -> Relations {
    let is_ear = |relation: usize, left: Relations| {
        let others = left & !(1 << relation);
        let own = variables.iter().filter(|&variable| variable >> relation & 1 == 1 && variable & others != 0);
        others == 0 || own.fold(others, |all, variable| all & variable) != 0
    };
    while let Some(ear) = members(relations).find(|&relation| is_ear(relation, relations)) {
        relations &= !(1 << ear);
    }
    relations
}

/// The ears that have only variables of the core, and several of them. An intersection is their cheapest join.
fn chords(variables: &[Relations], block: Relations, core: Relations) -> Relations {
    let is_chord = |&relation: &usize| {
        let own: Vec<Relations> = variables.iter().copied().filter(|variable| variable >> relation & 1 == 1).collect();
        own.iter().all(|variable| (variable & core).count_ones() > 1) && distinct_within(&own, core).len() > 1
    };
    members(block & !core).filter(is_chord).fold(0, |all, relation| all | 1 << relation)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each relation is written as its variables, a letter each.
    fn bags_of(relations: &str) -> Vec<String> {
        let relations: Vec<&str> = relations.split(' ').collect();
        let having = |letter| (0..relations.len()).filter(|&at| relations[at].contains(letter)).map(|at| 1 << at).sum();
        let name = |bag| members(bag).map(|at| relations[at]).collect::<Vec<_>>().join(" ");
        let mut found: Vec<String> = bags(&Vec::from_iter(('a'..='z').map(having))).into_iter().map(name).collect();
        found.sort();
        found
    }

    #[test]
    fn trees_and_covered_cycles_have_no_bag() {
        for relations in ["ab bc cd", "ab ac ad", "ab ab ab", "ab bc ca abc", "ab cd"] {
            assert_eq!(bags_of(relations), [""; 0], "{relations}");
        }
    }

    #[test]
    fn a_bag_has_its_cycles_and_chords_but_no_tail() {
        assert_eq!(bags_of("ad ab de bc ca b"), ["ab bc ca"]);
        assert_eq!(bags_of("ab bc ca ba"), ["ab bc ca ba"]);
        assert_eq!(bags_of("ab bc cd da ac"), ["ab bc cd da ac"]);
        assert_eq!(bags_of("axby bycz czax xe"), ["axby bycz czax"]);
    }

    #[test]
    fn cycles_that_meet_in_one_variable_or_by_a_path_are_apart() {
        assert_eq!(bags_of("ab bc ca ad de ea"), ["ab bc ca", "ad de ea"]);
        assert_eq!(bags_of("ab bc ca cx xd de ef fd"), ["ab bc ca", "de ef fd"]);
    }
}
