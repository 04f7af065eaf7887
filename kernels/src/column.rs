//! A batch of one column as the host holds it, and its conversion to *words*.
//!
//! Kernels compute on columns of `u64` words, whatever the type: integers are sign- or zero-extended, floats become
//! the bits of an `f64`, and 128-bit integers (low word first) and [texts](crate::text) take two columns. So a loop is
//! written once, not once per type.

use std::borrow::Cow;

use bytemuck::Pod;

use crate::text::Text;

/// One column of words.
pub type Words<'a> = Cow<'a, [u64]>;

/// The most rows in a batch. `host/host_pool.cpp` asserts that it is the size of DuckDB's vectors.
pub const BATCH_ROWS: usize = 2048;

pub const SIGN_BIT: u64 = 1 << 63;

/// How a value lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    U128,
    F32,
    F64,
    Text,
}

impl Kind {
    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::I128 | Self::U128 | Self::Text => 16,
        }
    }

    pub fn words(self) -> usize {
        self.bytes().div_ceil(8)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128)
    }
}

/// The one word for all floats that are equal to this one: there is one zero and one NaN.
#[inline]
pub fn canonical_float(word: u64) -> u64 {
    let value = f64::from_bits(word);
    if value.is_nan() { f64::NAN.to_bits() & !SIGN_BIT } else { (value + 0.0).to_bits() }
}

/// Maps a float's bits to a word that sorts as the float does, given that NaN has no sign.
#[inline]
pub fn ordered_float(word: u64) -> u64 {
    word ^ ((word as i64 >> 63) as u64 | SIGN_BIT)
}

/// The inverse of [`ordered_float`].
#[inline]
pub fn unordered_float(word: u64) -> u64 {
    if word & SIGN_BIT == 0 { !word } else { word ^ SIGN_BIT }
}

#[derive(Clone, Copy)]
pub struct Column<'a> {
    kind: Kind,
    bytes: &'a [u8],
    validity: Option<&'a [u64]>,
    codes: Option<Codes<'a>>,
}

/// Says where in a dictionary the host had each value of a column. Rows with the same code in one dictionary are equal.
#[derive(Clone, Copy)]
pub struct Codes<'a> {
    /// No other dictionary has this number.
    pub dictionary: u64,
    /// Every code is below this.
    pub count: usize,
    pub rows: &'a [u32],
}

impl<'a> Column<'a> {
    /// `validity` has a set bit for each row that is not NULL; `None` means that none is.
    ///
    /// # Safety
    /// Every valid value of a [`Kind::Text`] column is a well-formed text whose bytes live for `'a`.
    pub unsafe fn new(kind: Kind, bytes: &'a [u8], validity: Option<&'a [u64]>) -> Self {
        let rows = bytes.len() / kind.bytes();
        // Hosts keep a mask around long after its last NULL has gone.
        let has_null = |mask: &&[u64]| {
            mask[..rows / 64].iter().any(|&bits| bits != u64::MAX)
                || (!rows.is_multiple_of(64) && !mask[rows / 64] << (64 - rows % 64) != 0)
        };
        Self { kind, bytes, validity: validity.filter(has_null), codes: None }
    }

    pub fn with_codes(self, codes: Codes<'a>) -> Self {
        assert_eq!(codes.rows.len(), self.rows());
        Self { codes: Some(codes), ..self }
    }

