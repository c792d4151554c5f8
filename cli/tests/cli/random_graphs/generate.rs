//! Random programs in the text form, in which `%nK` is the result of the node `nK`.

use fastrand::Rng;

pub struct Node {
    pub dims: Vec<usize>,
    pub inputs: Vec<usize>,
    /// The operator with its operands and attributes.
    text: String,
    /// The elements of a parameter or a constant.
    pub data: Vec<f32>,
    /// Whether a pass may find that it does nothing.
    pub may_vanish: bool,
}

pub struct Graph {
    pub nodes: Vec<Node>,
    pub outputs: Vec<usize>,
    rng: Rng,
}

const MAX_ELEMENTS: usize = 6000;

impl Node {
    pub fn is_parameter(&self) -> bool {
        self.text == "parameter"
    }
}

impl Graph {
    pub fn random(seed: u64) -> Self {
        let mut graph = Self { nodes: Vec::new(), outputs: Vec::new(), rng: Rng::with_seed(seed) };
        let dims =
            (0..graph.rng.usize(1..=4)).map(|axis| graph.extent(if axis == 0 { 3 } else { 9 })).collect();
        let mut values = vec![graph.leaf("parameter", dims)];
        for _ in 0..graph.rng.usize(4..16) {
            let back = graph.rng.usize(..values.len().min(3)) * graph.rng.usize(..2);
            let next = graph.step(values[values.len() - 1 - back], &values);
            values.extend(
                next.filter(|&next| graph.nodes[next].dims.iter().product::<usize>() <= MAX_ELEMENTS),
            );
        }
        graph.outputs = vec![values[values.len() - 1], values[graph.rng.usize(..values.len())]];
        graph
    }

    /// With `bound` the parameters are constants, so that the interpreter computes everything.
    pub fn text(&self, bound: bool) -> String {
        let line = |(at, node): (usize, &Node)| match &node.data[..] {
            [] => format!("%n{at} = {}  from n{at}\n", node.text),
            _ if node.is_parameter() && !bound => {
                format!("%n{at} = parameter : f32{:?}  from input n{at}\n", node.dims)
            }
            data => format!("%n{at} = constant {data:?} : f32{:?}  from initializer n{at}\n", node.dims),
        };
        self.nodes.iter().enumerate().map(line).collect::<String>()
            + &format!("return {}\n", operands(&self.outputs))
    }

    fn extent(&mut self, most: usize) -> usize {
        if self.rng.usize(..8) == 0 { self.rng.usize(1..=most * 5) } else { self.rng.usize(1..=most) }
    }

    fn leaf(&mut self, text: &str, dims: Vec<usize>) -> usize {
        let data = (0..dims.iter().product()).map(|_| self.rng.f32() * 2.0 - 1.0).collect();
        self.nodes.push(Node { dims, inputs: Vec::new(), text: text.into(), data, may_vanish: false });
        self.nodes.len() - 1
    }

    fn weights(&mut self, dims: Vec<usize>) -> usize {
        let kind = if self.rng.usize(..4) == 0 { "parameter" } else { "constant" };
        self.leaf(kind, dims)
    }

    fn node(&mut self, op: &str, inputs: &[usize], attributes: String, dims: Vec<usize>) -> usize {
        let keeps_shape = ["reduce", "pad", "broadcast", "slice"].iter().any(|kind| op.starts_with(kind))
            && self.nodes[inputs[0]].dims == dims;
        let may_vanish = keeps_shape || ["reshape", "transpose", "neg"].contains(&op);
        let text = format!("{op} {} {attributes}", operands(inputs));
        self.nodes.push(Node { dims, inputs: inputs.into(), text, data: Vec::new(), may_vanish });
        self.nodes.len() - 1
    }

    fn binary(&mut self, x: usize, other: usize) -> usize {
        let op = ["add", "sub", "mul", "max", "min"][self.rng.usize(..5)];
        let inputs = if self.rng.bool() { [x, other] } else { [other, x] };
        self.node(op, &inputs, String::new(), self.nodes[x].dims.clone())
    }

