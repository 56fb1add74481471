#pragma once

#include <string>

#include "client/plan/configuration.hpp"
#include "client/plan/scope.hpp"

namespace kjit::sweep {

// `value` came from `expression`, at whose location this fails unless it is a place in a buffer.
Pointer buffer_named_by(const Expression& expression, const Value& value);

const BufferDecl& declaration_of(const KernelDecl& kernel, const std::string& name);

PlannedBuffer evaluate_buffer(const BufferDecl& buffer, const Scope& scope);

// The path of the .npy file `name`. The file must have as many elements as the buffer, and sets its
// count where it has none yet. Checking now finds a mistake before any work is done.
std::string npy_for(BufferSpec& spec, const std::string& name, const Location& location);

}  // namespace kjit::sweep
