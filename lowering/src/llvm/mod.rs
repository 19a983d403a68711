//! LLVM's part: a short optimisation pipeline, and code generation for any target.

mod entry;
mod machine;

use std::ffi::{CStr, CString, c_char, c_void};
use std::{iter, ptr, slice};

use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::transforms::pass_builder::*;
use llvm_sys::{LLVMDiagnosticSeverity, LLVMLinkage};
use melior::ir::operation::OperationRef;
use tegula_service::Severity;

pub(crate) use self::entry::finish_for_cpu;
pub(crate) use self::machine::Machine;
use crate::log::{Log, Reported};
use crate::mlir;

/// The code arrives vectorised and register-blocked, so this only cleans up: LLVM's own vectorisers and partial
/// unrolling would take longer than all the rest, and undo those choices.
const PIPELINE: &str = "function(sroa,early-cse,simplifycfg),always-inline,cgscc(inline),globaldce,function(\
    sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(loop-rotate,licm,simple-loop-unswitch<trivial>),simplifycfg,\
    loop(indvars,loop-deletion,loop-unroll-full),\
    sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,loop-mssa(licm),adce,simplifycfg),globaldce";

/// For each loop, `indvars` looks at all the blocks in front of it. A function with more than this many, as an unrolled
/// sorting network has, goes without that pass, which would take longer than all the rest.
const BLOCKS_FOR_INDVARS: u32 = 2000;

/// What the CUDA driver itself supplies to PTX.
const DRIVER_SYMBOLS: &[&str] = &["vprintf", "__assertfail"];

/// An LLVM module, and the context that owns it.
pub(crate) struct Module {
    context: LLVMContextRef,
    raw: LLVMModuleRef,
    /// The context's diagnostic handler points into this box.
    log: Box<Log>,
}

impl Module {
    /// Translates a module of the `llvm` and `nvvm` dialects.
    pub(crate) fn translate(source: OperationRef, machine: &Machine, log: &Log) -> Result<Self, Reported> {
        // Translation fills in alignments from the layout, so it is too late to set that afterwards.
        mlir::set_string(source, "llvm.data_layout", &machine.data_layout());
        mlir::set_string(source, "llvm.target_triple", &machine.triple());
        // SAFETY: the context is new, the log outlives it, and `message` is only read once LLVM has set it.
        unsafe {
            let mut module = Self { context: LLVMContextCreate(), raw: ptr::null_mut(), log: Box::new(log.clone()) };
            LLVMContextSetDiagnosticHandler(module.context, Some(record), (&raw const *module.log).cast_mut().cast());
            module.raw = mlir_sys::mlirTranslateModuleToLLVMIR(source.to_raw(), module.context.cast()).cast();
            if module.raw.is_null() {
                return Err(log.failed("translation to LLVM IR"));
            }
            let mut message = ptr::null_mut();
            let invalid = LLVMVerifyModule(module.raw, LLVMVerifierFailureAction::LLVMReturnStatusAction, &mut message);
            let message = take_message(message);
            if invalid != 0 { Err(log.error(format!("the LLVM IR is invalid: {message}"))) } else { Ok(module) }
        }
    }

    pub(crate) fn optimize(&self, machine: &Machine) {
        // SAFETY: the module, the machine and the options are alive throughout.
        unsafe {
            let mut functions = list(LLVMGetFirstFunction(self.raw), LLVMGetNextFunction);
            let is_long = functions.any(|function| LLVMCountBasicBlocks(function) > BLOCKS_FOR_INDVARS);
            let pipeline = if is_long { PIPELINE.replace("indvars,", "") } else { PIPELINE.to_owned() };
            let pipeline = CString::new(pipeline).expect("the pipeline has no NUL");
            let options = LLVMCreatePassBuilderOptions();
            let error = LLVMRunPasses(self.raw, pipeline.as_ptr(), machine.raw, options);
            LLVMDisposePassBuilderOptions(options);
            assert!(error.is_null(), "the pipeline names passes of LLVM 22");
        }
    }

