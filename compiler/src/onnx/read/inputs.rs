//! Gives the graph's inputs their shapes, from the model and the user's options.

use super::proto::{Dimension, TensorType};
use super::source::Source;
use super::symbols::{Symbols, check_range, is_sum, spell as spell_setting};
use super::types::element_type;
use crate::ir::{Array, Extent, Layout, Shape, Variables};
use crate::onnx::fault::{Fault, some_of};
use crate::options::Setting;
use crate::{Error, ImportOptions, Result};
use mxray_format::model::{self, TensorId, Variable};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

#[derive(Default)]
pub struct Inputs {
    /// In the graph's order.
    pub bound: Vec<(TensorId, Input)>,
    /// What the user gave in place of initializers that are listed as inputs.
    pub replaced: FxHashMap<TensorId, Array>,
    /// Whether an input's offer is bound where it decides a shape, which could also be computed.
    pub binds_offers: bool,
    symbols: Symbols,
    /// The dimensions and shapes that were chosen, as the program records them.
    pub options: Vec<(String, String)>,
}

pub enum Input {
    Constant(Array),
    /// With the value to bind instead, should that decide a shape.
    Parameter(Shape, Option<Array>),
}

/// What the options say of one input. The last of each kind counts.
#[derive(Clone, Copy, Default)]
struct Given<'a> {
    shape: Option<&'a [RangeInclusive<u64>]>,
    constant: Option<&'a model::Array>,
    sample: Option<&'a model::Array>,
}

impl<'a> Given<'a> {
    fn array(self) -> Option<&'a model::Array> {
        self.constant.or(self.sample)
    }
}

impl Inputs {
    pub fn bind(source: &Source, options: &ImportOptions) -> Result<Self> {
        let (shapes, constants, samples) = (options.shape_settings(), options.constants(), options.samples());
        let given = gather(source, &shapes, &constants, &samples)?;
        let given = |tensor| given.get(&tensor).copied().unwrap_or_default();
        let declare = |&tensor: &TensorId| Ok((tensor, declared_type(source, tensor)?, given(tensor)));
        let declared: Vec<_> = source.main().inputs.iter().map(declare).collect::<Result<_>>()?;
        let symbols = Symbols::new(
            declared.iter().flat_map(|input| input.1.dims()),
            options.dim_settings(),
            source.wording,
        )?;
        let mut inputs = Self { symbols, ..Self::default() };
        inputs.set_symbols(&declared);
        for &(tensor, declared, given) in &declared {
            let shape = inputs.shape(source, tensor, declared, given)?;
            let array = |array: &model::Array| Array {
                shape: Layout::new(shape.dtype, array.shape.extents()),
                data: array.data.clone(),
            };
            let input = match given {
                Given { constant: Some(constant), .. } => Input::Constant(array(constant)),
                Given { sample, .. } => {
                    Input::Parameter(shape.clone(), sample.filter(|_| !shape.is_free()).map(array))
                }
            };
            inputs.bound.push((tensor, input));
        }
        for &tensor in &source.defaults {
            if let Some(array) = given(tensor).array() {
                check_array(source.name(tensor), array, &source.declared_shape(tensor).unwrap_or_default())?;
                inputs.replaced.extend(Array::of(array).map(|array| (tensor, array)));
            }
        }
        inputs.binds_offers = !options.inputs_vary && inputs.variables().list().is_empty();
        inputs.options.extend(inputs.symbols.chosen().map(|setting| ("dim".into(), setting)));
        inputs.options.sort();
        Ok(inputs)
    }

    pub fn variables(&self) -> &Variables {
        &self.symbols.variables
    }

    /// One for each dimension that nothing set.
    pub fn notices(&self) -> &[String] {
        &self.symbols.notices
    }

