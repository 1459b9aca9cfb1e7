//! A routine as a task that CubeCL compiles and launches.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::marker::PhantomData;
use std::sync::Arc;

use bainite_backend::{Info, Precision, Scalar};
use bainite_error::{Result, ensure};
use bainite_gpu::kernel_name;
use bainite_kernel::Routine;
use bainite_kernel::ir::{Access, Type};
use cubecl::ir::{AddressType, StorageType};
use cubecl::server::{ComputeServer, Handle, KernelArguments};
use cubecl::{CompilationError, Compiler, CubeCount, CubeDim, CubeTask, ExecutionMode, InfoBuilder, Runtime};
use cubecl_runtime::id::KernelId;
use cubecl_runtime::kernel::{CompiledKernel, KernelMetadata};

use crate::replay::{self, IDLE, U32};
use crate::runtimes::{self, Platform};
use crate::server::{STREAM, Server, catching, failure};

/// A routine that the server has compiled.
pub struct Kernel {
    routine: Routine,
    precision: Precision,
    id: KernelId,
    /// A routine that uses no buffer has no effect, and CubeCL would write C for it that does not compile.
    has_effect: bool,
}

/// What starts some groups, on the server's thread.
type Launch<R> = Box<dyn FnOnce(&mut <R as Runtime>::Server) + Send>;

struct Task<R>(Arc<Kernel>, PhantomData<R>);

impl<R: Platform> KernelMetadata for Task<R> {
    fn id(&self) -> KernelId {
        self.0.id.clone()
    }

    fn address_type(&self) -> StorageType {
        U32
    }
}

impl<R: Platform> CubeTask<R::Compiler> for Task<R> {
    fn compile(
        &self,
        compiler: &mut R::Compiler,
        options: &<R::Compiler as Compiler>::CompilationOptions,
        mode: ExecutionMode,
        address: StorageType,
    ) -> Result<CompiledKernel<R::Compiler>, CompilationError> {
        let Kernel { routine, precision, .. } = &*self.0;
        let refused = |cause: bainite_error::Error| CompilationError::Generic {
            reason: cause.to_string(),
            backtrace: Default::default(),
        };
        // CubeCL's compilers number their temporaries with one counter, so the dump too is made on this thread.
        runtimes::dump(routine, *precision).map_err(refused)?;
        R::configure(compiler);
        let definition = replay::define(routine, *precision, R::IS_GRAPHICS).map_err(refused)?;
        let code = compiler.compile(definition, options, mode, address)?;
        Ok(CompiledKernel {
            entrypoint_name: kernel_name(routine, *precision),
            debug_name: None,
            source: R::amend(code.to_string(), routine),
            repr: Some(code),
            cube_dim: self.0.id.cube_dim,
            debug_info: None,
        })
    }
}

impl Kernel {
    /// Has the server compile a routine. CubeCL does that only in a launch, so this makes one whose threads do nothing,
    /// with `spare` for every buffer.
    pub fn new<R: Platform>(
        server: &Server<R>,
        info: &Info,
        most_arrays: usize,
        routine: &Routine,
        spare: &Handle,
    ) -> Result<Arc<Kernel>> {
        let (name, count) = (&routine.name, routine.buffers.iter().filter(|b| b.access != Access::Unused).count());
        ensure!(count <= most_arrays, TooLarge, "{name} uses {count} buffers, and {} binds {most_arrays}", info.name);
        // CubeCL's disk cache knows a kernel by this alone, and neither by its source nor by the card.
        let setting = (env!("CARGO_PKG_VERSION"), info.precision, &info.name, &info.driver);
        let key = (routine.key(), BuildHasherDefault::<DefaultHasher>::new().hash_one(setting));
        let id = KernelId::new::<Kernel>().info(key).cube_dim(CubeDim::new_1d(routine.group_size));
        let kernel =
            Arc::new(Kernel { routine: routine.clone(), precision: info.precision, id, has_effect: count > 0 });
        if !kernel.has_effect {
            return Ok(kernel);
        }

        let zero = |&kind: &Type| if kind == Type::Real { Scalar::Real(0.0) } else { Scalar::Int(0) };
        let scalars: Vec<Scalar> = routine.scalars.iter().map(zero).collect();
        let launch = kernel.task::<R>(IDLE, 1, std::iter::repeat(spare), &scalars);
        let outcome = server.run(|server| {
            // Earlier failures belong to the stream, and this one to the routine alone.
            server.flush(STREAM)?;
            Ok(catching(|| {
                launch(server);
                server.flush(STREAM).map_err(failure)
            }))
        });
        outcome?.flatten().map_err(|cause| cause.context(format_args!("{name} does not compile")))?;
        Ok(kernel)
    }

    /// Queues `groups` groups.
    pub fn launch<R: Platform>(
        self: &Arc<Kernel>,
        server: &Server<R>,
        groups: u32,
        buffers: &[&Handle],
        scalars: &[Scalar],
    ) -> Result<()> {
        if !self.has_effect {
            return server.check();
        }
        // wgpu starts few groups at once, and HIP counts a launch's threads in 32 bits.
        let most = R::max_cube_count().0.min(u32::MAX / self.routine.group_size);
        (0..groups).step_by(most as usize).try_for_each(|first| {
            let launch = self.task::<R>(first, most.min(groups - first), buffers.iter().copied(), scalars);
            server.post(|server| {
                launch(server);
                Ok(())
            })
        })
    }

    /// The launch of the groups from `first`.
    fn task<'a, R: Platform>(
        self: &Arc<Kernel>,
        first: u32,
        groups: u32,
        buffers: impl Iterator<Item = &'a Handle>,
        scalars: &[Scalar],
    ) -> Launch<R> {
        let mut info = InfoBuilder::default();
        for &scalar in [Scalar::Int(first), Scalar::Int(0)].iter().chain(scalars) {
            let kind = if let Scalar::Real(_) = scalar { Type::Real } else { Type::Int };
            let storage = replay::storage(kind, self.precision);
            info.scalars.push_raw(&scalar.bits(self.precision).to_le_bytes()[..storage.size()], storage);
        }
        let used = buffers.zip(&self.routine.buffers).filter(|(_, buffer)| buffer.access != Access::Unused);
        let buffers: Vec<_> = used.map(|(handle, _)| handle.clone().binding()).collect();
        // CubeCL passes each array's length, which no routine reads.
        buffers.iter().for_each(|_| info.metadata.register_array(0, 0, AddressType::U32));
        let arguments = KernelArguments { buffers, info: info.finish(AddressType::U32), tensor_maps: Vec::new() };
        let (task, count) = (Box::new(Task::<R>(self.clone(), PhantomData)), CubeCount::Static(groups, 1, 1));
        // SAFETY: `Device` passes the arguments that the routine was traced with, and routines stay within them.
        Box::new(move |server| unsafe { server.launch(task, count, arguments, ExecutionMode::Unchecked, STREAM) })
    }
}
