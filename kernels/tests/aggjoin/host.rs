//! What DuckDB does for the operator: it feeds the leaves, runs the steps and reads the result.

use std::sync::Arc;

use merganser_kernels::aggjoin::plan::Plan;
use merganser_kernels::aggjoin::query::Input;
use merganser_kernels::aggjoin::run::{Execution, NodeReport, ResultColumn, Selection, Sink};
use merganser_kernels::column::{BATCH_ROWS, Column, Kind};
use merganser_kernels::error::Result;
use merganser_kernels::host::scheduler::{Job, Phase};
use merganser_kernels::host::{Budget, Host, SharedPool};
use merganser_kernels::text::Text;

use crate::case::{Case, Row};
use crate::model::Answer;

#[derive(Clone, Copy)]
pub struct Machine {
    pub threads: usize,
    pub forces_spilling: bool,
    /// Other operators take memory and give it back, as the thread's random numbers say.
    pub busy: bool,
    /// The most that it grants, if it can spill.
    pub memory: usize,
    pub can_spill: bool,
}

impl Machine {
    pub fn new(threads: usize, forces_spilling: bool) -> Self {
        Self { threads, forces_spilling, busy: false, memory: usize::MAX, can_spill: true }
    }
}

impl Host for Machine {
    fn threads(&self) -> usize {
        self.threads
    }

    fn grant(&self, wanted: usize) -> usize {
        if self.busy {
            wanted.min(1 << fastrand::choice([20, 23, 23, 30]).unwrap())
        } else if self.can_spill {
            wanted.min(self.memory / 5 * 4)
        } else {
            wanted
        }
    }

    fn forces_spilling(&self) -> bool {
        self.forces_spilling
    }

    fn can_spill(&self) -> bool {
        self.can_spill
    }

    fn operator_limit(&self) -> usize {
        self.memory
    }
}

/// Texts of both layouts, which sort as small codes do.
fn spell(code: i64) -> String {
    format!("{code}{}", if code % 2 == 0 { "" } else { " is too long to lie inline" })
}

fn with_columns<T>(inputs: &[Input], rows: &[Row], visit: impl FnOnce(&[Column]) -> T) -> T {
    let texts = |(input, description): (usize, &Input)| {
        let rows = rows.iter().filter(|_| description.kind == Kind::Text);
        rows.map(|row| spell(row[input].unwrap_or(0))).collect()
    };
    let texts: Vec<Vec<String>> = inputs.iter().enumerate().map(texts).collect();
    let buffers = |input: usize| {
        let (mut bytes, mut validity) = (Vec::new(), vec![0; rows.len().div_ceil(64)]);
        for (index, row) in rows.iter().enumerate() {
            validity[index / 64] |= u64::from(row[input].is_some()) << (index % 64);
            // What lies under a NULL must not matter.
            let code = row[input].unwrap_or(1);
            match inputs[input].kind {
                Kind::F64 => bytes.extend((code as f64).to_ne_bytes()),
                Kind::Text => bytes.extend(bytemuck::bytes_of(&Text::new(texts[input][index].as_bytes()).words())),
                kind => bytes.extend(&i128::from(code).to_le_bytes()[..kind.bytes()]),
            }
        }
        (bytes, validity)
    };
    let buffers: Vec<_> = (0..inputs.len()).map(buffers).collect();
    // SAFETY: `texts` outlives the columns.
    let columns =
        inputs.iter().zip(&buffers).map(|(input, (bytes, mask))| unsafe { Column::new(input.kind, bytes, Some(mask)) });
    visit(&columns.collect::<Vec<_>>())
}

fn read(column: &ResultColumn, row: usize) -> Option<f64> {
    let word = |word: usize| column.words[word][row];
    column.presence.as_ref().is_none_or(|presence| presence[row] != 0).then(|| match column.kind {
        Kind::F64 => f64::from_bits(word(0)),
        Kind::I128 => (i128::from(word(1)) << 64 | i128::from(word(0))) as f64,
        Kind::Text => {
            let words = column.words.text(0, row);
            let text = str::from_utf8(words.bytes()).unwrap();
            let code = text.split(' ').next().unwrap().parse().unwrap();
            assert_eq!(text, spell(code));
            code as f64
        }
        _ => word(0) as i64 as f64,
    })
}

/// With `as_dictionaries`, each column of texts is a dictionary that has the rows backwards. It is then used twice.
fn push(sink: &mut Sink, inputs: &[Input], rows: &[Row], as_dictionaries: bool) -> Result<()> {
    if !as_dictionaries {
        return with_columns(inputs, rows, |columns| sink.push(rows.len(), columns, &[]));
    }
    let texts = Vec::from_iter((0..inputs.len()).filter(|&input| inputs[input].kind == Kind::Text));
    let (backwards, places) =
        (Vec::from_iter(rows.iter().rev().copied()), Vec::from_iter((0..rows.len() as u32).rev()));
    let half = rows.len().div_ceil(2);
    rows.chunks(half).zip(places.chunks(half)).zip([true, false]).try_for_each(|((rows, places), is_new)| {
        let selections = Vec::from_iter(texts.iter().map(|&input| Selection { input, rows: places, is_new }));
        with_columns(inputs, &backwards, |dictionaries| {
            with_columns(inputs, rows, |flat| {
                let column = |input| if texts.contains(&input) { dictionaries[input] } else { flat[input] };
                sink.push(rows.len(), &Vec::from_iter((0..inputs.len()).map(column)), &selections)
            })
        })
    })
}

pub fn run(case: &Case, pool: SharedPool, machine: Machine) -> Result<(Answer, Vec<NodeReport>)> {
    let plan = Arc::new(Plan::new(&case.query).unwrap());
    let execution = Execution::new(plan.clone(), pool, Budget::new(Box::new(machine)));
    for &leaf in plan.order().iter().filter(|&&node| !plan.is_hub(node)) {
        let (inputs, rows) = (&case.query.leaves[leaf].inputs, &case.rows[leaf]);
        let mut sinks = (0..execution.threads()).map(|_| execution.sink(leaf)).collect::<Result<Vec<_>>>()?;
        for (index, batch) in rows.chunks((rows.len() / 5).clamp(1, BATCH_ROWS)).enumerate() {
            push(&mut sinks[index % execution.threads()], inputs, batch, (leaf + index).is_multiple_of(2))?;
        }
        sinks.into_iter().try_for_each(|sink| execution.combine(sink))?;
        if plan.needs_null_row(leaf) {
            with_columns(inputs, &[Row::default()], |columns| execution.set_null_row(leaf, columns))?;
        }
        let job = execution.job(leaf);
        while let Phase { steps: steps @ 1.., .. } = job.advance()? {
            (0..steps).rev().try_for_each(|step| job.step(step))?;
        }
    }
    let mut answer = Answer::new();
    for part in 0..execution.parts().steps {
        let mut emitter = execution.emitter(part)?;
        while let Some((rows, columns)) = emitter.next_batch()? {
            let (groups, aggregates) = columns.split_at(case.query.groups.len());
            for row in 0..rows {
                let group = groups.iter().map(|column| read(column, row).map(|code| code as i64)).collect();
                let earlier = answer.insert(group, aggregates.iter().map(|column| read(column, row)).collect());
                assert!(earlier.is_none(), "a group came out twice");
            }
        }
    }
    Ok((answer, execution.reports().map(|(_, report)| report).collect()))
}
