#include "proto/step_codec.h"

#include <string_view>
#include <type_traits>
#include <utility>

#include "core/base/error.h"
#include "core/base/overloaded.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "proto/tensor_codec.h"

namespace tensift::proto {
namespace {

using ::google::protobuf::DownCastMessage;
using ::google::protobuf::FieldDescriptor;
using ::google::protobuf::Message;
using ::google::protobuf::Reflection;

static_assert(v1::Arithmetic::Op_MAX == kFunctionCount, "see core/program/functions.h");

void Encode(const Slice& slice, v1::Slice& message) {
  if (slice.start) message.set_start(*slice.start);
  if (slice.stop) message.set_stop(*slice.stop);
  if (slice.step) message.set_step(*slice.step);
}

Slice Decode(const v1::Slice& message) {
  Slice slice;
  if (message.has_start()) slice.start = message.start();
  if (message.has_stop()) slice.stop = message.stop();
  if (message.has_step()) slice.step = message.step();
  return slice;
}

void Encode(const ComputedSlice<Ref>& slice, v1::Slice& message) {
  Encode(slice.known, message);
  const auto& [start, stop, step] = slice.computed;
  if (start) message.set_start_tensor(start->name);
  if (stop) message.set_stop_tensor(stop->name);
  if (step) message.set_step_tensor(step->name);
}

IndexItem<Ref> DecodeAnySlice(const v1::Slice& message) {
  const auto ref = [](const std::string& name) {
    return name.empty() ? std::nullopt : std::optional(Ref{name});
  };
  ComputedSlice<Ref> slice{
      Decode(message),
      {ref(message.start_tensor()), ref(message.stop_tensor()), ref(message.step_tensor())}};
  if (slice == ComputedSlice<Ref>{slice.known}) return slice.known;
  return slice;
}

void Encode(const Operand& operand, v1::Operand& message) {
  if (const auto* ref = std::get_if<Ref>(&operand)) return message.set_name(ref->name);
  proto::Encode(std::get<Scalar>(operand), *message.mutable_scalar());
}

// An Argument has the same two fields.
absl::StatusOr<Operand> DecodeOperand(const auto& message) {
  if (message.has_scalar()) return proto::Decode(message.scalar());
  if (message.name().empty()) return Error(Reason::kInvalidProgram, "it needs a name or a scalar");
  return Ref{message.name()};
}

void Encode(const RoutineArgument& argument, v1::Argument& message) {
  message.set_keyword(argument.keyword);
  const Overloaded of_operand{
      [&](const Ref& ref) { message.set_name(ref.name); },
      [&](const Scalar& scalar) { proto::Encode(scalar, *message.mutable_scalar()); },
  };
  std::visit(Overloaded{
                 [](None) {},
                 [&](const Operand& operand) { std::visit(of_operand, operand); },
                 [&](const Sequence& items) {
                   v1::Argument::Sequence& sequence = *message.mutable_sequence();
                   for (const Operand& item : items) Encode(item, *sequence.add_items());
                 },
                 [&](DType dtype) { message.set_dtype(static_cast<v1::Dtype>(dtype)); },
                 [&](const std::string& text) { message.set_text(text); },
             },
             argument.given);
}

absl::StatusOr<Given> Decode(const v1::Argument& message) {
  switch (message.kind_case()) {
    case v1::Argument::kName:
    case v1::Argument::kScalar:
      return DecodeOperand(message);
    case v1::Argument::kSequence: {
      Sequence items;
      for (const v1::Operand& item : message.sequence().items()) {
        ASSIGN_OR_RETURN(items.emplace_back(), DecodeOperand(item));
      }
      return items;
    }
    case v1::Argument::kDtype:
      return DecodeDType(message.dtype());
    case v1::Argument::kText:
      return message.text();
    case v1::Argument::KIND_NOT_SET:
      break;
  }
  return None{};
}

void Encode(const IndexItem<Ref>& item, v1::IndexItem& message) {
  std::visit(Overloaded{
                 [&](int64_t integer) { message.set_integer(integer); },
                 [&](const Slice& slice) { Encode(slice, *message.mutable_slice()); },
                 [&](const ComputedSlice<Ref>& slice) { Encode(slice, *message.mutable_slice()); },
                 [&](Ellipsis) { message.mutable_ellipsis(); },
                 [&](NewAxis) { message.mutable_new_axis(); },
                 [&](bool boolean) { message.set_boolean(boolean); },
                 [&](const Ref& ref) { message.set_tensor(ref.name); },
             },
             item);
}

absl::StatusOr<IndexItem<Ref>> Decode(const v1::IndexItem& message) {
  switch (message.kind_case()) {
    case v1::IndexItem::kInteger:
      return message.integer();
    case v1::IndexItem::kSlice:
      return DecodeAnySlice(message.slice());
    case v1::IndexItem::kEllipsis:
      return Ellipsis{};
    case v1::IndexItem::kNewAxis:
      return NewAxis{};
    case v1::IndexItem::kBoolean:
      return message.boolean();
    case v1::IndexItem::kTensor:
      return Ref{message.tensor()};
    case v1::IndexItem::KIND_NOT_SET:
      break;
  }
  return Error(Reason::kInvalidProgram, "an item is empty");
}

// Sets one field of an operation's message from the struct's member of the same name.
class FieldWriter {
 public:
  FieldWriter(Message& message, std::string_view name)
      : message_(&message),
        field_(message.GetDescriptor()->FindFieldByName(name)),
        fields_(*message.GetReflection()) {}

