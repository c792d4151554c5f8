//! Gives the graph's inputs their shapes, from the model and the user's options.

use super::proto::{Dimension, TensorType};
use super::source::Source;
use super::types::element_type;
use crate::ir::{Array, Shape};
use crate::onnx::fault::{Fault, some_of};
use crate::options::{Setting, Wording};
use crate::{Error, ImportOptions, Result};
use mxray_format::model;
use mxray_format::model::TensorId;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Inputs {
    /// In the graph's order.
    pub bound: Vec<(TensorId, Input)>,
    /// What the user gave in place of initializers that are listed as inputs.
    pub replaced: FxHashMap<TensorId, Array>,
    symbols: FxHashMap<String, u64>,
    wording: Wording,
    /// The dimensions and shapes that were chosen, as the program records them.
    pub options: Vec<(String, String)>,
    /// One for each dimension that nothing set.
    pub notices: Vec<String>,
}

pub enum Input {
    Constant(Array),
    /// With the value to bind instead, should that decide a shape.
    Parameter(Shape, Option<Array>),
}

/// What the options say of one input. The last of each kind counts.
#[derive(Clone, Copy, Default)]
struct Given<'a> {
    shape: Option<&'a [u64]>,
    constant: Option<&'a model::Array>,
    sample: Option<&'a model::Array>,
}

impl<'a> Given<'a> {
    fn array(self) -> Option<&'a model::Array> {
        self.constant.or(self.sample)
    }

    fn dims(self) -> Option<&'a [u64]> {
        self.shape.or(self.array().map(|array| array.shape.extents()))
    }
}

impl Inputs {
    pub fn bind(source: &Source, options: &ImportOptions) -> Result<Self> {
        let (constants, samples) = (options.constants(), options.samples());
        let given = gather(source, &options.shapes, &constants, &samples)?;
        let given = |tensor| given.get(&tensor).copied().unwrap_or_default();
        let declare = |&tensor: &TensorId| Ok((tensor, declared_type(source, tensor)?));
        let declared: Vec<_> = source.main().inputs.iter().map(declare).collect::<Result<_>>()?;
        check_symbols(declared.iter().flat_map(|input| input.1.dims()), options)?;
        let mut inputs = Self {
            symbols: options.dims.iter().cloned().collect(),
            wording: source.wording,
            ..Self::default()
        };
        // A shape that is given for one input sets its symbols for the others.
        for &(tensor, declared) in &declared {
            for (dim, &extent) in declared.dims().iter().zip(given(tensor).dims().unwrap_or_default()) {
                if let Some(symbol) = dim.symbol() {
                    inputs.symbols.entry(symbol).or_insert(extent);
                }
            }
        }
        for &(tensor, declared) in &declared {
            let shape = inputs.shape(source, tensor, declared, given(tensor), options)?;
            let input = match given(tensor) {
                Given { constant: Some(array), .. } => {
                    Input::Constant(Array { shape, data: array.data.clone() })
                }
                Given { sample, .. } => Input::Parameter(
                    shape.clone(),
                    sample.map(|array| Array { shape, data: array.data.clone() }),
                ),
            };
            inputs.bound.push((tensor, input));
        }
        for &tensor in &source.defaults {
            if let Some(array) = given(tensor).array() {
                check_array(source.name(tensor), array, &source.declared_shape(tensor).unwrap_or_default())?;
                inputs.replaced.extend(Array::of(array).map(|array| (tensor, array)));
            }
        }
        let dims = inputs.symbols.iter().map(|(symbol, extent)| ("dim".into(), format!("{symbol}={extent}")));
        inputs.options.extend(dims);
        inputs.options.sort();
        Ok(inputs)
    }

    /// The shape that the model declares for a tensor, if the inputs settle all of its symbols.
    pub fn declared_shape(&self, source: &Source, tensor: TensorId) -> Option<Shape> {
        let declared = source.declared.get(&tensor)?.tensor_type.as_ref()?;
        let extent = |dim: &Dimension| dim.extent().or_else(|| self.symbols.get(&dim.symbol()?).copied());
        let dims: Vec<_> = declared.shape.as_ref()?.dim.iter().map(extent).collect::<Option<_>>()?;
        Some(Shape::new(element_type(declared.elem_type.into()).ok()?, dims))
    }

