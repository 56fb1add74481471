#include <fcntl.h>
#include <fmt/core.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <random>
#include <thread>

#include "base/fd.hpp"
#include "daemon/backends/cuda/toolkit.hpp"
#include "runtime/hip/runtime_api.hpp"
#include "tests/support/sandbox.hpp"
#include "tests/support/toolchain_copy.hpp"

namespace kjit::test {
namespace {

namespace fs = std::filesystem;

struct CompilerState {
  Backend backend;
  bool warm_header;
  CompilerKind compiler = CompilerKind::automatic;
};

// The kernel's second parameter has VALUE bytes, so its layout tells which headers made it.
class Staleness : public Sandbox, public ::testing::WithParamInterface<CompilerState> {
 protected:
  void SetUp() override {
    require_compiler(GetParam().backend, GetParam().compiler);
    write_source("#include <value.h>");
    write("second/value.h", define(1));
  }

  static std::string define(int value) { return fmt::format("#define VALUE {}\n", value); }

  void write_source(const std::string& opening) const {
    write(
        "src/k.cu",
        fmt::format("#include <cuda_fp16.h>\n{}\nstruct Bytes {{ char bytes[VALUE]; }};\ntemplate "
                    "<int> __global__ void k(char* y, Bytes b) {{ *y = b.bytes[0]; }}\n",
                    opening));
  }

  Kernel submit(int instance = 0) {
    return client().compile(Source::file(root_ + "src/k.cu"), "k", template_args(instance),
                            target_for(GetParam().backend),
                            {.include_dirs = {root_ + "first", root_ + "second"},
                             .explain = true,
                             .compiler = GetParam().compiler});
  }

  // Compiles other instances until a precompiled header of the files as they now are has been used.
  void warm_up() {
    if (!GetParam().warm_header) return;
    const std::uint64_t before = client().status().precompiled_header_uses;
    for (int i = 0; i < 3; ++i) submit(++instances_).info();
    ASSERT_GT(client().status().precompiled_header_uses, before);
  }

  KernelInfo expect_value(std::uint32_t value, bool hit) {
    KernelInfo info = submit().info();
    EXPECT_EQ(info.parameter_bytes.at(1), value);
    EXPECT_EQ(info.cache_hit, hit) << info.miss_reason;
    return info;
  }

  void prime(std::uint32_t value) {
    warm_up();
    expect_value(value, false);
    expect_value(value, true);
  }

  void move_checkout_to(const std::string& root) {
    make_directories(path(root));
    for (const char* folder : {"src", "second"})
      fs::rename(path(root_ + folder), path(root + folder));
    root_ = root;
  }

