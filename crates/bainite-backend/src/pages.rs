//! New host memory for downloads.

/// Zeros on large pages where the system offers them. Faulting in small pages is slower than the bus to a card.
pub(crate) fn zeroed<T: bytemuck::Pod>(len: usize) -> Vec<T> {
    #[allow(unused_mut)]
    let mut data = bytemuck::zeroed_vec(len);
    #[cfg(target_os = "linux")]
    advise_large_pages(bytemuck::cast_slice_mut(&mut data));
    data
}

#[cfg(target_os = "linux")]
fn advise_large_pages(bytes: &mut [u8]) {
    const LARGE_PAGE: usize = 2 << 20;
    let start = bytes.as_ptr().align_offset(LARGE_PAGE);
    if let Some(aligned) = bytes.get_mut(start..).filter(|aligned| aligned.len() >= 2 * LARGE_PAGE) {
        // SAFETY: the pages lie within `bytes`, and this advice leaves their contents alone. It may be refused.
        unsafe {
            libc::madvise(aligned.as_mut_ptr().cast(), aligned.len() / LARGE_PAGE * LARGE_PAGE, libc::MADV_HUGEPAGE)
        };
    }
}
