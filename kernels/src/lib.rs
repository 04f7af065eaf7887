//! Every decision and every hot loop of Merganser's operators. Nothing here knows of DuckDB.
