//! Every decision and every hot loop of Merganser's operators. Nothing here knows of DuckDB.

pub mod aggjoin;
pub mod asof;
mod cache;
pub mod column;
pub mod cycles;
pub mod error;
pub mod expression;
pub mod host;
pub mod keys;
#[cfg(target_arch = "x86_64")]
mod lanes;
pub mod logical;
pub mod ordered;
pub mod range_join;
pub mod rows;
pub mod scan;
pub mod text;
pub mod words;
