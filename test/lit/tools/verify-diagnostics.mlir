// RUN: not tegula-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{nonsense}}
nonsense

// -----

// An error that is expected must occur.
module @fine {} // expected-error {{anything}}

// -----

// It must be on the line that is named.
// expected-error @+2 {{nonsense}}
nonsense
