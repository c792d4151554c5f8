//! How a workgroup's tile of results is shared out, and which work-item holds which of them.

use super::slab::{ACROSS, DEEP, Slab};
use crate::codegen::machine::{Index, Machine, Slot};
use crate::codegen::pointwise::register_type;
use crate::ir::{DType, Extent};
use crate::target::{Capabilities, Family, Matrix, SIDE, Style};

/// The neighbouring columns that a lane holds of a matrix instruction's sums.
const MATRIX_RUN: u64 = 4;
/// The widest read of LDS.
const CHUNK_BYTES: u64 = 16;

/// What multiplies.
#[derive(Clone, Copy)]
pub enum Unit {
    /// A wave, with a matrix instruction.
    Matrix(&'static Matrix),
    /// A work-item, with so many rows and columns of sums in its registers.
    Block([u64; 2]),
}

/// Each pair is for rows, then columns.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub style: Style,
    pub unit: Unit,
    /// The units side by side.
    pub units: [u64; 2],
    /// How often each of them repeats its work, on other results.
    pub repeats: [u64; 2],
    /// How much of the factors one step takes.
    pub depth: u64,
}

/// Where a tile lies among the results of a product.
#[derive(Clone)]
pub struct Region {
    pub batch: Index,
    pub corner: [Index; 2],
    pub extents: [Extent; 2],
}

impl Unit {
    pub fn extent(self, side: usize) -> u64 {
        match self {
            Self::Matrix(_) => SIDE,
            Self::Block(block) => block[side],
        }
    }

    pub fn work_items(self) -> u64 {
        if let Self::Matrix(matrix) = self { matrix.family.wave_size() } else { 1 }
    }

    /// The depth that it takes from the slabs at once.
    pub fn depth(self) -> u64 {
        match self {
            Self::Matrix(matrix) => matrix.depth.max(chunk(matrix.factors) * matrix.family.depth_groups()),
            Self::Block(_) => 1,
        }
    }
}

impl Tiling {
    pub fn extent(&self, side: usize) -> u64 {
        self.units[side] * self.repeats[side] * self.unit.extent(side)
    }

    pub fn work_items(&self) -> u64 {
        self.units[0] * self.units[1] * self.unit.work_items()
    }

    /// The sums that a work-item holds: so many rows, each with so many runs of so many neighbouring columns.
    pub fn held(&self) -> [u64; 3] {
        match self.unit {
            Unit::Matrix(matrix) => {
                [self.repeats[0], self.repeats[1] * matrix.family.sums_per_lane() / MATRIX_RUN, MATRIX_RUN]
            }
            Unit::Block([rows, columns]) => [self.repeats[0] * rows, self.repeats[1], columns],
        }
    }

    pub fn sum_count(&self) -> u64 {
        self.held().iter().product()
    }

