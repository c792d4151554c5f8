//! What is known of the elements of short lists, such as the shapes that a model computes, in terms of the variables.

use super::{Scalar, apply, array_of, elements, integer_range, packed};
use crate::ir::{
    Array, Binary, Compare, DType, Extent, Graph, InstructionId, Kind, Layout, Op, Reduction, Unary, Value,
    View, dims,
};
use rustc_hash::FxHashMap;

/// An element of a list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    Number(Scalar),
    /// A whole number, also in a list of floats.
    Free(Extent),
    Unknown,
}

/// The lists of one graph, each worked out when it is first asked for.
#[derive(Default)]
pub struct Contents(FxHashMap<InstructionId, Vec<Term>>);

struct List<'a> {
    layout: Layout,
    terms: &'a [Term],
}

impl From<Extent> for Term {
    fn from(extent: Extent) -> Self {
        extent.number().map_or(Self::Free(extent), |number| Self::Number(number.into()))
    }
}

impl Term {
    pub fn number(self) -> Option<Scalar> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    /// It, if it is known to be a whole number that an extent can hold.
    pub fn extent(self) -> Option<Extent> {
        match self {
            Self::Number(Scalar::Int(number)) => i64::try_from(number).ok().map(Extent::from),
            Self::Number(Scalar::Float(number)) => {
                let whole = i64::from(number as i32);
                ((whole as f64).to_bits() == number.to_bits()).then_some(whole.into())
            }
            Self::Free(extent) => Some(extent),
            Self::Unknown => None,
        }
    }

    /// As an element of this type, if it is sure to be neither wrapped nor rounded.
    fn of(extent: Extent, dtype: DType) -> Self {
        let (least, greatest) = match dtype {
            // A negative factor could make a float's zero negative.
            DType::F16 | DType::BF16 => (0, 1 << 8),
            DType::F32 => (0, 1 << 24),
            DType::F64 => (0, 1 << 53),
            _ => integer_range(dtype),
        };
        match Self::from(extent) {
            _ if extent.is_unwieldy()
                || extent.least() < least as i64
                || i128::from(extent.greatest()) > greatest =>
            {
                Self::Unknown
            }
            Self::Number(number) => Self::Number(number.convert(dtype)),
            free => free,
        }
    }
}

impl Contents {
    /// The elements of a value, row by row, if it is a list.
    pub fn of(&mut self, graph: &Graph, value: Value) -> Option<Vec<Term>> {
        let is_list = |id: InstructionId| {
            graph[id].op.is_pure()
                && graph[id].results[0].shape.is_list()
                && !graph[id].results[0].shape.dtype.is_narrow()
        };
        for id in graph.operands_first([value.instruction], |id| is_list(id) && !self.0.contains_key(&id)) {
            let terms = self.work_out(graph, id).unwrap_or_else(|| unknown(graph, crate::ir::result_of(id)));
            self.0.insert(id, terms);
        }
        self.known(graph, value)
    }

    /// Notes what a list has turned out to hold.
    pub fn learn(&mut self, graph: &Graph, value: Value, terms: Vec<Term>) {
        if graph[value.instruction].results.len() == 1 {
            self.0.insert(value.instruction, terms);
        }
    }

    fn known(&self, graph: &Graph, value: Value) -> Option<Vec<Term>> {
        graph
            .shape(value)
            .is_list()
            .then(|| self.0.get(&value.instruction).cloned().unwrap_or_else(|| unknown(graph, value)))
    }

    fn work_out(&self, graph: &Graph, id: InstructionId) -> Option<Vec<Term>> {
        let (op, result) = (&graph[id].op, graph[id].results[0].shape.fixed()?);
        if let Op::Extents { values } = op {
            return Some(values.iter().map(|&value| value.into()).collect());
        }
        let terms =
            graph[id].inputs.iter().map(|&input| self.known(graph, input)).collect::<Option<Vec<_>>>()?;
        let list = |(&input, terms): (&Value, _)| {
            Some(List { layout: graph.shape(input).fixed()?.packed(), terms: Vec::as_slice(terms) })
        };
        let operands = graph[id].inputs.iter().zip(&terms).map(list).collect::<Option<Vec<_>>>()?;
        if let Some(arrays) = operands.iter().map(List::array).collect::<Option<Vec<_>>>() {
            let array = packed(&apply(op, &arrays.iter().collect::<Vec<_>>()).ok()?).ok()?;
            return Some(elements(&array).map(Term::Number).collect());
        }
        match (op.kind(), op) {
            (Kind::Indexing | Kind::Copying | Kind::Positional, _) => moved(op, &operands),
            (Kind::Pointwise, _) => {
                let spread = Op::View(View::Broadcast { dims: dims![&result.dims] });
                let spread = operands
                    .iter()
                    .map(|list| moved(&spread, std::slice::from_ref(list)))
                    .collect::<Option<Vec<_>>>()?;
                let at = |position: usize| Vec::from_iter(spread.iter().map(|terms| terms[position]));
                let dtypes: Vec<_> = operands.iter().map(|list| list.layout.dtype).collect();
                Some(
                    (0..spread[0].len())
                        .map(|position| pointwise(op, &at(position), &dtypes, result.dtype))
                        .collect(),
                )
            }
            (_, &Op::Reduce { kind, .. }) if result.elements() == 1 && !result.dtype.is_float() => {
                Some(vec![reduced(kind, operands[0].terms, result.dtype)])
            }
            _ => None,
        }
    }
}

