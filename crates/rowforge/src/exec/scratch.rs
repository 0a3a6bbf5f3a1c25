//! The per-thread pool of scratch memory, which lets launches run without allocating.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use rowforge_codegen::AlignedVector;

use crate::{Error, Result};

/// A larger block is freed, not returned to the pool.
const MAX_BLOCK_BYTES: usize = 4 << 20;
/// The limit for all blocks in one thread's pool.
const MAX_POOL_BYTES: usize = 16 << 20;

/// Every launch writes this, so it shares no cache line with data that other threads read.
#[derive(Debug, Default)]
#[repr(align(128))]
struct ScratchBlock {
    vectors: Vec<AlignedVector>,
    next: Option<Box<ScratchBlock>>,
    /// While the block is in the pool, its size plus that of all blocks after it.
    list_bytes: usize,
}

thread_local! {
    static FREE_LIST: Cell<Option<Box<ScratchBlock>>> = const { Cell::new(None) };
}

/// A block from the thread's pool, held from its first use until it is dropped.
///
/// `drop` empties the field, so `ManuallyDrop` leaks nothing and saves a call.
#[derive(Debug, Default)]
pub(crate) struct Scratch(ManuallyDrop<Option<Box<ScratchBlock>>>);

impl Scratch {
    /// At least `bytes` of memory. Its contents are unspecified at first, and are preserved by later
    /// calls.
    #[inline(always)]
    pub fn vectors(&mut self, bytes: usize) -> Result<&mut [AlignedVector]> {
        let block = self.0.get_or_insert_with(|| {
            let take = |free_list: &Cell<Option<Box<ScratchBlock>>>| {
                let mut block = free_list.take()?;
                std::mem::forget(free_list.replace(block.next.take()));
                Some(block)
            };
            FREE_LIST.try_with(take).ok().flatten().unwrap_or_default()
        });
        let vectors = bytes.div_ceil(size_of::<AlignedVector>());
        if block.vectors.len() < vectors {
            block.grow(vectors)?;
        }
        Ok(&mut block.vectors[..vectors])
    }

    /// As `vectors`, for exactly `len` bytes.
    #[inline]
    pub fn bytes(&mut self, len: usize) -> Result<&mut [u8]> {
        Ok(&mut bytemuck::cast_slice_mut(self.vectors(len)?)[..len])
    }

    /// The address of the memory, of which at least `len` bytes must have been requested. Unlike `bytes`,
    /// this does not invalidate earlier pointers.
    #[inline]
    pub fn as_mut_ptr(&mut self, len: usize) -> *mut u8 {
        let vectors = &mut self.0.get_or_insert_default().vectors;
        assert!(len <= vectors.len() * size_of::<AlignedVector>());
        vectors.as_mut_ptr().cast()
    }

    /// Returns the block to the pool, and discards its contents.
    #[inline(always)]
    pub fn release(&mut self) {
        if let Some(block) = self.0.take() {
            block.return_to_pool();
        }
    }
}

impl ScratchBlock {
    #[cold]
    fn grow(&mut self, vectors: usize) -> Result<()> {
        let bytes = vectors.saturating_mul(size_of::<AlignedVector>());
        let mut grown =
            bytemuck::try_zeroed_vec(vectors).map_err(|()| Error::OutOfMemory { bytes })?;
        grown[..self.vectors.len()].copy_from_slice(&self.vectors);
        self.vectors = grown;
        Ok(())
    }

    #[inline(never)]
    fn return_to_pool(mut self: Box<Self>) {
        // A thread that is exiting keeps nothing. The forgotten values are always `None`, and forgetting
        // them avoids a drop check.
        let _ = FREE_LIST.try_with(|free_list| {
            let (mut head, bytes) = (free_list.take(), size_of_val(&self.vectors[..]));
            self.list_bytes = bytes + head.as_ref().map_or(0, |head| head.list_bytes);
            if bytes <= MAX_BLOCK_BYTES && self.list_bytes <= MAX_POOL_BYTES {
                std::mem::forget(std::mem::replace(&mut self.next, head));
                head = Some(self);
            }
            std::mem::forget(free_list.replace(head));
        });
    }
}

impl Drop for Scratch {
    #[inline(always)]
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pool_of_a_thread_is_bounded() {
        let mut scratches: [Scratch; 8] = Default::default();
        scratches.iter_mut().for_each(|scratch| _ = scratch.bytes(MAX_BLOCK_BYTES).unwrap());
        drop(scratches);
        let head = FREE_LIST.take();
        let blocks = std::iter::successors(head.as_deref(), |block| block.next.as_deref());
        assert_eq!(
            blocks.map(|block| size_of_val(&block.vectors[..])).sum::<usize>(),
            MAX_POOL_BYTES
        );
    }
}