    /// Adds one operation, or one idiom, on `x`.
    fn step(&mut self, x: usize, earlier: &[usize]) -> Option<usize> {
        let dims = self.nodes[x].dims.clone();
        let axis = self.rng.usize(..dims.len());
        let with = |extent: usize| [&dims[..axis], &[extent], &dims[axis + 1..]].concat();
        Some(match self.rng.usize(..16) {
            0 | 1 => {
                let op = ["tanh", "erf", "neg", "abs", "atan"][self.rng.usize(..5)];
                self.node(op, &[x], String::new(), dims)
            }
            2 => {
                let alike: Vec<_> = earlier.iter().filter(|&&other| self.nodes[other].dims == dims).collect();
                let other = *alike[self.rng.usize(..alike.len())];
                self.binary(x, other)
            }
            3 => {
                let narrowed =
                    dims[axis..].iter().map(|&dim| if self.rng.bool() { dim } else { 1 }).collect();
                let other = self.weights(narrowed);
                self.binary(x, other)
            }
            4 | 5 => {
                let axes: Vec<_> =
                    (0..dims.len()).filter(|&other| other == axis || self.rng.usize(..4) == 0).collect();
                let reduced = self.reduce(x, axes);
                if self.rng.usize(..3) == 0 { reduced } else { self.binary(x, reduced) }
            }
            6 => {
                let mut perm: Vec<_> = (0..dims.len()).collect();
                self.rng.shuffle(&mut perm);
                self.node(
                    "transpose",
                    &[x],
                    format!("perm={perm:?}"),
                    perm.iter().map(|&from| dims[from]).collect(),
                )
            }
            7 => {
                let mut left: usize = dims.iter().product();
                let mut dims = Vec::new();
                for _ in 0..self.rng.usize(..4) {
                    let divisors: Vec<_> =
                        (1..=left).filter(|&divisor| left.is_multiple_of(divisor)).collect();
                    dims.push(divisors[self.rng.usize(..divisors.len())]);
                    left /= dims[dims.len() - 1];
                }
                dims.push(left);
                self.node("reshape", &[x], format!("dims={dims:?}"), dims)
            }
            8 => {
                let (mut starts, mut steps) = (vec![0; dims.len()], vec![1i64; dims.len()]);
                (starts[axis], steps[axis]) =
                    (self.rng.usize(..dims[axis]), [1, 2, -1, -3][self.rng.usize(..4)]);
                let room = if steps[axis] > 0 { dims[axis] - starts[axis] } else { starts[axis] + 1 };
                let dims = with(room.div_ceil(steps[axis].unsigned_abs() as usize));
                self.node("slice", &[x], format!("starts={starts:?} steps={steps:?} dims={dims:?}"), dims)
            }
            9 => {
                let [low, high, gaps] = [3, 3, 2].map(|most| -> Vec<_> {
                    dims.iter().map(|_| self.rng.usize(..most) * self.rng.usize(..2)).collect()
                });
                let padded = (0..dims.len())
                    .map(|at| dims[at] + (dims[at] - 1) * gaps[at] + low[at] + high[at])
                    .collect();
                let fill = self.weights(Vec::new());
                self.node("pad", &[x, fill], format!("low={low:?} high={high:?} gaps={gaps:?}"), padded)
            }
            10 => {
                let extent = self.extent(4);
                let other = self.weights(with(extent));
                self.node("concat", &[x, other, x], format!("axis={axis}"), with(2 * dims[axis] + extent))
            }
            11 => self.pool(x).filter(|_| dims.len() < 5)?,
            12 | 13 => self.siblings(x)?,
            14 => self.convolution(x)?,
            _ => {
                let duplicate = &self.nodes[x];
                let (dims, inputs, text, may_vanish) =
                    (dims, duplicate.inputs.clone(), duplicate.text.clone(), duplicate.may_vanish);
                inputs.first()?;
                self.nodes.push(Node { dims, inputs, text, data: Vec::new(), may_vanish });
                self.binary(x, self.nodes.len() - 1)
            }
        })
    }

