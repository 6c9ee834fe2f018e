//! Reads quantities such as `250m`, `1.5Gi` and `12e6`.

use std::collections::BTreeMap;

use prost::Message;
use roll::model::Resources;
use serde::Deserialize;

/// Up to 19 digits are kept: enough for any `i64`, and few enough to multiply by `Ei` in a `u128`.
const FULL: u128 = 10_u128.pow(18);

pub(crate) type Quantities = BTreeMap<String, Quantity>;

#[derive(Deserialize, Message, PartialEq)]
#[serde(transparent)]
pub(crate) struct Quantity {
    #[prost(string, tag = "1")]
    text: String,
}

/// Leaves out a quantity that cannot be read.
pub(crate) fn resources(quantities: &Quantities) -> Resources {
    let amount = |(name, quantity): (&String, &Quantity)| {
        Some((name.clone(), parse(&quantity.text, if name == "cpu" { 3 } else { 0 })?))
    };
    quantities.iter().filter_map(amount).collect()
}

/// The quantity times `10^scale`, rounded away from zero and capped, as Kubernetes does it.
fn parse(text: &str, scale: i64) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (digits, shift) = decimal(number)?;
    let (power_of_two, power_of_ten) = powers(suffix)?;
    let value = digits << power_of_two;
    let exponent = shift + i64::from(power_of_ten) + scale;
    let factor = 10_u128.saturating_pow(u32::try_from(exponent.abs()).unwrap_or(u32::MAX));
    let value = if exponent < 0 { value.div_ceil(factor) } else { value.saturating_mul(factor) };
    let value = i64::try_from(value).unwrap_or(i64::MAX);
    Some(if text.starts_with('-') { -value } else { value })
}

/// The digits, and the power of ten that they are to be multiplied by.
fn decimal(number: &str) -> Option<(u128, i64)> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut digits = 0_u128;
    let mut shift = -i64::try_from(fraction.len()).ok()?;
    let mut rounds_up = false;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u128::from(digit.to_digit(10)?);
        if digits < FULL {
            digits = digits * 10 + digit;
        } else {
            shift += 1;
            rounds_up |= digit > 0;
        }
    }
    Some((digits + u128::from(rounds_up), shift))
}

/// Of two, and of ten.
fn powers(suffix: &str) -> Option<(u32, i32)> {
    Some(match suffix {
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "" => (0, 0),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        _ => (0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    })
}

#[cfg(test)]
mod tests;
