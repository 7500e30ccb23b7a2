//! Prometheus' text format, a line at a time.

use std::fmt::Write;

use super::own::OwnPods;

/// A series' name, its labels with their values still escaped, and what follows those.
struct Sample<'a> {
    name: &'a str,
    labels: Vec<(&'a str, &'a str)>,
    rest: &'a str,
}

impl<'a> Sample<'a> {
    /// `None` if it has no labels, or is damaged. A value may itself look like a label.
    fn parse(line: &'a str) -> Option<Self> {
        let (name, mut rest) = line.split_once('{')?;
        let mut labels = Vec::new();
        while !rest.starts_with('}') {
            let (key, quoted) = rest.split_once("=\"")?;
            let mut is_escaped = false;
            let end = quoted.bytes().position(|byte| {
                let is_end = byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                is_end
            })?;
            labels.push((key, &quoted[..end]));
            rest = quoted[end + 1..].trim_start_matches(',');
        }
        Some(Self { name, labels, rest: &rest[1..] })
    }

    fn label(&self, key: &str) -> &'a str {
        self.labels.iter().find(|(known, _)| *known == key).map_or("", |(_, value)| value)
    }
}

/// Sorts a kubelet's lines by namespace.
#[derive(Default)]
pub(super) struct Splitter {
    /// The comments of each family of series.
    pub headers: Vec<String>,
    has_samples: bool,
}

impl Splitter {
    /// Returns the line's namespace, and what to keep of it: its family's number, and the line.
    pub(super) fn take<'a>(&mut self, line: &'a str) -> Option<(&'a str, String)> {
        if line.starts_with('#') {
            if std::mem::take(&mut self.has_samples) || self.headers.is_empty() {
                self.headers.push(String::new());
            }
            let _ = writeln!(self.headers.last_mut()?, "{line}");
            return None;
        }
        self.has_samples = true;
        let namespace = Sample::parse(line)?.label("namespace");
        let family = self.headers.len().saturating_sub(1);
        (!namespace.is_empty()).then(|| (namespace, format!("{family} {line}")))
    }
}

/// `lines` are what a [`Splitter`] kept.
pub(super) fn render(headers: &[String], lines: &str, own: &OwnPods<'_>) -> String {
    let translated = lines.lines().filter_map(|line| {
        let (family, sample) = line.split_once(' ')?;
        Some((family.parse::<usize>().ok()?, translate(&Sample::parse(sample)?, own)?))
    });
    let mut samples: Vec<_> = translated.collect();
    samples.sort_by_key(|(family, _)| *family);
    let mut text = String::new();
    for family in samples.chunk_by(|one, next| one.0 == next.0) {
        text.extend(headers.get(family[0].0).map(String::as_str));
        text.extend(family.iter().flat_map(|(_, line)| [line, "\n"]));
    }
    text
}

/// `None` unless it is of one of the tenant's pods, containers or claims.
fn translate(sample: &Sample<'_>, own: &OwnPods<'_>) -> Option<String> {
    let in_super = sample.label("namespace");
    let namespace = own.namespace(in_super)?;
    let pod = match sample.label("pod") {
        "" if !sample.label("persistentvolumeclaim").is_empty() => None,
        name => Some(*namespace.pods.get(name)?),
    };
    let mut renamed = Vec::new();
    if let Some(pod) = pod {
        let container = sample.label("container");
        // The first two are the pod as a whole, and its sandbox.
        let is_own =
            matches!(container, "" | "POD") || pod.containers.iter().any(|it| it == container);
        // A control group has the UID of its pod, which may be an earlier one of this name.
        let in_group = |uid: &str| uid.replace('-', "_");
        let is_current = |label: &str| {
            let value = sample.label(label);
            value.is_empty() || in_group(value).contains(&in_group(&pod.copy_uid))
        };
        if !is_own || !["pod_uid", "uid", "id"].into_iter().all(is_current) {
            return None;
        }
        let from = &pod.copy_uid;
        let to = &pod.identity.uid;
        renamed = vec![(from.clone(), to.clone()), (in_group(from), in_group(to))];
    }
    let label = |(key, value): &(&str, &str)| {
        let value = match *key {
            "namespace" => namespace.name.to_owned(),
            "id" | "name" | "pod_uid" | "uid" => (renamed.iter())
                .fold(value.replace(in_super, namespace.name), |it, (from, to)| {
                    it.replace(from, to)
                }),
            _ => (*value).to_owned(),
        };
        format!("{key}=\"{value}\"")
    };
    let labels: Vec<_> = sample.labels.iter().map(label).collect();
    Some(format!("{}{{{}}}{}", sample.name, labels.join(","), sample.rest))
}

