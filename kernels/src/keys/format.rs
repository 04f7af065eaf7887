//! How key columns become words, and words become hashes.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::LazyLock;

use foldhash::fast::{FixedState, RandomState};

use crate::column::{Column, Kind, canonical_float};
use crate::words::{Layout, WordColumns};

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

    pub fn layout(self) -> Layout {
        Layout::of([self.kind].into_iter().chain(self.nullable.then_some(Kind::U8)))
    }

    /// Makes the words of equal values equal, but for the addresses of long texts.
    pub fn canonical(self, mut words: WordColumns) -> WordColumns {
        if self.kind.is_float() {
            words.update(0, |floats| floats.iter().map(|&word| canonical_float(word)).collect());
        }
        words
    }
}

/// A key is its columns' words in order. If there is a text among them a hash follows, so that a stored text is
/// never read for hashing again and most unequal texts are told apart without reading them. That hash is the same in
/// every format, so a key can be looked up in any table that has its columns.
///
/// Tables lie in hash order, and filling one in that order takes quadratic time. So every format draws its own seed,
/// and tables that are sharded alike must have clones of one format.
#[derive(Clone, Debug)]
pub struct KeyFormat {
    columns: Vec<KeyColumn>,
    layout: Layout,
    seed: u64,
}

static STORED_SEED: LazyLock<u64> = LazyLock::new(|| RandomState::default().hash_one(0));

/// A batch of keys, in the layout of their [`KeyFormat`].
pub type Keys<'a> = WordColumns<'a>;

/// It has no product of 128 bits, which vector units and WebAssembly lack.
#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    spread(product ^ product >> 32)
}

#[inline]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    // The folded product alone leaves the top bits too regular for evenly spaced keys.
    spread(product as u64 ^ (product >> 64) as u64)
}

/// Makes the top bits, which tables use, depend on all.
#[inline]
fn spread(word: u64) -> u64 {
    word.wrapping_mul(0xd6e8_feb8_6659_fd93)
}

impl KeyFormat {
    pub fn new(columns: Vec<KeyColumn>) -> Self {
        let mut layout = Layout::default();
        for column in &columns {
            layout.append(&column.layout());
        }
        layout.append(&Layout::numbers(usize::from(!layout.texts().is_empty())));
        Self { columns, layout, seed: RandomState::default().hash_one(0) }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn columns(&self) -> &[KeyColumn] {
        &self.columns
    }

    pub fn words(&self) -> usize {
        self.layout.words()
    }

    /// Which words make up the `columns`.
    pub fn words_of(&self, columns: Range<usize>) -> Range<usize> {
        let before = |end| self.columns[..end].iter().map(|column| column.words()).sum();
        before(columns.start)..before(columns.end)
    }

    /// The first word of each text.
    pub fn texts(&self) -> &[usize] {
        self.layout.texts()
    }

    pub fn encode<'a>(&self, rows: usize, columns: &[Column<'a>]) -> Keys<'a> {
        let mut words = WordColumns::new(rows);
        for (key, column) in self.columns.iter().zip(columns) {
            assert_eq!(key.kind, column.kind());
            words.append(key.canonical(WordColumns::of_column(column)));
            if key.nullable {
                words.push(column.presence().unwrap_or_else(|| vec![1; column.rows()]));
            }
        }
        self.complete(words)
    }

    /// The same for some rows, in a format of one column.
    pub fn encode_rows<'a>(&self, column: &Column<'a>, rows: &[u32]) -> Keys<'a> {
        let mut words = self.columns[0].canonical(WordColumns::of_rows(column, rows));
        if self.columns[0].nullable {
            words.push(Vec::from_iter(rows.iter().map(|&row| u64::from(column.is_valid(row as usize)))));
        }
        self.complete(words)
    }

    /// The keys whose columns have these [canonical](KeyColumn::canonical) words.
    pub fn complete<'a>(&self, mut words: WordColumns<'a>) -> Keys<'a> {
        if !self.texts().is_empty() {
            words.push(self.hash(&words, *STORED_SEED));
        }
        assert_eq!(words.layout(), &self.layout);
        words
    }

    pub fn hashes(&self, keys: &Keys) -> Vec<u64> {
        match keys.last() {
            // A stored hash is well mixed already, and needs only to be put in this format's order.
            Some(stored) if !self.texts().is_empty() => stored.iter().map(|&hash| spread(hash ^ self.seed)).collect(),
            _ => self.hash(keys, self.seed),
        }
    }

    fn hash(&self, words: &WordColumns, seed: u64) -> Vec<u64> {
        let (mut hashes, mut index) = match words.first() {
            Some(first) if !self.texts().contains(&0) => (first.iter().map(|&word| mix(seed, word)).collect(), 1),
            _ => (vec![seed; words.rows], 0),
        };
        while index < words.len() {
            if self.texts().contains(&index) {
                let state = FixedState::with_seed(seed);
                for (hash, text) in hashes.iter_mut().zip(words.texts(index)) {
                    let [head, mut tail] = text.words();
                    if !text.is_inline() {
                        let mut hasher = state.build_hasher();
                        hasher.write(text.bytes());
                        tail = hasher.finish();
                    }
                    *hash = fold(*hash ^ head, tail ^ seed.rotate_left(32));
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
