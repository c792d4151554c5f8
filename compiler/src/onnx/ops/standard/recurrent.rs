//! RNN, GRU and LSTM: one product for all inputs, then a loop over time for each direction.

use super::activation::{elu, softplus};
use super::{LATEST, Row, multi};
use crate::ir::{DType, Extent, dims};
use crate::onnx::lower::{Cx, Result, Val, ensure, unsupported};

pub const ROWS: &[Row] = &[
    multi("GRU", 7..=LATEST, |cx| recur(cx, &GRU)),
    multi("LSTM", 7..=LATEST, |cx| recur(cx, &LSTM)),
    multi("RNN", 7..=LATEST, |cx| recur(cx, &RNN)),
];

struct Cell {
    gates: u64,
    /// How many values it carries, the hidden state first.
    states: usize,
    default_activations: &'static [&'static str],
    /// The next states, from the projected input and the states.
    step: for<'a> fn(&Layer<'a>, Val<'a>, &[Val<'a>]) -> Result<Vec<Val<'a>>>,
}

const RNN: Cell = Cell { gates: 1, states: 1, default_activations: &["Tanh"], step: rnn_step };
const GRU: Cell = Cell { gates: 3, states: 1, default_activations: &["Sigmoid", "Tanh"], step: gru_step };
const LSTM: Cell =
    Cell { gates: 4, states: 2, default_activations: &["Sigmoid", "Tanh", "Tanh"], step: lstm_step };

/// The parameters of one direction. Their last axis holds the gates, one after another.
struct Layer<'a> {
    hidden: Extent,
    weights: Val<'a>,
    recurrence: Val<'a>,
    /// Those of the input and of the recurrence.
    biases: Option<[Val<'a>; 2]>,
    peepholes: Option<Val<'a>>,
    activations: Vec<Activation>,
    clip: Option<f64>,
}

impl<'a> Layer<'a> {
    fn of(cx: &'a Cx, cell: &Cell, direction: u64, directions: u64) -> Result<Self> {
        let [x, weights, recurrence] = cx.inputs()?;
        let hidden = recurrence.dim(2)?;
        let width = hidden * cell.gates;
        let own = |all: Val<'a>, dims: &[Extent], name| -> Result<Val<'a>> {
            let all = all.fitting(&dims![directions, dims], name)?;
            Ok(all.narrow(0, direction, 1)?.reshape(dims)?.wide())
        };
        let biases = cx.optional(3).map(|biases| -> Result<_> {
            let both = own(biases, &[width * 2], "B")?;
            Ok([both.narrow(0, 0, width)?, both.narrow(0, width, width)?])
        });
        let count = cell.default_activations.len();
        let activations = Activation::all(cx, &cell.default_activations.repeat(directions as usize))?;
        Ok(Self {
            hidden,
            weights: own(weights, &[width, x.dim(2)?], "W")?.transposed()?,
            recurrence: own(recurrence, &[width, hidden], "R")?.transposed()?,
            biases: biases.transpose()?,
            peepholes: cx.optional(7).map(|peepholes| own(peepholes, &[hidden * 3], "P")).transpose()?,
            activations: activations[direction as usize * count..][..count].to_vec(),
            clip: cx.maybe("clip")?,
        })
    }

    fn gates(&self, all: Val<'a>, first: u64, count: u64) -> Result<Val<'a>> {
        all.narrow(all.axis(-1)?, self.hidden * first, self.hidden * count)
    }

    /// What a state adds to some of the gates.
    fn feedback(&self, state: Val<'a>, first: u64, count: u64) -> Result<Val<'a>> {
        let product = state.dot(self.gates(self.recurrence, first, count)?)?;
        self.biases.map_or(Ok(product), |[_, bias]| Ok(product + self.gates(bias, first, count)?))
    }

    fn activate(&self, function: usize, x: Val<'a>) -> Val<'a> {
        self.activations[function].apply(self.clip.map_or(x, |clip| x.clamp(-clip, clip)))
    }
}

fn rnn_step<'a>(layer: &Layer<'a>, input: Val<'a>, states: &[Val<'a>]) -> Result<Vec<Val<'a>>> {
    Ok(vec![layer.activate(0, input + layer.feedback(states[0], 0, 1)?)])
}

