"""Benchmarks mq against Apache Kafka and kcat."""

import argparse
import json
import math
import resource
import statistics
import sys
import tempfile
import traceback
from pathlib import Path

from bench import chart
from bench.admin import ADMIN_TABLE
from bench.defaults import DEFAULTS_TABLE
from bench.filters import FILTER_TABLE
from bench.growth import GROWTH_TABLE
from bench.growth_cpu import GROWTH_CPU_TABLE
from bench.harness import BenchmarkHarness
from bench.headline import HEADLINE_TABLE
from bench.mirroring import MIRROR_TABLE
from bench.quotas import QUOTA_TABLE
from bench.schemas import SCHEMA_TABLE
from bench.shares import SHARE_TABLE
from bench.wide import WIDE_TABLE
from support.processes import ROOT

CEILING_FRACTION = 0.8
MAX_CEILING_RATIO = 1.1
MAX_STABLE_SPREAD = 2
TABLES = {"defaults": DEFAULTS_TABLE, "headline": HEADLINE_TABLE, "wide": WIDE_TABLE,
          "growth": GROWTH_TABLE + GROWTH_CPU_TABLE, "filters": FILTER_TABLE, "admin": ADMIN_TABLE,
          "schemas": SCHEMA_TABLE, "shares": SHARE_TABLE, "quotas": QUOTA_TABLE, "mirroring": MIRROR_TABLE}


def summarize_samples(row, samples):
    result = {"row": row.name, "unit": row.unit}
    for name, measurements in vars(samples).items():
        if measurements:
            result[name] = statistics.median(measurements)
            result[f"{name}_range"] = [min(measurements), max(measurements)]
    numerator, denominator = ("peer", "mq") if row.lower_is_better else ("mq", "peer")
    result["ratio"] = result[numerator] / result[denominator] if result[denominator] else math.inf
    result["target"] = row.target
    if "ceiling" in result:
        result["ceiling_fraction"] = (result["mq"] / result["ceiling"]) ** (-1 if row.lower_is_better else 1)
    # If mq clearly exceeds the ceiling measurement, that measurement is not the machine's limit and is ignored.
    is_near_ceiling = (row not in DEFAULTS_TABLE
                       and CEILING_FRACTION <= result.get("ceiling_fraction", 0) <= MAX_CEILING_RATIO)
    result["unstable"] = any(max(values) > MAX_STABLE_SPREAD * min(values) for values in (samples.mq, samples.peer))
    result["met"] = not result["unstable"] and (result["ratio"] >= row.target or is_near_ceiling)
    return result


def format_number(measurement):
    return f"{measurement:,.0f}" if measurement >= 100 else f"{measurement:.3g}"


def format_table_row(result):
    range_cells = [f"{format_number(result[name])} ({'-'.join(map(format_number, result[name + '_range']))})"
                   for name in ("mq", "peer")]
    if "mq_memory_mb" in result:
        range_cells[0] += f", in {format_number(result['mq_memory_mb_range'][1])} MB"
    ceiling_cell = (
        f"{format_number(result['ceiling'])} ({result['ceiling_fraction']:.0%})" if "ceiling" in result else ""
    )
    check_result = "no" if not result["met"] else "yes" if result["ratio"] >= result["target"] else "by ceiling"
    if result["unstable"]:
        check_result = "unstable"
    cells = [f"`{result['row']}`", result["unit"], *range_cells, ceiling_cell, f"{format_number(result['ratio'])}×",
             f"{result['target']}×", check_result]
    return f"| {' | '.join(cells)} |"


def main():
    selectable_names = ["all", *TABLES, *(row.name for table in TABLES.values() for row in table)]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", default=["headline"],
                        help=f"a table or a row; headline by default: {', '.join(selectable_names)}")
    parser.add_argument("--json", action="store_true", help="print one JSON object a row")
    parser.add_argument("--runs", type=int, default=3, help="the number of trials of mq and of its peer, for each row")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw the ratios")
    arguments = parser.parse_args()
    if unknown_rows := set(arguments.rows) - set(selectable_names):
        parser.error(f"no such row: {', '.join(unknown_rows)}")

    if not arguments.json:
        print("| row | unit | mq | peer | ceiling | ratio | target | met |\n" + "|---" * 8 + "|")
    selected_rows = [row for name, table in TABLES.items() for row in table
                     if {"all", name, row.name} & set(arguments.rows)]
    max_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_descriptors, max_descriptors))
    results, failed_rows = [], []
    # In the build directory, because the temporary directory may be in memory.
    with tempfile.TemporaryDirectory(dir=ROOT / "build", prefix="bench-") as directory:
        harness = BenchmarkHarness(Path(directory), arguments.runs)
        try:
            for row in selected_rows:
                try:
                    results.append(summarize_samples(row, row.measure(harness)))
                except Exception:  # A run takes hours, so the other rows are still measured.
                    traceback.print_exc()
                    failed_rows.append(row.name)
                    harness.destroy_clusters()
                    continue
                print(json.dumps(results[-1]) if arguments.json else format_table_row(results[-1]), flush=True)
        finally:
            harness.destroy_clusters()
    if arguments.chart:
        arguments.chart.write_text(chart.draw_chart([result for result in results if not result["unstable"]]))
    if failed_rows:
        sys.exit(f"these rows failed: {', '.join(failed_rows)}")


if __name__ == "__main__":
    main()
