// The three calls that run a program once. They differ only in how elements travel.

#include "server/rpc/exchange.h"

namespace tensift::rpc {

Task Execute(Call& call, const Backend& backend) {
  Exchange exchange(call, backend);
  CO_RETURN_IF_ERROR(co_await exchange.AdmitRequest());
  CO_RETURN_IF_ERROR(co_await exchange.Run(/*may_stream=*/false));
  co_return co_await exchange.SendUnary();
}

Task ExecuteStream(Call& call, const Backend& backend) {
  Exchange exchange(call, backend);
  CO_RETURN_IF_ERROR(co_await exchange.AdmitRequest());
  CO_RETURN_IF_ERROR(co_await exchange.Run(/*may_stream=*/true));
  co_return co_await exchange.SendStream();
}

Task ExecuteBidi(Call& call, const Backend& backend) {
  Exchange exchange(call, backend);
  CO_RETURN_IF_ERROR(co_await exchange.AdmitUpload());
  CO_RETURN_IF_ERROR(co_await exchange.Run(/*may_stream=*/true));
  co_return co_await exchange.SendStream();
}

}  // namespace tensift::rpc
