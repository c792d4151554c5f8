//! The words by which MIGraphX names the work of each ONNX operator. A fused kernel's symbol joins
//! the names of its operators: `mlir_convolution_add_relu`.

use mxray_format::{
    migraphx,
    model::{Attribute, Instruction},
};

/// How an ONNX operator shows in MIGraphX's names.
#[derive(Clone, Copy, Default)]
pub struct Recipe {
    /// Ways to do its main work, best first. A space joins words that must all be there.
    keys: &'static [&'static str],
    /// Other words of its expansion.
    helpers: &'static str,
    /// Whether its largest constant operand is read by the instruction that does its main work.
    pub weighted: bool,
}

const PRODUCT: &[&str] = &["dot", "gemm", "mul reducesum"];
const CONVOLUTION: &[&str] =
    &["convolution", "conv", "deconvolution", "miopen", "dot", "gemm", "mul reducesum"];
const MEAN: &[&str] = &["reducemean", "reducesum", "reduce"];
const NORMALIZING: &str = "reducemean reducesum sub sqdiff mul pow add sqrt rsqrt div recip";

/// Any other operator goes by its own name, in lower case.
#[rustfmt::skip]
const RECIPES: &[(&str, &[&str], &str, bool)] = &[
    ("MatMul Gemm MatMulInteger QLinearMatMul MatMulNBits Einsum", PRODUCT, "add mul", true),
    ("Conv ConvInteger QLinearConv ConvTranspose", CONVOLUTION, "add", true),
    ("Add Sum", &["add"], "", true),
    ("Sub", &["sub", "add"], "neg", true),
    ("Mul", &["mul"], "", true),
    ("Div", &["div", "mul"], "recip", true),
    ("Gather", &["gather"], "", true),
    ("Pow", &["pow", "sqdiff", "mul"], "", false),
    ("Sqrt", &["sqrt", "rsqrt"], "", false),
    ("Reciprocal", &["recip", "rsqrt", "div"], "", false),
    ("Cast CastLike", &["convert"], "", false),
    ("Clip", &["clip", "max", "min", "relu"], "", false),
    ("Round", &["nearbyint", "round"], "", false),
    ("And", &["logicaland"], "", false),
    ("Or", &["logicalor"], "", false),
    ("Xor", &["logicalxor"], "", false),
    ("GreaterOrEqual", &["less"], "not", false),
    ("LessOrEqual", &["greater"], "not", false),
    ("Gelu FastGelu BiasGelu", &["erf", "tanh", "exp", "sigmoid"], "mul add div neg pow", false),
    ("HardSigmoid HardSwish", &["clip"], "mul add", false),
    ("Softplus", &["exp"], "add log", false),
    ("Softmax LogSoftmax", &["softmax", "logsoftmax", "reducemax"], "sub exp reducesum div log", false),
    ("ReduceMean", MEAN, "mul div", false),
    ("ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum ReduceLogSumExp", &["reducesum"], "abs mul sqrt log exp", false),
    ("MaxPool AveragePool LpPool", &["pooling", "reducemax", "reducemean"], "pad", false),
    ("GlobalAveragePool", &["pooling", "reducemean", "reducesum", "reduce"], "mul div", false),
    ("GlobalMaxPool", &["pooling", "reducemax"], "", false),
    ("BatchNormalization", &["batch", "add", "mul", "sub"], NORMALIZING, false),
    ("LayerNormalization SkipLayerNormalization SimplifiedLayerNormalization RMSNormalization", MEAN, NORMALIZING, false),
    ("InstanceNormalization GroupNormalization MeanVarianceNormalization LpNormalization", MEAN, NORMALIZING, false),
    ("Resize Upsample", &["resize", "gather"], "sub mul add", false),
    ("GatherElements", &["gather"], "", false),
    ("ScatterND", &["scatternd"], "", false),
    ("ScatterElements Scatter", &["scatter"], "", false),
    ("CumSum", &["prefix"], "", false),
    ("QuantizeLinear", &["quantizelinear", "nearbyint"], "div mul add clip", false),
    ("DequantizeLinear", &["dequantizelinear", "mul"], "sub", false),
    ("DynamicQuantizeLinear", &["reducemax", "reducemin"], "reducemax reducemin max min sub div mul add clip nearbyint quantizelinear", false),
    ("LSTM GRU RNN", PRODUCT, "add mul sub sigmoid tanh relu concat", false),
    ("Attention MultiHeadAttention GroupQueryAttention", PRODUCT, "softmax reducemax sub exp reducesum div mul add where concat", false),
    ("Scan", &["loop"], "", false),
    ("Reshape Flatten Squeeze Unsqueeze", &[], "reshape flatten squeeze unsqueeze", false),
    ("Slice Split", &[], "slice step", false),
    ("Expand", &[], "multibroadcast broadcast", false),
];

