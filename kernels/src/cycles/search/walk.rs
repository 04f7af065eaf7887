//! Runs a plan's steps. The loops keep their places in a table, not on the stack, so that a walk can stop whenever its
//! batch is full.

use super::bitmap::Instructions;
use super::chosen::Chosen;
use super::set::{Scratch, Set, Side};
use super::tasks::Task;
use super::{List, Lists, Rows};
use crate::cycles::plan::{Level, Plan, Step};
use crate::cycles::run::Cell;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};

/// A walk stops after about so many steps and ids, a few milliseconds, for the host to see interrupts and progress.
const WORK_AT_ONCE: usize = 1 << 20;
/// So many ids are compared at once, in less time than a binary search takes.
const NEAR_PLACES: usize = 32;

#[derive(Clone, Copy, Default)]
struct Frame {
    /// The loop that the step is in. The first step has none.
    outer: usize,
    /// The product of the weights met before the step.
    weight: u64,
    /// For a loop, its next place and its end. For a list below level 0, the place of its parent when last opened.
    places: [u32; 2],
}

pub struct Walk {
    sets: Vec<Set>,
    /// By step.
    frames: Vec<Frame>,
    /// By variable, the id that it is bound to.
    values: Vec<u32>,
    /// The number of each trie's level 0 among the levels of all.
    first_levels: Vec<usize>,
    task: Task,
    /// The step whose set is split among the parts of a hub.
    second_loop: Option<usize>,
    /// The loop that takes its next turn when the walk goes on.
    resumed: usize,
    /// The weight found since a variable that the result shows last changed.
    found: u64,
    work: usize,
    instructions: Instructions,
    /// Room for the lists that one step has chosen.
    bounds: Buffer<[u32; 2]>,
    scratch: Scratch,
}

impl Walk {
    pub fn new(pool: &SharedPool, plan: &Plan, cell: &Cell) -> Self {
        let (steps, mut outer) = (&plan.program.steps, 0);
        let frame = |(number, step): (usize, &Step)| {
            let own = if matches!(step, Step::Bind { .. }) { number } else { outer };
            Frame { outer: std::mem::replace(&mut outer, own), weight: 1, places: [0; 2] }
        };
        let ids = |variable: &Option<usize>| variable.map_or(0, |variable| cell.ids(plan, variable).count());
        let mut levels = 0;
        let first_level = |trie| {
            levels += cell.levels(trie).len();
            levels - cell.levels(trie).len()
        };
        Self {
            sets: plan.program.sets.iter().map(|variable| Set::new(pool, ids(variable))).collect(),
            frames: steps.iter().enumerate().map(frame).collect(),
            values: vec![0; plan.order.len()],
            first_levels: (0..plan.program.tries.len()).map(first_level).collect(),
            task: Task::default(),
            second_loop: Self::second_loop(plan),
            resumed: 0,
            found: 0,
            work: 0,
            instructions: Instructions::widest(),
            bounds: Buffer::new(pool),
            scratch: Scratch::EMPTY,
        }
    }

    pub fn second_loop(plan: &Plan) -> Option<usize> {
        plan.program.steps.iter().position(|step| matches!(step, Step::Bind { .. } | Step::Pairs { .. }))
    }

    /// Adds to `rows` until they are full, or for a few milliseconds. Returns false once the cell has no task left.
    pub fn fill(&mut self, plan: &Plan, cell: &Cell, rows: &mut Rows) -> Result<bool> {
        let levels: &Vec<Lists> = &(0..plan.program.tries.len()).flat_map(|trie| cell.levels(trie)).collect();
        let (program, mut lists_of_rows) = (&plan.program, Vec::new());
        self.work = 0;
        loop {
            let at = self.resumed;
            let [next, end] = self.frames[at].places;
            let row_ends = program.last_shown.map_or(at == 0 && next == end, |last_shown| at <= last_shown);
            if row_ends && self.found > 0 {
                lists_of_rows.clear();
                let places = program.rows.iter().map(|&(_, set)| self.sets[set].place());
                lists_of_rows.extend(places.map(|(level, bounds)| levels[level].entries.slice(bounds).ids));
                if !rows.add(&self.values, &lists_of_rows, self.found) {
                    return Ok(true);
                }
                self.found = 0;
            }
            if self.work > WORK_AT_ONCE {
                return Ok(true);
            }
            if next < end {
                self.frames[at].places[0] += 1;
                self.resumed = self.turn(plan, cell, levels, at, next)?;
            } else if at > 0 {
                self.resumed = self.frames[at].outer;
            } else if let Some(task) = cell.tasks.take() {
                (self.task, self.frames[0].places) = (task, task.ids);
            } else {
                return Ok(false);
            }
        }
    }

