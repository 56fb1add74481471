#include "sweep/results/controls.hpp"

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

std::string failure_of_control(const std::vector<std::string>& must_differ, sweep::Status status,
                               const std::vector<Finding>& findings = {},
                               bool compile_only = false) {
  spec::SweepSpec spec;
  spec::KernelDecl& control = spec.kernels.emplace_back();
  control.name = "c";
  control.role = sweep::Role::control;
  for (const std::string& name : must_differ) control.must_differ.push_back({name, {}});
  return sweep::control_failure(spec, {{.kernel = "c", .status = status, .findings = findings}},
                                compile_only);
}

TEST(Controls, OneThatMustDifferMustDoThatAndNothingElse) {
  const sweep::Status wrong = sweep::Status::wrong;
  const Finding in_y{Defect::differs, "y"};
  EXPECT_EQ(failure_of_control({"y"}, wrong, {in_y}), "");
  EXPECT_THAT(failure_of_control({"y"}, sweep::Status::ok), HasSubstr("it matches the reference"));
  EXPECT_THAT(failure_of_control({"y", "z"}, wrong, {in_y}), HasSubstr("does not differ in z"));
  EXPECT_THAT(failure_of_control({"y"}, wrong, {in_y, {Defect::unwritten, "y"}}),
              HasSubstr("more than differ"));
  EXPECT_THAT(failure_of_control({"y"}, sweep::Status::fault), HasSubstr("its status is fault"));
}

TEST(Controls, AnyOtherMustBeSound) {
  EXPECT_EQ(failure_of_control({}, sweep::Status::ok), "");
  EXPECT_THAT(failure_of_control({}, sweep::Status::wrong), HasSubstr("the control c failed"));
  EXPECT_EQ(failure_of_control({"y"}, sweep::Status::compiled, {}, true), "");
}

}  // namespace

}  // namespace kjit::test
