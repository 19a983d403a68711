//! LLVM's target machine for a [`Target`].

use std::sync::Once;
use std::{ptr, slice};

use llvm_sys::core::*;
use llvm_sys::support::LLVMParseCommandLineOptions;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use tegula_service::{Emit, Target};

use super::{Module, c_string, take_message};
use crate::log::{Log, Reported};

/// The first PTX version with `sm_90a` and its vector atomics. A later one would only shut out older drivers.
const PTX_VERSION: &str = "+ptx81";

pub(crate) struct Machine {
    pub(super) raw: LLVMTargetMachineRef,
}

impl Machine {
    pub(crate) fn new(target: &Target, log: &Log) -> Result<Self, Reported> {
        register_targets();
        let (triple, name, features) = match target {
            Target::Cpu { triple, name, features, .. } if name == "native" => {
                // SAFETY: the function returns a string for the caller to free.
                let host = unsafe { take_message(LLVMGetHostCPUFeatures()) };
                (triple.as_str(), processor(name), format!("{host},{features}").trim_matches(',').to_owned())
            }
            Target::Cpu { triple, name, features, .. } => (triple.as_str(), name.clone(), features.clone()),
            Target::Gpu { capability: 80 } => ("nvptx64-nvidia-cuda", "sm_80".into(), PTX_VERSION.into()),
            Target::Gpu { capability: 90 } => ("nvptx64-nvidia-cuda", "sm_90a".into(), PTX_VERSION.into()),
            Target::Gpu { capability } => {
                return Err(log.error(format!("sm_{capability} is not supported; the GPU targets are sm_80 and sm_90")));
            }
            other => return Err(log.error(format!("{other:?} is not supported"))),
        };
        let (triple, name, features) = (c_string(triple, log)?, c_string(&name, log)?, c_string(&features, log)?);
        let (mut target, mut message) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the strings outlive the calls, and `target` is used only if it was found.
        unsafe {
            if LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(log.error(take_message(message)));
            }
            let raw = LLVMCreateTargetMachine(
                target,
                triple.as_ptr(),
                name.as_ptr(),
                features.as_ptr(),
                LLVMCodeGenOptLevel::LLVMCodeGenLevelAggressive,
                // The loader may map the code anywhere, however far from the symbols that it supplies.
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelDefault,
            );
            Ok(Self { raw })
        }
    }

    pub(super) fn triple(&self) -> String {
        // SAFETY: the machine is alive, and the string is ours to free.
        unsafe { take_message(LLVMGetTargetMachineTriple(self.raw)) }
    }

    pub(super) fn data_layout(&self) -> String {
        // SAFETY: the machine is alive, and the layout and its string are ours to free.
        unsafe {
            let layout = LLVMCreateTargetDataLayout(self.raw);
            let text = take_message(LLVMCopyStringRepOfTargetData(layout));
            LLVMDisposeTargetData(layout);
            text
        }
    }

    pub(crate) fn emit(&self, module: &Module, emit: Emit, log: &Log) -> Result<Vec<u8>, Reported> {
        let (mut buffer, mut message) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the machine and the module are alive, and the buffer is copied before it is freed.
        unsafe {
            let kind = match emit {
                Emit::LlvmIr => return Ok(take_message(LLVMPrintModuleToString(module.raw)).into_bytes()),
                Emit::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
                Emit::Object => LLVMCodeGenFileType::LLVMObjectFile,
                other => return Err(log.error(format!("{other:?} is not supported"))),
            };
            if LLVMTargetMachineEmitToMemoryBuffer(self.raw, module.raw, kind, &mut message, &mut buffer) != 0 {
                return Err(log.error(take_message(message)));
            }
            let code = slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)).to_vec();
            LLVMDisposeMemoryBuffer(buffer);
            Ok(code)
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: nothing else refers to the machine.
        unsafe { LLVMDisposeTargetMachine(self.raw) }
    }
}

/// LLVM's name for the processor that a [`Target`] calls `name`.
pub(super) fn processor(name: &str) -> String {
    // SAFETY: the function returns a string for the caller to free.
    if name == "native" { unsafe { take_message(LLVMGetHostCPUName()) } } else { name.into() }
}

fn register_targets() {
    static ONCE: Once = Once::new();
    // SAFETY: these only add to LLVM's registry and set options, and `Once` keeps threads from doing so together.
    ONCE.call_once(|| unsafe {
        LLVMInitializeX86TargetInfo();
        LLVMInitializeX86Target();
        LLVMInitializeX86TargetMC();
        LLVMInitializeX86AsmPrinter();
        LLVMInitializeX86AsmParser();
        LLVMInitializeAArch64TargetInfo();
        LLVMInitializeAArch64Target();
        LLVMInitializeAArch64TargetMC();
        LLVMInitializeAArch64AsmPrinter();
        LLVMInitializeAArch64AsmParser();
        LLVMInitializeNVPTXTargetInfo();
        LLVMInitializeNVPTXTarget();
        LLVMInitializeNVPTXTargetMC();
        LLVMInitializeNVPTXAsmPrinter();
        // The C API has no other way to ask for these.
        let options = [
            c"tegula-backend",
            // Addresses in shared memory then take one register rather than two.
            c"--nvptx-short-ptr",
            // LLVM 22's straight-line strength reduction takes `p + sext(i + 1)` for `p + sext(i) + 1` even where the
            // sum may wrap.
            c"--opt-disable=slsr",
        ];
        let arguments = options.map(|option| option.as_ptr());
        LLVMParseCommandLineOptions(arguments.len() as i32, arguments.as_ptr(), c"".as_ptr());
    });
}
