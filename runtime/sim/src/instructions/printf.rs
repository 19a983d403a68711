//! C's formats, for `vprintf`.

use crate::machine::Outcome;

const WIDEST_FIELD: usize = 4096;
/// As in CUDA, which prints any further conversions as they are written.
const MOST_CONVERSIONS: usize = 32;

/// Where the values come from.
pub(super) trait Arguments {
    /// The next one, of 4 or 8 bytes.
    fn next(&mut self, bytes: u64) -> Outcome<u64>;
    fn string(&mut self, address: u64) -> Outcome<Vec<u8>>;
}

/// All of `%-+08.3ll` that comes before the conversion's letter.
struct Field {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    bits: u32,
}

pub(super) fn format(mut text: &[u8], arguments: &mut impl Arguments) -> Outcome<Vec<u8>> {
    let (mut output, mut conversions) = (Vec::new(), 0);
    while conversions < MOST_CONVERSIONS {
        output.extend(take(&mut text, |byte| byte != b'%'));
        let Some((_, mut rest)) = text.split_first() else { break };
        let field = Field::parse(&mut rest, arguments)?;
        let Some((&letter, rest)) = rest.split_first() else { break };
        let written = &text[..text.len() - rest.len()];
        output.extend(field.convert(letter, arguments)?.as_deref().unwrap_or(written));
        (text, conversions) = (rest, conversions + usize::from(letter != b'%'));
    }
    output.extend(text);
    Ok(output)
}

fn take<'a>(text: &mut &'a [u8], is_wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|&&byte| is_wanted(byte)).count());
    *text = rest;
    taken
}

fn amount(text: &mut &[u8], arguments: &mut impl Arguments) -> Outcome<i32> {
    if !take(text, |byte| byte == b'*').is_empty() {
        return Ok(arguments.next(4)? as i32);
    }
    let digits = take(text, |byte| byte.is_ascii_digit()).iter();
    Ok(digits.fold(0, |all: i32, digit| all.saturating_mul(10).saturating_add((digit - b'0').into())))
}

impl Field {
    fn parse(text: &mut &[u8], arguments: &mut impl Arguments) -> Outcome<Self> {
        let mut flags = take(text, |byte| b"-+ #0".contains(&byte)).to_vec();
        let width = amount(text, arguments)?;
        flags.extend((width < 0).then_some(b'-'));
        let precision = if take(text, |byte| byte == b'.').is_empty() { -1 } else { amount(text, arguments)? };
        let bits = match take(text, |byte| b"hlLzjt".contains(&byte)) {
            b"" => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        };
        let precision = usize::try_from(precision).ok().map(|precision| precision.min(WIDEST_FIELD));
        Ok(Self { flags, width: WIDEST_FIELD.min(width.unsigned_abs() as usize), precision, bits })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        let signs = [(is_negative, "-"), (self.has(b'+'), "+"), (self.has(b' '), " ")];
        signs.into_iter().find_map(|(applies, sign)| applies.then_some(sign)).unwrap_or_default()
    }

    /// Gives nothing for a letter that it does not know.
    fn convert(&self, letter: u8, arguments: &mut impl Arguments) -> Outcome<Option<Vec<u8>>> {
        let mut text = match letter.to_ascii_lowercase() {
            b'%' => return Ok(Some(vec![b'%'])),
            b'c' => return Ok(Some(self.pad("", &[arguments.next(4)? as u8], false))),
            b's' => {
                let address = arguments.next(8)?;
                let mut string = if address == 0 { b"(null)".to_vec() } else { arguments.string(address)? };
                string.truncate(self.precision.unwrap_or(usize::MAX));
                return Ok(Some(self.pad("", &string, false)));
            }
            b'p' => self.pad("0x", format!("{:x}", arguments.next(8)?).as_bytes(), false),
            lower @ (b'd' | b'i' | b'u' | b'o' | b'x') => {
                self.integer(lower, arguments.next(self.bits.max(32) as u64 / 8)?)
            }
            lower @ (b'f' | b'e' | b'g') => {
                let value = f64::from_bits(arguments.next(8)?);
                self.pad(
                    self.sign(value.is_sign_negative()),
                    self.float(lower, value.abs()).as_bytes(),
                    value.is_finite(),
                )
            }
            _ => return Ok(None),
        };
        if letter.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        Ok(Some(text))
    }

    fn integer(&self, letter: u8, bits: u64) -> Vec<u8> {
        let spare = 64 - self.bits;
        let (signed, unsigned) = ((bits << spare) as i64 >> spare, bits << spare >> spare);
        let alternate = |prefix| if self.has(b'#') && unsigned != 0 { prefix } else { "" };
        let (prefix, digits) = match letter {
            b'u' => ("", unsigned.to_string()),
            b'o' => (alternate("0"), format!("{unsigned:o}")),
            b'x' => (alternate("0x"), format!("{unsigned:x}")),
            _ => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
        };
        let digits = format!("{digits:0>width$}", width = self.precision.unwrap_or(1));
        self.pad(prefix, digits.as_bytes(), self.precision.is_none())
    }

    fn float(&self, letter: u8, value: f64) -> String {
        if !value.is_finite() {
            return if value.is_nan() { "nan" } else { "inf" }.to_owned();
        }
        let precision = self.precision.unwrap_or(6);
        let places = if letter == b'g' { precision.max(1) - 1 } else { precision };
        let scientific = format!("{value:.places$e}");
        let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
        let exponent: i32 = exponent.parse().unwrap_or_default();
        let (digits, suffix) = match letter {
            b'f' => (format!("{value:.places$}"), String::new()),
            b'g' if (-4..=places as i32).contains(&exponent) => {
                (format!("{value:.*}", (places as i32 - exponent) as usize), String::new())
            }
            _ => (mantissa.to_owned(), format!("e{exponent:+03}")),
        };
        let is_trimmed = letter == b'g' && !self.has(b'#') && digits.contains('.');
        format!("{}{suffix}", if is_trimmed { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits })
    }

    fn pad(&self, prefix: &str, body: &[u8], takes_zeros: bool) -> Vec<u8> {
        let (prefix, missing) = (prefix.as_bytes(), self.width.saturating_sub(prefix.len() + body.len()));
        match (self.has(b'-'), takes_zeros && self.has(b'0')) {
            (true, _) => [prefix, body, &b" ".repeat(missing)].concat(),
            (false, true) => [prefix, &b"0".repeat(missing), body].concat(),
            (false, false) => [&b" ".repeat(missing), prefix, body].concat(),
        }
    }
}
