#pragma once

#include "kjit/sweep/results.hpp"
#include "spec/plan/configuration.hpp"

// What --resume takes from stored records.
namespace kjit::sweep {

// False where it calls a library, whose version is not in the key.
bool is_resumable(const spec::Configuration& configuration);

// Takes over what the device found. All that comes from the sweep file stays as it is.
void resume_result(Result& result, const Result& stored);

// Whether every sound result was resumed, so that a stored verdict on them can be too.
bool is_resumable(const ProblemResult& screened);

void resume_verdict(ProblemResult& screened, ProblemResult stored);

}  // namespace kjit::sweep
