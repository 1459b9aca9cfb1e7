//! Numbering the basis functions of a field.
//!
//! An edge, a face or a cell belongs to its lowest vertex. A vertex's own function comes first, then those of its
//! edges, of its faces and of its cells, and then the next vertex follows. A cell below the highest dimension is one of
//! the edges or faces, so a continuous field shares its functions with the cells that it lies on.

use std::sync::Arc;

use bainite_backend::{Device, Ints, NONE, uniform};
use bainite_element::{Element, Family, Mapping};
use bainite_error::{Result, bail, ensure, index_count};
use bainite_kernel::{Int, for_range, when};
use bainite_mesh::{CellBlock, Mesh};

use crate::device_mesh::DeviceMesh;
use crate::entities::MeshEntities;
use crate::gather::{least, order_code, order_codes};
use crate::space::GroupField;

/// A field's elements, and the cells that have them.
pub(crate) struct FieldCells {
    /// By block; `None` where the field is absent and the shape lacks its family.
    elements: Vec<Option<Element>>,
    /// By the user's cell; `None` for the whole mesh.
    pub presence: Option<Arc<[bool]>>,
}

impl FieldCells {
    pub fn new(mesh: &Mesh, family: Family, set: Option<&str>) -> Result<FieldCells> {
        let cells = set.map(|set| mesh.cell_set(set)).transpose()?;
        let is_restricted = mesh.ranks().any(cells.is_some_and(|cells| cells.len() < mesh.cell_count()))?;
        let presence = cells.filter(|_| is_restricted).map(|cells| {
            let mut presence = vec![false; mesh.cell_count()];
            cells.iter().for_each(|&cell| presence[cell as usize] = true);
            Arc::<[bool]>::from(presence)
        });
        if mesh.is_mixed() {
            ensure_joined(mesh, family, &|cell| presence.as_ref().is_none_or(|presence| presence[cell]))?;
        }
        FieldCells::on_cells(mesh, family, presence)
    }

    pub fn on_cells(mesh: &Mesh, family: Family, presence: Option<Arc<[bool]>>) -> Result<FieldCells> {
        let element = |block: &CellBlock| {
            let is_absent = |presence: &Arc<[bool]>| (0..block.len()).all(|k| !presence[block.index(k) as usize]);
            match Element::new(block.cell_type().shape(), family) {
                Err(_) if presence.as_ref().is_some_and(is_absent) => Ok(None),
                element => element.map(Some),
            }
        };
        let elements: Vec<_> = mesh.blocks().iter().map(element).collect::<Result<_>>()?;
        // No sum of sizes in the numbering exceeds this one.
        let local = |(block, element): (&CellBlock, &Option<Element>)| {
            block.len() as u64 * element.as_ref().map_or(0, Element::len) as u64
        };
        index_count(mesh.blocks().iter().zip(&elements).map(local).sum(), "basis functions of cells")?;
        Ok(FieldCells { elements, presence })
    }
}

/// Fails if a field on the cells where it `lives` would be cut where cells of different dimensions meet.
fn ensure_joined(mesh: &Mesh, family: Family, lives: &dyn Fn(usize) -> bool) -> Result<()> {
    if matches!(family, Family::Discontinuous(_)) {
        return Ok(());
    }
    let (cells, mut vertex_of) =
        (|| (0..mesh.cell_count()).filter(|&cell| lives(cell)), vec![NONE; mesh.nodes().len()]);
    let split = |cell: usize| mesh.cell(cell).1.split_at(mesh.cell(cell).0.shape().corners().len());
    for cell in cells() {
        let fills_space = mesh.cell_dimension(cell) == mesh.space_dimension();
        ensure!(
            fills_space || family.mapping() != Mapping::Contravariant,
            Unsupported,
            "{family} needs cells that fill their space; restrict it to a set of those"
        );
        split(cell).0.iter().for_each(|&vertex| vertex_of[vertex as usize] = cell as u32);
    }
    for cell in cells() {
        if let Some(other) = split(cell).1.iter().map(|&node| vertex_of[node as usize]).find(|&other| other != NONE) {
            let [cell, other] = [cell, other as usize].map(|cell| mesh.cell_label(cell));
            bail!(
                Unsupported,
                "a corner of cell {other} is a node within an edge or a face of cell {cell}, and a field joins cells \
                 only at common corners, edges and faces. Give both cells the same order, or tie two fields there."
            );
        }
    }
    Ok(())
}