    fn shape(
        &mut self,
        source: &Source,
        tensor: TensorId,
        declared: &TensorType,
        given: Given,
        options: &ImportOptions,
    ) -> Result<Shape> {
        let name = source.name(tensor);
        let about = |fault: Fault| fault.about(format_args!("input {name:?}"));
        let dtype = element_type(declared.elem_type.into()).map_err(about)?;
        let Some(dims) = given.dims() else {
            return Ok(Shape::new(dtype, self.default_dims(name, declared)?));
        };
        let expected = || source.declared_shape(tensor).unwrap_or_default();
        let shape = Shape::new(dtype, dims);
        let set = |dim: &Dimension| options.dims.iter().rfind(|set| Some(&set.0) == dim.symbol().as_ref());
        let pairs = || declared.dims().iter().zip(dims);
        if let Some((symbol, extent)) =
            pairs().find_map(|(dim, &extent)| set(dim).filter(|set| set.1 != extent))
        {
            return Err(Error::Usage(format!(
                "input {name:?} is {shape}, which contradicts {}",
                self.wording.of(Setting::Dim, &format!("{symbol}={extent}"))
            )));
        }
        let fits = declared.shape.is_none()
            || dims.len() == declared.dims().len()
                && pairs().all(|(dim, &extent)| dim.extent().is_none_or(|fixed| fixed == extent));
        if !fits && given.shape.is_some() {
            return Err(Error::Usage(format!(
                "{} does not fit {}",
                self.wording.of(Setting::Shape, &format!("{name}={}", spell(dims))),
                expected()
            )));
        }
        if let Some(array) = given.array() {
            check_array(name, array, &if fits { shape.stored() } else { expected() })?;
        }
        let follows = |(dim, extent): (&Dimension, &u64)| {
            dim.extent().is_some()
                || dim.symbol().is_some_and(|symbol| self.symbols.get(&symbol) == Some(extent))
        };
        if declared.shape.is_none() || !pairs().all(follows) {
            self.options.push(("shape".into(), format!("{name}={}", spell(dims))));
        }
        Ok(shape)
    }

    /// A symbol's value. Decoders have a mask whose length is a sum: `past_length + length`.
    fn settle(&mut self, symbol: &str) -> u64 {
        if let Some(&extent) = self.symbols.get(symbol) {
            return extent;
        }
        if symbol.contains('+') {
            let extents = terms(symbol).map(|term| term.parse().unwrap_or_else(|_| self.settle(term)));
            return extents.fold(0, u64::saturating_add);
        }
        let setting = self.wording.of(Setting::Dim, &format!("{symbol}=N"));
        self.notices.push(format!("dimension {symbol} is not set, so it is 1; set it with {setting}"));
        self.symbols.insert(symbol.into(), 1);
        1
    }

    /// The extents of an input that was given none: each that nothing sets is 1.
    fn default_dims(&mut self, name: &str, declared: &TensorType) -> Result<Vec<u64>> {
        if declared.shape.is_none() {
            let setting = self.wording.of(Setting::Shape, &format!("{name}=1x3x224x224"));
            return Err(Error::Usage(format!(
                "the model does not give the shape of input {name:?}; set it with {setting} or the like"
            )));
        }
        let mut extent = |dim: &Dimension| dim.extent().or_else(|| Some(self.settle(&dim.symbol()?)));
        let extents: Vec<_> = declared.dims().iter().map(&mut extent).collect();
        if extents.contains(&None) {
            let pattern: Vec<_> =
                extents.iter().map(|extent| extent.map_or("N".into(), |n| n.to_string())).collect();
            self.notices.push(format!(
                "input {name:?} has a dimension that is not set, so it is 1; set it with {}",
                self.wording.of(Setting::Shape, &format!("{name}={}", pattern.join("x")))
            ));
        }
        Ok(extents.into_iter().map(|extent| extent.unwrap_or(1)).collect())
    }
}

fn gather<'a>(
    source: &Source,
    shapes: &'a [(String, Vec<u64>)],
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

fn check_symbols<'a>(dims: impl Iterator<Item = &'a Dimension>, options: &ImportOptions) -> Result<()> {
    let mut known = FxHashSet::default();
    let sums: Vec<_> = dims.filter_map(Dimension::symbol).collect();
    let named = sums.iter().flat_map(|sum| terms(sum)).filter(|term| term.parse::<u64>().is_err());
    let symbols: Vec<_> = named.filter(|&symbol| known.insert(symbol)).collect();
    known.extend(sums.iter().map(String::as_str));
    match options.dims.iter().find(|(symbol, _)| !known.contains(&symbol[..])) {
        Some((symbol, _)) => Err(Error::Usage(format!(
            "{} names {symbol:?}, which is no dimension of the model's inputs; they have {}",
            options.wording.name(Setting::Dim),
            some_of(symbols.iter().map(|symbol| format!("{symbol:?}")))
        ))),
        None => Ok(()),
    }
}

fn terms(sum: &str) -> impl Iterator<Item = &str> {
    sum.split('+').map(str::trim)
}

fn check_array(name: &str, array: &model::Array, expected: &model::TensorType) -> Result<()> {
    if array.shape == *expected {
        return Ok(());
    }
    Err(Error::Invalid(format!("input {name:?} must be {expected}, not {}", array.shape)))
}

fn spell(dims: &[u64]) -> String {
    dims.iter().map(u64::to_string).collect::<Vec<_>>().join("x")
}
