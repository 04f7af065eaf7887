//! The limit on the leaves of one AGGJOIN.

use merganser_test::workloads::{STEPS, chain};

use crate::our_shell;

const MAX_LEAVES: usize = 256;

#[test]
fn a_join_of_more_leaves_than_the_limit_runs_natively() {
    let mut shell = our_shell();
    shell.run(STEPS).unwrap();
    // With this, DuckDB would cut the join into shared parts, and the rest would be within the limit.
    shell.run("SET disabled_optimizers = 'common_subplan'").unwrap();
    for leaves in [MAX_LEAVES, MAX_LEAVES + 1] {
        let operators = shell.operators(&chain(leaves)).unwrap();
        let has = |operator| operators.iter().any(|name| name == operator);
        assert_eq!((has("AGGJOIN"), has("HASH_JOIN")), (leaves == MAX_LEAVES, leaves > MAX_LEAVES));
        assert_eq!(shell.value(&chain(leaves)).unwrap(), "100,4950");
    }
}
