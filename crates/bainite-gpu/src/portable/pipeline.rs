//! Compiled routines.

use std::sync::Arc;

use bainite_backend::{Compiled, Scalar};
use bainite_error::{Result, ensure, error};
use bainite_kernel::Routine;
use bainite_kernel::ir::Access;
use wgpu::BufferBindingType;

use super::adapter::Gpu;
use crate::loop_watch;
use crate::source::wgsl;
use crate::split::{Parts, Variants, in_binding_order};

pub struct Shader {
    /// Whether it takes one more buffer, in which it reports a loop cut short.
    pub is_watched: bool,
    pipelines: Variants<Pipeline>,
}

impl Compiled for Shader {}

pub struct Pipeline {
    name: String,
    /// Whether each buffer has a binding.
    is_bound: Vec<bool>,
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
    pub is_watched: bool,
}

impl Shader {
    pub fn new(gpu: &Gpu, routine: &Routine) -> Result<Shader> {
        let watched = gpu.info.is_software.then(|| loop_watch::watched(routine)).flatten();
        let (is_watched, routine) = (watched.is_some(), watched.unwrap_or_else(|| routine.clone()));
        let compile = |routine: &Routine| Pipeline::new(gpu, routine);
        Ok(Shader { is_watched, pipelines: Variants::new(routine, gpu.info.precision, gpu.binding_bytes(), compile)? })
    }

    pub fn prepare<'a>(
        &self,
        gpu: &Gpu,
        groups: u32,
        arrays: &[&'a Parts<wgpu::Buffer>],
        scalars: &[Scalar],
    ) -> Result<Launch<'a>> {
        let pipeline = self.pipelines.get(arrays, |routine| Pipeline::new(gpu, routine))?;
        let buffers = in_binding_order(arrays).zip(&pipeline.is_bound);
        let buffers = buffers.filter_map(|(buffer, is_bound)| is_bound.then_some(buffer)).collect();
        let axis = gpu.limits.max_compute_workgroups_per_dimension.min(65_535);
        let rows = groups.div_ceil(axis);
        ensure!(rows <= axis, TooLarge, "{} has {groups} groups, too many for wgpu", pipeline.name);
        let grid = [groups.div_ceil(rows), rows];
        let mut arguments = bytemuck::bytes_of(&[groups, grid[0], 0, 0]).to_vec();
        arguments.extend(scalars.iter().flat_map(|scalar| scalar.bits(gpu.info.precision).to_le_bytes()));
        arguments.resize(arguments.len().next_multiple_of(16), 0);
        Ok(Launch { pipeline, buffers, arguments, grid, is_watched: self.is_watched })
    }
}

impl Pipeline {
    fn new(gpu: &Gpu, routine: &Routine) -> Result<Pipeline> {
        let (name, device) = (&*routine.name, &gpu.device);
        let is_bound = routine.buffers.iter().map(|buffer| buffer.access != Access::Unused).collect();
        let used = routine.buffers.iter().filter(|buffer| buffer.access != Access::Unused);
        let mut types = vec![BufferBindingType::Uniform];
        types.extend(used.map(|buffer| BufferBindingType::Storage { read_only: buffer.access == Access::Read }));
        let (count, most) = (types.len() - 1, gpu.most_arrays);
        ensure!(count <= most, TooLarge, "{name} uses {count} buffers, and {} binds {most}", gpu.info.name);
        let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
            count: None,
        };
        let entries: Vec<_> = (0..).zip(types).map(entry).collect();
        let source = wgpu::ShaderSource::Wgsl(wgsl::source(routine, gpu.info.precision)?.into());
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
            Pipeline { name: name.into(), is_bound, bindings, pipeline }
        })
        .map_err(refused)
    }
}
