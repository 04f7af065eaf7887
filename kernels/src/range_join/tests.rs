//! Whole range joins against a nested loop, driven as the host drives them: in memory and spilled.

use std::sync::Arc;

use super::*;
use crate::asof::model::{Case, Chunk, Row, for_cases};
use crate::asof::tests::{Machine, Numbers, OneIn, ROOMY};
use crate::asof::{OutputReader, Side, SideRows, Spec};
use crate::column::{Column, Kind};
use crate::host::scheduler::run;
use crate::host::{Budget, PlainPool};
use crate::ordered::{Gap, Inequality, Nulls, PlannedAxis, Time, plan_axes};

/// A side, and which end of its rows' intervals.
type End = (usize, usize);
/// The numbers of a result's left and right row.
type Pair = (Option<usize>, Option<usize>);

const LEFT: usize = 0;
const RIGHT: usize = 1;

struct Trial {
    case: Case,
    /// For each side, the starts and the ends of its intervals.
    ends: [[Vec<Row>; 2]; 2],
    inequalities: Vec<Inequality<End>>,
    axes: Vec<PlannedAxis<End>>,
    shape: Shape,
    spec: Spec,
    predicate: Option<OneIn>,
}

impl Trial {
    fn new<T: Time>(mut case: Case) -> Self {
        case.right.truncate(600);
        let (random, wide) = (&mut case.random, size_of::<T>() > 8);
        let mut intervals = |rows: &[Row]| -> [Vec<Row>; 2] {
            let longest = [1, 5, 1 << 38][random.usize(..3)];
            // The least value is no time of a type whose NULL can be an open end.
            let moved =
                |row: &Row, by| Row { time: row.time.map(|time| time.saturating_add(by).max(i64::MIN + 1)), ..*row };
            let end = |row: &Row| {
                if random.u8(..20) == 0 { Row { time: None, ..*row } } else { moved(row, random.i64(-1..longest)) }
            };
            [rows.iter().map(|row| moved(row, 0)).collect(), rows.iter().map(end).collect()]
        };
        let ends = [intervals(&case.left), intervals(&case.right)];
        let shapes: [&[[End; 2]]; 5] = [
            &[[(RIGHT, 0), (LEFT, 0)]],
            &[[(LEFT, 0), (RIGHT, 0)], [(RIGHT, 0), (LEFT, 1)]],
            &[[(RIGHT, 0), (LEFT, 0)], [(LEFT, 0), (RIGHT, 1)]],
            &[[(RIGHT, 0), (LEFT, 1)], [(LEFT, 0), (RIGHT, 1)]],
            &[[(LEFT, 0), (RIGHT, 0)], [(RIGHT, 0), (LEFT, 1)], [(RIGHT, 1), (LEFT, 1)]],
        ];
        let chosen = shapes[random.usize(..shapes.len())];
        let inequality = |&values: &[End; 2]| {
            let open = values.map(|value| value == (RIGHT, 1) && random.bool());
            Inequality {
                values,
                gap: Gap::Steps(random.i64(if wide || open.contains(&true) { 0..2 } else { -3..3 })),
                open,
            }
        };
        let inequalities: Vec<_> = chosen.iter().map(inequality).collect();
        let kind = if wide { Kind::I128 } else { Kind::I64 };
        let mut axes = plan_axes(&inequalities, |end| end.0 == RIGHT, |_| kind);
        axes.sort_by_key(|planned| planned.axis.nulls != Nulls::Nowhere);
        let yields = [Yield::Pairs, Yield::Pairs, Yield::Pairs, Yield::Matched, Yield::Unmatched][random.usize(..5)];
        let best = [Best::Latest, Best::Earliest, Best::Nearest][random.usize(..3)];
        let cut = (yields == Yield::Pairs && random.bool()).then(|| Cut { best, rows: random.u32(1..4) });
        let predicate = [None, None, Some(OneIn(3)), Some(OneIn(50))][random.usize(..4)];
        let side = |is_output: bool, is_outer| Side {
            output: Vec::from_iter(is_output.then_some(Kind::U64)),
            tested: Vec::from_iter(predicate.map(|_| Kind::U64)),
            is_outer,
        };
        let spec = Spec {
            keys: case.format.clone(),
            time: kind,
            comparison: case.comparison,
            left: side(true, yields == Yield::Unmatched || yields == Yield::Pairs && random.bool()),
            right: side(yields == Yield::Pairs, yields == Yield::Pairs && cut.is_none() && random.bool()),
            tested_outputs: Vec::from_iter(predicate.map(|_| None)),
            predicate: predicate.map(|predicate| Arc::new(predicate) as _),
            keeps_order: false,
        };
        let exact = cut.filter(|_| random.bool()).map(|_| {
            let tie_break = TieBreak { kind: Kind::U64, descending: random.bool(), nulls_first: false };
            Exact { tie_breaks: Vec::from_iter(random.bool().then_some(tie_break)), needs_origin: false }
        });
        let shape = Shape {
            axes: axes.iter().map(|planned| planned.axis.clone()).collect(),
            yields,
            cut,
            exact,
            is_wide: wide,
        };
        Self { case, ends, inequalities, axes, shape, spec, predicate }
    }