    /// What is given for one input sets its symbols for the others too. A dimension's own name counts for most, then
    /// a shape, then a glob, and last an array.
    fn set_symbols(&mut self, inputs: &[(TensorId, &TensorType, Given)]) {
        let symbols = &mut self.symbols;
        let axes = inputs.iter().flat_map(|&(_, declared, given)| {
            let named = declared.dims().iter().enumerate();
            named.filter_map(move |(axis, dim)| Some((dim.symbol()?, axis, declared, given)))
        });
        let axes: Vec<_> = axes.collect();
        for (symbol, _, _, given) in &axes {
            symbols.apply_setting(symbol, |setting| setting.name == *symbol && given.constant.is_none());
        }
        for (symbol, axis, _, given) in &axes {
            if let Some(range) =
                given.shape.and_then(|shape| shape.get(*axis)).filter(|range| !range.is_empty())
            {
                symbols.suggest(symbol, *range.start(), *range.end());
            }
        }
        for (symbol, ..) in axes.iter().filter(|(.., given)| given.constant.is_none()) {
            symbols.apply_setting(symbol, |_| true);
        }
        for are_sums in [false, true] {
            for (symbol, axis, declared, given) in axes.iter().filter(|axis| is_sum(&axis.0) == are_sums) {
                if are_sums && given.constant.is_none() {
                    let beside = declared.dims().iter().filter_map(|dim| symbols.get(&dim.symbol()?));
                    symbols.free_sum(symbol, &beside.collect::<Vec<_>>());
                }
                if let Some(&extent) = given.array().and_then(|array| array.shape.extents().get(*axis)) {
                    symbols.suggest(symbol, extent, extent);
                }
            }
        }
    }

    /// The shape that the model declares for a tensor, if the inputs settle all of its symbols.
    pub fn declared_shape(&self, source: &Source, tensor: TensorId) -> Option<Shape> {
        let declared = source.declared.get(&tensor)?.tensor_type.as_ref()?;
        let extent =
            |dim: &Dimension| dim.extent().map(Extent::from).or_else(|| self.symbols.get(&dim.symbol()?));
        let dims: Vec<_> = declared.shape.as_ref()?.dim.iter().map(extent).collect::<Option<_>>()?;
        Some(Shape::new(element_type(declared.elem_type.into()).ok()?, dims))
    }

    fn shape(
        &mut self,
        source: &Source,
        tensor: TensorId,
        declared: &TensorType,
        given: Given,
    ) -> Result<Shape> {
        let name = source.name(tensor);
        let about = |fault: Fault| fault.about(format_args!("input {name:?}"));
        let dtype = element_type(declared.elem_type.into()).map_err(about)?;
        let of_array =
            |array: &model::Array| array.shape.extents().iter().map(|&extent| extent..=extent).collect();
        let Some(ranges) = given.shape.map(Vec::from).or(given.array().map(of_array)) else {
            return Ok(Shape::new(dtype, self.default_dims(source, name, declared)?));
        };
        let setting = || source.wording.of(Setting::Shape, &format!("{name}={}", spell(&ranges)));
        let expected = || source.declared_shape(tensor).unwrap_or_default();
        let fits = declared.shape.is_none()
            || ranges.len() == declared.dims().len()
                && declared
                    .dims()
                    .iter()
                    .zip(&ranges)
                    .all(|(dim, range)| dim.extent().is_none_or(|fixed| *range == (fixed..=fixed)));
        if !fits && given.shape.is_some() {
            return Err(Error::Usage(format!("{} does not fit {}", setting(), expected())));
        }
        let (mut dims, mut follows) = (Vec::new(), declared.shape.is_some());
        for (axis, range) in ranges.iter().enumerate() {
            let own =
                Variable::new(format!("{}.{axis}", Variables::name_for(name)), *range.start(), *range.end());
            check_range(&own, setting)?;
            let symbol = declared.dims().get(axis).and_then(Dimension::symbol);
            let asked = symbol.as_ref().and_then(|it| {
                self.symbols.setting(it).filter(|set| set.name == *it || given.shape.is_none())
            });
            if let Some(asked) =
                asked.filter(|asked| own.least < asked.least || own.greatest > asked.greatest)
            {
                let (asked, axes) = (
                    source.wording.of(Setting::Dim, &spell_setting(asked)),
                    spell(&ranges).replace('x', ","),
                );
                return Err(Error::Usage(format!(
                    "input {name:?} is {dtype}[{axes}], which contradicts {asked}"
                )));
            }
            let is_alike = |extent: &Extent| match given.shape {
                None if extent.is_free() => given.constant.is_none(),
                _ => {
                    (extent.least() as u64, extent.most())
                        == (own.least, own.greatest.min(Variable::LIMIT).max(own.least))
                }
            };
            let shared = symbol.and_then(|symbol| self.symbols.get(&symbol)).filter(is_alike);
            follows &=
                shared.is_some() || declared.dims().get(axis).is_some_and(|dim| dim.extent().is_some());
            dims.push(shared.unwrap_or_else(|| self.symbols.variables.declare(own)));
        }
        if let Some(array) = given.array() {
            // A run refuses what is outside a range, and says which.
            let taken = |(dim, &extent): (&Extent, &u64)| dim.fixed().unwrap_or(extent);
            let lengths =
                dims.iter().zip(array.shape.extents().iter().chain(std::iter::repeat(&0))).map(taken);
            check_array(
                name,
                array,
                &if fits { Layout::new(dtype, Vec::from_iter(lengths)).stored() } else { expected() },
            )?;
        }
        if !follows {
            self.options.push(("shape".into(), format!("{name}={}", spell(&ranges))));
        }
        Ok(Shape::new(dtype, dims))
    }