fn gru_step<'a>(layer: &Layer<'a>, input: Val<'a>, states: &[Val<'a>]) -> Result<Vec<Val<'a>>> {
    let state = states[0];
    let both = layer.activate(0, layer.gates(input, 0, 2)? + layer.feedback(state, 0, 2)?);
    let (update, reset) = (layer.gates(both, 0, 1)?, layer.gates(both, 1, 1)?);
    let recalled = match input.cx.attr_or("linear_before_reset", false)? {
        true => reset * layer.feedback(state, 2, 1)?,
        false => layer.feedback(reset * state, 2, 1)?,
    };
    let candidate = layer.activate(1, layer.gates(input, 2, 1)? + recalled);
    Ok(vec![(1.0 - update) * candidate + update * state])
}

fn lstm_step<'a>(layer: &Layer<'a>, input: Val<'a>, states: &[Val<'a>]) -> Result<Vec<Val<'a>>> {
    // ONNX's order is input, output, forget, candidate.
    let all = input + layer.feedback(states[0], 0, 4)?;
    let gate = |which, memory: Val<'a>| -> Result<Val<'a>> {
        let mut sum = layer.gates(all, which, 1)?;
        if let Some(peepholes) = layer.peepholes {
            sum = sum + layer.gates(peepholes, which, 1)? * memory;
        }
        Ok(layer.activate(0, sum))
    };
    let admit = gate(0, states[1])?;
    let keep = if input.cx.attr_or("input_forget", false)? { 1.0 - admit } else { gate(2, states[1])? };
    let memory = keep * states[1] + admit * layer.activate(1, layer.gates(all, 3, 1)?);
    Ok(vec![gate(1, memory)? * layer.activations[2].apply(memory), memory])
}

fn recur<'a>(cx: &'a Cx, cell: &Cell) -> Result<Vec<Val<'a>>> {
    let batch_first = cx.attr_or("layout", false)?;
    let swap = |x: Val<'a>| if batch_first { x.move_axis(0, 1) } else { Ok(x) };
    let (dtype, x) = (cx.input(0)?.dtype(), swap(cx.input(0)?)?.wide());
    let choices = [("forward", &[false][..]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let directions = cx.choice("direction", &choices)?;
    let mut parts = vec![Vec::new(); 1 + cell.states];
    for (direction, &backwards) in (0u64..).zip(directions) {
        let layer = Layer::of(cx, cell, direction, directions.len() as u64)?;
        let dims = dims![directions.len(), x.dim(1)?, layer.hidden];
        let initial = |state| match cx.optional(5 + state) {
            Some(all) => {
                swap(all)?.fitting(&dims, "an initial state")?.wide().narrow(0, direction, 1)?.squeeze(&[0])
            }
            None => cx.full(x.dtype(), &dims[1..], 0),
        };
        let initial: Vec<_> = (0..cell.states).map(initial).collect::<Result<_>>()?;
        let results = run(cell, &layer, x, &initial, backwards)?;
        parts[0].push(results[cell.states].unsqueeze(1)?);
        for (part, state) in parts[1..].iter_mut().zip(results) {
            part.push(state.unsqueeze(0)?);
        }
    }
    let sequence = cx.concat(&parts[0], 1)?;
    let mut outputs = vec![if batch_first { sequence.move_axis(2, 0)? } else { sequence }.cast(dtype)];
    for part in &parts[1..] {
        outputs.push(swap(cx.concat(part, 0)?)?.cast(dtype));
    }
    Ok(outputs)
}

/// One direction over `x [time, batch, features]`: the last states, then the hidden state at each time.
fn run<'a>(
    cell: &Cell,
    layer: &Layer<'a>,
    x: Val<'a>,
    initial: &[Val<'a>],
    backwards: bool,
) -> Result<Vec<Val<'a>>> {
    let (cx, [steps, batch, features]) = (x.cx, x.shaped()?);
    if steps == 0 {
        return Ok([initial, &[cx.full(x.dtype(), &dims![0, batch, layer.hidden], 0)?]].concat());
    }
    let product = x.reshape([steps * batch, features])?.dot(layer.weights)?;
    let projected = layer.biases.map_or(product, |[bias, _]| product + bias);
    let projected = projected.reshape([steps, batch, layer.hidden * cell.gates])?;
    let lengths = cx.optional(4).map(|given| given.fitting(&[batch], "sequence_lens")?.on_axis(0, 2));
    let lengths = lengths.transpose()?;
    let mut results = cx.repeat(steps, initial, |step, states| {
        let time = if backwards { step.scalar(steps - 1) - step } else { step };
        let mut next = (cell.step)(layer, projected.gather(0, time)?, states)?;
        let mut output = next[0];
        // Past its length, a sequence keeps its states and gives zeros.
        if let Some(lengths) = lengths {
            let is_running = time.lt(lengths.cast(DType::I64));
            next = next.iter().zip(states).map(|(new, &old)| new.when(is_running, old)).collect();
            output = output.when(is_running, 0);
        }
        next.push(output);
        Ok(next)
    })?;
    // An empty sequence has no last state. ONNX Runtime gives zeros for it.
    if let Some(lengths) = lengths {
        results[..cell.states].iter_mut().for_each(|state| *state = state.when(lengths.gt(0), 0));
    }
    if backwards {
        results[cell.states] = results[cell.states].reverse(0)?;
    }
    Ok(results)
}

