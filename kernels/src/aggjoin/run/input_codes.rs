//! Codes for a key or a group that the host gives as dictionaries, as it does a stored column of few texts, or that goes
//! into many pairs.
//!
//! Each dictionary is looked up once, and a row then costs one read from a small array.

use super::Scope;
use crate::aggjoin::edges::Selection;
use crate::column::{Column, gather};
use crate::error::Result;
use crate::keys::{KeyFormat, Numbering};
use crate::words::WordColumns;

/// Each thread keeps its own codes, and never spills them.
const MOST_BYTES: usize = 1 << 20;

/// One thread's codes for one input.
pub struct InputCodes {
    pub input: usize,
    values: Numbering,
    /// The code of each value of the input's last dictionary.
    of_dictionary: Option<Vec<u64>>,
}

impl InputCodes {
    /// `None` unless a code can stand for the input.
    pub fn new(scope: Scope, input: usize) -> Result<Option<Self>> {
        let Some(column) = scope.node.only_key_column(input) else { return Ok(None) };
        let values = Numbering::new(&scope.context.pool, &KeyFormat::new(vec![scope.node.key_columns[column]]), 0)?;
        Ok(Some(Self { input, values, of_dictionary: None }))
    }

    pub fn is_full(&self) -> bool {
        self.values.bytes() > MOST_BYTES
    }

    /// The code of each row.
    pub fn encode(&mut self, column: &Column, selection: Option<&Selection>) -> Result<Vec<u64>> {
        let mut number = || self.values.number(&self.values.format().encode(column.rows(), &[*column]));
        let Some(selection) = selection else { return number() };
        let codes = match &mut self.of_dictionary {
            Some(codes) if !selection.is_new => codes,
            codes => codes.insert(number()?),
        };
        Ok(gather(codes, selection.rows))
    }

    pub fn decode(&self, codes: &[u64]) -> WordColumns<'_> {
        self.values.values(codes)
    }
}
