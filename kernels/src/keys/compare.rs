//! Comparing a batch of keys with stored ones, compiled once for each common format.

use super::{KeyFormat, Keys, prefetch};
use crate::error::Result;
use crate::text::{Arena, Text};

/// A batch of keys, with the comparison that suits their format.
pub(super) trait Batch: Copy {
    fn matches(self, index: usize, stored: &[u64]) -> bool;
    fn store(self, index: usize, into: &mut [u64], arena: &mut Arena) -> Result<()>;

    /// Whether the key has a long text, and so a stored hash.
    fn reads_beyond(self, _index: usize) -> bool {
        false
    }

    fn prefetch_beyond(self, _stored: &[u64]) {}
}

#[inline(always)]
fn prefetch_text(stored: &[u64]) {
    let bytes = std::ptr::without_provenance::<u8>(stored[1] as usize);
    prefetch(bytes);
    prefetch(bytes.wrapping_add(Text([stored[0], stored[1]]).length().wrapping_sub(1)));
}

/// Work that is compiled once for each kind of [`Batch`].
pub(super) trait BatchJob {
    type Output;
    fn run(self, batch: impl Batch) -> Self::Output;
}

pub(super) fn dispatch<J: BatchJob>(format: &KeyFormat, keys: &Keys, job: J) -> J::Output {
    match (format.texts(), &keys.words[..]) {
        ([], [a]) => job.run(Fixed([a])),
        ([], [a, b]) => job.run(Fixed([a, b])),
        ([], [a, b, c]) => job.run(Fixed([a, b, c])),
        ([0], [head, tail, hash]) => job.run(OneText { head, tail, hash }),
        (texts, _) => job.run(General { keys, texts }),
    }
}

#[derive(Clone, Copy)]
struct Fixed<'a, const WORDS: usize>([&'a [u64]; WORDS]);

impl<const WORDS: usize> Batch for Fixed<'_, WORDS> {
    #[inline(always)]
    fn matches(self, index: usize, stored: &[u64]) -> bool {
        (0..WORDS).all(|word| self.0[word][index] == stored[word])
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

impl Batch for OneText<'_> {
    #[inline(always)]
    fn reads_beyond(self, index: usize) -> bool {
        !Text([self.head[index], 0]).is_inline()
    }

    #[inline(always)]
    fn prefetch_beyond(self, stored: &[u64]) {
        prefetch_text(stored);
    }

    #[inline(always)]
    fn matches(self, index: usize, stored: &[u64]) -> bool {
        // SAFETY: one text is in a live batch and the other in the table's arena.
        stored[2] == self.hash[index]
            && unsafe { Text([self.head[index], self.tail[index]]).equals(Text([stored[0], stored[1]])) }
    }

    #[inline(always)]
    fn store(self, index: usize, into: &mut [u64], arena: &mut Arena) -> Result<()> {
        // SAFETY: the text is in a live batch.
        let Text([head, tail]) = unsafe { arena.keep(Text([self.head[index], self.tail[index]])) }?;
        into.copy_from_slice(&[head, tail, self.hash[index]]);
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct General<'a> {
    keys: &'a Keys<'a>,
    texts: &'a [usize],
}

impl Batch for General<'_> {
    #[inline]
    fn reads_beyond(self, index: usize) -> bool {
        self.texts.iter().any(|&word| !Text([self.keys.words[word][index], 0]).is_inline())
    }

    #[inline]
    fn prefetch_beyond(self, stored: &[u64]) {
        self.texts.iter().for_each(|&word| prefetch_text(&stored[word..]));
    }

    #[inline]
    fn matches(self, index: usize, stored: &[u64]) -> bool {
        let words = &self.keys.words;
        // Backwards, since a stored hash is last. Only the address of a long text may differ.
        words.iter().zip(stored).enumerate().rev().all(|(word, (words_here, &kept))| {
            words_here[index] == kept
                || self.texts.contains(&word.wrapping_sub(1))
                    // SAFETY: one text is in a live batch and the other in the table's arena.
                    && unsafe { Text([words[word - 1][index], words_here[index]]).equals(Text([stored[word - 1], kept])) }
        })
    }

    fn store(self, index: usize, into: &mut [u64], arena: &mut Arena) -> Result<()> {
        into.iter_mut().zip(&self.keys.words).for_each(|(kept, words)| *kept = words[index]);
        for &word in self.texts {
            // SAFETY: the text is in a live batch.
            into[word + 1] = unsafe { arena.keep(Text([into[word], into[word + 1]])) }?.0[1];
        }
        Ok(())
    }
}
