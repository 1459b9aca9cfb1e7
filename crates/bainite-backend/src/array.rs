//! Arrays in device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bainite_error::{Result, ensure, index_count};
use bainite_kernel::{Expr, Int, Type, Value, group, thread, when};
use rayon::prelude::*;

use crate::backend::{Buffer, Precision, Scalar};
use crate::device::Device;
use crate::job::{MAP_GROUP, Slot, Uniform};

/// What an array holds: [`Expr`] for reals, [`Int`] for integers.
pub trait Element: Value + From<Self::Host> {
    /// The same on the host.
    type Host: bytemuck::Pod + Default + Send + Sync;

    /// A host value as an argument of a launch.
    fn scalar(value: Self::Host) -> Scalar;
}

#[doc(hidden)]
impl Element for Expr {
    type Host = f64;

    fn scalar(value: f64) -> Scalar {
        Scalar::Real(value)
    }
}

#[doc(hidden)]
impl Element for Int {
    type Host = u32;

    fn scalar(value: u32) -> Scalar {
        Scalar::Int(value)
    }
}

/// An array of reals in the device's precision.
pub type Reals = Array<Expr>;

/// An array of `u32`.
pub type Ints = Array<Int>;

/// A handle to an array on a device. Clones name the same memory.
#[derive(Clone)]
pub struct Array<T> {
    pub(crate) storage: Arc<Storage>,
    element: PhantomData<fn() -> T>,
}

pub(crate) struct Storage {
    pub buffer: Arc<dyn Buffer>,
    pub device: Device,
    pub len: usize,
    /// Whether another library knows this memory. Launches on it then never stay in the queue.
    pub is_exposed: AtomicBool,
    bytes: usize,
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.device.count(|counters| counters.bytes_in_use -= self.bytes as u64);
    }
}

#[doc(hidden)]
impl Device {
    /// The size of one element of an array.
    pub fn element_bytes<T: Element>(&self) -> usize {
        if T::TYPE == Type::Real { self.precision().bytes() } else { 4 }
    }

    /// An array with undefined contents.
    pub fn allocate<T: Element>(&self, len: usize) -> Result<Array<T>> {
        index_count(len as u64, "elements in one array")?;
        let bytes = len.max(1) * self.element_bytes::<T>();
        if let Some(free) = self.bytes_below_limit() {
            ensure!(
                bytes as u64 <= free,
                OutOfMemory,
                "{self} is out of memory: {bytes} bytes are needed, {free} are free"
            );
        }
        let _phase = self.profiles_kernels().then(|| self.phase("allocating"));
        // Launches that wait for their code hold the memory of arrays that are dropped.
        let buffer = self.unordered().allocate(bytes).or_else(|_| self.flushed()?.allocate(bytes))?.into();
        self.accounting().allocated(bytes as u64);
        Ok(Array {
            storage: Arc::new(Storage { buffer, device: self.clone(), len, is_exposed: false.into(), bytes }),
            element: PhantomData,
        })
    }

    /// An array with every element set to `value`.
    pub fn filled<T: Element>(&self, len: usize, value: T::Host) -> Result<Array<T>> {
        let array = self.allocate(len)?;
        array.fill(value)?;
        Ok(array)
    }

    /// A copy of `data` on the device.
    pub fn upload<T: Element>(&self, data: &[T::Host]) -> Result<Array<T>> {
        let array = self.allocate(data.len())?;
        array.write(0, data)?;
        Ok(array)
    }
}

