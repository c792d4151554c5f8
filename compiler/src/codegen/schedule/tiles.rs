//! Matrix products and convolutions. A workgroup computes one tile of the result: step by step it
//! copies a slab of each factor into shared memory, and each work-item multiplies from there into a
//! small block of registers. Sibling products use one copy of the factor that they share.

use super::MAX_WORK_ITEMS;
use super::product::{Entry, Product};
use crate::codegen::element::Elements;
use crate::codegen::llvm_ir::Unroll;
use crate::codegen::machine::{Index, Memory};
use crate::codegen::pointwise::register_type;
use crate::ir::{Extent, Op, dims, volume};
use crate::kernel::Body;
use crate::target::Capabilities;

const MAX_SLAB_DEPTH: u64 = 16;
/// With fewer tiles than this, smaller ones keep more compute units busy.
const FEW_TILES: u64 = 32;
/// Spreads the rows of a slab over LDS banks, and keeps each aligned for a 16-byte read.
const SLAB_PADDING: u64 = 4;

/// Each pair is for rows, then columns.
pub struct Tiles {
    products: Vec<Product>,
    /// The distinct factors, each as a product that has it and its side.
    factors: Vec<(usize, usize)>,
    /// The work-items along each side of a tile.
    items: [u64; 2],
    /// The results that each of them computes.
    block: [u64; 2],
    slab_depth: u64,
}

impl Tiles {
    pub fn of(body: &Body, target: &Capabilities) -> Self {
        let products: Vec<_> =
            body.lines_where(Op::is_contraction).map(|line| Product::of(body, line)).collect();
        let mut factors: Vec<_> = (0..products.len()).flat_map(|at| [(at, 0), (at, 1)]).collect();
        factors.sort_by_key(|&(at, side)| (side, products[at].factors[side]));
        factors.dedup_by_key(|&mut (at, side)| (side, products[at].factors[side]));
        let [rows, columns] = products[0].extents.map(|extent| extent.typical().next_power_of_two());
        let across = columns.min(MAX_WORK_ITEMS / rows.min(16)).min(64);
        let items = [rows.min(MAX_WORK_ITEMS / across).min(64), across];
        let block_up_to = |most: u64| [(rows / items[0]).min(most), (columns / items[1]).min(most)];
        let slab_depth = products[0].depth.typical().next_power_of_two().min(MAX_SLAB_DEPTH);
        let bytes = register_type(body[products[0].line].shape.dtype).bytes();
        let mut tiles = Self { products, factors, items, block: block_up_to(4), slab_depth };
        if tiles.pieces().typical() < FEW_TILES {
            tiles.block = block_up_to(2);
        }
        // Two workgroups should fit on a compute unit.
        while tiles.factors.iter().map(|&(_, side)| tiles.slab_size(side) * bytes).sum::<u64>()
            > target.shared_bytes / 2
        {
            tiles.slab_depth /= 2;
        }
        tiles
    }

    pub fn pieces(&self) -> Extent {
        volume(self.grid())
    }

    pub fn work_items(&self) -> u64 {
        self.items[0] * self.items[1]
    }

    /// Batches, and tiles down and across each.
    fn grid(&self) -> [Extent; 3] {
        let Product { batches, extents, .. } = self.products[0];
        [batches, extents[0].div_ceil(self.extent(0)), extents[1].div_ceil(self.extent(1))]
    }

    fn extent(&self, side: usize) -> u64 {
        self.items[side] * self.block[side]
    }

    /// Which of the distinct factors a product has on this side.
    fn slab_of(&self, product: &Product, side: usize) -> usize {
        self.factors.partition_point(|&(at, its)| {
            (its, self.products[at].factors[its]) < (side, product.factors[side])
        })
    }

    fn slab_pitch(&self, side: usize) -> u64 {
        self.extent(side) + SLAB_PADDING
    }

    fn slab_size(&self, side: usize) -> u64 {
        self.slab_depth * self.slab_pitch(side)
    }

    pub fn emit<'f>(&self, elements: &Elements<'f>, piece: &Index) {
        let (machine, first) = (elements.machine, &self.products[0]);
        let ty = elements.type_of(first.line);
        let at = piece.coordinates(&self.grid());
        let tile = Tile {
            tiles: self,
            elements,
            batch: at[0].clone(),
            corner: [0, 1].map(|side| at[side + 1].clone() * self.extent(side)),
            slabs: self.factors.iter().map(|&(_, side)| machine.shared(ty, self.slab_size(side))).collect(),
            sums: self.products.iter().map(|_| machine.private(ty, self.block[0] * self.block[1])).collect(),
        };
        machine.each_item(|item| tile.clear(&item));
        machine.repeat(first.depth.div_ceil(self.slab_depth), Unroll::Never, |step| {
            machine.each_item(|item| {
                (0..self.factors.len()).for_each(|factor| tile.fill_slab(factor, &step, &item))
            });
            machine.barrier();
            machine.each_item(|item| {
                tile.if_needed(0, tile.block_corner(&item)[0].clone(), || tile.multiply(&item))
            });
            machine.barrier();
        });
        machine.each_item(|item| tile.store(&item));
    }
}

