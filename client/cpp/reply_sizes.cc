#include "client/cpp/reply_sizes.h"

#include <algorithm>
#include <bit>
#include <variant>

#include "absl/hash/hash.h"
#include "client/cpp/transfer.h"

namespace tensift {

uint64_t FormOf(const Program& program) {
  const int magnitude = std::bit_width(static_cast<uint64_t>(ElementBytes(program.inputs)));
  uint64_t form = absl::HashOf(magnitude, program.name_space);
  for (const Step& step : program.steps) {
    const auto* load = std::get_if<op::Load>(&step.operation);
    form = absl::HashOf(form, load ? std::string_view(load->name) : Name(step.operation));
  }
  for (const Output& output : program.outputs) form = absl::HashOf(form, output.shape_only);
  if (!program.text) return form;
  for (const auto& [name, parameter] : program.text->parameters) {
    if (const auto* resident = std::get_if<std::string>(&parameter)) {
      form = absl::HashOf(form, *resident);
    }
  }
  return absl::HashOf(form, program.text->source);
}

std::optional<int64_t> ReplySizes::Expected(uint64_t form) const {
  const std::lock_guard lock(mutex_);
  const auto found = by_form_.find(form);
  return found == by_form_.end() ? std::nullopt : std::optional(found->second);
}

void ReplySizes::Note(uint64_t form, int64_t bytes) {
  constexpr size_t kMostForms = 1024;
  const std::lock_guard lock(mutex_);
  if (by_form_.size() > kMostForms) by_form_.clear();
  int64_t& expected = by_form_[form];
  expected = std::max(bytes, expected - expected / 8);
}

}  // namespace tensift
