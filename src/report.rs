//! Results as a person reads them.

use std::io::{Result, Write};

use sublet_cluster::Printable;
use sublet_config::Config;
use sublet_fleet::{Checked, Status};
use sublet_patroller::Report;
use sublet_syncer::{Difference, Explanation, PairStatus, QuotaUse, SleepStatus, Unpaired};
use tabwriter::TabWriter;

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn checks(out: &mut impl Write, config: &Config, checked: &[Checked]) -> Result<()> {
    writeln!(
        out,
        "config: ok ({} and {})",
        count(config.supers.len(), "super"),
        // Discovered ones are only among what was checked.
        count(
            config
                .pairs
                .len()
                .max(checked.iter().filter(|it| it.subject.starts_with("pair ")).count()),
            "pair"
        )
    )?;
    for Checked { subject, problems, warnings, .. } in checked {
        writeln!(out, "{subject}: {}", if problems.is_empty() { "ok" } else { "failed" })?;
        for problem in problems {
            writeln!(out, "  {problem}")?;
        }
        for warning in warnings {
            writeln!(out, "  warning: {warning}")?;
        }
    }
    Ok(())
}

fn object(namespace: &str, name: &str) -> String {
    Printable([namespace, name].join("/").trim_start_matches('/')).to_string()
}

pub(crate) fn status(out: &mut impl Write, status: &Status) -> Result<()> {
    let mut table = TabWriter::new(&mut *out);
    writeln!(
        table,
        "PAIR\tSTATE\tREPLICA\tPODS\tOBJECTS\tBACKLOG\tWAITING\tDROPPED\tHELD\tEXPOSED\tVERSION\tPROFILE"
    )?;
    for pair in &status.pairs {
        let name = Printable(&pair.pair);
        let state = Printable(&pair.state);
        let replica = Printable(pair.replica.as_deref().unwrap_or("-"));
        let version = Printable(pair.version.as_deref().unwrap_or("-"));
        let profile = Printable(pair.profile.as_deref().unwrap_or("-"));
        let counts = [*pair.objects.get("Pod").unwrap_or(&0), pair.objects.values().sum()];
        let is_unseen = pair.sleep.as_ref().is_some_and(|sleep| sleep.asleep_since.is_some());
        let [pods, objects] = counts.map(|it| if is_unseen { "-".into() } else { it.to_string() });
        let PairStatus { backlog, waiting_count, dropped_count, held_count, exposed_count, .. } =
            pair;
        writeln!(
            table,
            "{name}\t{state}\t{replica}\t{pods}\t{objects}\t\
             {backlog}\t{waiting_count}\t{dropped_count}\t{held_count}\t{exposed_count}\t\
             {version}\t{profile}"
        )?;
    }
    if status.pairs.iter().any(|pair| !pair.quota.is_empty()) {
        writeln!(table, "\nPAIR\tQUOTA\tUSED\tLIMIT")?;
    }
    for pair in &status.pairs {
        for QuotaUse { resource, used, limit, .. } in &pair.quota {
            let cells = [&pair.pair, resource, used, limit].map(|it| Printable(it).to_string());
            writeln!(table, "{}", cells.join("\t"))?;
        }
    }
    if status.pairs.iter().any(|pair| pair.sleep.is_some()) {
        writeln!(table, "\nPAIR\tLAST WAKE\tSLEEP")?;
    }
    for (pair, sleep) in status.pairs.iter().filter_map(|it| Some((it, it.sleep.as_ref()?))) {
        let cells = [&pair.pair, &last_wake(sleep), &sleep_in_words(&pair.state, sleep)];
        writeln!(table, "{}", cells.map(|it| Printable(it).to_string()).join("\t"))?;
    }
    for pair in &status.pairs {
        let lists = [
            ("exposed", &pair.exposed),
            ("held", &pair.held),
            ("dropped", &pair.dropped),
            ("waiting", &pair.waiting),
        ];
        if pair.reason.is_some() || lists.iter().any(|(_, list)| !list.is_empty()) {
            let reason = Printable(pair.reason.as_deref().unwrap_or_default());
            let heading = format!("pair {}: {reason}", Printable(&pair.pair));
            writeln!(table, "\n{}", heading.trim_end())?;
        }
        for (state, stuck) in
            lists.iter().flat_map(|(state, list)| list.iter().map(move |stuck| (state, stuck)))
        {
            writeln!(
                table,
                "  {state}\t{}\t{}\t{}",
                Printable(&stuck.kind),
                object(&stuck.namespace, &stuck.name),
                Printable(&stuck.reason)
            )?;
        }
    }
    table.flush()?;
    if status.names_hidden {
        writeln!(
            out,
            "Objects' names are hidden. They need a --token that may list all of super's pods."
        )?;
    }
    if let Some(error) = &status.config_error {
        writeln!(out, "The config is broken, and the old one runs: {}", Printable(error))?;
    }
    for error in &status.discovery_errors {
        writeln!(out, "Not discovered: {}", Printable(error))?;
    }
    patrols(out, &[], &status.unpaired)
}