/// The basis functions of a field.
#[derive(Clone)]
pub(crate) struct Numbered {
    pub count: u32,
    pub groups: Vec<Option<GroupField>>,
}

/// Numbers one field after another, and finds edges and faces only once.
pub(crate) struct Numberer<'a> {
    device_mesh: &'a DeviceMesh,
    entities: [Option<MeshEntities>; 3],
}

/// The items that hold functions of one kind, in the order of their owners.
#[derive(Clone, Copy)]
enum Layer<'a> {
    Vertices,
    Shared(usize, &'a MeshEntities),
    Interiors(usize),
}

/// The arrays of one field while it is being numbered.
struct FieldNumbering<'a> {
    device_mesh: &'a DeviceMesh,
    device: &'a Device,
    elements: &'a [Option<Element>],
    /// A bit for each of the user's cells.
    presence: Option<Ints>,
}

impl Numberer<'_> {
    pub fn new(device_mesh: &DeviceMesh) -> Numberer<'_> {
        Numberer { device_mesh, entities: [None, None, None] }
    }

    pub fn number(&mut self, field_cells: &FieldCells) -> Result<Numbered> {
        let (device_mesh, device) = (self.device_mesh, &self.device_mesh.device);
        if let Some(numbered) = self.by_nodes(field_cells) {
            return Ok(numbered);
        }
        if let Some(numbered) = self.by_cells(field_cells)? {
            return Ok(numbered);
        }
        let top = device_mesh.mesh.dimension();
        let has = |element: &Element, dimension| sizes(element, dimension).iter().any(|&size| size > 0);
        let is_broken = |element: &Element| matches!(element.family(), Family::Discontinuous(_));
        let any_has = |dimension| {
            field_cells.elements.iter().flatten().any(|element| !is_broken(element) && has(element, dimension))
        };
        let mut layers = Vec::from_iter(any_has(0).then_some(Layer::Vertices));
        for (dimension, entities) in self.entities.iter_mut().enumerate().take(top).skip(1) {
            if any_has(dimension) {
                let found = entities.take().map_or_else(|| MeshEntities::new(device_mesh, dimension), Ok)?;
                layers.push(Layer::Shared(dimension, entities.insert(found)));
            }
        }
        let has_interior = |&block: &usize| {
            field_cells.elements[block].as_ref().is_some_and(|element| is_broken(element) || has(element, top))
        };
        layers.extend((0..device_mesh.blocks.len()).filter(has_interior).map(Layer::Interiors));
        let word = |bits: &[bool]| bits.iter().rev().fold(0, |word, &bit| word << 1 | u32::from(bit));
        let pack = |presence: &Arc<[bool]>| device.upload(&presence.chunks(32).map(word).collect::<Vec<u32>>());
        let presence = field_cells.presence.as_ref().map(pack).transpose()?;
        FieldNumbering { device_mesh, device, elements: &field_cells.elements, presence }.run(&layers)
    }

    /// Where cells of one type have all functions to themselves, the order of the cells is the numbering.
    fn by_cells(&self, field_cells: &FieldCells) -> Result<Option<Numbered>> {
        let ([Some(element)], None) = (&field_cells.elements[..], &field_cells.presence) else { return Ok(None) };
        if !matches!(element.family(), Family::Discontinuous(_)) {
            return Ok(None);
        }
        let count = self.device_mesh.blocks[0].len * element.len();
        let functions = self.device_mesh.device.count_up(count)?;
        let field = GroupField { element: element.clone(), functions, signs: None, is_restricted: false };
        Ok(Some(Numbered { count: count as u32, groups: vec![Some(field)] }))
    }

    /// Where every node is a vertex and has one function, the ranks are the numbering.
    fn by_nodes(&self, field_cells: &FieldCells) -> Option<Numbered> {
        let group = |(block, element): (&crate::device_mesh::DeviceBlock, &Option<Element>)| {
            let element = element.clone()?;
            let is_linear = matches!(element.family(), Family::Lagrange(1) | Family::Serendipity(1));
            let field = GroupField { element, functions: block.nodes.clone(), signs: None, is_restricted: false };
            (is_linear && block.cell_type.order() == 1 && field_cells.presence.is_none()).then_some(Some(field))
        };
        let groups = self.device_mesh.blocks.iter().zip(&field_cells.elements).map(group).collect::<Option<_>>()?;
        Some(Numbered { count: self.device_mesh.node_count() as u32, groups })
    }
}

