#pragma once

#include "kjit/sweep/results.hpp"
#include "sweep/results/json_members.hpp"

// The members of results in JSON, as docs/reference/results.md gives them. A problem's `results`
// and a sweep's `problems` are written empty, for a JsonStream to fill.
namespace kjit::sweep {

// `is_split`: the problem's configurations are divided among shards.
void list_members(JsonMembers& json, Result& result, bool is_split = false);
void list_members(JsonMembers& json, ProblemResult& problem, bool is_in_shard = false);
void list_members(JsonMembers& json, Job& job);
void list_members(JsonMembers& json, SweepResult& sweep);

}  // namespace kjit::sweep
