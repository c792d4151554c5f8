//! Reading images between their pixels, at positions that are only known at run time.

use crate::ir::{DType, Extent, dims};
use crate::onnx::lower::{Cx, Result, Val, ensure};

/// How much a pixel counts, by its distance from the position that is read.
#[derive(Clone, Copy)]
pub enum Filter {
    Linear,
    /// Keys's cubic, with its parameter.
    Cubic(f64),
}

impl Filter {
    /// The filter that the node's `mode` names, or none for the nearest pixel.
    pub fn of(cx: &Cx, default: &str) -> Result<Option<Self>> {
        let (linear, cubic) = (Some(Self::Linear), Some(Self::Cubic(cx.attr_or("cubic_coeff_a", -0.75)?)));
        let mut modes = [
            ("nearest", None),
            ("linear", linear),
            ("bilinear", linear),
            ("cubic", cubic),
            ("bicubic", cubic),
        ];
        modes.sort_by_key(|mode| mode.0 != default);
        cx.choice("mode", &modes)
    }

    /// The distance from which the weight is zero.
    pub fn radius(self) -> u64 {
        self.pieces().len() as u64
    }

    /// The polynomial for each unit of distance, its highest power first.
    fn pieces(self) -> Vec<Vec<f64>> {
        match self {
            Self::Linear => vec![vec![-1.0, 1.0]],
            Self::Cubic(a) => vec![vec![a + 2.0, -a - 3.0, 0.0, 1.0], vec![a, -5.0 * a, 8.0 * a, -4.0 * a]],
        }
    }