/// The number of functions in each entity of a dimension.
fn sizes(element: &Element, dimension: usize) -> Vec<u32> {
    let count = element.shape().entities(dimension).len();
    (0..count).map(|entity| element.entity_dofs(dimension, entity).len() as u32).collect()
}

impl FieldNumbering<'_> {
    fn run(&self, layers: &[Layer]) -> Result<Numbered> {
        let taken: Ints = self.device.filled(self.device_mesh.node_count(), 0)?;
        let starts: Vec<_> = layers.iter().map(|&layer| self.reserve(layer, &taken)).collect::<Result<_>>()?;
        let (bases, count) = self.device.scan(taken.len(), |vertex| taken.load(vertex))?;
        let groups: Vec<_> = (0..self.elements.len()).map(|block| self.allocate(block)).collect::<Result<_>>()?;
        for (&layer, starts) in layers.iter().zip(starts) {
            self.device.for_each("add_owner_start", self.len(layer), |item| {
                starts.store(item, starts.load(item) + bases.load(self.owner(layer, item)));
            })?;
            for (block, _) in self.blocks(layer) {
                self.write(layer, &starts, block, groups[block].as_ref().expect("the block has an element"))?;
            }
        }
        Ok(Numbered { count, groups })
    }

    /// Where each item's functions start among those of its owner. `taken` counts what each vertex owns so far.
    fn reserve(&self, layer: Layer, taken: &Ints) -> Result<Ints> {
        let (device, len) = (self.device, self.len(layer));
        let counts: Ints = device.filled(len, 0)?;
        for (block, element) in self.blocks(layer) {
            self.for_each_cell("count_functions", block, |cell| {
                for (item, size) in
                    self.items(layer, block, cell).into_iter().zip(sizes(element, self.dimension(layer)))
                {
                    counts.store(item, size);
                }
            })?;
        }
        let (before, starts) = (device.scan(len, |item| counts.load(item))?.0, counts);
        // The first item of each owner stores taken[owner] − (running sum at that item), in wrapping arithmetic.
        let shifts: Ints = device.allocate(taken.len())?;
        device.for_each("open_owner", len, |item| {
            let owner = self.owner(layer, item);
            when(item.equals(0) | owner.differs(self.owner(layer, item.max(1) - 1)), || {
                shifts.store(owner, taken.load(owner) - before.load(item));
            });
        })?;
        device.for_each("close_owner", len, |item| {
            let (owner, last) = (self.owner(layer, item), uniform(len as u32 - 1));
            let shift = shifts.load(owner);
            starts.store(item, shift + before.load(item));
            when(item.equals(last) | owner.differs(self.owner(layer, last.min(item + 1))), || {
                taken.store(owner, shift + before.load(item + 1));
            });
        })?;
        Ok(starts)
    }

    fn allocate(&self, block: usize) -> Result<Option<GroupField>> {
        let Some(element) = self.elements[block].clone() else { return Ok(None) };
        let (cells, is_restricted) = (self.device_mesh.blocks[block].len, self.presence.is_some());
        let len = cells * element.len();
        let functions = if is_restricted { self.device.filled(len, NONE)? } else { self.device.allocate(len)? };
        let may_flip = element.mapping() != Mapping::Identity && !element.shape().is_simplex();
        let signs = may_flip.then(|| self.device.filled(cells * element.len().div_ceil(32), 0)).transpose()?;
        Ok(Some(GroupField { element, functions, signs, is_restricted }))
    }

    /// Gives the cells of a block their functions of one layer.
    fn write(&self, layer: Layer, starts: &Ints, block: usize, field: &GroupField) -> Result<()> {
        let (element, dimension) = (&field.element, self.dimension(layer));
        let is_shared = matches!(layer, Layer::Shared(..));
        let orientations = is_shared.then(|| Orientations::new(self.device, element, dimension)).transpose()?.flatten();
        let width = element.len() as u32;
        self.for_each_cell("write_functions", block, |cell| {
            for (entity, item) in self.items(layer, block, cell).into_iter().enumerate() {
                let dofs = element.entity_dofs(dimension, entity);
                let Some(&first) = dofs.first() else { continue };
                let start = starts.load(item);
                let row = orientations
                    .as_ref()
                    .map(|table| table.row(entity, &self.device_mesh.blocks[block].vertices(cell)));
                for_range(0, dofs.len() as u32, |k| {
                    let dof = k + first as u32;
                    let oriented = orientations.as_ref().zip(row).map(|(table, row)| table.entries.load(row + k));
                    field.functions.store(cell * width + dof, start + oriented.map_or(k, |oriented| oriented >> 1));
                    if let (Some(signs), Some(oriented)) = (&field.signs, oriented) {
                        let word = cell * width.div_ceil(32) + dof / 32;
                        signs.store(word, signs.load(word) | (oriented & 1) << (dof % 32));
                    }
                });
            }
        })
    }

    /// Runs `body` on the cells of a block that have the field.
    fn for_each_cell(&self, name: &str, block: usize, body: impl FnOnce(Int)) -> Result<()> {
        let block = &self.device_mesh.blocks[block];
        self.device.for_each(name, block.len, |cell| match &self.presence {
            None => body(cell),
            Some(presence) => {
                let user = block.user_cells.load(cell);
                when((presence.load(user / 32) >> (user % 32) & 1).equals(1), || body(cell));
            }
        })
    }

    /// The blocks whose cells touch a layer.
    fn blocks(&self, layer: Layer) -> Vec<(usize, &Element)> {
        let with_element = self.elements.iter().enumerate().filter_map(|(block, e)| Some((block, e.as_ref()?)));
        let touches = |&(block, element): &(usize, &Element)| match layer {
            Layer::Interiors(own) => own == block,
            _ => element.shape().dimension() >= self.dimension(layer),
        };
        with_element.filter(touches).collect()
    }

    fn dimension(&self, layer: Layer) -> usize {
        match layer {
            Layer::Vertices => 0,
            Layer::Shared(dimension, _) => dimension,
            Layer::Interiors(block) => self.device_mesh.blocks[block].cell_type.shape().dimension(),
        }
    }

    fn len(&self, layer: Layer) -> usize {
        match layer {
            Layer::Vertices => self.device_mesh.node_count(),
            Layer::Shared(_, entities) => entities.owners.len(),
            Layer::Interiors(block) => self.device_mesh.blocks[block].len,
        }
    }

    fn owner(&self, layer: Layer, item: Int) -> Int {
        match layer {
            Layer::Vertices => item,
            Layer::Shared(_, entities) => entities.owners.load(item),
            Layer::Interiors(block) => least(&self.device_mesh.blocks[block].vertices(item)),
        }
    }

    /// The item of each of a cell's entities.
    fn items(&self, layer: Layer, block: usize, cell: Int) -> Vec<Int> {
        match layer {
            Layer::Vertices => self.device_mesh.blocks[block].vertices(cell),
            Layer::Shared(_, entities) => entities.of_cell(block, cell),
            Layer::Interiors(_) => vec![cell],
        }
    }
}

