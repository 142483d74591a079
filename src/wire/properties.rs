//! What must hold for any bytes that arrive on the socket.

use super::frame::{self, FrameKind};
use super::marshal::{self, Node, Writer};
use super::{Call, Hello, SqlOptions, decode, encode, sql};

/// Frames account for exactly the bytes that were read, and what decodes survives a round trip.
pub fn check_frame(data: &[u8]) {
    let (mut rest, mut rewritten) = (data, Vec::new());
    while let Ok(Some(frame)) = frame::read(&mut rest, frame::BODY_LIMIT) {
        frame::write(&mut rewritten, frame.kind, frame.number, &frame.body).unwrap();
        assert_eq!(rewritten, data[..data.len() - rest.len()]);
        check_body(frame.kind, &frame.body);
    }
    // Random bytes seldom make a header, so they are tried as bodies too.
    [FrameKind::Hello, FrameKind::Call, FrameKind::Sql]
        .into_iter()
        .for_each(|kind| check_body(kind, data));
}

fn check_body(kind: FrameKind, body: &[u8]) {
    match kind {
        FrameKind::Hello => {
            if let Ok((Hello { sql: Some(options), .. }, _)) = decode(body.to_vec()) {
                let _ = serde_json::from_value::<SqlOptions>(options);
            }
        }
        FrameKind::Call => {
            if let Ok((call, attached)) = decode::<Call>(body.to_vec()) {
                let (again, same) = decode::<Call>(encode(&call, &attached).unwrap()).unwrap();
                assert_eq!((format!("{again:?}"), same), (format!("{call:?}"), attached));
            }
        }
        _ => {
            let _ = sql::decode_request(0, body);
            if let Ok(node) = marshal::parse(body) {
                let mut bytes = Vec::new();
                write(&mut Writer(&mut bytes), &node);
                // Compared as text, so that NaN equals itself.
                assert_eq!(format!("{:?}", marshal::parse(&bytes).unwrap()), format!("{node:?}"));
            }
        }
    }
}

fn write(out: &mut Writer, node: &Node) {
    match node {
        Node::Value(value) => assert!(out.value(value.borrowed())),
        Node::Unbindable => out.0.extend(b"u\x01\0\0\0\xff"),
        Node::List(items) => {
            out.tuple(items.len());
            items.iter().for_each(|item| write(out, item));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::state::Value;

    fn value() -> impl Strategy<Value = Value> {
        prop_oneof![
            Just(Value::Null),
            prop_oneof![
                any::<i64>(),
                any::<i32>().prop_map(i64::from),
                Just(i64::MIN),
                Just(1 << 45)
            ]
            .prop_map(Value::Integer),
            (-1e300..1e300).prop_map(Value::Real),
            any::<String>().prop_map(Value::Text),
            any::<Vec<u8>>().prop_map(Value::Blob),
        ]
    }

    proptest! {
        #![proptest_config(crate::testing::seeded::cases(256))]

        #[test]
        fn requests_decode_to_what_was_sent_and_survive_damage(
            values in prop::collection::vec(value(), 0..8),
            damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
        ) {
            let (body, mut stream) = (sql::encode_execute("SELECT ?", &values), Vec::new());
            let (decoded, _) = sql::decode_request(7, &body).unwrap();
            prop_assert!(matches!(decoded.job, crate::state::Job::Execute(_, Some(sent)) if sent == values));
            frame::write(&mut stream, FrameKind::Sql, 7, &body).unwrap();
            for (place, byte) in damage {
                *place.get_mut(&mut stream) = byte;
                check_frame(&stream);
            }
        }
    }
}
