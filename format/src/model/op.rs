//! The operators that structure a program of our own dialect, and what running them means.
//!
//! Modules are closed: an instruction uses values of its own module only. Every value of a graph
//! module is packed, but for a constant or a view of one, whose strides may be zero.

/// A module's next argument. In the main module it is a graph input. Elsewhere it is the memory of
/// the owner's matching operand, unless it has a place in scratch, which the owner fills.
pub const PARAMETER: &str = "parameter";

/// Data known at compile time.
pub const CONSTANT: &str = "constant";

/// In a graph module, its operand's memory under another shape.
pub const RESHAPE: &str = "reshape";

/// Launches a kernel; its one submodule is the body. The arguments are a pointer for each operand,
/// then one for each result, then the launch's scalars. A grid of 0 launches nothing.
///
/// A host code object exports the kernel's symbol followed by [`HOST_ENTRY_SUFFIX`], as
/// `void (void *const *arguments, uint32_t first_workgroup, uint32_t end_workgroup)`. It needs the
/// C maths library, up to 1 MiB of stack and, on x86-64, the x86-64-v3 instructions.
pub const DISPATCH: &str = "dispatch";

/// See [`DISPATCH`].
pub const HOST_ENTRY_SUFFIX: &str = ".launch";

/// `if(condition, captures…)` runs its first submodule if the one `bool` is set, else its second.
/// Both take the captures. What the branch returns is copied to the results.
pub const IF: &str = "if";

/// `loop(trips, condition, carried…, captures…)`, with the attribute `carried` counting those.
///
/// Its submodule takes `(iteration, condition, carried…, captures…)`, of which all but the captures
/// have places in scratch, and returns `(condition, carried…, slices…)`. It runs while the `i64`
/// iteration is below `trips` and the condition holds. The results are the carried values, then
/// each slice stacked on a new first axis; a run of another length than that axis is an error, unless that is a
/// variable for the loop to set.
pub const LOOP: &str = "loop";

/// Ends the run with its `message` unless the counts `left` and `right` are in its `relation`.
pub const CHECK: &str = "check";

/// Gives each variable that its attribute `variables` names the value of that element of its one operand.
pub const MEASURE: &str = "measure";

/// A node that could not be compiled, named by the attribute `op_type`. Its program does not run.
pub const OPAQUE: &str = "opaque";

/// Ends a module. Its operands are the module's results, and it has none of its own.
pub const RETURN: &str = "return";

/// Gives a new random `u64` each time it runs, from the run's seed and its attribute `stream`.
pub const DRAW: &str = "draw";