fn unknown(graph: &Graph, value: Value) -> Vec<Term> {
    vec![Term::Unknown; graph.shape(value).elements().most() as usize]
}

impl List<'_> {
    fn array(&self) -> Option<Array> {
        let numbers = self.terms.iter().map(|term| term.number()).collect::<Option<Vec<_>>>()?;
        Some(array_of(self.layout.dtype, &self.layout.dims[..], numbers))
    }
}

/// The result of a primitive that only moves elements. The interpreter moves their positions in their place.
fn moved(op: &Op, operands: &[List]) -> Option<Vec<Term>> {
    let (mut all, mut arrays) = (Vec::new(), Vec::new());
    for (slot, list) in operands.iter().enumerate() {
        let is_index = slot == 1 && matches!(op, Op::Gather { .. } | Op::SliceAt { .. });
        let positions = (all.len() as u64..).take(list.terms.len()).map(Scalar::from);
        arrays.push(if is_index {
            list.array()?
        } else {
            array_of(DType::I64, &list.layout.dims[..], positions)
        });
        all.extend(list.terms);
    }
    let positions = packed(&apply(op, &arrays.iter().collect::<Vec<_>>()).ok()?).ok()?;
    Some(elements(&positions).map(|position| all[position.as_i64() as usize]).collect())
}

fn reduced(kind: Reduction, terms: &[Term], dtype: DType) -> Term {
    let combine = |a, b| pointwise(&Op::Binary(kind.combiner()), &[a, b], &[dtype; 2], dtype);
    terms.iter().copied().reduce(combine).unwrap_or(Term::Unknown)
}

fn pointwise(op: &Op, terms: &[Term], from: &[DType], to: DType) -> Term {
    let scalar = |(term, &dtype): (&Term, &DType)| Some(array_of(dtype, [], [term.number()?]));
    if let Some(arrays) = terms.iter().zip(from).map(scalar).collect::<Option<Vec<_>>>() {
        let result = apply(op, &arrays.iter().collect::<Vec<_>>()).ok();
        return result.and_then(|array| elements(&array).next()).map_or(Term::Unknown, Term::Number);
    } else if let (Op::Select, &[Term::Number(condition), a, b]) = (op, terms) {
        return if condition == Scalar::Int(0) { b } else { a };
    }
    let extents = terms.iter().map(|term| term.extent().filter(|it| !to.is_float() || it.least() >= 0));
    let extent = extents.collect::<Option<Vec<_>>>().and_then(|extents| formula(op, &extents, to));
    extent.map_or(Term::Unknown, |extent| Term::of(extent, to))
}

/// A pointwise primitive on whole numbers, if that is arithmetic on them. A `bool` is 0 or 1.
fn formula(op: &Op, operands: &[Extent], to: DType) -> Option<Extent> {
    let is_below = |a: Extent, b: Extent| (b - a).max(0).min(1);
    let differ = |a, b| is_below(a, b) + is_below(b, a);
    let is_huge = |extent: &Extent| extent.number().is_some_and(|number| number.unsigned_abs() > 1 << 40);
    Some(match (op, operands) {
        (Op::Binary(Binary::Min), &[a, b]) => a.min(b),
        (Op::Binary(Binary::Max), &[a, b]) => a.max(b),
        (Op::Compare(compare), &[a, b]) => match compare {
            Compare::Lt => is_below(a, b),
            Compare::Gt => is_below(b, a),
            Compare::Ne => differ(a, b),
            Compare::Ge => Extent::ONE - is_below(a, b),
            Compare::Le => Extent::ONE - is_below(b, a),
            Compare::Eq => Extent::ONE - differ(a, b),
        },
        _ if operands.iter().any(is_huge) => return None,
        (Op::Convert { to: DType::Bool }, &[x]) => differ(x, Extent::ZERO),
        (Op::Convert { .. } | Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round), &[x]) => x,
        (Op::Unary(Unary::Neg), &[x]) if !to.is_float() => -x,
        (Op::Unary(Unary::Abs), &[x]) => x.max(-x),
        (Op::Unary(Unary::Not), &[x]) if to == DType::Bool => Extent::ONE - x,
        (Op::Binary(binary), &[a, b]) => match binary {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div if b.is_positive() && to.is_float() => a.exact_div(b)?,
            Binary::Div if b.is_positive() => truncated(a, b),
            Binary::Rem if b.is_positive() => a - truncated(a, b) * b,
            Binary::And if to == DType::Bool => a.min(b),
            Binary::Or if to == DType::Bool => a.max(b),
            Binary::Xor if to == DType::Bool => differ(a, b),
            _ => return None,
        },
        (Op::Select, &[condition, a, b]) => b + condition * (a - b),
        _ => return None,
    })
}

/// The quotient rounded towards 0, as integers have it.
fn truncated(dividend: Extent, divisor: Extent) -> Extent {
    dividend.max(0) / divisor - (-dividend).max(0) / divisor
}
