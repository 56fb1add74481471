#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "spec/file/names.hpp"
#include "spec/plan/plan.hpp"

namespace kjit::test {

// The space of one kernel with these keys, with no daemon.
class OneSpace {
 public:
  explicit OneSpace(const std::string& keys)
      : spec_(spec::parse_sweep(
            "[kernel]\nsource = 'k.cu'\nentry = 'k'\ngrid = 1\nblock = 1\n" + keys, "k.toml")) {
    spec::check_names(spec_);
    space_ = spec::spaces_of(planning_, {}).at(0).space;
  }

  const spec::Space& operator*() const { return *space_; }
  const spec::Space* operator->() const { return space_.get(); }

  std::vector<std::string> listed() const {
    std::vector<std::string> all;
    for (const spec::Point& point : space_->list()) all.push_back(describe(space_->params(point)));
    return all;
  }

 private:
  spec::SweepSpec spec_;
  spec::Planning planning_{spec_, Backend::cuda, nullptr};
  std::shared_ptr<const spec::Space> space_;
};

// Nine parameters from 1 to 10: a billion combinations.
inline std::string billion(const std::string& where) {
  return fmt::format("{}where = [{}]",
                     join(std::string("ABCDEFGHI"), "",
                          [](char name) {
                            return fmt::format("params.{} = 'range(1, 11)'\n",
                                               std::string(1, name));
                          }),
                     where);
}

}  // namespace kjit::test
