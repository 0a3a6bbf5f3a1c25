//! Memory between two inaccessible pages.

use region::Protection;

/// Whole pages of bytes. Touching the byte before or after them ends the process.
pub struct Guarded(region::Allocation);

impl Guarded {
    /// At least `len` zeros.
    pub fn new(len: usize) -> Self {
        let page = region::page::size();
        let len = len.max(1).next_multiple_of(page);
        let pages = region::alloc(len + 2 * page, Protection::NONE).expect("memory");
        // SAFETY: the range is inside the new allocation, which nothing refers to yet.
        unsafe { region::protect(pages.as_ptr::<u8>().add(page), len, Protection::READ_WRITE) }
            .expect("our own pages");
        Self(pages)
    }

    /// The accessible bytes.
    pub fn bytes(&mut self) -> &mut [u8] {
        let (page, len) = (region::page::size(), self.0.len());
        // SAFETY: `new` made all but the outer pages accessible, and `self` is borrowed exclusively.
        unsafe {
            std::slice::from_raw_parts_mut(self.0.as_mut_ptr::<u8>().add(page), len - 2 * page)
        }
    }

    /// The last `len` accessible bytes.
    pub fn last(&mut self, len: usize) -> &mut [u8] {
        let start = self.bytes().len() - len;
        &mut self.bytes()[start..]
    }
}

impl std::fmt::Debug for Guarded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Guarded").field(&self.0.as_range()).finish()
    }
}
