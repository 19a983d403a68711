//! Tegula's IR: storage, text, verifier, rewriter, pass manager and interpreter.
