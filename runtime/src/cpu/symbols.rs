//! The external symbols that compiled code may use. The list is closed, so that code which loads on one machine loads
//! on all.

use std::ffi::c_void;
use std::{ptr, slice};

use half::{bf16, f16};

use super::{heap, loops, program};
use crate::scalar::round_to_odd;

/// Looks a name up among functions of the C library. Only their addresses are taken, so their types do not matter.
macro_rules! c_library {
    ($name:expr; $($function:ident)*) => {{
        #[allow(clashing_extern_declarations)]
        unsafe extern "C" { $(fn $function();)* }
        match $name {
            $(stringify!($function) => $function as *const (),)*
            _ => return None,
        }
    }};
}

/// The address of the function called `name`.
pub(super) fn find(name: &str) -> Option<*const ()> {
    Some(match name {
        "tegula_fail" => program::fail as _,
        "tegula_jump_buffer" => program::jump_buffer as _,
        "tegula_share_loop" => loops::share_loop as _,
        // What upstream's conversions call.
        "malloc" => heap::allocate as _,
        "calloc" => heap::allocate_zeros as _,
        "aligned_alloc" => heap::allocate_aligned as _,
        "free" => heap::free as _,
        "printI64" => program::print_signed as _,
        "printU64" => program::print_unsigned as _,
        "printF16" => program::print_f16 as _,
        "printBF16" => program::print_bf16 as _,
        "printF32" => program::print_float as _,
        "printF64" => program::print_double as _,
        "printString" => program::print_string as _,
        "printOpen" => program::print_open as _,
        "printClose" => program::print_close as _,
        "printComma" => program::print_comma as _,
        "printNewline" => program::print_newline as _,
        "memrefCopy" => copy_memref as _,
        // What LLVM calls where the processor has no instruction.
        "__extendhfsf2" => f16_to_f32 as _,
        "__extendhfdf2" => f16_to_f64 as _,
        "__truncsfhf2" => f32_to_f16 as _,
        "__truncdfhf2" => f64_to_f16 as _,
        "__truncsfbf2" => f32_to_bf16 as _,
        "__truncdfbf2" => f64_to_bf16 as _,
        "roundevenf" => round_even_f32 as _,
        "roundeven" => round_even_f64 as _,
        _ => c_library!(name;
            memcpy memmove memset memcmp _setjmp _longjmp
            __powisf2 __powidf2 __divti3 __udivti3 __modti3 __umodti3
            __floattisf __floattidf __floatuntisf __floatuntidf __fixsfti __fixdfti __fixunssfti __fixunsdfti
            acos acosf acosh acoshf asin asinf asinh asinhf atan atanf atan2 atan2f atanh atanhf cbrt cbrtf ceil ceilf
            cos cosf cosh coshf erf erff erfc erfcf exp expf exp2 exp2f exp10 exp10f expm1 expm1f floor floorf fma fmaf
            fmax fmaxf fmin fminf fmod fmodf frexp frexpf ldexp ldexpf log logf log10 log10f log1p log1pf log2 log2f
            nearbyint nearbyintf pow powf rint rintf round roundf sin sinf sincos sincosf sinh sinhf sqrt sqrtf
            tan tanf tanh tanhf trunc truncf
        ),
    })
}

// Both architectures pass a 16-bit float in the low bits of a float register. Rust has no such type yet, so an `f32`
// carries the bits.

extern "C" fn f16_to_f32(carrier: f32) -> f32 {
    f16::from_bits(carrier.to_bits() as u16).into()
}

extern "C" fn f16_to_f64(carrier: f32) -> f64 {
    f16_to_f32(carrier).into()
}

extern "C" fn f32_to_f16(value: f32) -> f32 {
    f32::from_bits(f16::from_f32(value).to_bits().into())
}

extern "C" fn f64_to_f16(value: f64) -> f32 {
    f32_to_f16(round_to_odd(value))
}

extern "C" fn f32_to_bf16(value: f32) -> f32 {
    f32::from_bits(bf16::from_f32(value).to_bits().into())
}

extern "C" fn f64_to_bf16(value: f64) -> f32 {
    f32_to_bf16(round_to_odd(value))
}

extern "C" fn round_even_f32(value: f32) -> f32 {
    value.round_ties_even()
}

extern "C" fn round_even_f64(value: f64) -> f64 {
    value.round_ties_even()
}

/// MLIR's unranked memref.
#[repr(C)]
struct Unranked {
    rank: usize,
    descriptor: *const Descriptor,
}

/// The start of MLIR's memref descriptor. The sizes and then the strides follow it.
#[repr(C)]
struct Descriptor {
    allocated: *mut c_void,
    aligned: *mut u8,
    offset: isize,
}

impl Unranked {
    /// The first element, the sizes and the strides of a valid memref.
    unsafe fn parts(&self, element_size: isize) -> (*mut u8, &[isize], &[isize]) {
        // SAFETY: the caller vouches for the descriptor, which two numbers follow for each axis.
        let (start, numbers) =
            unsafe { (&*self.descriptor, slice::from_raw_parts(self.descriptor.add(1).cast(), 2 * self.rank)) };
        (start.aligned.wrapping_offset(start.offset * element_size), &numbers[..self.rank], &numbers[self.rank..])
    }
}

/// `memref.copy`, where the layouts are not both dense.
unsafe extern "C" fn copy_memref(element_size: isize, source: &Unranked, target: &Unranked) {
    // SAFETY: compiled code passes valid memrefs of one shape, and each index stays within that shape.
    unsafe {
        let (from, sizes, from_strides) = source.parts(element_size);
        let (to, _, to_strides) = target.parts(element_size);
        let dense_rows = from_strides.last() == Some(&1) && to_strides.last() == Some(&1);
        let (outer, row) = sizes.split_at(sizes.len() - usize::from(dense_rows));
        let row_bytes = row.iter().product::<isize>() * element_size;
        for mut position in 0..outer.iter().product() {
            let (mut from, mut to) = (from, to);
            for (axis, size) in outer.iter().enumerate().rev() {
                from = from.wrapping_offset(position % size * from_strides[axis] * element_size);
                to = to.wrapping_offset(position % size * to_strides[axis] * element_size);
                position /= size;
            }
            ptr::copy(from, to, row_bytes as usize);
        }
    }
}
