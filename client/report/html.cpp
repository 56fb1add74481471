#include "client/report/html.hpp"

#include "base/text.hpp"
#include "client/results/results_json.hpp"
#include "report_page.hpp"

namespace kjit::report {

// The page's script only ever makes text of the data. With no '<', the data cannot end its element
// either.
std::string render_html(const sweep::SweepResult& sweep) {
  return replace_all(report_page, "{/*results*/}",
                     replace_all(to_compact_json(sweep), "<", "\\u003c"));
}

}  // namespace kjit::report