impl<T: Element> Array<T> {
    /// An array in memory that the device has not allocated, and does not count.
    pub(crate) fn uncounted(device: &Device, buffer: Box<dyn Buffer>, len: usize) -> Array<T> {
        Array {
            storage: Arc::new(Storage {
                buffer: buffer.into(),
                device: device.clone(),
                len,
                is_exposed: false.into(),
                bytes: 0,
            }),
            element: PhantomData,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.storage.len
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where it lives.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// The backend's memory.
    pub fn buffer(&self) -> &dyn Buffer {
        &*self.storage.buffer
    }

    /// Whether both handles name the same memory.
    pub fn is(&self, other: &Array<T>) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }

    fn is_narrowed(&self) -> bool {
        T::TYPE == Type::Real && self.device().precision() == Precision::F32
    }

    fn check(&self, range: &Range<usize>) -> Result<()> {
        let len = self.len();
        ensure!(
            range.start <= range.end && range.end <= len,
            Invalid,
            "{range:?} is outside an array of {len} elements"
        );
        Ok(())
    }

    /// Copies `data` to the elements from `start`.
    pub fn write(&self, start: usize, data: &[T::Host]) -> Result<()> {
        self.check(&(start..start.saturating_add(data.len())))?;
        if data.is_empty() {
            return Ok(());
        }
        let narrow: Vec<f32>;
        let mut bytes: &[u8] = bytemuck::cast_slice(data);
        if self.is_narrowed() {
            narrow = bytemuck::cast_slice::<_, f64>(data).par_iter().with_min_len(1 << 16).map(|&x| x as f32).collect();
            bytes = bytemuck::cast_slice(&narrow);
        }
        self.device().count(|counters| {
            counters.uploads += 1;
            counters.uploaded_bytes += bytes.len() as u64;
        });
        let is_awaited = Arc::strong_count(&self.storage.buffer) > 1;
        let backend = if is_awaited { self.device().flushed()? } else { self.device().unordered() };
        let offset = start * (bytes.len() / data.len());
        self.device().in_order(&[&self.storage], || backend.write(self.buffer(), offset, bytes))
    }

    /// Copies the elements from `start` into `data`.
    pub fn read_into(&self, start: usize, data: &mut [T::Host]) -> Result<()> {
        self.check(&(start..start.saturating_add(data.len())))?;
        let len = data.len();
        let read = |bytes: &mut [u8]| {
            self.device().count(|counters| {
                counters.downloads += 1;
                counters.downloaded_bytes += bytes.len() as u64;
            });
            let (backend, offset) = (self.device().flushed()?, start * (bytes.len() / len));
            self.device().in_order(&[&self.storage], || backend.read(self.buffer(), offset, bytes))
        };
        if len == 0 {
            Ok(())
        } else if self.is_narrowed() {
            let mut narrow = crate::pages::zeroed::<f32>(len);
            read(bytemuck::cast_slice_mut(&mut narrow))?;
            let wide = bytemuck::cast_slice_mut::<_, f64>(data);
            wide.par_iter_mut().zip(&narrow).with_min_len(1 << 16).for_each(|(wide, &x)| *wide = x.into());
            Ok(())
        } else {
            read(bytemuck::cast_slice_mut(data))
        }
    }

    /// Some of the elements, on the host.
    pub fn read(&self, range: Range<usize>) -> Result<Vec<T::Host>> {
        self.check(&range)?;
        let mut data = crate::pages::zeroed(range.len());
        self.read_into(range.start, &mut data)?;
        Ok(data)
    }

    /// One element, on the host.
    pub fn get(&self, index: usize) -> Result<T::Host> {
        Ok(self.read(index..index.saturating_add(1))?[0])
    }

    /// All elements, on the host.
    pub fn to_host(&self) -> Result<Vec<T::Host>> {
        self.read(0..self.len())
    }

    /// Sets every element.
    pub fn fill(&self, value: T::Host) -> Result<()> {
        let arguments = || (Slot::<T>::kept(0), Uniform::<Int>::kept(1), Uniform::<T>::kept(2));
        let job = self.device().kept_job("fill", MAP_GROUP, move || {
            let ((array, len, filler), index) = (arguments(), group() * MAP_GROUP + thread());
            when(index.lt(len.get()), || array.store(index, filler.get()));
        })?;
        let ((array, len, filler), count) = (arguments(), index_count(self.len() as u64, "threads")?);
        job.run_groups(count.div_ceil(MAP_GROUP), &[array.bind(self), len.bind(count), filler.bind(value)])
    }

    /// Copies the elements `range` of `source` to those from `start`.
    pub fn copy_from(&self, start: usize, source: &Array<T>, range: Range<usize>) -> Result<()> {
        source.check(&range)?;
        self.check(&(start..start.saturating_add(range.len())))?;
        let shift = |i: Int, by: usize| i + crate::uniform(by as u32);
        self.device().for_each("copy", range.len(), |i| self.store(shift(i, start), source.load(shift(i, range.start))))
    }

    /// A new array with the same elements.
    pub fn duplicate(&self) -> Result<Array<T>> {
        let copy = self.device().allocate(self.len())?;
        copy.copy_from(0, self, 0..self.len())?;
        Ok(copy)
    }
}

impl<T> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Array({} elements on {})", self.storage.len, self.storage.device)
    }
}
