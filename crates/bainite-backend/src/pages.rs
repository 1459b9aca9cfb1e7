//! Large blocks of new host memory.

use std::mem::MaybeUninit;

/// Zeros on large pages where the system offers them. Faulting in small pages is slower than the bus to a card.
pub(crate) fn zeroed<T: bytemuck::Pod>(len: usize) -> Vec<T> {
    let mut data = bytemuck::zeroed_vec(len);
    advise_large_pages(&mut data);
    data
}

/// Makes room on large pages for `more` elements, which are only expected. So a lack of memory is no error yet.
pub(crate) fn expect<T>(data: &mut Vec<T>, more: usize) {
    if data.try_reserve_exact(more).is_ok() {
        advise_large_pages::<MaybeUninit<T>>(data.spare_capacity_mut());
    }
}

fn advise_large_pages<T>(_data: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        const LARGE_PAGE: usize = 2 << 20;
        let start = _data.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(LARGE_PAGE);
        let pages = size_of_val(_data).saturating_sub(skipped) / LARGE_PAGE;
        if pages >= 2 {
            // SAFETY: the pages lie within the data, and this advice leaves their contents alone. It may be refused.
            unsafe { libc::madvise(start.add(skipped).cast(), pages * LARGE_PAGE, libc::MADV_HUGEPAGE) };
        }
    }
}
