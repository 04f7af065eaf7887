//! Columns of words that know which of them are texts.
//!
//! The second word of a long [`Text`] is an address. Anyone may read it as a number, but words become a text again only
//! where a [`Layout`] says that they are one, and only a text can be put there. A layout is derived from the kinds of
//! the values, so no code lists by hand which words are addresses.

use std::borrow::Cow;
use std::ops::{Deref, Range};

use crate::column::{Column, Kind, Words, gather};
use crate::text::{Text, long_length};

/// How many words a row has, and where its texts are.
#[derive(Clone, Debug, Default, Eq)]
pub struct Layout {
    words: usize,
    texts: Vec<usize>,
}

/// A derived comparison calls `memcmp`, which with AVX-512 is very slow on the dangling address of an empty vector.
impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        self.words == other.words && self.texts.iter().eq(&other.texts)
    }
}

impl Layout {
    pub fn numbers(words: usize) -> Self {
        Self { words, texts: Vec::new() }
    }

    pub fn of(kinds: impl IntoIterator<Item = Kind>) -> Self {
        let mut layout = Self::default();
        for kind in kinds {
            layout.texts.extend((kind == Kind::Text).then_some(layout.words));
            layout.words += kind.words();
        }
        layout
    }

    pub fn words(&self) -> usize {
        self.words
    }

    /// The first word of each text.
    pub fn texts(&self) -> &[usize] {
        &self.texts
    }

    /// Whether these words exist, and none belongs to a text.
    pub fn has_numbers_at(&self, words: Range<usize>) -> bool {
        words.end <= self.words && self.texts.iter().all(|&text| text + 2 <= words.start || words.end <= text)
    }

    /// Returns the words that `other` now takes.
    pub fn append(&mut self, other: &Self) -> Range<usize> {
        let start = self.words;
        self.texts.extend(other.texts.iter().map(|text| start + text));
        self.words += other.words;
        start..self.words
    }

    /// Makes numbers of whatever texts begin at these words.
    pub fn make_numbers(&mut self, words: Range<usize>) {
        self.texts.retain(|text| !words.contains(text));
    }

    /// The layout of some of the words, which must not begin or end within a text.
    pub fn slice(&self, words: Range<usize>) -> Self {
        assert!(words.start <= words.end && words.end <= self.words);
        assert!(self.texts.iter().all(|text| text + 1 != words.start && text + 1 != words.end), "a text is cut in two");
        let texts = self.texts.iter().filter(|text| words.contains(text)).map(|text| text - words.start);
        Self { texts: texts.collect(), words: words.len() }
    }
}

/// A batch of rows, as a column for each word of a [`Layout`]. Its long texts live for `'a`.
#[derive(Clone, Debug, Default)]
pub struct WordColumns<'a> {
    pub rows: usize,
    layout: Layout,
    columns: Vec<Words<'a>>,
}

impl<'a> Deref for WordColumns<'a> {
    type Target = [Words<'a>];

    fn deref(&self) -> &Self::Target {
        &self.columns
    }
}

impl<'a> WordColumns<'a> {
    /// So many rows, with no column yet.
    pub fn new(rows: usize) -> Self {
        Self { rows, ..Self::default() }
    }

    /// At least one column, and no text.
    pub fn numbers(columns: impl IntoIterator<Item = Words<'a>>) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        Self { rows: columns[0].len(), layout: Layout::numbers(columns.len()), columns }
    }

    /// So many rows of zeros, in which every text is empty.
    pub fn zeroed(rows: usize, layout: Layout) -> Self {
        Self { rows, columns: vec![vec![0; rows].into(); layout.words], layout }
    }

    /// The column's [words](Column::words).
    pub fn of_column(column: &Column<'a>) -> Self {
        let columns = (0..column.kind().words()).map(|word| column.words(word)).collect();
        Self { rows: column.rows(), layout: Layout::of([column.kind()]), columns }
    }

    /// The same, of these rows. It reads no others, for a column of texts may be a large dictionary.
    pub fn of_rows(column: &Column<'a>, rows: &[u32]) -> Self {
        if column.kind() != Kind::Text {
            return Self::of_column(column).select(rows);
        }
        let words = |word: usize| rows.iter().map(|&row| column.text(row as usize).words()[word]).collect();
        Self { rows: rows.len(), layout: Layout::of([Kind::Text]), columns: vec![words(0), words(1)] }
    }

    /// # Safety
    /// Wherever the layout has a text, the two columns hold in each row the words of a text that lives for `'a`.
    pub unsafe fn from_raw(rows: usize, layout: Layout, columns: Vec<Words<'a>>) -> Self {
        assert_eq!(layout.words, columns.len());
        Self { rows, layout, columns }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The bare words, which can no longer be read as texts.
    pub fn into_words(self) -> Vec<Words<'a>> {
        self.columns
    }

