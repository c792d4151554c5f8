//! Einsum, as matrix products of its operands from left to right.

use super::{LATEST, Row, row};
use crate::ir::{Extent, volume};
use crate::onnx::lower::{Cx, Result, Val, demand, ensure, invalid};
use std::collections::BTreeMap;

pub const ROWS: &[Row] = &[row("Einsum", 12..=LATEST, einsum)];

/// The name of an axis. They sort as an implicit output lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// An axis of the ellipsis, whose last one is −1.
    Broadcast(isize),
    Letter(char),
}

/// What the equation says about a label.
struct Axis {
    extent: Extent,
    occurrences: usize,
    /// The last operand that has it.
    last_operand: usize,
}

/// A value with a distinct label for each axis.
struct Term<'a> {
    value: Val<'a>,
    labels: Vec<Label>,
}

fn einsum(cx: &Cx) -> Result<Val<'_>> {
    let equation = cx.attr::<String>("equation")?.replace(' ', "");
    let (left, right) =
        equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
    let (operands, subscripts) = (cx.all_inputs()?, left.split(',').collect::<Vec<_>>());
    ensure!(operands.len() == subscripts.len(), "{equation:?} does not fit {} operands", operands.len());

    let mut axes = BTreeMap::<Label, Axis>::new();
    let mut terms = Vec::new();
    for (position, (&value, text)) in operands.iter().zip(subscripts).enumerate() {
        let letters = text.len() - if text.contains("...") { 3 } else { 0 };
        let labels = parse(text, value.rank().saturating_sub(letters))?;
        ensure!(labels.len() == value.rank(), "{text:?} does not fit {}", value.shape());
        for (&label, dim) in labels.iter().zip(value.dims()) {
            let axis =
                axes.entry(label).or_insert(Axis { extent: Extent::ONE, occurrences: 0, last_operand: 0 });
            let extent = axis.extent.broadcast(dim);
            for length in [axis.extent, dim] {
                demand!(cx, length.broadcasts_to(extent), "the extents of {equation:?} disagree");
            }
            *axis = Axis { extent, occurrences: axis.occurrences + 1, last_operand: position };
        }
        terms.push((value, labels));
    }
    let output = output_labels(right, &axes)?;

    let mut result: Option<Term> = None;
    for (position, (value, labels)) in terms.into_iter().enumerate() {
        let term = Term::new(value, labels, &axes)?;
        let is_needed = |label: &Label| output.contains(label) || axes[label].last_operand > position;
        result = Some(match result {
            Some(result) => result.contract(term, is_needed)?,
            None => term.keeping(is_needed)?,
        });
    }
    let result = result.ok_or_else(|| invalid!("there is no operand"))?;
    let axes: Vec<_> = output.iter().map(std::slice::from_ref).collect();
    Ok(result.arranged(&axes)?.cast(operands[0].dtype()))
}

/// The labels of one subscript, whose ellipsis stands for so many axes.
fn parse(text: &str, broadcast: usize) -> Result<Vec<Label>> {
    let (before, count, after) =
        text.split_once("...").map_or((text, 0, ""), |(before, after)| (before, broadcast as isize, after));
    let is_valid = before.chars().chain(after.chars()).all(|letter| letter.is_ascii_alphabetic());
    ensure!(is_valid, "{text:?} must consist of letters and at most one ellipsis");
    let ellipsis = (-count..0).map(Label::Broadcast);
    Ok(before.chars().map(Label::Letter).chain(ellipsis).chain(after.chars().map(Label::Letter)).collect())
}

fn output_labels(text: Option<&str>, axes: &BTreeMap<Label, Axis>) -> Result<Vec<Label>> {
    let is_broadcast = |label: &&Label| matches!(label, Label::Broadcast(_));
    let Some(text) = text else {
        return Ok(axes
            .keys()
            .filter(|label| is_broadcast(label) || axes[label].occurrences == 1)
            .copied()
            .collect());
    };
    let labels = parse(text, axes.keys().filter(is_broadcast).count())?;
    let is_valid = |(at, label)| axes.contains_key(label) && !labels[..at].contains(label);
    ensure!(
        labels.iter().enumerate().all(is_valid),
        "the output {text:?} repeats a letter, or has a new one"
    );
    Ok(labels)
}

impl<'a> Term<'a> {
    /// Drops the axes that only broadcast, and takes the diagonal where a label repeats.
    fn new(mut value: Val<'a>, mut labels: Vec<Label>, axes: &BTreeMap<Label, Axis>) -> Result<Self> {
        for axis in (0..labels.len()).rev() {
            let (mut dims, extent) = (value.dims(), axes[&labels[axis]].extent);
            if dims[axis] == 1 && extent != 1 {
                value = value.squeeze(&[axis])?;
                labels.remove(axis);
            } else {
                dims[axis] = extent;
                value = value.broadcast(dims)?;
            }
        }
        for axis in (0..labels.len()).rev() {
            if let Some(twin) = labels[..axis].iter().position(|&label| label == labels[axis]) {
                let (extent, mut dims) = (value.dim(axis)?, value.dims());
                dims.remove(axis);
                dims[twin] = extent * extent;
                let square = value.move_axis(axis, twin + 1)?.reshape(dims)?;
                value = match extent.number() {
                    Some(number) => square.stride(twin, 0, number + 1, extent)?,
                    None => square.gather(twin, square.cx.iota(extent)? * (extent + 1))?,
                };
                labels.remove(axis);
            }
        }
        Ok(Self { value, labels })
    }

    /// Sums over the other labels.
    fn keeping(mut self, keep: impl Fn(&Label) -> bool) -> Result<Self> {
        let summed: Vec<_> = (0..self.labels.len()).filter(|&axis| !keep(&self.labels[axis])).collect();
        self.labels.retain(keep);
        if !summed.is_empty() {
            self.value = self.value.wide().sum(&summed)?.squeeze(&summed)?;
        }
        Ok(self)
    }

    fn axes(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    fn extents(&self, labels: &[Label]) -> Vec<Extent> {
        let dims = self.value.dims();
        self.axes(labels).into_iter().map(|axis| dims[axis]).collect()
    }

    /// The value with one axis for each group of its labels.
    fn arranged(&self, groups: &[&[Label]]) -> Result<Val<'a>> {
        let dims = groups.iter().map(|group| volume(self.extents(group)));
        self.value.transpose(self.axes(&groups.concat()))?.reshape(dims)
    }

    /// The product, summed over the labels that are not needed any more.
    fn contract(self, other: Self, is_needed: impl Fn(&Label) -> bool) -> Result<Self> {
        let a = self.keeping(|label| is_needed(label) || other.labels.contains(label))?;
        let b = other.keeping(|label| is_needed(label) || a.labels.contains(label))?;
        let (shared, rows): (Vec<_>, Vec<_>) = a.labels.iter().partition(|label| b.labels.contains(label));
        let columns: Vec<_> = b.labels.iter().copied().filter(|label| !shared.contains(label)).collect();
        let (batch, inner): (Vec<_>, Vec<_>) = shared.into_iter().partition(is_needed);
        let (left, right) = (a.arranged(&[&batch, &rows, &inner])?, b.arranged(&[&batch, &inner, &columns])?);
        let product = if inner.is_empty() { left.wide() * right.wide() } else { left.wide_dot(right)? };
        let dims = [a.extents(&batch), a.extents(&rows), b.extents(&columns)].concat();
        Ok(Self { value: product.reshape(dims)?, labels: [batch, rows, columns].concat() })
    }
}
