"""Measures what a sharded sweep costs, and from that, models one of a million configurations.

    python3 bench/million.py [--bin build/bin]

It needs one GPU and about a minute. docs/reference/figures.md has the results.
"""

import json
import resource
from dataclasses import dataclass
from typing import Any

from harness import BENCH, Bench, main, report

MILLION = 1_000_000
GEMVS = 240
COPIES = 10
MERGED_SHARDS = 40


@dataclass
class Costs:
    start: float  # seconds a shard; the next three are seconds a configuration
    cold: float
    warm: float
    merge: float
    finalists: int  # of one shard

    def stages(self, gpus: int, each: float) -> tuple[float, float, float]:
        """A shard, the merge, and the finals, in which one GPU takes every shard's finalists."""
        shard = self.start + MILLION / gpus * each
        if gpus == 1:
            return shard, 0, 0
        return shard, MILLION * self.merge, self.start + gpus * self.finalists * each


def run_shard(bench: Bench, copies: int, shard: str, home: str) -> tuple[Any, float]:
    options = ["--set", f"COPY=range({copies})", "--shard", shard]
    return bench.sweep(BENCH / "kernels" / "copies.toml", *options, home=home)


def each_further_configuration(bench: Bench) -> tuple[Any, float]:
    """The larger sweep's results, and the slope between it and the smaller."""
    few = run_shard(bench, 1, "0/1", "few")[1]
    results, many = run_shard(bench, COPIES, "0/1", "many")
    return results, (many - few) / (GEMVS * (COPIES - 1))


def each_merged_result(bench: Bench, shard: Any) -> float:
    """One shard's results, renumbered, stand in for all the shards of a larger sweep."""
    problem = shard["problems"][0]
    problem["parts"] = MERGED_SHARDS
    files = [bench.folder / f"shard-{index}.json" for index in range(MERGED_SHARDS)]
    for index, file in enumerate(files):
        shard["shard"] |= {"index": index, "count": MERGED_SHARDS}
        for place, result in enumerate(problem["results"]):
            result["place"] = place * MERGED_SHARDS + index
        file.write_text(json.dumps(shard))
    merged = bench.folder / "merged.json"
    seconds = bench.run([bench.programs / "kjit", "merge", *files, "--no-confirm", "-o", merged])[1]
    count = MERGED_SHARDS * len(problem["results"])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    size = merged.stat().st_size
    report("a merged result", f"{size / count:.0f} bytes on disk, {peak / count:.0f} in memory")
    return seconds / count


def million(bench: Bench) -> None:
    cold = each_further_configuration(bench)[1]
    shard, warm = each_further_configuration(bench)
    finalists = sum(result["finalist"] for result in shard["problems"][0]["results"])
    merge = each_merged_result(bench, shard)
    start = run_shard(bench, MILLION // GEMVS, "0/100000", "start")[1]
    report("a shard's start, and its finalists", f"{start:.2f} s, {finalists}")
    report("a configuration, cold and warm", f"{cold * 1e3:.2f} ms, {warm * 1e3:.2f} ms")
    report("merging a result", f"{merge * 1e6:.1f} us")
    costs = Costs(start, cold, warm, merge, finalists)
    for caches, each in (("cold", cold), ("warm", warm)):
        for gpus in (1, 8, 512):
            stages = costs.stages(gpus, each)
            terms = " + ".join(f"{seconds:.0f}" for seconds in stages)
            report(f"a million, {caches} caches, GPUs: {gpus}", f"{terms} = {sum(stages):.0f} s")


if __name__ == "__main__":
    main(__doc__, Bench, [million])
