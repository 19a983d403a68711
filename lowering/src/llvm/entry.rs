//! What makes a CPU module launchable: one entry point, with one signature whatever the kernel's.
//!
//! For `func.func @f(%x: f32, %n: i64) -> f32` it is, in C:
//!
//! ```c
//! void tegula_entry(uint64_t *slots) {
//!     if (_setjmp(tegula_jump_buffer())) return;  // only if the module has assertions
//!     *(float *)&slots[2] = f(*(float *)&slots[0], *(int64_t *)&slots[1]);
//! }
//! ```
//!
//! A failed assertion hands its message to `tegula_fail` and jumps back, so that the launcher can return an error. The
//! jump is made here and not by the runtime, since it must not cross a Rust frame.

use std::ffi::CStr;
use std::ptr;

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage, LLVMTypeKind};

use super::{Module, c_string, list, machine};
use crate::log::{Log, Reported};
use crate::mlir::SYMBOL_PREFIX;

const FUNCTION_ATTRIBUTES: &[(&str, &str)] = &[
    // LLVM would otherwise split 512-bit vectors in two on Intel's processors.
    ("prefer-vector-width", "512"),
    ("min-legal-vector-width", "512"),
    // A large frame must hit the stack's guard page, not jump over it.
    ("probe-stack", "inline-asm"),
];

/// With these, a function that came from another compiler could use features that its target lacks.
const PROCESSOR_ATTRIBUTES: [&str; 3] = ["target-cpu", "target-features", "tune-cpu"];

/// Reroutes failed assertions, adds the entry point if there is an `entry`, and sets every function's attributes.
pub(crate) fn finish_for_cpu(
    module: &Module,
    entry: Option<&str>,
    tune: Option<&str>,
    log: &Log,
) -> Result<(), Reported> {
    module.renumber_messages();
    let builder = Builder::new(module);
    let can_fail = builder.reroute_assertions();
    if let Some(name) = entry {
        let function = builder.find(&c_string(&format!("{SYMBOL_PREFIX}{name}"), log)?);
        let function = function.ok_or_else(|| log.error(format!("the module defines no function `{name}`")))?;
        builder.internalize();
        builder.add_entry(function, can_fail).ok_or_else(|| {
            log.error(format!(
                "`{name}` cannot be launched: it must take scalars, pointers or memrefs, and return scalars"
            ))
        })?;
    }
    builder.set_attributes(tune.map(machine::processor).as_deref());
    Ok(())
}

/// An instruction builder. Every value and type that its methods see belongs to its module, which it keeps alive.
struct Builder<'m> {
    module: &'m Module,
    raw: LLVMBuilderRef,
    void: LLVMTypeRef,
    int: LLVMTypeRef,
    slot: LLVMTypeRef,
    pointer: LLVMTypeRef,
}

impl<'m> Builder<'m> {
    fn new(module: &'m Module) -> Self {
        // SAFETY: the module's context is alive.
        unsafe {
            Self {
                module,
                raw: LLVMCreateBuilderInContext(module.context),
                void: LLVMVoidTypeInContext(module.context),
                int: LLVMInt32TypeInContext(module.context),
                slot: LLVMInt64TypeInContext(module.context),
                pointer: LLVMPointerTypeInContext(module.context, 0),
            }
        }
    }

    fn find(&self, name: &CStr) -> Option<LLVMValueRef> {
        // SAFETY: the module is alive.
        Some(unsafe { LLVMGetNamedFunction(self.module.raw, name.as_ptr()) }).filter(|function| !function.is_null())
    }

    /// Leaves nothing visible from outside, so that what the entry does not use is dropped.
    fn internalize(&self) {
        for symbol in self.module.symbols() {
            // SAFETY: `symbol` is a global value of the module.
            unsafe {
                if LLVMIsDeclaration(symbol) == 0 && LLVMGetLinkage(symbol) == LLVMLinkage::LLVMExternalLinkage {
                    LLVMSetLinkage(symbol, LLVMLinkage::LLVMInternalLinkage);
                }
            }
        }
    }

