#include "daemon/backends/runtime_compiler_api.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "daemon/compile/compiler.hpp"

namespace kjit::backends {

void RuntimeCompilerApi::fail(int status, std::string_view function) const {
  throw Error(ErrorCode::compiler_crash,
              fmt::format("{}: {}", function, error_string.unchecked(status)));
}

bool ran_out_of_resources(std::string_view log) {
  // When ptxas runs out of memory it says so on stderr, and leaves only this summary in the log.
  constexpr std::string_view summary = "ptxas fatal   : Ptx assembly aborted due to errors";
  const std::string rest = replace_all(log, summary, "");
  if (contains(log, summary)) return !contains(rest, "error   :") && !contains(rest, "fatal   :");
  // hipRTC leaves the log empty if it cannot make its temporary folder.
  return log.empty() || contains(lowercase(log), "catastrophic error: out of memory") ||
         contains(log, "error: unable to open output file");
}

void throw_if_out_of_resources(std::string_view log) {
  if (!ran_out_of_resources(log)) return;
  throw Error(
      ErrorCode::compiler_crash,
      fmt::format("the compiler gave up, probably for want of memory or disk space\n{}", log));
}

RuntimeProgram::RuntimeProgram(const RuntimeCompilerApi& api, const std::string& name,
                               const std::string& text, std::span<const NamedValue> headers,
                               std::span<const std::string> entries)
    : api_(api) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const NamedValue& header : headers) {
    names.push_back(header.name.c_str());
    texts.push_back(header.value.c_str());
  }
  api.create(&handle_, text.c_str(), name.c_str(), static_cast<int>(headers.size()), texts.data(),
             names.data());
  try {
    for (const std::string& entry : entries) api.add_name(handle_, entry.c_str());
  } catch (const Error&) {
    api.destroy.unchecked(&handle_);
    throw;
  }
}

bool RuntimeProgram::compile(std::span<const std::string> options) {
  const int status = api_.compile.unchecked(handle_, static_cast<int>(options.size()),
                                            compile::c_strings(options).data());
  if (status == 0) return true;
  if (status == RuntimeCompilerApi::compilation_failed) {
    throw_if_out_of_resources(log());
    return false;
  }
  if (status == RuntimeCompilerApi::invalid_option) throw Error(ErrorCode::invalid_argument, log());
  throw Error(ErrorCode::compiler_crash,
              fmt::format("{}\n{}", api_.error_string.unchecked(status), log()));
}

std::string RuntimeProgram::log() const {
  const std::string text = read(api_.log_size, api_.log);
  return std::string(trim(text.substr(0, text.find('\0'))));
}

std::string RuntimeProgram::lowered_name(const std::string& entry) const {
  const char* name = nullptr;
  return api_.lowered_name.unchecked(handle_, entry.c_str(), &name) == 0 ? name : "";
}

std::string RuntimeProgram::read(
    const runtime::VendorApi::Call<int(void*, std::size_t*)>& size,
    const runtime::VendorApi::Call<int(void*, char*)>& contents) const {
  std::size_t bytes = 0;
  size(handle_, &bytes);
  std::string text(bytes, '\0');
  if (bytes > 0) contents(handle_, text.data());
  return text;
}

}  // namespace kjit::backends