    /// The text that begins at column `word`.
    #[inline]
    pub fn text(&self, word: usize, row: usize) -> Text<'a> {
        assert!(self.layout.texts.contains(&word));
        // SAFETY: the layout has a text here.
        unsafe { Text::from_words([self.columns[word][row], self.columns[word + 1][row]]) }
    }

    /// As [`text`](Self::text), of every row.
    #[inline]
    pub fn texts(&self, word: usize) -> impl Iterator<Item = Text<'a>> {
        assert!(self.layout.texts.contains(&word));
        let words = self.columns[word].iter().zip(&*self.columns[word + 1]);
        // SAFETY: the layout has a text here.
        words.map(|(&head, &tail)| unsafe { Text::from_words([head, tail]) })
    }

    pub fn has_long_texts(&self) -> bool {
        let longest = |&word: &usize| self.columns[word].iter().map(|&head| head as u32).fold(0, u32::max);
        self.layout.texts.iter().any(|word| long_length(longest(word).into()).is_some())
    }

    /// Adds a column of numbers.
    pub fn push(&mut self, words: impl Into<Words<'a>>) {
        self.layout.words += 1;
        self.columns.push(words.into());
    }

    pub fn append(&mut self, other: Self) {
        self.layout.append(&other.layout);
        self.columns.extend(other.columns);
    }

    /// Replaces a column of numbers with what `map` makes of it.
    pub fn update(&mut self, word: usize, map: impl FnOnce(Words<'a>) -> Words<'a>) {
        assert!(self.layout.has_numbers_at(word..word + 1));
        self.columns[word] = map(std::mem::take(&mut self.columns[word]));
    }

    /// A column of numbers, to be changed in place.
    pub fn numbers_mut(&mut self, word: usize) -> &mut [u64] {
        assert!(self.layout.has_numbers_at(word..word + 1));
        self.columns[word].to_mut()
    }

    /// Makes one of our rows a copy of a row of `other`.
    pub fn set_row(&mut self, row: usize, other: &Self, other_row: usize) {
        assert_eq!(self.layout, other.layout);
        self.columns.iter_mut().zip(&other.columns).for_each(|(ours, theirs)| ours.to_mut()[row] = theirs[other_row]);
    }

    /// Removes the columns from `word` on, and returns them.
    pub fn split_off(&mut self, word: usize) -> Self {
        let layout = self.layout.slice(word..self.layout.words);
        self.layout = self.layout.slice(0..word);
        Self { rows: self.rows, layout, columns: self.columns.split_off(word) }
    }

    /// Some of the columns, borrowed.
    pub fn view(&self, words: Range<usize>) -> WordColumns<'_> {
        let columns = self.columns[words.clone()].iter().map(|words| Cow::Borrowed(&**words)).collect();
        WordColumns { rows: self.rows, layout: self.layout.slice(words), columns }
    }

    /// Some of the columns, for as long as their texts live.
    pub fn copy(&self, words: Range<usize>) -> Self {
        Self { rows: self.rows, layout: self.layout.slice(words.clone()), columns: self.columns[words].to_vec() }
    }

    /// These rows, in this order.
    pub fn select(&self, rows: &[u32]) -> Self {
        let columns = self.columns.iter().map(|words| gather(words, rows).into()).collect();
        Self { rows: rows.len(), layout: self.layout.clone(), columns }
    }

    /// The same columns, in which each row whose flag is zero has become the first row of `other`.
    pub fn or_where_zero(mut self, flags: &[u64], other: &Self) -> Self {
        assert_eq!(self.layout, other.layout);
        for (words, other) in self.columns.iter_mut().zip(other.iter().map(|words| words[0])) {
            let words = words.to_mut().iter_mut().zip(flags);
            words.for_each(|(word, &flag)| *word = if flag == 0 { other } else { *word });
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_text(test: impl FnOnce(WordColumns)) {
        let texts = [Text::new(b"longer than twelve bytes")];
        let mut columns = WordColumns::numbers([vec![7].into()]);
        columns.append(WordColumns::of_column(&Column::of_texts(&texts, None)));
        test(columns);
    }

    #[test]
    fn a_text_is_found_wherever_its_columns_move() {
        with_text(|mut columns| {
            assert_eq!(columns.select(&[0, 0]).text(1, 1).bytes(), b"longer than twelve bytes");
            assert_eq!(columns.split_off(1).text(0, 0).bytes(), b"longer than twelve bytes");
            assert_eq!(columns.layout(), &Layout::numbers(1));
        });
    }

    #[test]
    #[should_panic]
    fn copied_words_are_no_text() {
        with_text(|columns| drop(WordColumns::numbers(columns.into_words()).texts(1)));
    }

    #[test]
    #[should_panic]
    fn an_address_cannot_be_overwritten() {
        with_text(|mut columns| columns.update(2, |_| vec![8].into()));
    }

    #[test]
    #[should_panic(expected = "cut in two")]
    fn a_text_cannot_be_split() {
        with_text(|mut columns| drop(columns.split_off(2)));
    }
}
