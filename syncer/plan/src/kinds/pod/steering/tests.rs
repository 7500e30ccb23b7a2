use fastrand::Rng;

use super::*;
use crate::fixture::settings;

const NODES: [&str; 4] = ["n0", "n1", "n2", "n3"];
/// The first is shown from real nodes, and the tenant may put any on a node that lacks it.
const KEYS: [&str; 3] = ["topology.kubernetes.io/zone", "own", "other"];

type Labels = BTreeMap<Box<str>, Box<str>>;

/// As a scheduler has it.
fn fits(spec: &Value, name: &str, labels: &Labels) -> bool {
    let label = |key: &str| labels.get(key).map(AsRef::as_ref);
    let matches = |term: &Value| {
        may_match(term, name)
            && items(&term["matchExpressions"]).iter().all(|it| holds(it, label(text(&it["key"]))))
    };
    entries(&spec["nodeSelector"]).all(|(key, value)| label(key) == value.as_str())
        && (required(spec).is_empty() || required(spec).iter().any(matches))
}

fn some_labels(random: &mut Rng, keys: &[&str]) -> Labels {
    let label =
        |key: &&str| Some(((*key).into(), random.choice([None, Some("1"), Some("2")])??.into()));
    keys.iter().filter_map(label).collect()
}

fn some_spec(random: &mut Rng) -> Value {
    let mut spec = json!({"nodeSelector": some_labels(random, &KEYS[..random.clone().usize(..3)])});
    for _ in 0..random.usize(..3) {
        let mut term = json!({});
        for _ in 0..random.usize(..3) {
            let operator = random.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
            let requirement = json!({"key": random.choice(KEYS), "operator": operator, "values": [random.choice(["1", "2"])]});
            push(at(&mut term, &["matchExpressions"]), requirement);
        }
        if random.u8(..4) == 0 {
            term["matchFields"] = json!([by_name("In", random.choice(NODES).unwrap())]);
        }
        push(at(&mut spec, &REQUIRED_TERMS), term);
    }
    if random.bool() {
        spec["tolerations"] = json!([{"key": "busy", "operator": "Exists"}]);
    }
    spec
}

#[test]
fn a_copy_fits_just_the_real_nodes_whose_virtual_ones_its_original_fits() {
    let mut random = Rng::with_seed(15);
    let settings = settings();
    let mut outcomes = [0, 0];
    for _ in 0..3000 {
        let real = NODES.map(|_| some_labels(&mut random, &KEYS[..1]));
        let marks = |(name, real): (&&str, &Labels)| {
            let mut labels = some_labels(&mut random, &KEYS);
            labels.retain(|key, _| !real.contains_key(key));
            let taint = Taint::of(&json!({"key": "busy", "effect": "NoSchedule"}));
            let taints = (random.u8(..4) == 0).then_some(taint).into_iter().collect();
            Arc::new(NodeMarks { node: (*name).into(), labels, taints })
        };
        let marked: Vec<_> = NODES.iter().zip(&real).map(marks).collect();
        let original = some_spec(&mut random);
        let mut copy = original.clone();
        let mut steering = Steering::new(&marked, &settings);
        steering.follow_labels(&mut copy).and_then(|()| steering.follow_taints(&mut copy)).unwrap();
        for (real, marks) in real.iter().zip(&marked) {
            let shown = real.clone().into_iter().chain(marks.labels.clone()).collect();
            let is_tolerated = marks.taints.is_empty() || original["tolerations"].is_array();
            let expected = is_tolerated && fits(&original, &marks.node, &shown);
            assert_eq!(fits(&copy, &marks.node, real), expected, "{original}\n{copy}\n{marks:?}");
            outcomes[usize::from(expected)] += 1;
        }
    }
    assert!(outcomes.iter().all(|count| *count > 2000), "{outcomes:?}");
}

#[test]
fn marks_that_a_pod_does_not_name_leave_it_alone_and_too_many_that_it_does_are_refused() {
    let labelled = |number: usize| {
        let labels = [("rack".into(), "a".into())].into();
        Arc::new(NodeMarks { node: number.to_string().into(), labels, taints: Vec::new() })
    };
    let settings = settings();
    for (nodes, key, expected) in
        [(5000, "disk", Ok(0)), (1000, "rack", Ok(1000)), (5000, "rack", Err(()))]
    {
        let marked: Vec<_> = (0..nodes).map(labelled).collect();
        let mut spec = json!({"nodeSelector": {key: "a"}});
        let result = Steering::new(&marked, &settings).follow_labels(&mut spec);
        assert_eq!(result.map(|()| required(&spec).len()).map_err(drop), expected, "{nodes} {key}");
    }
}
