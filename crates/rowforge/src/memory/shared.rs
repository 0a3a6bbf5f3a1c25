//! Reference-counted allocations, whose borrows are checked at run time and never block.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rowforge_codegen::AlignedVector;
use rowforge_ir::sample::MipLevel;

use crate::memory::raw::copy::copy_view;
use crate::memory::raw::raw_view::RawView;
use crate::memory::{readable, writable};
use crate::{Allocation, Error, Layout, Plain, Result, Shape, Type, View, ViewMut};

/// The value of `borrows` during an exclusive borrow.
const EXCLUSIVE_BORROW: usize = usize::MAX;

struct SharedCells {
    ty: Type,
    /// Level 0 of the first face. It is contiguous, and the other levels follow it.
    raw_view: RawView,
    levels: Vec<MipLevel>,
    /// The number of cells in all of `levels`.
    texel_count: usize,
    borrows: AtomicUsize,
    /// Owns the memory, whose address is stable.
    _owner: Box<dyn Send + Sync>,
}

/// A [`Shared`] whose element type is known only at run time. Two are equal if they are the same
/// allocation.
#[derive(Clone)]
pub struct AnyShared(Arc<SharedCells>);

/// A counted reference to an [`Allocation`], which a script's global can hold.
///
/// Any number of launches and guards may read it at once, or one may write it. A conflicting borrow
/// fails with [`Error::Busy`]. Two are equal if they are the same allocation.
pub struct Shared<T>(AnyShared, PhantomData<fn() -> T>);

impl<T: Plain> Shared<T> {
    /// Takes ownership of `allocation`.
    pub fn new(allocation: Allocation<T>) -> Self {
        let layout = allocation.layout();
        Self(AnyShared::from_allocation(allocation, T::ty(), layout, None), PhantomData)
    }

    /// Cells that are all zero.
    pub fn zeroed(layout: impl Into<Layout>) -> Result<Self> {
        Allocation::new(layout).map(Self::new)
    }

    /// A copy of `cells`, which are contiguous and in row-major order.
    pub fn from_slice(cells: &[T], shape: impl Into<Shape>) -> Result<Self> {
        Allocation::from_slice(cells, shape).map(Self::new)
    }

    /// The shape of level 0.
    pub fn shape(&self) -> Shape {
        self.0.shape()
    }

    /// Borrows the cells for reading. Fails with [`Error::Busy`], without waiting, if they are borrowed
    /// for writing.
    pub fn read(&self) -> Result<Reading<T>> {
        Ok(Reading(self.0.borrow(false, "")?, PhantomData))
    }

    /// Borrows the cells for writing. Fails with [`Error::Busy`], without waiting, if they are
    /// borrowed.
    pub fn write(&self) -> Result<Writing<T>> {
        Ok(Writing(self.0.borrow(true, "")?, PhantomData))
    }
}

impl AnyShared {
    /// `cells` gives the strides and dimensions if the cells are not of type `T`.
    fn from_allocation<T: Plain>(
        allocation: Allocation<T>,
        ty: Type,
        layout: Layout,
        cells: Option<RawView>,
    ) -> Self {
        let mut owner = Box::new(allocation);
        let own = *owner.view_mut().erase().raw_view();
        let raw_view = RawView { base: own.base, ..cells.unwrap_or(own) };
        let (levels, texel_count) =
            (layout.mip_table().collect(), layout.cells() / layout.faces().len());
        Self(Arc::new(SharedCells {
            ty,
            raw_view,
            levels,
            texel_count,
            borrows: AtomicUsize::new(0),
            _owner: owner,
        }))
    }

    /// Cells of type `ty` that are all zero.
    pub(crate) fn zeroed(ty: &Type, shape: Shape) -> Result<Self> {
        let cells = RawView::around(std::ptr::null_mut(), shape, ty.size(), &[])?;
        let [width, height, depth, ..] = shape.0;
        let bytes = Allocation::<u8>::new([ty.size(), width, height, depth])?;
        Ok(Self::from_allocation(bytes, ty.clone(), shape.into(), Some(cells)))
    }

    /// A copy of cells in up to three dimensions.
    ///
    /// # Safety
    ///
    /// `source` must have cells of type `ty` that are not written during the call.
    pub(crate) unsafe fn copy_of(ty: &Type, source: &RawView) -> Result<Self> {
        let copy = Self::zeroed(ty, source.shape())?;
        // SAFETY: the caller guarantees that `source` is readable, and `copy` is new and of the same
        // shape.
        unsafe { copy_view(ty.size(), source, copy.raw_view()) };
        Ok(copy)
    }

    /// The cell type.
    pub fn ty(&self) -> &Type {
        &self.0.ty
    }

    /// The shape of level 0.
    pub fn shape(&self) -> Shape {
        self.0.raw_view.shape()
    }

    /// The number of references to it: clones, guards and bound globals.
    pub fn references(&self) -> usize {
        Arc::strong_count(&self.0)
    }

