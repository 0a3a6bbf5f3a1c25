//! The memory arguments of a launch, and binding them to ports.

use std::fmt::Debug;
use std::marker::PhantomData;

use rowforge_ir::kernel::{Port, PortKind};
use rowforge_ir::limits::{MAX_BUFFERS, MAX_INPUTS, MAX_OUTPUTS};
use smallvec::SmallVec;

use super::raw::raw_view::RawView;
use super::shared::{AnyShared, BorrowGuard, Shared};
use crate::{AnyView, AnyViewMut, Error, Plain, Result, Type, View, ViewMut};

/// The memory that a kernel reads: `()`, a slice, view or allocation, a tuple of those, an array of
/// [`View`]s, or a reference to an array, slice or `Vec` of views or slices.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot read `{Self}`",
    note = "give `&` a slice, a `Vec` or an `Allocation`, or a `View`; several go in a tuple, and none is `()`",
    note = "the types of `image` and `ndarray` need Rowforge's features of those names"
)]
pub trait Sources {
    /// Adds each view to `list`, in order.
    fn add_to<'a>(&'a self, list: &mut SourceList<'a, '_>) -> Result<()>;
}

/// The memory that a kernel writes: `()`, a mutable slice, view or allocation, a tuple of those, an
/// array of [`ViewMut`]s, or a mutable reference to an array, slice or `Vec` of views or slices.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot write `{Self}`",
    note = "give `&mut` a slice, a `Vec` or an `Allocation`, or a `ViewMut`; several go in a tuple, and none is `()`",
    note = "the types of `image` and `ndarray` need Rowforge's features of those names"
)]
pub trait Targets {
    /// Adds each view to `list`, in order.
    fn add_to<'a>(&'a mut self, list: &mut TargetList<'a, '_>) -> Result<()>;
}

/// The destination of the views that [`Sources`] and [`Targets`] list.
pub(super) trait ArgumentSink: Debug {
    fn push(&mut self, ty: &Type, view: &RawView, is_written: bool) -> Result<()>;

    /// As `push`, and borrows `shared` until the launch ends.
    fn push_shared(&mut self, shared: &AnyShared, is_written: bool) -> Result<()>;
}

/// The sink is a constant once this is inlined, so its calls are direct.
#[inline(always)]
pub(super) fn add_sources(sources: &impl Sources, sink: &mut impl ArgumentSink) -> Result<()> {
    sources.add_to(&mut SourceList(sink, PhantomData))
}

#[inline(always)]
pub(super) fn add_targets(targets: &mut impl Targets, sink: &mut impl ArgumentSink) -> Result<()> {
    targets.add_to(&mut TargetList(sink, PhantomData))
}

/// Receives the views of [`Sources`], and holds their borrows for `'a`.
#[derive(Debug)]
pub struct SourceList<'a, 'k>(&'k mut dyn ArgumentSink, PhantomData<fn(&'a ()) -> &'a ()>);

/// Receives the views of [`Targets`], and holds their borrows for `'a`.
#[derive(Debug)]
pub struct TargetList<'a, 'k>(&'k mut dyn ArgumentSink, PhantomData<fn(&'a ()) -> &'a ()>);

impl<'a> SourceList<'a, '_> {
    /// Binds `view` to the next port that the kernel reads.
    #[inline(always)]
    pub fn push(&mut self, view: AnyView<'a>) -> Result<()> {
        let (ty, view) = view.into_parts();
        self.0.push(&ty, &view, false)
    }
}

impl<'a> TargetList<'a, '_> {
    /// Binds `view` to the next port that the kernel writes.
    #[inline(always)]
    pub fn push(&mut self, view: AnyViewMut<'a>) -> Result<()> {
        let (ty, view) = view.into_parts();
        self.0.push(&ty, &view, true)
    }
}

/// Views that the runtime binds to some ports itself, by port index. The host's arguments skip those ports.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reserved<'a>(&'a [(usize, RawView)]);

impl<'a> Reserved<'a> {
    /// # Safety
    ///
    /// For `'a`, each view must have cells of its port's type, which nothing else writes and, if the
    /// kernel writes them, nothing else reads.
    #[inline]
    pub unsafe fn new(views: &'a [(usize, RawView)]) -> Self {
        Self(views)
    }
}

/// The borrows of arguments that are shared allocations. Most launches have none, and `None` is cheaper to
/// drop than an empty list.
pub(crate) type ArgumentGuards = Option<SmallVec<BorrowGuard, 4>>;

