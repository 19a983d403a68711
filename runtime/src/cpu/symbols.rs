//! The external symbols that compiled code may use. The list is closed, so that code which loads on one machine loads
//! on all.

use std::ffi::c_void;
use std::{ptr, slice};

use half::{bf16, f16};

use super::{heap, loops, program};
use crate::scalar::round_to_odd;

/// Declares both lists of names, and the function that looks in them.
macro_rules! symbols {
    (runtime { $($name:literal => $ours:path,)* } c_library { $($theirs:ident)* }) => {
        /// The functions that compiled code expects of whatever runs it.
        pub const RUNTIME_SYMBOLS: &[&str] = &[$($name),*];

        /// The only other functions that compiled code may call, which are the C library's and its compiler's.
        pub const C_SYMBOLS: &[&str] = &[$(stringify!($theirs)),*];

        /// The address of the function called `name`.
        pub(super) fn find(name: &str) -> Option<*const ()> {
            // Only their addresses are taken, so their types do not matter.
            #[allow(clashing_extern_declarations)]
            unsafe extern "C" { $(fn $theirs();)* }
            match name {
                $($name => Some($ours as _),)*
                $(stringify!($theirs) => Some($theirs as _),)*
                _ => None,
            }
        }
    };
}

symbols! {
    runtime {
        "tegula_fail" => program::fail,
        "tegula_jump_buffer" => program::jump_buffer,
        "tegula_share_loop" => loops::share_loop,
        // What upstream's conversions call.
        "malloc" => heap::allocate,
        "calloc" => heap::allocate_zeros,
        "aligned_alloc" => heap::allocate_aligned,
        "free" => heap::free,
        "printI64" => program::print_signed,
        "printU64" => program::print_unsigned,
        "printF16" => program::print_f16,
        "printBF16" => program::print_bf16,
        "printF32" => program::print_float,
        "printF64" => program::print_double,
        "printString" => program::print_string,
        "printOpen" => program::print_open,
        "printClose" => program::print_close,
        "printComma" => program::print_comma,
        "printNewline" => program::print_newline,
        "memrefCopy" => copy_memref,
        // What LLVM calls where the processor has no instruction.
        "__extendhfsf2" => f16_to_f32,
        "__extendhfdf2" => f16_to_f64,
        "__truncsfhf2" => f32_to_f16,
        "__truncdfhf2" => f64_to_f16,
        "__truncsfbf2" => f32_to_bf16,
        "__truncdfbf2" => f64_to_bf16,
        "roundevenf" => round_even_f32,
        "roundeven" => round_even_f64,
    }
    c_library {
        memcpy memmove memset memcmp _setjmp _longjmp
        __powisf2 __powidf2 __divti3 __udivti3 __modti3 __umodti3
        __floattisf __floattidf __floatuntisf __floatuntidf __fixsfti __fixdfti __fixunssfti __fixunsdfti
        acos acosf acosh acoshf asin asinf asinh asinhf atan atanf atan2 atan2f atanh atanhf cbrt cbrtf ceil ceilf
        cos cosf cosh coshf erf erff erfc erfcf exp expf exp2 exp2f exp10 exp10f expm1 expm1f floor floorf fma fmaf
        fmax fmaxf fmin fminf fmod fmodf frexp frexpf ldexp ldexpf log logf log10 log10f log1p log1pf log2 log2f
        nearbyint nearbyintf pow powf rint rintf round roundf sin sinf sincos sincosf sinh sinhf sqrt sqrtf
        tan tanf tanh tanhf trunc truncf
    }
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