    /// The same allocation, if its cells are `T`s.
    pub fn downcast<T: Plain>(self) -> Result<Shared<T>> {
        Error::check_type("the allocation", self.ty(), &T::ty())?;
        // A script allocates its temporaries from a `Type`, which does not record over-alignment.
        if align_of::<T>() > align_of::<AlignedVector>() {
            let what = format!("an allocation of {}", self.ty());
            return Err(Error::Layout { what, reason: "its cells can be aligned to 64 at most" });
        }
        Ok(Shared(self, PhantomData))
    }

    /// The memory of level 0, which may be accessed only under a [`BorrowGuard`].
    pub(crate) fn raw_view(&self) -> &RawView {
        &self.0.raw_view
    }

    /// The memory of the texels of all levels, and of the table of levels.
    pub(crate) fn get_mip_views(&self) -> Result<[RawView; 2]> {
        let SharedCells { ty, raw_view, levels, texel_count, .. } = &*self.0;
        let table =
            RawView::row(levels.as_ptr().cast_mut().cast(), levels.len(), size_of::<MipLevel>());
        Ok([RawView::row(raw_view.base, *texel_count, ty.size())?, table?])
    }

    /// `global` names the allocation in an error, and may be empty.
    pub(crate) fn borrow(&self, is_exclusive: bool, global: &str) -> Result<BorrowGuard> {
        let mut guard = BorrowGuard { cells: self.clone(), is_exclusive, is_held: false };
        guard.resume(global).map(|()| guard)
    }
}

/// A borrow of a shared allocation.
#[derive(Debug)]
pub(crate) struct BorrowGuard {
    cells: AnyShared,
    is_exclusive: bool,
    is_held: bool,
}

impl BorrowGuard {
    /// Releases the borrow until [`resume`](Self::resume). The memory stays allocated.
    pub fn suspend(&mut self) {
        if std::mem::take(&mut self.is_held) {
            let count = if self.is_exclusive { EXCLUSIVE_BORROW } else { 1 };
            self.cells.0.borrows.fetch_sub(count, Ordering::Release);
        }
    }

    /// Acquires the borrow, which must not be held.
    pub fn resume(&mut self, global: &str) -> Result<()> {
        let next = |count| match self.is_exclusive {
            true => (count == 0).then_some(EXCLUSIVE_BORROW),
            false => (count < EXCLUSIVE_BORROW - 1).then(|| count + 1),
        };
        let taken = self.cells.0.borrows.try_update(Ordering::Acquire, Ordering::Relaxed, next);
        self.is_held = taken.is_ok();
        taken.map(drop).map_err(|_| match global {
            "" => Error::Busy("a shared allocation".to_owned()),
            _ => Error::Busy(format!("the allocation in {global:?}")),
        })
    }

    fn slice<T>(&self) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(
            self.cells.raw_view().base.cast(),
            self.cells.shape().cells(),
        )
    }
}

impl Drop for BorrowGuard {
    fn drop(&mut self) {
        self.suspend();
    }
}

/// A shared borrow of the cells of a [`Shared`], in row-major order.
#[derive(Debug)]
pub struct Reading<T>(BorrowGuard, PhantomData<fn() -> T>);

/// An exclusive borrow of the cells of a [`Shared`], in row-major order.
#[derive(Debug)]
pub struct Writing<T>(BorrowGuard, PhantomData<fn() -> T>);

macro_rules! guards {
    ($($guard:ident)*) => {$(
        impl<T: Plain> $guard<T> {
            /// A view of the cells.
            pub fn view(&self) -> View<'_, T> {
                // SAFETY: the cells are `T`s, and the borrow is held.
                unsafe { View::from_raw_view(*self.0.cells.raw_view()) }
            }
        }

        impl<T: Plain> Deref for $guard<T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                // SAFETY: the cells are contiguous, aligned `T`s, and the borrow is held.
                unsafe { &*self.0.slice() }
            }
        }

        readable!(images: [T: Plain] () $guard<T> => T, |guard| Ok(guard.view()););
    )*};
}

guards!(Reading Writing);

impl<T: Plain> Writing<T> {
    /// A mutable view of the cells.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        // SAFETY: the cells are `T`s, and the exclusive borrow is held.
        unsafe { ViewMut::from_raw_view(*self.0.cells.raw_view()) }
    }
}

impl<T: Plain> DerefMut for Writing<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the cells are contiguous, aligned `T`s, and the exclusive borrow is held.
        unsafe { &mut *self.0.slice() }
    }
}

writable!(images: [T: Plain] () Writing<T> => T, |guard| Ok(guard.view_mut()););

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> AsRef<AnyShared> for Shared<T> {
    fn as_ref(&self) -> &AnyShared {
        &self.0
    }
}

impl AsRef<Self> for AnyShared {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl PartialEq for AnyShared {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for AnyShared {}
impl<T> Eq for Shared<T> {}

impl fmt::Debug for AnyShared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Shared<{}>({})", self.ty(), self.shape())
    }
}

impl<T> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
