//! The records of a program. Their fields mean what those of the same names do in [`model`].

use super::shape::Shape;
use crate::model::{
    self, Attachment, Attributes, Blob, BlobId, Code, Dialect, Entity, EntityId, Extension, Geometry,
    KernelId, Life, Module, ModuleId, Origin, Rewrite, RewriteId, Value,
};

/// Declares records, and their conversions to and from today's. Each field that differs says by which function.
macro_rules! records {
    ($($(#[$derive:meta])* $old:ident = $new:ident { $($field:ident: $type:ty $(=> $convert:path)?,)* })*) => {$(
        #[doc = concat!("A [`model::", stringify!($new), "`] of the first release.")]
        $(#[$derive])*
        #[allow(missing_docs)]
        pub struct $old { $(pub $field: $type,)* }

        impl From<$old> for model::$new {
            #[allow(clippy::needless_update, reason = "only some records have grown")]
            fn from(record: $old) -> Self {
                Self { $($field: $($convert)?(record.$field),)* ..Self::default() }
            }
        }

        impl From<model::$new> for $old {
            fn from(record: model::$new) -> Self {
                Self { $($field: $($convert)?(record.$field),)* }
            }
        }
    )*};
}

records! {
    #[derive(Clone, Debug, Default, PartialEq)]
    Instruction = Instruction {
        module: ModuleId,
        op: String,
        attributes: Attributes,
        inputs: Vec<Value>,
        results: Vec<Output> => all,
        submodules: Vec<ModuleId>,
        origins: Vec<Origin>,
        launch: Option<Launch> => optional,
        data: Option<BlobId>,
        life: Life,
    }
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    Output = Output {
        name: String,
        named_by: RewriteId,
        shape: Shape => Into::into,
        scratch: Option<u64>,
    }
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    Kernel = Kernel {
        symbol: String,
        code: Vec<Code>,
        lines: Vec<u32>,
        argument_offsets: Vec<u32>,
    }
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    Tensor = Tensor {
        name: String,
        shape: Option<Shape> => optional,
        producer: Option<EntityId>,
        value: Option<Value>,
    }
    #[derive(Clone, Debug, Default, PartialEq)]
    Meta = Facts {
        producer: String,
        dialect: Dialect,
        llvm: String,
        targets: Vec<String>,
        options: Vec<(String, String)>,
        inputs: Vec<(String, Shape)> => named,
        outputs: Vec<(String, Shape)> => named,
        model_name: String,
        model_hash: String,
        model_metadata: Vec<(String, String)>,
        build_id: String,
        scratch_bytes: u64,
        passes: Vec<String>,
        stripped: bool,
    }
}

/// A [`model::Launch`] of the first release, with the size that it has on the first target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Launch {
    pub kernel: KernelId,
    pub grid: u64,
    pub workgroup: u32,
}

impl From<Launch> for model::Launch {
    fn from(Launch { kernel, grid, workgroup }: Launch) -> Self {
        Self::new(kernel, Geometry::new(grid, workgroup))
    }
}

impl From<model::Launch> for Launch {
    fn from(model::Launch { kernel, geometry: Geometry { grid, workgroup }, .. }: model::Launch) -> Self {
        Self { kernel, grid, workgroup }
    }
}

/// A [`model::Builder`] of the first release.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Draft {
    pub meta: Meta,
    pub modules: Vec<Module>,
    pub instructions: Vec<Instruction>,
    pub kernels: Vec<Kernel>,
    pub blobs: Vec<Blob>,
    pub entities: Vec<Entity>,
    pub tensors: Vec<Tensor>,
    pub rewrites: Vec<Rewrite>,
    pub attachments: Vec<Attachment>,
    pub extensions: Vec<Extension>,
}

impl From<Draft> for model::Builder {
    fn from(draft: Draft) -> Self {
        let Draft {
            meta,
            instructions,
            kernels,
            tensors,
            modules,
            blobs,
            entities,
            rewrites,
            attachments,
            extensions,
        } = draft;
        let (instructions, kernels, tensors) = (all(instructions), all(kernels), all(tensors));
        let mut builder = Self {
            facts: meta.into(),
            instructions,
            kernels,
            tensors,
            modules,
            blobs,
            entities,
            rewrites,
            attachments,
            extensions,
        };
        super::sizings::restore(&mut builder);
        builder
    }
}

impl From<model::Builder> for Draft {
    fn from(mut builder: model::Builder) -> Self {
        super::sizings::set_aside(&mut builder);
        let model::Builder {
            facts,
            instructions,
            kernels,
            tensors,
            modules,
            blobs,
            entities,
            rewrites,
            attachments,
            extensions,
        } = builder;
        let (instructions, kernels, tensors) = (all(instructions), all(kernels), all(tensors));
        Self {
            meta: facts.into(),
            instructions,
            kernels,
            tensors,
            modules,
            blobs,
            entities,
            rewrites,
            attachments,
            extensions,
        }
    }
}

fn all<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(A::into).collect()
}

fn optional<A: Into<B>, B>(item: Option<A>) -> Option<B> {
    item.map(A::into)
}

fn named<A: Into<B>, B>(items: Vec<(String, A)>) -> Vec<(String, B)> {
    items.into_iter().map(|(name, item)| (name, item.into())).collect()
}