    /// One turn of the loop `at`, as far as the next loop within it. Returns the loop that takes the next turn.
    #[inline(always)]
    fn turn(&mut self, plan: &Plan, cell: &Cell, levels: &[Lists], at: usize, place: u32) -> Result<usize> {
        let mut weight = self.frames[at].weight;
        for (number, step) in plan.program.steps.iter().enumerate().skip(at) {
            self.work += 1;
            let factor = match *step {
                Step::Start { variable } => {
                    self.values[variable] = place;
                    1
                }
                Step::Bind { variable, set } if number == at => {
                    let list = self.sets[set].list(levels);
                    self.values[variable] = list.ids[place as usize];
                    list.weight(place as usize)
                }
                Step::Bind { set, .. } => {
                    self.frames[number].places = self.share(number, self.sets[set].list(levels));
                    self.frames[number].weight = weight;
                    return Ok(number);
                }
                Step::Open { into, level, variable, parent } => {
                    self.open(levels, number, into, level, variable, parent)
                }
                Step::Narrow { into, outer, inner } => {
                    let [into, outer, inner] = self.sets.get_disjoint_mut([into, outer, inner]).expect("they differ");
                    let inner = side(inner, levels);
                    let outer = outer.probe(levels, inner.list.ids.len(), self.instructions)?;
                    self.work += inner.list.ids.len();
                    into.narrow(levels, outer, inner, &mut self.scratch.places)?.min(1) as u64
                }
                Step::Filter { into, from, test } => {
                    let own = plan.program.sets[from].expect("it has values");
                    let (ids, is_left) = (cell.ids(plan, own), test.sides[0] == own);
                    let other = ids.rank(self.values[test.sides[usize::from(is_left)]]);
                    let passes = |id| test.holds(if is_left { [ids.rank(id), other] } else { [other, ids.rank(id)] });
                    let [into, from] = self.sets.get_disjoint_mut([into, from]).expect("they differ");
                    self.work += from.list(levels).ids.len();
                    into.filter(levels, side(from, levels), passes)?.min(1) as u64
                }
                Step::Fold { into, from, level, weighs } => {
                    let factor = self.fold(levels, into, from, level, weighs)?;
                    let needs_no_list = |step: &Step| matches!(*step, Step::Pairs { to, .. } if to == into);
                    if !plan.program.steps[number..].iter().any(needs_no_list) {
                        self.sets[into].list_folded();
                    }
                    factor
                }
                Step::Count { outer, inner: None } => {
                    let list = self.sets[outer].list(levels);
                    self.work += list.ids.len();
                    list.total()
                }
                Step::Count { outer, inner: Some(inner) } => {
                    let [outer, inner] = self.sets.get_disjoint_mut([outer, inner]).expect("they differ");
                    let inner = side(inner, levels);
                    self.work += inner.list.ids.len();
                    outer.probe(levels, inner.list.ids.len(), self.instructions)?.total(inner, &mut self.scratch.places)
                }
                Step::Pairs { from, level, to } => self.pairs(levels, number, from, level, to)?,
                Step::Finish => {
                    self.found = self.found.saturating_add(weight);
                    0
                }
            };
            if factor == 0 {
                break;
            }
            weight = weight.saturating_mul(factor);
        }
        Ok(at)
    }

    /// The places of a list that this task takes at a step.
    #[inline]
    fn share(&self, step: usize, list: List) -> [u32; 2] {
        if self.second_loop == Some(step) { self.task.share(list.ids.len()) } else { [0, list.ids.len() as u32] }
    }

    #[inline(always)]
    fn open(
        &mut self,
        levels: &[Lists],
        step: usize,
        into: usize,
        level: Level,
        variable: usize,
        parent: Option<usize>,
    ) -> u64 {
        let (level, id) = (self.first_levels[level.trie] + level.depth, self.values[variable]);
        let place = parent.map_or(id, |parent| {
            let last = &mut self.frames[step].places[0];
            *last = place_of(levels[level - 1].entries.ids, self.sets[parent].place().1, id, *last);
            *last
        });
        let bounds = levels[level].bounds[place as usize];
        self.sets[into].open(levels, level, bounds);
        u64::from(bounds[0] < bounds[1])
    }

    /// Returns zero if the fold is empty.
    fn fold(&mut self, levels: &[Lists], into: usize, from: usize, level: Level, weighs: bool) -> Result<u64> {
        let [into, from] = self.sets.get_disjoint_mut([into, from]).expect("they differ");
        let lists = Chosen::new(from.list(levels), levels[self.first_levels[level.trie]], &mut self.bounds)?;
        self.work += lists.entries + lists.bounds.len();
        into.fold(levels, &lists, weighs)?;
        Ok(lists.entries.min(1) as u64)
    }

    fn pairs(&mut self, levels: &[Lists], step: usize, from: usize, level: Level, to: usize) -> Result<u64> {
        let share = self.share(step, self.sets[from].list(levels));
        let [from, to] = self.sets.get_disjoint_mut([from, to]).expect("they differ");
        let from = from.list(levels).slice(share);
        let lists = Chosen::new(from, levels[self.first_levels[level.trie]], &mut self.bounds)?;
        self.work += lists.entries + lists.bounds.len();
        to.total_of(levels, &lists, self.instructions, &mut self.scratch)
    }
}

/// The place of an id within a list of `ids`. Ids are mostly bound in ascending order, so it is near the `last` one.
#[inline(always)]
fn place_of(ids: &[u32], [start, end]: [u32; 2], id: u32, last: u32) -> u32 {
    let near = ids[..end as usize].get(last as usize..).and_then(<[u32]>::first_chunk::<NEAR_PLACES>);
    match near {
        Some(near) if last >= start && near[0] <= id && id <= near[NEAR_PLACES - 1] => {
            last + near.iter().map(|&other| u32::from(other < id)).sum::<u32>()
        }
        _ => start + ids[start as usize..end as usize].partition_point(|&other| other < id) as u32,
    }
}

#[inline(always)]
fn side<'a>(set: &'a Set, levels: &[Lists<'a>]) -> Side<'a> {
    Side { list: set.list(levels), is_sorted: set.is_sorted() }
}
