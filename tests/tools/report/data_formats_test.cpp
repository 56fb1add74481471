#include "tools/report/data_formats.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "tests/support/reported.hpp"
#include "tests/support/sandbox.hpp"
#include "tools/report/html.hpp"

namespace kjit::test::reported {
namespace {

TEST(CsvReport, HasAColumnForEveryParameterAndGuardsTextButNotNumbers) {
  sweep::Result other = failed(0, sweep::Status::wrong, "=1,\"2\"");
  other.params = {{"VEC", {std::int64_t{-4}}}};
  EXPECT_THAT(
      split(report::render_csv(run({problem(8, {timed(1, 10), other})})), '\n'),
      ElementsAre(
          ::testing::StartsWith("problem,N,kernel,role,ROWS,VEC,status,time_us,"),
          "job,8,k,candidate,1,,ok,10,9.9,10.1,true,false,true,,,,,H100,false,\r",
          "job,8,k,candidate,,-4,wrong,,,,false,false,false,,,,,H100,false,\"'=1,\"\"2\"\"\"\r"));
}

TEST(T4Report, GivesMillisecondsAndNamesTheProblemOnlyWhereThereAreSeveral) {
  const sweep::ProblemResult first =
      problem(8, {timed(1, 500), failed(2, sweep::Status::fault, "")});
  const Json alone = parse_json(report::render_t4(run({first}))).at("results");
  EXPECT_EQ(alone[0]["configuration"].dump(), R"({"ROWS":1})");
  EXPECT_EQ(alone[0]["measurements"][0]["value"], 0.5);
  EXPECT_EQ(alone[1]["invalidity"], "runtime");
  const Json several = parse_json(report::render_t4(run({first, problem(9, {timed(1, 5)})})));
  EXPECT_EQ(several["results"][2]["configuration"].dump(), R"({"N":9,"ROWS":1})");
}

TEST(HtmlReport, AMessageCannotCloseTheElementThatHoldsTheData) {
  EXPECT_THAT(
      report::render_html(run({problem(8, {failed(1, sweep::Status::wrong, "</script>x")})})),
      AllOf(HasSubstr("\\u003c/script>x"), Not(HasSubstr("</script>x"))));
}

}  // namespace
}  // namespace kjit::test::reported
