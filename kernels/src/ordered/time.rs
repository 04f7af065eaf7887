//! Ordering values as unsigned integers that sort as the values do.

use std::borrow::Cow;

use bytemuck::Pod;

use crate::column::{Column, Kind, SIGN_BIT, Words, write_values};

/// `u64` for values of up to 64 bits, `u128` for wider ones. Every bit pattern is an ordinary time.
pub trait Time: Pod + Ord + Default + Send + Sync + Into<u128> + From<u64> + 'static {
    const MAX: Self;
    /// The kind of column that holds times as they are.
    const KIND: Kind;

    /// A `u128` also reads narrower kinds, and the first 16 bytes of a text.
    fn read<'a>(column: &Column<'a>) -> Cow<'a, [Self]>;

    /// The inverse of [`read`](Self::read), up to equality.
    fn write(times: &[Self], kind: Kind, into: &mut [u8]);

    /// `None` if that is beyond either end.
    fn offset(self, steps: i64) -> Option<Self>;

    /// `(self - low) >> shift`, which the caller knows to be small.
    fn digit(self, low: Self, shift: u32) -> usize;
    /// Roughly `self - origin`, or zero if that is negative. It never falls as `self` rises.
    fn since(self, origin: Self) -> f64;
}

fn sign_flip(kind: Kind) -> u64 {
    if kind.is_signed() { SIGN_BIT } else { 0 }
}

/// Texts sort as these do, but those that begin alike are equal.
fn prefix(bytes: &[u8]) -> u128 {
    u128::from_be_bytes(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
}

impl Time for u64 {
    const MAX: Self = Self::MAX;
    const KIND: Kind = Kind::U64;

    fn read<'a>(column: &Column<'a>) -> Cow<'a, [Self]> {
        column.ordered_words(0)
    }

    fn write(times: &[Self], kind: Kind, into: &mut [u8]) {
        let word = |&time: &u64| match (kind.is_float(), time & SIGN_BIT) {
            (true, 0) => !time,
            (true, _) => time ^ SIGN_BIT,
            (false, _) => time ^ sign_flip(kind),
        };
        write_values(kind, &[times.iter().map(word).collect()], into);
    }

    #[inline]
    fn offset(self, steps: i64) -> Option<Self> {
        self.checked_add_signed(steps)
    }

    #[inline]
    fn digit(self, low: Self, shift: u32) -> usize {
        ((self - low) >> shift) as usize
    }

    #[inline]
    fn since(self, origin: Self) -> f64 {
        // A signed integer converts in one instruction.
        self.saturating_sub(origin).min(i64::MAX as u64) as i64 as f64
    }
}

impl Time for u128 {
    const MAX: Self = Self::MAX;
    const KIND: Kind = Kind::U128;

    fn read<'a>(column: &Column<'a>) -> Cow<'a, [Self]> {
        if column.kind() == Kind::Text {
            return (0..column.rows()).map(|row| prefix(column.text(row).bytes())).collect();
        }
        if column.kind().words() == 1 {
            return column.ordered_words(0).iter().map(|&word| word.into()).collect();
        }
        let (low, high) = (column.ordered_words(0), column.ordered_words(1));
        low.iter().zip(&*high).map(|(&low, &high)| Self::from(high) << 64 | Self::from(low)).collect()
    }

    fn write(times: &[Self], kind: Kind, into: &mut [u8]) {
        let low: Words = times.iter().map(|&time| time as u64).collect();
        let high: Words = times.iter().map(|&time| (time >> 64) as u64 ^ sign_flip(kind)).collect();
        write_values(kind, &[low, high], into);
    }

    #[inline]
    fn offset(self, steps: i64) -> Option<Self> {
        self.checked_add_signed(steps.into())
    }

    #[inline]
    fn digit(self, low: Self, shift: u32) -> usize {
        ((self - low) >> shift) as usize
    }

    #[inline]
    fn since(self, origin: Self) -> f64 {
        self.saturating_sub(origin) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip<T: Time, V: Pod>(kind: Kind, ascending: &[V]) {
        let times = T::read(&Column::of_numbers(kind, ascending, None));
        assert!(times.is_sorted_by(|a, b| a < b));
        let mut bytes = vec![0; size_of_val(ascending)];
        T::write(&times, kind, &mut bytes);
        assert_eq!(bytes, bytemuck::cast_slice::<V, u8>(ascending));
    }

    #[test]
    fn times_keep_the_order_and_give_the_values_back() {
        round_trip::<u64, _>(Kind::I16, &[i16::MIN, -1, 0, i16::MAX]);
        round_trip::<u64, _>(Kind::U64, &[0, SIGN_BIT, u64::MAX]);
        round_trip::<u64, _>(Kind::F32, &[f32::NEG_INFINITY, -1.5, 0.0, 1e-40, f32::INFINITY, f32::NAN]);
        round_trip::<u128, _>(Kind::I128, &[i128::MIN, -1, 0, 1 << 64, i128::MAX]);
        round_trip::<u128, _>(Kind::U128, &[0, 1 << 63, 1 << 127, u128::MAX]);
    }
}