 private:
  std::string root_;
  int instances_ = 0;
};

TEST_P(Staleness, EditedHeaderWithSameSizeAndMtimeRecompiles) {
  // Only a file that has settled is vouched for by its stamp, and that is the path to test.
  std::this_thread::sleep_for(std::chrono::milliseconds(3100));
  prime(1);
  const fs::file_time_type modified = fs::last_write_time(path("second/value.h"));
  fs::last_write_time(write("second/value.h", define(2)), modified);
  EXPECT_THAT(expect_value(2, false).miss_reason, HasSubstr("second/value.h has changed"));
}

TEST_P(Staleness, NestedMacroOnlyHeaderCountsAndGoingBackHits) {
  write("second/value.h", "#include \"deep/nested.h\"\n");
  write("second/deep/nested.h", define(3));
  prime(3);
  write("second/deep/nested.h", define(4));
  expect_value(4, false);
  write("second/deep/nested.h", define(3));
  expect_value(3, true);
}

TEST_P(Staleness, NewHeaderThatShadowsAnotherRecompiles) {
  prime(1);
  write("first/value.h", define(5));  // its folder did not exist either
  expect_value(5, false);
  fs::remove(path("first/value.h"));
  submit().info();
  warm_up();
  write("first/value.h", define(6));
  expect_value(6, false);
}

TEST_P(Staleness, HasIncludeSeesAHeaderComeAndGo) {
  write("second/value.h",
        "#if __has_include(<extra.h>)\n" + define(7) + "#else\n" + define(8) + "#endif\n");
  prime(8);
  write("second/extra.h", "");
  EXPECT_THAT(expect_value(7, false).miss_reason, HasSubstr("extra.h exists now"));
  fs::remove(path("second/extra.h"));
  expect_value(8, true);
}

TEST_P(Staleness, RetargetedSymlinkRecompiles) {
  write("a/inner.h", define(9));
  write("b/inner.h", define(10));
  write("second/value.h", "#include \"link/inner.h\"\n");
  fs::create_directory_symlink(path("a"), path("second/link"));
  prime(9);
  fs::remove(path("second/link"));
  fs::create_directory_symlink(path("b"), path("second/link"));
  expect_value(10, false);
}

TEST_P(Staleness, LinkThatBecomesACopyRecompiles) {
  write("second/a.h", "#pragma once\n#ifdef VALUE\n#undef VALUE\n" + define(2) + "#else\n" +
                          define(1) + "#endif\n");
  fs::create_symlink("a.h", path("second/b.h"));
  write("second/value.h", "#include \"a.h\"\n#include \"b.h\"\n");
  prime(1);
  replace_file(path("second/b.h"), read_file(path("second/a.h")));
  fs::last_write_time(path("second/b.h"), fs::file_time_type::clock::now() - std::chrono::hours(1));
  expect_value(2, false);
}

TEST_P(Staleness, EditDuringTheCompileIsNotCachedAsTheNewContents) {
  warm_up();
  const Fd watcher(::inotify_init1(IN_CLOEXEC));
  ASSERT_GE(::inotify_add_watch(watcher.get(), path("second/value.h").c_str(), IN_CLOSE_NOWRITE),
            0);
  const Kernel during = submit();
  ASSERT_TRUE(wait_readable(watcher, std::chrono::seconds(60)));
  write("second/value.h", define(11));
  EXPECT_EQ(submit().info().parameter_bytes.at(1), 11U);  // though it joins the first in flight
  EXPECT_EQ(during.info().parameter_bytes.at(1), 1U);
  expect_value(11, true);
  write("second/value.h", define(1));
  expect_value(1, true);
}

TEST_P(Staleness, DateAndTimeAreNeverCachedButAMentionInACommentIs) {
  write("second/value.h", "// __DATE__\n" + define(1));
  prime(1);
  for (const char* macro : {"__DATE__", "__TIME__"}) {
    write("second/value.h", fmt::format("#define VALUE (sizeof({}) > 1)\n", macro));
    expect_value(1, false);
    EXPECT_THAT(expect_value(1, false).warning, HasSubstr(macro));
  }
}

TEST_P(Staleness, CompilerPatchReleaseRecompiles) {
  if (GetParam().compiler == CompilerKind::hipcc)
    GTEST_SKIP() << "hipcc cannot be moved from its Clang";
  std::string part = write("toolchain/c++", "#!/bin/sh\nexec c++ \"$@\"\n");
  set_environment("KJIT_CXX", part);
  if (GetParam().compiler == CompilerKind::nvrtc) {
    const auto toolkit = backends::cuda::Toolkit::find();
    mirror_libraries(toolkit.nvrtc, path("toolchain"));
    fs::create_directory_symlink(toolkit.include_dirs.at(0), path("toolchain/include"));
    set_environment("KJIT_CUDA_PATH", path("toolchain"));
    part = path("toolchain/lib/" + file_name(toolkit.nvrtc));
  } else if (GetParam().backend == Backend::hip) {
    const std::string hiprtc = runtime::hip::find_rocm_library("libhiprtc.so");
    mirror_libraries(hiprtc, path("toolchain"));
    set_environment("KJIT_HIP_PATH", path("toolchain"));
    part = path("toolchain/lib/" + file_name(hiprtc));
  }
  prime(1);
  replace_file(part, read_file(part) + "\n");  // the same version number, and other bytes
  fs::permissions(part, fs::perms::owner_all);
  EXPECT_THAT(expect_value(1, false).miss_reason, HasSubstr("the compiler"));
}

TEST_P(Staleness, TouchesUnusedHeadersRestartsAndMovesStillHit) {
  write("second/unused.h", "1");
  write("second/value.h", "#if 0\n#include \"unused.h\"\n#endif\n" + define(1));
  prime(1);
  write("second/unused.h", "2");
  for (const char* file : {"src/k.cu", "second/value.h"})
    ::utimensat(AT_FDCWD, path(file).c_str(), nullptr, 0);
  restart();
  move_checkout_to("moved/");
  expect_value(1, true);
}

TEST_P(Staleness, MovedCheckoutRecompilesWhereThePathIsInTheBinary) {
  write("second/value.h", "constexpr int length = sizeof(__FILE__);\n#define VALUE length\n");
  const auto length = static_cast<std::uint32_t>(path("second/value.h").size() + 1);
  prime(length);
  move_checkout_to("moved/");
  expect_value(length + 6, false);
}

TEST_P(Staleness, CompileErrorsAreCachedUnderTheSameRules) {
  warm_up();
  write("second/value.h", "#include \"absent.h\"\n");
  EXPECT_FALSE(submit().outcome().cache_hit);
  const KernelInfo again = submit().outcome();
  EXPECT_TRUE(again.cache_hit);
  EXPECT_EQ(again.error, ErrorCode::compile_error);
  EXPECT_THAT(again.log, AllOf(HasSubstr("absent.h"), HasSubstr(path("second/value.h"))));
  write("second/absent.h", define(12));
  expect_value(12, false);
}

TEST_P(Staleness, RandomEditsAlwaysAgreeWithAnUncachedCompile) {
  write_source("#include \"a.h\"\n#define VALUE (a + b + c)");
  const std::vector<std::string> names{"a", "b", "c"};
  const std::vector<std::string> folders{"src/", "first/", "second/"};
  std::mt19937 random(static_cast<unsigned>(GetParam().backend) +
                      (GetParam().warm_header ? 10 : 0));
  const auto rewrite = [&](const std::string& folder, std::size_t which) {
    std::string text =
        fmt::format("#pragma once\nconstexpr int {} = {};\n", names[which], 1 + random() % 2);
    if (which == 0) text += "#include <b.h>\n";
    if (which == 1)
      text += "#if __has_include(\"c.h\")\n#include \"c.h\"\n#else\nconstexpr int c = 9;\n#endif\n";
    write(folder + names[which] + ".h", text);
  };
  for (std::size_t which = 0; which < names.size(); ++which) rewrite("second/", which);
  warm_up();

  int hits = 0;
  for (int edit = 0; edit < 24; ++edit) {
    const std::string& folder = folders[random() % folders.size()];
    const std::size_t which = random() % names.size();
    random() % 3 == 0 ? static_cast<void>(fs::remove(path(folder + names[which] + ".h")))
                      : rewrite(folder, which);
    const KernelInfo cached = submit().outcome();
    // Another source text, so that no precompiled header of the first serves it.
    const KernelInfo fresh =
        client()
            .compile(Source::text("#undef FRESH\n" + read_file(path("src/k.cu")), "src/k.cu"),
                     "k<0>", target_for(GetParam().backend),
                     {.include_dirs = {"first", "second"},
                      .use_cache = false,
                      .compiler = GetParam().compiler})
            .outcome();
    ASSERT_EQ(cached.error, fresh.error) << "after edit " << edit;
    ASSERT_EQ(cached.parameter_bytes, fresh.parameter_bytes) << "after edit " << edit;
    hits += static_cast<int>(cached.cache_hit);
    if (cached.error == ErrorCode::none && edit % 3 == 0) warm_up();
  }
  EXPECT_GT(hits, 2);
  EXPECT_LT(hits, 22);
}

INSTANTIATE_TEST_SUITE_P(Compilers, Staleness,
                         ::testing::Values(CompilerState{Backend::cuda, false, CompilerKind::nvrtc},
                                           CompilerState{Backend::cuda, true, CompilerKind::nvrtc},
                                           CompilerState{Backend::cuda, false, CompilerKind::nvcc},
                                           CompilerState{Backend::hip, false, CompilerKind::hiprtc},
                                           CompilerState{Backend::hip, false, CompilerKind::hipcc},
                                           CompilerState{Backend::host, false}),
                         [](const auto& instance) {
                           const CompilerKind compiler = instance.param.compiler;
                           if (compiler == CompilerKind::nvcc || compiler == CompilerKind::hipcc)
                             return fmt::format("offline_{}", to_string(compiler));
                           return fmt::format("{}{}", to_string(instance.param.backend),
                                              instance.param.warm_header ? "_warm_header" : "");
                         });

}  // namespace
}  // namespace kjit::test