/// Words that stand for several operators.
const COMPOUNDS: [(&str, &str); 4] = [
    ("layernorm", "reducemean sub pow reducemean add sqrt div"),
    ("attention", "dot mul add where softmax dot"),
    ("gelu", "div erf add mul mul"),
    ("triadd", "add add"),
];

/// Words that say nothing about the work.
const NOISE: [&str; 9] = ["kernel", "mlir", "noop", "quant", "hip", "lazy", "channelwise", "fused", ""];
/// Work that only moves or converts data, which the compiler adds where it needs to.
const MOVES: [&str; 7] = ["contiguous", "convert", "copy", "layout", "to", "from", "gpu"];

impl Recipe {
    pub fn of(op_type: &str) -> Self {
        let row = RECIPES.iter().find(|row| row.0.split(' ').any(|name| name == op_type));
        row.map_or_else(Self::default, |&(_, keys, helpers, weighted)| Self { keys, helpers, weighted })
    }
}

/// The operator words in an instruction's name that no node has accounted for yet.
#[derive(Clone, Debug)]
pub struct Words(Vec<String>);

impl Words {
    pub fn of(instruction: &Instruction) -> Self {
        let symbol = instruction.attributes.iter().find_map(|(key, value)| match value {
            Attribute::Text(symbol) if key == "symbol_name" => Some(symbol.as_str()),
            _ => None,
        });
        let name = symbol.unwrap_or(migraphx::op::bare_name(&instruction.op));
        let name = name.strip_suffix("_kernel").unwrap_or(name);
        let name = ["reduce", "leaky", "logical"]
            .iter()
            .fold(name.to_owned(), |name, first| name.replace(&format!("{first}_"), first));
        let expand = |word| COMPOUNDS.iter().find(|row| row.0 == word).map_or(word, |row| row.1).split(' ');
        Self(
            name.split('_')
                .flat_map(expand)
                .filter(|word| !NOISE.contains(word))
                .map(str::to_owned)
                .collect(),
        )
    }

    pub fn only_move(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|word| MOVES.contains(&word.as_str()))
    }

    fn has(&self, word: &str) -> bool {
        self.0.iter().any(|own| own == word)
    }

    /// The first way to do an operator's main work that these words have.
    pub fn key(&self, op_type: &str, recipe: Recipe) -> Option<&str> {
        let own_name = self.0.iter().find(|word| word.eq_ignore_ascii_case(op_type)).map(String::as_str);
        own_name.or_else(|| recipe.keys.iter().copied().find(|key| key.split(' ').all(|word| self.has(word))))
    }

    /// Whether any of the words belongs to an operator's expansion.
    pub fn touch(&self, op_type: &str, recipe: Recipe) -> bool {
        self.key(op_type, recipe).is_some() || recipe.helpers.split(' ').any(|word| self.has(word))
    }

    /// Accounts for the words of a key, and says whether they were all still there.
    pub fn take(&mut self, key: &str) -> bool {
        key.split(' ')
            .all(|word| self.0.iter().position(|own| own == word).map(|at| self.0.remove(at)).is_some())
    }
}
