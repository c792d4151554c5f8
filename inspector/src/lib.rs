//! Questions about a program, and the ways to show their answers.
