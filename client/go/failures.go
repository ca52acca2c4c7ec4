package tensift

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// gRPC's words for a call that came after the last one that the server said it would take.
const afterGoAway = "is draining"

// explainUnsent is for a request that no server has had whole.
func (c *connection) explainUnsent(ctx context.Context, err error) *Error {
	switch details := status.Convert(err).Message(); status.Code(err) {
	case codes.Unavailable:
		failure := errorf(Unreachable, "no tensift server answers at %s; check the address, and that both ends agree about TLS (%s)", c.address, details)
		failure.unsent = true
		return failure
	case codes.Internal:
		return errorf(InvalidValue, "the request cannot be sent: %s", details)
	}
	return c.explain(ctx, err, nil, false)
}

// explain says what a failed gRPC call means.
func (c *connection) explain(ctx context.Context, err error, trailers metadata.MD, writes bool) *Error {
	code, message := status.Code(err), status.Convert(err).Message()
	if reasons := trailers.Get("tensift-reason"); len(reasons) > 0 {
		millis, _ := strconv.Atoi(strings.Join(trailers.Get("grpc-retry-pushback-ms"), ""))
		return &Error{Reason: Reason(reasons[0]), Message: message, retryAfter: time.Duration(millis) * time.Millisecond}
	}
	failure, isOwn := errors.AsType[*Error](err)
	switch {
	case isOwn:
	// gRPC has the same code for one kind of reset, after which a write may have landed.
	case code == codes.ResourceExhausted && (!writes || strings.Contains(message, "larger than max")):
		return errorf(LimitExceeded, "%s", message)
	case code == codes.DeadlineExceeded:
		failure = ended(context.DeadlineExceeded)
	case ctx.Err() != nil || c.isClosed():
		failure = ended(ctx.Err())
	// gRPC says Internal of a stream that is reset or has no status, as when a proxy loses its server.
	case code == codes.Unavailable || code == codes.Canceled || (code == codes.Internal && len(trailers) == 0):
		failure = errorf(Unreachable, "the connection to %s broke, or the server dropped the call (%s)", c.address, message)
	case code == codes.Unauthenticated: // From a proxy.
		failure = errorf(Unauthenticated, "%s: %s", c.address, message)
	case code == codes.PermissionDenied:
		failure = errorf(PermissionDenied, "%s: %s", c.address, message)
	default:
		failure = errorf(Internal, "%s: %v", c.address, err)
	}
	if writes && code != codes.Unimplemented {
		failure.Reason = OutcomeUnknown
		failure.Message += "; the write may or may not have landed"
	}
	return failure
}
