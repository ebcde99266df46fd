//! Synthetic DNS. No question ever leaves, so none can carry data out.

use hickory_proto::op::{Message, MessageType, ResponseCode};
use hickory_proto::rr::{RData, Record, RecordType};
use roost_wire::guest::GATEWAY_ADDRESS;

/// Every allowed name is at the gateway, and no other name exists.
pub fn answer(packet: &[u8], is_allowed: impl Fn(&str) -> bool) -> Option<Vec<u8>> {
    let asked =
        Message::from_vec(packet).ok().filter(|asked| asked.metadata.message_type == MessageType::Query)?;
    let question = asked.queries.first()?;
    let mut reply = Message::response(asked.metadata.id, asked.metadata.op_code);
    reply.metadata.recursion_desired = asked.metadata.recursion_desired;
    reply.metadata.recursion_available = true;
    if !is_allowed(question.name.to_lowercase().to_ascii().trim_end_matches('.')) {
        reply.metadata.response_code = ResponseCode::NXDomain;
    } else if question.query_type == RecordType::A {
        reply.add_answer(Record::from_rdata(question.name.clone(), 60, RData::A(GATEWAY_ADDRESS.into())));
    }
    reply.add_query(question.clone());
    reply.to_vec().ok()
}
