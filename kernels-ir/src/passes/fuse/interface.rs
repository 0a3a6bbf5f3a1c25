//! The ports, parameters and ambient values of a fused kernel, each created on first use.

use rustc_hash::FxHashMap;

use super::{Fused, FusedParam, ImageId, ImageLayout, ImagePlane, ImageSpec};
use crate::id::{Id, Table};
use crate::kernel::*;
use crate::{Scalar, Type};

/// The start of one callee's declarations in the fused kernel.
#[derive(Clone, Copy)]
pub struct BaseOffsets {
    pub params: u32,
    pub tables: u32,
    pub sites: usize,
    pub imports: usize,
}

pub struct Interface<'a> {
    pub kernel: KernelData,
    planes: Table<PortId, ImagePlane>,
    uniform_offsets: Vec<(u32, FusedParam)>,
    images: &'a Table<ImageId, ImageSpec>,
    ports: FxHashMap<(ImagePlane, PortKind), PortId>,
    uniforms: FxHashMap<FusedParam, u32>,
    ambient: FxHashMap<(Op, Scalar), ValueId>,
}

impl<'a> Interface<'a> {
    pub fn new(name: &str, images: &'a Table<ImageId, ImageSpec>) -> Self {
        let mut kernel = KernelData { name: name.into(), ..KernelData::default() };
        kernel.sites.push(Site { file: name.into(), line: 1 });
        let (planes, uniform_offsets, ports, uniforms, ambient) = Default::default();
        Self { kernel, planes, uniform_offsets, images, ports, uniforms, ambient }
    }

    pub fn finish(self) -> Fused {
        let Self { kernel, planes, uniform_offsets, .. } = self;
        Fused { kernel: Kernel::from_data(kernel), planes, uniforms: uniform_offsets }
    }

    /// Appends the declarations of `callee`, for the call with the index `call`.
    pub fn append_declarations(&mut self, call: usize, callee: &KernelData) -> BaseOffsets {
        let kernel = &mut self.kernel;
        let bases = BaseOffsets {
            params: kernel.params_size().next_multiple_of(8) as u32,
            tables: kernel.tables.len() as u32,
            sites: kernel.sites.len(),
            imports: kernel.imports.len(),
        };
        // A reduction's other kernels share its parameters by name.
        let rename = |name: &String| match callee.accumulator {
            Some(_) => name.clone(),
            None => format!("#{call}.{name}"),
        };
        kernel.params.extend(callee.params.iter().map(|Param { name, ty, offset, .. }| Param {
            name: rename(name),
            ty: ty.clone(),
            offset: offset.saturating_add(bases.params),
            binding: Binding::Argument,
        }));
        if !callee.params.is_empty() {
            self.uniform_offsets.push((bases.params, FusedParam::Block(call)));
        }
        kernel.tables.extend(&callee.tables);
        for site in callee.sites.values() {
            kernel.sites.push(site.clone());
        }
        for import in callee.imports.values() {
            kernel.imports.push(import.clone());
        }
        kernel.serial |= callee.serial;
        kernel.accumulator = kernel.accumulator.take().or_else(|| callee.accumulator.clone());
        bases
    }

    /// The port and offset through which the scalar at `offset` of an image's cells is used.
    pub fn scalar(&mut self, image: ImageId, offset: u32, kind: PortKind) -> (PortId, u32) {
        let ImageSpec { name, ty, layout } = &self.images[image];
        let (leaf, ty, offset) = match layout {
            ImageLayout::PlanarLineBuffer => {
                let leaves = ty.leaves();
                let leaf = leaves.partition_point(|leaf| leaf.offset < offset);
                (leaf, Type::from(leaves[leaf].scalar), 0)
            }
            _ => (0, ty.clone(), offset),
        };
        let plane = ImagePlane { image, leaf };
        // Memory that is updated in place must be read through the port that writes it.
        let written =
            self.ports.get(&(plane, PortKind::Output)).filter(|_| kind == PortKind::Input);
        let port = written.copied().unwrap_or_else(|| {
            *self.ports.entry((plane, kind)).or_insert_with(|| {
                let name = format!("{name}#{}", self.planes.push(plane).index());
                self.kernel.ports.push(Port::new(name, ty, kind))
            })
        });
        (port, offset)
    }

    pub fn ambient(&mut self, op: Op, ty: Scalar) -> ValueId {
        let inst = Inst { op, ty, precision: Precision::Full, site: SiteId::new(0) };
        *self.ambient.entry((op, ty)).or_insert_with(|| self.kernel.values.push(inst))
    }

    /// The value of a size or a shift.
    pub fn uniform(&mut self, uniform: FusedParam) -> ValueId {
        let offset = *self.uniforms.entry(uniform).or_insert_with(|| {
            let offset = self.kernel.params_size().next_multiple_of(4) as u32;
            let (name, ty) = (format!("#{uniform:?}"), Scalar::I32.into());
            self.kernel.params.push(Param { name, ty, offset, binding: Binding::Argument });
            self.uniform_offsets.push((offset, uniform));
            offset
        });
        self.ambient(Op::Load(AddressSpace::Params, offset, None), Scalar::I32)
    }
}
