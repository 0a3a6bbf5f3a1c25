//! The type of a script module's `static`s.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use rowforge_ir::macro_support::{NamedItem, ScriptStatic};
use rowforge_ir::script::{AllocationGlobal, Global};

use crate::typed::{Gather, Scatter, Var};
use crate::{Element, Texel, Texture};

/// A global of a script, which was declared with the type `Declared`. It dereferences to the
/// builder's `Handle`, which the methods of a [`LoadedScript`](crate::script::LoadedScript) take.
pub struct Static<Handle: 'static, Declared> {
    handle: fn() -> &'static Handle,
    declared: PhantomData<fn() -> Declared>,
}

impl<Handle, Declared> Static<Handle, Declared> {
    #[doc(hidden)]
    pub const fn new(handle: fn() -> &'static Handle) -> Self {
        Self { handle, declared: PhantomData }
    }
}

impl<Handle, Declared> Deref for Static<Handle, Declared> {
    type Target = Handle;

    #[inline]
    fn deref(&self) -> &Handle {
        (self.handle)()
    }
}

impl<Handle: fmt::Debug, Declared> fmt::Debug for Static<Handle, Declared> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Handle::fmt(self, f)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> NamedItem for Static<Global<T>, T> {
    type Place = Var<T>;

    fn place(&self) -> Var<T> {
        self.var()
    }
}

macro_rules! buffers {
    ($($buffer:ident $cell:ident $method:ident;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: $cell, const RANK: usize> NamedItem for Static<AllocationGlobal<T, RANK>, $buffer<T, RANK>> {
            type Place = $buffer<T, RANK>;

            fn place(&self) -> Self::Place {
                self.$method()
            }
        }
    )*};
}

buffers! {
    Gather Element gather;
    Scatter Element scatter;
    Texture Texel texture;
}

#[diagnostic::do_not_recommend]
impl<Handle, Declared> ScriptStatic for Static<Handle, Declared> {}