    pub fn codes(&self) -> Option<Codes<'a>> {
        self.codes
    }

    pub fn of_numbers<T: Pod>(kind: Kind, values: &'a [T], validity: Option<&'a [u64]>) -> Self {
        assert!(kind != Kind::Text && kind.bytes() == size_of::<T>());
        // SAFETY: these are not texts.
        unsafe { Self::new(kind, bytemuck::cast_slice(values), validity) }
    }

    pub fn of_texts(texts: &'a [Text<'a>], validity: Option<&'a [u64]>) -> Self {
        // SAFETY: a text is two words with no padding, and these texts live for `'a`.
        unsafe {
            Self::new(Kind::Text, std::slice::from_raw_parts(texts.as_ptr().cast(), size_of_val(texts)), validity)
        }
    }

    /// The value of a text column at `row`. A NULL reads as the empty text.
    #[inline]
    pub fn text(&self, row: usize) -> Text<'a> {
        assert!(self.kind == Kind::Text);
        let words = if self.is_valid(row) { bytemuck::cast(self.bytes.as_chunks::<16>().0[row]) } else { [0; 2] };
        // SAFETY: the promise made to `new`.
        unsafe { Text::from_words(words) }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn rows(&self) -> usize {
        self.bytes.len() / self.kind.bytes()
    }

    /// The values as they lie. Those of NULLs are arbitrary.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// `None` if no row is NULL.
    pub fn validity(&self) -> Option<&'a [u64]> {
        self.validity
    }

    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.validity.is_none_or(|mask| mask[row / 64] >> (row % 64) & 1 == 1)
    }

    /// One for a value and zero for a NULL; `None` if no row is NULL.
    pub fn presence(&self) -> Option<Vec<u64>> {
        let mask = self.validity?;
        let mut present = vec![0; self.rows()];
        for (flags, &bits) in present.chunks_mut(64).zip(mask) {
            flags.iter_mut().enumerate().for_each(|(bit, flag)| *flag = bits >> bit & 1);
        }
        Some(present)
    }

    /// Word `index` of every value, with zero for a NULL.
    pub fn words(&self, index: usize) -> Words<'a> {
        let mut words = match self.kind {
            Kind::I8 => self.widen(|raw| i8::from_ne_bytes(raw) as u64),
            Kind::I16 => self.widen(|raw| i16::from_ne_bytes(raw) as u64),
            Kind::I32 => self.widen(|raw| i32::from_ne_bytes(raw) as u64),
            Kind::U8 => self.widen(|raw| u8::from_ne_bytes(raw).into()),
            Kind::U16 => self.widen(|raw| u16::from_ne_bytes(raw).into()),
            Kind::U32 => self.widen(|raw| u32::from_ne_bytes(raw).into()),
            Kind::F32 => self.widen(|raw| f64::from(f32::from_ne_bytes(raw)).to_bits()),
            // Buffers that came from Arrow need not be aligned.
            Kind::I64 | Kind::U64 | Kind::F64 => {
                bytemuck::try_cast_slice(self.bytes).map_or_else(|_| self.widen(u64::from_ne_bytes), Cow::Borrowed)
            }
            Kind::I128 | Kind::U128 | Kind::Text if index == 0 => self.widen(|raw| u128::from_le_bytes(raw) as u64),
            Kind::I128 | Kind::U128 | Kind::Text => self.widen(|raw| (u128::from_le_bytes(raw) >> 64) as u64),
        };
        if let Some(mask) = self.validity {
            for (words, &bits) in words.to_mut().chunks_mut(64).zip(mask) {
                words.iter_mut().enumerate().for_each(|(bit, word)| *word &= (bits >> bit & 1).wrapping_neg());
            }
        }
        words
    }

    /// As [`words`](Self::words), and equal values have equal words (but for the address of a long text).
    pub fn canonical_words(&self, index: usize) -> Words<'a> {
        let words = self.words(index);
        if self.kind.is_float() { words.iter().map(|&word| canonical_float(word)).collect() } else { words }
    }

    /// As [`canonical_words`](Self::canonical_words), and numbers sort as their words do, high word first.
    pub fn ordered_words(&self, index: usize) -> Words<'a> {
        let words = self.canonical_words(index);
        if self.kind.is_float() {
            words.iter().map(|&word| ordered_float(word)).collect()
        } else if self.kind.is_signed() && index + 1 == self.kind.words() {
            words.iter().map(|&word| word ^ SIGN_BIT).collect()
        } else {
            words
        }
    }

    fn widen<const BYTES: usize>(&self, convert: impl Fn([u8; BYTES]) -> u64) -> Words<'a> {
        self.bytes.as_chunks().0.iter().map(|&raw| convert(raw)).collect()
    }
}

