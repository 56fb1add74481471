#include "sweep/store/records.hpp"

#include "base/files.hpp"
#include "sweep/store/winner_row.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

using Records = Sandbox;

template <class Record>
Measurement through(const Measurement& row) {
  return to_row(Record::from_row(row));
}

TEST_F(Records, EveryRowOfTheFirstReleaseIsWrittenBackAsItWas) {
  write("home/measurements.db", read_file(project_file("tests/releases/0.1.0/measurements.db")));
  const std::map<std::string, std::function<Measurement(const Measurement&)>> kinds{
      {"ok", through<sweep::ResultRecord>},
      {"wrong", through<sweep::ResultRecord>},
      {sweep::VerdictRecord::status, through<sweep::VerdictRecord>},
      {sweep::winner_status,
       [](const Measurement& row) { return sweep::to_row(sweep::winner_from_row(row)); }},
      {sweep::RunResultsRecord::status, through<sweep::RunResultsRecord>},
      {sweep::stored_run_status,
       [](const Measurement& row) { return to_row(sweep::stored_run_from_row(row)); }}};
  const auto columns = [](const Measurement& row) {
    return std::tie(row.job, row.device, row.problem, row.kernel, row.params, row.status,
                    row.details);
  };
  for (const auto& [status, read_and_write] : kinds) {
    const std::vector<Measurement> rows = client().measurements({.status = status});
    ASSERT_THAT(rows, Not(IsEmpty())) << status;
    for (const Measurement& row : rows) {
      const Measurement again = read_and_write(row);
      EXPECT_EQ(columns(again), columns(row));
      EXPECT_DOUBLE_EQ(again.time_us, row.time_us);
    }
  }
}

}  // namespace

}  // namespace kjit::test
