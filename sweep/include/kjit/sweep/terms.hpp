#pragma once

#include "kjit/spec/file_error.hpp"
#include "kjit/spec/options.hpp"
#include "kjit/spec/value.hpp"

// The values, options and errors of sweep files are part of the sweep API too.
namespace kjit::sweep {

using spec::describe;
using spec::FileError;
using spec::find_value;
using spec::Job;
using spec::List;
using spec::Null;
using spec::Objective;
using spec::parse_shard;
using spec::Pointer;
using spec::Range;
using spec::Role;
using spec::Scalar;
using spec::Setting;
using spec::Settings;
using spec::Shard;
using spec::stored_history;
using spec::Strategy;
using spec::SweepOptions;
using spec::to_string;
using spec::Value;

}  // namespace kjit::sweep