/// The inverse of [`Column::words`]: writes the values that `words` stand for into the host's buffer.
pub fn write_values(kind: Kind, words: &[Words], into: &mut [u8]) {
    fn narrow<const BYTES: usize>(words: &[u64], into: &mut [u8], convert: impl Fn(u64) -> [u8; BYTES]) {
        into.as_chunks_mut().0.iter_mut().zip(words).for_each(|(raw, &word)| *raw = convert(word));
    }
    match kind {
        Kind::I8 | Kind::U8 => narrow(&words[0], into, |word| [word as u8]),
        Kind::I16 | Kind::U16 => narrow(&words[0], into, |word| (word as u16).to_ne_bytes()),
        Kind::I32 | Kind::U32 => narrow(&words[0], into, |word| (word as u32).to_ne_bytes()),
        Kind::F32 => narrow(&words[0], into, |word| (f64::from_bits(word) as f32).to_ne_bytes()),
        Kind::I64 | Kind::U64 | Kind::F64 => narrow(&words[0], into, u64::to_ne_bytes),
        Kind::I128 | Kind::U128 | Kind::Text => {
            for (raw, (&low, &high)) in into.as_chunks_mut().0.iter_mut().zip(words[0].iter().zip(&*words[1])) {
                *raw = (u128::from(high) << 64 | u128::from(low)).to_le_bytes();
            }
        }
    }
}

/// The values at `rows`, in that order.
pub fn gather<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

/// One bit for each flag, which is zero or one.
#[inline]
pub fn pack_bits(flags: &[u8; 64]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the feature.
        return unsafe { crate::lanes::pack_flags(flags) };
    }
    // The product has each byte's lowest bit in its top byte.
    let pack = |eight: [u8; 8]| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().enumerate().fold(0, |bits, (byte, &eight)| bits | pack(eight) << (8 * byte))
}

/// The numbers in `candidates` that pass `test`, which is called once for each, in order. No test waits for another or
/// is branched on, as the outcome is often a coin toss.
#[inline(always)]
pub fn select(candidates: std::ops::Range<usize>, mut test: impl FnMut(usize) -> bool) -> Vec<u32> {
    let mut flags = vec![0; candidates.len().next_multiple_of(64)];
    flags.iter_mut().zip(candidates.clone()).for_each(|(flag, candidate)| *flag = test(candidate).into());
    flagged(&flags, candidates.start as u32)
}

/// The numbers of the flags that are one, counted from `first`.
fn flagged(flags: &[u8], first: u32) -> Vec<u32> {
    let (mut selected, mut found) = (vec![0; flags.len()], 0);
    for (flags, first) in flags.as_chunks().0.iter().zip((first as usize..).step_by(64)) {
        found += write_places(pack_bits(flags), first, &mut selected[found..]);
    }
    selected.truncate(found);
    selected
}

/// Writes `first` plus the number of each set bit, and returns how many these are. It may overwrite 64 places.
#[inline(always)]
pub fn write_places(mut bits: u64, first: usize, places: &mut [u32]) -> usize {
    let count = bits.count_ones() as usize;
    #[cfg(target_arch = "x86_64")]
    if bits != 0 && places.len() >= 64 && is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
        for (byte, mask) in bits.to_le_bytes().into_iter().enumerate() {
            let before = (bits & ((1 << (byte * 8)) - 1)).count_ones() as usize;
            // SAFETY: the processor has the features.
            unsafe { crate::lanes::write_set_lanes(mask, first + byte * 8, &mut places[before..]) };
        }
        return count;
    }
    for place in &mut places[..count] {
        *place = first as u32 + bits.trailing_zeros();
        bits &= bits - 1;
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_sort_as_sql_says() {
        let values = [f64::NEG_INFINITY, -1.0, -0.0, 0.0, 5e-324, f64::INFINITY, -f64::NAN, f64::NAN];
        let words = Column::of_numbers(Kind::F64, &values, None).ordered_words(0);
        let steps: Vec<i8> = words.windows(2).map(|pair| pair[1].cmp(&pair[0]) as i8).collect();
        assert_eq!(steps, [1, 1, 0, 1, 1, 1, 0]);
    }

    #[test]
    fn a_null_becomes_zero_and_bits_past_the_end_are_ignored() {
        let values = [-7i16, 5, 9];
        assert_eq!(*Column::of_numbers(Kind::I16, &values, Some(&[0b101])).words(0), [-7i64 as u64, 0, 9]);
        assert!(Column::of_numbers(Kind::I16, &values, Some(&[0b111])).validity().is_none());
    }
}