/// The signed permutation of the functions of a cell's edges or faces, for each order of their corners.
struct Orientations {
    /// By entity, order code and function: twice its shared index, plus one if it flips.
    entries: Ints,
    /// By entity: its corners, its first entry and its number of functions.
    rows: Vec<(&'static [u8], u32, u32)>,
}

impl Orientations {
    /// `None` if every permutation is the identity.
    fn new(device: &Device, element: &Element, dimension: usize) -> Result<Option<Orientations>> {
        let shape = element.shape();
        if shape.is_simplex() {
            return Ok(None);
        }
        let (mut entries, mut rows, mut is_needed) = (Vec::new(), Vec::new(), false);
        for (entity, &corners) in shape.entities(dimension).iter().enumerate() {
            rows.push((corners, entries.len() as u32, element.entity_dofs(dimension, entity).len() as u32));
            for ranks in order_codes(corners.len()) {
                for (k, (index, flips)) in element.entity_transform(dimension, entity, &ranks).into_iter().enumerate() {
                    is_needed |= flips || index != k;
                    entries.push(2 * index as u32 + u32::from(flips));
                }
            }
        }
        is_needed.then(|| Ok(Orientations { entries: device.upload(&entries)?, rows })).transpose()
    }

    /// The first entry for an entity of the cell with these vertices, inside a trace.
    fn row(&self, entity: usize, vertices: &[Int]) -> Int {
        let (corners, first, size) = self.rows[entity];
        let ranks: Vec<_> = corners.iter().map(|&corner| vertices[usize::from(corner)]).collect();
        order_code(&ranks) * size + first
    }
}
