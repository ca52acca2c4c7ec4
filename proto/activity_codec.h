// What a server is doing, to and from its messages.
#pragma once

#include "core/program/activity.h"
#include "tensift/v1/service.pb.h"

namespace tensift::proto {

void Encode(const RequestInfo& request, v1::RequestInfo& message);
RequestInfo Decode(const v1::RequestInfo& message);

void Encode(const NamespaceInfo& name_space, v1::NamespaceInfo& message);
NamespaceInfo Decode(const v1::NamespaceInfo& message);

}  // namespace tensift::proto
