//! What a story expects of an answer.
//!
//! | A pattern that is | Matches |
//! |---|---|
//! | A string | That text, where `*` stands for any |
//! | `null` | What is absent |
//! | A list | A list of as many elements, each matching its own |
//! | A map | An object whose fields of these names match |
//! | A map, against a list | The same, with the elements going by their names or types |
//! | `$count: 2`, `$each: pattern`, `$some: pattern` | A list. One that is absent is empty. |
//! | `$atLeast: 2`, `$not: pattern` | A number; whatever the pattern does not match |

use crate::harness::*;

pub(super) fn check(found: &Value, pattern: &Value) -> Result<()> {
    match (found, pattern) {
        (_, Value::Object(fields)) => fields.iter().try_for_each(|(key, pattern)| {
            check_field(found, key, pattern).with_context(|| key.clone())
        }),
        (Value::Array(all), Value::Array(patterns)) if all.len() == patterns.len() => {
            all.iter().zip(patterns).try_for_each(|(found, pattern)| check(found, pattern))
        }
        (Value::String(text), Value::String(pattern)) if fits(text, pattern) => Ok(()),
        _ => {
            ensure!(found == pattern, "found {found}, expected {pattern}");
            Ok(())
        }
    }
}

fn check_field(found: &Value, key: &str, pattern: &Value) -> Result<()> {
    let all = elements(found);
    match key {
        "$count" => check(&json!(all.len()), pattern)?,
        "$each" => all.iter().try_for_each(|each| check(each, pattern))?,
        "$some" => ensure!(all.iter().any(|it| check(it, pattern).is_ok()), "none in {found}"),
        "$atLeast" => ensure!(found.as_u64() >= pattern.as_u64(), "found {found}"),
        "$not" => ensure!(check(found, pattern).is_err(), "found {found}"),
        _ if found.is_array() => {
            let is_it = |it: &&Value| it["name"] == key || it["type"] == key || name_of(it) == key;
            check(all.iter().find(is_it).unwrap_or(&Value::Null), pattern)?;
        }
        _ => check(&found[key], pattern)?,
    }
    Ok(())
}

fn fits(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return text == pattern;
    };
    text.strip_prefix(start).is_some_and(|text| {
        (0..=text.len()).filter_map(|skipped| text.get(skipped..)).any(|end| fits(end, rest))
    })
}

#[test]
fn a_pattern_matches_only_what_it_says() {
    let found = json!({"text": "a b", "list": [{"name": "one", "size": 1}, {"type": "Two"}]});
    for (pattern, matches) in [
        (json!({"text": "a*", "other": null}), true),
        (json!({"text": "a"}), false),
        (json!({"text": "*c*"}), false),
        (json!({"text": null}), false),
        (json!({"other": "*"}), false),
        (json!({"text": {"$not": "a b"}}), false),
        (json!({"list": {"one": {"size": {"$atLeast": 1}}, "Two": {"size": null}}}), true),
        (json!({"list": {"one": {"size": {"$atLeast": 2}}}}), false),
        (json!({"list": {"three": {"size": {"$atLeast": 0}}}}), false),
        (json!({"list": [{"size": 1}]}), false),
        (json!({"list": {"$count": 2, "$some": {"size": 1}}}), true),
        (json!({"list": {"$count": 1}}), false),
        (json!({"list": {"$some": {"size": 2}}}), false),
        (json!({"list": {"$each": {"size": 1}}}), false),
    ] {
        assert_eq!(check(&found, &pattern).is_ok(), matches, "{pattern}");
    }
}