    fn reduce(&mut self, x: usize, axes: Vec<usize>) -> usize {
        let dims = self.nodes[x]
            .dims
            .iter()
            .enumerate()
            .map(|(axis, &dim)| if axes.contains(&axis) { 1 } else { dim })
            .collect();
        let op = ["reduce_sum", "reduce_max", "reduce_min"][self.rng.usize(..3)];
        let reduced = self.node(op, &[x], format!("axes={axes:?}"), dims);
        self.bounded(reduced)
    }

    /// Keeps sums from growing, so that one tolerance fits every graph.
    fn bounded(&mut self, x: usize) -> usize {
        self.node("atan", &[x], String::new(), self.nodes[x].dims.clone())
    }

    fn pool(&mut self, x: usize) -> Option<usize> {
        let (mut dims, [size, stride, dilation]) =
            (self.nodes[x].dims.clone(), [3, 2, 2].map(|most| self.rng.usize(1..=most)));
        let positions = dims.pop()?.checked_sub((size - 1) * dilation + 1)? / stride + 1;
        dims.extend([positions, size]);
        let last = dims.len() - 1;
        let windows = self.node(
            "window",
            &[x],
            format!("sizes=[{size}] strides=[{stride}] dilations=[{dilation}]"),
            dims,
        );
        Some(self.reduce(windows, vec![last]))
    }

    fn siblings(&mut self, x: usize) -> Option<usize> {
        let (dims, columns) = (self.nodes[x].dims.clone(), self.extent(16));
        let (batch, &[rows, depth]) = dims.split_last_chunk().filter(|(_, [_, depth])| *depth < 100)?;
        let own_batch: Vec<_> = batch.iter().map(|&dim| if self.rng.bool() { dim } else { 1 }).collect();
        let mut result = None;
        for _ in 0..self.rng.usize(1..=3) {
            let weights = self.weights([&own_batch[..], &[depth, columns]].concat());
            let product = self.node("dot", &[x, weights], String::new(), [batch, &[rows, columns]].concat());
            let product = self.bounded(product);
            result = Some(result.map_or(product, |earlier| self.binary(earlier, product)));
        }
        result
    }

    fn convolution(&mut self, x: usize) -> Option<usize> {
        let dims = self.nodes[x].dims.clone();
        let spatial = dims.get(2..).filter(|spatial| !spatial.is_empty() && dims[1] < 50)?;
        let groups =
            if self.rng.bool() { 1 } else { (1..=3).rev().find(|&groups| dims[1].is_multiple_of(groups))? };
        let [sizes, strides, dilations, low, high] = [1..=3, 1..=2, 1..=2, 0..=2, 0..=1]
            .map(|range| -> Vec<_> { spatial.iter().map(|_| self.rng.usize(range.clone())).collect() });
        let mut result = vec![dims[0], groups * self.extent(4)];
        for at in 0..spatial.len() {
            result.push(
                (spatial[at] + low[at] + high[at]).checked_sub((sizes[at] - 1) * dilations[at] + 1)?
                    / strides[at]
                    + 1,
            );
        }
        let weights = self.weights([&[result[1], dims[1] / groups], &sizes[..]].concat());
        let attributes =
            format!("strides={strides:?} dilations={dilations:?} low={low:?} high={high:?} groups={groups}");
        let mut value = self.node("convolution", &[x, weights], attributes, result.clone());
        for op in &["add", "mul", "add"][self.rng.usize(..3)..] {
            let per_channel = self.leaf("constant", [vec![result[1]], vec![1; spatial.len()]].concat());
            value = self.node(op, &[value, per_channel], String::new(), result.clone());
        }
        Some(self.bounded(value))
    }
}

fn operands(nodes: &[usize]) -> String {
    nodes.iter().map(|node| format!("%n{node}")).collect::<Vec<_>>().join(", ")
}
