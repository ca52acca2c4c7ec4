#include "tests/fuzz/roll.h"

#include <limits>
#include <string>
#include <vector>

#include "core/program/routines.h"
#include "proto/tensor_codec.h"
#include "tests/sample_tensors.h"

namespace tensift::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr int64_t kMostElements = 1 << 16;

// Steps are filled in by reflection, and routines from their table, so a new one is fuzzed with no
// change here.
class Roller {
 public:
  explicit Roller(Dice& dice) : dice_(dice) {
    if (dice_.OneIn(3)) return;
    base_.resize(dice_.Below(5));
    for (int64_t& size : base_) size = Size();
  }

  v1::ExecuteRequest Request() {
    v1::ExecuteRequest request;
    auto& inputs = *request.mutable_inputs();
    inputs["x"] = Input(AnyDtype(), dice_.OneIn(4) ? RelatedShape() : base_);
    inputs["m"] = Input(dice_.OneIn(8) ? AnyDtype() : v1::DTYPE_BOOL, RelatedShape());
    inputs["i"] = Input(static_cast<v1::Dtype>(v1::DTYPE_INT8 + dice_.Below(8)), RelatedShape());
    inputs["v"] = Input(dice_.OneIn(2) ? AnyDtype() : inputs["x"].dtype(), RelatedShape());
    const bool loads = dice_.OneIn(3);
    const std::string resident = ResidentName();
    if (loads) AddStep(request).mutable_load()->set_name(resident);
    do {
      v1::Step rolled;
      Fill(rolled);
      rolled.clear_name();
      if (rolled.has_routine() || dice_.OneIn(3)) *rolled.mutable_routine() = Routine();
      (rolled.has_store() || rolled.has_append() ? *request.add_steps() : AddStep(request))
          .MergeFrom(rolled);
    } while (request.steps_size() < 8 && dice_.OneIn(3));
    if (dice_.OneIn(8)) {
      v1::Append& append = *request.add_steps()->mutable_append();
      append.set_name(dice_.OneIn(4) ? ResidentName() : resident);
      append.set_rows(values_.back());
    }
    if (dice_.OneIn(loads ? 2 : 4)) {
      v1::Store& store = *request.add_steps()->mutable_store();
      store.set_name(dice_.OneIn(4) ? ResidentName() : resident);
      store.set_value(values_.back());
    }
    while (dice_.OneIn(4)) Fill(*request.add_outputs());
    request.set_encoding(static_cast<v1::Encoding>(dice_.Below(v1::Encoding_ARRAYSIZE)));
    return request;
  }

 private:
  v1::Step& AddStep(v1::ExecuteRequest& request) {
    v1::Step& step = *request.add_steps();
    step.set_name(values_.emplace_back(absl::StrCat("s", values_.size())));
    return step;
  }

  v1::Dtype AnyDtype() { return static_cast<v1::Dtype>(1 + dice_.Below(v1::Dtype_MAX)); }
  std::string ResidentName() { return dice_.Pick({"t", "t", "t", "flags", "new"}); }

  int64_t Extreme() {
    const int64_t large = dice_.OneIn(4) ? kLargest : int64_t{1} << dice_.Below(63);
    return dice_.Pick({large, large - 1, -large, -large - 1});
  }

  int64_t Size() {
    if (dice_.OneIn(32)) return Extreme();
    return dice_.OneIn(6) ? dice_.Pick({63, 64, 65, 130, 513, 4097}) : (dice_.Below(7) + 1) % 7;
  }

  int64_t Integer() {
    return dice_.OneIn(12) ? Extreme() : dice_.Pick({0, 1, -1, 0, 2, -2, 3, 70});
  }

  double Real() {
    using Doubles = std::numeric_limits<double>;
    return static_cast<double>(Integer()) *
           dice_.Pick({1.0, 0.5, -1e300, 1e-310, Doubles::infinity(), Doubles::quiet_NaN()});
  }

  // A run of the base shape's axes, a few of them changed.
  Shape RelatedShape() {
    Shape shape = base_;
    if (dice_.OneIn(3)) shape.resize(dice_.Below(std::ssize(shape) + 1));
    if (dice_.OneIn(3)) {
      shape.erase(shape.begin(), shape.begin() + dice_.Below(std::ssize(shape) + 1));
    }
    for (int64_t& size : shape) size = !dice_.OneIn(5) ? size : dice_.OneIn(3) ? Size() : 1;
    if (dice_.OneIn(8)) shape.insert(shape.begin(), dice_.Pick({1, 1, 1, 30, 62}), 1);
    if (dice_.OneIn(8)) shape.insert(shape.begin(), Size());
    return shape;
  }

  v1::Tensor Input(v1::Dtype dtype, const Shape& shape) {
    v1::Tensor input;
    input.set_dtype(dtype);
    input.mutable_shape()->Add(shape.begin(), shape.end());
    input.set_bit_packed(dtype == v1::DTYPE_BOOL && dice_.OneIn(3));
    const absl::StatusOr<Tensor> header = proto::DecodeHeader(input);
    if (!header.ok() || header->size() > kMostElements) return input;

    if (header->size() <= 8 && !header->bit_packed && dice_.OneIn(4)) {
      const bool reals = dice_.OneIn(2);
      for (int64_t i = 0; i < header->size(); ++i) {
        reals ? input.add_floats(Real()) : input.add_ints(Integer());
      }
      return input;
    }
    // Zeros and ones make valid indices, and masks that are neither full nor empty.
    std::string bytes = Noise(header->byte_size(), dice_.Below(256));
    const int kept = dice_.Pick({1, 1, 1, 0xFF, 0xFF, 0});
    for (size_t i = 0; i < bytes.size() && kept != 0xFF; ++i) {
      bytes[i] = static_cast<char>(i % Width(header->dtype) == 0 ? bytes[i] & kept : 0);
    }
    input.set_data(bytes);
    return input;
  }

