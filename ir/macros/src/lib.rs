//! The op and pass declaration macros of Tegula.