    fn with_rows<T: Time, R>(&self, side: usize, numbers: &[usize], visit: impl FnOnce(SideRows) -> R) -> R {
        let words: Vec<u64> = numbers.iter().map(|&number| number as u64).collect();
        let (own, number) = ([&self.spec.left, &self.spec.right][side], [Column::of_numbers(Kind::U64, &words, None)]);
        let chunks = self.ends[side].each_ref().map(|rows| Chunk::new(rows, numbers));
        let mut columns = chunks.each_ref().map(|chunk| chunk.columns::<T>(&self.spec.keys));
        let times = columns.each_mut().map(|columns| columns.pop().unwrap());
        let mut search = [&number[..own.tested.len()], &columns[0]].concat();
        for planned in &self.axes {
            search.extend(
                planned.limits.iter().chain([&planned.time]).filter(|end| end.0 == side).map(|end| times[end.1]),
            );
        }
        search.extend(self.shape.cut.filter(|cut| side == LEFT && cut.best == Best::Nearest).map(|_| times[0]));
        search.extend(self.shape.tie_breaks().iter().filter(|_| side == RIGHT).map(|_| number[0]));
        visit(SideRows { count: numbers.len(), output: &number[..own.output.len()], search: &search })
    }

    fn run<T: Time>(&mut self, machine: Machine) -> Vec<Pair> {
        let (pool, budget) = (PlainPool::unlimited(), Budget::new(Box::new(machine)));
        let join = RangeJoin::<T>::new(&pool, budget, self.spec.clone(), self.shape.clone());
        let mut sinks = [(); 2].map(|()| RangeSink::new(&join).unwrap());
        for numbers in self.case.batches(self.case.right.len()) {
            let sink = &mut sinks[self.case.random.usize(..2)];
            self.with_rows::<T, _>(RIGHT, &numbers, |rows| sink.append(rows.output, rows.search)).unwrap();
        }
        sinks.into_iter().for_each(|sink| sink.finish().unwrap());
        join.finish_right().finish().unwrap();
        assert_eq!(join.has_spilled(), machine.forced);

        let (mut result, mut stream, mut sink) = (Vec::new(), RangeStream::new(&join).unwrap(), Numbers::default());
        let right = |sink: &Numbers, row: usize| sink.columns[1].get(row).copied().flatten();
        for numbers in self.case.batches(self.case.left.len()) {
            self.with_rows::<T, _>(LEFT, &numbers, |rows| {
                let mut has_more = !machine.forced || stream.spill(rows).map(|()| false).unwrap();
                while has_more {
                    let probed = stream.probe(rows.search, &mut sink).unwrap();
                    result.extend(
                        probed
                            .rows
                            .iter()
                            .enumerate()
                            .map(|(row, &left)| (Some(numbers[left as usize]), right(&sink, row))),
                    );
                    has_more = probed.has_more;
                }
            });
        }
        stream.finish().unwrap();
        let (output, mut reader) = (join.late_output(), OutputReader::default());
        run(&output, 2).unwrap();
        while let Some(rows) = reader.next(&output, &mut sink).unwrap() {
            result.extend((0..rows).map(|row| (sink.columns[0][row], right(&sink, row))));
        }
        result.sort_unstable();
        result
    }

    fn time(&self, (side, end): End, rows: [usize; 2]) -> Option<i128> {
        self.ends[side][end][rows[side]].time.map(i128::from)
    }

    fn partners(&self, left: usize) -> Vec<usize> {
        let joins = |&right: &usize| {
            let holds = |Inequality { values, gap, open }: &Inequality<End>| match values
                .map(|end| self.time(end, [left, right]))
            {
                [Some(a), Some(b)] => matches!(*gap, Gap::Steps(steps) if a + i128::from(steps) <= b),
                times => (0..2).any(|value| open[value] && times[value].is_none()),
            };
            self.case.keys_match(self.case.left[left], self.case.right[right])
                && self.inequalities.iter().all(holds)
                && self.predicate.is_none_or(|predicate| predicate.passes(left, right))
        };
        (0..self.case.right.len()).filter(joins).collect()
    }

