"""A gRPC server on loopback that stands where tensiftd would, and records the calls it gets."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc


@dataclass
class Call:
    method: str
    metadata: dict
    sent: int = 0
    received: int = 0


class Relay(grpc.GenericRpcHandler):
    """Passes each call on to `upstream`, unless `answer(context)` is set to yield the replies."""

    def __init__(self, upstream):
        self.calls, self.answer = [], None
        self.cut_after = None  # Breaks off the next call after so many replies.
        self.edit = lambda call, reply: reply  # Stands between each reply and the caller.
        self.stray_parts = []  # It refuses every part, as another replica would.
        self._upstream = grpc.insecure_channel(upstream)
        self._server = grpc.server(ThreadPoolExecutor(4), handlers=[self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def hang(self):
        """Answers no more calls. Returns events for one's arrival and for its caller's leaving."""
        began, ended = threading.Event(), threading.Event()

        def wait_for_the_end(context):
            over = threading.Event()
            began.set()
            if not context.add_callback(over.set) or over.wait(60):
                ended.set()
                return ()
            raise AssertionError("the caller never left")

        self.answer = wait_for_the_end
        return began, ended

    def fail(self, calls, code, trailers=()):
        """Fails the next few calls without passing them on."""
        last = len(self.calls) + calls

        def refuse(context):
            if len(self.calls) >= last:
                self.answer = None
            context.set_trailing_metadata(trailers)
            context.abort(code, "the relay says no")

        self.answer = refuse

    def take_methods(self):
        calls, self.calls = self.calls, []
        return [call.method for call in calls]

    def close(self):
        self._server.stop(None).wait()
        self._upstream.close()

    def service(self, details):
        call = Call(details.method.rpartition("/")[2], dict(details.invocation_metadata))
        # Timing decides whether an upload makes these two.
        if call.method == "Check":
            return None
        if call.method == "UploadPart":
            self.stray_parts.append(call)
            return grpc.unary_unary_rpc_method_handler(
                lambda _, context: context.abort(grpc.StatusCode.NOT_FOUND, "no such upload")
            )
        self.calls.append(call)

        def handle(requests, context):
            requests = list(requests)
            call.sent = sum(map(len, requests))
            if self.answer:
                yield from self.answer(context)
                return
            cut_after, self.cut_after = self.cut_after, None
            try:
                replies = self._upstream.stream_stream(details.method)(iter(requests))
                for count, reply in enumerate(replies):
                    if count == cut_after:
                        replies.cancel()
                        context.abort(grpc.StatusCode.UNAVAILABLE, "cut off")
                    call.received += len(reply)
                    yield self.edit(call, reply)
            except grpc.RpcError as error:
                context.set_trailing_metadata(error.trailing_metadata())
                context.abort(error.code(), error.details())

        return grpc.stream_stream_rpc_method_handler(handle)