  void Write(const Ref& ref) { fields_.SetString(message_, field_, ref.name); }
  void Write(const ShapeRef& ref) { fields_.SetString(message_, field_, ref.name); }
  void Write(const std::string& text) { fields_.SetString(message_, field_, text); }
  void Write(bool flag) { fields_.SetBool(message_, field_, flag); }
  void Write(int64_t number) { fields_.SetInt64(message_, field_, number); }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void Write(Enum value) {
    fields_.SetEnumValue(message_, field_, static_cast<int>(value));
  }

  void Write(const Shape& numbers) {
    for (int64_t number : numbers) fields_.AddInt64(message_, field_, number);
  }

  void Write(const Operand& operand) {
    Encode(operand, DownCastMessage<v1::Operand>(*fields_.MutableMessage(message_, field_)));
  }

  void Write(const std::vector<RoutineArgument>& arguments) {
    for (const RoutineArgument& argument : arguments) {
      Encode(argument, DownCastMessage<v1::Argument>(*fields_.AddMessage(message_, field_)));
    }
  }

  void Write(const Index<Ref>& index) {
    for (const auto& item : index) {
      Encode(item, DownCastMessage<v1::IndexItem>(*fields_.AddMessage(message_, field_)));
    }
  }

  template <class T>
  void Write(const std::optional<T>& optional) {
    if (optional) Write(*optional);
  }

 private:
  Message* message_;
  const FieldDescriptor* field_;
  const Reflection& fields_;
};

// The reverse of FieldWriter.
class FieldReader {
 public:
  FieldReader(const Message& message, std::string_view name)
      : message_(message),
        field_(message.GetDescriptor()->FindFieldByName(name)),
        fields_(*message.GetReflection()) {}

  absl::Status Read(Ref& ref) { return ReadName(ref.name); }
  absl::Status Read(ShapeRef& ref) { return ReadName(ref.name); }

  absl::Status Read(std::string& text) {
    text = fields_.GetString(message_, field_);
    return absl::OkStatus();
  }

  absl::Status Read(bool& flag) {
    flag = fields_.GetBool(message_, field_);
    return absl::OkStatus();
  }

  absl::Status Read(int64_t& number) {
    number = fields_.GetInt64(message_, field_);
    return absl::OkStatus();
  }

