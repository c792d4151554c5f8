//! Where the time goes, and why.

mod chrome;
mod counters;
mod folded;
mod json;
mod samples;
mod times;
mod why;

pub use chrome::chrome;
pub use folded::folded;
#[cfg(feature = "terminal")]
pub(crate) use samples::reasons;

use super::Printer;
use crate::{
    Inspector, Result,
    document::Document,
    query::{Analysis, Profile},
};

/// Time by scope, layer, operator, kernel and node, what could not be placed, and any samples and counters. As
/// text, each list has at most `top` rows.
pub fn analysis(printer: &mut Printer, inspector: &Inspector, analysis: &Analysis, top: usize) -> Result<()> {
    printer.report(|| document(inspector, analysis, top), || json::of(inspector, analysis))
}

/// The same as [`analysis`], for the times alone.
pub fn profile(printer: &mut Printer, inspector: &Inspector, profile: &Profile, top: usize) -> Result<()> {
    analysis(printer, inspector, &profile.clone().into(), top)
}

pub fn document(inspector: &Inspector, analysis: &Analysis, top: usize) -> Result<Document> {
    let mut document = Document::default();
    let times = times::Times { inspector, analysis, top };
    times.summary(&mut document);
    times.by_shape(&mut document);
    times.by_part(&mut document)?;
    why::providers(&mut document, analysis, top);
    why::peaks(&mut document, inspector, analysis, top)?;
    why::gaps(&mut document, inspector, analysis, top)?;
    samples::sections(&mut document, inspector, analysis, top)?;
    counters::sections(&mut document, inspector, &analysis.counters, top)?;
    times.unplaced(&mut document)?;
    Ok(document)
}
