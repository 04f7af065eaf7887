//! How key columns become words, and words become hashes.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::fast::{FixedState, RandomState};

use crate::column::{Column, Kind, Words, gather};
use crate::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyColumn {
    pub kind: Kind,
    /// NULL is a key of its own. Otherwise it reads as zero, and the caller must set such rows aside.
    pub nullable: bool,
}

impl KeyColumn {
    /// The value's words, then, if nullable, a word that is zero for NULL and one otherwise.
    pub fn words(self) -> usize {
        self.kind.words() + usize::from(self.nullable)
    }

    pub fn encode<'a>(self, column: &Column<'a>, into: &mut Vec<Words<'a>>) {
        assert_eq!(self.kind, column.kind());
        into.extend((0..self.kind.words()).map(|index| column.canonical_words(index)));
        if self.nullable {
            into.push(column.presence().unwrap_or_else(|| vec![1; column.rows()]).into());
        }
    }
}

/// A key is its columns' words in order. If there is a text among them the hash follows, so that a stored key is
/// never hashed again and most unequal texts are told apart without reading them.
///
/// Tables lie in hash order, and filling one in that order takes quadratic time. So every format draws its own seed,
/// and tables that meet must have clones of one format.
#[derive(Clone, Debug)]
pub struct KeyFormat {
    columns: Vec<KeyColumn>,
    texts: Vec<usize>,
    words: usize,
    seed: u64,
}

/// A batch of keys.
#[derive(Clone)]
pub struct Keys<'a> {
    pub rows: usize,
    pub words: Vec<Words<'a>>,
}

impl Keys<'_> {
    pub(super) fn text(&self, word: usize, row: usize) -> Text<'_> {
        // SAFETY: words in a batch point into what the batch was made from.
        unsafe { Text::from_words([self.words[word][row], self.words[word + 1][row]]) }
    }

    pub fn select(&self, rows: &[u32]) -> Keys<'static> {
        Keys { rows: rows.len(), words: self.words.iter().map(|words| gather(words, rows).into()).collect() }
    }
}

#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    fold(hash ^ word, 0x9e37_79b9_7f4a_7c15)
}

#[inline]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    // Tables use the top bits, which the folded product alone leaves too regular for evenly spaced keys.
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

impl KeyFormat {
    pub fn new(columns: Vec<KeyColumn>) -> Self {
        let mut texts = Vec::new();
        let mut words = 0;
        for column in &columns {
            if column.kind == Kind::Text {
                texts.push(words);
            }
            words += column.words();
        }
        words += usize::from(!texts.is_empty());
        Self { columns, texts, words, seed: RandomState::default().hash_one(0) }
    }

    pub fn columns(&self) -> &[KeyColumn] {
        &self.columns
    }

    pub fn words(&self) -> usize {
        self.words
    }

    /// Which words make up the `columns`.
    pub fn words_of(&self, columns: Range<usize>) -> Range<usize> {
        let before = |end| self.columns[..end].iter().map(|column| column.words()).sum();
        before(columns.start)..before(columns.end)
    }

    /// The first word of each text.
    pub fn texts(&self) -> &[usize] {
        &self.texts
    }

    pub fn encode<'a>(&self, rows: usize, columns: &[Column<'a>]) -> Keys<'a> {
        let mut words = Vec::with_capacity(self.words);
        self.columns.iter().zip(columns).for_each(|(key, column)| key.encode(column, &mut words));
        self.complete(rows, words)
    }

    /// The keys whose columns [`KeyColumn::encode`] gave as `words`.
    pub fn complete<'a>(&self, rows: usize, mut words: Vec<Words<'a>>) -> Keys<'a> {
        if !self.texts.is_empty() {
            words.push(self.hash(rows, &words).into());
        }
        assert_eq!(words.len(), self.words);
        Keys { rows, words }
    }

    pub fn hashes<'a>(&self, keys: &'a Keys) -> Words<'a> {
        match keys.words.last() {
            Some(stored) if !self.texts.is_empty() => Cow::Borrowed(stored),
            _ => self.hash(keys.rows, &keys.words).into(),
        }
    }

    fn hash(&self, rows: usize, words: &[Words]) -> Vec<u64> {
        let mut hashes = vec![self.seed; rows];
        let mut index = 0;
        while index < words.len() {
            if self.texts.contains(&index) {
                let state = FixedState::with_seed(self.seed);
                for (hash, (&head, &tail)) in hashes.iter_mut().zip(words[index].iter().zip(&*words[index + 1])) {
                    // SAFETY: words in a batch point into what the batch was made from.
                    let text = unsafe { Text::from_words([head, tail]) };
                    let tail = if text.is_inline() {
                        tail
                    } else {
                        let mut hasher = state.build_hasher();
                        hasher.write(text.bytes());
                        hasher.finish()
                    };
                    *hash = fold(*hash ^ head, tail ^ self.seed.rotate_left(32));
                }
                index += 2;
            } else {
                hashes.iter_mut().zip(&*words[index]).for_each(|(hash, &word)| *hash = mix(*hash, word));
                index += 1;
            }
        }
        hashes
    }
}
