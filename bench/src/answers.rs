//! Checks that every run of a case gives the same rows.

use anyhow::{Result, bail};
use merganser_driver::{Order, Row, difference};
use sha2::{Digest, Sha256};

pub struct Answers {
    float_columns: Vec<bool>,
    first: Option<Answer>,
}

pub struct Answer {
    author: String,
    pub rows: Vec<Row>,
    pub sha256: String,
}

impl Answers {
    pub fn new(float_columns: Vec<bool>) -> Self {
        Self { float_columns, first: None }
    }

    pub fn first(&self) -> Option<&Answer> {
        self.first.as_ref()
    }

    /// Rows may come in any order. If their hash is not the first answer's, only rounding in floats may be the cause.
    pub fn check(&mut self, author: &str, mut rows: Vec<Row>) -> Result<()> {
        rows.sort_unstable();
        let sha256 = format!("{:x}", Sha256::digest(serde_json::to_vec(&rows)?));
        match &self.first {
            None => self.first = Some(Answer { author: author.to_owned(), rows, sha256 }),
            Some(first) if first.sha256 == sha256 => {}
            Some(first) => {
                if let Some(difference) = difference(&first.rows, &rows, &self.float_columns, Order::Any) {
                    bail!("mismatch: {author} gives {difference} as {} did", first.author);
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second column is a float.
    fn agree(first: &str, second: &str) -> bool {
        let rows =
            |text: &str| text.split_terminator(';').map(|row| row.split(',').map(String::from).collect()).collect();
        let mut answers = Answers::new(vec![false, true]);
        answers.check("one", rows(first)).unwrap();
        answers.check("other", rows(second)).is_ok()
    }

    #[test]
    fn order_and_rounding_are_free() {
        assert!(agree("a,1.0;b,2.0", "b,2.0;a,1.0"));
        assert!(agree("a,0.3", "a,0.30000000000000004"));
    }

    #[test]
    fn anything_else_is_a_mismatch() {
        assert!(!agree("a,1.0", "a,1.000001"));
        assert!(!agree("10000000000000,1.0", "10000000000001,1.0"));
        assert!(!agree("a,1.0;a,1.0", "a,1.0"));
        assert!(!agree("a,1.0", ""));
        assert!(!agree("a1,1.0", "a,11.0"));
    }
}
