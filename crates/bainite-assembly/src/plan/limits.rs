//! The limits by which a plan is chosen, and where each comes from.
//!
//! A *hardware* limit follows from the fact that it names. A *tuned* one is a value that suits `cargo xtask bench`. It has
//! no derivation, and no timings of other values are on record: time the benchmarks after moving one. A *cost* is
//! [`PointSystem::element_cost`](crate::local::system::PointSystem::element_cost).

/// The highest cost that a plan which the user asks for may unroll, and that the CPU unrolls on any mesh. Tuned, to
/// bound the time of tracing and compiling.
pub const UNROLLED_COST: usize = 60_000;

/// The highest cost of a cell's matrix that ranges unroll, above which the host contracts it. Tuned: on hexahedra a
/// Q2 scalar is faster unrolled, a Q2 solid takes as long either way, and a Q3 scalar is faster on the host.
pub const CPU_CELL_COST: usize = 60_000;

/// The highest cost that ranges unroll on fewer than [`CPU_CELLS`] cells. Tuned: a curved P2 solid on tetrahedra takes 0.1 s
/// to trace and compile. A Q1 solid on hexahedra is below this, and takes three times as long if the host contracts it.
pub const CPU_QUICK_COST: usize = 20_000;

/// The cells from which a cost above [`CPU_QUICK_COST`] repays its tracing. Tuned.
pub const CPU_CELLS: usize = 4_000;

/// The highest cost of a facet's matrix that ranges unroll. Its tables are loaded and are no constants. Tuned: the interior
/// penalty on P2 tetrahedra takes as long either way.
pub const CPU_FACET_COST: usize = 8_000;

/// The highest [`point_cost`](crate::local::system::PointSystem::point_cost) that ranges unroll on a large mesh. Tuned,
/// to bound the time of tracing and compiling.
pub const CPU_COST: usize = 1_500_000;

/// The cells or facets from which a point cost above [`UNROLLED_COST`] repays its tracing. Tuned.
pub const CPU_ITEMS: usize = 100;

/// The most values that an item leaves in shared memory on the CPU. Hardware: 40,000 values × 40 padded lanes × 8 bytes
/// = 12.8 MB, and the CPU backend gives a group 16 MiB.
pub const CPU_VALUES: usize = 40_000;

/// The fewest block rows that repay a CPU thread. Tuned.
pub const RANGE_ROWS: usize = 1024;

/// The highest cost for one GPU thread, above which several threads share an element. Tuned.
pub const GPU_THREAD_COST: usize = 6_000;

/// The same for a matrix-free product on elements without sum factorisation, which threads cannot share. Tuned.
pub const GPU_THREAD_ACTION_COST: usize = 12_000;

/// The most distinct entries of an element matrix that a GPU thread keeps. Tuned, below a hardware limit: 72 reals in
/// `f64` take 144 of the 255 registers that an NVIDIA thread can have.
pub const ENTRIES_IN_REGISTERS: usize = 72;

/// The most operations at a cell's points, for each scalar row of a block row, that are cheaper to recompute than to
/// load. Tuned: it admits linear elasticity on Q1 hexahedra, and not a neo-Hookean solid.
pub const RECOMPUTED_OPERATIONS: usize = 1_200;

/// The most block rows of a cell that each recompute its points. Tuned: a P2 tetrahedron has ten.
pub const RECOMPUTING_ROWS: usize = 10;

/// The most reals of a cell that a tile stages in shared memory. Tuned.
pub const STAGED_REALS: usize = 16;

/// The shared memory for a tile's rows. Tuned: it holds 256 rows of Q2 quadrilaterals in `f64`, and leaves room for
/// several tiles in the 228 KiB of an H100's multiprocessor.
pub const TILE_BYTES: usize = 33 << 10;

/// Up to this limit for a group, a whole multiprocessor has about as little shared memory. Hardware: AMD's compute
/// units have 64 KiB, and an H200 under Vulkan was measured to act as if it had 48 KiB.
pub const SCARCE_SHARED_BYTES: usize = 64 << 10;

/// Hardware: the threads of an NVIDIA warp, and the lanes of the CPU backend.
pub const WARP: u32 = 32;

/// The most block rows, and threads, of a tile. Tuned. Tiles that stage in device memory have half as many rows.
pub const TILE_ROWS: u32 = 256;

/// The threads that share a block row if a tile holds less than a warp of them. Tuned: Q1 elasticity is such a case.
pub const TEAM: u32 = 4;

/// The most threads that share a block row where shared memory is scarce, or the row is long. Tuned.
pub const LARGEST_TEAM: usize = 8;

/// Below this many items for each block row on average, a thread takes two rows. Tuned: Q2 quadrilaterals have 2.25.
pub const FEW_ITEMS_PER_ROW: usize = 3;

/// The least and the most scratch memory for staging in device memory, which otherwise is a third of the matrix. This
/// is a choice: less memory means more chunks, and the cells between two chunks are computed twice.
pub const SCRATCH_KIB: [usize; 2] = [64 << 10, 2 << 20];
