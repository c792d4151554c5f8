//! The reference's histogram and the candidate's, on one range and to one scale.

use super::{
    row::{Cell, Row, cell},
    theme::Tone,
};
use crate::text;
use mxray_runtime::run::Histograms;

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The columns of a chart's two edges.
const EDGES: usize = 2;
const WIDEST_BIN: usize = 2;

/// Side by side if `room` columns hold both, else one above the other. The bars are `height` rows high.
pub fn histogram_rows(histograms: &Histograms, room: usize, height: usize) -> Vec<Row> {
    let Histograms { range, expected, found, .. } = histograms;
    if expected.iter().chain(found).all(|&count| count == 0) {
        return vec![Row::note("only masks, infinities or NaNs in a sample of each side")];
    } else if range.0 == range.1 {
        return vec![Row::note(format!("only {} among a sample of the finite ones", text::number(range.0)))];
    }
    let half = (room.saturating_sub(1) / 2).saturating_sub(EDGES);
    let is_stacked = half < expected.len();
    let columns = if is_stacked { room.saturating_sub(EDGES) } else { half };
    let sides = [expected, found].map(|bins| resampled(bins, columns));
    let tallest = sides.iter().flatten().copied().max().unwrap_or(0);
    let chart = |counts: &[u64], name, tone| -> Vec<Cell> {
        let bars = (0..height).rev().map(|level| cell(bars(counts, tallest, level, height), tone));
        bars.chain(caption(name, *range, counts.len() + EDGES).map(|line| cell(line, Tone::Plain))).collect()
    };
    let (reference, candidate) =
        (chart(&sides[0], "reference", Tone::Accent), chart(&sides[1], "candidate", Tone::Warning));
    match is_stacked {
        true => reference.into_iter().chain(candidate).map(|line| Row::new([line])).collect(),
        false => reference.into_iter().zip(candidate).map(|(left, right)| Row::new([left, right])).collect(),
    }
}

/// A count for each of at most `columns`: bins are joined or repeated.
fn resampled(bins: &[u64], columns: usize) -> Vec<u64> {
    let joined = bins.len().div_ceil(columns.max(1)).max(1);
    let repeated = (columns / bins.len().max(1)).clamp(1, WIDEST_BIN);
    bins.chunks(joined).flat_map(|bins| std::iter::repeat_n(bins.iter().sum(), repeated)).collect()
}

/// One row of the bars, counted from the bottom. Only an empty bin has no bar.
fn bars(counts: &[u64], tallest: u64, level: usize, height: usize) -> String {
    let block = |&count: &u64| {
        let eighths = (u128::from(count) * 8 * height as u128).div_ceil(tallest.max(1).into()) as usize;
        EIGHTHS[eighths.saturating_sub(8 * level).min(8)]
    };
    format!("▕{}▏", String::from_iter(counts.iter().map(block)))
}

/// The ends of the range with the name between them, or below them if that is too tight.
fn caption(name: &str, range: (f64, f64), width: usize) -> impl Iterator<Item = String> {
    let [least, greatest] = [range.0, range.1].map(text::number);
    let between = width.saturating_sub(least.len() + greatest.len()).max(1);
    let is_tight = between < name.len() + 2;
    let axis = format!("{least}{:^between$}{greatest}", if is_tight { "" } else { name });
    [axis].into_iter().chain(is_tight.then(|| format!("{name:^width$}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(room: usize, height: usize) -> Vec<String> {
        let mut histograms = Histograms::default();
        histograms.range = (-1.0, 2.0);
        histograms.expected = [0, 8, 16, 1].into_iter().flat_map(|count| [count; 4]).collect();
        histograms.found = vec![4; 16];
        let line = |row: &Row| Vec::from_iter(row.fit(room).into_iter().map(|cell| cell.0)).join(" ");
        histogram_rows(&histograms, room, height).iter().map(line).collect()
    }

    #[test]
    fn both_sides_have_one_range_and_one_scale() {
        let expected = [
            "▕        ████    ▏ ▕                ▏",
            "▕    ████████▁▁▁▁▏ ▕▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▏",
            "-1   reference   2 -1   candidate   2",
        ];
        assert_eq!(drawn(37, 2), expected);
    }

    #[test]
    fn a_narrow_pane_stacks_them_and_joins_bins() {
        let expected = ["▕  ▄▄██▁▁▏", "-1       2", "reference ", "▕▂▂▂▂▂▂▂▂▏", "-1       2", "candidate "];
        assert_eq!(drawn(12, 1), expected);
        for room in 0..120 {
            assert!(!drawn(room, 3).is_empty());
        }
    }
}
