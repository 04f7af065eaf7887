//! Weighted quantiles, for the aggregate that merges the parts of a staged AGGJOIN.

use merganser_kernels::aggjoin::quantiles::{self, Encoding};

use crate::guard::{Guarded, guard};

#[cxx::bridge(namespace = "merganser")]
mod ffi {
    enum WordEncoding {
        Unsigned,
        Signed,
        Double,
    }

    struct QuantilePosition {
        low: u64,
        high: u64,
        share: f64,
    }

    extern "Rust" {
        /// `values` has a word and a weight in turn.
        fn find_quantiles(
            values: &mut [u64],
            encoding: WordEncoding,
            fractions: &[f64],
            interpolates: bool,
        ) -> Result<Vec<QuantilePosition>>;
    }
}

fn find_quantiles(
    values: &mut [u64],
    encoding: ffi::WordEncoding,
    fractions: &[f64],
    interpolates: bool,
) -> Guarded<Vec<ffi::QuantilePosition>> {
    guard(|| {
        let encoding = match encoding {
            ffi::WordEncoding::Signed => Encoding::Signed,
            ffi::WordEncoding::Double => Encoding::Double,
            _ => Encoding::Unsigned,
        };
        let found = quantiles::find(values.as_chunks_mut().0, encoding, fractions, interpolates)?;
        Ok(found.into_iter().map(|at| ffi::QuantilePosition { low: at.low, high: at.high, share: at.share }).collect())
    })
}
