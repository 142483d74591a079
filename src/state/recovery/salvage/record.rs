//! SQLite's record format: the values of one row, or of one entry of an index.

use rusqlite::types::ValueRef;

/// Splits off a number of one to nine bytes.
pub fn varint(rest: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for _ in 0..8 {
        let byte = *rest.split_off_first()?;
        number = number << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number);
        }
    }
    Some(number << 8 | u64::from(*rest.split_off_first()?))
}

/// `None` unless the record's header accounts for exactly its bytes.
pub fn decode(record: &[u8]) -> Option<Vec<ValueRef<'_>>> {
    let mut rest = record;
    let header_bytes = usize::try_from(varint(&mut rest)?).ok()?;
    let mut types = record.get(record.len() - rest.len()..header_bytes)?;
    let (mut body, mut values) = (&record[header_bytes..], Vec::new());
    while !types.is_empty() {
        values.push(value(varint(&mut types)?, &mut body)?);
    }
    (body.is_empty() && !values.is_empty()).then_some(values)
}

fn value<'a>(serial_type: u64, body: &mut &'a [u8]) -> Option<ValueRef<'a>> {
    let mut take = |length: u64| body.split_off(..usize::try_from(length).ok()?);
    let signed = |bytes: &[u8]| {
        let sign = if bytes[0] < 0x80 { 0 } else { -1 };
        bytes.iter().fold(sign, |number: i64, byte| number << 8 | i64::from(*byte))
    };
    Some(match serial_type {
        0 => ValueRef::Null,
        1..=4 => ValueRef::Integer(signed(take(serial_type)?)),
        5 => ValueRef::Integer(signed(take(6)?)),
        6 => ValueRef::Integer(signed(take(8)?)),
        7 => ValueRef::Real(f64::from_bits(signed(take(8)?) as u64)),
        8 | 9 => ValueRef::Integer(serial_type as i64 - 8),
        10 | 11 => return None,
        _ if serial_type.is_multiple_of(2) => ValueRef::Blob(take((serial_type - 12) / 2)?),
        _ => ValueRef::Text(take((serial_type - 13) / 2)?),
    })
}
