//! The build log, which MLIR's and LLVM's diagnostic handlers and our own checks all write to.

use std::cell::RefCell;
use std::rc::Rc;

use tegula_service::{Location, LogEntry, Severity};

/// A failure whose cause is already in the log.
pub(crate) struct Reported;

/// A handle to the log of one request.
#[derive(Clone, Default)]
pub(crate) struct Log(Rc<RefCell<Vec<LogEntry>>>);

impl Log {
    pub(crate) fn add(&self, severity: Severity, location: Option<Location>, message: String) {
        self.0.borrow_mut().push(LogEntry::new(severity, location, message));
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> Reported {
        self.error_at(None, message)
    }

    pub(crate) fn error_at(&self, location: Option<Location>, message: impl Into<String>) -> Reported {
        self.add(Severity::Error, location, message.into());
        Reported
    }

    /// Reports that `step` failed, unless the step has said why itself.
    pub(crate) fn failed(&self, step: &str) -> Reported {
        if self.has_errors() { Reported } else { self.error(format!("{step} failed")) }
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.0.borrow().iter().any(|entry| entry.severity == Severity::Error)
    }

    pub(crate) fn take(&self) -> Vec<LogEntry> {
        self.0.take()
    }
}