    /// The C API takes the processor to tune for only here, and not with the target machine.
    fn set_attributes(&self, tune: Option<&str>) {
        // SAFETY: the functions are the module's, and LLVM copies the strings.
        unsafe {
            let functions = list(LLVMGetFirstFunction(self.module.raw), LLVMGetNextFunction);
            for function in functions.filter(|&function| LLVMIsDeclaration(function) == 0) {
                self.mark(function, "nounwind");
                for key in PROCESSOR_ATTRIBUTES {
                    let (key, length) = (key.as_ptr().cast(), key.len() as u32);
                    LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, key, length);
                }
                for (key, value) in FUNCTION_ATTRIBUTES.iter().copied().chain(tune.map(|name| ("tune-cpu", name))) {
                    let (key_length, value_length) = (key.len() as u32, value.len() as u32);
                    let (key, value) = (key.as_ptr().cast(), value.as_ptr().cast());
                    let attribute =
                        LLVMCreateStringAttribute(self.module.context, key, key_length, value, value_length);
                    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute);
                }
            }
        }
    }

    fn mark(&self, function: LLVMValueRef, attribute: &str) {
        // SAFETY: `function` is the module's, and callers name attributes that exist.
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(attribute.as_ptr().cast(), attribute.len());
            let attribute = LLVMCreateEnumAttribute(self.module.context, kind, 0);
            LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute);
        }
    }

    /// Calls a function of the runtime, which has `attribute`.
    fn call(&self, name: &CStr, attribute: &str, result: LLVMTypeRef, arguments: &mut [LLVMValueRef]) -> LLVMValueRef {
        // SAFETY: the builder is positioned, and the call's type is made from its arguments.
        unsafe {
            let mut types: Vec<_> = arguments.iter().map(|&argument| LLVMTypeOf(argument)).collect();
            let ty = LLVMFunctionType(result, types.as_mut_ptr(), types.len() as u32, 0);
            let function = self.find(name).unwrap_or_else(|| LLVMAddFunction(self.module.raw, name.as_ptr(), ty));
            self.mark(function, attribute);
            LLVMBuildCall2(self.raw, ty, function, arguments.as_mut_ptr(), types.len() as u32, c"".as_ptr())
        }
    }

    fn jump_buffer(&self) -> LLVMValueRef {
        self.call(c"tegula_jump_buffer", "nounwind", self.pointer, &mut [])
    }

    /// Replaces upstream's `puts(message); abort()`, and says whether there was any.
    fn reroute_assertions(&self) -> bool {
        let (Some(puts), Some(abort)) = (self.find(c"puts"), self.find(c"abort")) else { return false };
        // SAFETY: the uses are collected before any is erased, and each instruction is checked to be a call.
        unsafe {
            let calls = |instruction: LLVMValueRef, callee| {
                !instruction.is_null()
                    && !LLVMIsACallInst(instruction).is_null()
                    && LLVMGetCalledValue(instruction) == callee
            };
            let users = list(LLVMGetFirstUse(abort), LLVMGetNextUse).map(|usage| LLVMGetUser(usage));
            let failures: Vec<_> =
                users.filter(|&user| calls(user, abort) && calls(LLVMGetPreviousInstruction(user), puts)).collect();
            for &stop in &failures {
                let print = LLVMGetPreviousInstruction(stop);
                LLVMPositionBuilderBefore(self.raw, print);
                self.call(c"tegula_fail", "cold", self.void, &mut [LLVMGetOperand(print, 0)]);
                self.call(c"_longjmp", "noreturn", self.void, &mut [self.jump_buffer(), LLVMConstInt(self.int, 1, 0)]);
                LLVMInstructionEraseFromParent(stop);
                if LLVMGetFirstUse(print).is_null() {
                    LLVMInstructionEraseFromParent(print);
                }
            }
            !failures.is_empty()
        }
    }

    /// Adds `tegula_entry`, unless a parameter or result of `function` fits no slot.
    fn add_entry(&self, function: LLVMValueRef, can_fail: bool) -> Option<()> {
        // Inlined, the kernel would lose its `noalias` parameters, and share a frame with `setjmp`.
        self.mark(function, "noinline");
        // SAFETY: `function` is a function of the module, and each block gets one terminator.
        unsafe {
            let ty = LLVMFunctionType(self.void, [self.pointer].as_mut_ptr(), 1, 0);
            let entry = LLVMAddFunction(self.module.raw, c"tegula_entry".as_ptr(), ty);
            let [start, run, done] = [c"start", c"run", c"done"]
                .map(|name| LLVMAppendBasicBlockInContext(self.module.context, entry, name.as_ptr()));
            LLVMPositionBuilderAtEnd(self.raw, start);
            LLVMSetCurrentDebugLocation2(self.raw, ptr::null_mut());
            if can_fail {
                let jumped = self.call(c"_setjmp", "returns_twice", self.int, &mut [self.jump_buffer()]);
                LLVMBuildCondBr(self.raw, LLVMBuildIsNull(self.raw, jumped, c"".as_ptr()), run, done);
            } else {
                LLVMBuildBr(self.raw, run);
            }
            LLVMPositionBuilderAtEnd(self.raw, run);
            self.call_through_slots(function, LLVMGetParam(entry, 0))?;
            LLVMBuildBr(self.raw, done);
            LLVMPositionBuilderAtEnd(self.raw, done);
            LLVMBuildRetVoid(self.raw);
        }
        Some(())
    }

    fn call_through_slots(&self, function: LLVMValueRef, slots: LLVMValueRef) -> Option<()> {
        let unnamed = c"".as_ptr();
        let mut position = 0;
        // SAFETY: the builder is positioned, and the arguments have the types of the function's parameters.
        unsafe {
            let mut next_slot = |ty| {
                let mut index = LLVMConstInt(self.slot, position, 0);
                position += 1;
                fits_slot(ty).then(|| LLVMBuildGEP2(self.raw, self.slot, slots, &mut index, 1, unnamed))
            };
            let types = list(LLVMGetFirstParam(function), LLVMGetNextParam).map(|parameter| LLVMTypeOf(parameter));
            let arguments = types.map(|ty| Some(LLVMBuildLoad2(self.raw, ty, next_slot(ty)?, unnamed)));
            let mut arguments: Vec<_> = arguments.collect::<Option<_>>()?;
            let (ty, count) = (LLVMGlobalGetValueType(function), arguments.len() as u32);
            let call = LLVMBuildCall2(self.raw, ty, function, arguments.as_mut_ptr(), count, unnamed);
            LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(function));
            let results = match LLVMGetTypeKind(LLVMTypeOf(call)) {
                LLVMTypeKind::LLVMVoidTypeKind => vec![],
                LLVMTypeKind::LLVMStructTypeKind => (0..LLVMCountStructElementTypes(LLVMTypeOf(call)))
                    .map(|index| LLVMBuildExtractValue(self.raw, call, index, unnamed))
                    .collect(),
                _ => vec![call],
            };
            for result in results {
                LLVMBuildStore(self.raw, result, next_slot(LLVMTypeOf(result))?);
            }
        }
        Some(())
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else refers to the builder.
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}

/// Whether a value of the live type `ty` is a scalar of at most eight bytes.
unsafe fn fits_slot(ty: LLVMTypeRef) -> bool {
    use LLVMTypeKind::*;
    // SAFETY: only an integer type is asked for its width.
    unsafe {
        match LLVMGetTypeKind(ty) {
            LLVMIntegerTypeKind => LLVMGetIntTypeWidth(ty) <= 64,
            LLVMHalfTypeKind | LLVMBFloatTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind | LLVMPointerTypeKind => {
                true
            }
            _ => false,
        }
    }
}
