#include "tools/diagnosis/disassembly.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/fd.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "runtime/cuda/toolkits.hpp"
#include "runtime/elf_file.hpp"
#include "runtime/hip/runtime_api.hpp"

namespace kjit::diagnosis {
namespace {

struct Kind {
  const char* name;
  const char* opcodes;  // how they start: NVIDIA's in capitals, and AMD's in lower case
};

// An instruction is of the first kind that matches it.
constexpr Kind kinds[] = {
    {"tensor core",
     "HMMA IMMA DMMA QMMA BMMA HGMMA IGMMA QGMMA UTC v_mfma v_smfmac v_wmma v_swmmac"},
    {"asynchronous copy", "LDGSTS UTMA UBLK global_load_lds"},
    {"global load", "LDG. LD. global_load buffer_load flat_load"},
    {"global store", "STG ST. global_store buffer_store flat_store"},
    {"shared load", "LDS ds_read ds_load"},
    {"shared store", "STS ds_write ds_store"},
    {"local memory", "LDL STL scratch_"},
    {"constant load", "LDC ULDC s_load s_buffer_load"},
    {"atomic",
     "ATOM RED. REDG global_atomic buffer_atomic flat_atomic ds_add ds_max ds_min ds_cmpst"},
    {"shuffle and vote",
     "SHFL VOTE MATCH REDUX ds_bpermute ds_permute ds_swizzle v_readlane v_permlane"},
    {"barrier and wait",
     "BAR MEMBAR FENCE SYNCS DEPBAR LDGDEPBAR WARPSYNC WARPGROUP UCGABAR s_barrier s_wait"},
    {"branch", "BRA BRX JMP CALL RET EXIT BSSY BSYNC BREAK s_branch s_cbranch s_endpgm s_setpc"},
    {"conversion", "F2F F2I I2F I2I FRND v_cvt"},
    {"special function", "MUFU v_rcp v_rsq v_sqrt v_exp v_log v_sin v_cos"},
    {"move",
     "MOV UMOV IMAD.MOV HFMA2.MMA SEL USEL PRMT S2R S2UR CS2R R2UR v_mov s_mov v_cndmask v_accvgpr "
     "v_perm"},
    {"f64", "DFMA DADD DMUL DSETP _f64"},
    {"f32", "FFMA FADD FMUL FSET FSEL FMNMX FCHK _f32"},
    {"f16 and bf16", "HFMA HADD HMUL HSET HMNMX _f16 _bf16"},
    {"integer and other", ""}};

// AMD's arithmetic names its type last, so a pattern that starts with '_' may be anywhere.
bool is_of_kind(const std::string& opcode, const Kind& kind) {
  const std::vector<std::string> patterns = split(kind.opcodes, ' ');
  return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return pattern[0] == '_' ? contains(opcode, pattern)
                                    : (opcode + ".").starts_with(pattern);
         });
}

// A line is "/*0010*/ @P0 FFMA R1, R2, R3, R1 ;" or "\tv_mul_f32_e32 v1, v2, v3". Empty for any
// other line, and for padding.
std::string opcode_in(const std::string& line) {
  for (const std::string& word : split(replace_all(line, "\t", " "), ' ')) {
    if (!line.starts_with('\t') && !trim(line).starts_with("/*")) break;
    if (word.starts_with("/*") || word.starts_with('@')) continue;
    const std::string opcode = word.substr(0, word.find(';'));
    const bool is_padding = opcode == "NOP" || opcode == "s_nop" || opcode == "s_code_end";
    return is_padding || opcode.starts_with('.') ? "" : opcode;
  }
  return "";
}

std::string run_on(std::vector<std::string> command, const std::string& binary) {
  const Fd file = memory_file(binary);
  command.push_back(file.proc_path());
  const Output output = run_and_capture({command});
  if (output.status != 0)
    throw Error(
        ErrorCode::unavailable,
        fmt::format("{} {}: {}", command[0], describe_exit(output.status), trim(output.text)));
  return output.text;
}

std::string nvidia_listing(const std::string& cubin, const std::string& lowered_name) {
  const std::string program = runtime::cuda::find_tool("nvdisasm");
  if (program.empty()) {
    throw Error(ErrorCode::unavailable,
                "nvdisasm was not found; it comes with the CUDA toolkit, or with `conda install -c "
                "conda-forge cuda-nvdisasm`");
  }
  const std::string all = run_on({program, "--print-code"}, cubin);
  const std::size_t start = all.find(fmt::format("\n.text.{}:", lowered_name));
  if (start == std::string::npos) return "";
  return std::string(
      trim(std::string_view(all).substr(start, all.find("\n//------", start) - start)));
}

std::string amd_listing(const std::string& code_object, const std::string& lowered_name) {
  std::string program;
  for (const std::string& prefix : runtime::hip::rocm_prefixes()) {
    if (program.empty()) program = find_program(prefix + "/llvm/bin/llvm-objdump");
  }
  if (program.empty()) program = find_program("llvm-objdump");
  if (program.empty())
    throw Error(ErrorCode::unavailable, "llvm-objdump was not found; it comes with ROCm");
  const std::string all = run_on({program, "--disassemble-symbols=" + lowered_name}, code_object);
  return all.substr(std::min(all.find(fmt::format("<{}>:", lowered_name)), all.size()));
}

}  // namespace

std::string disassemble(Backend backend, const std::string& binary,
                        const std::string& lowered_name) {
  return (backend == Backend::cuda ? nvidia_listing : amd_listing)(binary, lowered_name);
}

std::vector<NamedValue> instruction_mix(const std::string& listing) {
  std::map<std::string, std::size_t> counts;
  for (const std::string& line : split(listing, '\n')) ++counts[opcode_in(line)];
  counts.erase("");
  std::vector<NamedValue> mix{{"instructions", ""}};
  std::size_t total = 0;
  for (const Kind& kind : kinds) {
    std::size_t count = 0;
    std::pair<std::size_t, std::string> commonest;
    std::erase_if(counts, [&](const auto& counted) {
      if (!is_of_kind(counted.first, kind)) return false;
      count += counted.second;
      commonest = std::max(commonest, {counted.second, counted.first});
      return true;
    });
    mix.push_back({fmt::format("  {}", kind.name),
                   count == 0 ? "" : fmt::format("{} ({})", count, commonest.second)});
    total += count;
  }
  mix[0].value = std::to_string(total);
  return mix;
}

std::string embedded_ptx(const std::string& cubin, const std::string& lowered_name) {
  const runtime::ElfFile elf(cubin);
  std::string ptx;
  for (const runtime::ElfFile::Section& section : elf.sections()) {
    if (section.name.starts_with(".nv_debug_ptx_txt"))
      ptx += join(split(section.contents, '\0'), "\n");
  }
  const std::size_t start = ptx.find(fmt::format(".entry {}(", lowered_name));
  if (start == std::string::npos) return "";
  const std::size_t next = std::min(ptx.find(".entry ", start + 1), ptx.size());
  return ptx.substr(start, ptx.rfind('}', next) + 1 - start);
}

}  // namespace kjit::diagnosis