/// Binds sources to the ports that a kernel reads, or targets to the ports that it writes.
#[derive(Debug)]
pub(crate) struct ArgumentBinder<'k> {
    ports: &'k [Port],
    views: &'k mut [RawView],
    guards: &'k mut ArgumentGuards,
    is_written: bool,
    /// The index at which the search for the next port starts.
    next_index: usize,
    argument_count: usize,
    /// A bit for each [`Reserved`] port.
    reserved_mask: u64,
}

impl ArgumentBinder<'_> {
    /// Stores the view of each of `ports` in `views`. The views are valid while the arguments stay
    /// borrowed and `guards` are kept.
    #[inline(always)]
    pub fn bind(
        ports: &[Port],
        (views, guards): (&mut [RawView], &mut ArgumentGuards),
        reserved: Reserved<'_>,
        sources: &impl Sources,
        targets: &mut impl Targets,
    ) -> Result<()> {
        const { assert!(MAX_INPUTS + MAX_OUTPUTS + MAX_BUFFERS <= u64::BITS as usize) };
        let mut reserved_mask = 0;
        for &(port, view) in reserved.0 {
            views[port] = view;
            reserved_mask |= 1 << port;
        }
        let (is_written, next_index, argument_count) = (false, 0, 0);
        let mut binder = ArgumentBinder {
            ports,
            views,
            guards,
            is_written,
            next_index,
            argument_count,
            reserved_mask,
        };
        add_sources(sources, &mut binder)?;
        binder.finish()?;
        (binder.is_written, binder.next_index, binder.argument_count) = (true, 0, 0);
        add_targets(targets, &mut binder)?;
        binder.finish()
    }

    #[inline(always)]
    fn takes_argument(&self, port: usize) -> bool {
        // A group may have more than 64 ports, and reserves none.
        let is_reserved = self.reserved_mask.unbounded_shr(port as u32) & 1 != 0;
        self.ports[port].kind.is_written() == self.is_written && !is_reserved
    }

    #[inline(always)]
    fn find_next_port(&self) -> Option<usize> {
        (self.next_index..self.ports.len()).find(|&index| self.takes_argument(index))
    }

    #[inline(always)]
    fn finish(&self) -> Result<()> {
        let has_surplus = self.next_index > self.ports.len();
        match self.find_next_port() {
            None if !has_surplus => Ok(()),
            // Passing a copy lets the binder itself stay in registers.
            unbound => {
                Err(ArgumentBinder { views: &mut [], guards: &mut None, ..*self }
                    .count_error(unbound))
            }
        }
    }

    #[cold]
    fn count_error(&self, unbound_port: Option<usize>) -> Error {
        let Some(port) = unbound_port.map(|index| &self.ports[index]) else {
            let expected =
                (0..self.ports.len()).filter(|&index| self.takes_argument(index)).count();
            let what = if self.is_written { "targets" } else { "sources" };
            return Error::TooManyArguments { what, expected, found: self.argument_count };
        };
        let what = match port.kind {
            PortKind::Input => "input",
            PortKind::Output => "output",
            _ => "buffer",
        };
        Error::Unbound { what, name: port.name.clone() }
    }
}

impl ArgumentSink for ArgumentBinder<'_> {
    /// A rejected view consumes no port, so a caller that ignores the error leaves no port unbound.
    #[inline(always)]
    fn push(&mut self, ty: &Type, view: &RawView, _: bool) -> Result<()> {
        let port = self.find_next_port();
        if let Some(index) = port {
            Error::check_type(&self.ports[index].name, &self.ports[index].ty, ty)?;
            self.views[index] = *view;
        }
        self.next_index = port.unwrap_or(self.ports.len()) + 1;
        self.argument_count += 1;
        Ok(())
    }

    fn push_shared(&mut self, shared: &AnyShared, is_written: bool) -> Result<()> {
        let name = self.find_next_port().map_or("", |index| &self.ports[index].name);
        self.guards.get_or_insert_default().push(shared.borrow(is_written, name)?);
        self.push(shared.ty(), shared.raw_view(), is_written)
    }
}

/// Sources or targets whose borrows the runtime checks itself.
pub(crate) struct Unchecked<'a>(&'a [(Type, RawView)]);

impl<'a> Unchecked<'a> {
    /// # Safety
    ///
    /// For `'a`, each view must have cells of its type that nothing else writes. Targets must not
    /// overlap, and nothing else may read them.
    pub unsafe fn new(views: &'a [(Type, RawView)]) -> Self {
        Self(views)
    }
}