fn last_wake(sleep: &SleepStatus) -> String {
    match (&sleep.last_wake_cause, sleep.last_wake_seconds) {
        (Some(cause), Some(seconds)) => format!("{cause}, in {seconds:.1} s"),
        _ => "-".into(),
    }
}

fn sleep_in_words(state: &str, sleep: &SleepStatus) -> String {
    let cause = sleep.wakes_for.as_deref().unwrap_or_default();
    let words = match (sleep.sleeps_at, sleep.asleep_since, sleep.wakes_at) {
        (Some(at), ..) => format!("idle at {at:.0}, and may then sleep"),
        (_, _, Some(at)) if state == "waking" => format!("waking since {at:.0} ({cause})"),
        (_, Some(since), Some(at)) => format!("asleep since {since:.0}, until {at:.0} ({cause})"),
        (_, Some(since), None) => format!("asleep since {since:.0}"),
        _ => format!("kept awake ({})", sleep.kept_awake_by.as_deref().unwrap_or_default()),
    };
    sleep.detail.iter().fold(words, |words, detail| format!("{words}: {detail}"))
}

pub(crate) fn explanation(out: &mut impl Write, first: &Explanation) -> Result<()> {
    let mut table = TabWriter::new(out);
    for (depth, it) in
        std::iter::successors(Some(first), |effect| effect.cause.as_deref()).enumerate()
    {
        let lead = if depth == 0 { "" } else { "\nThat is, " };
        // What Sublet generates for a namespace has that namespace for its original.
        let is_generated = it.original.namespace.is_empty() && !it.copy.namespace.is_empty();
        let name = if is_generated {
            format!(
                "{} for the namespace {}",
                Printable(&it.copy.name),
                Printable(&it.original.name)
            )
        } else {
            object(&it.original.namespace, &it.original.name)
        };
        writeln!(table, "{lead}{} {name}: {}", it.kind, it.state)?;
        for (side, place) in [("tenant", &it.original), ("super", &it.copy)] {
            let uid = place
                .uid
                .as_deref()
                .map_or("does not exist".into(), |uid| format!("UID {}", Printable(uid)));
            writeln!(table, "  {side}\t{} ({uid})", object(&place.namespace, &place.name))?;
        }
        for reason in &it.reasons {
            writeln!(table, "  why\t{reason}")?;
        }
        for Difference { side, path, has, wants, .. } in &it.diff {
            writeln!(
                table,
                "  diff\t{}",
                Printable(&format!("{path} in {side}: {has} -> {wants}"))
            )?;
        }
        for report in &it.reports {
            writeln!(table, "  copy\t{report}")?;
        }
    }
    table.flush()
}

pub(crate) fn patrols(
    out: &mut impl Write,
    reports: &[Report],
    unpaired: &[Unpaired],
) -> Result<()> {
    for report in reports {
        let summary = match &report.reason {
            Some(reason) => format!("not patrolled: {reason}"),
            None => count(report.findings.len(), "finding"),
        };
        writeln!(out, "pair {}: {summary}", report.pair)?;
        let mut table = TabWriter::new(&mut *out);
        if !report.findings.is_empty() {
            writeln!(table, "  FINDING\tKIND\tOBJECT\tREPAIR\tRESULT")?;
        }
        for line in &report.findings {
            let result =
                line.problem.as_deref().unwrap_or(if line.repaired { "done" } else { "not tried" });
            let finding = line.finding.as_str();
            let object = object(&line.namespace, &line.name);
            writeln!(table, "  {finding}\t{}\t{object}\t{}\t{result}", line.kind, line.repair)?;
        }
        table.flush()?;
    }
    for Unpaired { super_name, key, namespaces, advice } in unpaired {
        writeln!(
            out,
            "super {super_name}: no pair has the key {key}, which has {}: {advice}",
            count(*namespaces, "namespace")
        )?;
    }
    Ok(())
}
