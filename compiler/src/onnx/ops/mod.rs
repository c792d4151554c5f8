//! Every operator that the compiler has, a folder for each domain.

mod microsoft;
mod standard;

use super::lower::{OperatorSet, Table};
use std::sync::LazyLock;

pub const SETS: &[&OperatorSet] = &[&standard::OPERATORS, &microsoft::OPERATORS];

pub static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(SETS));
