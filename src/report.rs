//! Results as a person reads them.

use std::io::{Result, Write};

use sublet_cluster::Printable;
use sublet_fleet::Checked;
use sublet_patroller::Report;
use sublet_syncer::Unpaired;
use tabwriter::TabWriter;

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn checks(out: &mut impl Write, checked: &[Checked]) -> Result<()> {
    for Checked { subject, problems } in checked {
        writeln!(out, "{subject}: {}", if problems.is_empty() { "ok" } else { "failed" })?;
        problems.iter().try_for_each(|problem| writeln!(out, "  {problem}"))?;
    }
    Ok(())
}

pub(crate) fn patrols(out: &mut impl Write, reports: &[Report], unpaired: &[Unpaired]) -> Result<()> {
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
            let object = [line.namespace.as_str(), &line.name].join("/");
            let result = line.problem.as_deref().unwrap_or(if line.repaired { "done" } else { "not tried" });
            let (finding, object) = (line.finding.as_str(), Printable(object.trim_start_matches('/')));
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