    /// How bad a pair's time is, and then its tie-break, which is the right row's number.
    fn badness(&self, left: usize, right: usize) -> (Option<i128>, usize) {
        let [time, origin] = [self.axes[0].time, (LEFT, 0)].map(|end| self.time(end, [left, right]));
        let of_time = match self.shape.cut.unwrap().best {
            Best::Latest => time.map(|time| -time),
            Best::Earliest => time,
            Best::Nearest => time.zip(origin).map(|(time, origin)| (time - origin).abs()),
        };
        (of_time, self.shape.tie_breaks().first().map_or(0, |key| if key.descending { !right } else { right }))
    }

    /// For each left row, how bad its first so many partners among the `pairs` are.
    fn first_ranks(&self, pairs: &[Pair], rows: usize) -> Vec<impl PartialEq + use<>> {
        let first = |pairs: &[Pair]| {
            let left = pairs[0].0.unwrap();
            let mut ranks: Vec<_> = pairs.iter().map(|pair| pair.1.map(|right| self.badness(left, right))).collect();
            ranks.sort_unstable();
            ranks.truncate(rows);
            (left, ranks)
        };
        pairs.chunk_by(|a, b| a.0 == b.0).map(first).collect()
    }

    /// Those of a left row's partners that fewer than the cut's rows are better than.
    fn best(&self, left: usize, partners: &[usize]) -> Vec<usize> {
        let Some(cut) = self.shape.cut else { return partners.to_vec() };
        let badness = |right: usize| self.badness(left, right);
        let mut sorted: Vec<_> = partners.iter().map(|&right| badness(right)).collect();
        sorted.sort_unstable();
        partners
            .iter()
            .copied()
            .filter(|&right| sorted.get(cut.rows as usize - 1).is_none_or(|&last| badness(right) <= last))
            .collect()
    }

    /// The result with only the best partners of each left row, and with all of them.
    fn answers(&self) -> [Vec<Pair>; 2] {
        let (mut answers, mut unmatched) =
            ([Vec::new(), Vec::new()], vec![self.spec.right.is_outer; self.case.right.len()]);
        for left in 0..self.case.left.len() {
            let partners = self.partners(left);
            partners.iter().for_each(|&right| unmatched[right] = false);
            let is_alone =
                if partners.is_empty() { self.spec.left.is_outer } else { self.shape.yields == Yield::Matched };
            for (answer, partners) in answers.iter_mut().zip([self.best(left, &partners), partners]) {
                answer.extend(is_alone.then_some((Some(left), None)));
                let paired = partners.into_iter().filter(|_| self.shape.yields == Yield::Pairs);
                answer.extend(paired.map(|right| (Some(left), Some(right))));
            }
        }
        let unmatched = (0..unmatched.len()).filter(|&right| unmatched[right]).map(|right| (None, Some(right)));
        answers.map(|answer| unmatched.clone().chain(answer).collect())
    }
}

fn check<T: Time>(case: Case) {
    let mut trial = Trial::new::<T>(case);
    let [best, all] = trial.answers();
    for forced in [false, true] {
        let result = trial.run::<T>(Machine { forced, ..ROOMY });
        assert!(result.is_sorted_by(|a, b| a < b) && result.iter().all(|pair| all.binary_search(pair).is_ok()));
        if let Some(cut) = trial.shape.cut.filter(|_| trial.shape.exact.is_some()) {
            let is_best = trial.first_ranks(&result, usize::MAX) == trial.first_ranks(&best, cut.rows as usize);
            assert!(is_best, "spilled: {forced}, {:?}", trial.shape);
            continue;
        }
        // Another cut may keep more than the best, where it looks ahead for rows that pass or meets several partitions.
        if trial.shape.cut.is_none() || !forced && trial.predicate.is_none() && trial.axes.len() == 1 {
            assert!(result == best, "spilled: {forced}, {:?}", trial.shape);
        }
        assert!(best.iter().all(|pair| result.binary_search(pair).is_ok()), "spilled: {forced}, {:?}", trial.shape);
    }
}

#[test]
fn a_range_join_gives_what_a_nested_loop_does() {
    for_cases(300, check::<u64>);
}

#[test]
fn it_does_so_with_wide_times() {
    for_cases(60, check::<u128>);
}
