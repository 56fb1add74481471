#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kjit/kjit.hpp"

namespace kjit {
// Names the instances of parameterised tests.
inline void PrintTo(Backend backend, std::ostream* out) { *out << to_string(backend); }  // NOLINT
}  // namespace kjit

namespace kjit::test {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool is_sanitized = true;  // which makes any figure for memory meaningless
#else
inline constexpr bool is_sanitized = false;
#endif

#ifdef __aarch64__
inline constexpr bool is_aarch64 = true;
#else
inline constexpr bool is_aarch64 = false;
#endif

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

std::string project_file(const std::string& path);
std::string built_file(const std::string& name);
// A path under the folder that scripts/setup fills.
std::string toolchain_file(const std::string& name);

// The Error that `work` throws. The test fails where it throws none.
Error error_of(const std::function<void()>& work);

// Polls for up to half a minute.
bool eventually(const std::function<bool()>& condition);

// Skips the test; in CI, where everything but a GPU must be there, fails it.
void lacking(const std::string& what);

struct Finished {
  int status;  // as a shell gives it
  std::string out;
  std::string err;
};

// A folder of its own, which is also the working folder, and a daemon of its own if it starts one.
class Sandbox : public ::testing::Test {
 protected:
  Sandbox();
  ~Sandbox() override;

  std::string path(const std::string& name) const { return folder_ + "/" + name; }
  std::string write(const std::string& name, const std::string& contents) const;
  void set_environment(const std::string& name, const std::string& value);

  Client& client();
  // Stops the daemon, and forgets the client, so that the next reads the environment afresh.
  void restart();

  // Skips the test where this back end cannot compile, or for `require_device`, run.
  static void require_compiler(Backend backend);
  // For hipcc, this switches to the ROCm 7 that scripts/setup unpacks.
  void require_compiler(Backend backend, CompilerKind compiler);
  // Points PYTHONPATH at the PyTorch headers that scripts/setup unpacks.
  void require_torch();
  void require_device(Backend backend);
  static Target target_for(Backend backend);

  pid_t start_kjit(std::vector<std::string> arguments) const;
  Finished kjit(std::vector<std::string> arguments) const;

 private:
  std::string folder_;
  std::map<std::string, std::string> saved_environment_;
  std::optional<Client> client_;
};

// Runs once for each back end that compiles here.
class EachCompiler : public Sandbox, public ::testing::WithParamInterface<Backend> {
 protected:
  void SetUp() override { require_compiler(GetParam()); }
  static Target target() { return target_for(GetParam()); }
};

// Runs on host, and on an NVIDIA GPU where there is one.
class EachDevice : public Sandbox, public ::testing::WithParamInterface<Backend> {
 protected:
  void SetUp() override { require_device(GetParam()); }
  Device& device();
  Kernel compile(const std::string& text, const std::string& entry);

 private:
  std::optional<Device> device_;
};

}  // namespace kjit::test

#define KJIT_FOR_EACH_COMPILER(Suite)                                                     \
  INSTANTIATE_TEST_SUITE_P(Compilers, Suite,                                              \
                           ::testing::Values(Backend::cuda, Backend::hip, Backend::host), \
                           ::testing::PrintToStringParamName())

// Tests whose names start with "Gpu" get the CTest label "gpu".
#define KJIT_FOR_EACH_DEVICE(Suite)                                      \
  INSTANTIATE_TEST_SUITE_P(Cpu, Suite, ::testing::Values(Backend::host), \
                           ::testing::PrintToStringParamName());         \
  INSTANTIATE_TEST_SUITE_P(Gpu, Suite, ::testing::Values(Backend::cuda), \
                           ::testing::PrintToStringParamName())
