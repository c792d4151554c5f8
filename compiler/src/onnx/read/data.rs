//! The data of tensors: inside the model, in files beside it, or sparse.

use super::proto::{SparseTensorProto, TensorProto, text};
use super::types::element_type;
use crate::eval::{self, Scalar};
use crate::ir::{Array, DType, Layout};
use crate::onnx::fault::{Result, ensure, invalid, unsupported};
use mxray_format::{Bytes, ErrorKind, map_file};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use xxhash_rust::xxh3::Xxh3;

/// The most bytes that the sparse tensors of a model may take once they are dense.
const MAX_DENSE_BYTES: u64 = 1 << 29;

pub struct Reader {
    model: PathBuf,
    /// By the location that the model gives.
    files: BTreeMap<String, Result<DataFile>>,
    dense_bytes: u64,
}

struct DataFile {
    contents: Bytes,
    /// The start and end of each tensor in it.
    used: BTreeSet<(usize, usize)>,
}

impl Reader {
    pub fn beside(model: &Path) -> Self {
        Self { model: model.into(), files: BTreeMap::new(), dense_bytes: 0 }
    }

    /// The hash of a model with these bytes and of its external data, each byte of that counted once.
    pub fn hash(&self, model: &Bytes) -> String {
        let mut hasher = Xxh3::new();
        mxray_format::scan(model, |stretch| hasher.update(stretch));
        for DataFile { contents, used } in self.files.values().flatten() {
            let mut done = 0;
            for &(start, end) in used {
                mxray_format::scan(&contents[start.max(done)..end.max(done)], |stretch| {
                    hasher.update(stretch)
                });
                done = done.max(end);
            }
        }
        format!("{:032x}", hasher.digest128())
    }

    pub fn dense(&mut self, tensor: &TensorProto) -> Result<Array> {
        let shape = shape_of(tensor.data_type, &tensor.dims)?;
        let mut data = match tensor {
            TensorProto { is_external: true, .. } => self.external(tensor, shape.bytes())?,
            TensorProto { raw_data, .. } if !raw_data.is_empty() => raw_data.clone(),
            _ => typed(tensor, shape.dtype),
        };
        ensure!(
            data.len() as u64 == shape.bytes(),
            "its data has {} bytes, but its shape {shape} needs {}; export the model again",
            data.len(),
            shape.bytes()
        );
        if shape.dtype == DType::Bool && data.iter().any(|&byte| byte > 1) {
            data = data.iter().map(|&byte| byte.min(1)).collect();
        }
        Ok(Array { shape, data })
    }

    pub fn sparse(&mut self, tensor: &SparseTensorProto) -> Result<Array> {
        let shape = shape_of(tensor.values.data_type, &tensor.dims)?;
        if shape.dtype.bits() < 8 {
            return Err(unsupported!("a sparse tensor of {} is not supported", shape.dtype));
        }
        self.dense_bytes = self.dense_bytes.saturating_add(shape.bytes());
        if self.dense_bytes > MAX_DENSE_BYTES {
            return Err(unsupported!("sparse tensors are made dense, and {shape} takes them past 512 MiB"));
        }
        let (values, indices) = (self.dense(&tensor.values)?, self.dense(&tensor.indices)?);
        // An index is a position among all the elements, or a coordinate on each axis.
        let extents = if indices.shape.dims.len() == 1 { &[shape.elements()] } else { &shape.dims[..] };
        ensure!(
            indices.shape.elements() == values.shape.elements() * extents.len() as u64,
            "its indices {} do not fit its values {}",
            indices.shape,
            values.shape
        );
        let mut coordinates = eval::elements(&indices).map(Scalar::as_i64);
        let mut data = vec![0; shape.bytes() as usize];
        for value in values.data.chunks_exact(shape.dtype.size() as usize) {
            let mut position = 0;
            for (&extent, coordinate) in extents.iter().zip(&mut coordinates) {
                ensure!((0..extent as i64).contains(&coordinate), "index {coordinate} is outside {shape}");
                position = position * extent as usize + coordinate as usize;
            }
            data[position * value.len()..][..value.len()].copy_from_slice(value);
        }
        Ok(Array { shape, data: data.into() })
    }

