#include "daemon/compile/launcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/files.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"

namespace kjit::compile {
namespace {

struct ArgumentType {
  std::string spelling;  // in C++
  std::uint32_t bytes;
  std::string_view header{};
};

ArgumentType argument_type(std::string_view name) {
  static const std::map<std::string_view, ArgumentType> numbers{
      {"f64", {"double", 8}},
      {"f32", {"float", 4}},
      {"f16", {"__half", 2, "cuda_fp16.h"}},
      {"bf16", {"__nv_bfloat16", 2, "cuda_bf16.h"}},
      {"f8e4m3", {"__nv_fp8_e4m3", 1, "cuda_fp8.h"}},
      {"f8e5m2", {"__nv_fp8_e5m2", 1, "cuda_fp8.h"}},
      {"f8e4m3fnuz", {"uint8_t", 1}},
      {"i8", {"int8_t", 1}},
      {"i16", {"int16_t", 2}},
      {"i32", {"int32_t", 4}},
      {"i64", {"int64_t", 8}},
      {"u8", {"uint8_t", 1}},
      {"u16", {"uint16_t", 2}},
      {"u32", {"uint32_t", 4}},
      {"u64", {"uint64_t", 8}},
      {"bool", {"bool", 1}},
      {"null", {"decltype(nullptr)", 8}},
      {"table", {"kjit_launcher::Table", 8}},
      {"stream", {"kjit_launcher::Stream", 8}}};
  if (std::uint32_t size = 0;
      name.starts_with("bytes") &&
      std::from_chars(name.begin() + 5, name.end(), size).ptr == name.end() && size > 0)
    return {fmt::format("kjit_launcher::Bytes<{}>", size), size};
  const bool is_pointer = name.ends_with('*');
  const auto found = numbers.find(trim(name.substr(0, name.size() - (is_pointer ? 1 : 0))));
  if (found == numbers.end())
    reject("'{}' is not a launcher's argument type, such as f32*, i32, stream or bytes16", name);
  const ArgumentType& number = found->second;
  return is_pointer ? ArgumentType{number.spelling + "*", 8, number.header} : number;
}

struct Call {
  std::string function;
  std::vector<ArgumentType> arguments{};
};

Call call_of(const Job& job) {
  const std::string_view entry = trim(job.entries[0]);
  const std::size_t open = entry.rfind('(');
  if (!entry.ends_with(')') || open == std::string_view::npos)
    reject("the launcher '{}' needs its argument types, as in run<64>(f32*, i32, stream)", entry);
  Call call{std::string(entry.substr(0, open))};
  for (const std::string& name : split(entry.substr(open + 1, entry.size() - open - 2), ','))
    call.arguments.push_back(argument_type(trim(name)));
  return call;
}

}  // namespace

std::string launcher_unit(const Job& job) {
  const Call call = call_of(job);
  protocol::Program program = job.program;
  program.text += "\n\n";
  for (const ArgumentType& argument : call.arguments) {
    if (!argument.header.empty()) program.text += fmt::format("#include <{}>\n", argument.header);
  }
  Job whole{program, job.entries, {}, {}, job.extra_headers, job.files, job.is_user_file};
  whole.extra_headers.emplace_back("kjit/launcher.h");
  return translation_unit(
      whole,
      fmt::format("{}KJIT_LAUNCHER(({}), {})\n", line_directive(1, "<launcher>"),
                  join(call.arguments, ", ", [](const ArgumentType& one) { return one.spelling; }),
                  call.function));
}

std::vector<std::string> launcher_options() {
  return {"-fPIC", "-ffunction-sections", "-fdata-sections"};
}

std::vector<std::string> launcher_link_options() {
  write_file("exports.txt", "{ global: kjit_launch; local: *; };\n");
  return {"--version-script=exports.txt", "--gc-sections", "--strip-all"};
}

CompileResult built_launcher(const Job& job, std::string binary, KernelInfo info) {
  const Call call = call_of(job);
  info.is_launcher = true;
  info.lowered_name = call.function;
  for (const ArgumentType& argument : call.arguments)
    info.parameter_bytes.push_back(argument.bytes);
  return {.binary = std::move(binary), .kernels = {std::move(info)}};
}

}  // namespace kjit::compile
