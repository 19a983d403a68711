//! What a worker keeps from one request to the next.
//!
//! Loading MLIR's dialects and building LLVM's target machine are much of the cost of a small kernel. But neither
//! ever frees what it has interned, so both are replaced every so often, and memory stays flat. A reply must not depend
//! on what came before it.

use std::collections::HashMap;

use melior::Context;
use tegula_service::{Reply, Request, Target};

use crate::llvm::Machine;
use crate::log::{Log, Reported};
use crate::{generate, mlir};

/// A toolchain is replaced after this many requests, or this much text.
const MOST_REQUESTS: usize = 64;
const MOST_BYTES: usize = 1 << 20;

pub(crate) struct Toolchain {
    context: Context,
    machines: HashMap<Target, Machine>,
    log: Log,
    requests: usize,
    bytes: usize,
}

impl Toolchain {
    pub(crate) fn new() -> Self {
        let log = Log::default();
        Self { context: mlir::context(&log), machines: HashMap::new(), log, requests: 0, bytes: 0 }
    }

    /// Compiles one request. LLVM may abort the process.
    pub(crate) fn compile(&mut self, request: &Request) -> Reply {
        let mut code = self.generate(request);
        if code.is_err() && self.requests > 0 {
            // The context may be to blame: it holds the body of an earlier module's named struct against this one's.
            *self = Self::new();
            code = self.generate(request);
        }
        let reply = Reply::new(code.ok(), self.log.take());
        (self.requests, self.bytes) = (self.requests + 1, self.bytes + request.mlir.len());
        if self.requests >= MOST_REQUESTS || self.bytes >= MOST_BYTES {
            *self = Self::new();
        }
        reply
    }

    fn generate(&mut self, request: &Request) -> Result<Vec<u8>, Reported> {
        // A machine for a GPU goes on numbering the calls from where its last module stopped.
        if matches!(request.target, Target::Gpu { .. }) || !self.machines.contains_key(&request.target) {
            self.machines.insert(request.target.clone(), Machine::new(&request.target, &self.log)?);
        }
        let code = generate(request, &self.context, &self.machines[&request.target], &self.log)?;
        if self.log.has_errors() { Err(Reported) } else { Ok(code) }
    }
}
