#include "tools/cc/nvcc_passes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <map>
#include <semaphore>
#include <thread>

#include "base/files.hpp"
#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "tools/cc/paused_cicc.hpp"
#include "tools/cc/preprocessed.hpp"

namespace kjit::cc {
namespace {

using enum Pass::Kind;

// One object, or one kind of device code for one architecture.
bool has_known_shape(const NvccPlan& plan, const Invocation& invocation) {
  const auto count = [&](Pass::Kind kind) { return plan.all_of(kind).size(); };
  const bool is_object = count(cudafe) == 1 && count(host) == 1 && count(fatbinary) == 1;
  const bool is_device_code = count(cudafe) + count(host) == 0 && count(cicc) == 1;
  const bool lists_all = invocation.lists_system_headers && !invocation.has_phony_targets &&
                         !invocation.dependency_target.empty();
  return count(cicc) > 0 && (is_object || is_device_code) &&
         (count(list_dependencies) == 0 || lists_all) &&
         std::ranges::none_of(
             plan.passes, [](const Pass& pass) { return contains(pass.command, "--device-c"); });
}

// Each pass has a thread, which waits for the passes that it needs.
class Pipeline {
 public:
  Pipeline(const NvccPlan& plan, const Invocation& invocation, const Job& job, unsigned width,
           const CompilePart& compile)
      : plan_(plan),
        invocation_(invocation),
        job_(job),
        compile_(compile),
        is_wide_(width > 1),
        slots_(width) {}

  Ended run() {
    std::map<const Pass*, std::promise<Ended>> promises;
    for (const Pass& pass : plan_.passes) results_[&pass] = promises[&pass].get_future().share();
    std::vector<std::jthread> threads;
    threads.reserve(promises.size());
    for (auto& [pass, promise] : promises)
      threads.emplace_back(
          [this, pass = pass, &promise = promise] { promise.set_value(try_to_run(*pass)); });
    Ended all{.err = plan_.messages};
    for (const Pass& pass : plan_.passes) all.append(results_.at(&pass).get());
    return all;
  }

 private:
  static constexpr int failure = 1 << 8;

  Ended try_to_run(const Pass& pass) try {
    std::optional<Ended> ended;
    if (pass.kind == cicc && plan_.all_of(cudafe).empty())
      ended =
          run_in_fork(pass, plan_, invocation_, job_, is_wide_, [&] { return await_inputs(pass); });
    if (!await_inputs(pass)) return {failure};
    if (pass.kind == list_dependencies) return write_dependencies();
    if (pass.kind == cicc && !plan_.all_of(cudafe).empty())
      return run_beside_cudafe(pass, *plan_.all_of(cudafe)[0]);
    if (pass.kind == host) ended = run_host_pass_in_parts(plan_, invocation_, job_, compile_);
    return ended ? *ended : run_command(pass.command);
  } catch (const std::exception&) {
    return {failure};
  }

  bool await_inputs(const Pass& pass) const {
    return std::ranges::all_of(needed_by(pass), [&](const Pass* earlier) {
      return earlier == nullptr || results_.at(earlier).get().succeeded();
    });
  }

  std::vector<const Pass*> needed_by(const Pass& pass) const {
    if (pass.kind == list_dependencies) return plan_.all_of(preprocess);
    if (pass.kind != fatbinary && pass.kind != host) return {plan_.writer_of(pass.input())};
    std::vector<const Pass*> earlier;
    for (const Pass* one = plan_.passes.data(); one != &pass; ++one) earlier.push_back(one);
    return earlier;
  }

  Ended run_command(const std::string& command) {
    slots_.acquire();
    const ScopeExit release([&] { slots_.release(); });
    return job_.run({"/bin/sh", "-c", command}, plan_.variables);
  }

  Ended write_dependencies() const {
    std::vector<std::string> texts;
    for (const Pass* pass : plan_.all_of(preprocess))
      texts.push_back(read_file(pass->value_of("-o")));
    write_file(invocation_.dependency_file,
               cc::list_dependencies(invocation_.dependency_target, texts));
    return {};
  }

  // All that cicc needs from cudafe++ is the module's id, which is part of some names. cicc can
  // work out its own, and that is the same unless it has a process id or follows a host-only
  // function.
  Ended run_beside_cudafe(const Pass& pass, const Pass& front_end) {
    const std::string shared_file = front_end.value_of("--module_id_file_name");
    const std::string own_file = pass.value_of("-o") + ".module_id";
    Ended ended = run_command(
        replace_all(pass.command, fmt::format("--module_id_file_name \"{}\"", shared_file),
                    fmt::format("--gen_module_id_file --module_id_file_name \"{}\"", own_file)));
    if (!ended.succeeded() || !results_.at(&front_end).get().succeeded()) return {failure};
    const std::string wanted = read_file(shared_file);
    const std::string own = read_file(own_file);
    for (const char* flag : {"-o", "--stub_file_name"}) {
      const std::string text = own == wanted ? "" : read_file(pass.value_of(flag));
      if (!contains(text, own)) continue;
      if (own.size() != wanted.size())
        return run_command(pass.command);  // names state their lengths
      write_file(pass.value_of(flag), replace_all(text, own, wanted));
    }
    return ended;
  }

  const NvccPlan& plan_;
  const Invocation& invocation_;
  const Job& job_;
  const CompilePart& compile_;
  bool is_wide_;
  std::counting_semaphore<> slots_;
  std::map<const Pass*, std::shared_future<Ended>> results_;
};

}  // namespace

std::optional<Ended> run_nvcc_passes(const Invocation& invocation, const Job& job, unsigned width,
                                     const CompilePart& compile) {
  if (std::ranges::any_of(invocation.command,
                          [](const std::string& word) { return contains(word, "\n"); }))
    return std::nullopt;
  Words dry_run = invocation.command;
  dry_run.insert(dry_run.begin() + 1, "--dryrun");
  const Ended listed = job.run(dry_run);
  const std::optional<NvccPlan> plan =
      listed.succeeded() && listed.out.empty() ? NvccPlan::read(listed.err) : std::nullopt;
  if (!plan || !has_known_shape(*plan, invocation)) return std::nullopt;
  Ended ended = Pipeline(*plan, invocation, job, width, compile).run();
  return ended.succeeded() ? std::optional(std::move(ended)) : std::nullopt;
}

}  // namespace kjit::cc
