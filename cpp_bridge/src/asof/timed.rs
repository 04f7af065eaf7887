//! The kernels are generic over the width of a time, and C++ learns it only at run time.

use merganser_kernels::column::Kind;

/// A part of an ASOF join, or the same part of a range join.
pub enum Kernel<A, R> {
    AsOf(A),
    Range(R),
}

/// Something for times of up to 64 bits, or its twin for wider ones.
pub enum Timed<N, W> {
    Narrow(N),
    Wide(W),
}

impl Timed<(), ()> {
    pub fn of(time: Kind) -> Self {
        if time.words() == 1 { Self::Narrow(()) } else { Self::Wide(()) }
    }
}

/// Evaluates `$body` with the contents of a [`Timed`], whichever they are. With `map`, wraps the result likewise.
macro_rules! timed {
    (map $value:expr, $inner:pat => $body:expr) => {
        match $value {
            Timed::Narrow($inner) => Timed::Narrow($body),
            Timed::Wide($inner) => Timed::Wide($body),
        }
    };
    ($value:expr, $inner:pat => $body:expr) => {
        match $value {
            Timed::Narrow($inner) => $body,
            Timed::Wide($inner) => $body,
        }
    };
}
pub(super) use timed;

/// As [`timed`], for a [`Kernel`] of either join.
macro_rules! kernel {
    ($value:expr, $inner:pat => $body:expr) => {
        match $value {
            Kernel::AsOf(timed) => timed!(timed, $inner => $body),
            Kernel::Range(timed) => timed!(timed, $inner => $body),
        }
    };
}
pub(super) use kernel;
