//! What a reply looks like as a packet.

use super::*;

#[test]
fn a_reply_keeps_the_questions_case_and_takes_turns_with_addresses() {
    let index = index();
    let mut asked = question("Db.SHOP.svc.Cluster.local", A);
    let firsts = [0, 1].map(|id| {
        asked.metadata.id = id;
        let reply = reply(&index, &asked, Transport::Udp);
        assert!(
            reply.id == id
                && reply.authoritative
                && reply.queries[0].name.eq_case(&asked.queries[0].name)
        );
        reply.answers[0].to_string()
    });
    assert_eq!(
        firsts,
        [5, 6].map(|last| format!("Db.SHOP.svc.Cluster.local. 5 IN A 10.1.0.{last}"))
    );
}

#[test]
fn a_reply_is_cut_to_what_the_asker_can_take() {
    let index = index();
    for (name, wanted, offered, transport, bytes, whole) in [
        ("big.shop.@", A, None, Transport::Udp, 450..=512, None),
        ("big.shop.@", A, Some(4096), Transport::Udp, 1170..=1232, None),
        ("big.shop.@", SRV, None, Transport::Udp, 450..=512, None),
        ("big.shop.@", A, None, Transport::Tcp, 3200..=65535, Some((200, 0))),
        ("big.shop.@", SRV, Some(512), Transport::Tcp, 3200..=65535, Some((200, 200))),
        ("ten.shop.@", SRV, Some(600), Transport::Udp, 512..=600, Some((10, 0))),
    ] {
        let mut asked = question(name, wanted);
        asked.edns = offered.map(|size| Edns::new().set_max_payload(size).clone());
        let (packet, _) = exchange(&index, ACME, &asked.to_vec().unwrap(), transport).unwrap();
        let reply = Message::from_vec(&packet).unwrap();
        assert!(
            bytes.contains(&packet.len()) && reply.edns.is_some() == offered.is_some(),
            "{name}: {}",
            packet.len()
        );
        assert_eq!(
            (!reply.truncation).then_some((reply.answers.len(), reply.additionals.len())),
            whole,
            "{name}"
        );
    }
}

#[test]
fn what_is_no_plain_query_is_refused() {
    let index = index();
    let code = |change: fn(&mut Message)| {
        let mut asked = question("web.shop.@", A);
        change(&mut asked);
        let reply = exchange(&index, ACME, &asked.to_vec().unwrap(), Transport::Udp);
        reply.map(|(reply, _)| u16::from(Message::from_vec(&reply).unwrap().response_code))
    };
    assert_eq!(code(|m| m.metadata.message_type = MessageType::Response), None);
    assert_eq!(code(|m| m.metadata.op_code = OpCode::Update), Some(ResponseCode::NotImp.into()));
    assert_eq!(code(|m| m.queries.push(Query::new())), Some(ResponseCode::FormErr.into()));
    assert_eq!(code(|m| m.queries[0].query_type = AXFR), Some(ResponseCode::Refused.into()));
    assert_eq!(
        code(|m| m.queries[0].query_class = DNSClass::CH),
        Some(ResponseCode::Refused.into())
    );
    assert_eq!(
        code(|m| m.edns = Some(Edns::new().set_version(1).clone())),
        Some(ResponseCode::BADVERS.into())
    );
}

#[test]
fn no_packet_panics_or_has_a_cluster_name_forwarded() {
    let index = index();
    let mut random = fastrand::Rng::with_seed(4);
    let long = "x".repeat(60);
    let labels = [
        "web",
        "db",
        "big",
        "shop",
        "svc",
        "pod",
        "_tcp",
        "_sql",
        "_",
        "1",
        "1-2-3-4",
        "acme-shop",
        &long,
    ];
    let zones =
        ["shop.@", "@", "cluster.local", "in-addr.arpa", "ip6.arpa", "svc.initech.test", "example"];
    let mut resolved = 0;
    for _ in 0..20_000 {
        let mut name: Vec<_> =
            (0..random.usize(..4)).map(|_| random.choice(labels).unwrap()).collect();
        name.extend(random.choice(zones));
        let mut asked = question(&name.join("."), random.choice([A, AAAA, SRV, PTR, ANY]).unwrap());
        asked.edns = random.bool().then(Edns::new);
        let mut packet = asked.to_vec().unwrap();
        for _ in 0..random.usize(..3) {
            let position = random.usize(..packet.len());
            match random.u8(..8) {
                0 => packet.truncate(position + 1),
                1 => packet.insert(position, 0xc0),
                _ => packet[position] = random.u8(..),
            }
        }
        let asker = random.choice([ACME, GLOBEX, INITECH, NODE]).unwrap();
        resolved += usize::from(assert_is_answered_safely(&index, asker, &packet));
    }
    assert!(resolved > 10, "{resolved}");
}

#[test]
fn fuzz_dns_query() {
    let index = std::panic::AssertUnwindSafe(index());
    bolero::check!(name = "dns_query").with_iterations(0).for_each(|bytes: &[u8]| {
        for asker in [ACME, GLOBEX, NODE] {
            assert_is_answered_safely(&index, asker, bytes);
        }
    });
}

/// Returns whether the reply has any record.
fn assert_is_answered_safely(index: &Index, asker: &str, packet: &[u8]) -> bool {
    let Some((reply, forward)) = exchange(index, asker, packet, Transport::Udp) else {
        return false;
    };
    assert!(reply.len() <= 1232 && reply[..2] == packet[..2], "{packet:?}");
    let forwarded = forward.map(|name| names::text(&name)).unwrap_or_default();
    assert!(
        ["cluster.local", "in-addr.arpa"].iter().all(|zone| within(&forwarded, zone).is_none()),
        "{forwarded}"
    );
    !Message::from_vec(&reply).unwrap().answers.is_empty()
}
