#include "daemon/server/compiler_choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "base/text.hpp"
#include "daemon/compile/diagnostics.hpp"
#include "daemon/compile/request.hpp"

namespace kjit::server {
namespace {

// How many variants the offline compiler is tried on, before it is given the rest.
constexpr std::size_t max_trial_variants = 32;

Deliver labelled(Deliver deliver, CompilerKind kind, std::string reason = "") {
  return [deliver = std::move(deliver), kind, reason = std::move(reason)](
             std::size_t index, protocol::Compiled result) {
    result.info.compiler_kind = kind;
    result.info.compiler_reason = reason;
    deliver(index, std::move(result));
  };
}

bool have_same_defines(const Variant& a, const Variant& b) {
  return std::ranges::equal(a.defines, b.defines, [](const NamedValue& x, const NamedValue& y) {
    return x.name == y.name && x.value == y.value;
  });
}

// Whether the two compilers stopped at the same line, which makes it the user's own mistake.
bool errors_agree(const KernelInfo& run_time, const KernelInfo& offline) {
  const auto ours = compile::errors_in(run_time.log);
  const auto theirs = compile::errors_in(offline.log);
  return !ours.empty() && !theirs.empty() && !ours[0].places.empty() && !theirs[0].places.empty() &&
         ours[0].places[0] == theirs[0].places[0];
}

class AutomaticChoice : public std::enable_shared_from_this<AutomaticChoice> {
 public:
  AutomaticChoice(protocol::Compile request, Deliver deliver, Submit submit)
      : request_(std::move(request)),
        deliver_(std::move(deliver)),
        submit_(std::move(submit)),
        run_time_(compile::run_time_compiler(request_.program.target.backend)),
        offline_(compile::offline_compiler(request_.program.target.backend)),
        failures_(request_.variants.size()) {}

  void on_run_time_result(std::size_t index, protocol::Compiled result) {
    result.info.compiler_kind = run_time_;
    if (result.info.error == ErrorCode::none && !std::exchange(keeps_run_time_, true)) {
      for (std::size_t i = 0; i < failures_.size(); ++i) {
        if (failures_[i]) deliver_(i, {std::move(*failures_[i])});
      }
    }
    if (keeps_run_time_) return deliver_(index, std::move(result));
    failures_[index] = std::move(result.info);
    if (++failed_ == failures_.size()) try_offline();
  }

 private:
  // The trial is of variants that can share one compiler run. So a typo costs one run, and so does
  // a sweep over template arguments.
  void try_offline() {
    // The limits on time and memory are for the request, and not for each compiler.
    if (const KernelInfo& first = failures_[0].value();
        first.error == ErrorCode::compiler_crash && contains(first.log, "was stopped")) {
      for (std::size_t i = 0; i < failures_.size(); ++i) deliver_failure(i, "");
      return;
    }
    std::vector<std::size_t> trial;
    for (std::size_t i = 0; i < failures_.size(); ++i) {
      const bool fits = trial.size() < max_trial_variants &&
                        have_same_defines(request_.variants[i], request_.variants[0]);
      (fits ? trial : untried_).push_back(i);
    }
    submit_offline(trial);
  }

  void submit_offline(const std::vector<std::size_t>& indices) {
    if (indices.empty()) return;
    protocol::Compile request{request_.program, {}, request_.with_binary};
    request.program.options.compiler = offline_;
    for (const std::size_t index : indices) request.variants.push_back(request_.variants[index]);
    submit_(std::move(request),
            [self = shared_from_this(), indices](std::size_t i, protocol::Compiled result) {
              self->on_offline_result(indices[i], std::move(result));
            });
  }

  void on_offline_result(std::size_t index, protocol::Compiled result) {
    const KernelInfo& first = failures_[index].value();
    const std::optional<std::string> note = why_offline_is_no_help(first, result.info);
    if (note) {
      deliver_failure(index, *note);
    } else {
      result.info.compiler_kind = offline_;
      result.info.compiler_reason =
          fmt::format("{} failed: {}", to_string(run_time_), compile::first_error(first.log));
      deliver_(index, std::move(result));
    }
    if (index != 0) return;
    // The others that failed in the same way would fare no better.
    std::vector<std::size_t> rest;
    for (const std::size_t other : std::exchange(untried_, {})) {
      if (note && failures_[other].value().log == first.log) {
        deliver_failure(other, *note);
      } else {
        rest.push_back(other);
      }
    }
    submit_offline(rest);
  }

  // What to add to the run-time compiler's error, if that is the one to show.
  std::optional<std::string> why_offline_is_no_help(const KernelInfo& run_time,
                                                    const KernelInfo& offline) const {
    if (offline.error == ErrorCode::none) return std::nullopt;
    const bool is_source_error = run_time.error == ErrorCode::compile_error;
    if (offline.error == ErrorCode::unavailable) {
      if (!is_source_error) return "";
      return fmt::format("\nnote: if the source is right, {} may compile it, but {}",
                         to_string(offline_), offline.log);
    }
    if (run_time.error == ErrorCode::unavailable) return std::nullopt;
    if (offline.error != ErrorCode::compile_error)
      return is_source_error ? fmt::format("\nnote: {} failed too: {}", to_string(offline_),
                                           compile::first_error(offline.log))
                             : "";
    if (!is_source_error) return std::nullopt;
    if (errors_agree(run_time, offline)) return "";
    // The run-time compiler got past a header that only host code needs, so it saw more.
    if (const std::string error = compile::first_error(offline.log);
        compile::is_missing_header(error))
      return fmt::format("\nnote: {} failed too: {}", to_string(offline_), error);
    return std::nullopt;
  }

  void deliver_failure(std::size_t index, const std::string& note) {
    KernelInfo failure = failures_[index].value();
    failure.log += note;
    deliver_(index, {std::move(failure)});
  }

  protocol::Compile request_;
  Deliver deliver_;
  Submit submit_;
  CompilerKind run_time_;
  CompilerKind offline_;
  bool keeps_run_time_ = false;
  std::vector<std::optional<KernelInfo>> failures_;  // of the run-time compiler
  std::size_t failed_ = 0;
  std::vector<std::size_t> untried_;
};

}  // namespace

Deliver choose_compiler(protocol::Compile& request, Deliver deliver, const Submit& submit) {
  const Backend backend = request.program.target.backend;
  CompileOptions& options = request.program.options;
  if (compile::offline_compiler(backend) == CompilerKind::automatic) return deliver;
  if (options.compiler != CompilerKind::automatic)
    return labelled(std::move(deliver), options.compiler);
  if (options.launcher) {
    options.compiler = compile::offline_compiler(backend);
    return labelled(std::move(deliver), options.compiler, "a launcher is host code");
  }
  options.compiler = compile::run_time_compiler(backend);
  return std::bind_front(&AutomaticChoice::on_run_time_result,
                         std::make_shared<AutomaticChoice>(request, std::move(deliver), submit));
}

}  // namespace kjit::server