  std::string Name(const FieldDescriptor& field) {
    const std::string_view owner = field.containing_type()->name();
    if (field.name() == "name" && (owner == "Load" || owner == "Store" || owner == "Append"))
      return ResidentName();
    if (dice_.OneIn(3)) return values_[dice_.Below(std::ssize(values_))];
    if (field.name() == "mask") return "m";
    if (field.name() == "tensor") return dice_.Pick({"i", "m"});
    return owner == "Operand" || field.name() == "source" ? "v" : values_.back();
  }

  v1::Routine Routine() {
    const RoutineRow& row = AllRoutines()[dice_.Below(std::ssize(AllRoutines()))];
    v1::Routine routine;
    routine.set_function(row.name);
    routine.set_part(dice_.Below(row.most_parts));
    for (const Parameter& parameter : row.parameters) {
      if (parameter.must_be_none || !(parameter.is_required || dice_.OneIn(3))) continue;
      v1::Argument& argument = *routine.add_arguments();
      if (dice_.OneIn(16)) {
        Fill(argument);
      } else {
        Give(argument, parameter, /*is_first=*/routine.arguments_size() == 1);
      }
      argument.set_keyword(parameter.name);
    }
    return routine;
  }

  // Something that the parameter is likely to take.
  void Give(v1::Argument& argument, const Parameter& parameter, bool is_first) {
    const std::string_view name = parameter.name;
    const auto give = [&](auto& operand) {
      if (name == "where") return operand.set_name("m");
      if (name.ends_with("indices") || name == "sorter") return operand.set_name("i");
      if (is_first && !dice_.OneIn(4)) return operand.set_name(values_.back());
      if (is_first || name == "weights" || dice_.OneIn(5)) {
        return operand.set_name(values_[dice_.Below(std::ssize(values_))]);
      }
      if (name == "q" || dice_.OneIn(8)) return operand.mutable_scalar()->set_float_value(Real());
      operand.mutable_scalar()->set_int_value(Integer());
    };
    if (name == "dtype") return argument.set_dtype(AnyDtype());
    if (name == "method") return argument.set_text(dice_.Pick({"lower", "nearest", "midpoint"}));
    if (name == "side") return argument.set_text("right");
    if (!parameter.takes_sequence || !(is_first || dice_.OneIn(2))) return give(argument);
    v1::Argument::Sequence& sequence = *argument.mutable_sequence();
    for (int left = dice_.Below(4); left > 0; --left) give(*sequence.add_items());
  }

  void Fill(Message& message) {
    const auto& type = *message.GetDescriptor();
    for (int i = 0; i < type.real_oneof_decl_count(); ++i) {
      const auto& oneof = *type.real_oneof_decl(i);
      Set(message, *oneof.field(dice_.Below(oneof.field_count())));
    }
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      if (field.real_containing_oneof() != nullptr) continue;
      // Most assignments are plain, and so are most slices.
      const bool is_rare = field.name() == "accumulate" || field.name().ends_with("_tensor");
      if (is_rare && !dice_.OneIn(8)) continue;
      if (field.is_repeated()) {
        Extend(message, field);
      } else if (field.message_type() != nullptr ? !dice_.OneIn(8)
                                                 : !field.has_presence() || dice_.OneIn(3)) {
        Set(message, field);
      }
    }
  }

  void Extend(Message& message, const FieldDescriptor& field) {
    const auto& edit = *message.GetReflection();
    if (field.message_type() != nullptr) {
      for (int left = dice_.Below(5); left > 0; --left) Fill(*edit.AddMessage(&message, &field));
    } else if (field.name().ends_with("shape")) {
      for (const int64_t size : RelatedShape()) {
        edit.AddInt64(&message, &field, dice_.OneIn(16) ? -1 : size);
      }
    } else {
      while (dice_.OneIn(3)) edit.AddInt64(&message, &field, Integer());
    }
  }

  void Set(Message& message, const FieldDescriptor& field) {
    const auto& edit = *message.GetReflection();
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return Fill(*edit.MutableMessage(&message, &field));
      case FieldDescriptor::CPPTYPE_STRING:
        return edit.SetString(&message, &field, Name(field));
      case FieldDescriptor::CPPTYPE_ENUM:
        if (field.name() == "accumulate")
          return edit.SetEnumValue(&message, &field, dice_.Pick({1, 3, 8, 9, 4}));
        return edit.SetEnumValue(&message, &field, dice_.Below(field.enum_type()->value_count()));
      case FieldDescriptor::CPPTYPE_BOOL:
        return edit.SetBool(&message, &field, dice_.OneIn(3));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return edit.SetDouble(&message, &field, Real());
      case FieldDescriptor::CPPTYPE_INT32:
        return edit.SetInt32(&message, &field, static_cast<int32_t>(Integer()));
      case FieldDescriptor::CPPTYPE_UINT64:
        return edit.SetUInt64(&message, &field, Integer());
      default:
        return edit.SetInt64(&message, &field, Integer());
    }
  }

  Dice& dice_;
  Shape base_ = SampleResidents().at("t").shape;
  std::vector<std::string> values_ = {"m", "i", "v", "x"};  // The newest comes last.
};

}  // namespace

const TensorMap& SampleResidents() {
  static const TensorMap residents = {{"t", NoiseTensor(DType::kFloat32, {3, 4})},
                                      {"flags", NoiseTensor(DType::kBool, {3, 4})}};
  return residents;
}

v1::ExecuteRequest RollRequest(Dice& dice) { return Roller(dice).Request(); }

}  // namespace tensift::fuzz
