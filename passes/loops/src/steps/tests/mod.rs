//! Tests of the steps that change the order of loops.

mod random;
