//! Measures the figures of docs/memory.md: spilling against official DuckDB, interrupts, and the cost of planning.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use merganser_driver::Shell;
use merganser_test::library::Database;
use merganser_test::workloads::{self, BYTES_PER_ROW, FORCE, Workload};
use merganser_test::{OFFICIAL_SHELL, SHELL, built};

const NATIVE: &str = ", native";
const INTERRUPTS_PER_QUERY: u32 = 6;

#[derive(Parser)]
#[command(about = "Measures the operators at their limits")]
struct Options {
    what: Measurement,
    /// The memory limit in MB. The inputs are five times as large
    #[arg(long, default_value_t = 200)]
    limit: u64,
    /// Only the workloads whose operator and name contain this text
    #[arg(long, default_value = "")]
    only: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Measurement {
    Spilling,
    Interrupts,
    Planning,
    Overhead,
}

impl Options {
    fn rows(&self) -> u64 {
        5 * self.limit * 1_000_000 / BYTES_PER_ROW
    }
}

/// The seconds that a shell takes, and its peak resident memory as a multiple of the limit. Or its error.
fn spill(binary: &str, forced: bool, workload: &Workload, options: &Options) -> Result<String> {
    let mut shell = Shell::start(&built(binary), &[format!("SET memory_limit = '{}MB'", options.limit)])?;
    let setup = workloads::setup(shell.folder(), options.rows());
    shell.run(&if forced { format!("{FORCE} {setup}") } else { setup })?;
    let native = binary == SHELL && !shell.uses(workload.operator, workload.sql)?;
    ensure!(!(forced && native), "the plan lacks {}", workload.operator);
    shell.reset_peak_memory()?;
    let reply = match shell.run(workload.sql) {
        Ok(reply) => reply,
        Err(error) => return Ok(error.to_string().split(':').next().unwrap_or_default().to_owned()),
    };
    let peak = shell.peak_memory()? as f64 / (options.limit as f64 * 1e6);
    ensure!(reply.rows()? == shell.rows(workload.oracle)?, "{binary} gives a wrong answer");
    Ok(format!("{:.1} s, {peak:.2}×{}", reply.elapsed.as_secs_f64(), if native { NATIVE } else { "" }))
}

/// The longest wait for a query to return, over interrupts that are spread evenly through its run.
fn slowest_interrupt(workload: &Workload, rows: u64, limit: &str) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let database = Database::in_memory();
    let connection = database.connect();
    connection.rows(&format!("{FORCE} {limit}; {}", workloads::setup(folder.path(), rows)));
    ensure!(connection.uses(workload.operator, workload.sql), "the plan lacks {}", workload.operator);
    let start = Instant::now();
    connection.rows(workload.sql);
    let step = start.elapsed() / (INTERRUPTS_PER_QUERY + 1);
    let waits = (1..=INTERRUPTS_PER_QUERY).map(|i| connection.interrupt_after(workload.sql, step * i).1);
    Ok(format!("{} ms", waits.max().unwrap_or_default().as_millis()))
}

fn planning() -> Result<()> {
    let mut shell = Shell::start(&built(SHELL), &[workloads::STEPS.into()])?;
    println!("| Leaves | AGGJOIN off | AGGJOIN forced |");
    for leaves in [16, 32, 64, 128, 256] {
        let mut best = |mode| -> Result<u128> {
            shell.run(&format!("SET aggjoin_mode = '{mode}'"))?;
            let mut best = Duration::MAX;
            for _ in 0..3 {
                best = best.min(shell.run(&format!("PREPARE p AS {}", workloads::chain(leaves)))?.elapsed);
            }
            Ok(best.as_millis())
        };
        println!("| {leaves} | {} ms | {} ms |", best("off")?, best("force")?);
    }
    Ok(())
}

/// What our optimizer hooks add to queries that they leave alone, on a table so small that planning is most of the time.
fn overhead() -> Result<()> {
    const PAIRS: usize = 3000;
    let queries = [
        ("A filter", "SELECT target FROM steps WHERE source = 7"),
        ("A GROUP BY", "SELECT source % 2, sum(target) FROM steps GROUP BY ALL"),
        ("A join", "SELECT b.target FROM steps a JOIN steps b ON a.target = b.source WHERE a.source = 7"),
        (
            "An aggregate over a join, declined",
            "SELECT a.source % 2, sum(b.target) FROM steps a JOIN steps b ON a.target = b.source GROUP BY ALL",
        ),
    ];
    let database = Database::in_memory();
    let connection = database.connect();
    connection.rows(&format!("SET threads = 1; {}", workloads::STEPS));
    println!("| Query | Time without the hooks | Added |");
    for (name, sql) in queries {
        ensure!(!connection.uses("AGGJOIN", sql), "{name} is fused");
        let time = |disabled: &str| {
            connection.rows(&format!("SET disabled_optimizers = '{disabled}'"));
            let start = Instant::now();
            connection.rows(sql);
            start.elapsed().as_secs_f64()
        };
        let mut pairs: Vec<_> = (0..PAIRS).map(|_| (time("extension"), time(""))).collect();
        pairs.sort_by(|a, b| (a.1 / a.0).total_cmp(&(b.1 / b.0)));
        let (without, with) = pairs[PAIRS / 2];
        println!("| {name} | {:.2} ms | {:.1}% |", without * 1e3, 100.0 * (with / without - 1.0));
    }
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    let row = |header: &str, measure: &dyn Fn(&Workload) -> Result<Vec<String>>| {
        println!("| Workload | {header} |");
        for workload in &workloads::ALL {
            let name = format!("{}, {}", workload.operator, workload.name);
            if name.contains(&options.only) {
                println!("| {name} | {} |", measure(workload)?.join(" | "));
            }
        }
        Ok(())
    };
    let limited = format!("SET memory_limit = '{}MB'", options.limit);
    match options.what {
        Measurement::Spilling => row("Official | Merganser | Forced", &|workload| {
            let (official, ours) =
                (spill(OFFICIAL_SHELL, false, workload, &options)?, spill(SHELL, false, workload, &options)?);
            let forced = if ours.ends_with(NATIVE) { spill(SHELL, true, workload, &options)? } else { String::new() };
            Ok(vec![official, ours, forced])
        }),
        Measurement::Interrupts => row("In memory | Spilling", &|workload| {
            let slowest = |limit| slowest_interrupt(workload, options.rows(), limit);
            Ok(vec![slowest("RESET memory_limit")?, slowest(&limited)?])
        }),
        Measurement::Planning => planning(),
        Measurement::Overhead => overhead(),
    }
}
