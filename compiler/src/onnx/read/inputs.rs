//! Gives the graph's inputs their shapes, from the model and the user's options.

use super::literal;
use super::proto::{Dimension, TensorType};
use super::slots::{Given, Parts, Settings, Slot};
use super::source::Source;
use super::symbols::{Symbols, check_range, is_sum, spell as spell_setting};
use super::types::element_type;
use crate::ir::{Array, DType, Extent, Layout, Shape, Variables};
use crate::onnx::fault::Fault;
use crate::options::Setting;
use crate::{Error, ImportOptions, Result};
use mxray_format::model::{self, TensorId, Variable};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

#[derive(Default)]
pub struct Inputs {
    /// In the graph's order.
    pub bound: Vec<(TensorId, Parts<(String, Input)>)>,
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

impl Inputs {
    pub fn bind(source: &Source, options: &ImportOptions) -> Result<Self> {
        let (shapes, mut constants, samples) =
            (options.shape_settings(), options.constants(), options.samples());
        constants.extend(literals(source, options)?);
        let mut settings = Settings::default();
        shapes.iter().for_each(|(name, dims)| settings.of(Setting::Shape, name).shape = Some(dims));
        constants
            .iter()
            .for_each(|(name, array)| settings.of(Setting::Constant, name).constant = Some(array));
        samples.iter().for_each(|(name, array)| settings.of(Setting::Sample, name).sample = Some(array));
        let declared = settings.slots(source)?;
        let slots: Vec<_> = declared.iter().flat_map(|input| input.1.all()).collect();
        let symbols = Symbols::new(
            slots.iter().flat_map(|slot| slot.declared.dims()),
            options.dim_settings(),
            source.wording,
        )?;
        let mut inputs = Self { symbols, ..Self::default() };
        if options.frees_unset {
            inputs.symbols.free_unset();
        }
        inputs.set_symbols(&slots);
        for (tensor, parts) in &declared {
            let parts = inputs.parts(source, *tensor, parts, options.allow_unsupported)?;
            inputs.bound.push((*tensor, parts));
        }
        for &tensor in &source.defaults {
            if let Some(array) = settings.get(source.name(tensor)).and_then(Given::array) {
                check_array(source.name(tensor), array, &source.declared_shape(tensor).unwrap_or_default())?;
                inputs.replaced.extend(Array::of(array).map(|array| (tensor, array)));
            }
        }
        inputs.binds_offers = !options.inputs_vary && inputs.variables().list().is_empty();
        inputs.options.extend(inputs.symbols.chosen().map(|setting| ("dim".into(), setting)));
        inputs.options.sort();
        Ok(inputs)
    }

    fn parts(
        &mut self,
        source: &Source,
        tensor: TensorId,
        parts: &Parts<Slot>,
        is_lenient: bool,
    ) -> Result<Parts<(String, Input)>> {
        let name = source.name(tensor);
        let mut note_empty = |part: String| {
            let setting = source.wording.of(Setting::Shape, &format!("{part}=2x3"));
            self.symbols.notices.push(format!(
                "input {name:?} is not given, so it is empty; fill it with {setting} or the like"
            ));
        };
        Ok(match parts {
            Parts::Tensor(slot) => match self.input(source, slot) {
                Err(Error::Usage(reason)) if is_lenient && slot.declared.shape.is_none() => {
                    Parts::Unsupported(Fault::Unsupported(reason))
                }
                input => Parts::Tensor(input?),
            },
            Parts::Sequence(slots) => {
                if slots.is_empty() {
                    note_empty(format!("{name}.0"));
                }
                Parts::Sequence(slots.iter().map(|slot| self.input(source, slot)).collect::<Result<_>>()?)
            }
            Parts::Nothing => {
                let holds_tensor = source.declared[&tensor]
                    .optional_type
                    .iter()
                    .flat_map(|it| &it.elem_type)
                    .any(|it| it.tensor_type.is_some());
                note_empty(if holds_tensor { name.into() } else { format!("{name}.0") });
                Parts::Nothing
            }
            Parts::Unsupported(fault) => Parts::Unsupported(fault.clone()),
        })
    }

    fn input(&mut self, source: &Source, slot: &Slot) -> Result<(String, Input)> {
        let shape = self.shape(source, slot)?;
        let array = |array: &model::Array| Array {
            shape: Layout::new(shape.dtype, array.shape.extents()),
            data: array.data.clone(),
        };
        let is_exact =
            |sample: &&model::Array| !shape.is_free() && sample.shape.element() == shape.dtype.element();
        let input = match slot.given {
            Given { constant: Some(constant), .. } => Input::Constant(array(constant)),
            Given { sample, .. } => Input::Parameter(shape.clone(), sample.filter(is_exact).map(array)),
        };
        Ok((slot.name.clone(), input))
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
    fn set_symbols(&mut self, inputs: &[&Slot]) {
        let symbols = &mut self.symbols;
        let axes = inputs.iter().flat_map(|&&Slot { declared, given, .. }| {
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

    fn shape(&mut self, source: &Source, slot: &Slot) -> Result<Shape> {
        let &Slot { tensor, ref name, declared, given } = slot;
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
            let own = own_variable(name, axis, range);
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
            // It also takes a wider type in place of one that NumPy lacks.
            let is_carried = given.constant.is_none() && (dtype.is_narrow() || dtype == DType::BF16);
            let retyped = model::Array::new(Layout::new(dtype, array.shape.extents()).stored(), Vec::new());
            let array = if is_carried { &retyped } else { array };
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
        let symbols = &mut self.symbols;
        let extent = |(axis, dim): (usize, &Dimension)| match (dim.extent(), dim.symbol()) {
            (Some(extent), _) => Some(Extent::from(extent)),
            (_, Some(symbol)) => Some(symbols.settle(&symbol)),
            _ => symbols
                .frees_unset
                .then(|| symbols.variables.declare(own_variable(name, axis, &(0..=Variable::LIMIT)))),
        };
        let extents: Vec<_> = declared.dims().iter().enumerate().map(extent).collect();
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

/// The length of an axis that shares it with no other.
fn own_variable(input: &str, axis: usize, range: &RangeInclusive<u64>) -> Variable {
    Variable::new(format!("{}.{axis}", Variables::name_for(input)), *range.start(), *range.end())
}

fn literals(source: &Source, options: &ImportOptions) -> Result<Vec<(String, model::Array)>> {
    let parse = |(name, text): &(String, String)| {
        let input =
            source.main().inputs.iter().chain(&source.defaults).find(|&&tensor| source.name(tensor) == name);
        // A name that is no input's is refused along with those of the other settings.
        let Some(declared) = input.and_then(|tensor| source.declared.get(tensor)?.tensor_type.as_ref())
        else {
            return Ok((name.clone(), model::Array::new(model::TensorType::default(), Vec::new())));
        };
        let array = literal::parse(text, declared)
            .map_err(|reason| Error::Usage(format!("{text:?} does not fit input {name:?}: {reason}")))?;
        Ok((name.clone(), array.stored()))
    };
    options.literals.iter().map(parse).collect()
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
