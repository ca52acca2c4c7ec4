#include "server/ops/signature.h"

#include <ranges>
#include <type_traits>

namespace tensift::ops {
namespace {

struct Signer {
  void Add(const Ref& ref) { Add(step.SlotOf(ref.name)); }
  void Add(const ShapeRef& ref) { Add(step.SlotOf(ref.name)); }

  void Add(const Slice& slice) {
    for (const auto& bound : {slice.start, slice.stop, slice.step}) Add(bound);
  }

  void Add(const ComputedSlice<Ref>& slice) {
    Add(slice.known);
    Add(slice.computed);
  }

  void Add(const std::complex<double>& number) {
    for (const double part : {number.real(), number.imag()}) Add(part);
  }

  template <class... Choices>
  void Add(const std::variant<Choices...>& choice) {
    Add(static_cast<uint8_t>(choice.index()));
    std::visit([this](const auto& chosen) { this->Add(chosen); }, choice);
  }

  template <class T>
  void Add(const std::optional<T>& field) {
    Add(field.has_value());
    if (field) Add(*field);
  }

  template <class T>
  void Add(const T& field) {
    if constexpr (std::is_scalar_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&field), sizeof field);
    } else if constexpr (std::ranges::range<T>) {
      Add(field.size());
      for (const auto& item : field) Add(item);
    } else if constexpr (!std::is_empty_v<T>) {
      T::Fields(field, [this](std::string_view, const auto& member) { this->Add(member); });
    }
  }

  const PlannedStep& step;
  std::string bytes;
};

}  // namespace

std::string SignatureOf(const PlannedStep& step) {
  Signer signer{step};
  signer.Add(*step.operation);
  return std::move(signer.bytes);
}

}  // namespace tensift::ops
