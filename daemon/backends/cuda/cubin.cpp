#include "daemon/backends/cuda/cubin.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <map>

#include "base/text.hpp"
#include "runtime/elf_file.hpp"

namespace kjit::backends::cuda {
namespace {

// The number just before `unit` in `line`, or 0.
std::uint32_t number_before(std::string_view line, std::string_view unit) {
  const std::size_t end = line.find(unit);
  if (end == std::string_view::npos) return 0;
  const std::string_view before = line.substr(0, end);
  const std::string_view digits = before.substr(before.rfind(' ') + 1);
  std::uint32_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number);
  return number;
}

struct Report {
  std::map<std::string, KernelInfo> functions;
  std::vector<std::string> other_lines;
};

Report parse_log(std::string_view log) {
  constexpr std::string_view heading = "Function properties for ";
  Report report;
  KernelInfo ignored;
  KernelInfo* current = &ignored;
  for (const std::string& line : split(log, '\n')) {
    if (const std::size_t at = line.find(heading); at != std::string::npos) {
      current = &report.functions[std::string(trim(line.substr(at + heading.size())))];
    } else if (contains(line, " bytes stack frame, ")) {
      current->stack_bytes = number_before(line, " bytes stack frame");
      current->spill_bytes = number_before(line, " bytes spill stores");
    } else if (line.starts_with("ptxas info") && contains(line, " Used ")) {
      current->registers = number_before(line, " registers");
      current->shared_bytes = number_before(line, " bytes smem");
    } else if (!line.starts_with("ptxas info") || contains(line, ": (C")) {  // (C7510) is advice
      report.other_lines.push_back(line);
    }
  }
  return report;
}

template <class T>
T read_at(std::string_view bytes, std::size_t offset) {
  T value{};
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

// An .nv.info section is a sequence of records: a format byte, an attribute byte, and two bytes
// that are the payload's size where the format is `sized`.
template <class Visit>
void for_each_attribute(std::string_view info, Visit visit) {
  constexpr char sized = 0x04;
  while (info.size() >= 4) {
    const std::size_t length = info[0] == sized ? read_at<std::uint16_t>(info, 2) : 0;
    const std::string_view payload = info.substr(4, length);
    visit(info[1], payload);
    info.remove_prefix(4 + payload.size());
  }
}

// From the kernel's own section. A parameter's payload has its ordinal at byte 4, and its size in
// the word at byte 8.
void read_attributes(std::string_view info, KernelInfo& kernel) {
  constexpr char parameter = 0x17;        // the size is in the top 14 bits
  constexpr char large_parameter = 0x45;  // for over 4 KB of parameters; size in the low 16 bits
  constexpr char launch_bounds = 0x05;    // three words: x, y and z
  std::vector<std::uint32_t>& sizes = kernel.parameter_bytes;
  for_each_attribute(info, [&](char attribute, std::string_view payload) {
    if (attribute == parameter || attribute == large_parameter) {
      const std::size_t ordinal = read_at<std::uint16_t>(payload, 4);
      const auto word = read_at<std::uint32_t>(payload, 8);
      sizes.resize(std::max(sizes.size(), ordinal + 1));
      sizes[ordinal] = attribute == parameter ? word >> 18 : word & 0xffff;
    } else if (attribute == launch_bounds) {
      const auto [x, y, z] = read_at<std::array<std::uint32_t, 3>>(payload, 0);
      kernel.max_threads = x * y * z;
    }
  });
}

// In the section that all kernels share, a payload is the index of a symbol and then a value.
void read_resources(const runtime::ElfFile& cubin, KernelInfo& kernel) {
  constexpr char stack_size = 0x12;
  constexpr char register_count = 0x2f;
  const std::vector<runtime::ElfFile::Symbol> symbols = cubin.symbols();
  for_each_attribute(
      cubin.section(".nv.info").value_or(""), [&](char attribute, std::string_view payload) {
        const auto [symbol, value] = read_at<std::array<std::uint32_t, 2>>(payload, 0);
        if (symbol >= symbols.size() || symbols[symbol].name != kernel.lowered_name) return;
        if (attribute == stack_size) kernel.stack_bytes = value;
        if (attribute == register_count) kernel.registers = value;
      });
  // Where the system reserves part of a block's shared memory, the section includes that part.
  const std::uint64_t reserved =
      1024 * std::ranges::count(cubin.sections(), ".nv.shared.reserved.0",
                                &runtime::ElfFile::Section::name);
  for (const runtime::ElfFile::Section& section : cubin.sections()) {
    if (section.name == ".nv.shared." + kernel.lowered_name && section.size > reserved)
      kernel.shared_bytes = static_cast<std::uint32_t>(section.size - reserved);
  }
}

}  // namespace

compile::CompileResult describe_cubin(std::string cubin, std::string_view log,
                                      std::span<const std::string> entries,
                                      std::span<const std::string> lowered_names) {
  Report report = parse_log(log);
  const runtime::ElfFile elf(cubin);
  compile::CompileResult result;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::string& name = lowered_names[i];
    const std::optional<std::string_view> info = elf.section(".nv.info." + name);
    if (!info) return compile::not_a_kernel(entries[i]);

    KernelInfo& kernel = result.kernels.emplace_back(report.functions[name]);
    kernel.lowered_name = name;
    read_attributes(*info, kernel);
    std::vector<std::string> lines = report.other_lines;
    std::erase_if(lines, [&](const std::string& line) {
      return std::any_of(lowered_names.begin(), lowered_names.end(), [&](const std::string& other) {
        return other != name && contains(line, fmt::format("'{}'", other));
      });
    });
    kernel.log = join(lines, "\n");
  }
  result.binary = std::move(cubin);
  return result;
}

compile::CompileResult describe_cubin(const std::string& cubin,
                                      const std::string& lowered_name) try {
  compile::CompileResult result = describe_cubin(cubin, "", {&lowered_name, 1}, {&lowered_name, 1});
  if (result.kernels.empty())
    return {.log = fmt::format("error: the cubin has no kernel whose mangled name is {}",
                               lowered_name)};
  read_resources(runtime::ElfFile(cubin), result.kernels[0]);
  return result;
} catch (const Error& error) {
  return {.log = fmt::format("error: this is not a cubin: {}", error.what())};
}

KernelInfo most_resources(std::string_view log) {
  KernelInfo most;
  for (const auto& [name, function] : parse_log(log).functions)
    compile::raise_resources(most, function);
  return most;
}

std::string without_resource_lines(std::string_view log) {
  return join(parse_log(log).other_lines, "\n");
}

}  // namespace kjit::backends::cuda
