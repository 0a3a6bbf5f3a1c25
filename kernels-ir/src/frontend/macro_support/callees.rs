//! Distinguishes helpers, which add operations to the kernel, from host functions, which would run
//! once while it is built.
//!
//! A helper's signature contains a handle such as [`Val`]. Handles are `!Unpin`, and `Unpin` is an
//! auto trait, so rustc finds them inside any type. A type parameter does not count as a handle.
//! `#[function]` gives a helper without handles another ABI, so that it has no [`CallSignature`].

use std::marker::{PhantomData, PhantomPinned};

use super::{Assign, NamedItem, TotalOrder, TypeDispatch};
use crate::Element;
use crate::sample::{Sampler, Texture};

use crate::typed::{Struct, Val, for_tuples};

pub use crate::script::send;

/// Extracts the tuple `S` of a function's result and parameter types.
pub trait CallSignature<S>: Sized {
    /// Returns a marker of the signature.
    fn dispatch_signature(self) -> PhantomData<S> {
        PhantomData
    }
}

impl<Function: FnOnce() -> R, R> CallSignature<(R,)> for TypeDispatch<&Function> {}

macro_rules! call_signatures {
    ($($name:ident $index:tt)*) => {
        impl<Function: FnOnce($($name),*) -> R, R, $($name),*> CallSignature<(R, $($name),*)>
            for TypeDispatch<&Function>
        {
        }
    };
}

for_tuples!(call_signatures);

/// A signature that contains no handle.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot pass its values to a generic host function",
    note = "mark the function `#[rowforge::function]`"
)]
pub trait HostSignature {}

#[diagnostic::do_not_recommend]
impl<S: Unpin> HostSignature for S {}

impl<S: HostSignature> TypeDispatch<PhantomData<S>> {
    /// Classifies a function as a host function.
    pub fn dispatch_callee(self) -> CalleeClass<true> {
        CalleeClass
    }
}

/// The classification of a function.
#[derive(Clone, Copy, Debug)]
pub struct CalleeClass<const IS_HOST: bool>;

/// The result type of `_classify`, which is not `const` and is never called.
pub const fn classify<const IS_HOST: bool>(
    _classify: &impl FnOnce() -> CalleeClass<IS_HOST>,
) -> CalleeClass<IS_HOST> {
    CalleeClass
}

impl CalleeClass<true> {
    /// Returns the operand for a host function.
    pub const fn select<'a, H: ?Sized, K: ?Sized>(self, host: &'a H, _helper: &K) -> &'a H {
        host
    }

    /// Returns the result of `host`, which reads the constant that rustc evaluated.
    pub fn evaluate<H, K>(self, host: impl FnOnce() -> H, _helper: impl FnOnce() -> K) -> H {
        host()
    }
}

impl CalleeClass<false> {
    /// Returns the operand for a helper.
    pub const fn select<'a, H: ?Sized, K: ?Sized>(self, _host: &H, helper: &'a K) -> &'a K {
        helper
    }

    /// Returns the result of `helper`, which inlines the call.
    pub fn evaluate<H, K>(self, _host: impl FnOnce() -> H, helper: impl FnOnce() -> K) -> K {
        helper()
    }
}

/// The result of a helper call where a constant is required, which is a type error.
#[derive(Clone, Copy, Debug)]
pub struct NotAConstant;

impl<S: Struct> TypeDispatch<&S> {
    /// Hides that a struct is data, since its methods are the user's.
    pub fn dispatch_struct_constant(self) {}
}

impl TypeDispatch<&Sampler> {
    /// Hides that a sampler is data, since its methods are `const fn`s.
    pub fn dispatch_struct_constant(self) {}
}

impl<T: NamedItem> TypeDispatch<&T> {
    /// Classifies a method of a number, an array or a global as the kernel's.
    pub fn dispatch_constant_receiver(self) -> CalleeClass<false> {
        CalleeClass
    }
}

impl TypeDispatch<&NotAConstant> {
    /// Classifies a method of a helper's result as the kernel's.
    pub fn dispatch_constant_receiver(self) -> CalleeClass<false> {
        CalleeClass
    }
}

/// The classification of a function that kernels can call.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot call this function, which runs on the host",
    label = "not a helper",
    note = "mark the function `#[rowforge::function]`, or compute its result in a `const` block or a `Uniform`",
    note = "a helper that is written for the builder needs a `Val`, a `Var` or a buffer in its signature"
)]
pub trait Helper {}