    /// Private memory for the sums of a product with results of this type.
    pub fn sums<'f>(&self, machine: &Machine<'f>, dtype: DType) -> Slot<'f> {
        machine.private(register_type(dtype), self.sum_count())
    }

    pub fn run_in<'f>(&self, sums: &Slot<'f>, row: &Index, run: &Index) -> Slot<'f> {
        let [_, runs, length] = self.held();
        sums.after((row.clone() * runs + run.clone()) * length)
    }

    /// Where a work-item's unit is among the others, and its lane in that.
    pub fn seat(&self, item: &Index) -> ([Index; 2], Index) {
        let (unit, lane) = item.divide(self.unit.work_items());
        (unit.divide(self.units[1]).into(), lane)
    }

    /// One of a work-item's rows, in the tile.
    pub fn row(&self, item: &Index, row: &Index) -> Index {
        let ([unit, _], lane) = self.seat(item);
        let row = unit * self.held()[0] + row.clone();
        if let Unit::Matrix(_) = self.unit { row * SIDE + lane.divide(SIDE).1 } else { row }
    }

    /// The first column of one of a work-item's runs, in the tile.
    pub fn column(&self, item: &Index, run: &Index) -> Index {
        let ([_, unit], lane) = self.seat(item);
        let Unit::Matrix(matrix) = self.unit else {
            return (run.clone() * self.units[1] + unit) * self.unit.extent(1);
        };
        let runs = matrix.family.sums_per_lane() / MATRIX_RUN;
        let ((repeat, half), group) = (run.divide(runs), lane.divide(SIDE).0);
        let within = if matrix.family == Family::Rdna3 { half * 2 + group } else { group * runs + half };
        (unit * self.repeats[1] + repeat) * SIDE + within * MATRIX_RUN
    }

    /// The row or column that a lane gives a matrix instruction, and where its part of the depth starts.
    ///
    /// Our right factor is the instruction's `A`, so that a lane's sums are neighbours in a row. Where the instruction
    /// interleaves them, the columns are read in an order that undoes it.
    pub fn operand(&self, matrix: &Matrix, item: &Index, side: usize, repeat: Index) -> [Index; 2] {
        let (unit, lane) = self.seat(item);
        let (group, mut within) = lane.divide(SIDE);
        if matrix.family == Family::Rdna3 && side == 1 {
            let (register, holder) = within.divide(2);
            let (half, column) = register.divide(MATRIX_RUN);
            within = (half * 2 + holder) * MATRIX_RUN + column;
        }
        let groups = matrix.family.depth_groups();
        let across = (unit[side].clone() * self.repeats[side] + repeat) * SIDE + within;
        [across, group.divide(groups).1 * (self.unit.depth() / groups)]
    }

    /// How many work-items of a unit or of neighbouring units hold parts of one row, and how far apart they are.
    pub fn row_holders(&self) -> [u64; 2] {
        if let Unit::Matrix(_) = self.unit {
            [self.unit.work_items() / SIDE, SIDE]
        } else {
            [self.units[1], 1]
        }
    }

    /// The slab of a factor that is multiplied as this type.
    pub fn slab(&self, side: usize, dtype: DType) -> Slab {
        let size = [self.extent(side), self.depth];
        let is_narrow = matches!(dtype, DType::F16 | DType::BF16);
        let dtype = if is_narrow && self.style != Style::Waves { DType::F32 } else { dtype };
        let (along, length) = match (self.style, self.unit, side) {
            (Style::Plain, ..) | (Style::Waves, Unit::Block(_), 1) => (ACROSS, size[ACROSS]),
            (Style::Vectors, _, 0) => (DEEP, self.depth),
            (Style::Vectors, ..) => (ACROSS, self.unit.extent(1)),
            (Style::Waves, ..) => (DEEP, chunk(dtype)),
        };
        let chunk =
            if size[along].is_multiple_of(length) { length } else { 1 << size[along].trailing_zeros() };
        Slab { dtype, size, along, chunk, swizzle: None }
    }

    /// Runs `body` unless the result ends before the unit that has this place in the tile, as it may at the very start: one
    /// row is all that a model needs to generate a token. A wave would gain nothing by the branch.
    pub fn if_needed(
        &self,
        machine: &Machine,
        region: &Region,
        side: usize,
        at: &Index,
        body: impl FnOnce(),
    ) {
        let unit = self.unit.extent(side);
        let (at, end) =
            (region.corner[side].clone() + at.clone(), region.extents[side].div_ceil(unit) * unit);
        machine.unless((self.style != Style::Waves).then(|| machine.is_outside(&at, end)).flatten(), body);
    }

    /// In the user's words.
    pub fn describe(&self) -> String {
        let ([down, across], [rows, columns]) = (self.units, self.repeats);
        match self.unit {
            Unit::Matrix(matrix) => {
                format!("{down}×{across} waves of {rows}×{columns} {}", matrix.instruction)
            }
            Unit::Block([height, width]) if self.work_items() == 1 => {
                format!("{rows}×{columns} blocks of {height}×{width} sums")
            }
            Unit::Block([height, width]) => {
                format!("{down}×{across} work-items of {}×{} sums", rows * height, columns * width)
            }
        }
    }

    /// The ways that are worth pricing for a GPU.
    pub fn candidates(target: &Capabilities, matrix: Option<&'static Matrix>) -> Vec<Self> {
        let pairs = |most: [u64; 2]| {
            let up_to = super::powers_of_two;
            up_to(most[0]).flat_map(move |rows| up_to(most[1]).map(move |columns| [rows, columns]))
        };
        let shapes: Vec<_> = match matrix {
            Some(matrix) => pairs([4, 4]).map(|repeats| (Unit::Matrix(matrix), repeats)).collect(),
            None => pairs([8, 4]).map(|block| (Unit::Block(block), [1, 1])).collect(),
        };
        let mut all = Vec::new();
        for (unit, repeats) in shapes {
            let depths = match matrix {
                Some(matrix) => [4, 8, 16].map(|chunks| chunks * chunk(matrix.factors)),
                None => [8, 16, 32],
            };
            for (units, depth) in pairs([64, 64]).flat_map(|units| depths.map(|depth| (units, depth))) {
                all.push(Self { style: target.style, unit, units, repeats, depth });
            }
        }
        all.retain(|tiling| (target.wave_size..=super::MAX_WORK_ITEMS).contains(&tiling.work_items()));
        all
    }

    /// For a CPU: one work-item, whose block fills twelve of sixteen vector registers. A slab's column of blocks stays in the
    /// first cache while all rows pass it.
    pub fn of_blocks(target: &Capabilities, dtype: DType, lengths: [u64; 3], most: [u64; 3]) -> Self {
        const ROWS: u64 = 6;
        let ([rows, columns, depth], lanes) =
            (lengths.map(|length| length.max(1)), target.vector_lanes(dtype));
        let block = [rows.min(ROWS), columns.next_power_of_two().min(2 * lanes)];
        // As many units as make equal parts of a length.
        let evenly =
            |length: u64, most: u64, unit: u64| length.div_ceil(length.div_ceil(most)).div_ceil(unit);
        let repeats = [evenly(rows, most[0], block[0]), evenly(columns, most[1], block[1])];
        let unit = depth.next_power_of_two().min(lanes);
        let depth = evenly(depth, most[2], unit) * unit;
        Self { style: target.style, unit: Unit::Block(block), units: [1, 1], repeats, depth }
    }
}

pub fn chunk(dtype: DType) -> u64 {
    CHUNK_BYTES / dtype.size()
}
