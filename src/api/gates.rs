//! What comes before a function's own checks, and what its searches see.

use crate::catalog::check_schema_version;
use crate::pg::{Result, Sight};

pub fn writing() -> Result<Sight> {
    check_schema_version().map(|()| Sight::Checked)
}

/// Like a SELECT, it is content with the transaction's snapshot.
pub fn reading() -> Result<Sight> {
    check_schema_version().map(|()| Sight::Snapshot)
}

/// For those that must also work while the library and the schema differ.
pub fn at_any_version() -> Result<Sight> {
    Ok(Sight::Latest)
}
