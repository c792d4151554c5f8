//! Between extents and values: a length as a number in a tensor, and a tensor's numbers as lengths.

use super::{Cx, Result, Val, demand, ensure};
use crate::eval::{self, Term};
use crate::ir::{Checks, DType, Extent, IrError, Op, Variables, broadcast_dims};
use mxray_format::model::Variable;

/// The most lengths that one node may read back.
const MAX_MEASURED: u64 = 4096;

impl Cx {
    /// Has each run make the checks that `add` notes, on the node's behalf.
    pub fn check<T>(&self, add: impl FnOnce(&mut Checks) -> std::result::Result<T, IrError>) -> Result<T> {
        let mut checks = Checks::default();
        let result = add(&mut checks)?;
        self.builder().check(checks);
        Ok(result)
    }

    /// Demands that two lists of extents are the same.
    pub fn same(&self, a: &[Extent], b: &[Extent], message: impl Fn() -> String) -> Result<()> {
        self.check(|checks| checks.same(a, b, message))
    }

    /// The dimensions that NumPy's broadcasting gives.
    pub fn broadcast_dims(&self, a: &[Extent], b: &[Extent]) -> Result<Vec<Extent>> {
        self.check(|checks| broadcast_dims(a, b, checks))
    }

    /// A length that must not be free.
    pub fn fixed(&self, extent: Extent) -> Result<u64> {
        Ok(extent.fixed().ok_or_else(|| self.builder().not_fixed(extent))?)
    }

    pub fn all_fixed(&self, extents: &[Extent]) -> Result<Vec<u64>> {
        extents.iter().map(|&extent| self.fixed(extent)).collect()
    }

    /// The `i64` vector of these.
    pub fn extents(&self, values: &[Extent]) -> Result<Val<'_>> {
        match values.iter().map(|value| value.number()).collect::<Option<Vec<_>>>() {
            Some(numbers) => self.array(DType::I64, [values.len() as u64], numbers),
            None => self.op(Op::Extents { values: values.into() }, &[]),
        }
    }

    /// An extent as a scalar.
    pub fn extent(&self, dtype: DType, value: Extent) -> Result<Val<'_>> {
        match value.number() {
            Some(number) => self.full(dtype, &[], number),
            None => Ok(self.extents(&[value])?.scalar_shaped()?.cast(dtype)),
        }
    }

    /// The same as an `f64`, for formulas that are worked out while compiling if it is fixed.
    pub fn real(&self, value: Extent) -> Result<Val<'_>> {
        self.extent(DType::F64, value)
    }

    /// A length from 0 to `greatest` for the node to set, named after the node and `what` it is.
    pub fn variable(&self, what: &str, greatest: u64) -> Extent {
        self.builder().variable(Variable::new(self.variable_name(what), 0, greatest.max(1)))
    }

    pub(super) fn variable_name(&self, what: &str) -> String {
        format!("{}.{what}", Variables::name_for(&self.entity().symbol(self.id)))
    }
}

impl<'a> Val<'a> {
    /// The elements of a list that decides a shape, as far as they follow from constants and variables.
    pub fn partly(self) -> Result<Vec<Term>> {
        let count = self.cx.fixed(self.elements())?;
        if self.is_decided() {
            return Ok(eval::elements(&self.require()?).map(Term::Number).collect());
        }
        ensure!(count <= MAX_MEASURED, "{} is too long for a shape", self.shape());
        let terms = self.terms().unwrap_or_else(|| vec![Term::Unknown; count as usize]);
        if terms.iter().any(|&term| term != Term::Unknown) {
            self.cx.builder().use_up(self.value);
        }
        Ok(terms)
    }

    /// The same as whole numbers. They may be negative, or huge.
    pub fn formulas(self) -> Result<Vec<Option<Extent>>> {
        let extent = |term: Term| term.number().map(|number| number.as_i64().into()).or(term.extent());
        Ok(self.partly()?.into_iter().map(extent).collect())
    }

