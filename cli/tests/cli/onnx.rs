//! Writes small ONNX models, without the compiler's own types.

use crate::support::{Scratch, field};

/// ONNX's codes of element types.
pub const F32: u64 = 1;
pub const U8: u64 = 2;
pub const I8: u64 = 3;
pub const I64: u64 = 7;
pub const BOOL: u64 = 9;
pub const F16: u64 = 10;
pub const F8E4M3FN: u64 = 17;
pub const I4: u64 = 22;

/// The fields of a `GraphProto`.
#[derive(Default)]
pub struct Graph(Vec<u8>);

impl Graph {
    pub fn input(self, name: &str, kind: Vec<u8>) -> Self {
        self.with(11, [field(1, name), field(2, kind)].concat())
    }

    pub fn weight(self, name: &str, element: u64, dims: &[u64], data: impl AsRef<[u8]>) -> Self {
        let dims = dims.iter().flat_map(|&dim| integer(1, dim)).collect();
        self.with(5, [dims, integer(2, element), field(8, name), field(9, data)].concat())
    }

    /// `y = domain.Op(a, b) count=1 factor=0.5 shape=[2,3]`, which is named `/y`.
    pub fn node(self, statement: &str) -> Self {
        self.holding(statement, [])
    }

    /// The same, with subgraphs.
    pub fn holding<const N: usize>(self, statement: &str, graphs: [(&str, Self); N]) -> Self {
        let (output, call) = statement.split_once(" = ").unwrap();
        let (operator, rest) = call.split_once('(').unwrap();
        let (inputs, attributes) = rest.split_once(')').unwrap();
        let (domain, op_type) = operator.rsplit_once('.').unwrap_or(("", operator));
        let graphs = graphs.map(|(name, graph)| [field(1, name), field(6, graph.0), integer(20, 5)].concat());
        let fields = [
            inputs.split_terminator(',').flat_map(|input| field(1, input.trim())).collect(),
            field(2, output),
            field(3, format!("/{output}")),
            field(4, op_type),
            attributes.split_whitespace().map(attribute).chain(graphs).flat_map(|it| field(5, it)).collect(),
            field(7, domain),
        ];
        self.with(1, fields.concat())
    }

    pub fn output(self, name: &str) -> Self {
        self.with(12, field(1, name))
    }

    /// Writes it as a model of opset 21, and gives the path.
    pub fn save(self, scratch: &Scratch) -> String {
        let opset = |domain, version| field(8, [field(1, domain), integer(2, version)].concat());
        scratch
            .write("model.onnx", [integer(1, 10), field(7, self.0), opset("", 21), opset("acme", 1)].concat())
    }

    fn with(mut self, tag: u8, contents: Vec<u8>) -> Self {
        self.0.extend(field(tag, contents));
        self
    }
}

pub fn tensor(element: u64, dims: &[u64]) -> Vec<u8> {
    let dims: Vec<_> = dims.iter().flat_map(|&dim| field(1, integer(1, dim))).collect();
    field(1, [integer(1, element), field(2, dims)].concat())
}

/// A vector whose length has this name.
pub fn vector(element: u64, length: &str) -> Vec<u8> {
    field(1, [integer(1, element), field(2, field(1, field(2, length)))].concat())
}

pub fn sequence(of: Vec<u8>) -> Vec<u8> {
    field(4, field(1, of))
}

pub fn optional(of: Vec<u8>) -> Vec<u8> {
    field(9, field(1, of))
}

fn attribute(text: &str) -> Vec<u8> {
    let (name, value) = text.split_once('=').unwrap();
    let (kind, value) = if value.starts_with('[') {
        (
            7,
            value
                .trim_matches(['[', ']'])
                .split(',')
                .flat_map(|it| integer(8, it.parse().unwrap()))
                .collect(),
        )
    } else if value.contains('.') {
        (1, [&[2 << 3 | 5][..], &value.parse::<f32>().unwrap().to_le_bytes()].concat())
    } else {
        (2, integer(3, value.parse::<i64>().unwrap() as u64))
    };
    [field(1, name), value, integer(20, kind)].concat()
}

fn integer(tag: u64, value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut rest in [tag << 3, value] {
        while rest > 0x7f {
            bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        bytes.push(rest as u8);
    }
    bytes
}