    /// The extents of an input that was given none: each that nothing sets is 1.
    fn default_dims(&mut self, source: &Source, name: &str, declared: &TensorType) -> Result<Vec<Extent>> {
        let setting = |shape: &str| source.wording.of(Setting::Shape, &format!("{name}={shape}"));
        if declared.shape.is_none() {
            return Err(Error::Usage(format!(
                "the model does not give the shape of input {name:?}; set it with {} or the like",
                setting("1x3x224x224")
            )));
        }
        let mut extent = |dim: &Dimension| {
            dim.extent().map(Extent::from).or_else(|| Some(self.symbols.settle(&dim.symbol()?)))
        };
        let extents: Vec<_> = declared.dims().iter().map(&mut extent).collect();
        if extents.contains(&None) {
            let [set, free] = ["N", "1.."].map(|open| {
                let axis = |extent: &Option<Extent>| {
                    extent.map_or(open.into(), |it| spell(&[it.least() as u64..=it.most()]))
                };
                setting(&extents.iter().map(axis).collect::<Vec<_>>().join("x"))
            });
            self.symbols.notices.push(format!(
                "input {name:?} has a dimension that is not set, so it is 1; set it with {set}, or free it with {free}"
            ));
        }
        Ok(extents.into_iter().map(|extent| extent.unwrap_or(Extent::ONE)).collect())
    }
}

fn gather<'a>(
    source: &Source,
    shapes: &'a [(String, Vec<RangeInclusive<u64>>)],
    constants: &'a [(String, model::Array)],
    samples: &'a [(String, model::Array)],
) -> Result<FxHashMap<TensorId, Given<'a>>> {
    let inputs = &source.main().inputs;
    let by_name: FxHashMap<_, _> =
        inputs.iter().chain(&source.defaults).map(|&tensor| (source.name(tensor), tensor)).collect();
    let find = |setting: Setting, name: &str| {
        by_name.get(name).copied().ok_or_else(|| {
            let names = some_of(inputs.iter().map(|&tensor| format!("{:?}", source.name(tensor))));
            Error::Usage(format!(
                "{} names {name:?}, which is no input of the model; it has {names}",
                source.wording.name(setting)
            ))
        })
    };
    let mut given = FxHashMap::<_, Given>::default();
    for (name, dims) in shapes {
        given.entry(find(Setting::Shape, name)?).or_default().shape = Some(dims);
    }
    for (name, array) in constants {
        given.entry(find(Setting::Constant, name)?).or_default().constant = Some(array);
    }
    for (name, array) in samples {
        given.entry(find(Setting::Sample, name)?).or_default().sample = Some(array);
    }
    Ok(given)
}

fn declared_type(source: &Source, tensor: TensorId) -> Result<&TensorType> {
    let name = source.name(tensor);
    let declared =
        source.declared.get(&tensor).ok_or_else(|| Error::Invalid(format!("input {name:?} has no type")))?;
    declared.tensor_type.as_ref().ok_or_else(|| {
        Error::Unsupported(format!(
            "input {name:?} is a sequence, a map or an optional; only tensors are supported"
        ))
    })
}

fn check_array(name: &str, array: &model::Array, expected: &model::TensorType) -> Result<()> {
    if array.shape == *expected {
        return Ok(());
    }
    Err(Error::Invalid(format!("input {name:?} must be {expected}, not {}", array.shape)))
}

fn spell(axes: &[RangeInclusive<u64>]) -> String {
    let spelled = axes.iter().map(|range| Variable::new("", *range.start(), *range.end()).spell_range());
    spelled.collect::<Vec<_>>().join("x")
}
