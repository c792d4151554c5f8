//! RNN, GRU and LSTM: one product for all inputs, then a loop over time for each direction.

use super::named_activation::Activation;
use super::quantize::Quantized;
use super::{LATEST, Row, multi};
use crate::ir::{DType, Extent, dims};
use crate::onnx::lower::{Cx, Result, Val, ensure};

pub const ROWS: &[Row] = &[
    multi("GRU", 7..=LATEST, |cx| recur(cx, &GRU)),
    multi("LSTM", 7..=LATEST, |cx| recur(cx, &LSTM)),
    multi("RNN", 7..=LATEST, |cx| recur(cx, &RNN)),
];

pub struct Cell {
    gates: u64,
    /// How many values it carries, the hidden state first.
    states: usize,
    default_activations: &'static [&'static str],
    /// Whether W and R are transposed codes, with their scales and zero points from input 8 on.
    is_quantized: bool,
    /// The next states, from the projected input and the states.
    step: for<'a> fn(&Layer<'a>, Val<'a>, &[Val<'a>]) -> Result<Vec<Val<'a>>>,
}

const RNN: Cell =
    Cell { gates: 1, states: 1, default_activations: &["Tanh"], is_quantized: false, step: rnn_step };
const GRU: Cell = Cell {
    gates: 3,
    states: 1,
    default_activations: &["Sigmoid", "Tanh"],
    is_quantized: false,
    step: gru_step,
};
const LSTM: Cell = Cell {
    gates: 4,
    states: 2,
    default_activations: &["Sigmoid", "Tanh", "Tanh"],
    is_quantized: false,
    step: lstm_step,
};
pub const QUANTIZED_LSTM: Cell = Cell { is_quantized: true, ..LSTM };

/// `[inputs, gates × hidden]`.
#[derive(Clone, Copy)]
enum Matrix<'a> {
    Real(Val<'a>),
    Codes(Quantized<'a>),
}

impl<'a> Matrix<'a> {
    /// `x` times some of the columns. Codes always give all of theirs.
    fn apply(self, x: Val<'a>, columns: impl FnOnce(Val<'a>) -> Result<Val<'a>>) -> Result<Val<'a>> {
        match self {
            Self::Real(matrix) => x.dot(columns(matrix)?),
            Self::Codes(matrix) => Quantized::dynamically(x)?.times(matrix),
        }
    }
}

/// The parameters of one direction. Their last axis holds the gates, one after another.
struct Layer<'a> {
    hidden: Extent,
    weights: Matrix<'a>,
    recurrence: Matrix<'a>,
    /// Those of the input and of the recurrence.
    biases: Option<[Val<'a>; 2]>,
    peepholes: Option<Val<'a>>,
    activations: Vec<Activation>,
    clip: Option<f64>,
}

impl<'a> Layer<'a> {
    fn of(cx: &'a Cx, cell: &Cell, direction: u64, directions: u64) -> Result<Self> {
        let [x, weights, recurrence] = cx.inputs()?;
        let hidden = recurrence.dim(if cell.is_quantized { 1 } else { 2 })?;
        let width = hidden * cell.gates;
        let own = |all: Val<'a>, dims: &[Extent], name| -> Result<Val<'a>> {
            let all = all.fitting(&dims![directions, dims], name)?;
            Ok(all.narrow(0, direction, 1)?.reshape(dims)?.wide())
        };
        let matrix = |all: Val<'a>, inputs, name, scale| -> Result<_> {
            if !cell.is_quantized {
                return Ok(Matrix::Real(own(all, &[width, inputs], name)?.transposed()?));
            }
            let [scale, zero_point] =
                [scale, scale + 1].map(|at| cx.input(at)?.narrow(0, direction, 1)?.squeeze(&[0]));
            Ok(Matrix::Codes(Quantized {
                codes: own(all, &[inputs, width], name)?,
                scale: scale?,
                zero_point: Some(zero_point?),
            }))
        };
        let biases = cx.optional(3).map(|biases| -> Result<_> {
            let both = own(biases, &[width * 2], "B")?;
            Ok([both.narrow(0, 0, width)?, both.narrow(0, width, width)?])
        });
        let count = cell.default_activations.len();
        let activations = activations(cx, &cell.default_activations.repeat(directions as usize))?;
        Ok(Self {
            hidden,
            weights: matrix(weights, x.dim(2)?, "W", 8)?,
            recurrence: matrix(recurrence, hidden, "R", 10)?,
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
        let product = self.recurrence.apply(state, |all| self.gates(all, first, count))?;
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

pub fn recur<'a>(cx: &'a Cx, cell: &Cell) -> Result<Vec<Val<'a>>> {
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
    let product = layer.weights.apply(x.reshape([steps * batch, features])?, Ok)?;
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

/// The node's functions, at least as many as `defaults`. Only those that take an α or β use one up.
fn activations(cx: &Cx, defaults: &[&str]) -> Result<Vec<Activation>> {
    let names =
        cx.attr_or("activations", defaults.iter().map(|&name| String::from(name)).collect::<Vec<_>>())?;
    ensure!(names.len() >= defaults.len(), "attribute `activations` must name {} functions", defaults.len());
    let [alphas, betas] =
        ["activation_alpha", "activation_beta"].map(|name| cx.attr_or(name, Vec::<f64>::new()));
    let mut parameters = [alphas?.into_iter(), betas?.into_iter()];
    names.iter().map(|name| Activation::named(name, |at| parameters[at].next())).collect()
}
