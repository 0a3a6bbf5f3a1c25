//! Owned, zeroed, aligned memory.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::MmapMut;
use rowforge_codegen::AlignedVector;

use crate::{Error, Plain, Result};

/// A buffer of at least this size gets its own mapping, with huge pages.
const HUGE_PAGE_BYTES: usize = 2 << 20;
/// Cache colouring: successive mapped buffers start this much further into their first huge page.
/// Otherwise a launch's inputs and outputs would compete for the same cache sets, and loads would wait
/// for stores to the same offset in another page.
const COLOR_OFFSET_BYTES: usize = 4096 + 256;
const COLOR_COUNT: usize = 16;

fn get_next_color_offset() -> usize {
    static NEXT_COLOR: AtomicUsize = AtomicUsize::new(0);
    NEXT_COLOR.fetch_add(1, Ordering::Relaxed) % COLOR_COUNT * COLOR_OFFSET_BYTES
}

#[derive(Debug)]
enum BackingMemory {
    Heap(Vec<AlignedVector>),
    Mapped(MmapMut),
}

/// `len` cells at an address that is a multiple of 64.
#[derive(Debug)]
pub struct AlignedBuffer<T> {
    storage: BackingMemory,
    start: usize,
    len: usize,
    cells: PhantomData<T>,
}

impl<T: Plain> AlignedBuffer<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        const {
            assert!(
                align_of::<T>() <= align_of::<AlignedVector>(),
                "cells are aligned to 64 at most"
            )
        };
        let (needed, limit) = (
            len as u128 * size_of::<T>() as u128,
            isize::MAX as usize - HUGE_PAGE_BYTES - COLOR_COUNT * COLOR_OFFSET_BYTES,
        );
        let too_large = || Error::TooLarge {
            what: "the size in bytes of an allocation".into(),
            found: needed,
            limit,
        };
        let bytes =
            usize::try_from(needed).ok().filter(|&bytes| bytes <= limit).ok_or_else(too_large)?;
        let (storage, start) = if bytes < HUGE_PAGE_BYTES {
            let rows = bytemuck::try_zeroed_vec(bytes.div_ceil(size_of::<AlignedVector>()));
            (BackingMemory::Heap(rows.map_err(|()| Error::OutOfMemory { bytes })?), 0)
        } else {
            let color_offset = get_next_color_offset();
            let map = MmapMut::map_anon(HUGE_PAGE_BYTES + color_offset + bytes)
                .map_err(|_| Error::OutOfMemory { bytes })?;
            // The mapping also works without huge pages.
            #[cfg(target_os = "linux")]
            let _ = map.advise(memmap2::Advice::HugePage);
            let start = map.as_ptr().addr().wrapping_neg() % HUGE_PAGE_BYTES + color_offset;
            (BackingMemory::Mapped(map), start)
        };
        Ok(Self { storage, start, len, cells: PhantomData })
    }

    pub fn cells(&self) -> &[T] {
        let base = match &self.storage {
            BackingMemory::Heap(rows) => rows.as_ptr().cast(),
            BackingMemory::Mapped(map) => map.as_ptr(),
        };
        // SAFETY: the storage holds `len` aligned cells from `start`, and zero is valid for every
        // scalar of a `Plain` type.
        unsafe { std::slice::from_raw_parts(base.add(self.start).cast(), self.len) }
    }

    pub fn cells_mut(&mut self) -> &mut [T] {
        let base = match &mut self.storage {
            BackingMemory::Heap(rows) => rows.as_mut_ptr().cast(),
            BackingMemory::Mapped(map) => map.as_mut_ptr(),
        };
        // SAFETY: the storage holds `len` valid, aligned cells from `start`, and `self` is borrowed
        // exclusively.
        unsafe { std::slice::from_raw_parts_mut(base.add(self.start).cast(), self.len) }
    }
}