#[cfg(test)]
mod tests {
    use sublet_config::PairKey;

    use super::{super::own::sample, *};

    fn filtered(text: &str) -> String {
        let mut splitter = Splitter::default();
        let kept: Vec<_> = text.lines().filter_map(|line| Some(splitter.take(line)?.1)).collect();
        render(
            &splitter.headers,
            &kept.join("\n"),
            &OwnPods::new(&PairKey::chosen("acme"), &sample()),
        )
    }

    #[test]
    fn only_the_tenants_series_pass_and_under_its_own_names() {
        let from_kubelet = r#"# HELP machine_cpu_cores Cores.
# TYPE machine_cpu_cores gauge
machine_cpu_cores{boot_id="b"} 4
# TYPE cpu counter
cpu{container="",id="/",namespace="",pod=""} 9 17
cpu{container="app",id="/kubepods-podcopy_uid.slice/c",namespace="acme-shop",pod="web"} 1 17
cpu{container="",id="/kubepods/podcopy-uid",namespace="acme-shop",pod="web"} 2 17
cpu{container="mesh",id="/kubepods/podcopy-uid/m",namespace="acme-shop",pod="web"} 3 17
cpu{container="app",id="/kubepods/podearlier/c",namespace="acme-shop",pod="web"} 4 17
cpu{container="app",namespace="acme-shop",pod="operators"} 5 17
cpu{container="app",image="a\\\",namespace=\"acme-shop",namespace="globex-shop",pod="web"} 6 17
# TYPE used gauge
used{namespace="acme-shop",persistentvolumeclaim="data"} 7
used{namespace="globex-shop",persistentvolumeclaim="data"} 8
used{container="app",namespace="acme-shop",pod="web",uid="copy-uid"} 9
used{container="app",namespace="acme-shop",pod="web",uid="earlier"} 10
"#;
        let expected = r#"# TYPE cpu counter
cpu{container="app",id="/kubepods-podown_uid.slice/c",namespace="shop",pod="web"} 1 17
cpu{container="",id="/kubepods/podown-uid",namespace="shop",pod="web"} 2 17
# TYPE used gauge
used{namespace="shop",persistentvolumeclaim="data"} 7
used{container="app",namespace="shop",pod="web",uid="own-uid"} 9
"#;
        assert_eq!(filtered(from_kubelet), expected);
    }

    #[test]
    fn no_line_panics_the_filter_or_passes_without_the_tenants_namespace() {
        let parts =
            ["a{", "}", "\"", "\\", ",", "=", "é", "#", " 1", "namespace=\"x\"", "pod=\"web\""];
        let mut random = fastrand::Rng::with_seed(14);
        for _ in 0..5000 {
            let line: String =
                (0..random.usize(..9)).filter_map(|_| random.choice(parts)).collect();
            assert_eq!(filtered(&line), "", "{line}");
        }
    }

    /// Each series that passes is whole, and of the tenant's namespace.
    #[test]
    fn fuzz_kubelet_series() {
        bolero::check!(name = "kubelet_series").with_iterations(0).for_each(|bytes: &[u8]| {
            let Ok(text) = str::from_utf8(bytes) else { return };
            for line in filtered(text).lines().filter(|line| !line.starts_with('#')) {
                assert_eq!(Sample::parse(line).unwrap().label("namespace"), "shop", "{line}");
            }
        });
    }
}
