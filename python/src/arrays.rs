//! Arrays on their way from NumPy and to it.

use mxray::{
    Bytes, Category, Error, Item,
    model::{Array, Element, TensorType},
};
use pyo3::{
    prelude::*,
    pybacked::PyBackedBytes,
    sync::PyOnceLock,
    types::{PyByteArray, PyDict, PyTuple},
};
use std::collections::HashMap;

/// Copying so many bytes takes less time than NumPy does to borrow them.
const MAX_COPIED: usize = 16 << 10;

/// A type's name, the extents, and the elements row by row.
#[derive(FromPyObject)]
pub struct Given(String, #[pyo3(from_py_with = extents)] Vec<u64>, PyBackedBytes);

#[derive(FromPyObject)]
pub enum GivenItem {
    Tensor(Given),
    Sequence(Vec<Given>),
}

pub type Feed = Vec<(String, Option<GivenItem>)>;

/// What becomes an array of NumPy's.
pub struct Lent {
    own: Element,
    /// With the type that it is held in.
    shape: TensorType,
    memory: Held,
}

/// `numpy.ndarray`, and NumPy's types by our names.
struct Numpy {
    array: Py<PyAny>,
    types: HashMap<String, Py<PyAny>>,
}

enum Held {
    InPlace(Memory),
    ToCopy(Bytes),
}

#[derive(IntoPyObject)]
pub enum LentItem {
    Tensor(Lent),
    Sequence(Vec<Lent>),
}

/// Bytes that NumPy reads in place. Each array keeps this alive, and so the mapping that they are in.
#[pyclass(frozen, module = "mxray._native")]
pub struct Memory {
    _owner: Box<dyn Send + Sync>,
    address: usize,
    length: usize,
    is_read_only: bool,
}

impl Given {
    pub fn array(self) -> mxray::Result<Array> {
        let Self(name, extents, data) = self;
        let unknown = || Error::new(Category::Unsupported, format!("there is no type {name}"));
        let shape = TensorType::new(Element::from_name(&name).ok_or_else(unknown)?, extents);
        Ok(mxray::packed(&Array::new(shape, Bytes::from_owner(data)))?)
    }
}

/// A tuple is quicker to read as one than as any sequence.
fn extents(shape: &Bound<PyAny>) -> PyResult<Vec<u64>> {
    shape.cast::<PyTuple>()?.iter_borrowed().map(|extent| extent.extract()).collect()
}

pub fn items(feed: Feed) -> mxray::Result<Vec<(String, Item)>> {
    let item = |given| match given {
        Some(GivenItem::Tensor(tensor)) => tensor.array().map(Item::Tensor),
        Some(GivenItem::Sequence(parts)) => {
            parts.into_iter().map(Given::array).collect::<Result<_, _>>().map(Item::Sequence)
        }
        None => Ok(Item::Nothing),
    };
    feed.into_iter().map(|(name, given)| Ok((name, item(given)?))).collect()
}

impl Lent {
    /// Read-only, where it lies.
    pub fn shared(array: Array) -> Self {
        Self::new(array, |data| {
            let (address, length) = (data.as_ptr().expose_provenance(), data.len());
            Held::InPlace(Memory { address, length, is_read_only: true, _owner: Box::new(data) })
        })
    }

    /// For the caller to change. A large one is copied only if something else has it too.
    pub fn owned(array: Array) -> Self {
        Self::new(array, |data| {
            if data.len() <= MAX_COPIED {
                return Held::ToCopy(data);
            }
            let mut data = Vec::from(data);
            let (address, length) = (data.as_mut_ptr().expose_provenance(), data.len());
            Held::InPlace(Memory { address, length, is_read_only: false, _owner: Box::new(data) })
        })
    }

    fn new(array: Array, memory: impl FnOnce(Bytes) -> Held) -> Self {
        let own = array.shape.element();
        // No type of NumPy's shares a byte.
        let Array { shape, data, .. } = if own.bits() < 8 { mxray::widened(&array) } else { array };
        Self { own, shape, memory: memory(data) }
    }
}

impl Numpy {
    fn get(py: Python<'_>) -> PyResult<&Self> {
        static NUMPY: PyOnceLock<Numpy> = PyOnceLock::new();
        NUMPY.get_or_try_init(py, || {
            let types = py.import("mxray._arrays")?.getattr("DTYPES")?.extract()?;
            Ok(Self { array: py.import("numpy")?.getattr("ndarray")?.unbind(), types })
        })
    }

    /// Bytes, for a type that nobody knows.
    fn type_of(&self, element: Element) -> &Py<PyAny> {
        self.types.get(element.name()).unwrap_or_else(|| &self.types[Element::U8.name()])
    }
}

impl<'py> IntoPyObject<'py> for Lent {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let (Self { own, shape, memory }, numpy) = (self, Numpy::get(py)?);
        let (element, extents) = (shape.element(), PyTuple::new(py, shape.extents())?);
        let in_bytes = |stride: &u64| stride.saturating_mul(element.bytes());
        let steps = shape.strides().map(|strides| Vec::from_iter(strides.iter().map(in_bytes)));
        let array = numpy.array.bind(py).call1((extents, numpy.type_of(element), memory, 0, steps))?;
        if own == element { Ok(array) } else { array.call_method1("astype", (numpy.type_of(own),)) }
    }
}

impl<'py> IntoPyObject<'py> for Held {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Ok(match self {
            Self::InPlace(memory) => py.import("numpy")?.call_method1("asarray", (memory,))?,
            Self::ToCopy(data) => PyByteArray::new(py, &data).into_any(),
        })
    }
}

impl LentItem {
    pub fn of(item: Item) -> Option<Self> {
        match item {
            Item::Tensor(array) => Some(Self::Tensor(Lent::owned(array))),
            Item::Sequence(parts) => Some(Self::Sequence(parts.into_iter().map(Lent::owned).collect())),
            _ => None,
        }
    }
}

#[pymethods]
impl Memory {
    /// The buffer protocol is in the stable ABI only from Python 3.11 on.
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "|u1")?;
        interface.set_item("shape", (self.length,))?;
        interface.set_item("data", (self.address, self.is_read_only))?;
        Ok(interface)
    }
}