    fn external(&mut self, tensor: &TensorProto, needed: u64) -> Result<Bytes> {
        let entry = |key: &str| tensor.external_data.iter().find(|entry| entry.key == key);
        let number = |key, default| match entry(key).map(|entry| text(&entry.value)) {
            Some(digits) => {
                digits.parse().map_err(|_| invalid!("its external {key} {digits:?} is no number"))
            }
            None => Ok(default),
        };
        let location =
            text(&entry("location").ok_or_else(|| invalid!("its external data has no location"))?.value);
        let (offset, length): (u64, u64) = (number("offset", 0)?, number("length", needed)?);
        let file = self.files.entry(location.clone()).or_insert_with(|| {
            let contents =
                map_file(&locate(&self.model, &location)?).map_err(|error| match error.kind() {
                    ErrorKind::Unsupported => unsupported!("{error}"),
                    _ => invalid!("{error}"),
                })?;
            Ok(DataFile { contents, used: BTreeSet::new() })
        });
        let DataFile { contents, used } = file.as_mut().map_err(|fault| fault.clone())?;
        let end = offset.saturating_add(length);
        ensure!(
            end <= contents.len() as u64,
            "its data ends at byte {end} of {location:?}, which has only {}; download that file again",
            contents.len()
        );
        used.insert((offset as usize, end as usize));
        Ok(contents.slice(offset as usize..end as usize))
    }
}

fn shape_of(data_type: i32, dims: &[i64]) -> Result<Layout> {
    let extents: Option<Vec<_>> = dims.iter().map(|&dim| dim.try_into().ok()).collect();
    let extents = extents.ok_or_else(|| invalid!("its shape {dims:?} has a negative extent"))?;
    Ok(Layout::new(element_type(data_type.into())?, extents))
}

/// The field for each type. Narrow integers and the bits of narrow floats are in `int32_data`.
fn typed(tensor: &TensorProto, dtype: DType) -> Bytes {
    let narrow = |word: u64| word.to_le_bytes().into_iter().take(dtype.size() as usize);
    match dtype {
        DType::F32 | DType::F64 => tensor.real_data.as_ref().map(|reals| reals.bytes()).unwrap_or_default(),
        DType::I64 => tensor.int64_data.iter().flat_map(|&word| narrow(word as u64)).collect(),
        DType::U32 | DType::U64 => tensor.uint64_data.iter().flat_map(|&word| narrow(word)).collect(),
        _ => tensor.int32_data.iter().flat_map(|&word| narrow(word as u64)).collect(),
    }
}

/// A file that a model names. A model must not make us read just any file.
pub fn locate(model: &Path, location: &str) -> Result<PathBuf> {
    let leaves = || {
        invalid!(
            "its data path {location:?} leaves the model's folder; save the model with its data beside it"
        )
    };
    let descend = |depth: usize, component| match component {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    Path::new(location).components().try_fold(0, descend).ok_or_else(leaves)?;
    // The folder that the model was named in and, if it is a link, the folder that it is really in.
    let named = std::path::absolute(model).ok().and_then(|model| model.parent()?.canonicalize().ok());
    let real = model.canonicalize().ok().and_then(|model| Some(model.parent()?.to_owned()));
    let folders: Vec<_> = named.into_iter().chain(real).collect();
    let file = folders.iter().find_map(|folder| folder.join(location).canonicalize().ok());
    let file = file.filter(|file| file.is_file()).ok_or_else(|| {
        invalid!("its data file {location:?} is missing; put that file in the same folder as the model")
    })?;
    // A Hugging Face cache links each file of REPOSITORY/snapshots/… into REPOSITORY/blobs.
    let snapshots =
        file.parent().filter(|store| store.ends_with("blobs")).map(|store| store.with_file_name("snapshots"));
    let holds = |folder: &PathBuf| {
        file.starts_with(folder) || snapshots.as_ref().is_some_and(|snapshots| folder.starts_with(snapshots))
    };
    if folders.iter().any(holds) { Ok(file) } else { Err(leaves()) }
}
