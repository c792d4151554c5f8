//! What AMD publishes as each GPU's peaks: dense, and at the boost clock.

use super::work::Work;
use crate::{Error, Result, evidence::Gpu};
use mxray_format::model::Element;

#[derive(Debug)]
pub(crate) struct Peaks {
    pub name: &'static str,
    target: &'static str,
    /// TFLOP/s of vector `f32`.
    vector: f64,
    /// TFLOP/s of products in 64, 32, 16 and 8 bits.
    products: [f64; 4],
    /// TB/s.
    memory: f64,
}

const fn gpu(
    name: &'static str,
    target: &'static str,
    vector: f64,
    products: [f64; 4],
    memory: f64,
) -> Peaks {
    Peaks { name, target, vector, products, memory }
}

/// A target's first row is assumed when a trace does not name its GPU. An MI250's figures are those of one of its two dies.
#[rustfmt::skip]
const GPUS: &[Peaks] = &[
    gpu("MI100",       "gfx908",   23.1, [ 11.5,  46.1,  184.6,  184.6], 1.2288),
    gpu("MI250X",      "gfx90a",   23.9, [ 47.9,  47.9,  191.5,  191.5], 1.6384),
    gpu("MI250",       "gfx90a",   22.6, [ 45.3,  45.3,  181.0,  181.0], 1.6384),
    gpu("MI210",       "gfx90a",   22.6, [ 45.3,  45.3,  181.0,  181.0], 1.6384),
    gpu("MI300X",      "gfx942",  163.4, [163.4, 163.4, 1307.4, 2614.9], 5.3),
    gpu("MI300A",      "gfx942",  122.6, [122.6, 122.6,  980.6, 1961.2], 5.3),
    gpu("MI325X",      "gfx942",  163.4, [163.4, 163.4, 1307.4, 2614.9], 6.0),
    gpu("MI355X",      "gfx950",  157.3, [ 78.6, 157.3, 2516.6, 5033.2], 8.0),
    gpu("MI350X",      "gfx950",  144.2, [ 72.1, 144.2, 2306.9, 4613.7], 8.0),
    gpu("RX 6900 XT",  "gfx1030",  23.0, [  1.4,  23.0,   46.1,   92.2], 0.512),
    gpu("RX 7900 XTX", "gfx1100",  61.4, [  1.0,  61.4,  122.8,  122.8], 0.96),
    gpu("RX 9070 XT",  "gfx1201",  48.7, [  0.8,  48.7,  194.6,  389.3], 0.64),
];

fn key(name: &str) -> String {
    name.to_ascii_uppercase().replace([' ', '-', '_'], "")
}

impl Peaks {
    /// By a name such as `AMD Instinct MI300X`.
    pub fn named(name: &str) -> Result<&'static Self> {
        GPUS.iter().find(|gpu| key(name).contains(&key(gpu.name))).ok_or_else(|| {
            let known: Vec<_> = GPUS.iter().map(|gpu| gpu.name).collect();
            Error::Malformed(format!(
                "the peaks of `{name}` are not known, only those of {}",
                known.join(", ")
            ))
        })
    }

    pub fn of(traced: Option<&Gpu>, target: &str) -> Option<&'static Self> {
        let target = traced.map_or(target, |gpu| &gpu.target).split(':').next();
        let named = traced.and_then(|gpu| Self::named(&gpu.product).ok());
        named.or_else(|| GPUS.iter().find(|gpu| Some(gpu.target) == target))
    }

    /// The shares of the peak arithmetic and of the peak bandwidth that this work reaches in so many nanoseconds.
    pub fn shares(&self, work: &Work, time: u64) -> (Option<f64>, Option<f64>) {
        let arithmetic = work.product.map_or(self.vector, |element| match element.bits() {
            64.. => self.products[0],
            32.. => self.products[1],
            _ if element == Element::F16 || element == Element::BF16 => self.products[2],
            _ => self.products[3],
        });
        let share = |amount: u64, tera: f64| (time > 0).then(|| amount as f64 / (time as f64 * tera * 1e3));
        (work.flop.and_then(|flop| share(flop, arithmetic)), share(work.bytes, self.memory))
    }
}
