//! Compiled routines. A routine has one pipeline for each way in which its buffers are split.

use std::sync::{Arc, Mutex};

use bainite_backend::{Compiled, Scalar};
use bainite_error::{Result, ensure, error};
use bainite_kernel::Routine;
use bainite_kernel::ir::Access;
use wgpu::BufferBindingType;

use super::adapter::Gpu;
use super::memory::SplitBuffer;
use crate::lock;
use crate::source::{has_loop, wgsl};

pub struct Shader {
    routine: Routine,
    /// What the shader reports if a loop is cut short, or zero if it does not look.
    number: u32,
    pipelines: Mutex<Vec<Arc<Pipeline>>>,
}

impl Compiled for Shader {}

pub struct Pipeline {
    pub layout: wgsl::BindingLayout,
    pub bindings: wgpu::BindGroupLayout,
    pub pipeline: wgpu::ComputePipeline,
}

/// Everything that one launch needs.
pub struct Launch<'a> {
    pub pipeline: Arc<Pipeline>,
    pub buffers: Vec<&'a wgpu::Buffer>,
    /// The shader's `Launch` structure.
    pub arguments: Vec<u8>,
    pub grid: [u32; 2],
}

impl Shader {
    pub fn new(gpu: &Gpu, routine: &Routine) -> Result<Shader> {
        let mut number = 0;
        if gpu.info.is_software && has_loop(&routine.body) {
            let mut watched = lock(&gpu.watched);
            watched.push(routine.name.clone());
            number = watched.len() as u32;
        }
        let shader = Shader { routine: routine.clone(), number, pipelines: Mutex::default() };
        shader.pipeline(gpu, vec![1; routine.buffers.len()])?;
        Ok(shader)
    }

    fn pipeline(&self, gpu: &Gpu, parts: Vec<u32>) -> Result<Arc<Pipeline>> {
        let mut pipelines = lock(&self.pipelines);
        if let Some(known) = pipelines.iter().find(|known| known.layout.parts == parts) {
            return Ok(known.clone());
        }
        let layout = wgsl::BindingLayout { parts, part_bytes: gpu.part_bytes(), watches_loops: self.number != 0 };
        let pipeline = Arc::new(Pipeline::new(gpu, &self.routine, layout)?);
        pipelines.push(pipeline.clone());
        Ok(pipeline)
    }

    pub fn prepare<'a>(
        &self,
        gpu: &Gpu,
        groups: u32,
        buffers: &[&'a SplitBuffer],
        scalars: &[Scalar],
    ) -> Result<Launch<'a>> {
        let pipeline = self.pipeline(gpu, buffers.iter().map(|parts| parts.buffers.len() as u32).collect())?;
        let used = buffers.iter().zip(&self.routine.buffers).filter(|(_, buffer)| buffer.access != Access::Unused);
        let axis = gpu.limits.max_compute_workgroups_per_dimension.min(65_535);
        let rows = groups.div_ceil(axis);
        ensure!(rows <= axis, TooLarge, "{} has {groups} groups, too many for wgpu", self.routine.name);
        let grid = [groups.div_ceil(rows), rows];
        let mut arguments = bytemuck::bytes_of(&[groups, grid[0], 0, self.number]).to_vec();
        arguments.extend(scalars.iter().flat_map(|scalar| scalar.bits(gpu.info.precision).to_le_bytes()));
        arguments.resize(arguments.len().next_multiple_of(16), 0);
        Ok(Launch { pipeline, buffers: used.flat_map(|(parts, _)| &parts.buffers).collect(), arguments, grid })
    }
}

impl Pipeline {
    fn new(gpu: &Gpu, routine: &Routine, layout: wgsl::BindingLayout) -> Result<Pipeline> {
        let (name, device) = (&*routine.name, &gpu.device);
        let mut types = vec![BufferBindingType::Uniform];
        for (buffer, &parts) in routine.buffers.iter().zip(&layout.parts).filter(|(b, _)| b.access != Access::Unused) {
            types.extend((0..parts).map(|_| BufferBindingType::Storage { read_only: buffer.access == Access::Read }));
        }
        types.extend(layout.watches_loops.then_some(BufferBindingType::Storage { read_only: false }));
        let (count, most) = (types.len() - 1, gpu.most_arrays);
        ensure!(count <= most, TooLarge, "{name} uses {count} buffers, and {} binds {most}", gpu.info.name);
        let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
            count: None,
        };
        let entries: Vec<_> = (0..).zip(types).map(entry).collect();
        let source = wgpu::ShaderSource::Wgsl(wgsl::source(routine, gpu.info.precision, &layout)?.into());
        let label = Some(name);
        let refused = |cause| error!(Device, "wgpu cannot compile {name}: {cause}");
        let descriptor = wgpu::ShaderModuleDescriptor { label, source };
        // SAFETY: routines stay within their arrays and end their loops, here as on the backends that have no checks.
        let compile =
            || unsafe { device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked()) };
        let module = gpu.attempt(compile).map_err(refused)?;
        gpu.attempt(|| {
            let bindings =
                device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
            let groups =
                wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(&bindings)], immediate_size: 0 };
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&device.create_pipeline_layout(&groups)),
                module: &module,
                entry_point: Some("main"),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            });
            Pipeline { layout, bindings, pipeline }
        })
        .map_err(refused)
    }
}
