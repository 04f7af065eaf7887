//! The cutting of both sides into partitions.

use merganser_kernels::asof::{Router, Sample, Splitters};

use super::ffi::ColumnView;
use super::timed::{Timed, timed};
use super::{AsOfRule, deliver};
use crate::guard::{Guarded, guard};

impl AsOfRule {
    pub fn new_sample(&self) -> Box<AsOfSample> {
        Box::new(AsOfSample { rule: self.clone(), sample: Sample::new(&self.pool) })
    }
}

pub struct AsOfSample {
    rule: AsOfRule,
    sample: Sample,
}

impl AsOfSample {
    pub fn add(&mut self, columns: &[ColumnView], order: u64, first: u64, bytes: usize) -> Guarded<()> {
        guard(
            || timed!(self.rule.timed_batch(columns), batch => self.sample.add(&self.rule.rule, &batch, order, first, bytes)),
        )
    }

    pub fn absorb(&mut self, other: &Self) -> Guarded<()> {
        guard(|| self.sample.absorb(&other.sample))
    }

    pub fn bytes(&self) -> usize {
        self.sample.bytes()
    }

    pub fn split(&mut self, bytes: usize) -> Guarded<Box<AsOfSplitters>> {
        guard(|| {
            Ok(Box::new(AsOfSplitters {
                rule: self.rule.clone(),
                splitters: self.sample.split(&self.rule.rule, bytes),
            }))
        })
    }
}

pub struct AsOfSplitters {
    rule: AsOfRule,
    splitters: Splitters,
}

impl AsOfSplitters {
    pub fn partitions(&self) -> usize {
        self.splitters.partitions()
    }

    pub fn new_router(&self) -> Box<AsOfRouter> {
        Box::new(AsOfRouter(Router::new(&self.rule.pool, &self.splitters)))
    }

    pub fn route_right(&self, columns: &[ColumnView], order: u64, first: u64, router: &mut AsOfRouter) -> Guarded<()> {
        let Self { rule, splitters } = self;
        guard(|| {
            router.0.push(
                &timed!(rule.timed_batch(columns), batch => splitters.place_right(&rule.rule, &batch, order, first)),
            )
        })
    }

    pub fn route_left(&self, columns: &[ColumnView], router: &mut AsOfRouter) -> Guarded<()> {
        let Self { rule, splitters } = self;
        guard(|| router.0.push(&timed!(rule.timed_batch(columns), batch => splitters.place_left(&rule.rule, &batch))))
    }

    pub fn moving_on(
        &self,
        columns: &[ColumnView],
        partition: usize,
        found: &[u32],
        rows: &mut [u32],
    ) -> Guarded<usize> {
        let Self { rule, splitters } = self;
        guard(|| {
            let moving =
                timed!(rule.timed_batch(columns), batch => splitters.moving_on(&rule.rule, &batch, partition, found));
            Ok(deliver(&moving, rows))
        })
    }
}

pub struct AsOfRouter(Router);

impl AsOfRouter {
    pub fn finish(&mut self) -> Guarded<()> {
        guard(|| self.0.finish())
    }

    pub fn rows(&self, partition: usize) -> Guarded<&[u32]> {
        guard(|| Ok(self.0.rows(partition)))
    }
}