    /// Names the texts of assertions and prints by their order. MLIR numbers them with a counter of the whole process,
    /// which would make code depend on what its worker has compiled before.
    fn renumber_messages(&self) {
        // SAFETY: the symbols are the module's, and LLVM copies their names.
        unsafe {
            let is_message = |&symbol: &LLVMValueRef| {
                LLVMGetLinkage(symbol) == LLVMLinkage::LLVMPrivateLinkage
                    && ["assert_msg", "vector_print_str"].iter().any(|stem| name_of(symbol).starts_with(stem))
            };
            for (number, message) in self.symbols().into_iter().filter(is_message).enumerate() {
                let name = format!("message.{number}");
                LLVMSetValueName2(message, name.as_ptr().cast(), name.len());
            }
        }
    }

    /// The module's functions and then its variables, whether defined or only declared.
    fn symbols(&self) -> Vec<LLVMValueRef> {
        // SAFETY: the module is alive, and does not change during the walk.
        unsafe {
            let functions = list(LLVMGetFirstFunction(self.raw), LLVMGetNextFunction);
            functions.chain(list(LLVMGetFirstGlobal(self.raw), LLVMGetNextGlobal)).collect()
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: nothing else refers to the context, which frees its modules.
        unsafe { LLVMContextDispose(self.context) }
    }
}

/// Refuses GPU code that would have to be linked with anything.
pub(crate) fn check_stands_alone(module: &Module, log: &Log) -> Result<(), Reported> {
    const SHARED_MEMORY: u32 = 3;
    let mut result = Ok(());
    for symbol in module.symbols() {
        // SAFETY: `symbol` is a global value of a live module.
        let (name, external) = unsafe {
            // An undefined array in shared memory is how PTX spells the memory that a launch asks for.
            let dynamic = LLVMGetPointerAddressSpace(LLVMTypeOf(symbol)) == SHARED_MEMORY;
            (name_of(symbol), LLVMIsDeclaration(symbol) != 0 && !LLVMGetFirstUse(symbol).is_null() && !dynamic)
        };
        if external && !name.starts_with("llvm.") && !DRIVER_SYMBOLS.contains(&name.as_str()) {
            result = Err(log.error(format!("the PTX would not stand alone: it needs the external symbol `{name}`")));
        }
    }
    result
}

/// Without a handler, LLVM exits the process on an error such as bad inline assembly.
extern "C" fn record(diagnostic: LLVMDiagnosticInfoRef, log: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic, and the pointer that `Module::translate` gave it.
    unsafe {
        let severity = match LLVMGetDiagInfoSeverity(diagnostic) {
            LLVMDiagnosticSeverity::LLVMDSError => Severity::Error,
            LLVMDiagnosticSeverity::LLVMDSWarning => Severity::Warning,
            LLVMDiagnosticSeverity::LLVMDSRemark | LLVMDiagnosticSeverity::LLVMDSNote => return,
        };
        (*log.cast::<Log>()).add(severity, None, take_message(LLVMGetDiagInfoDescription(diagnostic)));
    }
}

/// Walks one of LLVM's null-terminated linked lists, which must stay alive and unchanged meanwhile.
unsafe fn list<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    // SAFETY: the caller keeps the list alive.
    iter::successors(present(first), move |&item| present(unsafe { next(item) }))
}

/// Copies and frees a string that LLVM allocated, which may be null.
unsafe fn take_message(message: *mut c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: the caller hands over a C string of LLVM's.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

/// The name of a live value.
unsafe fn name_of(value: LLVMValueRef) -> String {
    let mut length = 0;
    // SAFETY: LLVM gives `length` readable bytes.
    unsafe {
        let name = LLVMGetValueName2(value, &mut length);
        if length == 0 {
            String::new()
        } else {
            String::from_utf8_lossy(slice::from_raw_parts(name.cast(), length)).into()
        }
    }
}

fn c_string(text: &str, log: &Log) -> Result<CString, Reported> {
    CString::new(text).map_err(|_| log.error(format!("{text:?} holds a NUL character")))
}
