//! Finds and drives LLVM and its linker.