    /// Whether it is a constant, or becomes one by binding a few numbers that were offered for inputs.
    pub fn is_decided(self) -> bool {
        let builder = self.cx.builder();
        builder.is_constant(self.value)
            || self.cx.importer().inputs.binds_offers && builder.is_offered_list(self.value)
    }

    /// One element of a list, as a scalar.
    pub fn element(self, at: usize) -> Result<Self> {
        self.reshape([self.elements()])?.narrow(0, at, 1)?.scalar_shaped()
    }

    pub(super) fn terms(self) -> Option<Vec<Term>> {
        self.cx.importer().contents.borrow_mut().of(self.cx.builder().graph(), self.value)
    }

    /// The elements of a list as lengths, each of which is `what`. They can be huge. Those that depend on data are
    /// read back in each run.
    pub fn lengths(self, what: &str) -> Result<Vec<Extent>> {
        self.lengths_up_to(what, Variable::LIMIT.into())
    }

    /// The same, where a run is to fail if one that is read back exceeds the greatest that `bound` can be.
    pub fn lengths_up_to(self, what: &str, bound: Extent) -> Result<Vec<Extent>> {
        self.read_back(self.formulas()?, what, bound)
    }

    /// The one element of a value that depends on data, even if that is on offer, as a length.
    pub fn measured(self, what: &str, bound: Extent) -> Result<Extent> {
        Ok(self.read_back(vec![None], what, bound)?[0])
    }

    fn read_back(self, formulas: Vec<Option<Extent>>, what: &str, bound: Extent) -> Result<Vec<Extent>> {
        let cx = self.cx;
        for &length in formulas.iter().flatten() {
            demand!(cx, length.at_least(0), "the {what} {length} is negative");
        }
        let open: Vec<_> = (0..formulas.len() as u64).filter(|&at| formulas[at as usize].is_none()).collect();
        if open.is_empty() {
            return Ok(formulas.into_iter().flatten().collect());
        } else if cx.importer().is_strict.get() {
            return Err(cx.builder().not_constant(self.value).into());
        }
        let name = |at: &u64| if formulas.len() == 1 { what.into() } else { format!("{what}{at}") };
        let variables: Vec<_> = open.iter().map(|at| cx.variable(&name(at), bound.most())).collect();
        let mut list = self.cast(DType::I64).reshape([formulas.len()])?;
        if open.len() < formulas.len() {
            list = list.gather(0, cx.array(DType::I64, [open.len() as u64], open)?)?;
        }
        cx.builder().measure(list.value, variables.clone())?;
        let mut variables = variables.into_iter();
        let lengths: Vec<_> =
            formulas.into_iter().filter_map(|known| known.or_else(|| variables.next())).collect();
        // Whatever else takes its shape from this list then gets the same variables.
        if !self.dtype().is_float() && self.shape().is_list() && cx.builder().is_local(self.value) {
            let terms = lengths.iter().map(|&length| length.into()).collect();
            cx.importer().contents.borrow_mut().learn(cx.builder().graph(), self.value, terms);
        }
        Ok(lengths)
    }

    /// The one element of a value, as a length.
    pub fn length(self, what: &str) -> Result<Extent> {
        self.length_up_to(what, Variable::LIMIT.into())
    }

    pub fn length_up_to(self, what: &str, bound: Extent) -> Result<Extent> {
        Ok(self.single()?.lengths_up_to(what, bound)?[0])
    }

    /// The one element of a value, if it follows from constants and variables.
    pub fn formula(self) -> Result<Option<Extent>> {
        Ok(self.single()?.formulas()?[0])
    }

    /// Demands that it has one element, and gives it a fixed shape.
    pub fn single(self) -> Result<Self> {
        demand!(self.cx, self.elements().equals(1), "{} must have one element", self.shape());
        if self.shape().is_free() { self.scalar_shaped() } else { Ok(self) }
    }
}
