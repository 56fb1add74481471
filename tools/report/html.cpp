#include "tools/report/html.hpp"

#include "base/text.hpp"
#include "report_page.hpp"
#include "sweep/results/results_json.hpp"

namespace kjit::report {

// The page's script only inserts the data as text. Escaping '<' also keeps the data from closing
// its <script> element.
std::string render_html(const sweep::SweepResult& sweep) {
  return replace_all(report_page, "{/*results*/}",
                     replace_all(to_compact_json(sweep), "<", "\\u003c"));
}

}  // namespace kjit::report
