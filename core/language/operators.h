// Python's operators on objects. A mistake is an Array or a Number whose Expr is one.
#pragma once

#include "absl/status/statusor.h"
#include "core/language/object.h"

namespace tensift::language {

// `a + b`, `-a`, `abs(a)` and their relatives. Of numbers they give a number.
Object Calculate(Function function, const Object& a, const Object* b = nullptr);

// A function of FoldOrRefuse, on numbers or on tensors of one element.
Number InPython(Function function, const Object& a, const Object* b = nullptr);
// `tensor.item()`. The server reads only real elements, which are their own conjugates.
inline Number ItemIn(const Object& tensor) { return InPython(Function::kConjugate, tensor); }

// `a < b` and its relatives.
Object Relate(op::Compare::Op relation, const Object& a, const Object& b);

// `object[index]`, where the object is no tensor.
absl::StatusOr<Object> ItemOf(const Object& object, const Object& index);

}  // namespace tensift::language
