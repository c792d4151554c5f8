//! Numbers, as tools and spreadsheets write them.

const NOT_A_COUNT: &str = "is not a whole number";

/// A count, as any locale's spreadsheet writes one: `1234567`, `1,234,567`, `1.234.567,00`, `1.234567E+6`.
pub(super) fn whole_number(cell: &str) -> Result<u64, &'static str> {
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

/// A counter's value, whose decimals may follow a comma.
pub(super) fn decimal(cell: &str) -> Result<f64, &'static str> {
    if cell
        .split_once(',')
        .is_some_and(|(whole, rest)| matches!(whole.len(), 1..=3) && whole != "0" && rest.len() == 3)
    {
        return Err(
            "may have decimals or thousands: use the profiler's own file, or save it with a decimal point",
        );
    }
    let whole = || whole_number(cell).ok().map(|number| number as f64);
    cell.parse().ok().or_else(whole).or_else(|| cell.replace(',', ".").parse().ok()).ok_or("is not a number")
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
        assert!(decimal("62,125").unwrap_err().contains("decimals or thousands"));
        assert_eq!(["87.5", "87,5", "8.75e+01", "1 024,00"].map(decimal), [87.5, 87.5, 87.5, 1024.0].map(Ok));
    }
}