/// The code of one tile, phase by phase.
struct Tile<'a, 'f> {
    tiles: &'a Tiles,
    elements: &'a Elements<'f>,
    batch: Index,
    corner: [Index; 2],
    /// One for each distinct factor, indexed by depth and then across.
    slabs: Vec<Memory<'f>>,
    /// A block for each product.
    sums: Vec<Memory<'f>>,
}

impl Tile<'_, '_> {
    /// Where a work-item's block starts in the tile.
    fn block_corner(&self, item: &Index) -> [Index; 2] {
        let at = item.coordinates(&dims![&self.tiles.items[..]]);
        [0, 1].map(|side| at[side].clone() * self.tiles.block[side])
    }

    /// Runs `body` unless a free extent ends before this place in the tile, as it may at the very start: one row of a
    /// tile is all that a model needs to generate a token.
    fn if_needed(&self, side: usize, across: Index, body: impl FnOnce()) {
        match self.tiles.products[0].extents[side] {
            extent if extent.is_free() => {
                self.elements.machine.if_below(self.corner[side].clone() + across, extent, |_| body())
            }
            _ => body(),
        }
    }

    fn clear(&self, item: &Index) {
        let [rows, columns] = self.tiles.block;
        for (product, &sums) in self.tiles.products.iter().zip(&self.sums) {
            self.elements.for_line(product.line, || {
                let zeros = self.elements.zero(product.line).splat(columns);
                (0..rows).for_each(|row| {
                    self.elements.machine.write(sums, sums.part_of(item) + row * columns, zeros)
                });
            });
        }
    }

    fn fill_slab(&self, factor: usize, step: &Index, item: &Index) {
        let (tiles, machine) = (self.tiles, self.elements.machine);
        let (product, side) = (&tiles.products[tiles.factors[factor].0], tiles.factors[factor].1);
        let size = tiles.slab_depth * tiles.extent(side);
        machine.repeat(size.div_ceil(tiles.work_items()), Unroll::Fully, |round| {
            machine.if_below(round * tiles.work_items() + item.clone(), size, |slot| {
                // Neighbouring work-items read neighbours in memory, whichever way the factor lies.
                let (across, deep) = if product.is_deep_contiguous(self.elements.body, side) {
                    slot.divide(tiles.slab_depth)
                } else {
                    let (deep, across) = slot.divide(tiles.extent(side));
                    (across, deep)
                };
                // What is read past the edge across only reaches results that are not stored.
                let (in_factor, _) =
                    machine.clamp(self.corner[side].clone() + across.clone(), product.extents[side]);
                let (depth, beyond) =
                    machine.clamp(step.clone() * tiles.slab_depth + deep.clone(), product.depth);
                let entry = Entry { side, batch: self.batch.clone(), across: in_factor, deep: depth };
                self.elements.for_line(product.line, || {
                    let value = product.read(self.elements, entry, beyond);
                    machine.write(self.slabs[factor], deep * tiles.slab_pitch(side) + across, value);
                });
            });
        });
    }

    fn multiply(&self, item: &Index) {
        let (tiles, machine, corner) = (self.tiles, self.elements.machine, self.block_corner(item));
        let [rows, columns] = tiles.block;
        machine.repeat(tiles.slab_depth, Unroll::AsItLikes, |deep| {
            let start = [0, 1].map(|side| deep.clone() * tiles.slab_pitch(side) + corner[side].clone());
            for (product, &sums) in tiles.products.iter().zip(&self.sums) {
                let slab = |side: usize| self.slabs[tiles.slab_of(product, side)];
                self.elements.for_line(product.line, || {
                    let right = machine.read(slab(1), start[1].clone(), columns);
                    for row in 0..rows {
                        let left = machine.read(slab(0), start[0].clone() + row, 1).splat(columns);
                        let at = sums.part_of(item) + row * columns;
                        machine.write(
                            sums,
                            at.clone(),
                            left.multiply_add(right, machine.read(sums, at, columns)),
                        );
                    }
                });
            }
        });
    }

    fn store(&self, item: &Index) {
        let (tiles, elements, machine) = (self.tiles, self.elements, self.elements.machine);
        let (first, corner) = (&tiles.products[0], self.block_corner(item));
        let each = |side: usize, body: &dyn Fn(Index, Index)| {
            machine.repeat(tiles.block[side], Unroll::Fully, |in_block| {
                let in_result = self.corner[side].clone() + corner[side].clone() + in_block.clone();
                machine.if_below(in_result, first.extents[side], |in_result| body(in_block, in_result));
            });
        };
        each(0, &|block_row, row| {
            each(1, &|block_column, column| {
                let finished = |line: usize| {
                    let sums = self.sums[tiles.products.partition_point(|product| product.line < line)];
                    machine.read(
                        sums,
                        sums.part_of(item) + block_row.clone() * tiles.block[1] + block_column.clone(),
                        1,
                    )
                };
                let position = first.position(elements.body, self.batch.clone(), row.clone(), column);
                elements.store_results(elements.body[first.line].shape.elements(), &position, &finished);
            });
        });
    }
}
