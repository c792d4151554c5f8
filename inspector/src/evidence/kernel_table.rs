//! Kernel traces and summaries in CSV, with columns found by name.

use super::records::{Event, Timing, Trace};
use crate::{Error, Result};
use csv::{ReaderBuilder, StringRecord, Trim};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// Titles, notes and blank rows may come before the header.
const LINES_BEFORE_HEADER: usize = 200;

/// Where a table keeps what we need.
struct Columns {
    header: StringRecord,
    name: usize,
    start: Option<usize>,
    end: Option<usize>,
    duration: Option<usize>,
    /// Only in a summary.
    calls: Option<usize>,
    /// One column for each axis.
    grid: Vec<usize>,
    workgroup: Vec<usize>,
    /// The process and the GPU, whose launches are in order among themselves only.
    stream: Vec<usize>,
    sequence: Option<usize>,
    instruction: Option<usize>,
}

pub(super) fn parse(text: &str) -> Result<Trace> {
    let (columns, delimiter, lines_before, body) = find_header(text).ok_or_else(|| no_header(text))?;
    let mut rows = Vec::new();
    for record in reader(body, delimiter).records() {
        let record = record.map_err(|error| Error::Trace(error.to_string()))?;
        let is_note = record.iter().filter(|cell| !cell.is_empty()).count() <= 1;
        let name = record.get(columns.name);
        let is_total = name.is_some_and(|name| ["", "total", "sum"].contains(&key(name).as_str()));
        if !is_note && !is_total && name != columns.header.get(columns.name) {
            let line = lines_before + record.position().map_or(0, csv::Position::line);
            let row =
                columns.read(&record).map_err(|problem| Error::Trace(format!("line {line}: {problem}")))?;
            rows.push(row);
        }
    }
    // Rows are not in launch order, and a table of counters repeats a launch for each counter.
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    rows.dedup_by(|a, b| columns.sequence.is_some() && a == b);
    let source = match columns {
        Columns { calls: Some(_), .. } => "kernel statistics",
        Columns { instruction: Some(_), .. } => "mxray run --profile",
        _ => "kernel trace",
    };
    let ordered = columns.calls.is_none() && columns.sequence.or(columns.start).is_some();
    Ok(Trace { source, ordered, events: rows.into_iter().map(|(_, event)| event).collect() })
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes())
}

/// The columns, the delimiter, the number of lines up to the header's end, and the text after it.
fn find_header(text: &str) -> Option<(Columns, u8, u64, &str)> {
    let mut end = 0;
    text.split_inclusive('\n').take(LINES_BEFORE_HEADER).zip(1..).find_map(|(line, number)| {
        end += line.len();
        DELIMITERS.into_iter().filter(|delimiter| line.as_bytes().contains(delimiter)).find_map(|delimiter| {
            let columns = Columns::find(reader(line, delimiter).records().next()?.ok()?)?;
            Some((columns, delimiter, number, &text[end..]))
        })
    })
}

fn no_header(text: &str) -> Error {
    let first_line = key(text.lines().next().unwrap_or_default());
    let problem = if first_line.contains("execmask") {
        "these are PC samples, which hold neither kernel names nor times; pass the kernel_trace.csv of the same run"
    } else if first_line.contains("kernelname") {
        "the trace has no times; profile again with rocprofv3's `--kernel-trace` or rocprof's `--timestamp on`"
    } else if ["starttimestamp", "durationns"].iter().any(|column| first_line.contains(column)) {
        "the trace has times, but no column Kernel_Name to say whose they are"
    } else {
        "this is neither the text of `migraphx-driver perf` nor a CSV with the columns Kernel_Name, \
         Start_Timestamp and End_Timestamp (or rocprof's KernelName, BeginNs and EndNs)"
    };
    Error::Trace(problem.into())
}

