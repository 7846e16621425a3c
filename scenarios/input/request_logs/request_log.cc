#include "scenarios/input/request_logs/request_log.h"

#include "engine/base/text.h"
#include "scenarios/input/request_logs/forms.h"

namespace podsim {

RequestLog read_request_log(std::string_view text, const std::string& file, std::optional<int> wanted,
                            bool has_answers) {
  request_logs::LogBuilder builder(file, wanted, has_answers);
  if (trim(text).starts_with('{') || trim(text).starts_with('[')) {
    request_logs::read_json_log(text, builder);
  } else {
    request_logs::read_table_log(text, file, builder);
  }
  return builder.finish();
}

}  // namespace podsim