    /// For distances up to the radius.
    pub fn weights(self, distances: Val<'_>) -> Val<'_> {
        let horner = |piece: &Vec<f64>| {
            piece[1..].iter().fold(distances.scalar(piece[0]), |sum, &term| sum * distances + term)
        };
        let pieces = self.pieces();
        let near = horner(&pieces[0]);
        pieces.get(1).map_or(near, |far| near.when(distances.le(1), horner(far)))
    }
}

/// What lies outside an image.
#[derive(Clone, Copy, PartialEq)]
pub enum Outside {
    Zeros,
    Border,
    /// Its mirror image, about the centres of the outermost pixels or about their edges.
    Reflection {
        about_centres: bool,
    },
}

impl Outside {
    /// A position that reads the same, near enough to `0..=last` for a float to tell its neighbours apart.
    fn brought_near(self, position: Val<'_>, last: Extent, reach: u64) -> Val<'_> {
        match self {
            Self::Zeros | Self::Border => position.clamp(-(reach as f64), last + reach),
            Self::Reflection { about_centres } => position % period(last, about_centres),
        }
    }
}

/// After how many pixels an axis and its mirror image repeat.
fn period(last: Extent, about_centres: bool) -> Extent {
    if about_centres { last.max(1) * 2 } else { (last + 1) * 2 }
}

/// The weighted pixels around some positions in `images [N, C, spatial…]`.
///
/// `planes` counts over `N × C`, and `positions` has the coordinates on each spatial axis. They
/// broadcast together. The result has their shape, and a last axis for the neighbours.
pub fn neighbours<'a>(
    images: Val<'a>,
    planes: Val<'a>,
    positions: &[Val<'a>],
    filter: Option<Filter>,
    outside: Outside,
) -> Result<Val<'a>> {
    let (cx, extents) = (images.cx, images.at_least(2)?.split_off(2));
    let taps = filter.map_or(1, |filter| 2 * filter.radius());
    let mut pitch = taps.saturating_pow(extents.len() as u32);
    let all_taps = cx.iota(pitch)?;
    let mut places = planes.unsqueeze(planes.rank())?;
    let (mut weights, mut inside) = (Vec::new(), Vec::new());
    for (position, extent) in positions.iter().zip(extents) {
        pitch /= taps;
        let (position, last) = (position.unsqueeze(position.rank())?, extent - 1);
        let position = outside.brought_near(position, last, taps);
        let mut pixel = match filter {
            Some(filter) => {
                let offsets = (all_taps / pitch % taps - (filter.radius() - 1)).cast(position.dtype());
                let whole = position.floor();
                weights.push(filter.weights((offsets - (position - whole)).abs()));
                whole + offsets
            }
            None => position.round(),
        };
        match outside {
            Outside::Zeros => inside.push(pixel.ge(0) & pixel.le(last)),
            Outside::Border => {}
            Outside::Reflection { about_centres } => {
                let (margin, period) = (if about_centres { 0.0 } else { 0.5 }, period(last, about_centres));
                pixel = (pixel.scalar(last) + margin) - ((pixel + margin).abs() % period - period / 2).abs();
            }
        }
        places = places * extent + pixel.clamp(0, last).cast(DType::I64);
    }
    let pixels = images.reshape([images.elements()])?.gather(0, places)?.wide();
    let weighted = weights.into_iter().fold(pixels, |product, weight| product * weight.cast(pixels.dtype()));
    Ok(inside.into_iter().reduce(|a, b| a & b).map_or(weighted, |inside| weighted.when(inside, 0)))
}

/// The sum over the last axis, which goes.
pub fn blend(neighbours: Val<'_>) -> Result<Val<'_>> {
    let last = [neighbours.axis(-1)?];
    neighbours.sum(&last)?.squeeze(&last)
}

pub fn grid_sample(cx: &Cx) -> Result<Val<'_>> {
    let [x, grid] = cx.inputs()?;
    let (dims, rank) = (x.at_least(3)?, x.rank());
    let misfit = || format!("the grid {} does not fit {}", grid.shape(), x.shape());
    ensure!(grid.rank() == rank, "{}", misfit());
    cx.same(&[grid.dim(0)?, grid.dim(rank - 1)?], &dims![dims[0], rank - 2], misfit)?;
    let about_centres = cx.attr_or("align_corners", false)?;
    let paddings = [
        ("zeros", Outside::Zeros),
        ("border", Outside::Border),
        ("reflection", Outside::Reflection { about_centres }),
    ];
    let outside = cx.choice("padding_mode", &paddings)?;
    // The grid lists the last axis first, and runs from −1 to 1.
    let position = |axis: usize| {
        let along = grid.narrow(rank - 1, (rank - 1 - axis) as u64, 1)?.move_axis(rank - 1, 1)?.wide() + 1;
        let half = |extent: Extent| along.scalar(extent) * 0.5;
        Ok(if about_centres { along * half(dims[axis] - 1) } else { along * half(dims[axis]) - 0.5 })
    };
    let positions: Vec<_> = (2..rank).map(position).collect::<Result<_>>()?;
    let planes = cx.iota(dims[0] * dims[1])?.reshape(dims![&dims[..2], vec![1; rank - 2]])?;
    Ok(blend(neighbours(x, planes, &positions, Filter::of(cx, "linear")?, outside)?)?.cast(x.dtype()))
}

pub fn affine_grid(cx: &Cx) -> Result<Val<'_>> {
    let [theta, size] = cx.inputs()?;
    let size = size.lengths("length")?;
    ensure!(matches!(size.len(), 4 | 5), "the size {size:?} must have 4 or 5 values");
    let (rank, spatial) = (size.len(), size.len() as u64 - 2);
    let matrices = theta.fitting(&dims![size[0], spatial, spatial + 1], "theta")?.wide();
    let column = |at: u64| matrices.narrow(2, at, 1)?.reshape(dims![size[0], vec![1; rank - 2], spatial]);
    let mut grid = column(spatial)?;
    for (at, axis) in (0..spatial).zip((2..rank).rev()) {
        let extent = size[axis];
        let span = if cx.attr_or("align_corners", false)? { (extent - 1).max(1) } else { extent };
        let steps = cx.iota_on(size[axis], axis - 1, rank)?.cast(grid.dtype());
        grid = grid + column(at)? * ((steps * 2 - (extent - 1)) / span);
    }
    Ok(grid.cast(theta.dtype()))
}