/// A column's name without its case, spaces and punctuation.
fn key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Columns {
    fn find(header: StringRecord) -> Option<Self> {
        let keys: Vec<String> = header.iter().map(key).collect();
        let position = |name: &&str| keys.iter().position(|key| key == name);
        let any = |names: &[&str]| names.iter().find_map(position);
        let all = |names: &[&str]| names.iter().filter_map(position).collect();
        let total = any(&["totaldurationns"]);
        let columns = Self {
            name: any(&["kernelname", "name"])?,
            start: any(&["starttimestamp", "beginns"]),
            end: any(&["endtimestamp", "endns"]),
            duration: total.or(any(&["duration", "durationns"])),
            calls: total.and(any(&["calls"])),
            grid: all(&["grd", "gridsize", "gridsizex", "gridsizey", "gridsizez"]),
            workgroup: all(&["wgr", "workgroupsize", "workgroupsizex", "workgroupsizey", "workgroupsizez"]),
            stream: all(&["guid", "pid", "processid", "agentid", "gpuid"]),
            sequence: any(&["dispatchid", "index"]),
            instruction: any(&["instruction"]),
            header,
        };
        (columns.duration.is_some() || columns.start.and(columns.end).is_some()).then_some(columns)
    }

    /// A row's place in launch order, and its event.
    fn read(&self, record: &StringRecord) -> Result<((Vec<String>, u64), Event), String> {
        let cell = |column: usize| {
            record
                .get(column)
                .ok_or_else(|| format!("it ends before {}: is the file cut short?", &self.header[column]))
        };
        let number = |column: usize| {
            let text = cell(column)?;
            whole_number(text)
                .map_err(|problem| format!("{} is `{text}`, which {problem}", &self.header[column]))
        };
        let product = |columns: &[usize]| {
            let axes = columns.iter().map(|&column| number(column)).collect::<Result<Vec<_>, _>>();
            axes.map(|axes| axes.into_iter().reduce(u64::saturating_mul))
        };
        let launch = product(&self.grid)?.zip(product(&self.workgroup)?);
        let time = match (self.duration, self.start, self.end) {
            (Some(duration), ..) => number(duration)?,
            (None, Some(start), Some(end)) => {
                number(end)?.checked_sub(number(start)?).ok_or("the kernel ends before it starts")?
            }
            _ => 0,
        };
        let name = cell(self.name)?.trim_matches('"');
        let name = name.strip_suffix(" [clone .kd]").or(name.strip_suffix(".kd")).unwrap_or(name);
        let instruction = self.instruction.and_then(|column| number(column).ok());
        let event = Event {
            name: name.into(),
            launch,
            label: instruction.map(|index| format!("@{index}")),
            timing: Timing { time, calls: self.calls.map_or(Ok(1), number)? },
        };
        let stream = self.stream.iter().map(|&column| record.get(column).unwrap_or_default().to_owned());
        Ok(((stream.collect(), self.sequence.or(self.start).map_or(Ok(0), number)?), event))
    }
}

const NOT_A_COUNT: &str = "is not a whole number";

/// A count, as any locale's spreadsheet writes one: `1234567`, `1,234,567`, `1.234.567,00`, `1.234567E+6`.
fn whole_number(cell: &str) -> Result<u64, &'static str> {
    if let Ok(number) = cell.parse() {
        return Ok(number);
    }
    let is_decoration = |c: char| c.is_whitespace() || matches!(c, '\'' | '’' | '"' | '=' | '_');
    let text = cell.replace(is_decoration, "");
    match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => scientific(mantissa, exponent),
        None => grouped(&text),
    }
}

fn scientific(mantissa: &str, exponent: &str) -> Result<u64, &'static str> {
    /// Spreadsheets turn to an exponent on their own from here on, and then keep six digits.
    const SHORTENED_FROM: u64 = 100_000_000_000;
    /// At best they keep 15 digits, of which they drop the zeros at the end.
    const ENOUGH_DIGITS: usize = 13;

    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let shift = i64::from(exponent.parse::<i8>().map_err(|_| NOT_A_COUNT)?) - fraction.len() as i64;
    let scale = u32::try_from(shift.abs()).ok().and_then(|power| 10u128.checked_pow(power));
    let scaled =
        |(value, scale): (u128, u128)| if shift < 0 { Some(value / scale) } else { value.checked_mul(scale) };
    let number =
        digits.parse().ok().zip(scale).and_then(scaled).and_then(|number| u64::try_from(number).ok());
    match number.ok_or(NOT_A_COUNT)? {
        SHORTENED_FROM.. if shift > 0 && digits.len() < ENOUGH_DIGITS => Err(
            "has lost digits in a spreadsheet: use the profiler's own file, or format the column as a number \
             before saving",
        ),
        number => Ok(number),
    }
}

/// Every number that we read is whole, so `1,234` and `1.234` both have a thousands separator.
fn grouped(text: &str) -> Result<u64, &'static str> {
    let mut groups: Vec<&str> = text.split(['.', ',']).collect();
    let has_decimals = match groups[..] {
        [] | [_] => false,
        [first, last] => last.len() != 3 || first.len() > 3,
        [.., last] => last.len() != 3 || text.contains('.') && text.contains(','),
    };
    if has_decimals && groups.pop_if(|decimals| decimals.bytes().all(|digit| digit == b'0')).is_none() {
        return Err(NOT_A_COUNT);
    }
    groups.concat().parse().map_err(|_| NOT_A_COUNT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_spreadsheets_write_them() {
        let spellings = [
            "1234567",
            "1,234,567",
            "1.234.567",
            "1 234 567",
            "1'234'567",
            "1234567.0",
            "1234567,000",
            "1.234.567,00",
            "1,234,567.000",
            "1.234567E+06",
            "=\"1234567\"",
        ];
        for spelling in spellings {
            assert_eq!(whole_number(spelling), Ok(1_234_567), "{spelling}");
        }
        assert_eq!(whole_number("1,024"), Ok(1024));
        assert_eq!(whole_number("2,56E+02"), Ok(256));
        assert_eq!(whole_number("8.81933020006754E+15"), Ok(8_819_330_200_067_540));
        for wrong in ["", "-1", "1.5", "12ms", "1e99", "e"] {
            assert_eq!(whole_number(wrong), Err("is not a whole number"), "{wrong}");
        }
        assert!(whole_number("8.81933E+15").unwrap_err().contains("lost digits"));
    }
}