/// Implements `Sources` for the first type of each row and `Targets` for the second, with one body.
macro_rules! arguments {
    ($([$($generics:tt)*] $source:ty, $target:ty,
        |$this:ident, $sink:ident, $is_written:ident| $body:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Sources for $source {
            #[inline(always)]
            fn add_to<'a>(&'a self, list: &mut SourceList<'a, '_>) -> Result<()> {
                let ($this, $sink, $is_written) = (self, &mut *list.0, false);
                $body
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Targets for $target {
            #[inline(always)]
            fn add_to<'a>(&'a mut self, list: &mut TargetList<'a, '_>) -> Result<()> {
                let ($this, $sink, $is_written) = (self, &mut *list.0, true);
                $body
            }
        }
    )*};
}

arguments! {
    [] AnyView<'_>, AnyViewMut<'_>,
        |view, sink, is_written| sink.push(view.ty(), view.raw_view(), is_written);
    [T: Plain] &Shared<T>, &Shared<T>,
        |shared, sink, is_written| sink.push_shared(Shared::as_ref(shared), is_written);
    [] Unchecked<'_>, Unchecked<'_>,
        |all, sink, is_written| all.0.iter().try_for_each(|(ty, view)| sink.push(ty, view, is_written));
}

impl<S: Sources + ?Sized> Sources for &S {
    #[inline(always)]
    fn add_to<'a>(&'a self, list: &mut SourceList<'a, '_>) -> Result<()> {
        S::add_to(self, list)
    }
}

impl<S: Targets + ?Sized> Targets for &mut S {
    #[inline(always)]
    fn add_to<'a>(&'a mut self, list: &mut TargetList<'a, '_>) -> Result<()> {
        S::add_to(self, list)
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $sources:ty, $targets:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Sources for $sources {
            #[inline]
            fn add_to<'a>(&'a self, list: &mut SourceList<'a, '_>) -> Result<()> {
                self.iter().try_for_each(|source| Sources::add_to(source, list))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Targets for $targets {
            #[inline]
            fn add_to<'a>(&'a mut self, list: &mut TargetList<'a, '_>) -> Result<()> {
                self.iter_mut().try_for_each(|target| Targets::add_to(target, list))
            }
        }
    )*};
}

// Coherence allows one element type for an array by value, and one for a `Vec`: with two, rustc cannot
// rule out that `&S` overlaps with a row of cells. The other lists are borrowed.
lists! {
    [T: Plain, const N: usize] [View<'_, T>; N], [ViewMut<'_, T>; N];
    [T: Plain] [View<'_, T>], [ViewMut<'_, T>];
    [T: Plain] &Vec<View<'_, T>>, &mut Vec<ViewMut<'_, T>>;
    [const N: usize] &[AnyView<'_>; N], &mut [AnyViewMut<'_>; N];
    [] [AnyView<'_>], [AnyViewMut<'_>];
    [] Vec<AnyView<'_>>, Vec<AnyViewMut<'_>>;
    [T: Plain, const N: usize] &[&[T]; N], &mut [&mut [T]; N];
    [T: Plain] [&[T]], [&mut [T]];
    [T: Plain] &Vec<&[T]>, &mut Vec<&mut [T]>;
}

macro_rules! tuples {
    ($($first:ident $($rest:ident)*)?) => {
        #[allow(non_snake_case, unused_variables, reason = "one name serves for a type and its value")]
        impl<$($first: Sources, $($rest: Sources),*)?> Sources for ($($first, $($rest),*)?) {
            #[inline(always)]
            fn add_to<'a>(&'a self, list: &mut SourceList<'a, '_>) -> Result<()> {
                $(let ($first, $($rest),*) = self;
                $first.add_to(list)?;
                $($rest.add_to(list)?;)*)?
                Ok(())
            }
        }

        #[allow(non_snake_case, unused_variables, reason = "one name serves for a type and its value")]
        impl<$($first: Targets, $($rest: Targets),*)?> Targets for ($($first, $($rest),*)?) {
            #[inline(always)]
            fn add_to<'a>(&'a mut self, list: &mut TargetList<'a, '_>) -> Result<()> {
                $(let ($first, $($rest),*) = self;
                $first.add_to(list)?;
                $($rest.add_to(list)?;)*)?
                Ok(())
            }
        }

        $(tuples!($($rest)*);)?
    };
}

tuples!(A B C D E F G H I J K L);
