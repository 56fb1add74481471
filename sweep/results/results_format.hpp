#pragma once

#include <array>
#include <string_view>

#include "kjit/sweep/results.hpp"

// What the reader and the writer of results must agree on.
namespace kjit::sweep {

inline constexpr int results_format = 1;

inline constexpr std::array<std::string_view, 9> status_names{
    "ok",      "compiled", "compile_error", "launch_error", "fault",
    "timeout", "wrong",    "pruned",        "skipped"};
inline constexpr std::array<std::string_view, 4> defect_names{"differs", "unwritten",
                                                              "out_of_bounds", "input_changed"};

// Lists the members that are written and read under their own names.
template <class Visit>
void members(Conditions& c, Visit visit) {
  visit("min_clock_mhz", c.min_clock_mhz);
  visit("max_clock_mhz", c.max_clock_mhz);
  visit("memory_clock_mhz", c.memory_clock_mhz);
  visit("retaken_rounds", c.retaken_rounds);
  visit("throttled_rounds", c.throttled_rounds);
  visit("other_processes", c.other_processes);
}

template <class Visit>
void members(Resources& r, Visit visit) {
  visit("registers", r.registers);
  visit("stack_bytes", r.stack_bytes);
  visit("spill_bytes", r.spill_bytes);
  visit("shared_bytes", r.shared_bytes);
}

template <class Visit>
void members(Timing& t, Visit visit) {
  visit("time_us", t.median_us);
  visit("spread", t.spread);
  visit("gb_per_s", t.gb_per_s);
  visit("tflop_per_s", t.tflop_per_s);
  visit("blocks", t.blocks);
  visit("occupancy", t.occupancy);
  visit("copies", t.copies);
  visit("cache_note", t.cache_note);
  visit("launches_per_sample", t.launches_per_sample);
  visit("samples_us", t.samples_us);
}

}  // namespace kjit::sweep