#[diagnostic::do_not_recommend]
impl Helper for CalleeClass<false> {}

/// Rejects a host function.
pub fn require_helper(_callee: impl Helper) {}

/// No type implements this trait.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot call this function, which runs on the host and returns `{Self}`",
    label = "not a helper",
    note = "mark the function `#[rowforge::function]`, or compute its result in a `const` block or a `Uniform`"
)]
pub trait HelperResult {}

impl<T: Element> TypeDispatch<T> {
    /// Rejects a result that the host computed once instead of for each cell.
    pub fn dispatch_result(self) -> Val<T>
    where
        T: HelperResult,
    {
        Val::new(self.0)
    }
}

/// The result of a script's launch function, whose parameters are all generic. It counts as a handle.
#[derive(Debug)]
pub struct Launched(pub PhantomPinned);

impl TypeDispatch<Launched> {
    /// Returns the `()` that the call has in the source.
    pub fn dispatch_result(self) {}
}

/// A receiver that contains no `!Unpin` handle, but whose methods add operations to the kernel.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot call methods of `{Self}`, which run on the host",
    note = "put the call in a `const` block, or write a helper with `#[rowforge::function]`"
)]
pub trait RuntimeHandle {}

#[diagnostic::do_not_recommend]
impl<T, const RANK: usize> RuntimeHandle for Texture<T, RANK> {}

impl<R: Unpin> TypeDispatch<R> {
    /// Rejects a method of a host value.
    pub fn dispatch_host_receiver(self)
    where
        R: RuntimeHandle,
    {
    }
}

/// The `static` of a script's global.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot call methods of `{Self}`, which is not a global of a script"
)]
pub trait ScriptStatic {}

/// Rejects a receiver of `memory` or `call` that is a host value.
pub fn script_static<S: ScriptStatic>(global: &S) -> &S {
    global
}

/// The user's function `F`, the library function `L` of the same name, and a marker of its
/// replacement. The inherent methods apply if `F` and `L` are the same function item.
#[derive(Debug)]
pub struct LibraryDispatch<F, L, Replacement>(pub F, pub L, pub Replacement);

/// The behaviour of a [`LibraryDispatch`] for a function that only shares the library's name.
pub trait DefaultLibraryDispatch<F, L>: Sized {
    /// Returns the user's function, to be called.
    fn dispatch_replacement(self) -> F;

    /// Returns the user's function, to be classified.
    fn dispatch_exemption(self) -> F {
        self.dispatch_replacement()
    }

    /// As `dispatch_exemption`. The bound infers the type parameters of the unused [`send`].
    fn dispatch_send_exemption(self) -> F
    where
        L: FnOnce(u32, u32),
    {
        self.dispatch_replacement()
    }
}

impl<F, L, Replacement> DefaultLibraryDispatch<F, L> for LibraryDispatch<F, L, Replacement> {
    fn dispatch_replacement(self) -> F {
        self.0
    }
}

impl<F, Replacement> LibraryDispatch<F, F, Replacement> {
    /// Returns a value that is classified as a helper.
    pub fn dispatch_exemption(self) {}

    /// As `dispatch_exemption`, for [`send`].
    pub fn dispatch_send_exemption(self) {}
}

/// Declares a marker, and the function that replaces the standard library's.
macro_rules! replacements {
    ($($marker:ident [$($generics:tt)*] $signature:ty = $function:expr;)*) => {$(
        #[doc = concat!("Selects `", stringify!($function), "`.")]
        #[derive(Debug)]
        pub struct $marker;

        impl<F> LibraryDispatch<F, F, $marker> {
            /// Returns the function that adds the same operation to the kernel.
            pub fn dispatch_replacement<$($generics)*>(self) -> $signature {
                $function
            }
        }
    )*};
}

replacements! {
    StdSwap [P: Assign] fn(P, P) = super::swap;
    StdMin [V: TotalOrder] fn(V, V) -> V = V::total_min;
    StdMax [V: TotalOrder] fn(V, V) -> V = V::total_max;
    StdFromFn [T: Element, E: FnMut(Val<usize>) -> Val<T>, const N: usize]
        fn(E) -> Val<[T; N]> = super::from_fn;
}

/// The macros that the translation replaces. A glob import of this module makes the name of one
/// ambiguous wherever the user has shadowed it.
pub mod standard_macros {
    pub use std::{
        assert, assert_eq, assert_ne, dbg, debug_assert, debug_assert_eq, debug_assert_ne, matches,
        panic, todo, unimplemented, unreachable,
    };
}
