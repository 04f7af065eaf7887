//! Run-length encoded values, of `SIZE` bytes each.

/// So many copies of a value are written at once, whether or not its run is that long: the next run overwrites the
/// rest. A loop of the run's own length would be mispredicted once for each run.
const BLOCK: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expanded {
    pub runs: usize,
    pub rows: usize,
}

/// Expands the runs that end before `rows` does, the first without its `skipped` rows.
pub fn expand<const SIZE: usize>(
    values: &[[u8; SIZE]],
    lengths: &[u16],
    mut skipped: usize,
    rows: &mut [[u8; SIZE]],
) -> Expanded {
    let mut done = Expanded { runs: 0, rows: 0 };
    for (&value, &length) in values.iter().zip(lengths) {
        let rest = &mut rows[done.rows..];
        let length = usize::from(length).wrapping_sub(skipped);
        if length >= rest.len() {
            break;
        }
        match rest.first_chunk_mut() {
            Some(block) if length <= BLOCK => *block = [value; BLOCK],
            _ => rest[..length].fill(value),
        }
        done = Expanded { runs: done.runs + 1, rows: done.rows + length };
        skipped = 0;
    }
    done
}
