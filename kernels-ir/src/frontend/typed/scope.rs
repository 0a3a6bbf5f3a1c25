//! Typed declarations of a kernel's interface.

use std::marker::PhantomData;

use super::{Gather, HandleMarker, IntoVal, Scatter, Tally, Val, Var, rank_byte, with_builder};
use crate::kernel::Axis;
use crate::{BuildError, Builder, Element, HostFunction, Kernel, Precision};

impl Kernel {
    /// Builds a kernel from [typed](crate::typed) handles. `body` runs once, now.
    #[track_caller]
    pub fn build(name: &str, body: impl FnOnce(Scope)) -> Result<Self, BuildError> {
        let mut builder = Builder::new(name);
        builder.typed(|| body(Scope::current()))?;
        builder.finish()
    }
}

/// The kernel that this thread is building.
///
/// A launch takes the memory that a kernel reads (inputs and gather buffers) in the order of
/// declaration, and likewise the memory that it writes.
#[derive(Clone, Copy, Debug)]
pub struct Scope(PhantomData<(*const (), HandleMarker<()>)>);

macro_rules! positions {
    ($($method:ident $source:ident $axis:ident $doc:literal)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $method(self) -> Val<i32> {
            self.$source(Axis::$axis)
        }
    )*};
}

impl Scope {
    /// The scope, for a helper or for code inside [`Builder::typed`].
    pub fn current() -> Self {
        Self(PhantomData)
    }

    /// Declares an input, and returns its current cell.
    #[track_caller]
    pub fn input<T: Element>(self, name: &str) -> Val<T> {
        Val::wrap(with_builder(|b| b.input(name, T::ty())))
    }

    /// Declares an output, and assigns `value` to its current cell.
    #[track_caller]
    pub fn output<T: Element>(self, name: &str, value: Val<T>) {
        with_builder(|b| b.output(name, value.value()));
    }

    /// Declares an output, and returns its current cell to read and assign. The cell is initialised
    /// from the host's memory, so a kernel can update it in place.
    #[track_caller]
    pub fn output_cell<T: Element>(self, name: &str) -> Var<T> {
        Var::from_place(with_builder(|b| b.output_cell(name, T::ty())))
    }

    /// Declares a parameter, which the host sets for a whole launch: a number, a table, or a struct
    /// of user data.
    #[track_caller]
    pub fn param<T: Element>(self, name: &str) -> Val<T> {
        Val::wrap(with_builder(|b| b.param(name, T::ty())))
    }

    /// Declares a buffer of 1, 2 or 3 dimensions that the kernel reads anywhere.
    #[track_caller]
    pub fn gather<T: Element, const RANK: usize>(self, name: &str) -> Gather<T, RANK> {
        Gather::from_buffer(with_builder(|b| b.gather(name, T::ty(), rank_byte(RANK))))
    }

    /// Declares a buffer of 1, 2 or 3 dimensions that the kernel writes anywhere.
    #[track_caller]
    pub fn scatter<T: Element, const RANK: usize>(self, name: &str) -> Scatter<T, RANK> {
        Scatter::from_buffer(with_builder(|b| b.scatter(name, T::ty(), rank_byte(RANK))))
    }

    /// Declares a row of counters.
    #[track_caller]
    pub fn tally(self, name: &str) -> Tally {
        Tally::from_buffer(with_builder(|b| b.tally(name)))
    }

    /// Declares a function that the host must have registered under `name` when it loads the
    /// kernel. A struct or array carries several arguments.
    #[track_caller]
    pub fn host_function<A: Element, R: Element>(self, name: &str) -> HostFn<A, R> {
        HostFn(with_builder(|b| b.host_function(name, A::ty(), Some(R::ty()))), PhantomData)
    }

    /// The current cell's coordinate, relative to the view's origin, regardless of the launch's range.
    #[track_caller]
    pub fn coord(self, axis: Axis) -> Val<i32> {
        Val::wrap(with_builder(|b| b.coord(axis)))
    }

    /// The size of the whole launch along `axis`, regardless of its range.
    #[track_caller]
    pub fn extent(self, axis: Axis) -> Val<i32> {
        Val::wrap(with_builder(|b| b.extent(axis)))
    }

    positions! {
        x coord X "The current cell's column."
        y coord Y "The current cell's row."
        z coord Z "The current cell's plane."
        level coord Level "The mip level of the view that the launch runs over."
        face coord Face "The cube face of the view that the launch runs over."
        width extent X "The number of columns in the whole launch."
        height extent Y "The number of rows in the whole launch."
        depth extent Z "The number of planes in the whole launch."
    }

    /// Sets the precision of subsequent operations.
    pub fn set_precision(self, precision: Precision) {
        with_builder(|b| {
            b.set_precision(precision);
            Ok(())
        });
    }

    /// Makes cells run one at a time, in order. The kernel may then read buffers that it writes.
    pub fn set_serial(self) {
        with_builder(|b| {
            b.set_serial();
            Ok(())
        });
    }
}

/// A Rust function of the host, from `A` to `R`.
#[derive(Clone, Copy, Debug)]
pub struct HostFn<A, R>(HostFunction, HandleMarker<fn(A) -> R>);

impl<A: Element, R: Element> HostFn<A, R> {
    /// Calls the host function, once for each cell that reaches the call.
    #[track_caller]
    pub fn call(self, argument: impl IntoVal<A>) -> Val<R> {
        let argument = argument.into_val().value();
        Val::wrap(with_builder(|b| Ok(b.call_host(self.0, argument)?.unwrap_or_default())))
    }
}
