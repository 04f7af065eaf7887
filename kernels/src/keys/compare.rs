//! Comparing a batch of keys with stored ones, compiled once for each common format.

use std::hint::select_unpredictable;

use super::{KeyFormat, Keys};
use crate::error::Result;
use crate::text::{Arena, Text, long_length};

/// A batch of keys, with the comparison that suits their format.
pub(super) trait Comparer: Copy {
    /// Tells the compiler that every column has so many rows, which saves checking each.
    fn first(self, _rows: usize) -> Self {
        self
    }
    /// As [`matches`](Self::matches), without a branch, and so with long texts compared by their hash alone.
    fn resembles(self, index: usize, stored: &[u64]) -> bool;
    fn matches(self, index: usize, stored: &[u64]) -> bool;
    fn store(self, index: usize, into: &mut [u64], arena: &mut Arena) -> Result<()>;
    fn has_long_texts(self) -> bool {
        false
    }
    fn prefetch_texts(self, _stored: &[u64]) {}
}

#[inline(always)]
fn is_long(head: u64) -> bool {
    long_length(head).is_some()
}

/// The text at `word` of a key that a table has stored, in a format that has a text there.
#[inline(always)]
fn stored_text(stored: &[u64], word: usize) -> Text<'_> {
    // SAFETY: a stored key is all zeros, or was written by `store`, which points it into the table's arena.
    unsafe { Text::from_words([stored[word], stored[word + 1]]) }
}

/// A search of a table, which is compiled once for each kind of [`Comparer`].
pub(super) trait Search {
    type Output;
    fn run(self, keys: impl Comparer) -> Self::Output;
}

pub(super) fn dispatch<J: Search>(format: &KeyFormat, keys: &Keys, job: J) -> J::Output {
    assert_eq!(keys.layout(), format.layout());
    let has_long_texts = keys.has_long_texts();
    // Short texts are equal exactly when their words are, so their hash is only stored.
    match (has_long_texts, format.texts(), &keys[..]) {
        (false, _, [a]) => job.run(Fixed::<_, 1>([a])),
        (false, _, [a, b]) => job.run(Fixed::<_, 2>([a, b])),
        (false, [], [a, b, c]) => job.run(Fixed::<_, 3>([a, b, c])),
        (false, _, [a, b, hash]) => job.run(Fixed::<_, 2>([a, b, hash])),
        (false, _, [a, b, c, d]) => job.run(Fixed::<_, 4>([a, b, c, d])),
        (false, _, [a, b, c, d, e]) => job.run(Fixed::<_, 5>([a, b, c, d, e])),
        (true, [0], [head, tail, hash]) => job.run(OneText { head, tail, hash }),
        (_, texts, _) => job.run(General { keys, texts, has_long_texts }),
    }
}

/// Keys with no long text, of which the first `COMPARED` words decide.
#[derive(Clone, Copy)]
struct Fixed<'a, const WORDS: usize, const COMPARED: usize>([&'a [u64]; WORDS]);

impl<const WORDS: usize, const COMPARED: usize> Comparer for Fixed<'_, WORDS, COMPARED> {
    #[inline(always)]
    fn first(self, rows: usize) -> Self {
        Self(self.0.map(|words| &words[..rows]))
    }

    #[inline(always)]
    fn resembles(self, index: usize, stored: &[u64]) -> bool {
        let stored = &stored[..COMPARED];
        (0..COMPARED).fold(0, |bits, word| bits | self.0[word][index] ^ stored[word]) == 0
    }

    #[inline(always)]
    fn matches(self, index: usize, stored: &[u64]) -> bool {
        self.resembles(index, stored)
    }

    #[inline(always)]
    fn store(self, index: usize, into: &mut [u64], _: &mut Arena) -> Result<()> {
        (0..WORDS).for_each(|word| into[word] = self.0[word][index]);
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct OneText<'a> {
    head: &'a [u64],
    tail: &'a [u64],
    hash: &'a [u64],
}

impl<'a> OneText<'a> {
    #[inline(always)]
    fn text(self, index: usize) -> Text<'a> {
        // SAFETY: `dispatch` took both columns from one text of the keys.
        unsafe { Text::from_words([self.head[index], self.tail[index]]) }
    }
}

impl Comparer for OneText<'_> {
    #[inline(always)]
    fn first(self, rows: usize) -> Self {
        Self { head: &self.head[..rows], tail: &self.tail[..rows], hash: &self.hash[..rows] }
    }

    #[inline(always)]
    fn resembles(self, index: usize, stored: &[u64]) -> bool {
        let (head, stored) = (self.head[index], &stored[..3]);
        let second = select_unpredictable(is_long(head), self.hash[index] ^ stored[2], self.tail[index] ^ stored[1]);
        head ^ stored[0] | second == 0
    }

    fn has_long_texts(self) -> bool {
        true
    }

    #[inline(always)]
    fn prefetch_texts(self, stored: &[u64]) {
        stored_text(stored, 0).prefetch();
    }

    #[inline(always)]
    fn matches(self, index: usize, stored: &[u64]) -> bool {
        stored[2] == self.hash[index] && self.text(index) == stored_text(stored, 0)
    }

    #[inline(always)]
    fn store(self, index: usize, into: &mut [u64], arena: &mut Arena) -> Result<()> {
        let [head, tail] = arena.keep(self.text(index))?.words();
        into.copy_from_slice(&[head, tail, self.hash[index]]);
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct General<'a> {
    keys: &'a Keys<'a>,
    texts: &'a [usize],
    has_long_texts: bool,
}

impl Comparer for General<'_> {
    #[inline]
    fn resembles(self, index: usize, stored: &[u64]) -> bool {
        let mut is_address = false;
        let differences = self.keys.iter().zip(stored).enumerate().map(|(word, (words, &kept))| {
            let difference = select_unpredictable(is_address, 0, words[index] ^ kept);
            is_address = self.texts.contains(&word) & is_long(words[index]);
            difference
        });
        differences.fold(0, |bits, difference| bits | difference) == 0
    }

    fn has_long_texts(self) -> bool {
        self.has_long_texts
    }

    #[inline]
    fn prefetch_texts(self, stored: &[u64]) {
        self.texts.iter().for_each(|&word| stored_text(stored, word).prefetch());
    }

    #[inline]
    fn matches(self, index: usize, stored: &[u64]) -> bool {
        let words = self.keys;
        // Backwards, since a stored hash is last. Only the address of a long text may differ.
        words.iter().zip(stored).enumerate().rev().all(|(word, (words_here, &kept))| {
            words_here[index] == kept
                || self.texts.contains(&word.wrapping_sub(1))
                    && self.keys.text(word - 1, index) == stored_text(stored, word - 1)
        })
    }

    fn store(self, index: usize, into: &mut [u64], arena: &mut Arena) -> Result<()> {
        let mut word = 0;
        while word < into.len() {
            if self.texts.contains(&word) {
                into[word..word + 2].copy_from_slice(&arena.keep(self.keys.text(word, index))?.words());
                word += 2;
            } else {
                into[word] = self.keys[word][index];
                word += 1;
            }
        }
        Ok(())
    }
}