type Formula = fn(Val<'_>, f64, f64) -> Val<'_>;

/// Each function's name, the defaults of as many of α and β as it takes, and its formula.
const FUNCTIONS: &[(&str, &[f32], Formula)] = &[
    ("Relu", &[], |x, _, _| x.max(0)),
    ("Tanh", &[], |x, _, _| x.tanh()),
    ("Sigmoid", &[], |x, _, _| x.sigmoid()),
    ("Softsign", &[], |x, _, _| x / (x.abs() + 1)),
    ("Softplus", &[], |x, _, _| softplus(x)),
    ("LeakyRelu", &[0.01], |x, alpha, _| x.when(x.ge(0), x * alpha)),
    ("ThresholdedRelu", &[1.0], |x, alpha, _| x.when(x.gt(alpha), 0)),
    ("Elu", &[1.0], |x, alpha, _| elu(x, alpha)),
    ("Affine", &[1.0, 0.0], |x, alpha, beta| x * alpha + beta),
    ("ScaledTanh", &[1.0, 1.0], |x, alpha, beta| (x * beta).tanh() * alpha),
    ("HardSigmoid", &[0.2, 0.5], |x, alpha, beta| (x * alpha + beta).clamp(0, 1)),
];

#[derive(Clone, Copy)]
struct Activation {
    formula: Formula,
    alpha: f64,
    beta: f64,
}

impl Activation {
    /// The node's functions, at least as many as `defaults`. Only those that take an α or β use one up.
    fn all(cx: &Cx, defaults: &[&str]) -> Result<Vec<Self>> {
        let names =
            cx.attr_or("activations", defaults.iter().map(|&name| String::from(name)).collect::<Vec<_>>())?;
        ensure!(
            names.len() >= defaults.len(),
            "attribute `activations` must name {} functions",
            defaults.len()
        );
        let mut alphas = cx.attr_or("activation_alpha", Vec::<f64>::new())?.into_iter();
        let mut betas = cx.attr_or("activation_beta", Vec::<f64>::new())?.into_iter();
        let resolve = |name: &String| {
            let found = FUNCTIONS.iter().find(|function| function.0.eq_ignore_ascii_case(name));
            let &(_, parameters, formula) =
                found.ok_or_else(|| unsupported!("the activation {name:?} is not supported"))?;
            let alpha = parameters.first().map_or(0.0, |&default| alphas.next().unwrap_or(default.into()));
            let beta = parameters.get(1).map_or(0.0, |&default| betas.next().unwrap_or(default.into()));
            Ok(Self { formula, alpha, beta })
        };
        names.iter().map(resolve).collect()
    }

    fn apply(self, x: Val<'_>) -> Val<'_> {
        (self.formula)(x, self.alpha, self.beta)
    }
}
