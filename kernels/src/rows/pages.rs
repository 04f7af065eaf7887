//! Columns that grow without moving, and the numbering of rows across the threads that wrote them.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::Pod;

use crate::cache::prefetch;
use crate::error::{Error, Result};
use crate::host::{Buffer, SharedPool};

/// One huge page.
const PAGE_BYTES: usize = 2 << 20;
/// No page boundary, whatever the type, falls between two consecutive multiples of this many rows.
pub(crate) const SMALLEST_PAGE: usize = PAGE_BYTES / 16;

/// The row numbers of writers that have `lengths` rows. Each range starts on a page boundary of every type.
pub fn row_ranges(lengths: impl IntoIterator<Item = usize>) -> Result<Vec<Range<u32>>> {
    let mut end = 0u64;
    let range = |length| {
        let start = end.next_multiple_of(PAGE_BYTES as u64);
        end = start + length as u64;
        let numbered = end < u64::from(u32::MAX) - PAGE_BYTES as u64;
        numbered.then_some(start as u32..end as u32).ok_or_else(|| {
            Error::OutOfMemory(format!("a join cannot hold {end} rows at once; give it a temp_directory"))
        })
    };
    lengths.into_iter().map(range).collect()
}

pub(crate) struct Pages<T> {
    pool: SharedPool,
    pages: Vec<Buffer<T>>,
    len: usize,
}

impl<T: Pod> Pages<T> {
    const ROWS: usize = PAGE_BYTES / size_of::<T>();

    pub fn new(pool: &SharedPool) -> Self {
        Self { pool: pool.clone(), pages: Vec::new(), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// What it will hold after it next grows: all columns do at about the same row, so room has to be left for that.
    pub fn footprint(&self) -> usize {
        let bytes: usize = self.pages.first().map_or(0, |first| first.bytes() + (self.pages.len() - 1) * PAGE_BYTES);
        bytes + bytes.min(PAGE_BYTES)
    }

    /// Appends `count` rows, and lets `fill` write each stretch of them, given which of the `count` it holds.
    pub fn append(&mut self, count: usize, mut fill: impl FnMut(Range<usize>, &mut [T]) -> Result<()>) -> Result<()> {
        let mut done = 0;
        while done < count {
            let (page, offset) = (self.len / Self::ROWS, self.len % Self::ROWS);
            let stretch = (count - done).min(Self::ROWS - offset);
            if page == self.pages.len() {
                self.pages.push(Buffer::new(&self.pool));
            }
            if offset + stretch > self.pages[page].capacity() {
                // Only the first page starts small. From half a page on, a buffer takes a whole one.
                let small = page == 0 && offset + stretch < Self::ROWS / 2;
                let capacity =
                    if small { (offset + stretch).next_power_of_two().min(Self::ROWS / 2 - 1) } else { Self::ROWS };
                let mut larger = Buffer::with_capacity(&self.pool, capacity)?;
                larger.extend_from_slice(&self.pages[page])?;
                self.pages[page] = larger;
            }
            fill(done..done + stretch, self.pages[page].grow_unset(stretch)?)?;
            done += stretch;
            self.len += stretch;
        }
        Ok(())
    }

    pub fn extend(&mut self, values: &[T]) -> Result<()> {
        self.append(values.len(), |range, into| {
            into.copy_from_slice(&values[range]);
            Ok(())
        })
    }

    /// Appends zeros up to `len`.
    pub fn pad(&mut self, len: usize) -> Result<()> {
        self.append(len - self.len, |_, into| {
            bytemuck::fill_zeroes(into);
            Ok(())
        })
    }

    /// `rows` lie within one page.
    pub fn slice(&self, rows: Range<usize>) -> &[T] {
        &self.pages[rows.start / Self::ROWS][rows.start % Self::ROWS..][..rows.len()]
    }
}

/// The pages of all writers of one column, read by row number.
pub(crate) struct PageTable {
    /// The address and length of each page, which spare a reader the look inside a `Buffer`. The last is
    /// empty, and stands for all that follow.
    extents: Vec<(usize, usize)>,
    pages: Vec<Buffer<u8>>,
}

impl PageTable {
    pub fn new() -> Self {
        Self { extents: vec![(0, 0)], pages: Vec::new() }
    }

    /// Puts values of `width` bytes at `first_row`, a page boundary past all that is here.
    pub fn add(&mut self, first_row: u32, width: usize, bytes: Pages<u8>) {
        for (index, page) in bytes.pages.into_iter().enumerate() {
            self.extents.resize(first_row as usize / (PAGE_BYTES / width) + index, (0, 0));
            self.extents.extend([(page.as_ptr().expose_provenance(), page.len()), (0, 0)]);
            self.pages.push(page);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// Copies out the values at `rows`, with zeros for a row that was never written.
    pub fn gather<const WIDTH: usize>(&self, rows: &[u32], into: &mut [[u8; WIDTH]]) {
        // Rows in order, within one page, need no look at the table, and the next batch likely follows on.
        let per_page = PAGE_BYTES / WIDTH;
        if let [first, .., last] = *rows
            && let Some(&(start, len)) = self.extents.get(first as usize / per_page)
            && (last as usize).wrapping_sub(first as usize / per_page * per_page) < len / WIDTH
            && rows.iter().zip(&rows[1..]).fold(true, |ordered, (row, next)| ordered & (row <= next))
        {
            // SAFETY: `pages` owns `len` bytes at `start`, and never changes them.
            let page: &[[u8; WIDTH]] =
                unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start), len / WIDTH) };
            for (value, place) in into.iter_mut().zip(rows.iter().map(|&row| row as usize % per_page)) {
                prefetch(page.as_ptr().wrapping_add(place + (last - first) as usize));
                *value = page[place];
            }
            return;
        }
        let zeros = [0; WIDTH];
        let (absent, last) = ((&raw const zeros).expose_provenance(), self.extents.len() - 1);
        // No branch, since whether a row has a match is often a coin toss.
        let address = |&row: &u32| {
            let (page, offset) = (row as usize / per_page, row as usize % per_page * WIDTH);
            let (start, len) = self.extents[page.min(last)];
            let address = select_unpredictable(offset < len, start + offset, absent);
            prefetch(std::ptr::without_provenance::<u8>(address));
            address
        };
        let addresses: Vec<usize> = rows.iter().map(address).collect();
        for (value, address) in into.iter_mut().zip(addresses) {
            // SAFETY: it is `zeros`, or starts a value in one of `pages`, which hold whole values and never change.
            *value = unsafe { *std::ptr::with_exposed_provenance(address) };
        }
    }
}