  absl::Status Read(DType& dtype) {
    ASSIGN_OR_RETURN(dtype, DecodeDType(fields_.GetEnumValue(message_, field_)));
    return absl::OkStatus();
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  absl::Status Read(Enum& value) {
    const int number = fields_.GetEnumValue(message_, field_);
    if (number == 0) return Error(Reason::kInvalidProgram, "it must be set");
    if (field_->enum_type()->FindValueByNumber(number) == nullptr) {
      return Error(Reason::kInvalidProgram, "there is no value ", number);
    }
    value = static_cast<Enum>(number);
    return absl::OkStatus();
  }

  absl::Status Read(Shape& numbers) {
    const int size = fields_.FieldSize(message_, field_);
    if (size > kMaxRank) {
      return Error(Reason::kInvalidProgram, size, " axes are too many; the most is ", kMaxRank);
    }
    for (int i = 0; i < size; ++i) numbers.push_back(fields_.GetRepeatedInt64(message_, field_, i));
    return absl::OkStatus();
  }

  absl::Status Read(Operand& operand) {
    const auto& message = DownCastMessage<v1::Operand>(fields_.GetMessage(message_, field_));
    ASSIGN_OR_RETURN(operand, DecodeOperand(message));
    return absl::OkStatus();
  }

  absl::Status Read(std::vector<RoutineArgument>& arguments) {
    for (int i = 0; i < fields_.FieldSize(message_, field_); ++i) {
      const auto& message =
          DownCastMessage<v1::Argument>(fields_.GetRepeatedMessage(message_, field_, i));
      ASSIGN_OR_RETURN(Given given, Decode(message));
      arguments.push_back({message.keyword(), std::move(given)});
    }
    return absl::OkStatus();
  }

  absl::Status Read(Index<Ref>& index) {
    for (int i = 0; i < fields_.FieldSize(message_, field_); ++i) {
      const Message& item = fields_.GetRepeatedMessage(message_, field_, i);
      ASSIGN_OR_RETURN(index.emplace_back(), Decode(DownCastMessage<v1::IndexItem>(item)));
    }
    return absl::OkStatus();
  }

  template <class T>
  absl::Status Read(std::optional<T>& optional) {
    return fields_.HasField(message_, field_) ? Read(optional.emplace()) : absl::OkStatus();
  }

 private:
  absl::Status ReadName(std::string& name) {
    name = fields_.GetString(message_, field_);
    if (name.empty()) return Error(Reason::kInvalidProgram, "it needs the name of a value");
    return absl::OkStatus();
  }

  const Message& message_;
  const FieldDescriptor* field_;
  const Reflection& fields_;
};

// The alternative of Operation whose kName is `name`, with its members at their defaults.
template <class... Ops>
void Emplace(std::string_view name, std::variant<Ops...>& operation) {
  ((name == Ops::kName ? void(operation.template emplace<Ops>()) : void()), ...);
}

}  // namespace

void Encode(const Step& step, v1::Step& message) {
  if (step.name != kDefaultResultName) message.set_name(step.name);
  message.set_line(step.place.line);
  message.set_column(step.place.column);
  const FieldDescriptor* field = v1::Step::descriptor()->FindFieldByName(Name(step.operation));
  Message& body = *v1::Step::GetReflection()->MutableMessage(&message, field);
  const auto write = [&](std::string_view name, const auto& member) {
    FieldWriter(body, name).Write(member);
  };
  std::visit([&]<class Op>(const Op& op) { Op::Fields(op, write); }, step.operation);
}

absl::StatusOr<Step> Decode(const v1::Step& message) {
  const FieldDescriptor* field =
      v1::Step::descriptor()->FindFieldByNumber(message.operation_case());
  if (field == nullptr) return Error(Reason::kInvalidProgram, "it holds no operation");
  const Message& body = v1::Step::GetReflection()->GetMessage(message, field);

  Step step{.place = {message.line(), message.column()}};
  if (!message.name().empty()) step.name = message.name();
  Emplace(field->name(), step.operation);
  absl::Status status;
  const auto read = [&](std::string_view name, auto& member) {
    if (status.ok()) status = Within(name, FieldReader(body, name).Read(member));
  };
  std::visit([&]<class Op>(Op& op) { Op::Fields(op, read); }, step.operation);
  RETURN_IF_ERROR(Within(field->name(), status));
  return step;
}

}  // namespace tensift::proto
